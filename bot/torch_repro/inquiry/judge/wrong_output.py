"""Judges silent wrong results, by the quoted output and by the same script run eagerly."""

import re
from dataclasses import dataclass, field, replace

from torch_repro.inquiry.judge import printed
from torch_repro.inquiry.judge.excerpts import one_line, source_line
from torch_repro.inquiry.judge.model import JudgeInput, Judgement, Signature
from torch_repro.sandbox.model import Observation

# Lines that print something about compiling itself, or a duration.
MEANT_TO_DIFFER = re.compile(
    r"is_(?:dynamo_)?compiling|_count\b|counters|explain|_dynamo|time|elapsed|\bms\b|memory", re.I
)
WISH = re.compile(r"expect|should|want|correct|instead|\bbut\b|\bvs\b", re.IGNORECASE)


@dataclass(frozen=True)
class Comparison:
    """The script's print sites, by how they compare with compilation off."""

    agree: list[int] = field(default_factory=list)
    differ: list[int] = field(default_factory=list)
    unclear: list[int] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return bool(self.agree) and not (self.differ or self.unclear)


def judge_output(given: JudgeInput) -> Judgement:
    comparison = _against_eager(given)
    # A second eager run is needed only to tell a difference from noise.
    eager_runs = 0 if not given.repro.compiles else 2 if _first_eager_differs(given) else 1
    if len(given.eager) < eager_runs:
        judgement = Judgement("inconclusive", "it was not compared with compilation off")
    else:
        judgement = _judge(given, comparison)
    return replace(judgement, symptom="wrong_output", eager_runs=eager_runs)


def _judge(given: JudgeInput, comparison: Comparison) -> Judgement:
    confirmed = given.confirmed
    sites: set[Signature] = {("site", str(line)) for line in comparison.differ}
    # What compiled and eager runs both print is the control's output, not the bug's.
    quotes = set() if comparison.agrees else _quotes_shown(given, given.seen)
    known_sites, known_quotes = confirmed.of_kind("site"), confirmed.of_kind("quote")
    signatures = frozenset(sites | quotes)

    if sites and (not known_sites or sites & known_sites):
        return Judgement(
            "same_failure", _difference(given, comparison.differ[0]), signatures=signatures
        )
    if quotes and quotes >= known_quotes and not (known_sites and not known_quotes):
        summary = one_line(f"prints what the report quotes: {min(quotes)[1]}")
        return Judgement("same_failure", summary, signatures=signatures)
    if sites:
        return Judgement("other_failure", _difference(given, comparison.differ[0]))

    compared = {("site", str(line)) for line in comparison.agree}
    if confirmed and comparison.agrees and known_sites <= compared:
        return Judgement("passes", "prints the same values as with compilation off")
    if any(printed.shows(given.seen.stdout, block) for block in _telling_expectations(given)):
        return Judgement("passes", "prints what the report expects")
    if known_quotes:
        return Judgement("other_failure", one_line(f"prints other output: {given.seen.stdout}"))
    if comparison.agrees:
        return Judgement("inconclusive", "it ran, and prints the same with compilation off")
    return Judgement("inconclusive", "it ran, but nothing can tell whether its output is right")


def _sites(observation: Observation) -> dict[int, str]:
    sites: dict[int, str] = {}
    for line, text in observation.prints:
        sites[line] = sites.get(line, "") + text
    return sites


def _clean_eager_runs(given: JudgeInput) -> list[Observation]:
    clean = [run for run in given.eager if run and run.exit_code == 0 and not run.limit]
    return clean if len(clean) == len(given.eager) else []


def _first_eager_differs(given: JudgeInput) -> bool:
    first = _against_eager(replace(given, eager=given.eager[:1]))
    return bool(first.differ or first.unclear)


def _against_eager(given: JudgeInput) -> Comparison:
    comparison, script = Comparison(), given.repro.script
    eager = [_sites(run) for run in _clean_eager_runs(given)]
    for line, text in _sites(given.seen).items() if eager else ():
        reference = eager[0].get(line)
        steady = all(run.get(line) == reference for run in eager)
        if not (line and reference and steady) or MEANT_TO_DIFFER.search(source_line(script, line)):
            continue
        result = printed.compare(text, reference, printed.tolerance_for(script, text))
        # A heading agrees without proving anything.
        if result != "agree" or printed.values(text) or text.strip() not in script:
            getattr(comparison, result).append(line)
    return comparison


def _difference(given: JudgeInput, line: int) -> str:
    compiled, eager = (_sites(run)[line] for run in (given.seen, _clean_eager_runs(given)[0]))
    compiled, eager = one_line(compiled)[:180], one_line(eager)[:180]
    return f"line {line} prints {compiled} but, with compilation off, {eager}"


def _quotes_shown(given: JudgeInput, run: Observation) -> set[Signature]:
    shown: set[Signature] = {
        ("quote", block) for block in given.claim.outputs if printed.shows(run.stdout, block)
    }
    # `print(x)  # 0.5` quotes output too, unless the comment says what it wishes to see.
    comments = {
        line: comment
        for line, comment in given.repro.print_comments.items()
        if printed.values(comment) and not WISH.search(comment)
    }
    sites = _sites(run)
    if comments and all(
        printed.values(comment) == printed.values(sites.get(line, ""))
        for line, comment in comments.items()
    ):
        shown.add(("quote", "; ".join(comments.values())))
    return shown


def _telling_expectations(given: JudgeInput) -> list[str]:
    """A script may print the expected value beside the actual one, whatever the latter is."""
    printed_anyway = "\n".join(given.claim.outputs)
    return [
        block
        for block in given.claim.expected_outputs
        if given.confirmed.of_kind("quote") and not printed.shows(printed_anyway, block)
    ]
