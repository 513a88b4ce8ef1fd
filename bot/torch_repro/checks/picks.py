"""The report picks one behaviour, and in it the parts that are the complaint.

The reporter ran the script and complained. What their words name or quote counts on any build.
What they leave unsaid counts only on their own.
"""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from torch_repro.checks import quotes
from torch_repro.checks.behaviour import Behaviour
from torch_repro.checks.comparison import Noise, difference, found_in
from torch_repro.checks.failures import REFUSALS
from torch_repro.checks.judgement import MEANT_TO_DIFFER, Complaint, Observed
from torch_repro.checks.measures import guard_in
from torch_repro.checks.obstacles import lacks_api, script_obstacle
from torch_repro.checks.parts import FAILURES, Part
from torch_repro.checks.reach import skipped_work
from torch_repro.model.claim import Claim, QuietSymptom
from torch_repro.model.finding import NAMED_SIDE
from torch_repro.model.reading import Repro
from torch_repro.source import own_verdicts
from torch_repro.source.compile_calls import compile_calls
from torch_repro.source.measuring import loops_that_may_leak
from torch_repro.source.messages import says_the_same
from torch_repro.source.syntax import parse
from torch_repro.source.top_level import compiled_statements, lines_of, working_lines

FATAL_SIGNALS = {"SIGSEGV", "SIGABRT", "SIGFPE", "SIGBUS", "SIGILL", "SIGTRAP"}
AT_THE_LIMIT = re.compile(r"Recompile(?:Error|Limit)|(?:cache_size|recompile)_limit|CacheLimit")
SIZE = re.compile(
    r"(?:greatest|max(?:imum)?|abs(?:olute)?)[ _.]*(?:abs(?:olute)?[ _.]*)?(?:diff\w*|err\w*)"
    r"[^\d\n,;(]{0,20}?(?:tensor\()?(nan|inf|\d+\.?\d*(?:e[-+]?\d+)?)",
    re.IGNORECASE,
)
# A difference this many times smaller than the reported one is another matter.
OTHER_SIZE = 100


@dataclass(frozen=True)
class Offer:
    """An attempt that the report may mean."""

    observed: Observed
    # It is on a build that the reporter ran, or that the user has named in its place.
    is_reporters: bool
    # It is newer than the reporter's own, so an error there may be the fix.
    is_later: bool = False
    # What the script's first attempts did on the reporter's other builds, and on the older ones.
    beside: Sequence[Behaviour] = ()
    older: Sequence[Behaviour] = ()
    newest: Behaviour | None = None


Find = Callable[[Offer], Iterable[Part]]


def picks_for(claim: Claim, repro: Repro) -> dict[str, Find]:
    """What may be the complaint, in order. Each key ends the sentence "Looked for"."""
    if claim.hangs:
        return {"a hang": lambda offer: offer.observed.behaviour.of_kind("stalls")}
    quiet, accused = claim.quiet, repro.role.accused
    at = f" at line {' or '.join(map(str, accused))}" if 0 < len(accused) <= 3 else ""
    kind = next((one.kind.rpartition(".")[2] for one in claim.errors if one.kind), "error")
    compiles = any(map(compile_calls, (repro.script, *repro.files.values())))
    has_quote = claim.outputs or repro.traits.print_comments
    may_be_unsaid = claim.wrong_result or not claim.names_failure
    table: list[tuple[object, str, Find]] = [
        (claim.crash_signal, "a crash", _crash),
        (claim.graph_break, "a graph break", _graph_break),
        (quiet == QuietSymptom.RECOMPILATION, "a function that is recompiled", _recompilation),
        (quiet == QuietSymptom.GRAPHS, "more graphs than one", _graph_break),
        (quiet in (QuietSymptom.MEMORY, QuietSymptom.LEAK), "memory that grows in a loop", _growth),
        (quiet == QuietSymptom.MISSING_ERROR, f"a missing error{at}", _missing_error),
        (claim.errors, f"the quoted {kind}", _quoted_error),
        (claim.warnings and not claim.errors, "the quoted warning", _quoted_warning),
        (claim.wrong_result and has_quote, "the quoted output", _quoted_output),
        (compiles and may_be_unsaid, "a difference from eager mode", _difference_from_eager),
        (
            may_be_unsaid and own_verdicts.has_checks(repro.script),
            "a failing check of the script's own",
            _own_check,
        ),
        (repro.role.said_to_fail and not claim.names_failure, f"an exception{at}", _accused_raises),
    ]
    return {words: find for applies, words, find in table if applies}


def pick(offers: Sequence[Offer]) -> Complaint | None:
    """`offers` are the attempts of one script, the likeliest first. An exact quote counts more."""
    for first in offers[:1]:
        for words, find in picks_for(first.observed.claim, first.observed.repro).items():
            for offer in sorted(offers, key=lambda offer: not quotes.is_exact(offer.observed)):
                if complaint := _complaint(offer.observed, list(find(offer)), words):
                    return complaint
    return None


def side_of_change(bad: Observed, good: Behaviour, noise: Noise) -> Complaint | None:
    """What one build does and the other does not, where a person has said which is the bug."""
    found = difference(bad.behaviour, good, noise)
    parts = [part for part in found.first if part.kind in FAILURES]
    if not parts and not found.is_only_output:
        # The other build fails, and that is called right.
        ends = (part.error.stack[:1] if part.error else () for part in found.second)
        parts = [Part("completes", line=line) for lines in ends for line in lines]
    parts = parts or list(found.first)
    if not parts and found.lines:
        parts = [Part("prints", line=line) for line in found.lines]
    return Complaint(bad, (*parts,), NAMED_SIDE, right=good) if parts else None


def _complaint(observed: Observed, parts: list[Part], words: str) -> Complaint | None:
    """Takes out what a control shows too, and what is too small to be what was reported."""
    claim, explanation, needs_compiling = observed.claim, None, False
    parts = [part for part in parts if claim.eager_counts or not _is_own_control(observed, part)]
    if parts and observed.is_compiled and (found := observed.against_eager) is not None:
        own = [part for part in parts if _is_lone(observed, part, found.lines)]
        parts, needs_compiling = own or parts * claim.eager_counts, bool(own)
    if not parts:
        return None
    if all(part.is_about_values for part in parts):
        explanation = observed.explanation if needs_compiling else None
        is_real = needs_compiling and not (explanation and explanation.is_harmless)
        if not (is_real or any(part.is_quoted for part in parts)) and _is_too_small(observed):
            return None
    return Complaint(observed, (*parts,), words, needs_compiling, explanation)


def _is_lone(observed: Observed, part: Part, differing: Sequence[int]) -> bool:
    assert observed.eager
    if part.kind == "prints":
        return part.line in differing
    if part.kind == "completes":
        return bool(observed.against_eager)
    is_counting = part.error and MEANT_TO_DIFFER.search(part.error.line)
    return bool(is_counting) or found_in(observed.eager, part) != "same"


def _is_own_control(observed: Observed, part: Part) -> bool:
    """The script catches it, in a statement that has nothing to do with what it compiles."""
    tree = parse(observed.repro.script)
    if not (tree and part.kind == "catches" and part.error and observed.repro.traits.compiles):
        return False
    compiled = lines_of(compiled_statements(tree))
    is_apart = part.error.stack and compiled and compiled.isdisjoint(part.error.stack)
    return bool(is_apart) and not part.error.in_compiler and not part.is_own_check


def _is_too_small(observed: Observed) -> bool:
    """Another device rounds otherwise, and rounding is not the wrong value that a report shows."""
    claim, behaviour = observed.claim, observed.behaviour
    reported = _size_in("\n".join((*(one.message for one in claim.errors), *claim.outputs)))
    seen = _size_in("\n".join((*(one.chain[0] for one in behaviour.errors), behaviour.seen.stdout)))
    if reported is not None and seen is not None:
        return seen < reported / OTHER_SIZE
    return observed.other_device or bool(observed.is_compiled and claim.outputs)


def _size_in(text: str) -> float | None:
    sizes = (float(one.lower().replace("nan", "inf")) for one in SIZE.findall(text))
    return max(sizes, default=None)


def _crash(offer: Offer) -> list[Part]:
    return [one for one in offer.observed.behaviour.of_kind("crashes") if one.text in FATAL_SIGNALS]


def _graph_break(offer: Offer) -> list[Part]:
    behaviour, claim = offer.observed.behaviour, offer.observed.claim
    parts, lines = behaviour.of_kind("breaks"), behaviour.script.split("\n")
    reasons = [one.message for one in claim.errors]
    reasons += claim.graph_break.reasons if claim.graph_break else ()
    blamed = claim.graph_break.lines if claim.graph_break else ()
    if not behaviour.seen.ran_through:
        # With `fullgraph`, a graph break is an error.
        refusals = [one for one in behaviour.failures if one.error and one.error.kind in REFUSALS]
        return quotes.seen_logs(refusals, reasons) or refusals * (
            offer.is_reporters and not reasons
        )
    sources = {part: "".join(lines[part.line - 1 : part.line]).strip() for part in parts}
    if not (reasons or blamed):
        # A print always breaks the graph, and is not what anyone reports.
        return [
            one for one in parts if offer.is_reporters and "print" not in sources[one] + one.text
        ]
    counted = [Part("breaks", reason) for reason in behaviour.seen.graph_breaks]
    if not parts[1:] and quotes.seen_logs(counted, reasons):
        return parts
    return quotes.seen_logs(parts, reasons) or [one for one in parts if sources[one] in blamed]


def _recompilation(offer: Offer) -> Iterable[Part]:
    behaviour = offer.observed.behaviour
    reasons = list(map(guard_in, offer.observed.claim.recompile_reasons))
    yield from (one for one in behaviour.of_kind("raises") if AT_THE_LIMIT.search(one.text))
    for part in behaviour.of_kind("recompiles") if behaviour.seen.ran_through else ():
        is_quoted = any(says_the_same(a, b) for a in reasons for b in part.log.split("\n"))
        if is_quoted or (offer.is_reporters and part.count > bool(reasons)):
            yield part


def _growth(offer: Offer) -> list[Part]:
    behaviour = offer.observed.behaviour
    lines = () if offer.observed.other_device else loops_that_may_leak(behaviour.script)
    return [part for part in behaviour.of_kind("grows") if part.line in lines]


def _missing_error(offer: Offer) -> list[Part]:
    """In a script that compiles, eager mode's own error may be among the accused lines."""
    observed, behaviour = offer.observed, offer.observed.behaviour
    tree = parse(behaviour.script) or ast.Module([], [])
    if not offer.is_reporters or observed.other_device or not observed.repro.traits.exercises:
        return []
    if own_verdicts.demands_error(behaviour.script) or skipped_work(behaviour):
        return []
    lines = working_lines(tree, observed.repro.role.accused)
    done = [line for line in lines if behaviour.completes(line)]
    found = observed.against_eager if observed.is_compiled else None
    if found and (errors := [part.error for part in found.second if part.error]):
        done = [line for line in done if any(line in error.stack for error in errors)]
    elif done != lines:
        return []
    return [Part("completes", line=line) for line in done[-1:]]


def _quoted_error(offer: Offer) -> Iterable[Part]:
    return quotes.seen_errors(offer.observed.behaviour, offer.observed.claim)


def _quoted_warning(offer: Offer) -> list[Part]:
    behaviour = offer.observed.behaviour
    parts = behaviour.of_kind("warns") if behaviour.seen.ran_through else []
    return quotes.seen_logs(parts, offer.observed.claim.warnings)


def _quoted_output(offer: Offer) -> list[Part]:
    parts = quotes.seen_output(offer.observed, offer.newest)
    return parts and [*parts, *_failed_checks(offer)]


def _difference_from_eager(offer: Offer) -> list[Part]:
    observed, claim = offer.observed, offer.observed.claim
    if not (observed.is_compiled and (offer.is_reporters or claim.wrong_result)):
        return []
    errors = [] if claim.names_failure else _unquoted_failures(offer)
    has_values = claim.may_mean_values and observed.behaviour.output
    found = observed.against_eager if errors or has_values else None
    if not found:
        return []
    if any(part.kind in FAILURES and not part.is_own_check for part in found.first):
        return [part for part in found.first if part in errors and not observed.repro.role.differs]
    # Other random numbers are no sign of a bug, unless the report shows them.
    if not (has_values and found.lines) or observed.explanation.result == "random":
        return []
    parts = [part for part in found.first if part.kind == "prints"]
    # Beside a line that differs even with eager mode's values, the others may only draw otherwise.
    cured = observed.control("float64", 0) if observed.explanation.result == "unknown" else None
    left = [
        part
        for part in parts
        if cured and observed.eager and part.line in difference(cured, observed.eager).lines
    ]
    return [*sorted(parts, key=lambda part: part not in left), *_failed_checks(offer)]


def _own_check(offer: Offer) -> list[Part]:
    claim, role = offer.observed.claim, offer.observed.repro.role
    is_said = role.said_to_fail or claim.wrong_result or claim.quiet == QuietSymptom.MISSING_ERROR
    parts = _failed_checks(offer) if offer.is_reporters else []
    return [part for part in parts if is_said or (part.kind == "alarms" and claim.may_mean_values)]


def _failed_checks(offer: Offer) -> list[Part]:
    """Beside another error, a check may have failed for that reason."""
    behaviour, script = offer.observed.behaviour, offer.observed.repro.script
    seen, checks = behaviour.seen, [part for part in behaviour.parts if part.is_own_check]
    # Some scripts exit with 0 to say that they found the bug, and some give up with a message.
    is_status_a_check = (
        seen.exit_code
        and own_verdicts.exits_by_itself(script, seen.reached)
        and all(other.seen.exit_code == seen.exit_code for other in offer.beside)
        and not (own_verdicts.says_zero_means_bug(script) or skipped_work(behaviour))
        and not own_verdicts.says_all_clear(seen.stdout[-200:])
        and (not seen.stderr.strip() or "Warning" in seen.stderr)
    )
    has_error = any(not part.is_own_check for part in behaviour.failures)
    return [
        part
        for part in checks
        if {"exits": is_status_a_check, "alarms": not has_error}.get(part.kind, True)
    ]


def _accused_raises(offer: Offer) -> list[Part]:
    """An error that the script catches counts if it is the only one, and nothing checks it."""
    behaviour = offer.observed.behaviour
    parts = [] if offer.is_later else _unquoted_failures(offer)
    is_alone = not behaviour.errors[1:] and "assert" not in behaviour.script
    return [part for part in parts if part.kind != "catches" or is_alone][:1]


def _unquoted_failures(offer: Offer) -> list[Part]:
    """Those at an accused statement that can be what a report without a quote is about."""
    observed, claim = offer.observed, offer.observed.claim
    accused = {*observed.repro.role.accused}
    is_quiet = claim.wrong_result or claim.warnings or claim.names_quiet_symptom
    if not offer.is_reporters or (is_quiet and accused):
        return []

    def may_be_meant(part: Part) -> bool:
        if (error := part.error) is None:
            return part.text in FATAL_SIGNALS and not observed.other_device
        # Dynamo traces the same way on any device. Any other error may be due to the move.
        is_dynamos = error.classes[:1] and error.classes[0] in {
            "InternalTorchDynamoError",
            *REFUSALS,
        }
        # A missing name is a proposal or a typo, unless an older build had it.
        once_worked = any(not other.failures for other in offer.older)
        return not (
            (accused and accused.isdisjoint(error.stack))
            or error.is_own_check
            or error.is_raised_by_script
            or quotes.is_expected(part, claim)
            or script_obstacle(error, observed.repro.script)
            or (lacks_api(error) and not (once_worked or error.in_compiler))
            or (observed.other_device and not (is_dynamos and "cpu" not in part.text.lower()))
        )

    return list(filter(may_be_meant, observed.behaviour.failures))


def with_right_side(complaint: Complaint, good: Behaviour) -> Complaint:
    """A build that is called good, and that fails in another way, is only too old or too new."""
    is_clean = all(found_in(complaint.picked.behaviour, part) for part in good.failures)
    return (
        replace(complaint, right=good)
        if is_clean or not complaint.picked.behaviour.failures
        else complaint
    )
