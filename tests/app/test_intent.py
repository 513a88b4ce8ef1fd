"""Removals, new checks and stated limits, on a tiny torch whose source changes with 2.4.0."""

import pytest

from tests.support.index import TINY_TORCH, torch_wheel
from tests.support.machine import run_report

pytestmark = [pytest.mark.sandbox, pytest.mark.usefixtures("bubblewrap_backend")]

SHARED = """
import warnings
def fresh(x): return x
def sparse(x): raise RuntimeError("sparse() does not support this layout")
def pad(x, size):
    if size - SHIFT < 0: raise ValueError("the size of the padding must not be negative")
"""
OLD = """
SHIFT = 0
def stale(x): return x
def scale(x, by): return x
def gone(x): warnings.warn("torch.gone is deprecated. Use torch.fresh instead.", FutureWarning)
def vanished(x): return x
"""
NEW = """
SHIFT = 1
def stale(x): raise RuntimeError("This function is now removed. Please use `torch.fresh` instead.")
def scale(x, by):
    if by == 0: raise ValueError("the factor of a scaling has to be above zero")
"""
REPLACED = "Use `torch.fresh` in place of `torch.{}`"


@pytest.mark.parametrize(
    ("call", "cause", "workaround"),
    [
        ("stale(1)", "deliberate", REPLACED.format("stale")),
        ("gone(1)", "deliberate", REPLACED.format("gone")),
        # Only a person can tell whether a new check is too strict, or a limit is meant.
        ("scale(1, 0)", None, None),
        ("sparse(1)", None, None),
        # An old check that a new mistake sets off, and a name that went without a warning.
        ("pad(1, 0)", None, None),
        ("vanished(1)", None, None),
    ],
)
def test_cause(index, tiny_config, tmp_path, call, cause, workaround):
    for version, own in (("2.3.0", OLD), ("2.4.0", NEW)):
        index.add("simple", torch_wheel(version, source=TINY_TORCH + SHARED + own), "2024-01-01")
    config = tiny_config(
        indexes={"pypi": f"{index.url}/simple", "releases": None, "nightlies": None}
    )
    text = f"# It raises\n\n```python\nimport torch\ntorch.{call}\n```\n\nPyTorch version: 2.4.0"
    finding, process = run_report(tmp_path, text, "--config", config, "--sandbox", "bubblewrap")
    assert (finding["verdict"], finding["cause"]) == ("reproduced", cause)
    assert ("regression" in process.stdout) == (cause is None and call != "sparse(1)")
    named = [
        (one["title"], one["verified"])
        for one in finding["workarounds"]
        if one["origin"] == "message"
    ]
    assert named == [(workaround, True)] * bool(workaround)
