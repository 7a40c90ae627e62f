"""Connections, and transactions on them that make few round trips.

Statements travel in trips: all that are waiting go out at once, and are answered at once. One whose answer
nobody needs, such as BEGIN, waits for the next that is needed.

A pooler may give each transaction to another server process. So behind one, nothing outlives a transaction:
settings are made again in each, and no statement is prepared.
"""

import re
import selectors
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple, TypeVar

import numpy as np
import psycopg
from psycopg import errors
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from mossbook.core.errors import StoreError
from mossbook.store.index import Integers
from mossbook.store.postgres.address import Address
from mossbook.store.postgres.schema import SCHEMA
from mossbook.store.sql import EACH, Row

T = TypeVar("T")

_PLACEHOLDER = re.compile(r"\?([0-9]*)")
_INDEX_HINT = re.compile(r"\+(?=[a-z])")
FETCHED = 200  # rows of a stream
_INSERTED = 8  # rows; more are worth the trips that COPY takes
_ARRAY_HEADER = 20
_ARRAY_ITEM = np.dtype([("size", ">i4"), ("value", ">i8")])
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # neither needs setting up

MOST_CONNECTIONS = 16
_MOST_PREPARED = 200
_LEAST_WAIT = 5.0
_IDLE_SECONDS = 600

# Every statement is written for an index. Statistics lag behind a growing store, and a plan that was
# kept from when a table was small would otherwise read all of it.
_SETTINGS = {
    **dict.fromkeys(("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit"), "'off'"),
    "random_page_cost": "'1.1'",
    "max_parallel_workers_per_gather": "'0'",
    "hnsw.iterative_scan": "'relaxed_order'",
    "hnsw.ef_search": "'100'",
    "hnsw.scan_mem_multiplier": "'4'",
    "synchronous_commit": "coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on')",
    "search_path": f"""concat_ws(', ', '{SCHEMA}',
        (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector'))""",
}
# Planning costs more than most reads do. A writer's statements, which may be large, are left to the planner.
_KEPT_PLANS = {"plan_cache_mode": "'force_generic_plan'"}
_KEEPALIVES = {"tcp_keepalives_idle": "'15'", "tcp_keepalives_interval": "'5'", "tcp_keepalives_count": "'3'"}


def setting(values: dict[str, str], *, is_local: bool = True) -> str:
    """The statement that gives settings the values of these expressions."""
    return "SELECT " + ", ".join(f"set_config('{name}', {each}, {is_local})" for name, each in values.items())


def waiting(seconds: float) -> dict[str, str]:
    """How long a statement waits for a lock. To PostgreSQL, 0 means for ever."""
    return {"lock_timeout": f"'{max(1, int(seconds * 1000))}'"}


WHOLE_TABLES = setting(dict.fromkeys(("enable_seqscan", "enable_hashjoin", "enable_mergejoin"), "'on'"))
SEARCH_PATH = setting({"search_path": _SETTINGS["search_path"]})


class Statement(NamedTuple):
    sql: str
    values: tuple[Any, ...] = ()
    replan: bool = False  # make the plan for these values: the best one for a filter depends on them
    refusal: str = ""  # what it means when the statement divides by zero


def statement(sql: str, *bindings: Any, replan: bool = False) -> Statement:
    return Statement(sql, tuple(map(_bound, bindings)), replan)


READING = Statement("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", replan=True)
# Each statement sees what was committed before it, so locks come first and reads after.
WRITING = Statement("BEGIN ISOLATION LEVEL READ COMMITTED", replan=True)
_COMMIT = Statement("COMMIT", replan=True)
_ANY_PLAN = Statement(setting({"plan_cache_mode": "'auto'"}))
_KEPT_PLAN = Statement(setting(_KEPT_PLANS))


class _Wire:
    """One connection. The driver's own pipeline would write to the socket once for each statement."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.driver = address.connect()
        self.each_time: list[Statement] = []  # what every transaction begins with
        self.lacks_pgvector = False
        self.returned_at = 0.0
        self._values = Transformer(self.driver)
        self._prepared: dict[tuple[str, object], bytes] = {}
        self._names = count()

    def configure(self, lock_timeout: float) -> None:
        """A pooler greets its client with a process number that it made up, which gives it away."""
        settings = _SETTINGS | waiting(lock_timeout)
        lasting = (
            f"{setting(settings | _KEPT_PLANS | _KEEPALIVES, is_local=False)} WHERE pg_backend_pid() = ?"
        )
        asked = [statement(lasting, self.driver.pgconn.backend_pid, replan=True)]
        [made] = self.attempt(lambda: self._trip(asked))
        self.lacks_pgvector = any(SCHEMA in values for values in made)
        self.each_time = [] if made else [Statement(setting(settings))]

    def attempt(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except (psycopg.Error, UnicodeError) as error:
            failure = self.address.explain(error, is_lost=self.driver.closed)
        raise failure

    def trip(self, statements: Sequence[Statement], *, keeps_plans: bool = False) -> list[list[Row]]:
        if self.each_time or not keeps_plans or not any(each.replan and each.values for each in statements):
            return self.attempt(lambda: self._trip(statements))
        sent, places = list[Statement](), []
        for each in statements:
            is_planned = bool(each.replan and each.values)
            places.append(len(sent) + is_planned)
            sent += [_ANY_PLAN, each, _KEPT_PLAN] if is_planned else [each]
        answers = self.attempt(lambda: self._trip(sent))
        return [answers[each] for each in places]

    def _trip(self, statements: Sequence[Statement]) -> list[list[Row]]:
        dumped = [self._dumped(each) for each in statements]
        try:
            steps = self._send(statements, dumped)
            results = self._results()
        except BaseException:  # answers may still be on their way
            self.driver.close()
            raise
        answers = []
        for step, result in zip(steps, results, strict=True):
            if result.status == ExecStatus.FATAL_ERROR:
                error = errors.error_from_result(result)
                if isinstance(step, Statement) and step.refusal and isinstance(error, errors.DivisionByZero):
                    raise self.address.failure(step.refusal)
                raise error
            if isinstance(step, Statement):
                answers.append(self._rows(result))
            elif step:
                self._prepared.update(step)
        return answers

    def _dumped(self, each: Statement) -> tuple[Any, Any, Any]:
        if not each.values:
            return None, None, None
        values = [list(value) if isinstance(value, tuple) else value for value in each.values]
        dumped = self._values.dump_sequence(values, [PyFormat.AUTO] * len(values))
        return dumped, self._values.types, self._values.formats

    def _send(self, statements: Sequence[Statement], dumped: list[tuple[Any, Any, Any]]) -> list[Any]:
        """For each result to come: its statement, or else the names that are prepared once it has come."""
        wire, steps, named = self.driver.pgconn, list[Any](), dict[tuple[str, object], bytes]()
        wire.enter_pipeline_mode()
        for each, (values, types, formats) in zip(statements, dumped, strict=True):
            if each.replan or self.each_time:
                wire.send_query_params(_translated(each.sql), values, types, formats, result_format=1)
            else:
                if not (name := self._prepared.get(key := (each.sql, types)) or named.get(key)):
                    name = named[key] = b"s%d" % next(self._names)
                    wire.send_prepare(name, _translated(each.sql), types)
                    steps.append({key: name})
                wire.send_query_prepared(name, values, formats, result_format=1)
            steps.append(each)
        if len(self._prepared) > _MOST_PREPARED and statements[-1] is _COMMIT:
            wire.send_query_params(b"DEALLOCATE ALL", None)
            self._prepared.clear()
            steps = [each if isinstance(each, Statement) else None for each in (*steps, None)]
        wire.pipeline_sync()
        return steps

    def _results(self) -> list[PGresult]:
        wire, results = self.driver.pgconn, list[PGresult]()
        while wire.flush():
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE)
        while True:
            while wire.is_busy():
                self._wait(selectors.EVENT_READ)
            if (result := wire.get_result()) is None:
                if self.driver.closed:
                    raise psycopg.OperationalError
            elif result.status == ExecStatus.PIPELINE_SYNC:
                wire.exit_pipeline_mode()
                return results
            else:
                results.append(result)

    def _wait(self, events: int) -> None:
        with _Selector() as selector:
            selector.register(self.driver.pgconn.socket, events)
            selector.select(1)  # or on Windows, Ctrl-C would go unheard
        self.driver.pgconn.consume_input()

    def _rows(self, result: PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        self._values.set_pgresult(result)
        try:
            return self._values.load_rows(0, result.ntuples, tuple)
        finally:
            self._values.set_pgresult(None)


class Connections:
    """A failure to connect reaches the caller at once, and the next caller tries again."""

    def __init__(self, address: Address, lock_timeout: float) -> None:
        self.address, self.lock_timeout = address, lock_timeout
        self._idle: list[_Wire] = []  # the latest last
        self._room = threading.BoundedSemaphore(MOST_CONNECTIONS)
        self.close = weakref.finalize(self, _close, self._idle)

    def take(self) -> _Wire:
        if not self.close.alive:
            raise self.address.failure("was closed. Open it again.")
        if not self._room.acquire(timeout=max(self.lock_timeout, _LEAST_WAIT)):
            raise self.address.failure(f"is busy: all {MOST_CONNECTIONS} connections are in use. Try again.")
        with suppress(IndexError):
            return self._idle.pop()
        wire = None
        try:
            wire = _Wire(self.address)
            wire.configure(self.lock_timeout)
        except BaseException:
            if wire:
                wire.driver.close()
            self._room.release()
            raise
        return wire

    def take_back(self, wire: _Wire) -> None:
        try:
            if not wire.driver.closed and wire.driver.pgconn.transaction_status != TransactionStatus.IDLE:
                with suppress(StoreError):
                    wire.trip([Statement("ROLLBACK", replan=True)])
            wire.returned_at = time.monotonic()
            if wire.driver.closed:
                self.drop_idle()  # whatever ended it has probably ended them
            else:
                self._idle.append(wire)
            with suppress(IndexError):
                if wire.returned_at - self._idle[0].returned_at > _IDLE_SECONDS:
                    self._idle.pop(0).driver.close()
            if not self.close.alive:
                self.drop_idle()
        finally:
            self._room.release()

    def find_pgvector(self) -> None:
        """The first connection may have been made before it was enabled."""
        wire = self.take()
        try:
            if wire.lacks_pgvector:
                wire.configure(self.lock_timeout)
        finally:
            self.take_back(wire)

    def drop_idle(self) -> None:
        _close(self._idle)


def _close(idle: list[_Wire]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop().driver.close()


class Connection:
    """A transaction, or without `begin`, one for each trip. It holds a connection from its first trip on."""

    def __init__(self, connections: Connections, begin: Statement | None = None) -> None:
        self.address, self._connections, self._begin = connections.address, connections, begin
        self._wire: _Wire | None = None
        self._waiting: list[Statement] = [begin] if begin else []
        self._keeps_plans = begin is READING
        self._is_fresh = True  # nothing of it has reached the server
        self._has_ended = self.has_failed = False
        self._promised: dict[int, list[Row]] = {}  # by place among those waiting
        self._streams = count()

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def follow(self, reading: "Connection") -> None:
        """Take over the connection of a transaction that only read, and end that on the first trip."""
        self._wire, reading._wire = reading._wire, None
        self._waiting[:0] = [_COMMIT] if self._wire else []

    def send(self, sql: str, *bindings: Any, replan: bool = False) -> None:
        """With the next trip, which is also where it would fail."""
        self._waiting.append(statement(sql, *bindings, replan=replan))

    def later(self, sql: str, *bindings: Any) -> list[Row]:
        """Its rows, once the next trip has filled them in."""
        promised = self._promised[len(self._waiting)] = []
        self.send(sql, *bindings)
        return promised

    def require(self, condition: str, *bindings: Any, otherwise: str) -> None:
        """Fail the transaction on its next trip, unless this holds."""
        self._waiting.append(
            statement(f"SELECT 1 / ({condition})::int", *bindings)._replace(refusal=otherwise)
        )

    def rows(self, sql: str, *bindings: Any, replan: bool = False) -> list[Row]:
        return self.trip([statement(sql, *bindings, replan=replan)])[0]

    def value(self, sql: str, *bindings: Any) -> Any:
        found = self.rows(sql, *bindings)
        return found[0][0] if found else None

    def at_once(self, sql: str, *bindings: Any) -> list[Row]:
        """Planned for these values, and neither put off nor kept."""
        return self.trip([statement(sql, *bindings, replan=True)])[0]

    def trip(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """The rows of each. Whatever is waiting goes first."""
        if self._has_ended:
            raise self.address.failure("was read after its transaction had ended. Read it within the block.")
        if self.has_failed:  # PostgreSQL would answer COMMIT without complaint
            raise self.address.failure("could not finish a write, and kept none of it. Try again.")
        waiting, promised = self._waiting, self._promised
        self._waiting, self._promised, self.has_failed = [], {}, True
        answers = self._send_all([*waiting, *statements])
        self.has_failed = False
        for place, rows in promised.items():
            rows += answers[place]
        return answers[len(waiting) :]

    def _send_all(self, given: list[Statement]) -> list[list[Row]]:
        """A connection that died while it was idle gives way to another."""
        is_first, self._is_fresh = self._is_fresh, False
        may_repeat = is_first and not (self._begin is WRITING and given[-1] is _COMMIT)
        start = given.index(self._begin) + 1 if self._begin and is_first else 0
        while True:
            wire = self._wire = self._wire or self._connections.take()
            settings = wire.each_time or ([] if self._keeps_plans else [_ANY_PLAN])
            settings = settings if is_first or not self._begin else []
            try:
                answers = wire.trip(
                    [*given[:start], *settings, *given[start:]], keeps_plans=self._keeps_plans
                )
                return answers[:start] + answers[start + len(settings) :]
            except StoreError:
                if not (may_repeat and wire.driver.closed):
                    raise
            self._wire, may_repeat = None, False
            self._connections.take_back(wire)

    def _driver(self, work: Callable[[psycopg.Cursor[Row]], object]) -> None:
        """For what cannot share a trip."""
        if self._waiting or not self._wire or self.has_failed:
            self.trip([Statement("SELECT")])
        assert self._wire
        driver, self.has_failed = self._wire.driver, True
        self._wire.attempt(lambda: work(driver.cursor()))
        self.has_failed = False

    def script(self, sql: str) -> None:
        """Several statements, or one that no transaction may hold, which then runs without our settings."""
        self._driver(lambda cursor: cursor.execute(sql.encode(), prepare=False))

    def stream(self, sql: str, *bindings: Any) -> Iterator[Row]:
        return self.paged(FETCHED, sql, *bindings)

    def paged(self, size: int, sql: str, *bindings: Any) -> Iterator[Row]:
        """Through a cursor on the server, which ends with the transaction."""
        name = f"stream_{next(self._streams)}"
        self.send(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", *bindings, replan=True)
        while len(page := self.at_once(f"FETCH {size} FROM {name}")) == size:
            yield from page
        self.send(f"CLOSE {name}", replan=True)
        yield from page

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        def copy(cursor: psycopg.Cursor[Row]) -> None:
            with cursor.copy(f"COPY {table} FROM STDIN".encode()) as copying:
                for row in rows:
                    copying.write_row(row)

        if len(rows) > _INSERTED:
            self._driver(copy)
        else:
            for row in rows:
                self.send(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", *row)

    def finish(self, statements: Sequence[Statement] = ()) -> list[list[Row]]:
        """End a transaction that only read, with any last statements."""
        with self:
            is_needed = statements or (self._wire and not self.has_failed)
            return self.trip([*statements, _COMMIT])[:-1] if is_needed else []

    def commit(self) -> None:
        had_failed = self.has_failed
        try:
            self.trip([_COMMIT])
        except StoreError:
            if had_failed or not (self._wire and self._wire.driver.closed):
                raise
            raise self.address.failure(
                "lost its connection while committing, so the write is there either whole or not at all. "
                "Look for it before you repeat it."
            ) from None

    def end(self) -> None:
        """What is unfinished is rolled back. Whoever still holds this cannot reach the next borrower."""
        wire, self._wire, self._has_ended = self._wire, None, True
        if wire:
            self._connections.take_back(wire)


def unpacked(array: bytes) -> Integers:
    """What `array_send` makes of bigints."""
    return np.frombuffer(array[_ARRAY_HEADER:], _ARRAY_ITEM)["value"].astype(np.int64)


@lru_cache(maxsize=1_000)
def _translated(sql: str) -> bytes:
    """From the spelling that `store.sql` describes."""
    highest = 0

    def numbered(placeholder: re.Match[str]) -> str:
        nonlocal highest
        number = int(placeholder[1] or highest + 1)
        highest = max(highest, number)
        return f"${number}"

    sql = sql.replace(f"IN {EACH}", "= ANY(?)").replace("CROSS JOIN", "JOIN").replace("instr(", "strpos(")
    return _PLACEHOLDER.sub(numbered, _INDEX_HINT.sub("", sql)).encode()


def _bound(value: Any) -> Any:
    """Fit to be a key. Integers are joined here, which is many times quicker than the driver's way."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return value
    return f"{{{','.join(map(str, value))}}}" if value and isinstance(value[0], int) else tuple(value)
