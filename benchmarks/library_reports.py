"""Runs real reports from libraries' trackers, and compares each verdict with its label.

python -m benchmarks.library_reports [--config FILE] FOLDER

The folder holds each issue as PACKAGE-NUMBER.json. The labels are model-labelled.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import torch_repro
from torch_repro import Options

LABELS = Path(__file__).with_name("libraries") / "reports.csv"


def grade(verdict: str, answers: list[str]) -> str:
    if verdict in answers:
        return "right"
    # For a fixed bug, "changed" is true and says too little.
    is_vague = verdict == "changed" and "fixed" in answers
    is_silent = verdict in ("inconclusive", "cannot_run", "no_repro")
    return "unanswered" if is_vague or is_silent else "false"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--config", type=Path)
    given = parser.parse_args()
    config, counts = torch_repro.load_config(given.config), Counter[str]()
    with LABELS.open() as file:
        labels = list(csv.DictReader(file))
    for label in labels:
        name = f"{label['package']}-{label['number']}"
        report = torch_repro.load_report(given.folder / f"{name}.json")
        options = Options(package=label["package"], bisect=False, python="3.11")
        verdict = torch_repro.reproduce(report, options, config).verdict
        result = grade(verdict, label["model-labelled answer"].split(" or "))
        counts[result] += 1
        print(f"{name}: {verdict}, {result}", flush=True)
    print(", ".join(f"{counts[one]} {one}" for one in ("right", "unanswered", "false")))


if __name__ == "__main__":
    main()
