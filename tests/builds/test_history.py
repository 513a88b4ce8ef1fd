import shutil
import socket

import pytest

from tests.support.machine import Recorder
from tests.support.repository import Repository
from torch_repro.builds import clones
from torch_repro.builds.clones import open_history
from torch_repro.builds.git import Change
from torch_repro.builds.store import Store
from torch_repro.builds.tools import ToolError
from torch_repro.model.config import history_source
from torch_repro.util.cancellation import Cancellation


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "upstream")


@pytest.fixture
def opened(tmp_path):
    def opening(source, *needed, progress=None):
        store = Store(tmp_path / "store")
        names = [[one] for one in needed]
        return open_history(str(source), names, store, Cancellation(), progress or Recorder())

    return opening


@pytest.mark.parametrize(
    ("message", "pull", "title"),
    [
        ("Fix it (#12)\n\nFixes #5", 12, "Fix it"),
        ("Fix it (#12) (#34)\n\n(cherry picked from commit abc)", 12, "Fix it"),
        ("Fix it\n\nPull Request resolved: https://github.com/a/b/pull/7", 7, "Fix it"),
        ("Merge pull request #9 from a/b\n\nFix it", 9, "Fix it"),
        (
            f'Revert "Fix it (#12)"\n\nThis reverts commit {"a" * 40}.',
            None,
            'Revert "Fix it (#12)"',
        ),
        ("Mention #3 in passing", None, "Mention #3 in passing"),
    ],
)
def test_a_message_names_its_pull_request(message, pull, title):
    change = Change("1" * 40, "2" * 40, message)
    assert (change.pull, change.title) == (pull, title)


def test_a_range_follows_the_branch_of_its_newer_end(repository, opened):
    base = repository.commit("base", {"a.py": "0"})
    repository.git("switch", "-c", "release")
    release = repository.commit("only in the release", {"a.py": "r"})
    repository.git("switch", "-c", "feature", base)
    repository.commit("half done", {"b b.py": "1"})
    repository.commit("done", {"größe.py": "2"})
    repository.git("switch", "main")
    empty = repository.commit("empty")
    repository.git("merge", "--no-ff", "feature", "-m", "Merge pull request #4 from a/b\n\nAdd b")
    last = repository.commit("remove", {"a.py": None})
    with opened(repository.folder) as history:
        changes = history.changes(release, last)
    assert [(one.title, one.paths) for one in changes] == [
        ("empty", ()),
        ("Add b", ("b b.py", "größe.py")),
        ("remove", ("a.py",)),
    ]
    assert (changes[0].parent, changes[1].parent, changes[2].files[0].after) == (base, empty, None)


def test_only_commits_on_branches_and_tags_count(repository, opened):
    main = repository.commit("main")
    repository.git("switch", "--detach")
    nightly = repository.commit(f"2024-08-01 nightly release ({main})")
    repository.git("branch", "nightly")
    stranger = repository.commit("from a fork")
    for ref in ("refs/pull/1/head", "refs/remotes/origin/pr/1"):
        repository.git("update-ref", ref, stranger)
    with opened(repository.folder) as history:
        asked = (main, nightly, stranger, "f" * 40, "--all")
        assert [history.source_of(name) for name in asked] == [main, main, None, None, None]


def test_patches_name_the_function_around_a_change(repository, opened):
    body = (
        "class A:\n    def first(self):\n        pass\n\n    def second(self):\n        return {}\n"
    )
    old = repository.commit("add", {"a.py": body.format(1), "b.py": ""})
    new = repository.commit("change", {"a.py": body.format(2), "b.py": "other"})
    with opened(repository.folder) as history:
        patch = history.patches(history.changes(old, new), {"a.py"})[new]
        lines = history.lines_with(["return 2"], new, {"a.py", "b.py"})
    assert list(patch) == ["a.py"]
    assert "@@ def second(self):\n-        return 1\n+        return 2" in patch["a.py"]
    assert lines == [("a.py", "        return 2")]


def test_a_clone_is_partial_and_is_updated_only_at_need(repository, opened):
    old = repository.commit("one", {"a.py": "1", "unread.bin": "x"})
    new = repository.commit("two", {"a.py": "2"})
    repository.git("update-ref", "refs/pull/1/head", new)
    progress = Recorder()
    with opened(repository.url, new, progress=progress) as history:
        (file,) = history.differences(old, new, ["a.py"])
        assert history.blobs([file.before, file.after]) == {file.before: b"1", file.after: b"2"}
        listed = history.git("rev-list", "--objects", "--missing=print", "--all")
        assert (listed.count("?"), history.git("for-each-ref", "refs/pull")) == (1, "")
    later = repository.commit("three", {"a.py": "3"})
    with opened(repository.url, new, progress=progress) as history:
        assert (history.own_commit(later), len(progress.lines)) == (None, 1)
    with opened(repository.url, later, progress=progress) as history:
        assert (history.own_commit(later), len(progress.lines)) == (later, 2)


def test_mirror_only_mode_asks_no_server(opened, index):
    with pytest.raises(ToolError, match="mirror-only"), opened(f"{index.url}/a.git"):
        pass
    assert index.requests == []


def test_a_silent_server_is_given_up_and_leaves_nothing(opened, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_REPRO_MIRROR_ONLY", "0")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "http")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(clones, "ANSWER_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.git"
        with pytest.raises(ToolError, match="no answer"), opened(url):
            pass
    assert Store(tmp_path / "store").layers() == []


def test_a_folder_inside_a_repository_is_not_taken_for_it(repository, opened):
    repository.commit("one", {"docs/a.md": ""})
    with pytest.raises(ToolError, match="not a git repository"), opened(repository.folder / "docs"):
        pass


@pytest.mark.parametrize("text", ["", "no/such/folder", "--upload-pack=x", "ext::sh -c x"])
def test_a_history_is_a_folder_or_a_url(text):
    with pytest.raises(ValueError, match="neither a folder nor"):
        history_source(text)


def test_a_clone_stores_no_url_and_lists_no_pull_request(repository, opened, tmp_path, monkeypatch):
    commit = repository.commit("one", {"a.py": "1"})
    repository.git("update-ref", "refs/pull/1/head", commit)
    monkeypatch.setenv("GIT_TRACE_PACKET", str(tmp_path / "packets"))
    with opened(repository.url, commit) as history:
        assert repository.url not in (history.git.folder / "config").read_text()
        assert list(history.blobs(history.tree(commit).values()).values()) == [b"1"]
    packets = (tmp_path / "packets").read_text()
    assert "refs/heads/main" in packets
    assert "refs/pull" not in packets
    # The server then tells of its packing, which keeps the transfer from seeming stalled.
    assert "no-progress" not in packets.partition("command=fetch")[2].partition("done")[0]


def test_a_partial_clone_works_on_a_git_that_exits_at_a_missing_file(
    repository, opened, tmp_path, monkeypatch
):
    """As 2.39 and 2.43 do, under GIT_NO_LAZY_FETCH."""
    old, real = tmp_path / "bin/git", shutil.which("git")
    old.parent.mkdir()
    old.write_text(f'#!/bin/sh\n[ -z "$GIT_NO_LAZY_FETCH" ] || exit 128\nexec {real} "$@"\n')
    old.chmod(0o755)
    commit = repository.commit("one", {"a.py": "1", "b.py": "2"})
    monkeypatch.setenv("PATH", f"{old.parent}:/usr/bin:/bin")
    with opened(repository.url, commit) as history:
        assert (history.own_commit(commit), history.own_commit("f" * 40)) == (commit, None)
        assert sorted(history.blobs(history.tree(commit).values()).values()) == [b"1", b"2"]
