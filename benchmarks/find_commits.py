"""Measures the search for a commit. Each script's name ends in the commit that it was written for.

python -m benchmarks.find_commits PYTORCH_GIT benchmarks/commits/reported/*.py
python -m benchmarks.find_commits PYTORCH_GIT --nightlies benchmarks/commits/nightlies/*.py
"""

import argparse
import signal
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.made_nightlies import nightlies_around
from torch_repro.app.config import load_config
from torch_repro.app.context import Context
from torch_repro.app.reproduce import searching
from torch_repro.features.commits.stage import FindCommits
from torch_repro.features.stage import Setup, run_stage
from torch_repro.github.sources import load_report
from torch_repro.model.config import CommitSettings, Config
from torch_repro.model.options import Options
from torch_repro.util.progress import Messages

# The newest Python on which torch 2.0 compiles.
PYTHON = "3.10"


def context_for(config: Config, versions: Sequence[str], lines: list[str]) -> Context:
    def note(line: str) -> None:
        lines.append(line)
        print(line, file=sys.stderr)

    options = Options(
        versions=tuple(versions), bisect=False, find_commit=True, python=PYTHON, fresh=True
    )
    return Context(config, options, None, Messages(note))


def measure(script: Path, config: Config, versions: Sequence[str]) -> float:
    """Prints a row, and gives the search's time in runs of the script."""
    lines: list[str] = []
    context = context_for(config, versions, lines)
    with searching(load_report(str(script)), context) as result:
        seen = (attempt.observation for attempt in result.history.values())
        one_run = statistics.mean(one.seconds for one in seen if one)
        started = time.monotonic()
        commits = run_stage(FindCommits(Setup(context.config, context.progress)), result).commits
        seconds = time.monotonic() - started
    wanted, found = script.stem.rpartition("-")[2], commits.introduced or commits.gone
    answer = "none"
    if found:
        places = [one.sha.startswith(wanted) for one in (found, *found.other_suspects)]
        right = f"right ({places.index(True) + 1})" if any(places) else f"wrong ({found.sha[:10]})"
        answer = f"{found.proof}, {right}"
    runs = sum("commit" in line and " over " in line and "done" in line for line in lines)
    cells = (script.stem, answer, runs, f"{one_run:.1f} s", f"{seconds:.0f} s")
    print(*cells, f"{seconds / one_run:.1f}", sep=" | ", flush=True)
    print(commits, file=sys.stderr)
    return seconds / one_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path)
    parser.add_argument("scripts", type=Path, nargs="+")
    parser.add_argument("--nightlies", action="store_true")
    parser.add_argument("--config", type=Path)
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = CommitSettings(history=str(args.history))
    config = load_config(args.config).model_copy(update={"commits": settings, "jobs": 1})
    print("script | answer | runs | one run | search | ratio")
    ratios = []
    for script in args.scripts:
        if args.nightlies:
            commit = script.stem.rpartition("-")[2]
            with nightlies_around(commit, PYTHON, config) as (served, versions):
                ratios.append(measure(script, served, versions))
        else:
            ratios.append(measure(script, config, ("2.0.0", "2.1.0")))
    print(f"median ratio: {statistics.median(ratios):.1f}")


if __name__ == "__main__":
    main()
