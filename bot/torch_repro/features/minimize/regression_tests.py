"""Drafts a pytest file for a minimized script, and says how to tell that a draft works."""

import ast
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from torch_repro.checks import failures
from torch_repro.model.attempt import Observation, Spec
from torch_repro.model.finding import LOG_LABELS, TEST_FILE, Symptom
from torch_repro.model.reading import SCRIPT_NAME, Repro
from torch_repro.source.syntax import Import, is_main_guard, parse

# The messages of the tests' own assertions.
SHOWS, MISSING = "the reported failure shows", "the right output is missing"
DIFFERS = "the output differs from eager mode"
DRAWS_NUMBERS = re.compile(r"rand|normal|uniform|[dD]ropout|multinomial|bernoulli|\bnn\.[A-Z]")

SUBPROCESS_RUNNER = '''\
import os
import pathlib
import signal
import subprocess
import sys
import tempfile

FILES = {{
{files}
}}


def run(**variables):
    """In a process of its own, as the failure was seen."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            path = pathlib.Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        done = subprocess.run(
            [sys.executable, {arguments}],
            cwd=folder,
            env={{**os.environ, {env}**variables}},
            capture_output=True,
            errors="replace",
        )
    assert done.returncode >= 0, signal.Signals(-done.returncode).name
    assert done.returncode == 0, done.stdout + done.stderr
    return done
'''
AGAINST_EAGER = r"""

def values(text):
    for word, number in (("True", "1"), ("False", "0"), ("None", "nan")):
        text = text.replace(word, number)
    number = r"(?<![\w.])-?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan\b|inf\b)"
    return [float(one) for one in re.findall(number, text)]


def test_regression():
    compiled, eager = values(run().stdout), values(run(TORCHDYNAMO_DISABLE="1").stdout)
    assert len(compiled) == len(eager) and all(
        repr(a) == repr(b) or math.isclose(a, b, rel_tol={relative}, abs_tol={absolute})
        for a, b in zip(compiled, eager)
    ), {message!r}
"""

PASSED = "the regression test passed"
CALLER = f"import test_regression\ntest_regression.test_regression()\nprint({PASSED!r})\n"
# Not the seed of the search, since pytest sets none.
SEED = 1
# What differs from run to run, or is quoted differently in a log.
VARYING = re.compile(r"\S*[\d/\\]\S*|: |\.\.\.|…")
SHORTEST_PHRASE, MOST_EXPECTED_LINES = 8, 10
# Relative and absolute. The loosest that still shows the failure trips least on rounding.
TOLERANCES = ((5e-2, 5e-2), (1e-3, 2e-4), (1e-5, 0))


def in_function(repro: Repro) -> str | None:
    """Makes the script the test's body. Returns None if it needs its own module or process."""
    tree = parse(_seeded(repro.script))
    if tree is None or repro.files or repro.env or repro.processes:
        return None
    imports, statements = _split(tree)
    if not statements or any(map(_needs_a_module, statements)):
        return None
    function = ast.parse("def test_regression(): pass")
    function.body[0].body = statements  # type: ignore[attr-defined]
    heading = "\n".join(dict.fromkeys(map(ast.unparse, imports)))
    return "\n\n\n".join(filter(None, (heading, ast.unparse(function)))) + "\n"


def in_subprocess(repro: Repro, check: str = "") -> str:
    """Runs the script in a process of its own, so that a crash does not end pytest."""
    body = f"done = run()\noutput = done.stdout + done.stderr\n{check}" if check else "run()"
    return f"{_runner(repro)}\n\ndef test_regression():\n{textwrap.indent(body, '    ')}\n"


def against_eager(repro: Repro, relative: float, absolute: float) -> str:
    # Or Inductor draws other random numbers than eager mode.
    same_draws = "import torch._inductor.config\ntorch._inductor.config.fallback_random = True\n"
    if DRAWS_NUMBERS.search(repro.script):
        repro = repro.but(script=same_draws + repro.script)
    test = AGAINST_EAGER.format(relative=relative, absolute=absolute, message=DIFFERS)
    runner = _runner(repro).replace("import signal", "import re\nimport signal", 1)
    return f"import math\n{runner}{test}"


def _runner(repro: Repro) -> str:
    files = {SCRIPT_NAME: _seeded(repro.script), **repro.files}
    torchrun = ["-m", "torch.distributed.run", f"--nproc_per_node={repro.processes}"]
    arguments = [*(torchrun if repro.processes else ()), SCRIPT_NAME]
    return SUBPROCESS_RUNNER.format(
        files="\n".join(f"    {name!r}: {_literal(text)}," for name, text in files.items()),
        arguments=", ".join(map(repr, arguments)),
        env="".join(f"{name!r}: {value!r}, " for name, value in repro.env.items()),
    )


def _literal(text: str) -> str:
    is_plain = text.replace("\n", "").isprintable() and not re.search(r'"""|\\|"$', text)
    return f'"""\\\n{text}"""' if is_plain else repr(text)


def _seeded(script: str) -> str:
    """The sandbox seeds torch for a script, and pytest does not."""
    tree = parse(script)
    if tree is None or "manual_seed" in script or not DRAWS_NUMBERS.search(script):
        return script
    imports, statements = _split(tree, unguard=False)
    heading = dict.fromkeys([*map(ast.unparse, imports), "import torch"])
    return "\n".join([*heading, "torch.manual_seed(0)", *map(ast.unparse, statements), ""])


def _split(tree: ast.Module, *, unguard: bool = True) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """Splits off the leading imports. A later import may depend on what comes before it."""
    count = next((at for at, one in enumerate(tree.body) if not isinstance(one, Import)), None)
    rest = tree.body[count:] if count is not None else []
    blocks = (
        one.body if unguard and isinstance(one, ast.If) and is_main_guard(one) else [one]
        for one in rest
    )
    return tree.body[:count], [statement for block in blocks for statement in block]


def _needs_a_module(statement: ast.stmt) -> bool:
    return any(
        isinstance(node, ast.Global) or (isinstance(node, ast.alias) and node.name == "*")
        for node in ast.walk(statement)
    )


@dataclass(frozen=True)
class Draft:
    source: str
    # Whether a run of it failed for the reported reason, and not because the draft is broken.
    shows: Callable[[Observation], bool]

    @property
    def spec(self) -> Spec:
        return Spec(script=CALLER, files={TEST_FILE: self.source}, seed=SEED)


def has_passed(seen: Observation) -> bool:
    return seen.ran_through and PASSED in seen.stdout


def drafts(
    repro: Repro, symptom: Symptom | None, summary: str, bad: Observation, good: Observation | None
) -> Iterator[Draft]:
    """Yields drafts, the plainest first. `bad` and `good` are runs of the repro's script."""
    if bad.uncaught and (source := in_function(repro)):
        error = failures.from_thrown(bad.uncaught, repro.script)
        yield Draft(source, lambda seen: _raised(seen) == (error.kind, *error.words))
    if bad.signal or bad.exit_code:
        if sign := bad.signal or _phrase(summary, bad.stdout + bad.stderr):
            yield Draft(in_subprocess(repro), _asserting(sign))
    elif symptom == "wrong_output":
        yield from _of_wrong_output(repro, bad, good)
    else:
        # A graph break, a warning, or an exception that is caught and printed.
        text = summary.removeprefix(LOG_LABELS.get(symptom or "exception", ""))
        logs = {"TORCH_LOGS": "graph_breaks"} if symptom == "graph_break" else {}
        own = _phrase(text, "\n".join((bad.stdout, bad.stderr, *bad.graph_breaks)))
        # No break at all is stronger than its words, which change from release to release.
        for phrase in filter(None, (logs and "Graph break", own)):
            check = f"assert {phrase!r} not in output, {SHOWS!r}"
            yield Draft(in_subprocess(repro.but(env=logs | repro.env), check), _asserting(SHOWS))


def _of_wrong_output(repro: Repro, bad: Observation, good: Observation | None) -> Iterator[Draft]:
    if repro.traits.compiles:
        yield from (Draft(against_eager(repro, *one), _asserting(DIFFERS)) for one in TOLERANCES)
    wrong = bad.stdout.splitlines()
    right = [line for line in (good.stdout.splitlines() if good else ()) if line not in wrong]
    if right:
        checks = (f"assert {line!r} in output.splitlines(), {MISSING!r}" for line in right)
        check = "\n".join(islice(checks, MOST_EXPECTED_LINES))
        yield Draft(in_subprocess(repro, check), _asserting(MISSING))


def _phrase(text: str, output: str) -> str | None:
    """Finds the longest part of the text that does not vary and that the output holds."""
    pieces = (piece.strip() for piece in VARYING.split(text))
    held = (piece for piece in pieces if len(piece) >= SHORTEST_PHRASE and piece in output)
    return max(held, key=len, default=None)


def _raised(seen: Observation) -> tuple[str, ...] | None:
    """An error outside the test's function would be one of collection, and not a failure."""
    thrown = seen.uncaught
    if thrown is None or all(frame.name != "test_regression" for frame in thrown.chain[0].frames):
        return None
    error = failures.from_thrown(thrown, CALLER)
    return (error.kind, *error.words)


def _asserting(sign: str) -> Callable[[Observation], bool]:
    def shows(seen: Observation) -> bool:
        error = seen.uncaught.chain[0] if seen.uncaught else None
        return error is not None and error.kind == "AssertionError" and sign in error.message

    return shows
