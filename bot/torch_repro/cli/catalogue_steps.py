"""Prints catalogue entries, and the results of verifying them."""

import textwrap
from collections.abc import Sequence

from torch_repro.app.verify_catalogue import check_entries, entries_named
from torch_repro.cli.terminal import Lines
from torch_repro.features.workarounds.catalogue import load_catalogue
from torch_repro.model.config import Config, SandboxName
from torch_repro.util.errors import ReproError
from torch_repro.util.text import printable


def show_entry(config: Config, name: str) -> None:
    (entry,) = entries_named(load_catalogue(config), [name])
    about = entry.about
    lines = [about.title, "", about.explanation, "", f"Kind: {about.kind}"]
    lines += [f"Affected: torch {about.affected}", *filter(None, (about.source, entry.url))]
    for heading, script in (("This fails:", entry.failing), ("This works:", entry.workaround)):
        lines += ["", heading, "", textwrap.indent(script.rstrip(), "    ")]
    print(printable("\n".join(lines)))


def verify_entries(
    config: Config,
    names: Sequence[str],
    versions: Sequence[str],
    every_line: bool,
    sandbox: SandboxName,
) -> None:
    made = failed = 0
    for check in check_entries(config, names, versions, every_line, sandbox, Lines()):
        if check.version is None:
            print(f"skipped {check.entry.name}: it affects {check.entry.about.affected}")
            continue
        made, failed = made + 1, failed + bool(check.problem)
        line = f"{check.entry.name} on {check.version}"
        line = f"FAILED  {line}: {check.problem}" if check.problem else f"ok      {line}"
        print(printable(line), flush=True)
    if failed:
        raise ReproError(f"{failed} of {made} checks failed")
    print(f"all {made} checks passed")
