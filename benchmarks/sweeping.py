"""A sweep from an empty store, against the same sweep by other releases. Prints a table.

python -m benchmarks.sweeping REPORTS NEW_FOLDER [--against COMMAND]... [FLAGS_OF_SWEEP]
"""

import argparse
import json
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measuring import BOT, remove, row, seconds
from torch_repro.sweep.database import open_database

# Only the verdicts are timed.
CONFIG = {"workarounds": {"enabled": False}, "commits": {"enabled": False}}


def timed(command: Sequence[str], out: Path, config: Path) -> tuple[float, str]:
    """The seconds, and a cell of the table."""
    store = out.with_suffix(".store")
    env = os.environ | {"TORCH_REPRO_HOME": str(store), "PYTHONDONTWRITEBYTECODE": ""}
    flags = ["--out", str(out), "--config", str(config)]
    with out.with_suffix(".log").open("w") as log:
        spent = seconds(
            lambda: subprocess.run([*command, *flags], env=env, stdout=log, stderr=log, check=True)
        )
    remove(store)
    with open_database(out) as database:
        attempts = sum(len(database.history(key)) for key in database.keys())  # noqa: SIM118
    return spent, f"{spent:.0f} s, {attempts} attempts"


def verdicts_in(out: Path) -> dict[str, str]:
    findings = json.loads((out / "findings.json").read_bytes())
    return {one["source"]: one["verdict"] for one in findings}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", action="append", default=[], help="another release's command")
    parser.add_argument("--seconds", type=int, default=300, help="the time limit of an attempt")
    given, flags = parser.parse_known_args()
    folder, sweep = given.folder.resolve(), ["sweep", given.reports, *flags]
    folder.mkdir()
    config = folder / "config.yml"
    config.write_text(json.dumps({**CONFIG, "limits": {"seconds": given.seconds}}))
    ours, our_cell = timed([*BOT, *sweep], folder / "ours", config)
    print("| Against | This sweep | The other | Result |\n|---|---|---|---|")
    for number, command in enumerate(given.against, 1):
        out = folder / f"other-{number}"
        theirs, cell = timed([*shlex.split(command), *sweep], out, config)
        differing = len(verdicts_in(folder / "ours").items() - verdicts_in(out).items())
        result = f"{ours / theirs:.2f} of the time, and {differing} verdicts differ"
        row(command, our_cell, cell, result)


if __name__ == "__main__":
    main()
