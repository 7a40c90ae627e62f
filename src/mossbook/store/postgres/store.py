"""The `Store` protocol on PostgreSQL, which any number of servers may share."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from mossbook.core.errors import StoreError
from mossbook.core.records import Finding
from mossbook.core.space import Space
from mossbook.store import temp_files, trips
from mossbook.store.index import Candidates, Floats, Probe, quantise
from mossbook.store.postgres import maintenance, migrations, vectors
from mossbook.store.postgres.address import Address
from mossbook.store.postgres.connection import READING, WRITING, Connection, Connections
from mossbook.store.postgres.locks import Turns, in_order
from mossbook.store.postgres.mirror import Mirrors
from mossbook.store.postgres.reader import PostgresReader, SharedReader
from mossbook.store.postgres.search import FromMirrors, FromTables, StatsCache
from mossbook.store.postgres.snapshot import Snapshot
from mossbook.store.postgres.writer import BY_SPACE_FROM, PostgresWriter
from mossbook.store.protocol import LESSONS_USED, Within

_BULK = 200  # rows in one write


class PostgresStore:
    """See `Store` for what each method promises."""

    def __init__(self, url: str, *, lock_timeout: float, migrate: bool = True) -> None:
        address = Address(url)
        self.location = address.shown
        self._connections = Connections(address, lock_timeout)
        try:
            self._format = migrations.prepare(self._connections, migrate=migrate)
        except StoreError:
            self._connections.close()
            raise
        self._surveys, self._mirrors = StatsCache(), Mirrors()
        self._turns = Turns(address, lock_timeout)
        self._spaces: list[Space] = []  # as the last writer saw them

    @contextmanager
    def _snapshot(self) -> Iterator[Snapshot]:
        scope = trips.current.scope
        snapshot = scope.snapshots.get(self) if scope else None
        if not isinstance(snapshot, Snapshot) or snapshot.has_failed:
            self._leave_snapshot()
            snapshot = Snapshot(self._connections, scope, self._mirrors.latest)
            if scope:
                scope.snapshots[self] = snapshot
        snapshot.readers += 1
        try:
            yield snapshot
        finally:
            snapshot.readers -= 1
            if not snapshot.scope:
                snapshot.close()

    def _leave_snapshot(self, heir: PostgresWriter | None = None) -> None:
        """So that this thread's next read sees what it writes."""
        scope = trips.current.scope
        if scope and isinstance(snapshot := scope.snapshots.pop(self, None), Snapshot):
            if heir and not snapshot.readers and not snapshot.has_failed:
                heir.follow(snapshot)
            snapshot.close()

    @contextmanager
    def reading(self) -> Iterator[PostgresReader]:
        with self._snapshot() as snapshot:
            yield SharedReader(snapshot, self._mirrors) if snapshot.scope else PostgresReader(snapshot)

    @contextmanager
    def writing(self, *, best_effort: bool = False, within: Within | None = None) -> Iterator[PostgresWriter]:
        with ExitStack() as held:
            held.callback(self._leave_snapshot)
            if best_effort:
                writer = PostgresWriter(
                    held.enter_context(Connection(self._connections, WRITING)), best_effort=True
                )
                self._leave_snapshot(writer)
                writer.begin_aside(self._format)
            else:
                self._leave_snapshot()
                writer = self._locked(held, within)
            yield writer
            writer.finish()
        if writer.seen:
            with self._snapshot() as snapshot:
                snapshot.seen_before = writer.seen
        if writer.added >= _BULK:
            self._analyse()

    def _locked(self, held: ExitStack, within: Within | None) -> PostgresWriter:
        """Which locks are needed depends on the spaces, which are sure only under those locks."""
        if within and not self._spaces:
            with Connection(self._connections) as session:
                self._spaces = PostgresReader(session).spaces()
        while True:
            known, is_narrow = self._spaces, self._format >= BY_SPACE_FROM
            wanted = in_order(within(known), known) if within and is_narrow else None
            with ExitStack() as attempt:
                attempt.enter_context(self._turns.taking(wanted))
                session = attempt.enter_context(Connection(self._connections, WRITING))
                writer = PostgresWriter(session, best_effort=False)
                writer.begin(wanted)
                self._format, self._spaces = writer.format, (spaces := writer.spaces())
                if within is None or wanted is None or set(within(spaces)) <= set(wanted):
                    held.push(attempt.pop_all())
                    return writer

    def candidates(self, probe: Probe) -> Candidates:
        selection = probe.selection
        self._mirrors.model = probe.model or self._mirrors.model
        with trips.one_snapshot(), self._snapshot() as snapshot:
            held = None
            if not selection.reaches_back:
                held = self._mirrors.of(snapshot, selection.spaces, probe.model, may_load=True)
            found = held and FromMirrors(snapshot, probe, held).candidates()
            found = found or FromTables(snapshot, probe, self._surveys).candidates()
            if not selection.as_of:
                snapshot.current_keys.update(zip(found.ids, found.keys.tolist(), strict=True))
        return found

    def learned(self, spaces: Sequence[str], model: str, vector: Floats, limit: int) -> dict[str, float]:
        self._mirrors.model = model
        with trips.one_snapshot(), self._snapshot() as snapshot:
            _, found = trips.together(
                partial(vectors.find_model, snapshot, model, len(vector)),
                partial(
                    snapshot.rows,
                    """SELECT memory, vector <=> ?::halfvec distance FROM (
                        SELECT memory, vector FROM lessons WHERE space = ANY(?) AND model = ?
                        ORDER BY key DESC LIMIT ?
                    ) newest WHERE vector_dims(vector) = ? ORDER BY distance LIMIT ?""",
                    *(vectors.literal(quantise(vector)), spaces, model, LESSONS_USED, len(vector), limit),
                ),
            )
        found = found[::-1]
        cosines = vectors.cosines_from([distance for _, distance in found]).tolist()
        return {memory_id: cosine for (memory_id, _), cosine in zip(found, cosines, strict=True)}

    def warm(self, model: str) -> None:
        self._analyse()

    def _analyse(self) -> None:
        # What was written is safe whether or not this works.
        with suppress(StoreError), Connection(self._connections) as session:
            maintenance.analyse_if_grown(session)

    def scrub(self) -> bool:
        self._leave_snapshot()
        try:
            with Connection(self._connections) as session:
                if not (owed := session.value(maintenance.UNSCRUBBED)):
                    return True
                self._forget()
                are_gone = temp_files.delete(temp_files.leftovers(self.location))
                if not (maintenance.scrub(session, self._connections.lock_timeout) and are_gone):
                    return False
            with self.writing() as writer:
                writer.session.rows("UPDATE meta SET value = 0 WHERE name = 'unscrubbed' AND value = ?", owed)
        except StoreError:
            return False
        return True

    def check(self) -> list[Finding]:
        with Connection(self._connections, READING) as session:
            return maintenance.check(session)

    def _forget(self) -> None:
        self._surveys.forget()
        self._mirrors.latest.clear()

    def close(self) -> None:
        self._forget()
        self._connections.close()
