"""A script that compiles is not called fixed on one Python alone."""

from dataclasses import replace

from tests.search.world import LETTERS, SCRIPT_TEXT, attempt, case_of, play, repro_of
from torch_repro.comment.render import render
from torch_repro.model.options import NEWEST_PYTHON

CASE = case_of(reported="2.3.0", repros=[repro_of(script=SCRIPT_TEXT, compiles=True)])


def world(on_newest_python):
    def attempt_of(probe):
        if probe.python == NEWEST_PYTHON:
            return attempt(LETTERS[on_newest_python], "3.13")
        return attempt(LETTERS["F" if probe.version < "2.5" else "."])

    return attempt_of


def test_a_failure_on_the_newest_python_keeps_it_reproduced():
    finding, _ = play(CASE, world("F"))
    assert (finding.verdict, finding.gone) == ("reproduced", None)
    assert "fails with Python 3.13, and passes with 3.11" in render(finding).partition("\n")[0]


def test_a_pass_there_leaves_it_fixed():
    finding, history = play(CASE, world("."))
    assert (finding.verdict, finding.python_split) == ("fixed", None)
    assert [probe.version for probe in history if probe.python] == ["2.6.0"]


def with_reporter(**facts):
    reporter = CASE.reading.reporter.model_copy(update=facts)
    return replace(CASE, reading=CASE.reading.model_copy(update={"reporter": reporter}))


def test_a_pass_on_another_python_than_the_reporters_is_named():
    finding, _ = play(with_reporter(python="3.9"), world("."))
    assert "The report is from Python 3.9, and the script passed on 3.11." in finding.notes


def test_such_a_pass_does_not_clear_a_report():
    finding, _ = play(with_reporter(python="3.9"), lambda probe: attempt(LETTERS["."]))
    assert finding.verdict == "inconclusive"


def test_the_build_that_is_said_to_work_is_run_and_not_trusted():
    finding, history = play(with_reporter(worked_on="2.1.1"), world("."))
    assert "2.1.1" in {probe.version for probe in history}
    assert finding.introduced is None
