"""Stores a sweep's records and attempts in SQLite, each write in a transaction."""

import json
import logging
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from pydantic import ValidationError

from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Probe
from torch_repro.model.privacy import changed_texts, hide_values, restore_values
from torch_repro.sweep.items import Shard
from torch_repro.sweep.stored import Record, attempt_in, attempt_text, probe_in, probe_text
from torch_repro.util.errors import BadInputError, ReproError, as_bad_input

FILE = "sweep.sqlite"
# Raise it only together with a migration from each earlier version.
VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE reports (
    key TEXT PRIMARY KEY, listed INTEGER NOT NULL, updated REAL NOT NULL, record TEXT NOT NULL
);
CREATE TABLE attempts (key TEXT, probe TEXT, attempt TEXT NOT NULL, PRIMARY KEY (key, probe));
CREATE TABLE posts (key TEXT PRIMARY KEY, digest TEXT NOT NULL, time REAL NOT NULL);
CREATE TABLE shard (number INTEGER NOT NULL, count INTEGER NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""
# The fields of an attempt that hold one of a few fixed words, and nothing that a script wrote.
FIXED_WORD_FIELDS = ("kind", "fault", "limit", "commit")
# SQLite keeps a value of any type in any column, so a damaged row may hold one.
POSTS = "SELECT CAST(key AS TEXT), CAST(digest AS TEXT), CAST(time AS REAL) FROM posts"
UPDATED = "SELECT key, CAST(updated AS REAL) FROM reports"

log = logging.getLogger(__name__)


@contextmanager
def open_database(folder: Path, *, create: bool = False) -> Iterator["Database"]:
    """Keeps other processes out until the block ends."""
    path = folder / FILE
    if not (create or path.is_file()):
        raise BadInputError(f"{folder} holds no sweep: there is no {FILE} in it")
    with as_bad_input(f"cannot use {folder} as a folder"):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0)) as connection:
            connection.text_factory = lambda text: text.decode(errors="replace")
            # The file may come from a job that ran strangers' code.
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("PRAGMA secure_delete = ON")
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            _prepare(connection, path)
            yield Database(connection, path)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise BadInputError(f"another command is using {folder}") from error
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise BadInputError(f"{path} is not the database of a sweep") from error
        raise ReproError(f"{path}: {error}") from error


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise BadInputError(f"{path} has schema {version}; upgrade torch-repro to open it")
    if version == 0 and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise BadInputError(f"{path} is not the database of a sweep")
    if version == 0:
        connection.executescript(SCHEMA)


class Database:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._path = connection, path
        self._damaged: set[str] = set()
        # The variables whose values no stored attempt may hold.
        self.private: Mapping[str, str] = {}

    def keys(self) -> list[str]:
        """Lists the keys of the last source, with numbers in their order."""
        query = """SELECT key FROM reports WHERE listed AND typeof(key) = 'text'
            ORDER BY rtrim(key, '0123456789'), length(key), key"""
        return [key for (key,) in self._connection.execute(query)]

    def record(self, key: str) -> Record:
        """A damaged record reads as an error, so the next sweep runs it again."""
        damaged = "its entry in the database is damaged; the next sweep runs it again"
        return self._intact_record(key) or Record(key=key, error=damaged)

    def _intact_record(self, key: str) -> Record | None:
        query = "SELECT CAST(record AS TEXT) FROM reports WHERE key = ?"
        if (row := self._connection.execute(query, [key]).fetchone()) is None:
            return Record(key=key)
        with suppress(ValidationError):
            if (record := Record.model_validate_json(row[0])).key == key:
                return record
        self._warn_of_damage(key, "the entry")
        return None

    def records(self) -> Iterator[Record]:
        return map(self.record, self.keys())

    def save(self, record: Record, forget: Iterable[Probe] = ()) -> None:
        with self._connection:
            self._connection.execute(
                "REPLACE INTO reports VALUES (?, 1, ?, ?)",
                (record.key, time.time(), record.model_dump_json()),
            )
            self._connection.executemany(
                "DELETE FROM attempts WHERE key = ? AND probe = ?",
                [(record.key, probe_text(probe)) for probe in forget],
            )

    def add_new(self, records: Iterable[Record]) -> None:
        """Adds the records with new keys. In a merge, any other record of them is newer."""
        with self._connection:
            self._connection.executemany(
                "INSERT OR IGNORE INTO reports VALUES (?, 1, 0, ?)",
                ((record.key, record.model_dump_json()) for record in records),
            )

    def list_only(self, keys: Collection[str], shard: Shard) -> None:
        """Marks these keys as listed. The others are kept, for when a source lists them again."""
        with self._connection:
            self._connection.execute(
                "UPDATE reports SET listed = ifnull(key IN (SELECT value FROM json_each(?)), 0)",
                [json.dumps(list(keys))],
            )
            self._connection.execute("DELETE FROM shard")
            self._connection.execute("INSERT INTO shard VALUES (?, ?)", (shard.index, shard.count))

    def shard(self) -> Shard:
        query = "SELECT * FROM shard WHERE typeof(count) = 'integer' AND count BETWEEN 1 AND 9999"
        return Shard(*self._connection.execute(query).fetchone() or ())

    def history(self, key: str) -> dict[Probe, Attempt]:
        """A damaged attempt is dropped, so that it is made again."""
        query = """SELECT rowid, CAST(probe AS TEXT), CAST(attempt AS TEXT) FROM attempts
            WHERE key = ? ORDER BY probe"""
        history = {}
        for row, probe, attempt in self._connection.execute(query, [key]).fetchall():
            try:
                stored = attempt_in(attempt)
                history[probe_in(probe)] = self._changed(stored, restore_values)
            except ValidationError:
                self._warn_of_damage(key, "an attempt")
                with self._connection:
                    self._connection.execute("DELETE FROM attempts WHERE rowid = ?", [row])
        return history

    def add_attempt(self, key: str, probe: Probe, attempt: Attempt) -> None:
        with self._connection:
            row = (key, probe_text(probe), attempt_text(self._changed(attempt, hide_values)))
            self._connection.execute("REPLACE INTO attempts VALUES (?, ?, ?)", row)
            touch = "UPDATE reports SET updated = ? WHERE key = ?"
            self._connection.execute(touch, (time.time(), key))

    def posts(self) -> dict[str, tuple[str, float]]:
        """Returns by key the digest of what was last posted, and when."""
        rows = self._connection.execute(POSTS)
        return {key: (digest, when) for key, digest, when in rows}

    def add_post(self, key: str, digest: str) -> None:
        with self._connection:
            self._connection.execute(
                "REPLACE INTO posts VALUES (?, ?, ?)", (key, digest, time.time())
            )

    def take_from(self, other: "Database") -> dict[str, str]:
        """Copies the reports that the other lists. A whole entry wins, and then the newer one.

        Gives the key that each has here, which is another one if its name was taken.
        """
        here, there, listed = self._connection, other._connection, other.keys()
        ours, theirs, taken = dict(here.execute(UPDATED)), dict(there.execute(UPDATED)), {}
        with here:
            for key in listed:
                record, names = other.record(key), chain([key], (f"{key} ({n})" for n in count(2)))
                new = next(
                    one
                    for one in names
                    if one not in ours or self.record(one).is_same_report(record)
                )
                offered, taken[key] = (other._intact_record(key) is not None, theirs[key]), new
                if new not in ours or offered > (self._intact_record(new) is not None, ours[new]):
                    stored = record.but(key=new).model_dump_json()
                    query = "SELECT ?, probe, attempt FROM attempts WHERE key = ?"
                    row = (new, theirs[key], stored if offered[0] else "")
                    here.execute("REPLACE INTO reports VALUES (?, 1, ?, ?)", row)
                    here.execute("DELETE FROM attempts WHERE key = ?", [new])
                    here.executemany(
                        "INSERT INTO attempts VALUES (?, ?, ?)", there.execute(query, [new, key])
                    )
                    ours[new] = theirs[key]
            here.executemany(
                """INSERT INTO posts VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE
                SET digest = excluded.digest, time = excluded.time WHERE excluded.time > time""",
                there.execute(POSTS),
            )
        return taken

    def _changed(
        self, attempt: Attempt, change: Callable[[str, Mapping[str, str]], str]
    ) -> Attempt:
        def changed(key: str, text: str) -> str:
            return change(text, self.private) if key not in FIXED_WORD_FIELDS else text

        return changed_texts(attempt, changed) if self.private else attempt

    def _warn_of_damage(self, key: str, what: str) -> None:
        if key not in self._damaged:
            self._damaged.add(key)
            log.warning("warning: %s: %s of %r is damaged", self._path, what, key)
