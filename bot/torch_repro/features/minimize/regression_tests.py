"""Drafts a pytest file for a minimized script, and says how to tell that a draft works. Pure.

No draft uses a fixture, so that it can be checked in the script's own environment, without pytest.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torch_repro.checks import failures, printed
from torch_repro.checks.failures import RaisedWith
from torch_repro.features.minimize import regression_sources as sources
from torch_repro.model.attempt import Observation, Spec
from torch_repro.model.finding import LOG_LABELS, TEST_FILE, Symptom
from torch_repro.model.reading import Repro

PASSED = "the regression test passed"
CALLER = f"import test_regression\ntest_regression.test_regression()\nprint({PASSED!r})\n"
# Not the seed of the search, since pytest sets none.
SEED = 1
# What differs from run to run, or is quoted differently in a log.
UNSTEADY = re.compile(r"\S*[\d/\\]\S*|: |\.\.\.|…")
SHORTEST_PHRASE, MOST_EXPECTED_LINES = 8, 10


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
    """The plainest first. `bad` and `good` are runs of the repro's script."""
    if bad.uncaught:
        words = failures.from_thrown(bad.uncaught, repro.script).words_signature
        yield from _drafts(sources.in_place(repro), shows=lambda seen: _raised(seen) == words)
    if bad.signal or bad.exit_code:
        sign = bad.signal or _phrase(summary, bad.stdout + bad.stderr)
        if sign:
            yield from _drafts(sources.apart(repro), shows=_asserting(sign))
    elif symptom == "wrong_output":
        yield from _of_wrong_output(repro, bad, good)
    else:
        yield from _of_logged(repro, symptom, summary, bad)


def _of_wrong_output(repro: Repro, bad: Observation, good: Observation | None) -> Iterator[Draft]:
    if repro.traits.compiles:
        tolerance = printed.tolerance_for(repro.script, bad.stdout)
        yield Draft(sources.against_eager(repro, *tolerance), _asserting(sources.DIFFERS))
    wrong = bad.stdout.splitlines()
    right = [line for line in (good.stdout.splitlines() if good else ()) if line not in wrong]
    if right:
        check = sources.expecting(right[:MOST_EXPECTED_LINES])
        texts = sources.in_place(repro, sources.KEEP_OUTPUT, check), sources.apart(repro, check)
        yield from _drafts(*texts, shows=_asserting(sources.MISSING))


def _of_logged(
    repro: Repro, symptom: Symptom | None, summary: str, bad: Observation
) -> Iterator[Draft]:
    """A graph break, a warning, or an exception that the script catches and prints."""
    if symptom == "graph_break":
        # Stronger than looking for its words, which change from release to release.
        none_at_all = sources.in_place(repro, sources.KEEP_BREAKS, sources.NO_OUTPUT)
        yield from _drafts(none_at_all, shows=_asserting(sources.SHOWS))
    text = summary.removeprefix(LOG_LABELS.get(symptom or "exception", ""))
    if phrase := _phrase(text, "\n".join((bad.stdout, bad.stderr, *bad.graph_breaks))):
        keeper = {"graph_break": sources.KEEP_BREAKS, "warning": sources.KEEP_WARNINGS}
        check = sources.forbidding(phrase)
        in_place = sources.in_place(repro, keeper.get(symptom or "", sources.KEEP_OUTPUT), check)
        if symptom == "graph_break":
            repro = repro.but(env={"TORCH_LOGS": "graph_breaks"} | repro.env)
        yield from _drafts(in_place, sources.apart(repro, check), shows=_asserting(sources.SHOWS))


def _drafts(*texts: str | None, shows: Callable[[Observation], bool]) -> Iterator[Draft]:
    return (Draft(text, shows) for text in texts if text)


def _phrase(text: str, output: str) -> str | None:
    """The longest steady stretch of the text that the output holds."""
    pieces = (piece.strip() for piece in UNSTEADY.split(text))
    held = (piece for piece in pieces if len(piece) >= SHORTEST_PHRASE and piece in output)
    return max(held, key=len, default=None)


def _raised(seen: Observation) -> RaisedWith | None:
    """An error outside the test's function would be one of collection, and not a failure."""
    thrown = seen.uncaught
    if thrown is None or all(frame.name != "test_regression" for frame in thrown.chain[0].frames):
        return None
    return failures.from_thrown(thrown, CALLER).words_signature


def _asserting(sign: str) -> Callable[[Observation], bool]:
    def shows(seen: Observation) -> bool:
        error = seen.uncaught.chain[0] if seen.uncaught else None
        return error is not None and error.kind == "AssertionError" and sign in error.message

    return shows
