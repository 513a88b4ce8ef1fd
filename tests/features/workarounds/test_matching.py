import pytest

from tests.comment.samples import finding, run
from tests.features.workarounds.entries import entry
from tests.search.world import PASSING, attempt, raising
from torch_repro.features.workarounds.catalogue import BUNDLED, load_folder
from torch_repro.features.workarounds.matching import EntryRuns, matches, why_entry_fails
from torch_repro.model.attempt import Observation

ENTRIES = load_folder(BUNDLED)
VIEW = "RuntimeError: view size is not compatible with input tensor's size and stride"
VERBOSE = "TypeError: {}.__init__() got an unexpected keyword argument 'verbose'"
SCHEDULER = "from torch.optim import lr_scheduler as s\ns.StepLR(Logger())"
SUB_EVAL = "fast = torch.compile(net)\nfast.head.eval()"


def offered(summary, script, word="x2.8.0", symptom="exception", others=(), traceback=None):
    runs = [*map(run, others), run(word, summary=summary, traceback=traceback or summary)]
    seen = finding("reproduced", runs=runs, script=script, symptom=symptom, reported=summary)
    return [match.entry.name for match in matches(ENTRIES, seen)]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ((VIEW, "x.view(2)"), ["view-not-contiguous"]),
        ((VIEW, "loss.backward()  # x.view(2)"), []),
        ((VIEW, "torch.compile(lambda x: x.view(2))"), []),
        ((VIEW, "x.view(2)", "x2.8.0", "exception", ["+2.7.1"]), []),
        ((VIEW, "x.view(2)", "o2.8.0"), []),
        (("KeyError: 'a'", "x.view(2)", "x2.8.0", "exception", [], VIEW), []),
        ((VERBOSE.format("StepLR"), SCHEDULER), ["scheduler-verbose-removed"]),
        ((VERBOSE.format("StepLR"), SCHEDULER, "x2.6.0"), []),
        ((VERBOSE.format("Logger"), SCHEDULER), []),
        (("line 3 prints 1", SUB_EVAL, "x2.3.1", "wrong_output"), ["submodule-eval-ignored"]),
        (("AssertionError: Tensor-likes are not close!", SUB_EVAL, "x2.3.1"),
         ["submodule-eval-ignored"]),
        (("line 3 prints 1", SUB_EVAL, "x2.4.1", "wrong_output"), []),
        (("line 3 prints 1", "torch.compile(net)\nnet.eval()", "x2.3.1", "wrong_output"), []),
        (("AssertionError", SUB_EVAL, "x2.3.1"), []),
        (("graph break: Data-dependent  branching", "f()"), ["compile-data-dependent-branch"]),
    ],
)  # fmt: skip
def test_only_what_the_runs_showed_matches(case, expected):
    assert offered(*case) == expected


def test_a_nightly_lies_before_its_release():
    assert entry(affected=">=2.4,<2.6").affects("2.5.0.dev20240801")
    assert not entry(affected=">=2.4,<2.6").affects("2.4.0.dev20240301")


SHOWN = raising("RuntimeError", "it expected a contiguous tensor")
BREAK = Observation(exit_code=0, graph_breaks=("expected a contiguous tensor",))
WARNED = Observation(exit_code=0, stderr="a.py:1: UserWarning: expected a contiguous tensor\n")


@pytest.mark.parametrize(
    ("symptom", "failing", "workaround", "expected"),
    [
        ("exception", SHOWN, PASSING, None),
        ("exception", PASSING, PASSING, "the failing script passes"),
        ("exception", raising("KeyError", "k"), PASSING, "not show the signature: KeyError: k"),
        ("exception", SHOWN, raising("KeyError", "k"), "the workaround fails: KeyError: k"),
        ("exception", SHOWN, Observation(limit="time"), "it reached the time limit"),
        ("exception", SHOWN, Observation(signal="SIGSEGV"), "killed by SIGSEGV"),
        ("exception", SHOWN, None, "it cannot run: no wheel"),
        ("graph_break", BREAK, PASSING, None),
        ("graph_break", BREAK, BREAK, "still shows the signature"),
        ("warning", WARNED, PASSING, None),
    ],
)
def test_an_entry_holds_only_if_one_script_fails_and_the_other_passes(
    symptom, failing, workaround, expected
):
    signature = {"symptoms": [symptom], "messages": ["expected a contiguous tensor"]}
    found = why_entry_fails(
        entry(signature=signature), EntryRuns(attempt(failing), attempt(workaround))
    )
    assert found is None if expected is None else expected in found
