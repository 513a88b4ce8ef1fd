"""Runs real reports from libraries' trackers, and compares each verdict with its label.

python -m benchmarks.library_reports [--config FILE] FOLDER

The folder holds each issue as NNN.md, by its folder in the data set. The labels are model-labelled.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import torch_repro
from torch_repro import Finding, Options

LABELS = Path(__file__).with_name("libraries") / "reports.csv"


def grade(finding: Finding, answer: str) -> str:
    if finding.verdict == answer:
        return "right"
    if finding.changes and finding.verdict in ("changed", "inconclusive"):
        return "shown"
    return (
        "unanswered" if finding.verdict in ("inconclusive", "cannot_run", "no_repro") else "false"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--config", type=Path)
    given = parser.parse_args()
    config, counts = torch_repro.load_config(given.config), Counter[str]()
    with LABELS.open() as file:
        labels = list(csv.DictReader(file))
    for label in labels:
        report = torch_repro.load_report(given.folder / f"{label['folder']}.md")
        options = Options(package=label["package"], bisect=False, python="3.11")
        finding = torch_repro.reproduce(report, options, config)
        result = grade(finding, label["model-labelled answer"])
        counts[result] += 1
        print(f"{label['folder']}: {finding.verdict}, {result}", flush=True)
    print(", ".join(f"{counts[one]} {one}" for one in ("right", "shown", "unanswered", "false")))


if __name__ == "__main__":
    main()
