"""A sweep against `run` in a loop, on one folder of reports. Prints a Markdown table."""

import argparse
import json
import os
import shutil
from pathlib import Path

from benchmarks.measuring import bot, row, seconds
from torch_repro.cli.backlog import read_items


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path)
    parser.add_argument("folder", type=Path, help="a new folder, for the stores and the results")
    parser.add_argument("--max-gb", type=float, default=14, help="the cap of each store")
    arguments, flags = parser.parse_known_args()
    reports, folder = arguments.reports, arguments.folder.resolve()
    (folder / "findings").mkdir(parents=True)
    config = folder / "config.yml"
    config.write_text(f"store: {{max_gb: {arguments.max_gb}}}\n")
    flags += ["--config", str(config)]
    names = [item.key for item in read_items(reports, folder) if not isinstance(item.report, str)]
    results = {name: folder / "findings" / f"{at}.json" for at, name in enumerate(names)}

    def loop() -> None:
        for name, result in results.items():
            bot(folder / "loop", "run", reports / name, "--json", result, *flags)

    ours = seconds(lambda: bot(folder / "sweep", "sweep", reports, "--out", folder / "out", *flags))
    shutil.rmtree(folder / "sweep")
    os.sync()
    theirs = seconds(loop)
    shutil.rmtree(folder / "loop", ignore_errors=True)

    swept = json.loads((folder / "out/findings.json").read_bytes())
    verdicts = {finding["source"]: finding["verdict"] for finding in swept}
    looped = (json.loads(result.read_bytes()) for result in results.values())
    differing = [one["source"] for one in looped if verdicts.get(one["source"]) != one["verdict"]]
    logs = [(folder / f"{side}.log").read_text().splitlines() for side in ("sweep", "loop")]
    installs = [sum("installing torch-" in one and "done" in one for one in log) for log in logs]
    print("| Measure | Sweep | Loop | Result |\n|---|---|---|---|")
    times = f"{ours / 60:.0f} min", f"{theirs / 60:.0f} min"
    row(f"{len(names)} reports", *times, f"{theirs / ours:.1f}x faster")
    row("Installs of torch", str(installs[0]), str(installs[1]), "")
    row("Verdicts that differ", "", "", ", ".join(differing) or "none")


if __name__ == "__main__":
    main()
