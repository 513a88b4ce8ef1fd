"""The verdict stands without a stage, so nothing that happens in one may cost it."""

from dataclasses import replace

import pytest

from tests.search.world import case_of, play, spelled
from torch_repro.app.context import STAGES, make_provisioner
from torch_repro.builds.listing import list_all
from torch_repro.features.minimize.stage import Minimize
from torch_repro.features.stage import Result, Setup, Stage, run_stage
from torch_repro.model.config import Config
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.runner.executor import Executor
from torch_repro.search.inquiry import Inquiry
from torch_repro.util.cancellation import CancelledError
from torch_repro.util.progress import Messages

SETUP = Setup(Config(), Messages())
CASE = case_of(reported="2.3.1", minimize=True)
FINDING, HISTORY = play(CASE, spelled("F" * 12))
RESULT = Result(Report(body=""), FINDING, HISTORY, Inquiry(CASE).failure(HISTORY))


class Scripted(Stage):
    task = "trying"
    fields = ("cuda_only",)

    def __init__(self, *steps):
        super().__init__(SETUP)
        self.steps = steps

    def is_wanted(self, result):
        return True

    def run(self, result):
        for step in self.steps:
            if isinstance(step, BaseException):
                raise step
            yield step


@pytest.mark.parametrize(
    ("then", "note"),
    [
        (OSError("no space left in /home/me"), "the bot met an error, which the log names"),
        ({"verdict": "fixed"}, "the bot met an error, which the log names"),
        (CancelledError(), "the time budget ran out"),
    ],
)
def test_what_a_stage_found_before_it_was_stopped_is_kept(then, note):
    finding = run_stage(Scripted({"cuda_only": True}, then), RESULT)
    assert finding == FINDING.but(cuda_only=True, notes=(f"While trying, {note}.",))


def test_an_error_in_the_minimiser_becomes_its_reason():
    minimized = run_stage(Minimize(SETUP), RESULT).minimized
    assert minimized.script is None
    assert minimized.stopped == "the bot met an error, which the log names"


@pytest.mark.parametrize("stage", STAGES)
def test_no_stage_may_change_the_verdict_or_a_range(stage):
    assert {*stage.fields} <= Finding.model_fields.keys() - {"verdict", "introduced", "gone"}


@pytest.mark.sandbox
def test_a_signal_is_not_called_a_spent_budget(tiny_settings, bubblewrap_backend):
    config = Config(**tiny_settings)
    provisioner = make_provisioner(config, bubblewrap_backend, list_all(config.indexes), Messages())

    class Interrupted(Scripted):
        def run(self, result):
            provisioner.cancellation.interrupt()
            yield result.executor.cancellation.check()

    finding = run_stage(Interrupted(), replace(RESULT, executor=Executor(provisioner)))
    assert finding.notes == ("While trying, the run was stopped.",)
