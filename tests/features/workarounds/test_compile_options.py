import pytest

from tests.comment.samples import finding
from tests.search.world import LETTERS, MESSAGE, QUOTED, attempt, case_of, play, raising, repro_of
from torch_repro.features.workarounds import compile_options
from torch_repro.features.workarounds.compile_options import stage_of
from torch_repro.features.workarounds.releases import release_workarounds
from torch_repro.model.attempt import Observation
from torch_repro.model.claim import Claim
from torch_repro.search.inquiry import Inquiry
from torch_repro.search.known_failure import Variant


def climb(line, as_written, rungs, claim=QUOTED, eager=None):
    """The titles and the layer. `rungs` holds exactly the rungs that must be tried."""
    repro = repro_of(script=f"import torch\nx = 1\n{line}\n", compiles=True, said_to_fail=True)
    case = case_of(["2.6.0"], claim=claim, repros=[repro])
    _, history = play(case, lambda p: attempt(eager if p.mode == "eager" else as_written))
    failure, tried = Inquiry(case).failure(history), {}

    def attempter(_case, probe, _spec):
        return attempt(eager if probe.mode == "eager" else rungs[option])

    while option := compile_options.next_option(failure, tried):
        variant = Variant(attempter, repro=compile_options.with_option(repro, option))
        tried[option] = failure.try_on(variant, is_hint=True).judgement
    assert set(tried) == set(rungs)
    layer = stage_of(failure, tried)
    titles = {title: option for option, title in compile_options.TITLES.items()}
    offered = [titles[one.title] for one in compile_options.option_workarounds(failure, tried)]
    return offered, layer and layer.name


def spelled(text):
    return {word[:-2]: LETTERS[word[-1]] for word in text.split()}


@pytest.mark.parametrize(
    ("arguments", "rungs", "offered", "layer"),
    [
        ("", "aot_eager=. static=F", ["aot_eager"], "inductor"),
        ("", "aot_eager=F eager=. static=.", ["eager", "static"], "aot_autograd"),
        ("", "aot_eager=F eager=F static=F off=.", ["off"], "dynamo"),
        ("", "aot_eager=F eager=F static=F off=F", [], "outside"),
        # Another error, or none at all, proves nothing about a layer.
        ("", "aot_eager=o eager=. static=o", ["eager"], None),
        ("", "aot_eager=F eager=F static=t off=o", [], None),
        ("", "aot_eager=x eager=x static=x off=.", ["off"], None),
        ("backend='aot_eager', dynamic=False", "eager=.", ["eager"], "aot_autograd"),
        ("backend='eager', fullgraph=True", "static=F graph_breaks=. off=.",
         ["graph_breaks", "off"], "dynamo"),
        ("backend=mine", "aot_eager=. static=F", ["aot_eager"], None),
        ("**options", "off=.", ["off"], None),
    ],
)  # fmt: skip
def test_what_the_runs_prove(arguments, rungs, offered, layer):
    line = f"torch.compile(f, {arguments})(x)"
    assert climb(line, LETTERS["F"], spelled(rungs)) == (offered, layer)


def test_a_script_that_compiles_nothing_has_no_ladder():
    assert climb("torch.export.export(f, x)", LETTERS["F"], {}) == ([], None)


def test_a_failure_inside_the_compiler_with_compilation_off_clears_nothing():
    traceback = f'File "torch/_inductor/graph.py", line 1\nRuntimeError: {MESSAGE}'
    thrown = LETTERS["F"].uncaught.model_copy(update={"traceback": traceback})
    rungs = spelled("static=F") | {"off": Observation(exit_code=1, uncaught=thrown)}
    assert climb("torch.compile(f, backend='eager')", LETTERS["F"], rungs) == ([], None)


def test_a_script_that_counts_its_graphs_blames_no_layer():
    failed = raising("AssertionError", "")
    rungs = dict.fromkeys(("aot_eager", "eager", "static", "off"), failed)
    line = "torch.compile(f, backend=counter)(x); assert counter.frames == 1"
    assert climb(line, failed, rungs, Claim()) == ([], None)


def test_comparing_eager_with_itself_is_no_workaround():
    failed = raising("AssertionError", "")
    line = "assert torch.compile(f, backend='eager')(x) == f(x)"
    assert climb(line, failed, {"static": failed, "off": LETTERS["."]}, Claim()) == ([], "dynamo")


def printing(value):
    return Observation(exit_code=0, compiled=True, stdout=f"{value}\n", prints=((3, f"{value}\n"),))


@pytest.mark.parametrize(
    ("rungs", "offered", "layer"),
    [
        ({"aot_eager": 1, "static": 2}, ["aot_eager"], "inductor"),
        ({"aot_eager": 3, "eager": 1, "static": 2}, ["eager"], "aot_autograd"),
        ({"aot_eager": 2, "eager": 2, "static": 2}, [], "dynamo"),
    ],
)
def test_a_wrong_result_must_become_the_eager_one(rungs, offered, layer):
    rungs = {option: printing(value) for option, value in rungs.items()}
    found = climb(
        "print(torch.compile(f)(x))", printing(2), rungs, Claim(wrong_result=True), printing(1)
    )
    assert found == (offered, layer)


def test_a_failure_that_comes_and_goes_needs_several_passes():
    case = case_of(["2.6.0"], claim=QUOTED.but(intermittent=True))
    _, history = play(case, lambda probe: attempt(LETTERS["F."[probe.repeat % 2]]))
    assert Inquiry(case).failure(history).evidence.attempts_to_pass >= 5


NIGHTLY = "2.6.0.dev20240101"


@pytest.mark.parametrize(
    ("history", "introduced", "gone", "expected"),
    [
        ("+2.2.0 +2.3.1 x2.4.0", ("2.3.1", "2.4.0"), None, ["2.3.1"]),
        ("+2.3.1 x2.4.0 +2.5.0 +2.6.0", ("2.3.1", "2.4.0"), ("2.4.0", "2.5.0"), ["2.5.0"]),
        (f"+2.4.0 x2.5.0 +{NIGHTLY}", ("2.4.0", "2.5.0"), ("2.5.0", NIGHTLY), ["2.4.0", NIGHTLY]),
        ("x2.4.0 o2.5.0", None, ("2.4.0", "2.5.0"), []),
        # The range was withheld.
        ("x2.4.0 +2.5.0", None, None, []),
    ],
)
def test_the_nearest_build_that_passes(history, introduced, gone, expected):
    offers = release_workarounds(finding("reproduced", history, introduced, gone))
    assert [one.torch for one in offers] == expected
