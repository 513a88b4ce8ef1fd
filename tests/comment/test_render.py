import shlex

import pytest

from tests.comment.samples import BY_VERDICT, ERROR, finding, run
from torch_repro.comment.render import render, rerun_command
from torch_repro.model.finding import Finding, ObstacleKind, Verdict

NIGHTLY = "2.17.0.dev20261220"
FIRST_LINES = [
    (
        BY_VERDICT["fixed"],
        "**Probably fixed:** the script passes from 2.14.0; same failure on 2.4.0 to 2.13.0; "
        "last good 2.3.1; this holds only for the CPU, and CUDA was not tried.",
    ),
    (
        BY_VERDICT["reproduced"],
        "**Reproduced:** still failing on 2.16.0, the newest build run; "
        "regression: last good 2.0.1, first bad 2.1.0.",
    ),
    (
        finding("reproduced", "x2.0.1 x2.16.0"),
        "**Reproduced:** still failing on 2.16.0, the newest build run; "
        "same failure on 2.0.1 to 2.16.0.",
    ),
    (
        finding("reproduced", f"x2.16.0 !{NIGHTLY}"),
        "**Reproduced:** still failing on 2.16.0, the newest build that could be judged; "
        f"{NIGHTLY} could not run.",
    ),
    (
        finding("reproduced", "x2.4.0 +2.5.0 x2.16.0", gone=("2.4.0", "2.5.0")),
        "**Reproduced:** still failing on 2.16.0, the newest build run; "
        "same failure on 2.4.0 and 2.16.0; in between, 2.5.0 passes.",
    ),
    (
        finding("fixed", f"x2.4.0 +2.16.0 ?{NIGHTLY}"),
        "**Probably fixed:** the script passes on 2.16.0; same failure on 2.4.0; "
        f"{NIGHTLY} could not be judged.",
    ),
    (
        finding("fixed", f"x2.4.0 +2.5.0 +2.16.0 !{NIGHTLY}", gone=("2.4.0", "2.5.0")),
        "**Probably fixed:** the script passes from 2.5.0; same failure on 2.4.0; "
        f"judged on 2.16.0; {NIGHTLY} could not run.",
    ),
    (
        BY_VERDICT["changed"],
        "**Changed:** same failure on 2.4.0; a different failure from 2.5.0.",
    ),
    (
        finding("changed", "x2.4.0 +2.5.0 o2.16.0", gone=("2.4.0", "2.5.0")),
        "**Changed:** same failure on 2.4.0; passes on 2.5.0; a different failure on 2.16.0.",
    ),
    (
        finding("changed", "x2.4.0 o2.5.0", gone=("2.4.0", "2.5.0"), symptom="wrong_output"),
        "**Changed:** same failure on 2.4.0; other output from 2.5.0, "
        "and nothing can tell whether that is right.",
    ),
    (
        finding("not_reproduced", "!2.0.1 +2.4.0 o2.16.0"),
        "**Not reproduced:** the reported failure did not show on 2.4.0, 2.16.0.",
    ),
    (
        finding("reproduced", "x2.4.0", latest_tried=False),
        "**Reproduced:** failing on 2.4.0, the newest build run; the latest release was not tried.",
    ),
    (
        finding("inconclusive", "x2.4.0 +2.16.0"),
        "**Inconclusive:** same failure on 2.4.0, but the runs cannot tell "
        "whether 2.16.0 still has it.",
    ),
    (BY_VERDICT["cannot_run"], "**Could not run:** package not available: `flash_attn`."),
]


@pytest.mark.parametrize(("found", "line"), FIRST_LINES)
def test_first_line(found, line):
    assert render(found).splitlines()[0].rstrip() == line


@pytest.mark.parametrize("verdict", Verdict.__args__)
def test_the_answer_is_one_line_and_the_runs_fold_away(verdict):
    for found in (BY_VERDICT[verdict], Finding(verdict=verdict)):
        comment = render(found)
        assert len(comment.split("\n\n")[0].splitlines()) == 1
        assert "Builds run" not in comment.partition("<details>")[0]
        assert "\n\n\n" not in comment


def test_evidence_and_repairs():
    paragraphs = render(BY_VERDICT["fixed"]).split("\n\n")
    assert paragraphs[1] == f"Observed on 2.13.0: `{ERROR}`, as reported."
    assert (
        "Ran the report's script on the CPU in Docker. "
        "Changes: moved to the CPU; added `import math`."
    ) in paragraphs


def table(found):
    return [line for line in render(found).splitlines() if line.startswith("|")][2:]


def test_merged_rows_list_or_count_the_builds_that_were_run():
    history = "+2.0.1 +2.1.2 " + " ".join(f"x2.{minor}.0" for minor in range(2, 16, 2))
    assert table(finding("reproduced", history)) == [
        "| 2.0.1, 2.1.2 | 3.11 | ✅ passes |",
        "| 7 builds from 2.2.0 to 2.14.0 | 3.11 | ❌ same failure |",
    ]


def test_flaky_and_reworded_runs_have_rows_of_their_own():
    runs = [
        run("x2.4.0", attempts=5, failures=2),
        run("x2.5.0", python="3.10"),
        run("x2.6.0"),
        run("x2.7.0", reworded=True, summary="a | b"),
    ]
    assert table(finding("reproduced", runs=runs)) == [
        "| 2.4.0 | 3.11 | ❌ same failure (flaky: 2 of 5) |",
        "| 2.5.0, 2.6.0 | 3.10, 3.11 | ❌ same failure |",
        r"| 2.7.0 | 3.11 | ❌ same failure, reworded · `a \| b` |",
    ]


def test_a_pass_on_another_device_does_not_break_the_range():
    runs = [run("x2.4.0", device="cuda"), run("+2.4.0"), run("x2.5.0", device="cuda")]
    comment = render(finding("reproduced", runs=runs))
    assert "same failure on 2.4.0 to 2.5.0" in comment
    assert "| 2.4.0 (CPU) | 3.11 | ✅ passes |" in comment


def test_only_a_nightly_pair_gets_a_compare_link():
    def comment(good, bad):
        runs = [run(f"+{good}", commit="a" * 40), run(f"x{bad}", commit="b" * 40)]
        return render(finding("reproduced", runs=runs, introduced=(good, bad)))

    link = f"https://github.com/pytorch/pytorch/compare/{'a' * 40}...{'b' * 40}"
    assert link in comment("2.17.0.dev20261219", NIGHTLY)
    assert link not in comment("2.16.0", NIGHTLY)


def test_each_distinct_traceback_is_shown_once():
    assert render(BY_VERDICT["changed"]).count("<summary>Traceback") == 2
    assert render(BY_VERDICT["fixed"]).count("<summary>Traceback") == 1


def test_inconclusive_shows_the_output():
    assert "```text\ntensor([1.])\n```" in render(BY_VERDICT["inconclusive"])


def test_the_script_comes_with_what_it_needs():
    extras = {"files": {"net.py": "N = 1"}, "env": {"TORCH_LOGS": "+dynamo"}, "processes": 2}
    comment = render(finding("reproduced", "x2.4.0", **extras))
    assert "File `net.py`:\n\n```python\nN = 1\n```" in comment
    assert "`TORCH_LOGS=+dynamo`" in comment
    assert "`torchrun --nproc-per-node 2`" in comment


@pytest.mark.parametrize("kind", ObstacleKind.__args__)
def test_every_obstacle_has_a_reason_and_advice(kind):
    comment = render(finding("cannot_run", obstacle={"kind": kind, "subject": "gadget"}))
    head, advice = comment.split("\n\n")[:2]
    assert "gadget" in head.splitlines()[0]
    assert advice.endswith(".")


def test_workarounds_link_only_to_known_hosts_and_leave_no_backlink():
    workarounds = [
        {"title": "Use eager", "url": "https://github.com/a/b/issues/1", "verified": True},
        {"title": "Click", "url": "https://github.com.example/x"},
    ]
    comment = render(finding("reproduced", "x2.4.0", workarounds=workarounds))
    assert "- [Use eager](https://redirect.github.com/a/b/issues/1) (verified)" in comment
    assert "- Click (`https://github.com.example/x`) (not verified)" in comment


def test_rerun_command_survives_a_shell():
    error = "it's $(broken); `really`"
    options = {"versions": ["2.4", "nightly"], "bisect": False, "good": "2.3", "error": error}
    assert shlex.split(rerun_command(finding("fixed", options=options, source="-a b.md"))) == [
        *("torch-repro", "run", "./-a b.md", "--versions", "2.4,nightly", "--good", "2.3"),
        *("--error", error, "--sandbox", "docker", "--no-bisect"),
    ]


def test_code_from_a_command_is_rerun_as_a_file():
    command = rerun_command(finding("fixed", options={"code": "1"}))
    assert shlex.split(command)[2:5] == ["repro.py", "--error", ERROR]
