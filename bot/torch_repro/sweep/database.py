"""Stores a sweep's records and attempts in SQLite, each write in a transaction."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from torch_repro.errors import BadInputError, ReproError
from torch_repro.inquiry.model import Attempt, Probe
from torch_repro.sweep.model import Record
from torch_repro.sweep.selecting import Shard
from torch_repro.validation import first_problem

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
PROBE = TypeAdapter(Probe)
KEY_FIELDS = ("candidate", "version", "repeat", "mode", "python")


@contextmanager
def open_database(folder: Path, *, create: bool = False) -> Iterator["Database"]:
    """Keeps other processes out until the block ends."""
    path = folder / FILE
    if not (create or path.is_file()):
        raise BadInputError(f"{folder} holds no sweep: there is no {FILE} in it")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInputError(f"cannot use {folder} as a folder: {error.strerror}") from error
    try:
        with closing(sqlite3.connect(path, timeout=0)) as connection:
            # The file may come from a job that ran strangers' code.
            connection.execute("PRAGMA trusted_schema = OFF")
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

    def keys(self) -> list[str]:
        """Those of the last source, with numbers in their order."""
        query = """SELECT key FROM reports WHERE listed
            ORDER BY rtrim(key, '0123456789'), length(key), key"""
        return [key for (key,) in self._connection.execute(query)]

    def record(self, key: str) -> Record:
        row = self._connection.execute("SELECT record FROM reports WHERE key = ?", [key]).fetchone()
        with self._validating(key):
            return Record.model_validate_json(row[0]) if row else Record(key=key)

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
                [(record.key, _name(probe)) for probe in forget],
            )

    def list_only(self, keys: Collection[str], shard: Shard) -> None:
        """The others are kept, for when a source lists them again."""
        with self._connection:
            self._connection.execute(
                "UPDATE reports SET listed = key IN (SELECT value FROM json_each(?))",
                [json.dumps(list(keys))],
            )
            self._connection.execute("DELETE FROM shard")
            self._connection.execute("INSERT INTO shard VALUES (?, ?)", (shard.index, shard.count))

    def shard(self) -> Shard:
        return Shard(*self._connection.execute("SELECT * FROM shard").fetchone() or ())

    def history(self, key: str) -> dict[Probe, Attempt]:
        query = "SELECT probe, attempt FROM attempts WHERE key = ? ORDER BY probe"
        with self._validating(key):
            return {
                PROBE.validate_json(probe): Attempt.model_validate_json(attempt)
                for probe, attempt in self._connection.execute(query, [key])
            }

    def add_attempt(self, key: str, probe: Probe, attempt: Attempt) -> None:
        with self._connection:
            row = (key, _name(probe), attempt.model_dump_json())
            self._connection.execute("REPLACE INTO attempts VALUES (?, ?, ?)", row)
            touch = "UPDATE reports SET updated = ? WHERE key = ?"
            self._connection.execute(touch, (time.time(), key))

    def posts(self) -> dict[str, tuple[str, float]]:
        """By key: the digest of what was last posted, and when."""
        rows = self._connection.execute("SELECT * FROM posts")
        return {key: (digest, when) for key, digest, when in rows}

    def add_post(self, key: str, digest: str) -> None:
        with self._connection:
            self._connection.execute(
                "REPLACE INTO posts VALUES (?, ?, ?)", (key, digest, time.time())
            )

    def take_from(self, other: "Database") -> None:
        """Copies the reports that the other lists, unless they are newer here."""
        here, there = self._connection, other._connection
        updated = dict(here.execute("SELECT key, updated FROM reports"))
        with here:
            for row in there.execute("SELECT * FROM reports WHERE listed"):
                key = row[0]
                if row[2] > updated.get(key, 0):
                    other.record(key)
                    attempts = there.execute("SELECT * FROM attempts WHERE key = ?", [key])
                    here.execute("REPLACE INTO reports VALUES (?, ?, ?, ?)", row)
                    here.execute("DELETE FROM attempts WHERE key = ?", [key])
                    here.executemany("INSERT INTO attempts VALUES (?, ?, ?)", attempts)
            here.executemany(
                """INSERT INTO posts VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE
                SET digest = excluded.digest, time = excluded.time WHERE excluded.time > time""",
                there.execute("SELECT * FROM posts"),
            )

    @contextmanager
    def _validating(self, key: str) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            problem = first_problem(error).message
            raise BadInputError(
                f"{self._path}: the entry for {key} is damaged: {problem}"
            ) from error


def _name(probe: Probe) -> str:
    """A field that came after schema 1 counts only where it is set, so stored keys stay valid."""
    given = PROBE.dump_python(probe, exclude_defaults=True)
    return json.dumps({name: getattr(probe, name) for name in KEY_FIELDS} | given)
