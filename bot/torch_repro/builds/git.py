"""Runs git, and reads commits and files from a history, which may be a partial clone."""

import os
import re
import signal
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from torch_repro.builds.tools import ToolError
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.host import mirror_only

# A cherry-pick has two: first the number of the original, then its own.
NUMBERS = re.compile(r"(?: *\(#[0-9]{1,9}\))+$")
PULL = re.compile(
    r"\AMerge pull request #([0-9]{1,9})\b|^Pull Request resolved: \S+/pull/([0-9]{1,9})\b",
    re.MULTILINE,
)
REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{40})", re.MULTILINE)

# Set when the bot is started from a hook, and they would point git at that other repository.
GIT_PATHS = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE)$")
SETTINGS = (
    "core.quotePath=false", "log.showSignature=false", "gc.auto=0", "maintenance.auto=false",
    # It names a program to run.
    "core.fsmonitor=false",
    # Only a transfer that has stopped is ended. Packing a large history takes minutes.
    "http.lowSpeedLimit=1", "http.lowSpeedTime=120",
)  # fmt: skip

RAW = ("-r", "--raw", "--no-abbrev", "--no-renames", "-z")
# It lists the named objects that are here, and fetches none. `cat-file` fetches them or, with
# GIT_NO_LAZY_FETCH on git 2.39 and 2.43, exits at the first that is missing.
PRESENT = ("rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any")
RAW_ENTRY = re.compile(r":(\d{6}) (\d{6}) (\w{40}) (\w{40}) \w+\0([^\0]+)\0")
# A nightly is built from a commit on a branch of its own, whose subject names the real one.
NIGHTLY = re.compile(r"nightly release \(([0-9a-f]{40})\)")
GITHUB = re.compile(r"(?:^|[/@])github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", re.ASCII)


@dataclass(frozen=True)
class ChangedFile:
    path: str
    # The names of its blobs before and after; None where it is no regular file.
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Change:
    sha: str
    parent: str
    message: str
    files: tuple[ChangedFile, ...] = ()

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(file.path for file in self.files)

    @property
    def title(self) -> str:
        subject, _, body = self.message.partition("\n")
        if subject.startswith("Merge pull request #") and body.strip():
            return body.strip().partition("\n")[0]
        return NUMBERS.sub("", subject.strip())

    @cached_property
    def pull(self) -> int | None:
        if numbers := NUMBERS.search(self.message.partition("\n")[0].strip()):
            return int(re.findall("[0-9]+", numbers[0])[0])
        # A revert quotes the message of what it takes back.
        found = None if self.reverts else PULL.search(self.message)
        return int(found[1] or found[2]) if found else None

    @cached_property
    def reverts(self) -> tuple[str, ...]:
        return tuple(REVERTS.findall(self.message))


@dataclass(frozen=True)
class Git:
    folder: Path
    cancellation: Cancellation
    # The URL of a clone in the store. It may hold a password, so it is never written there.
    origin: str | None = field(default=None, repr=False)

    def __call__(self, *arguments: str, stdin: str = "", seconds: float | None = None) -> str:
        return self.raw(*arguments, stdin=stdin, seconds=seconds).decode(errors="replace")

    def raw(self, *arguments: str, stdin: str = "", seconds: float | None = None) -> bytes:
        env = {name: text for name, text in os.environ.items() if not GIT_PATHS.match(name)}
        env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        # Or a folder that is no repository would be taken for the one around it.
        env["GIT_CEILING_DIRECTORIES"] = str(self.folder.parent)
        if mirror_only():
            env["GIT_ALLOW_PROTOCOL"] = "file"
        settings = [word for setting in SETTINGS for word in ("-c", setting)]
        if self.origin:
            env["TORCH_REPRO_ORIGIN"] = self.origin
            settings.append("--config-env=remote.origin.url=TORCH_REPRO_ORIGIN")
        command, pipe = ["git", "-C", str(self.folder), *settings, *arguments], subprocess.PIPE
        try:
            process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
            )
        except FileNotFoundError as error:
            raise ToolError("git is not installed") from error

        def stop() -> None:
            # The whole group, since git's helpers hold its pipes.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        with process, self.cancellation.stopping(stop):
            try:
                output, errors = process.communicate(stdin.encode(), seconds)
            except subprocess.TimeoutExpired as error:
                raise ToolError(f"no answer within {seconds:g} seconds") from error
            finally:
                if process.returncode is None:
                    stop()
        if process.returncode:
            said = errors.decode(errors="replace")
            fatal = re.search("^fatal: (.*)", said, re.MULTILINE)
            raise ToolError(fatal[1] if fatal else said or f"exit status {process.returncode}")
        return output


@dataclass(frozen=True)
class GitHistory:
    git: Git

    def own_commit(self, name: str) -> str | None:
        """Resolves a name only within branches and tags: anyone can push to a pull request."""
        try:
            sha = self.git(*PRESENT, "--end-of-options", f"{name}^{{commit}}", "--").strip()
            if not sha:
                return None
            pulls = ("--exclude=*/pr/*", "--exclude=*/pull/*")
            beyond = self.git(
                "rev-list", "-n1", sha, "--not", "--branches", "--tags", *pulls, "--remotes"
            )
        except ToolError:
            return None
        return None if beyond else sha

    def source_of(self, built_from: str) -> str | None:
        """Finds the commit of the main or a release branch behind a wheel's `git_version`."""
        if sha := self.own_commit(built_from):
            named = NIGHTLY.search(self.git("log", "-1", "--format=%s", sha))
            return self.own_commit(named[1]) if named else sha
        return None

    @cached_property
    def remote(self) -> str | None:
        """Names the remote from which a partial clone gets what it lacks."""
        with suppress(ToolError):
            found = self.git("config", "--get-regexp", r"^remote\..*\.promisor$", "true")
            return found.split()[0].removeprefix("remote.").removesuffix(".promisor")
        return None

    def github_name(self) -> str | None:
        """A contributor's `origin` is a fork, and the pull requests are upstream."""
        for remote in ("upstream", "origin"):
            with suppress(ToolError):
                if found := GITHUB.search(self.git("config", f"remote.{remote}.url").strip()):
                    return found[1]
        return None

    def changes(self, old: str, new: str) -> list[Change]:
        """Lists the commits of `new` that `old` lacks, oldest first. A merge counts as one."""
        text = self.git(
            "log", "--first-parent", "--diff-merges=first-parent", "--reverse", *RAW,
            "--format=%x00%x00%x01%H %P%n%B", f"{old}..{new}", "--",
        )  # fmt: skip
        changes = []
        for record in text.split("\0\0\x01")[1:]:
            head, _, files = record.partition("\0")
            names, _, message = head.partition("\n")
            if parents := names.split()[1:]:
                changes.append(Change(names[:40], parents[0], message, _files(files)))
        return changes

    def differences(self, old: str, new: str, folders: Sequence[str]) -> tuple[ChangedFile, ...]:
        return _files(self.git("diff-tree", *RAW, old, new, "--", *folders))

    def blobs(self, names: Collection[str]) -> dict[str, bytes]:
        if not names:
            return {}
        self._fetch(names)
        output = self.git.raw("cat-file", "--batch", stdin="".join(f"{one}\n" for one in names))
        found, at = {}, 0
        for name in names:
            end = output.index(b"\n", at)
            header = output[at:end].split()
            if header[1] != b"blob":
                raise ToolError(f"the history lacks the file {name}")
            at = end + 1 + int(header[2]) + 1
            found[name] = output[end + 1 : at - 1]
        return found

    def patches(
        self, changes: Iterable[Change], paths: Collection[str]
    ) -> dict[str, dict[str, str]]:
        """Returns the changed lines by commit and path. A hunk's header names its function."""
        touching = [change for change in changes if any(path in paths for path in change.paths)]
        if not touching:
            return {}
        files = [file for change in touching for file in change.files if file.path in paths]
        self._fetch({blob for file in files for blob in (file.before, file.after) if blob})
        with tempfile.NamedTemporaryFile("w") as attributes:
            print("*.py diff=python", file=attributes, flush=True)
            text = self.git(
                "-c", f"core.attributesFile={attributes.name}",
                "diff-tree", "--stdin", "-p", "-U0", "--no-renames", "--", *paths,
                stdin="".join(f"{change.sha} {change.parent}\n" for change in touching),
            )  # fmt: skip
        patches: dict[str, dict[str, str]] = defaultdict(dict)
        parts = re.split(r"^([0-9a-f]{40})$", text, flags=re.MULTILINE)
        for sha, patch in zip(parts[1::2], parts[2::2], strict=True):
            by_file = re.split(r"^diff --git a/(.*) b/\1$", patch, flags=re.MULTILINE)
            for path, lines in zip(by_file[1::2], by_file[2::2], strict=True):
                patches[sha][path] = lines[max(lines.find("\n@@"), 0) :]
        return patches

    def lines_with(
        self, phrases: Sequence[str], commit: str, paths: Collection[str]
    ) -> list[tuple[str, str]]:
        """Finds the lines of these files that hold one of the phrases, each with its path."""
        names = {path: blob for path, blob in self.tree(commit).items() if path in paths}
        contents, wanted = self.blobs(set(names.values())), [one.encode() for one in phrases]
        return [
            (path, line.decode(errors="replace"))
            for path, blob in names.items()
            if any(phrase in contents[blob] for phrase in wanted)
            for line in contents[blob].splitlines()
            if any(phrase in line for phrase in wanted)
        ]

    def fetch_files(self, commit: str, choose: Callable[[Collection[str]], Iterable[str]]) -> None:
        """Gives a partial clone the chosen files of a commit."""
        if self.remote:
            tree = self.tree(commit)
            self._fetch({tree[path] for path in choose(tree)})

    def tree(self, commit: str) -> dict[str, str]:
        listed = self.git("ls-tree", "-r", "-z", commit)
        return {path: blob for blob, path in re.findall(r"100\d+ blob (\w+)\t([^\0]+)", listed)}

    def _fetch(self, blobs: Collection[str]) -> None:
        """Fetches the missing blobs in one request. Git would make one for each file."""
        if not (self.remote and blobs):
            return
        asked = "".join(f"{blob}\n" for blob in blobs)
        present = self.git(*PRESENT, "--objects", "--stdin", stdin=asked).split()
        if missing := sorted(set(blobs) - set(present)):
            self.git(
                "-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags",
                "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none",
                "--stdin", self.remote, stdin="\n".join(missing) + "\n",
            )  # fmt: skip


def _files(raw: str) -> tuple[ChangedFile, ...]:
    """Links and submodules have other modes than 100644 and 100755."""
    return tuple(
        ChangedFile(path, before if was[:3] == "100" else None, after if now[:3] == "100" else None)
        for was, now, before, after, path in RAW_ENTRY.findall(raw)
    )


def merged(git: Git, own: bytes | None, before: bytes | None, after: bytes | None) -> bytes | None:
    """A file with the change from `before` to `after`. None is no file. Raises on a conflict."""
    if own in (before, after):
        return after
    if own is None or before is None or after is None:
        raise ToolError("the file is missing on one side")
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("own", "before", "after")]
        for path, text in zip(paths, (own, before, after), strict=True):
            path.write_bytes(text)
        return git.raw("merge-file", "--stdout", *map(str, paths))
