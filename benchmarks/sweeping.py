"""A sweep against `run` in a loop, on one folder of reports. Prints a Markdown table."""

import argparse
import json
import math
import os
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measuring import bot, row, seconds
from torch_repro.sweep.items import read_items

COMPARED = {"Verdicts": ("verdict",), "Ranges": ("introduced", "gone")}

Findings = dict[str, dict[str, Any]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path)
    parser.add_argument("folder", type=Path, help="a new folder, for the stores and the results")
    parser.add_argument("--max-gb", type=float, default=14, help="the cap of each store")
    parser.add_argument("--no-workarounds", action="store_true")
    parser.add_argument(
        "--loop-minutes", type=float, default=math.inf, help="start no further report after that"
    )
    arguments, flags = parser.parse_known_args()
    reports, folder = arguments.reports, arguments.folder.resolve()
    (folder / "findings").mkdir(parents=True)
    config = {
        "store": {"max_gb": arguments.max_gb},
        "workarounds": {"enabled": not arguments.no_workarounds},
    }
    (folder / "config.yml").write_text(json.dumps(config))
    flags += ["--config", str(folder / "config.yml")]
    items = read_items(reports, folder)
    paths = [reports / item.key for item in items if not isinstance(item.report, str)]

    ours = seconds(lambda: bot(folder / "sweep", "sweep", reports, "--out", folder / "out", *flags))
    swept = {one["source"]: one for one in json.loads((folder / "out/findings.json").read_bytes())}
    shutil.rmtree(folder / "sweep")
    os.sync()
    theirs, looped = loop(paths, folder, flags, arguments.loop_minutes * 60)
    shutil.rmtree(folder / "loop", ignore_errors=True)

    print("| Measure | Sweep | Loop | Result |\n|---|---|---|---|")
    row("Reports", str(len(paths)), str(len(looped)), "")
    ratio = f"{'over ' if len(looped) < len(paths) else ''}{theirs / ours:.2f} times faster"
    row("Time", f"{ours / 60:.1f} min", f"{theirs / 60:.1f} min", ratio)
    row("Installs of torch", installs(folder / "sweep.log"), installs(folder / "loop.log"), "")
    for name, keys in COMPARED.items():
        row(f"{name} that differ", "", "", ", ".join(differing(swept, looped, keys)) or "none")


def loop(paths: list[Path], folder: Path, flags: list[str], most: float) -> tuple[float, Findings]:
    spent, findings = 0.0, {}
    for at, path in enumerate(paths):
        if spent >= most:
            break
        result = folder / "findings" / f"{at}.json"
        spent += seconds(partial(bot, folder / "loop", "run", path, "--json", result, *flags))
        findings[str(path)] = json.loads(result.read_bytes())
    return spent, findings


def installs(log: Path) -> str:
    lines = log.read_text().splitlines()
    return str(sum("installing torch-" in line and "done" in line for line in lines))


def differing(swept: Findings, looped: Findings, keys: tuple[str, ...]) -> list[str]:
    return [
        Path(source).name
        for source, finding in looped.items()
        if any(swept.get(source, {}).get(key) != finding[key] for key in keys)
    ]


if __name__ == "__main__":
    main()
