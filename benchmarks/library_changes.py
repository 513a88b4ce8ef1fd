"""Bisects ten changes from three libraries' changelogs, and prints the table of the benchmarks.

python -m benchmarks.library_changes [--config FILE] [REPORT ...]
"""

import argparse
import csv
from pathlib import Path

import torch_repro
from torch_repro import Config, Options

FOLDER = Path(__file__).with_name("libraries")


def measure(change: dict[str, str], config: Config) -> bool:
    report = torch_repro.load_report(FOLDER / f"{change['report']}.md")
    finding = torch_repro.reproduce(report, Options(package=change["package"]), config)
    found = [version for _, version in getattr(finding.library, change["range"], None) or ()]
    is_torchs = bool(finding.introduced or finding.gone)
    cells = (
        f"`{change['report']}`",
        f"{change['package']}, pull request {change['pull']}",
        f"{change['range']} in {change['after']}",
        " to ".join(found) or finding.verdict,
        "yes" if is_torchs else "no",
        str(len(finding.runs)),
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    return found == [change["before"], change["after"]] and not is_torchs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="*")
    parser.add_argument("--config", type=Path)
    given = parser.parse_args()
    config = torch_repro.load_config(given.config)
    with (FOLDER / "changes.csv").open() as file:
        listed = csv.DictReader(file)
        changes = [one for one in listed if one["report"] in given.reports or not given.reports]
    print("| Report | Change | Changelog | Found | Credited to torch | Builds run |")
    print("|---|---|---|---|---|---|")
    print(f"\n{sum(measure(one, config) for one in changes)} of {len(changes)} right")


if __name__ == "__main__":
    main()
