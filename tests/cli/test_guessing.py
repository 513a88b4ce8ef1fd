"""Fewer installs where the wheels hint at the boundary, and the answer as it forms."""

import pytest

from tests.support.index import TINY_TORCH, torch_wheel
from tests.support.machine import outcomes, run_report

pytestmark = pytest.mark.sandbox

ERROR = "the gain must always be below one"
REPORT = f"```python\nimport torch\ntorch.scale()\n```\n\n```\nValueError: {ERROR}\n```"


@pytest.mark.parametrize(("serves_ranges", "builds"), [(True, 3), (False, 5)])
def test_a_guess_saves_builds(
    tmp_path, index, tiny_config, bubblewrap_backend, serves_ranges, builds
):
    index.serves_ranges = serves_ranges
    for line in range(16):
        body = f"raise ValueError('{ERROR}')" if line >= 3 else "pass"
        source = f"{TINY_TORCH}\ndef scale():\n    {body}\n"
        index.add("simple", torch_wheel(f"2.{line}.0", source=source), f"2023-01-{line + 1:02}")
    flags = ("--config", tiny_config(indexes=index.config), "--sandbox", "bubblewrap")
    finding, process = run_report(tmp_path, REPORT, *flags)
    assert finding["introduced"] == {"last_good": "2.2.0", "first_bad": "2.3.0"}
    assert len(outcomes(finding)) == builds
    lines = process.stderr.splitlines()
    assert [line for line in lines if line.startswith("result: ")] == [
        "result: reproduces on 2.15.0",
        "result: came in between 2.2.0 and 2.3.0",
        "result: workaround: Go back to torch 2.2.0 (verified)",
    ]
    bisecting = next(at for at, line in enumerate(lines) if line.startswith("bisecting"))
    assert lines.index("result: reproduces on 2.15.0") < bisecting
