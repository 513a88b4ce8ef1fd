"""Bisects a made-up failure between two real nightlies, as a user's first run would."""

import sys

import torch_repro
from torch_repro import Config, Options, Report
from torch_repro.builds.listing import list_all
from torch_repro.model.axis import is_nightly

SCRIPT = """\
import torch
import torchvision

kept = torchvision.ops.nms(torch.tensor([[0.0, 0, 1, 1]]), torch.ones(1), 0.5)
kept.view(2 if torch.__version__.partition(".dev")[2][:8] >= "{day}" else 1)
"""
ERROR = "RuntimeError: shape '[2]' is invalid for input of size 1"


def main() -> None:
    config = Config(sandbox="docker")
    listing = list_all(config.indexes)
    nightlies = list(filter(is_nightly, listing.builds))
    if listing.faults or len(nightlies) < 3:
        sys.exit(f"the indexes list too few nightlies: {listing.faults or listing.untested}")
    good, bad = nightlies[-3:-1]
    script = SCRIPT.format(day=bad.partition(".dev")[2])
    report = Report(body=f"```python\n{script}```\n\n```\n{ERROR}\n```\n")
    lines: list[str] = []

    def note(line: str) -> None:
        lines.append(line)
        print(line, file=sys.stderr)

    finding = torch_repro.reproduce(report, Options(good=good), config, progress=note)
    print(torch_repro.render(finding))
    if not finding.introduced or [one for _, one in finding.introduced] != [good, bad]:
        sys.exit(f"the failure was not put between {good} and {bad}")
    if faults := [line for line in lines if line.startswith("cannot download Python")]:
        sys.exit(faults[0])
    if not finding.commits.ranges:
        sys.exit(f"the nightlies were not found in PyTorch's history: {finding.commits.stopped}")


if __name__ == "__main__":
    main()
