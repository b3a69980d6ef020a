"""One way to query SQLite and PostgreSQL. Both connect, and migrate, at their first use."""

import asyncio
import logging
import os
import re
import sqlite3
import ssl
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec

from watchbill_canary.clients.stores import dsn
from watchbill_canary.history import schema
from watchbill_canary.history.schema import Unavailable
from watchbill_canary.probe import drivers

log = logging.getLogger(__name__)

R = TypeVar("R")

_READERS = 4
_CACHE_KIB = 256
_CONNECT_SECONDS = 5
_QUERY_SECONDS = 30
_CLOSE_SECONDS = 1
_ROWS_AT_ONCE = 32
_MIGRATION_LOCK = 0x7761746368
_ANY = re.compile(r"= ANY\((\$\d+)\)")


class Batch(NamedTuple):
    """A statement to run for each row. It has `$1` and so on, or `VALUES (...)` for them all."""

    sql: str
    rows: Sequence[Sequence[Any]]


class Database(Protocol):
    """`read` and `write` raise Unavailable."""

    replacements: int
    """How often its file has vanished, so that it has started afresh."""

    async def read(self, sql: str, *arguments: Any) -> list[Any]:
        """`= ANY($1)` takes a list. Values in the text would flood the caches of statements."""

    async def write(self, *batches: Batch) -> None:
        """In one transaction."""

    async def close(self) -> None: ...


def default_path() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state, "watchbill", "canary.db")


def at(location: str) -> Database:
    """Raises ValueError, which never repeats the location: it may hold a password."""
    if location.startswith(("postgres://", "postgresql://")):
        try:
            for host in urlsplit(location).netloc.rpartition("@")[2].split(","):
                _ = urlsplit(f"//{host}").port
        except ValueError:
            raise ValueError("the URL is malformed; is its password percent-encoded?") from None
        return Postgres(location)
    if "://" in location or "password=" in location or location == ":memory:":
        raise ValueError("expected the path of a SQLite file, or a postgres:// URL")
    return Sqlite(Path(location).expanduser() if location else default_path())


class Sqlite:
    """Works in threads. With a write-ahead log, readers and the writer do not wait in turn."""

    def __init__(self, path: Path) -> None:
        self._path, self._log = path, Path(f"{path.resolve()}-wal")
        self._writer, self._readers = ThreadPoolExecutor(1), ThreadPoolExecutor(_READERS)
        self._connections: dict[int, tuple[sqlite3.Connection, threading.Lock]] = {}
        """One for each thread, and a lock that is held while it is in use."""
        self._files: list[tuple[int, int] | None] = []
        self.replacements = 0
        self._opening = threading.Lock()

    async def read(self, sql: str, *arguments: Any) -> list[Any]:
        sql = _ANY.sub(r"IN (SELECT value FROM json_each(\1))", sql).replace("$", "?")
        bound = [msgspec.json.encode(it).decode() if type(it) is list else it for it in arguments]
        return await self._run(self._readers, lambda db: db.execute(sql, bound).fetchall())

    async def write(self, *batches: Batch) -> None:
        def transaction(db: sqlite3.Connection) -> None:
            with db:
                db.execute("BEGIN IMMEDIATE")
                for batch in batches:
                    _execute(db, batch)

        await self._run(self._writer, transaction)

    async def close(self) -> None:
        def close() -> None:
            self._writer.shutdown()
            self._readers.shutdown(cancel_futures=True)
            self._close_connections()

        await asyncio.to_thread(close)

    async def _run(self, threads: ThreadPoolExecutor, work: Callable[[sqlite3.Connection], R]) -> R:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(_QUERY_SECONDS):
                return await loop.run_in_executor(threads, self._with_connection, work)
        except (sqlite3.Error, OSError) as error:
            raise Unavailable(f"{self._path}: {str(error) or 'timed out'}") from None

    def _with_connection(self, work: Callable[[sqlite3.Connection], R]) -> R:
        with self._opening:
            # SQLite would go on writing to a file that has been removed, and report no error.
            if self._connections and self._files != self._identities():
                log.warning("%s was removed or replaced, and is opened afresh", self._path)
                self._close_connections()
                self.replacements += 1
            if (thread := threading.get_ident()) not in self._connections:
                self._connections[thread] = self._open(), threading.Lock()
                self._files = self._identities()
            connection, in_use = self._connections[thread]
            in_use.acquire()
        try:
            return work(connection)
        finally:
            in_use.release()

    def _identities(self) -> list[tuple[int, int] | None]:
        """Of the file and of its write-ahead log."""
        found: list[tuple[int, int] | None] = []
        for path in (self._path, self._log):
            try:
                info = path.stat()
                found.append((info.st_dev, info.st_ino))
            except FileNotFoundError:
                found.append(None)
        return found

    def _close_connections(self) -> None:
        while self._connections:
            _, (connection, in_use) = self._connections.popitem()
            with in_use:
                connection.close()

    def _open(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(0o660)
        db = sqlite3.connect(
            self._path, timeout=_CONNECT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            _use_write_ahead_log(db)
            # A commit then survives the process's death. A power cut may undo it, but not corrupt.
            db.execute("PRAGMA synchronous = NORMAL")
            # The kernel caches the file. A larger cache of our own fills for hours, like a leak.
            db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
            db.execute("PRAGMA wal_autocheckpoint = 8192")
            db.execute("PRAGMA journal_size_limit = 67108864")
            if not self._connections:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    db.execute(schema.VERSIONS)
                    [(version,)] = db.execute(schema.VERSION)
                    for statement in schema.pending(version, "WITHOUT ROWID"):
                        db.execute(statement)
        except BaseException:
            db.close()
            raise
        return db


def _execute(db: sqlite3.Connection, batch: Batch) -> None:
    if "(...)" not in batch.sql:
        db.executemany(batch.sql.replace("$", "?"), batch.rows)
        return
    # Each statement hands the interpreter's lock to the event loop and back, so use few.
    for start in range(0, len(batch.rows), _ROWS_AT_ONCE):
        rows = batch.rows[start : start + _ROWS_AT_ONCE]
        values = ",".join([f"({','.join('?' * len(rows[0]))})"] * len(rows))
        db.execute(batch.sql.replace("(...)", values), list(chain.from_iterable(rows)))


class Postgres:
    replacements = 0

    def __init__(self, url: str) -> None:
        base, _, query = url.partition("?")
        options = dict(parse_qsl(query))
        if options.keys() & {"sslrootcert", "channel_binding"}:
            options["sslmode"] = dsn.postgres_ssl_mode(options)
        if options.get("sslrootcert") == "system":
            options["sslrootcert"] = ssl.get_default_verify_paths().cafile or "system"
        kept = {k: v for k, v in options.items() if not dsn.POSTGRES_TUNING.fullmatch(k)}
        self._url = f"{base}?{urlencode(kept)}"
        self._pool: Any = None
        self._migrated = False

    async def read(self, sql: str, *arguments: Any) -> list[Any]:
        async with self._connection() as db:
            return list(await db.fetch(sql, *arguments))

    async def write(self, *batches: Batch) -> None:
        async with self._connection() as db, db.transaction():
            for sql, rows in batches:
                if rows:
                    values = ",".join(f"${n + 1}" for n in range(len(rows[0])))
                    await db.executemany(sql.replace("(...)", f"({values})"), rows)

    async def close(self) -> None:
        """A cancelled query still hands its connection back, and logs an error if cut short."""
        if self._pool is not None:
            with suppress(Exception):  # after any failure, the pool drops its connections
                await asyncio.wait_for(self._pool.close(), _CLOSE_SECONDS)

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Any]:
        await drivers.load("asyncpg")
        import asyncpg  # type: ignore[import-untyped]

        errors = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
        try:
            if self._pool is None:
                self._pool = asyncpg.create_pool(
                    self._url,
                    min_size=0,
                    max_size=_READERS + 4,
                    timeout=_CONNECT_SECONDS,
                    command_timeout=_QUERY_SECONDS,
                    reset=lambda _: asyncio.sleep(0),  # we leave nothing in a session to reset
                )
            async with (await self._pool).acquire(timeout=_CONNECT_SECONDS) as db:
                if not self._migrated:
                    await _migrate(db)
                    self._migrated = True
                yield db
        except (*errors, OSError, ValueError) as error:
            raise Unavailable(f"PostgreSQL: {str(error) or 'timed out'}") from None


async def _migrate(db: Any) -> None:
    async with db.transaction():
        await db.execute(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        await db.execute(schema.VERSIONS)
        added = await db.fetchval(f"SELECT to_regclass('{schema.LAST_ADDITION}') IS NOT NULL")
        for statement in schema.pending(await db.fetchval(schema.VERSION), "", added=added):
            await db.execute(statement)


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """Unlike other statements, this one fails at once if another process makes the same switch."""
    deadline = time.monotonic() + _CONNECT_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
