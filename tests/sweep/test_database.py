"""A damaged row costs only its own report."""

import sqlite3
from contextlib import closing

import pytest

from tests.comment.samples import BY_VERDICT
from tests.support.machine import Recorder
from tests.sweep.backlogs import attempts_in, issue, write
from torch_repro.sweep.database import open_database
from torch_repro.sweep.run import merge
from torch_repro.sweep.stored import Record

DAMAGE = ["''", "'{\"key\": '", "x'00ff'", "CAST(x'ff' AS TEXT)", "7", '\'{"key": "#2"}\'']


def change(folder, statements):
    with closing(sqlite3.connect(folder / "sweep.sqlite")) as database:
        database.executescript(statements)


def stored(folder):
    with open_database(folder, create=True) as database:
        for key in ("#1", "#2"):
            database.save(Record(key=key, finding=BY_VERDICT["fixed"], finished=True))
            database.add_post(key, "abc")
    return folder


@pytest.mark.parametrize("value", DAMAGE)
def test_a_damaged_entry_is_named_and_the_rest_is_merged(tmp_path, value, caplog):
    change(
        stored(tmp_path / "a"),
        f"""UPDATE reports SET record = {value}, updated = {value} WHERE key = '#1';
        UPDATE posts SET digest = {value}, time = {value};
        INSERT INTO shard VALUES ({value}, {value})""",
    )
    assert merge([tmp_path / "a"], tmp_path / "out", Recorder()) == {"error": 1, "fixed": 1}
    assert "the entry of '#1' is damaged" in caplog.text


@pytest.mark.parametrize("damaged", ["older", "newer"])
def test_in_a_merge_a_whole_entry_wins(tmp_path, damaged):
    older, newer = stored(tmp_path / "older"), stored(tmp_path / "newer")
    change(tmp_path / damaged, "UPDATE reports SET record = ''")
    assert merge([older], newer, Recorder()) == {"fixed": 2}


@pytest.mark.sandbox
def test_a_sweep_makes_again_only_what_was_damaged(tmp_path, flags, swept):
    backlog = write(tmp_path / "a.jsonl", [issue(n, "torch.bug('2.0.0')") for n in (1, 2, 3)])
    quick = (backlog, *flags, "--versions", "2.3.0", "--no-bisect")
    first = swept(*quick)
    change(
        first.out,
        """UPDATE reports SET record = 'null' WHERE key = '#1';
        UPDATE reports SET record = json_set(record, '$.finished', json('false')) WHERE key = '#2';
        UPDATE attempts SET attempt = '{' WHERE key = '#2'""",
    )
    second = swept(*quick)
    assert second.verdicts == first.verdicts
    assert {key for key, _ in attempts_in(second.log)} == {"#1", "#2"}
