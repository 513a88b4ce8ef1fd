"""Which entries describe a failure that was seen."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from torch_repro.catalogue.model import Entry, SignaturePattern
from torch_repro.code.compile_calls import compile_calls
from torch_repro.code.syntax import full_name, import_origins, parse
from torch_repro.finding import LOG_LABELS, Finding, Run, Symptom

# How `torch.testing.assert_close` reports a wrong result.
NOT_CLOSE = ("AssertionError: Tensor-likes are not", "AssertionError: Scalars are not")


@dataclass(frozen=True)
class SeenSignature:
    symptom: Symptom
    message: str
    traceback: str


@dataclass(frozen=True)
class Match:
    entry: Entry
    # The builds on which the report's script showed the entry's signature, oldest first.
    builds: tuple[str, ...]


def matches(entries: Iterable[Entry], finding: Finding) -> list[Match]:
    """By what the runs showed: an error that a report merely quotes matches nothing."""
    sources = [finding.script or "", *finding.files.values()]
    names = names_in(sources)
    seen = {
        run.torch: signature_of(run, finding)
        for run in finding.runs
        if run.outcome == "same_failure"
    }
    # Torch's own bugs end in a pitfall's error too. A compiler or a passing build hints at one.
    suspect = any(map(compile_calls, sources)) or any(r.outcome == "passes" for r in finding.runs)
    found = []
    for entry in entries:
        builds = tuple(
            version
            for version, seen in seen.items()
            if entry.affects(version) and fits(entry.about.signature, seen, names)
        )
        if builds and not (entry.about.kind == "pitfall" and suspect):
            found.append(Match(entry, builds))
    return found


def signature_of(run: Run, finding: Finding) -> SeenSignature:
    """A Finding names one symptom, but an exception on one build may be a log entry on the next."""
    symptom = run.symptom or finding.symptom or "exception"
    if symptom in LOG_LABELS and not run.symptom:
        symptom = "exception"
    message = run.summary.removeprefix(LOG_LABELS.get(symptom, ""))
    return SeenSignature(symptom, message, run.traceback)


def fits(signature: SignaturePattern, seen: SeenSignature, names: set[str]) -> bool:
    symptoms = {seen.symptom}
    if seen.message.startswith(NOT_CLOSE):
        symptoms.add("wrong_output")
    return (
        not symptoms.isdisjoint(signature.symptoms)
        and (not signature.messages or _holds_any(seen.message, signature.messages))
        and all(_holds_any(seen.traceback, _options(one)) for one in signature.traceback)
        and all(
            any(fnmatchcase(name, glob) for glob in _options(one) for name in names)
            for one in signature.uses
        )
    )


def names_in(sources: Iterable[str]) -> set[str]:
    """With imports resolved: `F.relu` counts as `torch.nn.functional.relu`."""
    names: set[str] = set()
    for tree in filter(None, map(parse, sources)):
        origins = import_origins(tree)
        nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute))
        names.update(full_name(node, origins) for node in nodes)
    return names


def _options(choice: str) -> list[str]:
    return [option.strip() for option in choice.split(" | ")]


def _holds_any(text: str, phrases: Sequence[str]) -> bool:
    line = " ".join(text.split())
    return any(" ".join(phrase.split()) in line for phrase in phrases)
