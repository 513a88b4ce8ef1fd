"""Guesses the releases in which a failure came and went. A guess only orders the runs."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from itertools import pairwise

from torch_repro.model.attempt import Frame, Raised, Thrown
from torch_repro.model.axis import TORCH, TORCH_REPOSITORY
from torch_repro.model.case import Guesses
from torch_repro.model.report import Report
from torch_repro.reading.named_fixes import named_fixes
from torch_repro.source.messages import phrases_of
from torch_repro.source.syntax import parse

# The text of an error is seldom further from its `raise` than this.
INNER_FRAMES = 3
# The start of a message names the failure. The rest is advice, which is often reworded.
LEADING_PHRASES = 3
# Between two parts of one string.
LINE_JOIN = re.compile(r"""["']\s*\n\s*f?["']""")
# PyTorch's issues and pull requests share one counter.
NUMBERS_A_DAY = 80
FROM_BRANCH_TO_RELEASE = timedelta(weeks=6)

# By release, oldest first: the text of each file.
Sources = Mapping[str, Mapping[str, str]]


def first_releases(builds: Sequence[str]) -> list[str]:
    """Of each line. Nearly every change first appears in one of them."""
    releases = [build for build in map(TORCH.build, builds) if not build.is_nightly]
    return TORCH.ordered({build.line: build.name for build in reversed(releases)}.values())


def files_to_read(thrown: Thrown) -> set[str]:
    return {_path(frame) for frame in _inner_frames(thrown.chain[-1])}


def from_sources(sources: Sources, thrown: Thrown, failing: str) -> Guesses:
    """Where the error's text enters or leaves or, failing that, its function changes."""
    raised, releases = thrown.chain[-1], list(sources)
    own = [at for at, one in enumerate(releases) if TORCH.build(one) <= TORCH.build(failing)]
    if not (own and (frames := _inner_frames(raised))):
        return Guesses()
    texts = {one: LINE_JOIN.sub("", "\n".join(files.values())) for one, files in sources.items()}
    held = [one for one in phrases_of(raised.message) if one in texts[releases[own[-1]]]]
    leading = held[:LEADING_PHRASES]

    def change(outward: Sequence[str]) -> tuple[str, str] | None:
        for near, far in pairwise(outward):
            # A few words can stay behind in another message.
            if sum(phrase in texts[far] for phrase in leading) < len(leading) / 2:
                return near, far
        return _only_change(outward, lambda one: _function(sources[one], frames[-1]))

    came, went = change(releases[own[-1] :: -1]), change(releases[own[-1] :])
    return Guesses(came[0] if came else None, went[1] if went else None)


def from_range(builds: Sequence[str], is_affected: Callable[[str], bool]) -> Guesses:
    """From the versions that a catalogue entry names."""
    releases = [one for one in builds if not TORCH.build(one).is_nightly]
    steps = {is_affected(b): b for a, b in pairwise(releases) if is_affected(a) != is_affected(b)}
    return Guesses(steps.get(True), steps.get(False))


def from_thread(report: Report, dates: Mapping[str, date | None]) -> Guesses:
    """The first line that branched off after the pull request which a reply names as the fix."""
    pulls = named_fixes(report, TORCH_REPOSITORY)
    if not (pulls and report.created):
        return Guesses()
    issue = re.search(r"(?:#|/issues/)([0-9]{1,9})$", report.source)
    later = min(max(0, pulls[0] - int(issue[1])), 10**5) if issue else 0
    day = report.created + timedelta(days=later // NUMBERS_A_DAY) + FROM_BRANCH_TO_RELEASE
    after = (one for one in first_releases(list(dates)) if (dates[one] or date.min) >= day)
    return Guesses(went=next(after, None))


def _inner_frames(raised: Raised) -> list[Frame]:
    return [frame for frame in raised.frames if _path(frame).startswith("torch/")][-INNER_FRAMES:]


def _path(frame: Frame) -> str:
    return frame.file.partition("/site-packages/")[2]


def _only_change(outward: Sequence[str], state: Callable[[str], object]) -> tuple[str, str] | None:
    """A function that changes in many releases says nothing about any of them."""
    changes = []
    for (a, before), (b, after) in pairwise((one, state(one)) for one in outward):
        changes += [(a, b)] if before != after else []
        if changes[1:]:
            return None
    return next(iter(changes), None)


def _function(files: Mapping[str, str], frame: Frame) -> list[str]:
    """The statements of the functions of that name, without their docstrings."""
    tree = parse(files.get(_path(frame), ""))
    return [
        ast.dump(statement)
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.FunctionDef) and node.name == frame.name
        for statement in node.body[bool(ast.get_docstring(node)) :]
    ]
