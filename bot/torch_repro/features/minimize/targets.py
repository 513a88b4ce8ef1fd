"""Chooses the script to shrink, and what each shorter one must do on which builds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from torch_repro.checks import printed
from torch_repro.checks.behaviour import Behaviour, observe
from torch_repro.checks.comparison import likeness
from torch_repro.checks.judgement import Observed
from torch_repro.checks.parts import FAILURES, Part
from torch_repro.features.minimize.passes import statement_at
from torch_repro.features.minimize.reducing import StoppedError
from torch_repro.model.attempt import Observation
from torch_repro.model.case import Mode
from torch_repro.model.reading import Repro
from torch_repro.search.known_failure import KnownFailure
from torch_repro.search.runs import is_unseedable
from torch_repro.source.syntax import parse

# Runs the script in question on one build. Runs are slow, so a test asks only for what it needs.
Runner = Callable[[Mode], Observation]
Test = Callable[[str, Runner], bool]

REFUSED = {
    "stalls": "it is a hang, and a shorter script could hang for any other reason",
    **dict.fromkeys(
        (None, "recompiles", "completes", "grows"),
        "the failure has no traceback or output that a shorter script must keep",
    ),
}


@dataclass(frozen=True)
class Demand:
    build: str
    test: Test
    # What the original script did there.
    seen: Observation


@dataclass(frozen=True)
class Target:
    repro: Repro
    bad: Demand
    good: tuple[Demand, ...]
    # Holds if the original meets it. Dynamo often refuses broken code in the words of a real bug.
    eager: Demand | None
    # The failure is a matter of values, which only a control can tell from a damaged script.
    needs_control: bool
    unseedable: bool


def choose_target(known: KnownFailure | None) -> Target:
    if not (known and known.failing):
        raise StoppedError("no build showed the reported failure")
    evidence, repro, complaint = known.evidence, known.repro, known.complaint
    if evidence.is_flaky:
        raise StoppedError("the failure is flaky, so a run cannot tell whether a change kept it")
    # The build that the comment quotes: the newest, preferring the report's own words.
    failing = reversed(evidence.having("same_failure"))
    build = min(failing, key=lambda build: evidence.runs[build].judgement.reworded)
    part, bad = evidence.runs[build].judgement.part, evidence.behaviour(build)
    if not (part and complaint) or part.kind in REFUSED:
        raise StoppedError(REFUSED[part.kind if part else None])
    if parse(repro.script) is None:
        raise StoppedError("the script's syntax is too new for the bot's own Python, or is wrong")

    place, passing = known.case.axis.build, evidence.having("passes")
    older = [one for one in passing if place(one) < place(build)]
    # One on each side, so that the result has the same range as the original.
    good = {one: evidence.behaviour(one) for one in older[-1:] + passing[len(older) :][:1]}
    by_eager = part.kind == "prints" and complaint.needs_compiling
    shows: Test = partial(_keeps, bad, [part])
    tests: dict[str, Test] = {one: partial(_passes, it, part) for one, it in good.items()}
    if by_eager:
        shows = partial(_against_eager, complaint.picked, bad, part.line, differs=True)
        tests = {
            one: partial(_against_eager, complaint.picked, it, part.line, differs=False)
            for one, it in good.items()
        }
    elif part.kind == "prints":
        shows = partial(_keeps, bad, _output_at(bad, complaint.lines))
        tests = {
            one: partial(_keeps, it, _output_at(it, complaint.lines)) for one, it in good.items()
        }
    also_eager = repro.traits.compiles and part.kind != "prints"
    return Target(
        repro,
        Demand(build, shows, bad.seen),
        tuple(Demand(one, tests[one], it.seen) for one, it in good.items()),
        Demand(build, lambda _, run: run("eager").ran_through, bad.seen) if also_eager else None,
        part.is_about_values and not by_eager,
        is_unseedable(known.case, evidence.candidate),
    )


def _output_at(behaviour: Behaviour, lines: list[int]) -> list[Part]:
    return [part for part in behaviour.of_kind("prints") if part.line in lines]


def _has(own: Behaviour, original: Behaviour, part: Part) -> bool:
    """Almost any damage would fail a check or print a value too, so those keep their statement."""
    error, statement = part.error, statement_at(original.script, part.line)
    is_vague = part.is_about_values or (error and not error.words)
    # A forked attempt logs no graph breaks, and only Dynamo's counters show them.
    counted = (Part("breaks", reason) for reason in own.seen.graph_breaks)
    return any(
        other.kind == part.kind
        and likeness(part, other, strict=True)
        and not (is_vague and statement != statement_at(own.script, other.line))
        for other in (*own.parts, *counted)
    )


def _keeps(original: Behaviour, parts: list[Part], script: str, run: Runner) -> bool:
    vague = (statement_at(original.script, part.line) for part in parts if part.is_about_values)
    if not all(statement in script for statement in vague):
        return False
    own = observe(run("as_written"), script)
    ends_alike = own.seen.ran_through == original.seen.ran_through and not own.seen.limit
    return ends_alike and all(_has(own, original, part) for part in parts)


def _passes(good: Behaviour, part: Part, script: str, run: Runner) -> bool:
    """It has nothing of the failure's kind that the original did not have on this build."""
    own = observe(run("as_written"), script)
    parts = own.of_kind(*FAILURES, part.kind)
    return own.seen.ran_through and all(_has(good, own, other) for other in parts)


def _against_eager(
    picked: Observed, original: Behaviour, line: int, script: str, run: Runner, *, differs: bool
) -> bool:
    """The same statement prints the same kind of thing, and eager mode does or does not agree."""
    statement = statement_at(original.script, line)
    if statement not in script:
        return False
    own = observe(run("as_written"), script)
    lines = {
        at
        for at, text in own.output.items()
        if statement_at(script, at) == statement
        if _outline(text) == _outline(original.output.get(line, ""))
    }
    observed = replace(
        picked,
        behaviour=own,
        repro=picked.repro.but(script=script),
        control=lambda mode, _: observe(run(mode), script),
    )
    found = observed.against_eager if lines and own.seen.ran_through else None
    return found is not None and found.is_only_output and differs == bool(lines & {*found.lines})


def _outline(text: str) -> list[str]:
    """Without finite numbers, which change whenever a random call is removed."""
    tokens = ("0" if token.lstrip("-")[0].isdigit() else token for token in printed.tokens(text))
    return [token for token, _ in groupby(one for one in tokens if one not in "[]")]
