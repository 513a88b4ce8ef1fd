"""Each kind of failure, from the report's text to the Finding, on tiny builds."""

import pytest

from tests.support.machine import outcomes, run_report

pytestmark = pytest.mark.sandbox

ERROR = "```\nRuntimeError: the frobnicator expected a contiguous tensor\n```"
BROKEN = "torch.is_between('2.3.0', '2.4.0')"
BUG = "torch.bug('2.3.0', '2.4.0')"

REPORTS = {
    "crash": ("It dies with a segmentation fault.", f"ctypes.string_at(0 if {BROKEN} else b'a')"),
    "hang": ("This hangs forever.", f"while {BROKEN}:\n    time.sleep(1)"),
    "exception, caught": (
        f"It prints this error:\n{ERROR}",
        f"try:\n    {BUG}\nexcept RuntimeError as error:\n    print('failed:', error)",
    ),
    "exception, in a test": (
        f"The test fails:\n{ERROR}",
        f"class Test(unittest.TestCase):\n    def test_it(self):\n        {BUG}",
    ),
    "warning": (
        "It gives a spurious warning:\n```\nUserWarning: the frobnicator will copy its input\n```",
        f"if {BROKEN}:\n    warnings.warn('the frobnicator will copy its input')",
    ),
    "wrong_output": (
        "The result is wrong.\n\nActual output:\n```\ntotal 5\n```\n"
        "Expected output:\n```\ntotal 4\n```",
        f"print('total', 4 + {BROKEN})",
    ),
}


@pytest.fixture
def run(tmp_path, tiny_config, bubblewrap_backend):
    def run(prose, code, **limits):
        flags = ("--config", tiny_config(limits=limits, workarounds={"enabled": False}))
        flags += ("--sandbox", "bubblewrap", "--versions", "2.3.0,stable", "--no-bisect")
        return run_report(tmp_path, f"```python\nimport torch\n{code}\n```\n{prose}\n", *flags)

    return run


@pytest.mark.parametrize("name", REPORTS)
def test_it_is_seen_and_seen_to_go(run, name):
    finding, _ = run(*REPORTS[name], **({"seconds": 2} if name == "hang" else {}))
    assert outcomes(finding) == {"2.3.0": "same_failure", "2.4.1": "passes"}
    assert (finding["verdict"], finding["symptom"]) == ("fixed", name.partition(",")[0])


def test_a_flaky_failure_shows_k_of_n(run):
    code = "import random\nif random.random() > 0.5:\n    torch.bug('2.0.0')"
    finding, process = run(f"Sometimes it fails:\n{ERROR}", code)
    assert finding["verdict"] == "reproduced"
    assert "flaky: 3 of 5" in process.stdout


@pytest.mark.parametrize(
    ("code", "kind", "named"),
    [
        ("torch.ones(len(open('weights.bin').read()))", "missing_file", "weights.bin"),
        ("while torch.ones(1):\n    print('x' * 9999)", "limit", "the limit on output"),
    ],
)
def test_what_stops_a_run_is_named(run, code, kind, named):
    finding, process = run(f"It fails:\n{ERROR}", code, output_mb=1)
    assert (finding["verdict"], finding["obstacle"]["kind"]) == ("cannot_run", kind)
    assert named in process.stdout.splitlines()[0]
