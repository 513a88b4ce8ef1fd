"""Tells what a library's repository has checked out, and where that lies among its releases."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from torch_repro.builds.git import Git
from torch_repro.builds.library_source import tags_of, uncommitted_changes
from torch_repro.builds.tools import ToolError
from torch_repro.model.finding import BRANCH
from torch_repro.model.library import BEHIND, OFF_MAIN, LibrarySource, Releases, checkout_version

MAIN_NAMES = ("main", "master", "develop", "trunk")


def checkouts_of(
    git: Git, name: str, modules: tuple[str, ...], releases: Releases
) -> dict[str, LibrarySource]:
    """By version: the commit at HEAD, and the working tree if the library differs there."""
    commit = git("rev-parse", "--verify", "HEAD^{commit}").strip()
    branch, main, time = _ask(git, "branch", "--show-current"), _main(git), _time(git, commit)
    listed = [version for version, release in releases.items() if release.is_searched]
    earlier = [one for one in listed if (releases[one].date or time.date()) <= time.date()]
    latest = next(reversed(listed), None)
    is_on_main = bool(main) and main.rpartition("/")[2] == branch
    is_on_main |= not branch and bool(main) and _contains(git, main, commit)
    follows = latest is None or _follows(
        git, commit, main, tags_of(name, latest), latest in earlier
    )
    marks = OFF_MAIN * (not is_on_main) + BEHIND * (not follows)
    base = latest if follows else next(reversed(earlier), next(iter(listed), None))
    head = LibrarySource(name, modules, git.folder, commit, base)
    head = replace(head, branch=branch if re.match(BRANCH, branch) and not is_on_main else None)
    found = {checkout_version(base, time, commit, marks): head}
    if changes := uncommitted_changes(head, git):
        version = checkout_version(latest, time, commit, f".dirty.h{changes[:8]}")
        found[version] = replace(head, changes=changes)
    return found


def _follows(git: Git, commit: str, main: str, tags: list[str], is_later: bool) -> bool:
    """Whether the commit has all that the main branch had when the release was made."""
    tag = next(filter(None, (_commit(git, one) for one in tags)), None)
    if tag is None:
        # Only its date can place it then, and an old branch can have a new commit.
        return is_later and bool(main) and _contains(git, commit, main)
    if _contains(git, commit, tag):
        return True
    if not main or _contains(git, main, tag):
        return False
    # The release was made on a branch of its own, which no commit of main descends from.
    cut, fork = (_ask(git, "merge-base", main, one) for one in (tag, commit))
    return bool(cut and fork) and _contains(git, fork, cut) and _time(git, fork) >= _time(git, tag)


def _main(git: Git) -> str:
    """The ref of the default branch; empty if nothing tells which that is."""
    remotes = (f"refs/remotes/{remote}" for remote in ("upstream", "origin"))
    stated = [_ask(git, "symbolic-ref", f"{remote}/HEAD").split("/", 3)[-1] for remote in remotes]
    branches = git("for-each-ref", "--count=2", "--format=%(refname:strip=2)", "refs/heads").split()
    # A bundle, as the Action hands over, holds the default branch and no other.
    is_bare = git("rev-parse", "--is-bare-repository").strip() == "true"
    only = branches if is_bare and not branches[1:] else []
    refs = (
        f"refs/{place}/{name}"
        for name in filter(None, (*stated, *MAIN_NAMES, *only))
        for place in ("heads", "remotes/upstream", "remotes/origin")
    )
    return next((ref for ref in refs if _commit(git, ref)), "")


def _commit(git: Git, ref: str) -> str:
    return _ask(git, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")


def _contains(git: Git, later: str, earlier: str) -> bool:
    return not git("rev-list", "-n1", earlier, "--not", later, "--")


def _time(git: Git, commit: str) -> datetime:
    return datetime.fromtimestamp(int(git("log", "-1", "--format=%ct", commit, "--")), UTC)


def _ask(git: Git, *arguments: str) -> str:
    with suppress(ToolError):
        return git(*arguments).strip()
    return ""
