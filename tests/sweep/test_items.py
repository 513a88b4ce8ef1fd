import io
import json
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from tests.sweep.backlogs import issue
from torch_repro.cli.app import app
from torch_repro.github.backlog import Filters
from torch_repro.sweep.database import open_database
from torch_repro.sweep.items import Shard, read_items
from torch_repro.sweep.outputs import write_outputs
from torch_repro.sweep.stored import Record
from torch_repro.util.errors import BadInputError


def items_of(tmp_path, content):
    (tmp_path / "issues.jsonl").write_bytes(content)
    return read_items(tmp_path / "issues.jsonl", tmp_path / "out")


def lines(*issues, end="\n"):
    return end.join(json.dumps(one, ensure_ascii=False) for one in issues).encode()


def test_a_file_as_windows_saves_it_reads_like_a_clean_one(tmp_path):
    issues = issue(1, "# \u2028 é"), issue(2, "x")
    saved = b"\xef\xbb\xbf" + lines(*issues, end="\r\n\r\n") + b"\r\n"
    assert items_of(tmp_path, saved) == items_of(tmp_path, lines(*issues))


def test_keys_and_what_is_left_out(tmp_path):
    content = lines(
        issue(1, "old"),
        issue(2, "x", pull_request={}),
        issue(3, "x", html_url="https://github.com/acme/widgets/issues/3"),
        {"body": "no number"},
        issue(1, "new", html_url="javascript:alert(1)"),
    )
    items = items_of(tmp_path, content + b'\n{"body": "\xff')
    assert [item.key for item in items] == ["#1", "acme/widgets#3", "line 4", "line 6"]
    assert ("new" in items[0].report.body, items[0].url) == (True, None)
    assert "line 6 is not a GitHub issue" in items[3].report


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        (Filters(), "123"),
        (Filters(state="open"), "13"),
        (Filters(labels=("Oncall: PT2",)), "12"),
        (Filters(labels=("oncall: pt2", "bug")), "2"),
        (Filters(since=date(2024, 2, 1)), "2"),
        (Filters(until=date(2024, 2, 1)), "12"),
    ],
)
def test_filters(tmp_path, filters, kept):
    content = lines(
        issue(1, "", labels=[{"name": "oncall: pt2"}], created_at="2024-01-31T23:00:00Z"),
        issue(2, "", labels=["oncall: pt2", "bug"], created_at="2024-02-01", state="CLOSED"),
        issue(3, ""),
    )
    assert "".join(one.key[1] for one in items_of(tmp_path, content) if one.passes(filters)) == kept


def test_shards_split_evenly_and_always_alike():
    keys = [f"pytorch/pytorch#{number}" for number in range(0, 4000, 4)]
    parts = [list(filter(Shard(index, 4).holds, keys)) for index in (1, 2, 3, 4)]
    assert sorted(key for part in parts for key in part) == sorted(keys)
    assert all(200 < len(part) < 300 for part in parts)
    assert [Shard(1, 2).holds(f"#{number}") for number in range(1, 5)] == [True, True, True, False]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sweep absent.jsonl --out o", "no file or folder"),
        ("sweep data/absent.jsonl --out o", "no file or folder"),
        ("sweep data/absent --out o", "no file or folder"),
        ("sweep empty --out o", "holds no .md"),
        ("sweep prose.jsonl --out o", "line 1 is not a GitHub issue"),
        ("sweep cut.json --out o", "cut.json is not a GitHub issue: Invalid JSON"),
        ("merge empty --out prose.jsonl", "cannot use prose.jsonl as a folder"),
        ("sweep empty --out o --shard 0/2", "i from 1 to n"),
        ("sweep empty --out o --since yesterday", "--since: 'yesterday' is not a day"),
        ("sweep empty --out o --since 2025-01-01 --until 2024-01-01", "is after --until"),
        ("sweep empty --out o --post", "--post needs a repository"),
        ("merge empty --out o", "empty holds no sweep"),
        ("merge newer --out o", "has schema 2; upgrade"),
        ("merge other --out o", "is not the database of a sweep"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for folder in ("empty", "newer", "other"):
        Path(folder).mkdir()
    for name in ("prose.jsonl", "other/sweep.sqlite"):
        Path(name).write_text("Dear maintainers, " * 100)
    Path("cut.json").write_text(json.dumps([issue(1, ""), issue(2, "")], indent=2)[:-9])
    with closing(sqlite3.connect("newer/sweep.sqlite")) as newer:
        newer.execute("PRAGMA user_version = 2")
    with pytest.raises(BadInputError, match=cause):
        app(arguments.split(), standalone_mode=False)


@pytest.mark.parametrize(
    ("content", "more", "cause"),
    [
        (b"", "", "holds no issue"),
        (b"[]\n", "", "holds no issue"),
        (b"[][]", "", "holds no issue"),
        (lines(issue(2, "", pull_request={})), "", "holds no issue"),
        (lines(issue(2, "")), "--label misspelt", "were left as they are"),
    ],
)
def test_an_empty_export_leaves_the_results_alone(tmp_path, monkeypatch, content, more, cause):
    monkeypatch.chdir(tmp_path)
    with open_database(Path("o"), create=True) as database:
        database.save(Record(key="#1"))
        write_outputs(database, Path("o"))
    page = Path("o/index.html").read_text()
    Path("a.json").write_bytes(content)
    with pytest.raises(BadInputError, match=cause):
        app(f"sweep a.json --out o {more}".split(), standalone_mode=False)
    with open_database(Path("o")) as database:
        assert (database.keys(), Path("o/index.html").read_text()) == (["#1"], page)


def as_gh_lists(number):
    address = f"https://github.com/acme/widgets/issues/{number}"
    about = {"state": "OPEN", "createdAt": "2024-02-01T00:00:00Z", "labels": [{"name": "bug"}]}
    return issue(number, "x", url=address, comments=[{"body": "Me too"}], **about)


ONE, TWO = as_gh_lists(1), as_gh_lists(2)
EXPORTS = {
    "gh issue list": json.dumps([ONE, TWO]),
    "through jq": json.dumps([ONE, TWO], indent=2),
    "gh api --paginate": json.dumps([ONE]) + json.dumps([TWO]),
    "gh api --paginate --slurp": json.dumps([[ONE], [TWO]]),
    "jq '.[]'": "\n".join(json.dumps(one, indent=2) for one in (ONE, TWO)),
}


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
def test_lists_are_read_from_a_file_and_from_standard_input(tmp_path, monkeypatch, text):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    items = items_of(tmp_path, text.encode())
    assert items == read_items(Path("-"), tmp_path)
    assert [
        (one.key, one.labels, one.report.created, len(one.report.replies)) for one in items
    ] == [(f"acme/widgets#{number}", ("bug",), date(2024, 2, 1), 1) for number in (1, 2)]


def test_no_file_is_opened_after_the_deadline(tmp_path):
    (tmp_path / "a.md").write_text("It fails.")
    assert [(one.key, one.is_unread) for one in read_items(tmp_path, tmp_path / "o", 0)] == [
        ("a.md", True)
    ]
