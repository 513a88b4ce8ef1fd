"""Withholds "fixed" where the report quotes a further error that no run has shown."""

from collections.abc import Iterator

from torch_repro.checks import failures
from torch_repro.checks.failures import Failure
from torch_repro.model.case import Case, History
from torch_repro.model.claim import QuotedError
from torch_repro.model.finding import Finding

NOTE = "The report quotes a further error that no run showed, so only a part of it may be fixed."


def unless_unseen(finding: Finding, case: Case, history: History) -> Finding:
    quotes = list(dict.fromkeys(one for claim in case.reading.claims for one in claim.errors))
    if finding.verdict != "fixed" or len(quotes) < 2:
        return finding
    seen = list(_failures(history))
    # One failure is often quoted twice, with and without its wrapper.
    seen += [failures.from_quote(quote) for quote in quotes if _is_among(quote, seen)]
    if all(_is_among(quote, seen) or not failures.from_quote(quote).has_words for quote in quotes):
        return finding
    withheld = {"verdict": "inconclusive", "question": "whole_script"}
    return finding.model_copy(update=withheld).with_notes(NOTE)


def _is_among(quote: QuotedError, seen: list[Failure]) -> bool:
    return any(failures.compare([quote], failure) for failure in seen)


def _failures(history: History) -> Iterator[Failure]:
    """Each error of each chain, on any build and from any of the report's scripts."""
    for seen in filter(None, (attempt.observation for attempt in history.values())):
        for thrown in filter(None, (seen.uncaught, *seen.caught)):
            for at in range(len(thrown.chain)):
                inner = thrown.model_copy(update={"chain": thrown.chain[at:]})
                yield failures.from_thrown(inner, "")
        yield from failures.written_in(f"{seen.stdout}\n{seen.stderr}")
