"""Judges a complaint of recompiling or of too many graphs, by Dynamo's own counts and reasons."""

import ast
import re
from dataclasses import dataclass, replace

from torch_repro.checks.excerpts import one_line
from torch_repro.checks.failures import Signature
from torch_repro.checks.model import Check, JudgeInput, Judgement, Runs
from torch_repro.model.attempt import Measured, Recompiled
from torch_repro.model.claim import Complaint
from torch_repro.source.messages import says_the_same
from torch_repro.source.syntax import parse
from torch_repro.source.top_level import compiled_statements
from torch_repro.source.traits import only_wraps

# Dynamo first takes a size or a number as fixed, and recompiles once when it changes.
GENERALISING = re.compile(r"(?:size|strides?) mismatch|== -?\d+(?:\.\d+)?\s*$|^$")
ASKED_FOR = re.compile(r"BACKEND_MATCH|___check_(?:current_)?backend")
AT_THE_LIMIT = re.compile(r"Recompile(?:Error|Limit)|(?:cache_size|recompile)_limit|CacheLimit")


@dataclass(frozen=True)
class Recompiles(Signature):
    function: str
    # Of a bystander, only the function counts.
    times: int = 0


@dataclass(frozen=True)
class MakesGraphs(Signature):
    count: int


def judge_recompiles(given: JudgeInput) -> Judgement | None:
    seen = given.seen
    if seen.uncaught:
        error = seen.uncaught.chain[0]
        if not AT_THE_LIMIT.search(f"{error.kind} {error.message[:300]}"):
            return None
        summary = one_line(f"{error.kind.rpartition('.')[2]}: {error.message}")
        return Judgement("same_failure", summary, symptom="recompilation")
    if seen.exit_code != 0 or seen.measured is None:
        return None
    return replace(_judge(given, seen.measured), symptom="recompilation")


def _judge(given: JudgeInput, measured: Measured) -> Judgement:
    if not measured.compiled_functions:
        return Judgement("inconclusive", "Dynamo compiled nothing", question="whole_script")
    found = [one for one in measured.recompiled if not all(map(ASKED_FOR.search, one.reasons))]
    most: dict[str, int] = {}
    for known in given.confirmed.of_kind(Recompiles):
        most[known.function] = max(most.get(known.function, 0), known.times)
    if most:
        same = [one for one in found if one.times >= min(most.get(one.function, 2**31), 2)]
    else:
        same = [one for one in found if _is_reported_recompile(given, one)]
    if same:
        return Judgement(
            "same_failure",
            _words(same[0]),
            signatures=frozenset(Recompiles(one.function, one.times) for one in same),
            bystanders=frozenset(Recompiles(one.function) for one in found if one not in same),
        )
    if given.claim.complaint == Complaint.GRAPHS and (graphs := _judge_graphs(given, measured)):
        return graphs
    if given.confirmed:
        bystanders = given.confirmed.bystanders
        new = [one for one in found if Recompiles(one.function) not in bystanders]
        if odd := [one for one in new if not _generalises(one)]:
            return Judgement("other_failure", _words(odd[0]))
        return Judgement("passes", _words(new[0]) if new else "nothing is recompiled")
    if found:
        summary = f"{_words(found[0])}, which may not be what the report means"
        return Judgement("inconclusive", summary, question="failure")
    if not _may_call_twice(given.repro.script):
        return Judgement("inconclusive", "it calls its function once", question="whole_script")
    if given.seen.graph_breaks:
        return Judgement("inconclusive", "no recompiling, but a graph break", question="failure")
    return Judgement("passes", "nothing is recompiled")


def _may_call_twice(script: str) -> bool:
    tree = parse(script) or ast.Module([], [])
    using = [one for one in compiled_statements(tree) if not only_wraps(one)]
    loops = any(
        isinstance(node, ast.For | ast.While | ast.comprehension) for node in ast.walk(tree)
    )
    return loops or len(using) > 1


def _judge_graphs(given: JudgeInput, measured: Measured) -> Judgement | None:
    known = [one.count for one in given.confirmed.of_kind(MakesGraphs)]
    if measured.graphs <= 1:
        return None
    summary = f"Dynamo made {measured.graphs} graphs"
    if known and measured.graphs < min(known):
        return Judgement("other_failure", summary)
    if known or (given.anchoring and any("print" not in one for one in given.seen.graph_breaks)):
        return Judgement(
            "same_failure", summary, signatures=frozenset({MakesGraphs(measured.graphs)})
        )
    return None


def _is_reported_recompile(given: JudgeInput, found: Recompiled) -> bool:
    quotes = list(map(_guard, given.claim.recompile_reasons))
    if any(says_the_same(quote, _guard(one)) for quote in quotes for one in found.reasons):
        return True
    return given.anchoring and (found.times > 1 or not (quotes or _generalises(found)))


def _generalises(found: Recompiled) -> bool:
    return found.times == 1 and all(GENERALISING.search(_guard(one)) for one in found.reasons)


def _guard(reason: str) -> str:
    """Without the parts that differ between releases: the frame's number, comments and `L[...]`."""
    first = re.sub(r"^\d+/\d+(?:_\d+)?: ", "", reason.strip().partition("\n")[0])
    return re.sub(r"\bL\['(\w+)'\]", r"\1", first.partition(" #")[0]).strip()


def _words(found: Recompiled) -> str:
    times = "once" if found.times == 1 else f"{found.times} times"
    guard = _guard(found.reasons[0]) if found.reasons else ""
    return one_line(f"{found.function} is recompiled {times}{guard and f'; failed guard: {guard}'}")


LOOKED_FOR = {
    Complaint.RECOMPILATION: "a function that Dynamo recompiles",
    Complaint.GRAPHS: "more graphs than one",
}
RECOMPILATION = Check(
    "recompilation",
    lambda claim: claim.complaint in LOOKED_FOR,
    judge_recompiles,
    lambda claim, _: [words for one, words in LOOKED_FOR.items() if one == claim.complaint],
    quotes=lambda claim: claim.recompile_reasons,
    # torch 2.1 keeps the failed guards only on request.
    needs=lambda _claim, _repro: Runs("recompiles", env={"TORCHDYNAMO_REPORT_GUARD_FAILURES": "1"}),
    comes_first=True,
)
