"""A warm sweep with forked attempts, without them, and by another release. Prints a table.

    python -m benchmarks.sweeping REPORTS NEW_FOLDER [--against COMMAND] [FLAGS_OF_SWEEP]

The store must hold the builds, so run the same sweep once before.
"""

import argparse
import json
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measuring import BOT, row, seconds
from torch_repro.sweep.database import open_database

# Only what every release does, so that the sweeps can be compared.
CONFIG = {"workarounds": {"enabled": False}, "commits": {"enabled": False}}
NO_PASS = {"compiler_pass": {"enabled": False}}


def timed(command: Sequence[str], out: Path, config: dict[str, object]) -> float:
    out.with_suffix(".yml").write_text(json.dumps(config))
    flags = ["--out", str(out), "--config", str(out.with_suffix(".yml")), "--fresh"]
    with out.with_suffix(".log").open("w") as log:
        return seconds(lambda: subprocess.run([*command, *flags], stderr=log, check=True))


def verdicts_in(out: Path) -> dict[str, str]:
    findings = json.loads((out / "findings.json").read_bytes())
    return {one["source"]: one["verdict"] for one in findings}


def attempts_in(out: Path) -> list[float]:
    """The seconds of each, inside its sandbox."""
    with open_database(out) as database:
        made = (one for key in database.keys() for one in database.history(key).values())  # noqa: SIM118
        return [one.observation.seconds for one in made if one.observation]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", help="the command of another release")
    parser.add_argument("--seconds", type=int, default=300, help="the time limit of an attempt")
    given, flags = parser.parse_known_args()
    folder, sweep = given.folder.resolve(), ["sweep", given.reports, *flags]
    folder.mkdir()
    config: dict[str, object] = {**CONFIG, "limits": {"seconds": given.seconds}}
    forked, plain, other = (folder / name for name in ("forked", "plain", "other"))
    ours = timed([*BOT, *sweep], forked, config | NO_PASS)

    def compare(name: str, theirs: float, out: Path) -> None:
        count = f"{len(attempts_in(out))} attempts"
        row(name, f"{ours:.0f} s", f"{theirs:.0f} s, {count}", f"{ours / theirs:.2f} of the time")

    print(f"| Against | The sweep, {len(attempts_in(forked))} attempts | The other | Result |")
    print("|---|---|---|---|")
    if given.against:
        command = [*shlex.split(given.against), *sweep]
        compare("The other release", timed(command, other, config), other)
    compare("No forks", timed([*BOT, *sweep], plain, config | NO_PASS | {"fork": False}), plain)
    compare("Those new processes, one after another", sum(attempts_in(plain)), plain)
    differing = verdicts_in(forked).items() - verdicts_in(plain).items()
    row("Verdicts that differ without forks", "", "", str(sorted(differing) or "none"))


if __name__ == "__main__":
    main()
