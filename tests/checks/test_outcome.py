import pytest

from tests.search.world import (
    MESSAGE,
    PASSING,
    QUOTED,
    claim_of,
    judged,
    raising,
    repro_of,
    thrown,
)
from torch_repro.checks.excerpts import excerpt
from torch_repro.model.attempt import Observation, Raised
from torch_repro.model.claim import Claim, QuotedError
from torch_repro.model.reading import Repro
from torch_repro.sandbox.harness import SCRIPT


def quoting(kind, message):
    return Claim(errors=(QuotedError(kind=kind, message=message),))


SAME = {
    "addresses, devices and sizes": (
        ("RuntimeError", "cannot view <Buffer at 0x7f01> of size (8, 3) on cuda:0 as s0"),
        ("RuntimeError", "cannot view <Buffer at 0x55aa> of size (2, 3) on cpu as s77"),
    ),
    "paths and C++ lines": (
        ("RuntimeError", 'ok INTERNAL ASSERT FAILED at "../aten/Foo.cpp":66, no dual level'),
        ("RuntimeError", 'ok INTERNAL ASSERT FAILED at "/src/aten/Foo.cpp":71, no dual level'),
    ),
    "a new wrapper": (
        ("KeyError", "'stride of the lowered buffer'"),
        (
            "BackendCompilerFailed",
            "backend='inductor' raised:\nKeyError: 'stride of the lowered buffer'",
        ),
    ),
    "a reworded wrapper": (
        (
            "TorchRuntimeError",
            "Failed running call_method foo(*(a,), **{}):\nno rule for sparse input",
        ),
        (
            "TorchRuntimeError",
            "Dynamo failed to run FX node with fake tensors: call_method foo(*(b,), **{}): "
            "got RuntimeError('no rule for sparse input')",
        ),
    ),
    "a quote cut short": (
        ("ValueError", "the schedule has ended and"),
        ("ValueError", "the schedule has ended and cannot be stepped again"),
    ),
    "where the stack ran out": (
        ("RecursionError", "maximum recursion depth exceeded while calling a Python object"),
        ("RecursionError", "maximum recursion depth exceeded in comparison"),
    ),
    "no class quoted": ((None, MESSAGE), ("RuntimeError", MESSAGE)),
    "a suggestion": (
        ("AttributeError", "'Net' object has no attribute 'head'. Did you mean: 'heads'?"),
        ("AttributeError", "'Net' object has no attribute 'head'"),
    ),
    "a variable tracker": (
        ("Unsupported", "cannot iterate over ListVariable(length=2) in a comprehension"),
        ("Unsupported", "cannot iterate over LazyVariableTracker() in a comprehension"),
    ),
}
OTHER = {
    "only the class": (("Unsupported", "data dependent jump"), ("Unsupported", "generator")),
    "another name": (
        ("TypeError", "Adam.__init__() got an unexpected keyword argument 'fused'"),
        ("TypeError", "Adam.__init__() got an unexpected keyword argument 'decay'"),
    ),
    "only the wrapper": (
        ("TorchRuntimeError", "Failed running call_method foo(*(a, b, c, d, e), **{}):\nno rule"),
        ("TorchRuntimeError", "Failed running call_method foo(*(a, b, c, d, e), **{}):\nbad size"),
    ),
    "cited by a refusal": (
        ("RuntimeError", MESSAGE),
        ("torch._dynamo.exc.Unsupported", f"Observed exception: RuntimeError({MESSAGE})"),
    ),
    "handled deep in the chain": (
        ("RuntimeError", MESSAGE),
        ("ValueError", "pass a dense tensor", ("RuntimeError", MESSAGE)),
    ),
    "a bare class against a message": (("AssertionError", ""), ("AssertionError", "no grad")),
}


@pytest.mark.parametrize("name", [*SAME, *OTHER])
def test_quoted_against_observed(name):
    quoted, observed = (SAME | OTHER)[name]
    outcome = judged(raising(*observed), quoting(*quoted)).outcome
    assert outcome == ("same_failure" if name in SAME else "other_failure")


@pytest.mark.parametrize(
    ("kind", "message", "obstacle"),
    [
        ("RuntimeError", "Found no NVIDIA driver on your system.", "hardware"),
        ("ModuleNotFoundError", "No module named 'apex'", "package"),
        ("urllib.error.URLError", "<urlopen error [Errno -3]>", "network"),
        ("FileNotFoundError", "[Errno 2] No such file or directory: 'a.pt'", "missing_file"),
        ("InductorError", "InvalidCxxCompiler: No working C++ compiler found", "toolchain"),
        ("RuntimeError", "Dynamo is not supported on Python 3.12+", "python"),
    ],
)
def test_our_own_trouble_is_never_the_failure_even_if_quoted(kind, message, obstacle):
    judgement = judged(raising(kind, message), quoting(kind, message))
    assert (judgement.outcome, judgement.obstacle.kind) == ("cannot_run", obstacle)


def test_an_undefined_name_is_named():
    obstacle = judged(raising("NameError", "name 'model' is not defined")).obstacle
    assert (obstacle.kind, obstacle.subject) == ("undefined_name", "model")


def test_a_caught_exception():
    def catching(*links, line=3):
        return Observation(exit_code=0, caught=(thrown(*links, line=line),))

    shown = catching(("RuntimeError", MESSAGE))
    assert judged(shown).outcome == "same_failure"
    assert judged(catching(("RuntimeError", "other words")), after=shown).reworded
    assert judged(catching(("OSError", "x"), line=2), after=shown).outcome == "other_failure"
    assert judged(PASSING, after=shown).outcome == "passes"
    assert judged(PASSING, repro=repro_of(script="", catches=True)).outcome == "inconclusive"


def test_an_error_that_the_script_only_prints_as_text():
    repro = Repro(script=f"print('RuntimeError: {MESSAGE}')")
    seen = Observation(exit_code=0, stdout=f"RuntimeError: {MESSAGE}\n")
    assert judged(seen, repro=repro).outcome == "passes"


def test_a_test_runner():
    log = f'Traceback (most recent call last):\n  File "{SCRIPT}", line 3, in test\n    f()\n'
    failed = Observation(exit_code=1, stderr=f"{log}RuntimeError: {MESSAGE}\n\nRan 1 test in 1s")
    assert judged(failed).outcome == "same_failure"
    skipped = Observation(exit_code=0, stderr="Ran 2 tests in 0.1s\n\nOK (skipped=2)\n")
    assert judged(skipped, after=failed).outcome == "inconclusive"


def test_crashes_and_hangs_count_only_when_claimed():
    crash, hang = Observation(signal="SIGSEGV"), Observation(limit="time")
    assert judged(crash, Claim(crash_signal="SIGSEGV")).outcome == "same_failure"
    assert judged(crash).outcome == "other_failure"
    assert judged(hang, Claim(hangs=True)).outcome == "same_failure"
    assert judged(hang).outcome == "cannot_run"


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("time.sleep(3600)", "cannot_run"),
        ("time.sleep(10 * 60)", "cannot_run"),
        ("await asyncio.sleep(1e6)", "cannot_run"),
        ("sleep(100); sleep(1_00.)", "cannot_run"),
        ("os.system('sleep 900')", "cannot_run"),
        ("time.sleep(2)", "same_failure"),
        ("time.sleep(500 * 1e-3)", "same_failure"),
        ("asleep(900)", "same_failure"),
    ],
)
def test_sleeping_through_the_time_limit_is_no_hang(line, outcome):
    stopped = Observation(limit="time", seconds=300)
    assert judged(stopped, Claim(hangs=True), repro=Repro(script=line)).outcome == outcome


@pytest.mark.parametrize(
    ("claim", "repro"),
    [
        (QUOTED, repro_of(script="def f(): pass", exercises=False)),
        (claim_of(unobservable="speed"), None),
        (Claim(), None),
    ],
)
def test_a_pass_that_proves_nothing(claim, repro):
    assert judged(PASSING, claim, repro=repro).outcome == "inconclusive"


def breaking(*breaks):
    prefix = "V1223 13:57:44.041000 7 torch/_dynamo/symbolic_convert.py:450] [0/0] [__graph_breaks]"
    stderr = "".join(
        f"{prefix} Graph break in user code at {SCRIPT}:{line}\n{prefix} Reason: {reason}\n"
        for line, reason in breaks
    )
    return Observation(exit_code=0, stderr=stderr)


def test_graph_breaks():
    claim = claim_of(graph_break=True, graph_break_reasons=("no rule to trace frobnicate",))
    printing = (4, "builtin print cannot be traced")
    shown = breaking((3, "no rule to trace frobnicate"), printing)
    assert judged(breaking((3, "skipped function"), printing), claim, after=shown).reworded
    assert judged(breaking(printing), claim, after=shown).outcome == "passes"
    assert judged(breaking((2, "new trouble")), claim, after=shown).outcome == "other_failure"
    assert judged(breaking(printing), claim).outcome == "passes"
    assert judged(breaking((2, "new trouble")), claim).outcome == "inconclusive"


def test_warnings():
    claim = Claim(warnings=("UserWarning: frobnicate will copy its input twice",))

    def warning(line, text):
        return Observation(exit_code=0, stderr=f"{SCRIPT}:{line}: UserWarning: {text}\n")

    shown = warning(3, "frobnicate will copy its input twice")
    assert judged(warning(3, "this makes two copies"), claim, after=shown).reworded
    assert judged(warning(2, "something unrelated"), claim, after=shown).outcome == "passes"


def test_an_excerpt_has_no_harness_frames_or_store_paths():
    stack = (
        '  File "/opt/torch/site-packages/torch/nn/x.py", line 1 in f\n'
        f'  File "{SCRIPT}", line 3 in <module>\n'
        '  File "/opt/harness/site-packages/torch_repro_harness/runner.py", line 65 in main\n'
        '  File "<frozen runpy>", line 88 in _run_code\n'
    )
    assert (
        excerpt(stack)
        == '  File "torch/nn/x.py", line 1 in f\n  File "repro.py", line 3 in <module>'
    )


GUARDED = (
    "import torch\nif torch.__version__ < '2.4':\n    torch.mm(a, b)\nelse:\n    torch.add(a, b)\n"
)


@pytest.mark.parametrize(("reached", "outcome"), [((1, 3), "passes"), ((1, 5), "inconclusive")])
def test_a_pass_must_run_the_line_that_failed_on_another_build(reached, outcome):
    seen = Observation(exit_code=0, reached=reached)
    failed = raising("RuntimeError", MESSAGE, line=3).but(reached=(1, 2, 3))
    assert judged(seen, after=failed, repro=Repro(script=GUARDED)).outcome == outcome


@pytest.mark.parametrize("where", ["block", "comment"])
@pytest.mark.parametrize(
    ("made_by", "stdout", "outcome"),
    [
        ("ones", "tensor(8.00001)\n", "passes"),
        ("ones", "step 1\nsum: 8.0\n", "passes"),
        ("ones", "done\n", "passes"),
        ("ones", "tensor(4.)\n", "other_failure"),
        ("randn", "tensor(4.)\n", "passes"),
    ],
)
def test_an_error_that_gives_way_to_an_unexpected_value_is_no_pass(where, made_by, stdout, outcome):
    repro = repro_of(
        script=f"import torch\na = torch.{made_by}(2, 2)\nprint((a @ a).sum())\n",
        print_comments={3: "expected: 8."} if where == "comment" else {},
    )
    claim = claim_of(errors=QUOTED.errors, expected_outputs=("tensor(8.)",) * (where == "block"))
    seen, failed = Observation(exit_code=0, stdout=stdout), raising("RuntimeError", MESSAGE)
    assert judged(seen, claim, failed, repro).outcome == outcome


def test_a_refusal_that_only_repeats_its_cause_shows_a_quote_of_the_cause():
    def refusing(message):
        seen = raising("torch._dynamo.exc.UserError", message)
        chain = (*seen.uncaught.chain, Raised(kind="shapes.ViolationError", message=MESSAGE))
        return seen.but(uncaught=seen.uncaught.but(chain=chain))

    claim = quoting("ViolationError", MESSAGE)
    assert judged(refusing(f"{MESSAGE}\nSee the manual."), claim).outcome == "same_failure"
    assert judged(refusing(f"Cannot trace this: {MESSAGE}"), claim).outcome == "other_failure"
