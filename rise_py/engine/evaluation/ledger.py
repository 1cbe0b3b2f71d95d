"""The SQLite file behind a store or a checkpoint. docs/file-format.md describes its tables."""

import contextlib
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rise_py.common.files import FilePath, SavedFileError, as_path
from rise_py.common.types import Seed
from rise_py.engine.evaluation.identity import Identity, differences, without_state

VERSION = 1
_APPLICATION = int.from_bytes(b"RISE")
_SYNC_SECONDS = 2.0
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS about (key TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS evaluations (x BLOB, y BLOB, cause INTEGER, detail TEXT, timeout REAL);
CREATE TABLE IF NOT EXISTS journal (chain INTEGER, rows BLOB);
CREATE TABLE IF NOT EXISTS draws (chain INTEGER, first INTEGER, rows BLOB, UNIQUE (chain, first));
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_PURPOSES = {"store": "a store of evaluations", "checkpoint": "a checkpoint"}
# What the stored numbers mean. No word of the user's can make another of these the same.
_BINDING = ("names", "bounds", "priors", "design_priors", "sampler", "thinning", "nchain")


class Ledger:
    """Each statement is safe from the end of the process at once, and from that of the machine within seconds.

    Without a `purpose` the file must exist, and may have either.
    """

    def __init__(self, file: FilePath, purpose: str | None = None) -> None:
        self.path = path = as_path(file, purpose or "the file", must_exist=purpose is None)
        size = path.stat().st_size if path.exists() else 0
        if size and not is_ledger(path):
            raise SavedFileError(f"{path} exists and is not {_PURPOSES.get(purpose or '', 'a store')}; use a new name")
        is_settled = not Path(f"{path}-wal").exists()
        with self._explained():
            self._connection = sqlite3.connect(path, timeout=30, isolation_level=None)
        self._synced, self._has_run = time.monotonic(), False
        self._identify: Callable[[], Identity] | None = None
        try:
            self._open(purpose, size if is_settled else 0)
        except BaseException:
            self._connection.close()
            raise

    def _open(self, purpose: str | None, size: int) -> None:
        if self._one("PRAGMA quick_check(1)") != "ok" or size % self._one("PRAGMA page_size"):
            raise SavedFileError(f"{self.path} is cut off or damaged; restore a copy, or use a new name")
        is_new = not self._one("SELECT count(*) FROM sqlite_master")
        if (is_new and not purpose) or (not is_new and self._one("PRAGMA application_id") != _APPLICATION):
            raise SavedFileError(f"{self.path} is a database, but not one of rise_py's; use a new name")
        if self._one("PRAGMA user_version") > VERSION:
            raise SavedFileError(f"{self.path} was written by a later release; upgrade rise_py")
        self.execute("PRAGMA synchronous = NORMAL")
        if is_new:
            self.execute("PRAGMA journal_mode = WAL")
            with self._explained():
                self._connection.executescript(_SCHEMA)
        self.purpose = self.setdefault("purpose", purpose) if purpose else self["purpose"]
        if purpose not in (None, self.purpose):
            raise SavedFileError(f"{self.path} is {_PURPOSES[self.purpose]}; give the {purpose} a file of its own")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.IntegrityError:
            raise SavedFileError(f"another run is writing to {self.path}; give each its own file") from None
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot use {self.path}: {error}. What it held before is kept") from None
        except sqlite3.DatabaseError:
            raise SavedFileError(f"{self.path} is cut off or damaged; restore a copy, or use a new name") from None

    def execute(self, statement: str, *values: Any) -> list[Any]:
        with self._explained():
            return self._connection.execute(statement, values).fetchall()

    def each(self, query: str, *values: Any) -> Iterator[Any]:
        with self._explained():
            yield from self._connection.execute(query, values)

    def _one(self, query: str, *values: Any) -> Any:
        return next((row[0] for row in self.execute(query, *values)), None)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def sync(self) -> None:
        """Wait for the disk now and then. To do so after each write would take longer than a quick target."""
        if time.monotonic() > self._synced + _SYNC_SECONDS:
            self.execute("PRAGMA wal_checkpoint")
            self._synced = time.monotonic()

    def after_evaluations(self) -> None:
        """Call when some have been written."""
        if not self._has_run:
            self._has_run = True
            self._note_state()
        self.sync()

    def __getitem__(self, key: str) -> Any:
        return self._one("SELECT value FROM about WHERE key = ?", key)

    def __setitem__(self, key: str, value: Any) -> None:
        self.execute("INSERT OR REPLACE INTO about VALUES (?, ?)", key, value)

    def setdefault(self, key: str, value: Any) -> Any:
        if self[key] is None:
            self.execute("INSERT OR IGNORE INTO about VALUES (?, ?)", key, value)
        return self[key]

    @property
    def identity(self) -> Identity:
        return json.loads(self["identity"] or "{}")

    def claim(self, identify: Callable[[], Identity]) -> bool:
        """Refuse work that differs from what the file holds. Returns whether it holds none yet."""
        current = identify()
        with self.transaction():
            work = ("evaluations", "journal", "about WHERE key LIKE 'state %'")
            is_empty = not any(self._one(f"SELECT 1 FROM {rows} LIMIT 1") for rows in work)
            recorded = {} if is_empty else self.identity
            if found := differences(recorded, current):
                is_binding = differences({part: recorded[part] for part in _BINDING if part in recorded}, current)
                remedy = "" if is_binding else f". If the values are the same, call forget_target({str(self.path)!r})"
                raise SavedFileError(f"{self.path} was made with {found}. It is left as it is; use a new name{remedy}")
            if "target" not in recorded:
                self["identity"] = json.dumps(current)
        self._identify, self._before = identify, current
        return is_empty

    def _note_state(self) -> None:
        """The target has run since `claim`."""
        if self._identify is not None:
            recorded = self.identity
            if (kept := without_state(recorded, self._before, self._identify())) != recorded:
                self["identity"] = json.dumps(kept)

    def close(self) -> None:
        with contextlib.closing(self._connection), contextlib.suppress(OSError):
            self._note_state()


def is_ledger(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(16)
    return bool(start) and b"SQLite format 3\0".startswith(start)


def seed_for(store: FilePath | None, rng: Seed, purpose: str = "store") -> Seed:
    """`rng` or, without one, a seed that `store` keeps, so that a repeated call asks for the same points."""
    if store is None or rng is not None:
        return rng
    with contextlib.closing(Ledger(store, purpose)) as ledger:
        return ledger.setdefault("seed", int.from_bytes(os.urandom(7)))


def forget_target(file: FilePath) -> None:
    """Let a store or a checkpoint take the next target as its own, after an edit that changes no value."""
    with contextlib.closing(Ledger(file)) as ledger:
        ledger["identity"] = json.dumps({part: digest for part, digest in ledger.identity.items() if part in _BINDING})


def as_blob(numbers: Any) -> bytes:
    return np.asarray(numbers, "<f8").tobytes()


def from_blob(blob: bytes) -> Any:
    return np.frombuffer(blob, "<f8").astype(float)
