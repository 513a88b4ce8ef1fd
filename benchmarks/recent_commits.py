"""Measures the search for a commit on recent torch, with a history that is made up.

    python -m benchmarks.recent_commits FOLDER [--only NUMBER...]

FOLDER holds `issues.jsonl`, `fixes.jsonl` and each fix as `patches/NUMBER.diff`. For each two
neighbouring releases, the history leads from the Python files of one wheel to those of the next.
Each real fix is one commit in it, and all other changes are further commits of a few files each.
No message says what a commit does.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from torch_repro.app.context import Context
from torch_repro.app.reproduce import searching
from torch_repro.builds.store import SITE
from torch_repro.builds.tools import ToolError
from torch_repro.features.commits.stage import FindCommits
from torch_repro.features.patch.diffs import Diff
from torch_repro.features.stage import Setup, run_stage
from torch_repro.github.sources import load_report
from torch_repro.model.axis import is_nightly
from torch_repro.model.config import CommitSettings, Config
from torch_repro.model.finding import FoundCommit
from torch_repro.model.options import Options
from torch_repro.model.report import Report
from torch_repro.runner.overlays import TORCH_PACKAGES, Files, is_overlaid
from torch_repro.runner.provisioner import Needs, Provisioner
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.progress import Messages

PYTHON = "3.11"
# The median commit of PyTorch changes one or two files outside its tests.
MOST_FILES = 3


@dataclass(frozen=True)
class Fix:
    number: int
    diff: Diff


def tree_of(provisioner: Provisioner, version: str) -> dict[str, bytes]:
    wanted = provisioner.wanted(version, Needs(python=PYTHON, python_is_fixed=True))
    with provisioner.installer.compose(wanted) as layers:
        site = layers["torch"] / SITE
        found = (path for package in TORCH_PACKAGES for path in (site / package).rglob("*"))
        paths = {str(path.relative_to(site)): path for path in found if path.is_file()}
        return {
            name: path.read_bytes()
            for name, path in paths.items()
            if is_overlaid(name) and name != "torch/version.py"
        }


def commits_between(
    old: dict[str, bytes], new: dict[str, bytes], fixes: list[Fix]
) -> list[tuple[Fix | None, Files]]:
    """A fix goes onto the old files where it fits them. Otherwise it is taken off the new ones."""
    chance = random.Random(0)
    early, late = dict[str, bytes | None](old), dict[str, bytes | None](new)
    placed: list[tuple[float, Fix | None, Files]] = []
    after, before = dict[str, float](), dict[str, float]()
    for fix in fixes:
        for tree, is_reversed in ((early, False), (late, True)):
            try:
                files = replace(fix.diff, is_reversed=is_reversed).applied(tree.get, lambda _: ())
            except ToolError:
                continue
            low = max(after.get(path, 0) for path in files)
            place = chance.uniform(low, min(before.get(path, 1) for path in files))
            placed.append(
                (place, fix, {path: tree.get(path) for path in files} if is_reversed else files)
            )
            (before if is_reversed else after).update(dict.fromkeys(files, place))
            tree.update(files)
            break
    rest = sorted(path for path in early.keys() | late.keys() if early.get(path) != late.get(path))
    while rest:
        is_shared = rest[0] in after or rest[0] in before
        near = rest[: 1 if is_shared else chance.randint(1, MOST_FILES)]
        group = [near[0], *(one for one in near[1:] if one not in after and one not in before)]
        place = chance.uniform(after.get(group[0], 0), before.get(group[0], 1))
        placed.append((place, None, {path: late.get(path) for path in group}))
        rest = [one for one in rest if one not in group]
    return [(fix, files) for _, fix, files in sorted(placed, key=lambda one: one[0])]


def write_history(
    folder: Path, ends: Mapping[str, dict[str, bytes]], fixes: list[Fix]
) -> dict[int, int]:
    """Gives the number in the message of each fix's commit, by its issue."""
    (first, old), (last, new) = ends.items()
    commits = [(None, old), *commits_between(old, new, fixes)]

    def stream() -> Iterator[bytes]:
        for number, (_, files) in enumerate(commits, 1):
            message = f"Change (#{number})"
            yield f"commit refs/heads/main\nmark :{number}\n".encode()
            yield f"committer a <a@example.com> {number} +0000\n".encode()
            yield f"data {len(message)}\n{message}\n".encode()
            for path, text in files.items():
                yield (
                    f"D {path}\n".encode()
                    if text is None
                    else b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(text), text)
                )
        for version, mark in ((first, 1), (last, len(commits))):
            yield f"reset refs/tags/v{version}\nfrom :{mark}\n".encode()

    subprocess.run(
        ["git", "init", "--quiet", "--bare", "--initial-branch=main", folder], check=True
    )
    subprocess.run(
        ["git", "-C", folder, "fast-import", "--quiet"], input=b"".join(stream()), check=True
    )
    return {fix.number: number for number, (fix, _) in enumerate(commits, 1) if fix}


def search(
    report: Report, versions: tuple[str, str], history: Path
) -> tuple[bool, FoundCommit | None]:
    """Whether the report's script shows its bug going away between the two, and the commit."""
    config = Config(commits=CommitSettings(history=str(history)))
    options = Options(versions=versions, bisect=False, find_commit=True, python=PYTHON)
    context = Context(config, options, None, Messages(lambda line: print(line, file=sys.stderr)))
    # Its replies would name the fix.
    with searching(report.but(replies=()), context) as result:
        if not result.finding.gone or result.finding.verdict != "fixed":
            return False, None
        return True, run_stage(FindCommits(Setup(config, context.progress)), result).commits.gone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", type=int, nargs="+")
    given, counts = parser.parse_args(), Counter[str]()
    context = Context(Config(), Options(), None, Messages())
    provisioner = context.open(
        Report(body="import torch\ntorch.ones(1)", is_script=True)
    ).provisioner
    assert provisioner
    releases = sorted((one for one in provisioner.builds if not is_nightly(one)), key=Version)
    by_release = defaultdict(list)
    for row in map(json.loads, (given.folder / "fixes.jsonl").read_text().splitlines()):
        text = (given.folder / f"patches/{row['number']}.diff").read_text()
        if row["first_release"] in releases[1:]:
            by_release[row["first_release"]].append(
                Fix(row["number"], Diff(text, TORCH_PACKAGES, Cancellation()))
            )
    for new, fixes in sorted(by_release.items()):
        versions = releases[releases.index(new) - 1], new
        with tempfile.TemporaryDirectory() as history:
            numbers = write_history(
                Path(history), {one: tree_of(provisioner, one) for one in versions}, fixes
            )
            for issue in (one for one in numbers if one in (given.only or numbers)):
                started = time.monotonic()
                is_tried, found = search(
                    load_report(f"{given.folder}/issues.jsonl#{issue}"), versions, Path(history)
                )
                answer = "no proof" if is_tried else "no fix shows"
                if found and found.proof == "run":
                    answer = "right" if found.pull == numbers[issue] else "wrong"
                counts[answer] += 1
                print(
                    issue,
                    *versions,
                    answer,
                    f"{time.monotonic() - started:.0f} s",
                    sep=" | ",
                    flush=True,
                )
    tried = counts.total() - counts["no fix shows"]
    print(f"proved rightly: {counts['right']}, wrongly: {counts['wrong']}, reports tried: {tried}")


if __name__ == "__main__":
    main()
