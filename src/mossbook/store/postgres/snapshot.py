"""A transaction that only reads, and that the reads of one call may share. See `store.trips`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from mossbook.core.errors import StoreError
from mossbook.core.history import Revision
from mossbook.store.postgres.connection import FETCHED, READING, Connection, Connections, Statement, statement
from mossbook.store.reader import LAST_PURGE, SPACES
from mossbook.store.sql import Row
from mossbook.store.trips import Deferred, Scope

SCRUBS = "SELECT value FROM meta WHERE name = 'scrubs'"  # every purge raises it

# Rebuilding the word index writes its version anew, and so does restoring a dump. A standby that takes over
# may lack the latest writes, and has started at another time.
_STATE = f"""SELECT coalesce((SELECT max(key) FROM revisions), 0), concat_ws(' ',
    ({SCRUBS}), (SELECT xmin FROM meta WHERE name = 'index_version'),
    extract(epoch FROM pg_postmaster_start_time())
), ({SCRUBS}), ({LAST_PURGE})"""


class State(NamedTuple):
    last_key: int
    era: str  # while it stays the same, a key stands for the same keywords and vectors
    scrubs: int
    last_purge: int | None


class Seen(NamedTuple):
    """What a snapshot read, for the best-effort writes that follow it."""

    spaces: list[Row]
    state: State
    current: dict[str, Revision]


class Snapshot(Connection):
    def __init__(self, connections: Connections, scope: Scope | None, mirrors: Mapping[str, Any]) -> None:
        super().__init__(connections, READING)
        self.scope = scope  # None when it is not shared, or no longer
        self.readers = 0
        self.is_open = False
        self.seen_before: Seen | None = None
        self.earlier_mirrors = dict(mirrors)  # copied first, so that none is ahead of this snapshot
        self.mirrors: dict[tuple[str, str | None], Any] = {}  # a `Mirror` or None, by space and model
        self.revisions: dict[int, Revision] = {}
        self.current_keys: dict[str, int] = {}  # by memory id
        self._answers: dict[Statement, list[Row]] = {}
        self._wanted: dict[Statement, None] = {}

    def rows(self, sql: str, *bindings: Any, replan: bool = False) -> list[Row]:
        if not (self.scope and self.scope.is_glance):
            self._open()
        asked = statement(sql, *bindings, replan=replan)
        if asked not in self._answers:
            self._wanted[asked] = None
            if self.scope and self.scope.depth:
                raise Deferred
            self.fetch()
        return self._answers[asked] if self.scope or sql is SPACES else self._answers.pop(asked)

    def stream(self, sql: str, *bindings: Any) -> Iterator[Row]:
        if self.scope and len(few := self.rows(f"{sql} LIMIT {FETCHED + 1}", *bindings)) <= FETCHED:
            yield from few
        else:
            self._open()
            self.fetch()
            yield from super().stream(sql, *bindings)

    def state(self) -> State:
        return State(*self.rows(_STATE)[0])

    def seen(self) -> Seen | None:
        spaces, state = self._answers.get(Statement(SPACES)), self._answers.get(Statement(_STATE))
        if spaces is None or not state:
            return self.seen_before
        current = {
            each.memory.id: each
            for key, each in self.revisions.items()
            if self.current_keys.get(each.memory.id) == key
        }
        return Seen(spaces, State(*state[0]), current)

    def fetch(self) -> None:
        if not self._wanted:
            return
        if not self.is_open:
            asked = [*self._answers, *self._wanted]  # all again, to be of one moment
            answers = Connection(self._connections, READING).finish(asked)
        else:
            answers = self.trip(asked := list(self._wanted))
        self._answers.update(zip(asked, answers, strict=True))
        self._wanted.clear()

    def _open(self) -> None:
        if not self.is_open:
            self.is_open = True
            for glanced_at in (self._answers, self.revisions, self.current_keys):
                glanced_at.clear()
            self._wanted |= dict.fromkeys(map(Statement, (SPACES, _STATE) if self.scope else (SPACES,)))

    def close(self) -> None:
        """A reader that is still at work keeps it until it has done."""
        self.scope = None
        if not self.readers:
            with suppress(StoreError):  # what was read stands
                self.finish()
