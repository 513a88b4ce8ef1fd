"""Matches entries to a failure that was seen, and checks an entry on a build."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from torch_repro.checks.behaviour import observe
from torch_repro.checks.obstacles import LIMITS
from torch_repro.checks.parts import KINDS, Part
from torch_repro.checks.specs import STRESS, stressed
from torch_repro.features.workarounds.catalogue import Entry, SignaturePattern
from torch_repro.model.attempt import Attempt, Observation, Spec
from torch_repro.model.finding import LOG_LABELS, Finding, Run, Workaround
from torch_repro.runner.executor import Executor
from torch_repro.runner.provisioner import Needs
from torch_repro.source.compile_calls import compile_calls
from torch_repro.source.syntax import full_name, import_origins, parse

# How `torch.testing.assert_close` reports a wrong result.
NOT_CLOSE = ("AssertionError: Tensor-likes are not", "AssertionError: Scalars are not")


@dataclass(frozen=True)
class Match:
    entry: Entry
    # The builds on which the report's script showed the entry's signature, oldest first.
    builds: tuple[str, ...]


def matches(entries: Iterable[Entry], finding: Finding) -> list[Match]:
    """Matches by what the runs showed. An error that a report merely quotes matches nothing."""
    sources = [finding.script or "", *finding.files.values()]
    names = names_in(sources)
    seen = {
        run.torch: part_of(run, finding) for run in finding.runs if run.outcome == "same_failure"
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


def part_of(run: Run, finding: Finding) -> Part:
    """A Finding names one symptom, but an exception on one build may be a log entry on the next."""
    symptom = run.symptom or finding.symptom or "exception"
    if symptom in LOG_LABELS and not run.symptom:
        symptom = "exception"
    kind = next(kind for kind, about in KINDS.items() if about[0] == symptom or kind == "completes")
    return Part(kind, run.summary.removeprefix(LOG_LABELS.get(symptom, "")), log=run.traceback)


def fits(signature: SignaturePattern, seen: Part, names: set[str]) -> bool:
    # An entry's script shows a wrong result by asserting the right one.
    is_wrong = seen.text.startswith(NOT_CLOSE) or (seen.error and seen.is_own_check)
    return (
        not {seen.symptom, *["wrong_output"] * bool(is_wrong)}.isdisjoint(signature.symptoms)
        and (not signature.messages or _contains_any(seen.text, signature.messages))
        and all(_contains_any(seen.log, _options(one)) for one in signature.traceback)
        and all(
            any(fnmatchcase(name, glob) for glob in _options(one) for name in names)
            for one in signature.uses
        )
    )


def names_in(sources: Iterable[str]) -> set[str]:
    """Resolves imports, so that `F.relu` counts as `torch.nn.functional.relu`."""
    names: set[str] = set()
    for tree in filter(None, map(parse, sources)):
        origins = import_origins(tree)
        nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute))
        names.update(full_name(node, origins) for node in nodes)
    return names


def _options(choice: str) -> list[str]:
    return [option.strip() for option in choice.split(" | ")]


def _contains_any(text: str, phrases: Sequence[str]) -> bool:
    line = " ".join(text.split())
    return any(" ".join(phrase.split()) in line for phrase in phrases)


@dataclass(frozen=True)
class EntryRuns:
    failing: Attempt
    workaround: Attempt


def run_entry(executor: Executor, entry: Entry, version: str, needs: Needs) -> EntryRuns:
    about, scripts = entry.about, (entry.failing, entry.workaround)
    spec = Spec(script="", env=about.env, processes=about.processes, may_fork=True)
    return EntryRuns(*(executor.attempt(version, needs, spec.but(script=one)) for one in scripts))


def why_entry_fails(entry: Entry, check: EntryRuns) -> str | None:
    """Returns None where the entry holds."""
    broken, mended = check.failing.observation, check.workaround.observation
    if broken is None or mended is None:
        obstacle = check.failing.obstacle or check.workaround.obstacle
        assert obstacle
        return f"it cannot run: {obstacle.subject}"
    if not _shows(entry, entry.failing, broken):
        if broken.exit_code == 0:
            return "the failing script passes"
        return (
            f"the failing script does not show the signature: {_exit_text(broken, entry.failing)}"
        )
    if mended.exit_code != 0 or mended.limit:
        return f"the workaround fails: {_exit_text(mended, entry.workaround)}"
    if _shows(entry, entry.failing, mended):
        return "the workaround still shows the signature"
    return None


def why_range_goes_on(executor: Executor, entry: Entry, version: str, needs: Needs) -> str | None:
    """For the first release after the entry's range. None where the failure is really gone."""
    spec = Spec(script=entry.failing, env=entry.about.env, processes=entry.about.processes)
    for how, own in {
        "": spec,
        " when traced": spec.but(trace_output=True),
        f" {STRESS}": stressed(spec),
    }.items():
        seen = executor.attempt(version, needs, own).observation
        if seen is None or not seen.ran_through or _shows(entry, entry.failing, seen):
            said = seen and _exit_text(seen, entry.failing)
            return f"its range ends here, but the script fails{how}: {said or 'it cannot run'}"
    return None


def _shows(entry: Entry, script: str, seen: Observation) -> bool:
    names = names_in([script])
    parts = (one for one in observe(seen, script).parts if one.kind not in ("prints", "catches"))
    return any(fits(entry.about.signature, part, names) for part in parts)


def _exit_text(seen: Observation, script: str) -> str:
    if seen.limit:
        return f"it reached {LIMITS[seen.limit]}"
    return "".join(part.summary for part in observe(seen, script).failures[:1])


def entry_workaround(entry: Entry, version: str, check: EntryRuns | None) -> Workaround:
    """A snippet that passes proves nothing where the entry's failing script passes too."""
    about, verified = entry.about, check is not None and why_entry_fails(entry, check) is None
    return Workaround(
        title=about.title,
        url=entry.url or about.source,
        verified=verified,
        origin="catalogue",
        torch=version if verified else None,
        script=entry.workaround,
        entry=entry.name,
        cause=about.kind,
        explanation=about.explanation,
        source=about.source,
    )
