"""Runs catalogue entries on real builds."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from packaging.version import Version

from torch_repro.app.context import Context
from torch_repro.features.workarounds.catalogue import Entry, load_catalogue
from torch_repro.features.workarounds.matching import run_entry, why_entry_fails, why_range_goes_on
from torch_repro.model.axis import line_heads, ordered, resolve_name
from torch_repro.model.config import Config, SandboxName
from torch_repro.model.options import Options
from torch_repro.runner.executor import Executor
from torch_repro.runner.parents import Parents
from torch_repro.runner.provisioner import Needs
from torch_repro.util.errors import BadInputError
from torch_repro.util.progress import Progress
from torch_repro.util.values import did_you_mean


@dataclass(frozen=True)
class EntryCheck:
    entry: Entry
    # None where the entry affects none of the builds, and was skipped.
    version: str | None
    # Why the entry does not hold there.
    problem: str | None = None


def check_entries(
    config: Config,
    names: Sequence[str],
    versions: Sequence[str],
    every_line: bool,
    sandbox: SandboxName | None,
    progress: Progress,
) -> Iterator[EntryCheck]:
    entries = entries_named(load_catalogue(config), names)
    provisioner, _ = Context(config, Options(), sandbox, progress).provisioner_for_device(versions)
    listed = list(provisioner.builds)
    asked = ordered(filter(None, (resolve_name(name, listed) for name in versions)))
    plan = {}
    for entry in entries:
        affected = list(filter(entry.affects, asked if versions else line_heads(listed)))
        if not (versions or affected):
            affected = list(filter(entry.affects, listed))
        plan[entry.name] = affected if versions or every_line else affected[-1:]
        # That a bug is gone after its range is a claim too.
        later = [
            one for one in line_heads(listed) if affected and Version(one) > Version(affected[-1])
        ]
        if entry.about.kind == "bug" and not versions:
            plan[entry.name] += later[:1]
        if not affected:
            yield EntryCheck(entry, None)
    if not any(plan.values()):
        raise BadInputError("nothing to verify: none of these builds is affected")

    with closing(Parents()) as parents:
        # An entry is verified now, and never from memory.
        executor = Executor(replace(provisioner, attempt_cache=None), parents=parents)
        for version in ordered(version for builds in plan.values() for version in builds):
            due = [entry for entry in entries if version in plan[entry.name]]
            # One parent then serves them all.
            compiles = any(entry.repro(entry.failing).traits.compiles for entry in due)
            for entry in due:
                packages = dict.fromkeys(entry.about.packages)
                needs = Needs(compiles, packages, config.python, bool(config.python))
                if entry.affects(version):
                    problem = why_entry_fails(entry, run_entry(executor, entry, version, needs))
                else:
                    problem = why_range_goes_on(executor, entry, version, needs)
                yield EntryCheck(entry, version, problem)


def entries_named(entries: list[Entry], names: Sequence[str]) -> list[Entry]:
    known = [entry.name for entry in entries]
    for name in (name for name in names if name not in known):
        hint = did_you_mean(name, known, "see torch-repro catalogue list")
        raise BadInputError(f"no entry is named {name}; {hint}")
    return [entry for entry in entries if not names or entry.name in names]
