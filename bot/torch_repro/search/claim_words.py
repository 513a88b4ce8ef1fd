"""Puts a Claim into the words of the Finding: what was reported, and what was looked for."""

from torch_repro.checks.failures import from_quote
from torch_repro.model.claim import (
    GRAPHS,
    LEAK,
    MEMORY,
    MISSING_ERROR,
    RECOMPILATION,
    SPEED,
    UNSTATED,
    Claim,
    means_values,
)
from torch_repro.model.finding import Symptom
from torch_repro.model.reading import Repro
from torch_repro.search.evidence import Evidence
from torch_repro.source.messages import likeness

MOST_LINES_NAMED = 3
COMPLAINTS: dict[str | None, tuple[Symptom, str]] = {
    RECOMPILATION: ("recompilation", "a function that Dynamo recompiles"),
    GRAPHS: ("recompilation", "more graphs than one"),
    MISSING_ERROR: ("missing_error", "a statement{place} that completes without an error"),
    SPEED: ("slowdown", "a longer time than on an older build"),
    LEAK: ("memory", "memory that grows over a loop"),
    MEMORY: ("memory", "memory that grows over a loop, or a higher peak than on an older build"),
}


def looked_for(claim: Claim, repro: Repro) -> str:
    quoted = next((error.kind.rpartition(".")[2] for error in claim.errors if error.kind), "error")
    lines = repro.accused
    place = f" at line {' or '.join(map(str, lines))}" if 0 < len(lines) <= MOST_LINES_NAMED else ""
    is_named = bool(claim.warnings) or claim.unobservable not in (None, UNSTATED)
    raises = repro.said_to_fail and not (claim.is_loud or claim.wrong_result or is_named)
    kinds = {
        f"the quoted {quoted}{', in those words' * claim.about_message}": claim.errors,
        "one of the quoted errors": claim.unlabelled_errors and not claim.errors,
        f"a crash with {claim.crash_signal}": claim.crash_signal,
        "a hang": claim.hangs,
        "a graph break": claim.graph_break,
        "the quoted warning": claim.warnings,
        f"an exception{place}": raises,
        "a failing check of the script's own": claim.wrong_result and "assert" in repro.script,
        "the quoted output": claim.wrong_result and (claim.outputs or repro.print_comments),
        "other values than with compilation off": (
            means_values(claim) and repro.compiles and "print" in repro.script
        ),
    }
    if claim.unobservable in COMPLAINTS:
        kinds[COMPLAINTS[claim.unobservable][1].format(place=place)] = True
    return (
        ", or ".join(words for words, applies in kinds.items() if applies)
        or "no failure that a run can show"
    )


def claimed_symptom(claim: Claim) -> Symptom | None:
    return next(iter(_quotes(claim)), None)


def reported_words(claim: Claim, symptom: Symptom | None, evidence: Evidence) -> str | None:
    quotes = _quotes(claim)
    options = (quotes.get(symptom) if symptom else None) or quotes.get("exception", [])
    seen = [evidence.runs[one].judgement.summary for one in evidence.having("same_failure")]

    def closeness(quote: str) -> float:
        return max((likeness(quote, summary) for summary in seen), default=0)

    return max(options, key=closeness, default=None)


def _quotes(claim: Claim) -> dict[Symptom, list[str]]:
    """For each symptom that the report claims, its words for it."""
    claimed: dict[Symptom, tuple[object, list[str]]] = {
        "exception": (claim.errors, [from_quote(error).summary for error in claim.errors]),
        "crash": (claim.crash_signal, [claim.crash_signal or ""]),
        "hang": (claim.hangs, []),
        "graph_break": (claim.graph_break, [*claim.graph_break_reasons]),
        "warning": (claim.warnings, [*claim.warnings]),
        "wrong_output": (claim.wrong_result, [*claim.outputs]),
    }
    if claim.unobservable in COMPLAINTS:
        claimed[COMPLAINTS[claim.unobservable][0]] = (True, [*claim.recompile_reasons])
    return {symptom: quotes for symptom, (made, quotes) in claimed.items() if made}
