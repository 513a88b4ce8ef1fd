"""Runs catalogue entries on real builds."""

import difflib
from collections.abc import Sequence
from contextlib import closing

from torch_repro.builds.listing import list_all
from torch_repro.catalogue.checking import flaw
from torch_repro.catalogue.model import Entry
from torch_repro.cli.config import Config
from torch_repro.cli.desk import check_names, make_workshop
from torch_repro.cli.display import Lines
from torch_repro.cli.workarounds import load_catalogue
from torch_repro.comment.text import printable
from torch_repro.driver.bench import Bench
from torch_repro.driver.sessions import Session
from torch_repro.driver.workshop import Needs
from torch_repro.errors import BadInputError, ReproError
from torch_repro.sandbox.choosing import SandboxName, choose_backend
from torch_repro.versions import line_heads, ordered, resolve_name


def verify_entries(
    config: Config,
    names: Sequence[str],
    versions: Sequence[str],
    every_line: bool,
    sandbox: SandboxName,
) -> None:
    entries = _named(load_catalogue(config), names)
    listing = list_all(config.indexes)
    check_names(versions, listing)
    listed = list(listing.builds)
    asked = ordered(filter(None, (resolve_name(name, listed) for name in versions)))
    plan = {}
    for entry in entries:
        affected = list(filter(entry.affects, asked if versions else line_heads(listed)))
        if not (versions or affected):
            affected = list(filter(entry.affects, listed))
        plan[entry.name] = affected if versions or every_line else affected[-1:]
        if not affected:
            print(f"skipped {entry.name}: it affects {entry.about.affected}")
    if not any(plan.values()):
        raise BadInputError("nothing to verify: none of these builds is affected")

    progress = Lines()
    backend = choose_backend(sandbox, config.images, progress)
    bench = Bench(make_workshop(config, backend, listing, progress))
    flaws = []
    with closing(Session(bench)) as session:
        for version in ordered(version for builds in plan.values() for version in builds):
            due = [entry for entry in entries if version in plan[entry.name]]
            # One warmed process then serves them all.
            compiles = any(entry.repro(entry.failing).compiles for entry in due)
            for entry in due:
                packages = dict.fromkeys(entry.about.packages)
                needs = Needs(compiles, packages, config.python, bool(config.python))
                flaws.append(problem := flaw(entry, session.check(entry, version, needs)))
                line = f"{entry.name} on {version}"
                line = f"FAILED  {line}: {problem}" if problem else f"ok      {line}"
                print(printable(line), flush=True)
    if any(flaws):
        raise ReproError(f"{len(flaws) - flaws.count(None)} of {len(flaws)} checks failed")
    print(f"all {len(flaws)} checks passed")


def _named(entries: list[Entry], names: Sequence[str]) -> list[Entry]:
    known = [entry.name for entry in entries]
    for name in (name for name in names if name not in known):
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]}?" if close else "see torch-repro catalogue list"
        raise BadInputError(f"no entry is named {name}; {hint}")
    return [entry for entry in entries if not names or entry.name in names]
