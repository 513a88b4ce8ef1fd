"""Tells each part of the answer as soon as it is known, long before the comment."""

from collections.abc import Iterator

from torch_repro.model.finding import Finding, FoundCommit
from torch_repro.model.subject import for_display
from torch_repro.util.progress import Progress

PREFIX = "result: "


class Announcer:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._said: set[str] = set()

    def while_searching(self, finding: Finding) -> None:
        """One failure is evidence. A pass is none until it has been repeated."""
        failing = [run.torch for run in for_display(finding).runs if run.outcome == "same_failure"]
        is_newest = finding.verdict == "reproduced" and finding.latest_tried
        if failing and (is_newest or not self._said):
            self._say(f"reproduces on {failing[-1]}")

    def after_searching(self, finding: Finding) -> None:
        self.while_searching(finding)
        for line in _settled(for_display(finding)):
            self._say(line)

    def _say(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._progress.say(PREFIX + line)


def _settled(finding: Finding) -> Iterator[str]:
    if came := finding.introduced:
        yield f"came in between {came.last_good} and {came.first_bad}"
    if gone := finding.gone:
        yield f"went away between {gone.last_bad} and {gone.first_without}"
    for verb, found in (
        ("came in", finding.commits.introduced),
        ("went away", finding.commits.gone),
    ):
        if found:
            yield f"{verb} {'with' if found.proof == 'run' else 'perhaps with'} {_name(found)}"
    for workaround in finding.workarounds:
        yield f"workaround: {workaround.title}" + " (verified)" * workaround.verified


def _name(found: FoundCommit) -> str:
    return f"{f'#{found.pull}' if found.pull else found.sha[:10]} ({found.title})"
