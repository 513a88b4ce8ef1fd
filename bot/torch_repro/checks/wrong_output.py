"""Judges silent wrong results, by the quoted output and by the same script run eagerly."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from torch_repro.checks import printed
from torch_repro.checks.excerpts import one_line, source_line
from torch_repro.checks.failures import Signature
from torch_repro.checks.model import Check, JudgeInput, Judgement, Runs
from torch_repro.checks.named import is_quoted
from torch_repro.checks.printed import values_in
from torch_repro.model.attempt import Observation
from torch_repro.model.claim import Claim
from torch_repro.model.reading import Repro
from torch_repro.source.measuring import measuring_lines

RANDOM = re.compile(r"\.rand\w*\(")
# Lines that print something about compiling itself.
MEANT_TO_DIFFER = re.compile(
    r"is_(?:dynamo_)?compiling|(?:frame|op)_count\b|counters|explain|_dynamo"
)


@dataclass(frozen=True)
class DiffersFromEager(Signature):
    line: int


@dataclass(frozen=True)
class DiffersBy(Signature):
    """Runs in float64 have shown what a difference at this line means, however small it is."""

    line: int
    # Relative to the values. It is 0 where the difference is rounding, and any one counts.
    gap: float


@dataclass(frozen=True)
class PrintsQuote(Signature):
    text: str


@dataclass(frozen=True)
class Comparison:
    """The script's print sites, by how they compare with compilation off."""

    agree: list[int] = field(default_factory=list)
    differ: list[int] = field(default_factory=list)
    unclear: list[int] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return bool(self.agree) and not (self.differ or self.unclear)


def judge_values(given: JudgeInput) -> Judgement | None:
    if not given.seen.ran_through:
        return None
    if given.confirmed.symptoms == {"recompilation"}:
        return _values_beside_recompiling(given)
    if not given.confirmed.symptoms <= {"wrong_output"}:
        return None
    return judge_output(given) if given.claim.wrong_result else judge_unclaimed_output(given)


def judge_output(given: JudgeInput) -> Judgement:
    comparison = _against_eager(given)
    # A second eager run is needed only to tell a difference from noise.
    eager_runs = 0 if not given.repro.traits.compiles else 2 if _first_eager_differs(given) else 1
    if len(given.eager) < eager_runs:
        judgement = Judgement("inconclusive", "it was not compared with compilation off")
    else:
        judgement = _judge(given, comparison)
    return replace(judgement, symptom="wrong_output", eager_runs=eager_runs)


def judge_unclaimed_output(given: JudgeInput) -> Judgement | None:
    """The report was not read as one of a wrong value, but a difference from eager mode shows."""
    if not (given.repro.traits.compiles and given.seen.prints):
        return None
    judgement = judge_output(given)
    differing = [given.seen.printed_by_line()[line] for line in _against_eager(given).differ]
    lines = [line for text in differing for line in text.splitlines()]
    is_meant = (
        given.claim.may_mean_values or given.confirmed or is_quoted(lines, given.claim, given.repro)
    )
    if judgement.outcome == "same_failure" and not is_meant:
        summary = f"the reported failure did not show, but {judgement.summary}"
        return Judgement(
            "inconclusive", summary, eager_runs=judgement.eager_runs, question="failure"
        )
    if (
        given.confirmed
        or judgement.outcome == "same_failure"
        or len(given.eager) < judgement.eager_runs
    ):
        return judgement
    return Judgement("passes", eager_runs=judgement.eager_runs)


def _values_beside_recompiling(given: JudgeInput) -> Judgement | None:
    """A recompile may be only a sign of the bug, so it is not gone while a value is wrong."""
    if not (given.repro.traits.compiles and given.seen.prints):
        return None
    values = replace(judge_output(given), symptom="recompilation")
    if len(given.eager) < values.eager_runs:
        return values
    if differ := _against_eager(given).differ:
        summary = _difference(given, differ[0])
        return replace(values, outcome="inconclusive", summary=summary, question="failure")
    return Judgement("passes", symptom="recompilation", eager_runs=values.eager_runs)


def _judge(given: JudgeInput, comparison: Comparison) -> Judgement:
    confirmed = given.confirmed
    sites = {DiffersFromEager(line) for line in comparison.differ}
    # What compiled and eager runs both print is the control's output, not the bug's.
    quotes = set() if comparison.agrees else _quotes_shown(given, given.seen)
    if comparison.unclear and not sites:
        quotes |= _quotes_only_when_compiled(given)
    known_sites, known_quotes = confirmed.of_kind(DiffersFromEager), confirmed.of_kind(PrintsQuote)
    known_sites |= {DiffersFromEager(one.line) for one in confirmed.of_kind(DiffersBy)}
    signatures = frozenset[Signature]((*sites, *quotes))

    if sites and (not known_sites or sites & known_sites):
        return Judgement(
            "same_failure", _difference(given, comparison.differ[0]), signatures=signatures
        )
    if quotes and quotes >= known_quotes and not (known_sites and not known_quotes):
        summary = one_line(f"prints what the report quotes: {min(one.text for one in quotes)}")
        return Judgement("same_failure", summary, signatures=signatures)
    if sites:
        return Judgement("other_failure", _difference(given, comparison.differ[0]))

    compared = {DiffersFromEager(line) for line in comparison.agree}
    if confirmed and comparison.agrees and known_sites <= compared:
        return Judgement("passes", "prints the same values as with compilation off")
    if any(printed.shows(given.seen.stdout, block) for block in _outputs_only_when_right(given)):
        return Judgement("passes", "prints what the report expects")
    if _is_just_as_expected(given) or (known_quotes and _comments(given) == "expected"):
        return Judgement("passes", "prints what the report expects")
    wrong = "\n".join(one.behaviour.seen.stdout for one in confirmed.sightings)
    if known_quotes and any(
        printed.grants(one, given.seen.stdout, wrong) for one in given.claim.wishes
    ):
        return Judgement("passes", "prints what the report expects")
    if known_quotes and any(
        printed.has_come_to_agree(given.seen.stdout, one.behaviour.seen.stdout)
        for one in confirmed.sightings
    ):
        return Judgement("passes", "prints the same value as the script's other line")
    if known_quotes:
        return Judgement("other_failure", one_line(f"prints other output: {given.seen.stdout}"))
    for quote in given.claim.unlabelled.outputs:
        if printed.shows(given.seen.stdout, quote):
            summary = f"it prints the quoted {one_line(quote)[:100]}, which may be wrong or right"
            return Judgement("inconclusive", summary, question="which_quote")
    if comparison.agrees:
        summary = "it ran, and prints the same with compilation off"
    else:
        summary = "it ran, but nothing can tell whether its output is right"
    return Judgement("inconclusive", summary, question="expected_output")


def _clean_eager_runs(given: JudgeInput) -> list[Observation]:
    clean = [run for run in given.eager if run and run.exit_code == 0 and not run.limit]
    return clean if len(clean) == len(given.eager) else []


def _first_eager_differs(given: JudgeInput) -> bool:
    first = _against_eager(replace(given, eager=given.eager[:1]), exactly=True)
    return bool(first.differ or first.unclear)


def inexact_lines(given: JudgeInput) -> dict[int, float]:
    """Those that print other numbers with compilation off, with the largest relative gap."""
    lines = _against_eager(given, exactly=True).differ
    own, eager = (
        given.seen.printed_by_line(),
        (_clean_eager_runs(given) or [given.seen])[0].printed_by_line(),
    )
    return {line: printed.gap(own[line], eager[line]) for line in lines}


def _against_eager(given: JudgeInput, *, exactly: bool = False) -> Comparison:
    comparison, script = Comparison(), given.repro.script
    eager = [run.printed_by_line() for run in _clean_eager_runs(given)]
    measuring = measuring_lines(script) if eager else set()
    for line, text in given.seen.printed_by_line().items() if eager else ():
        reference = eager[0].get(line)
        steady = all(run.get(line) == reference for run in eager)
        is_meant = line in measuring or MEANT_TO_DIFFER.search(source_line(script, line))
        if not (line and reference and steady) or is_meant:
            continue
        usual = printed.tolerance_for(script, text)
        # Another build has the same error if it has a good part of it.
        gaps = [one.gap / 8 for one in given.confirmed.of_kind(DiffersBy) if one.line == line] + [
            0.0
        ] * exactly
        result = printed.compare(
            text, reference, (min(gaps), 0) if gaps and min(gaps) < usual[0] else usual
        )
        if given.claim.wording.about_signed_zero and printed.differ_in_sign_of_zero(
            text, reference
        ):
            result = "differ"
        # A heading agrees without proving anything.
        if result != "agree" or printed.values(text) or text.strip() not in script:
            getattr(comparison, result).append(line)
    return comparison


def _difference(given: JudgeInput, line: int) -> str:
    compiled, eager = (
        run.printed_by_line()[line] for run in (given.seen, _clean_eager_runs(given)[0])
    )
    compiled, eager = one_line(compiled)[:180], one_line(eager)[:180]
    return f"line {line} prints {compiled} but, with compilation off, {eager}"


def _quotes_shown(given: JudgeInput, run: Observation) -> set[PrintsQuote]:
    script = given.repro.script
    is_unseeded = RANDOM.search(script) and "seed" not in script
    shown = {
        PrintsQuote(block)
        for block in given.claim.outputs
        if printed.shows(run.stdout, block)
        or (is_unseeded and printed.shows_apart_from_chance(run.stdout, block))
    }
    # An output that is also quoted as the right one cannot tell the bug.
    shown -= {
        PrintsQuote(block)
        for block in given.claim.outputs
        if any(printed.shows(right, block) for right in given.claim.expected.outputs)
    }
    if _comments(given) == "observed" and not given.claim.wording.may_illustrate:
        shown.add(PrintsQuote("; ".join(given.repro.traits.print_comments.values())))
    return shown


def _quotes_only_when_compiled(given: JudgeInput) -> set[PrintsQuote]:
    """The run with compilation off gives these quotes the label that the report does not."""
    return {
        PrintsQuote(block)
        for block in given.claim.unlabelled.outputs
        if printed.shows(given.seen.stdout, block)
        and not any(printed.shows(run.stdout, block) for run in _clean_eager_runs(given))
    }


def _comments(given: JudgeInput) -> Literal["observed", "expected"] | None:
    """Which values the run printed, of those that comments give: `print(x)  # 0.5, not 1`."""
    sites = given.seen.printed_by_line()
    quoted = {
        line: values_in(comment) for line, comment in given.repro.traits.print_comments.items()
    }
    # Where a comment says what is right, the others are about lines that nobody accuses.
    accused = {line: one for line, one in quoted.items() if one.expected}
    quoted = accused or {line: one for line, one in quoted.items() if one.observed}
    got = {line: printed.values(sites.get(line, "")) for line in quoted}
    if not (quoted and all(got.values())):
        return None
    if accused and all(printed.ends_with(got[line], one.expected) for line, one in quoted.items()):
        return "expected"
    right = [printed.values(text) for text in given.claim.expected.outputs]
    matches = (printed.ends_with(got[line], one.observed) for line, one in quoted.items())
    is_right = [value for values in got.values() for value in values] in right
    return "observed" if all(matches) and not is_right else None


def _is_just_as_expected(given: JudgeInput) -> bool:
    """All that it printed is the quoted right output, so no other line can be the wrong one."""
    shown, claim = printed.values(given.seen.stdout), given.claim
    return bool(shown and claim.outputs) and any(
        printed.shows(given.seen.stdout, block) and printed.values(block) == shown
        for block in claim.expected.outputs
        if not any(printed.shows(block, wrong) for wrong in claim.outputs)
    )


def _outputs_only_when_right(given: JudgeInput) -> list[str]:
    """A script may print the expected value beside the actual one, whatever the latter is."""
    printed_anyway = "\n".join(given.claim.outputs)
    return [
        block
        for block in given.claim.expected.outputs
        if given.confirmed.of_kind(PrintsQuote) and not printed.shows(printed_anyway, block)
    ]


def compares_values(claim: Claim, repro: Repro) -> bool:
    return claim.wrong_result or _is_compared_with_eager(claim, repro)


def _is_compared_with_eager(claim: Claim, repro: Repro) -> bool:
    return claim.may_mean_values and repro.traits.compiles and "print" in repro.script


def _looks_for(claim: Claim, repro: Repro) -> Iterator[str]:
    if claim.wrong_result and "assert" in repro.script:
        yield "a failing check of the script's own"
    if claim.wrong_result and (claim.outputs or repro.traits.print_comments):
        yield "the quoted output"
    if _is_compared_with_eager(claim, repro):
        yield "other values than with compilation off"


WRONG_OUTPUT = Check(
    "wrong_output",
    lambda claim: claim.wrong_result,
    judge_values,
    _looks_for,
    quotes=lambda claim: claim.outputs,
    needs=lambda claim, repro: Runs(one_seed=compares_values(claim, repro)),
    is_always_made=True,
)
