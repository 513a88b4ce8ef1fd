import pytest

from torch_repro.checks.measures import quantities
from torch_repro.model.attempt import Measured, Observation

SCRIPT = "import time\nstart = time.time()\nprint(time.time() - start)\nprint(1.25, 'ms')\n"


@pytest.mark.parametrize(
    ("printed", "seconds"),
    [
        ("0.125\n", [0.125]),
        ("torch 2.4.1: 12.5 ms per call\n", [0.0125]),
        ("eager 250 us, compiled 1.5e-3 s\n", [0.00025, 0.0015]),
        ("step 3, loss 0.731, time: 2.25\n", [2.25]),
        ("1.5 s\n2.5 s\n", [4]),
        ("412.5 it/s\n", []),
        ("speedup 1.75\n", []),
        ("0.731 2.25\n", []),
        ("0.01 s\n", []),
    ],
)
def test_only_what_is_surely_a_duration_is_read(printed, seconds):
    seen = Observation(exit_code=0, prints=((3, printed), (4, "1.25 ms\n")), measured=Measured())
    found = [value for one, value in quantities(seen, SCRIPT, "time").items() if one.line]
    assert found == pytest.approx(seconds)
