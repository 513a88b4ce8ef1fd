"""Each kind of draft under real pytest, with a module that stands for a bad and a good build."""

import os
import subprocess
import sys

import pytest

from tests.search.world import repro_of
from torch_repro.features.minimize.regression_tests import drafts
from torch_repro.model.attempt import Observation
from torch_repro.model.finding import TEST_FILE
from torch_repro.model.reading import Repro

LIBRARY = """
import os, signal, warnings
BAD = os.environ["BUILD"] == "bad"
def fail():
    if BAD: raise ValueError("the widget is too wide by 3")
def crash():
    if BAD: os.kill(os.getpid(), signal.SIGKILL)
def warn():
    if BAD: warnings.warn("the widget is too wide by 3")
def value():
    return 2.5 if BAD and "TORCHDYNAMO_DISABLE" not in os.environ else 1.5
"""
WIDE = "the widget is too wide by 3"
UNCAUGHT = {
    "exit_code": 1,
    "stderr": WIDE,
    "uncaught": {"chain": [{"kind": "ValueError", "message": WIDE}], "traceback": WIDE},
}
ENDED = {"exit_code": 0, "stderr": WIDE, "stdout": "2.5\n"}
CASES = {
    "exception": ("if __name__ == '__main__':\n    lib.fail()", {}, "exception", UNCAUGHT, 2),
    "global": ("def f(): global n; n += 1\nn = 0\nf()\nlib.fail()", {}, "exception", UNCAUGHT, 1),
    "files": (
        "import os, helper\nassert os.environ['A'] == '{\"}' and '''\"\"\"\\n'''\nhelper.go()",
        {"files": {"helper.py": "from lib import fail as go\n"}, "env": {"A": '{"}'}},
        "exception", UNCAUGHT, 1,
    ),
    "crash": ("lib.crash()", {}, "crash", {"signal": "SIGKILL"}, 1),
    "caught": ("try: lib.fail()\nexcept Exception as e: print(e)", {}, "exception", ENDED, 1),
    "warning": ("lib.warn()", {}, "warning", ENDED, 1),
    "wrong": ("print(lib.value())", {"compiles": True}, "wrong_output", ENDED, 4),
}  # fmt: skip


@pytest.mark.parametrize(("code", "more", "symptom", "bad", "count"), CASES.values(), ids=CASES)
def test_every_draft_fails_on_the_bad_build_only(tmp_path, code, more, symptom, bad, count):
    repro, good = repro_of(script=f"import lib\n{code}\n", **more), Observation(stdout="1.5\n")
    made = list(drafts(repro, symptom, f"ValueError: {WIDE}", Observation(**bad), good))
    assert len(made) == count
    (tmp_path / "lib.py").write_text(LIBRARY)
    for at, draft in enumerate(made):
        (tmp_path / TEST_FILE.replace(".", f"_{at}.")).write_text(draft.source)
    for build, outcome in (("bad", "failed"), ("good", "passed")):
        own = {"BUILD": build, "PYTHONPATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "-q", "--tb=line"]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | own, capture_output=True, text=True
        )
        assert done.stdout.splitlines()[-1].startswith(f"{count} {outcome} in"), done.stdout


def test_the_plainest_draft_is_the_script_in_a_function():
    repro = Repro(script="import torch\ntorch.randn(5).view(2, 3)\n")
    assert next(drafts(repro, "exception", WIDE, Observation(**UNCAUGHT), None)).source == (
        "import torch\n\n\ndef test_regression():\n"
        "    torch.manual_seed(0)\n    torch.randn(5).view(2, 3)\n"
    )


def test_a_draft_that_fails_for_another_reason_is_not_taken():
    other = {"chain": [{"kind": "NameError", "message": "no n"}], "traceback": ""}
    made = drafts(Repro(script="f()\n"), "exception", WIDE, Observation(**UNCAUGHT), None)
    assert [draft.shows(Observation(exit_code=1, uncaught=other)) for draft in made] == [False] * 2


def test_a_graph_break_is_first_forbidden_whatever_its_words():
    repro, bad = Repro(script="f()\n"), Observation(exit_code=0, graph_breaks=(WIDE,))
    first, second = drafts(repro, "graph_break", f"graph break: {WIDE}", bad, None)
    assert ("'Graph break' not in" in first.source, "too wide by" in second.source) == (True, True)
