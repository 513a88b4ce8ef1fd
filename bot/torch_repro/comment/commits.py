"""What the comment says of commits and pull requests."""

import re
from dataclasses import dataclass

from torch_repro.comment.sections import Comparison
from torch_repro.comment.templates import Markdown, code
from torch_repro.model.axis import TORCH_REPOSITORY, is_candidate, is_nightly
from torch_repro.model.finding import REPOSITORY, Change, Finding, FoundCommit, NamedCommit
from torch_repro.model.library import build_words
from torch_repro.model.report import parse_reference
from torch_repro.model.subject import for_display, searched_library, subject_ranges

LONGEST_TITLE = 120


@dataclass(frozen=True)
class Suspect:
    name: Markdown
    reason: str


@dataclass(frozen=True)
class Culprit:
    """What is known of the commit behind one boundary."""

    # Set only where runs prove it: the pull request with its title, and the commit.
    name: Markdown | None = None
    commit: Markdown | None = None
    ran_on: str | None = None
    suspects: tuple[Suspect, ...] = ()


@dataclass(frozen=True)
class Culprits:
    introduced: Culprit
    gone: Culprit
    named_in_thread: list[Markdown]
    # For each boundary without a proven commit.
    comparisons: list[Comparison]
    # Those behind the changes that are no end of the failure.
    changes: list[tuple[Change, Culprit]]


def culprits_of(finding: Finding) -> Culprits:
    commits = finding.commits
    repository = commits.repository or (None if searched_library(finding) else TORCH_REPOSITORY)
    return Culprits(
        _culprit(commits.introduced, repository),
        _culprit(commits.gone, repository),
        [_pull(number, repository) for number in commits.named_in_thread],
        _comparisons(finding, repository) if repository else [],
        [
            (one, _culprit(one.commit, repository))
            for one in for_display(finding).changes
            if one.commit
        ],
    )


def _culprit(found: FoundCommit | None, repository: str | None) -> Culprit:
    if found is None:
        return Culprit()
    if found.proof == "run":
        return Culprit(_name(found, repository), _commit(found.sha, repository), found.ran_on)
    named = (found, *found.other_suspects)
    return Culprit(
        suspects=tuple(Suspect(_name(one, repository), one.reason or "") for one in named)
    )


def _name(one: NamedCommit, repository: str | None) -> Markdown:
    link = _pull(one.pull, repository) if one.pull else _commit(one.sha, repository)
    return Markdown(f"{link} ({code(one.title, LONGEST_TITLE)})")


def _pull(number: int, repository: str | None) -> Markdown:
    # The redirect host leaves no entry on the pull request, and so notifies nobody.
    url = f"https://redirect.github.com/{repository}/pull/{number}"
    return Markdown(f"[#{number}]({url})" if repository else f"`#{number}`")


def _commit(sha: str, repository: str | None) -> Markdown:
    url = f"https://redirect.github.com/{repository}/commit/{sha}"
    return Markdown(f"[`{sha[:10]}`]({url})" if repository else f"`{sha[:10]}`")


def _comparisons(finding: Finding, repository: str) -> list[Comparison]:
    commits, library = finding.commits, searched_library(finding)
    known = {(one.older, one.newer): f"{one.start}...{one.end}" for one in commits.ranges}
    comparisons = []
    for ends, found in zip(
        subject_ranges(finding), (commits.introduced, commits.gone), strict=True
    ):
        if ends is None or (found and found.proof == "run"):
            continue
        older, newer = (version for _, version in ends)
        span = known.get((older, newer))
        if library:
            older, newer = (build_words(library.name, version) for version in (older, newer))
        elif is_nightly(older) and is_nightly(newer):
            # The table of builds links these.
            continue
        elif not any(is_nightly(one) or is_candidate(one) for one in (older, newer)):
            span = f"v{older}...v{newer}"
        if span:
            url = f"https://github.com/{repository}/compare/{span}"
            comparisons.append(Comparison(older, newer, url))
    return comparisons


def patch_name(finding: Finding) -> Markdown | None:
    """A pull request with its exact commit, or else the file or the URL."""
    if (patch := finding.patch) is None:
        return None
    pull = parse_reference(patch.name) if patch.commit else None
    if not (pull and patch.commit and re.match(REPOSITORY, pull.repository)):
        return code(patch.name, LONGEST_TITLE)
    return Markdown(
        f"{_pull(pull.number, pull.repository)} at {_commit(patch.commit, pull.repository)}"
    )
