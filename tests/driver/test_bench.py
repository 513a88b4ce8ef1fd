import pytest

from tests.support.machine import Recorder
from torch_repro.builds.listing import list_all
from torch_repro.cli.config import Config
from torch_repro.cli.desk import make_workshop
from torch_repro.driver.bench import Bench
from torch_repro.driver.workshop import Needs
from torch_repro.sandbox.model import Spec

pytestmark = pytest.mark.sandbox

SLOW_WHEN_COLD = "import os, time\nif not os.path.isdir('/opt/toolchain'):\n    time.sleep(60)"


@pytest.mark.parametrize(
    ("module", "version", "limit"),
    [("_inductor/codecache", "2.0.0", None), ("elsewhere", "2.0.1", "time")],
)
def test_only_a_compile_that_runs_out_of_time_is_made_again_warm(
    tiny_settings, bubblewrap_backend, module, version, limit
):
    config = Config(**tiny_settings, limits={"seconds": 3})
    bench = Bench(make_workshop(config, bubblewrap_backend, list_all(config.indexes), Recorder()))
    spec = Spec(script=f"import {module.replace('/', '.')}", files={f"{module}.py": SLOW_WHEN_COLD})
    assert bench.attempt(version, Needs(), spec).observation.limit == limit
