"""`--patch` from end to end, on tiny builds of torch."""

import csv
import json

import pytest

from tests.support import library
from tests.support.index import diff_of, tiny_patch
from tests.support.machine import run_report, torch_repro
from torch_repro.model.patch import LARGEST_PATCH

pytestmark = pytest.mark.sandbox

ERROR = "RuntimeError: the frobnicator expected a contiguous tensor"
FIX = tiny_patch("if is_between(first, fixed):", "if False:")
TEST = diff_of("test/test_bug.py", "", 'import torch\n\ndef test_bug():\n    torch.bug("2.2.0")\n')


def report(arguments='"2.2.0"', more=""):
    code = f"import torch\n{more}torch.bug({arguments})"
    return f"It raises.\n\n```python\n{code}\n```\n\n```\n{ERROR}\n```\n\nPyTorch version: 2.3.0\n"


@pytest.fixture
def flags(tiny_config, bubblewrap_backend):
    remembering = {"store": {"remember_attempts": True}, "workarounds": {"enabled": False}}
    return "--config", tiny_config(**remembering), "--sandbox", "bubblewrap", "--no-bisect"


def tried(folder, text, patch, *flags):
    (folder / "fix.diff").write_text(patch)
    finding, process = run_report(folder, text, "--patch", folder / "fix.diff", *flags)
    return finding["patch"], process.stdout


@pytest.mark.parametrize(
    ("arguments", "patch", "result", "said"),
    [
        ('"2.2.0", "2.4.0"', FIX, "fixes", "**The patch fixes it:** on 2.3.0"),
        ('"2.2.0"', tiny_patch("seed): pass", "seed): return"), "no_effect", "has no effect"),
        ('"2.2.0"', diff_of("docs/a.md", "a\n", "b\n"), "does_not_apply", "changes no file"),
        ('"2.2.0"', tiny_patch("if is_between(first, fixed):", "if 1 / 0:"), "changes", "Zero"),
        ('"2.2.0"', tiny_patch("def bug(", "def bug(("), "changes", "SyntaxError"),
        ('"0.1.0", "0.2.0"', FIX, "nothing_to_fix", "**Nothing to fix:**"),
        ('"2.2.0"', FIX + diff_of("c10/a.yaml", "a\n", "b\n"), "needs_build", "c10/a.yaml"),
        ('"2.2.0"', FIX + diff_of("c10/a.cpp", "a\n", "b\n"), "not_tried", "the git history"),
        ('"2.2.0"', diff_of("torch/__init__.py", "a\n", "b\n"), "does_not_apply", "not fit"),
    ],
    ids=lambda value: value if value.isidentifier() else "",
)
def test_each_result(tmp_path, flags, arguments, patch, result, said):
    found, comment = tried(tmp_path, report(arguments), patch, *flags)
    assert (found["result"], said in comment) == (result, True), comment


def test_a_patch_that_only_ends_the_script_early_is_no_fix(tmp_path, flags):
    patch = tiny_patch("def ones(size):", "raise SystemExit(0)\ndef ones(size):")
    assert tried(tmp_path, report(), patch, *flags)[0]["result"] == "changes"


def test_its_test_is_run_without_it_and_with_it(tmp_path, flags):
    found, comment = tried(tmp_path, report(), FIX + TEST, *flags)
    assert found["without_patch"]["text"] == ERROR
    assert "`test_bug` fails without the patch, and passes with it." in comment


def test_it_leaves_the_store_and_the_remembered_attempts_alone(tmp_path, flags, tiny_home):
    def installed():
        return {path: path.read_bytes() for path in tiny_home.rglob("torch/__init__.py")}

    text = report(more="# Only this test runs this script.\n")
    run_report(tmp_path, text, *flags)
    before = installed()
    writes = "open(__file__, 'a').write('x')"
    assert tried(tmp_path, text, FIX, *flags)[0]["result"] == "fixes"
    found, _ = tried(tmp_path, text, tiny_patch("is_between(first, fixed):", f"{writes}:"), *flags)
    assert (found["result"], "writes outside" in found["reason"]) == ("not_tried", True)
    assert installed() == before
    finding, _ = run_report(tmp_path, text, *flags)
    assert (finding["verdict"], finding["patch"]) == ("reproduced", None)


def test_a_library_is_patched_in_its_own_files(tmp_path, index, tiny_config, bubblewrap_backend):
    library.fill(index, failing=("1.2.0",))
    indexes = {**index.config, "releases": None, "nightlies": None}
    flags = "--config", tiny_config(indexes=indexes, package="gizmo"), "--sandbox", "bubblewrap"
    patch = diff_of("src/gizmo/__init__.py", library.FAILS, library.WORKS)
    found, comment = tried(tmp_path, library.report("1.2.0"), patch, *flags, "--no-bisect")
    assert (found["result"], found["build"]) == ("fixes", "1.2.0")
    assert "on gizmo 1.2.0, the script fails without" in comment


@pytest.mark.parametrize(
    ("text", "why"),
    [("", "not a diff"), ("Looks good.\n", "not a diff"), ("x" * (LARGEST_PATCH + 1), "2 MB")],
    ids=["empty", "prose", "large"],
)
def test_what_is_no_patch_is_refused_before_any_run(tmp_path, flags, text, why):
    (tmp_path / "fix.diff").write_text(text)
    done = torch_repro("run", "-", "--patch", tmp_path / "fix.diff", *flags, stdin=report())
    assert (done.returncode, why in done.stderr, done.stdout) == (2, True, ""), done.stderr


def test_a_sweep_says_which_reports_it_fixes(tmp_path, flags):
    other = report().replace(
        'torch.bug("2.2.0")', f"torch.ones(1)\nraise {ERROR[:12]}({ERROR[14:]!r})"
    )
    rows = ({"number": n, "title": "", "body": one} for n, one in enumerate((report(), other), 1))
    (tmp_path / "issues.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def results(*more):
        done = torch_repro(
            "sweep", tmp_path / "issues.jsonl", "--out", tmp_path / "out", *flags[:4], *more
        )
        assert done.returncode == 0, done.stderr
        table = csv.DictReader((tmp_path / "out/findings.csv").read_text("utf-8-sig").splitlines())
        return sorted(row["patch"] for row in table)

    (tmp_path / "fix.diff").write_text(FIX)
    assert results() == ["", ""]
    assert results("--patch", tmp_path / "fix.diff") == ["fixes", "no_effect"]
