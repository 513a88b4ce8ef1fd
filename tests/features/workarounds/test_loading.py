from pathlib import Path

import pytest

from tests.features.workarounds.entries import write_entry
from torch_repro.checks.parts import KINDS, Part
from torch_repro.features.workarounds.catalogue import (
    BUNDLED,
    bundled_url,
    load_catalogue,
    load_folder,
    own_url,
)
from torch_repro.features.workarounds.matching import fits, names_in
from torch_repro.model.config import Config, WorkaroundSettings
from torch_repro.util.errors import BadInputError

ENTRIES = load_folder(BUNDLED)


def test_the_bundled_entries_are_distinct():
    assert len(ENTRIES) >= 25
    messages = [phrase for one in ENTRIES for phrase in one.about.signature.messages]
    assert not [(a, b) for at, a in enumerate(messages) for b in messages[:at] if a in b or b in a]


@pytest.mark.parametrize("one", ENTRIES, ids=lambda one: one.name)
def test_a_bundled_entry_fits_its_own_script_and_checks_its_workaround(one):
    signature = one.about.signature
    kind = next(kind for kind, about in KINDS.items() if about[0] == signature.symptoms[0])
    said = Part(kind, " ".join(signature.messages), log=str(signature.traceback))
    assert fits(signature, said, names_in([one.failing]))
    assert "assert" in one.workaround


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"schema": 2}, r"entry.yml, line \d+: schema: Input should be 1"),
        ({"titel": "x"}, "titel: unknown key; did you mean title"),
        ({"affected": "2.4 to 2.6"}, "affected: Invalid specifier"),
        ({"affected": 2.4}, "affected: Invalid specifier"),
        ({"source": "javascript:x"}, "source"),
        ({"packages": ["--index-url"]}, "packages.0"),
        ({"signature": {"uses": ["torch.*"]}}, "match anything without messages"),
        ({"signature": {"symptoms": ["crash"]}}, "match anything without uses"),
        ({"signature": {"messages": ["error"]}}, "at least 8 characters"),
        ({"workaround": "def ("}, "workaround.py: line 1"),
        ({"workaround": "config.suppress_errors = True"}, "is no workaround"),
        ({"env": {"TORCHDYNAMO_SUPPRESS_ERRORS": "1"}}, "is no workaround"),
        ({"name": "Two Words"}, "cannot name an entry"),
    ],
)
def test_a_wrong_entry_is_named_with_its_cause(tmp_path, changes, complaint):
    write_entry(tmp_path, **changes)
    with pytest.raises(BadInputError, match=complaint):
        load_folder(tmp_path)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "No such file"),
        (b"a: [", "not valid YAML"),
        (b"\xff", "valid dictionary"),
        (b"[1]", "top level"),
    ],
)
def test_an_unreadable_description(tmp_path, content, complaint):
    path = write_entry(tmp_path) / "entry.yml"
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(BadInputError, match=complaint):
        load_folder(tmp_path)


def test_a_repository_comes_first_and_replaces_by_name(tmp_path):
    write_entry(tmp_path, "vmap-item")
    (tmp_path / "README.md").write_text("Not an entry.")
    settings = {"catalogue": tmp_path, "catalogue_url": "https://github.com/a/b/tree/1f/known/"}
    entries = load_catalogue(Config(workarounds=settings))
    assert entries[0].url == "https://github.com/a/b/tree/1f/known/vmap-item"
    assert len(entries) == len(ENTRIES)


def test_permalinks_come_from_the_runner_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = {
        "GITHUB_ACTION_REPOSITORY": "acme/bot",
        "GITHUB_ACTION_REF": "abc",
        "GITHUB_REPOSITORY": "acme/app",
        "GITHUB_SHA": "def",
        "GITHUB_WORKSPACE": str(tmp_path),
    }
    settings = WorkaroundSettings(catalogue=Path("known bugs"))
    assert bundled_url(settings, runner) == "https://github.com/acme/bot/tree/abc/repros"
    assert own_url(settings, runner) == "https://github.com/acme/app/tree/def/known%20bugs"
    assert own_url(WorkaroundSettings(catalogue=Path("../elsewhere")), runner) is None
    assert bundled_url(settings, runner | {"GITHUB_ACTION_REF": ""}) is None
    assert (bundled_url(settings, {}), own_url(settings, {})) == (None, None)
