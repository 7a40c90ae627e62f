"""Writes within one transaction, with the indexes that follow each revision."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any

from mossbook.core.history import Change, Revision
from mossbook.core.memory import Memory, tag_key
from mossbook.core.records import WHOLE_STORE, Lesson, LoggedQuery, Record
from mossbook.core.space import Space, merged_roots
from mossbook.store import rows
from mossbook.store.index import Embedded, Floats, IndexEntry, quantise
from mossbook.store.postgres import schema, vectors
from mossbook.store.postgres.address import BUSY
from mossbook.store.postgres.connection import Connection, setting, waiting
from mossbook.store.postgres.locks import ASIDE, BEST_EFFORT_WAIT, MARKS, MODELS, STORE, Locks, in_order
from mossbook.store.postgres.migrations import FORMAT
from mossbook.store.postgres.reader import PostgresReader
from mossbook.store.postgres.snapshot import SCRUBS, Seen, Snapshot
from mossbook.store.postgres.words import WordEdits
from mossbook.store.protocol import QUERIES_KEPT, Embedding
from mossbook.store.reader import SPACES
from mossbook.store.rows import OLDEST_USABLE, Held, micros, to_json
from mossbook.store.sql import Clause, Row
from mossbook.store.writer import (
    EMBEDDED_THROUGH,
    Batch,
    SqlWriter,
    query_values,
    record_values,
    runs,
    vector_parts,
)

BY_SPACE_FROM = 2  # the format; servers of 0.1, which know only the lock on the whole store, can write to 1

_UPGRADED = "was upgraded by another version of Mossbook. Restart this program to write again."
_KEYS = "SELECT nextval('revision_keys') FROM generate_series(1, ?::bigint)"
_COUNTED_KEYS = """WITH counted AS (
    UPDATE meta SET value = value + ?1 WHERE name = 'last_key' RETURNING value
) SELECT generate_series(value - ?1 + 1, value) FROM counted"""
_UNHURRIED = setting({"synchronous_commit": "'off'", **waiting(BEST_EFFORT_WAIT)})


class Reviser:
    """One batch of edits. `finish` completes the indexes."""

    def __init__(self, session: Connection) -> None:
        self._session = session
        self._words = WordEdits(session)
        self._tags: list[Row] = []
        self._links: list[Row] = []

    def add(self, batch: Batch, keys: list[int], change: int | None) -> None:
        revisions = [revision for revision, _ in batch]
        ended = self._end_current([each for each in revisions if each.memory.version > 1], change)
        values = []
        for key, (revision, entry), turn in zip(keys, batch, self._turns(revisions, ended), strict=True):
            values.append((key, *rows.columns(revision, entry, change, ended.get(revision.memory.id), turn)))
            self.index(key, revision, entry.keywords, entry.length, is_current=True)
        self._session.insert(f"revisions (key, {rows.COLUMNS})", values)
        self._session.insert("texts", list(map(_texts, keys, revisions)))
        if ended:
            self._share_vectors(keys, batch[0][1].embedded)
            if change is None:
                self._delete([each._replace(until=0) for each in ended.values()])

    def index(self, key: int, revision: Revision, keywords: bytes, length: int, *, is_current: bool) -> None:
        memory, space = revision.memory, revision.space_id
        self._words.list_revision(key, space, keywords)
        self._tags += [(rows.fingerprint(tag), key, space, tag) for tag in set(map(tag_key, memory.tags))]
        if is_current and memory.status != "archived":
            self._words.count(space, keywords, length)
        if is_current:
            self._links += [(memory.id, link.id, link.relation, space) for link in memory.related]

    def erase(self, ids: Sequence[str]) -> None:
        found = self._session.rows(f"SELECT {rows.HELD} FROM revisions WHERE memory = ANY(?)", ids)
        self._delete([Held(*row) for row in found])
        self._session.send("DELETE FROM links WHERE source = ANY(?)", ids)

    def finish(self) -> None:
        self._words.flush()
        for table, values in (("tags", self._tags), ("links", self._links)):
            self._session.insert(table, values)

    def _end_current(self, revisions: list[Revision], change: int | None) -> dict[str, Held]:
        if not revisions:
            return {}
        found = self._session.rows(
            f"""WITH unlinked AS (DELETE FROM links WHERE source = ANY(?1::text[]))
            UPDATE revisions SET until = ending.at, ended_by = ?3
            FROM unnest(?1::text[], ?2::bigint[]) ending (id, at) WHERE memory = ending.id AND until IS NULL
            RETURNING memory, {rows.HELD}""",
            [each.memory.id for each in revisions],
            [micros(each.memory.updated_at) for each in revisions],
            change,
        )
        ended = {memory_id: Held(*held) for memory_id, *held in found}
        for held in ended.values():
            self._uncount(held._replace(until=None))
        return ended

    def _uncount(self, held: Held) -> None:
        if held.is_counted:
            self._words.count(held.space, held.keywords, held.length, remove=True)

    def _turns(self, revisions: list[Revision], ended: dict[str, Held]) -> Iterator[int]:
        kept = [rows.kept_turn(each, ended.get(each.memory.id)) for each in revisions]
        places = [(each.space_id, each.memory.session) for each in revisions]
        last = self._last_turns({place for place, turn in zip(places, kept, strict=True) if turn is None})
        for place, turn in zip(places, kept, strict=True):
            if turn is None:
                turn = last[place] = last[place] + 1
            yield turn

    def _last_turns(self, places: set[tuple[str, str | None]]) -> dict[tuple[str, str | None], int]:
        if not places:
            return {}
        found = self._session.rows(
            """SELECT space, session, coalesce((
                SELECT max(turn) FROM revisions r WHERE r.space = place.space AND r.session = place.session
                    AND hashtextextended(r.session, 0) = hashtextextended(place.session, 0)
            ), -1) FROM unnest(?::text[], ?::text[]) place (space, session)""",
            *zip(*places, strict=True),
        )
        return {(space, session): turn for space, session, turn in found}

    def _share_vectors(self, keys: list[int], embedded: Embedded) -> None:
        """A revision that changes no embedded text needs no model."""
        self._session.send(
            """INSERT INTO vectors SELECT r.key, model, part, r.space, vector FROM revisions r
            JOIN texts earlier ON earlier.key = r.previous JOIN texts later ON later.key = r.key
            JOIN vectors ON revision = r.previous JOIN revisions was ON was.key = r.previous
            WHERE r.key = ANY(?) AND earlier.content = later.content
                AND (was.type = r.type OR NOT ARRAY[was.type, r.type] && ?::text[])
                AND earlier.details::json ->> 'surface_tags' = later.details::json ->> 'surface_tags'
                AND NOT EXISTS (
                    SELECT FROM unnest(?::text[]) name
                    WHERE earlier.extra -> name IS DISTINCT FROM later.extra -> name
                )""",
            keys,
            list(embedded.types),
            list(embedded.keys),
        )

    def _delete(self, revisions: list[Held]) -> None:
        for held in revisions:
            self._uncount(held)
            self._words.list_revision(held.key, held.space, held.keywords, remove=True)
        keys = [held.key for held in revisions]
        # This waits for whoever is adding their vectors, which the next statement then sees.
        self._session.send("DELETE FROM revisions WHERE key = ANY(?)", keys)
        self._session.send(
            """WITH no_tags AS (DELETE FROM tags WHERE revision = ANY(?1)),
                no_vectors AS (DELETE FROM vectors WHERE revision = ANY(?1))
            DELETE FROM texts WHERE key = ANY(?1)""",
            keys,
        )


def _texts(key: int, revision: Revision) -> Row:
    memory = revision.memory
    extra = to_json(memory.extra) if memory.extra else None
    return (
        key,
        revision.space_id,
        revision.reason,
        rows.details(memory, revision.lineage),
        memory.content,
        extra,
    )


class _Names(dict[str, str]):
    """Of spaces, by id. Others may make one while this transaction runs."""

    def __init__(self, read: Callable[[], list[Space]], spaces: list[Space]) -> None:
        super().__init__({space_id: root.name for space_id, root in merged_roots(spaces).items()})
        self._read = read

    def __missing__(self, space_id: str) -> str:
        self.update(_Names(self._read, self._read()))
        return dict(self)[space_id]


class PostgresWriter(PostgresReader, SqlWriter):
    """See `Writer` for what each method promises, and `locks` for who waits for whom."""

    def __init__(self, session: Connection, *, best_effort: bool) -> None:
        super().__init__(session)
        self.added = 0  # revisions and their embeddings
        self._locks = Locks(session, best_effort=best_effort)
        self._spaces: list[Row] | None = None  # as first read, or last written
        self.seen: Seen | None = None
        self._is_covered = False
        self._first_key: int | None = None
        self._embedded_by: set[str] = set()

    def begin(self, spaces: Sequence[str] | None) -> None:
        """Durably, holding these spaces or else the whole store."""
        if spaces is None:
            self._locks.take(STORE)
        else:
            self._locks.take_spaces(spaces)
        self._spaces = self.session.later(SPACES)
        self.format = self.session.value(FORMAT)
        if not OLDEST_USABLE <= self.format <= len(schema.MIGRATIONS):
            raise self.session.address.failure(_UPGRADED)

    def begin_aside(self, store_format: int) -> None:
        """For a best-effort write. Nothing is sent yet, so that all of it may take one trip."""
        self.format = store_format
        self.session.send(_UNHURRIED)
        self.session.send("SELECT pg_advisory_xact_lock_shared(?)", ASIDE)
        usable = f"({FORMAT}) BETWEEN ? AND ?"
        self.session.require(usable, OLDEST_USABLE, len(schema.MIGRATIONS), otherwise=_UPGRADED)
        if self.seen:
            self.session.require(f"({SCRUBS}) = ?", self.seen.state.scrubs, otherwise=BUSY)

    def follow(self, snapshot: Snapshot) -> None:
        """A best-effort write goes by what the search before it saw, and is lost if a purge came between."""
        self.session.follow(snapshot)
        if seen := snapshot.seen():
            self.seen, self._spaces = seen, seen.spaces

    def finish(self) -> None:
        """Commit. A model's mark says that no key up to it lacks vectors, and may have passed keys that were
        not yet committed. So their writer pulls it back, and until they are, nobody moves it on."""
        if self._first_key is not None:
            self._locks.take(sharing=MARKS)
            query = "UPDATE models SET embedded_through = ?1 WHERE embedded_through > ?1"
            self.session.send(query, self._first_key - 1)
        for model in self._embedded_by:
            self.session.send(
                "SELECT set_config('mossbook.may_mark', pg_try_advisory_xact_lock(?)::text, true)", MARKS
            )
            self.session.send(
                f"UPDATE models SET embedded_through = {EMBEDDED_THROUGH}"
                " WHERE name = ?1 AND current_setting('mossbook.may_mark')::boolean",
                model,
            )
        self.session.commit()

    def hold(self, spaces: Iterable[str]) -> None:
        if not self._locks.covers(wanted := list(spaces)):
            self._locks.take_spaces(in_order(wanted, self.spaces()))

    @contextmanager
    def _within(self, spaces: Iterable[str]) -> Iterator[None]:
        """For statements that change only these spaces. Any other takes the whole store."""
        self.hold(spaces)
        before, self._is_covered = self._is_covered, True
        try:
            yield
        finally:
            self._is_covered = before

    def _write(self, sql: str, *bindings: Any) -> list[Row]:
        if not self._is_covered:
            self._locks.take(STORE)
        return self._sent(sql, *bindings)

    def _write_aside(self, sql: str, *bindings: Any) -> list[Row]:
        if not self._locks.best_effort:
            self._locks.take(ASIDE)
        return self._sent(sql, *bindings)

    def _sent(self, sql: str, *bindings: Any) -> list[Row]:
        """At once only if it gives rows back."""
        if "RETURNING" in sql and not sql.startswith("WITH"):
            return self._rows(sql, *bindings)
        self.session.send(sql, *bindings)
        return []

    def _lists_any(self, column: str) -> str:
        return f"jsonb_exists_any({column}::jsonb, ?)"

    def _record_keys(
        self, spaces: Sequence[str], kind: str | None, starts: Sequence[str], end: str
    ) -> Clause:
        self.hold(spaces)  # a record that a writer reads may be written back
        return super()._record_keys(spaces, kind, starts, end)

    def _space_rows(self) -> list[Row]:
        if self._spaces is None:
            self._spaces = self._rows(SPACES)
        return self._spaces

    def spaces(self) -> list[Space]:
        return list(map(rows.space, self._space_rows()))

    @cached_property
    def _space_names(self) -> dict[str, str]:
        return _Names(super().spaces, self.spaces())

    def last_purge(self) -> datetime | None:
        if self.seen is None:
            return super().last_purge()
        return None if (at := self.seen.state.last_purge) is None else rows.moment(at)

    def current(self, ids: Sequence[str]) -> dict[str, Revision]:
        if self.seen and self.seen.current.keys() >= {*ids}:
            return {each: self.seen.current[each] for each in ids}
        return super().current(ids)

    def put_space(self, space: Space) -> None:
        is_sure = self._locks.covers([WHOLE_STORE])
        with self._within([WHOLE_STORE]):
            # If they were read without that lock, another writer may have changed them.
            if not is_sure and self._spaces != self._rows(SPACES):
                raise self.session.address.failure(BUSY)
            super().put_space(space)
        self._spaces = self.seen = None

    def append(self, change: Change | None, revisions: Batch, index_version: int) -> list[int]:
        spaces = {*(change.touched if change else ()), *(each.space_id for each, _ in revisions)}
        is_sure = self._locks.covers(spaces)
        with self._within(spaces):
            if not is_sure:
                self._check_unchanged([each.memory for each, _ in revisions])
            self._note_index_version(index_version)
            if change is None and any(revision.memory.version > 1 for revision, _ in revisions):
                self._locks.take(ASIDE)  # what they replace is erased
            self._check_format(revisions)
            drawn = self.session.later(
                _KEYS if self.format >= BY_SPACE_FROM else _COUNTED_KEYS, len(revisions)
            )
            seq = self._journal(change) if change else self.session.value("SELECT NULL")
        keys = sorted(key for (key,) in drawn)
        self.added += len(keys)
        self._first_key = self._first_key or next(iter(keys), None)
        unused = iter(keys)
        for batch in runs(revisions):
            reviser = Reviser(self.session)
            reviser.add(batch, list(islice(unused, len(batch))), seq)
            reviser.finish()
        return keys

    def _check_unchanged(self, memories: list[Memory]) -> None:
        """For what was read before its space was held."""
        versions = {each.id: each.version - 1 for each in reversed(memories) if each.version > 1}
        if {key: each.memory.version for key, each in self.current(list(versions)).items()} != versions:
            raise self.session.address.failure(BUSY)

    def delete_record(self, spaces: Sequence[str], kind: str, key: str) -> None:
        with self._within(spaces):
            super().delete_record(spaces, kind, key)

    def erase(self, ids: Sequence[str]) -> None:
        self._locks.take(STORE, ASIDE)
        reviser = Reviser(self.session)
        reviser.erase(ids)
        reviser.finish()
        self._erase_mentions(ids)

    def put_embeddings(self, model: str, embeddings: Sequence[Embedding]) -> None:
        key = self._model(model, embeddings[0].passages.shape[1]).key
        parts = list(vector_parts(embeddings))
        # A revision that is being erased is passed over, and one that is taken here cannot be erased yet.
        self.session.send(
            """INSERT INTO vectors SELECT key, ?, part, space, vector::halfvec
            FROM unnest(?::bigint[], ?::integer[], string_to_array(?, ';')) given (revision, part, vector)
            JOIN revisions ON key = revision ORDER BY key, part FOR KEY SHARE OF revisions SKIP LOCKED
            ON CONFLICT DO NOTHING""",
            *(key, [each for each, _, _ in parts], [part for _, part, _ in parts]),
            ";".join(vectors.literal(vector) for _, _, vector in parts),
        )
        self._embedded_by.add(model)
        self.added += len(embeddings)

    def _model(self, name: str, dimensions: int) -> vectors.Model:
        while not (model := vectors.find_model(self.session, name, dimensions)):
            query = "INSERT INTO models (name, dimensions) VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING key"
            self._locks.take(MODELS, sharing=STORE)
            for (key,) in self._rows(query, name, dimensions):
                vectors.ensure_index(self.session, vectors.Model(key, dimensions))
        return model

    def drop_embeddings(self, *, keep: str) -> None:
        self._locks.take(STORE, ASIDE)
        for row in self._rows("DELETE FROM models WHERE name != ? RETURNING key, dimensions", keep):
            model = vectors.Model(*row)
            self.session.script(
                f"DELETE FROM vectors WHERE model = {model.key}; DROP INDEX IF EXISTS {model.graph}"
            )

    def reindex(self, analyse: Callable[[Memory], IndexEntry], index_version: int) -> None:
        self._locks.take(STORE, ASIDE)
        # Unlike TRUNCATE, this leaves readers their snapshots.
        self.session.script(
            "DELETE FROM frequencies; DELETE FROM postings; DELETE FROM totals; DELETE FROM tags;"
            "DELETE FROM links"
        )
        for page in self._every_revision():
            self._reindex_page(page, [analyse(each.memory) for each in page])
        for model in vectors.every_model(self.session).values():
            vectors.ensure_index(self.session, model)
        self._finish_reindexing(index_version)

    def _reindex_page(self, page: list[Revision], entries: list[IndexEntry]) -> None:
        keys, packed = [each.key for each in page], [each.keywords for each in entries]
        self._rows(
            """UPDATE revisions r SET terms = e.terms, length = e.length, traits = e.traits
            FROM unnest(?::bigint[], ?::bytea[], ?::integer[], ?::integer[]) e (key, terms, length, traits)
            WHERE r.key = e.key AND (r.terms, r.length, r.traits) != (e.terms, e.length, e.traits)""",
            *(keys, packed, [each.length for each in entries], [each.traits for each in entries]),
        )
        current = {
            key
            for (key,) in self._rows("SELECT key FROM revisions WHERE key = ANY(?) AND until IS NULL", keys)
        }
        reviser = Reviser(self.session)
        for revision, keywords, entry in zip(page, packed, entries, strict=True):
            reviser.index(revision.key, revision, keywords, entry.length, is_current=revision.key in current)
        reviser.finish()
        self.added += len(page)

    def put_query(self, query: LoggedQuery) -> None:
        self._write_aside(
            f"""WITH logged AS (
                INSERT INTO queries
                VALUES (coalesce(?::bigint, nextval('queries_key_seq')), ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (key, space) DO UPDATE SET at = excluded.at, session = excluded.session,
                    strong = excluded.strong, found = excluded.found, relevant = excluded.relevant,
                    text = excluded.text
                RETURNING key
            ) DELETE FROM queries WHERE key = ANY(ARRAY(
                SELECT key FROM queries WHERE key <= (SELECT key FROM logged) - {QUERIES_KEPT}
                FOR UPDATE SKIP LOCKED
            ))""",
            *query_values(query),
        )

    def put_lesson(self, lesson: Lesson, model: str | None = None, vector: Floats | None = None) -> None:
        action = (
            "UPDATE SET key = DEFAULT, model = excluded.model, vector = excluded.vector"
            if model
            else "NOTHING"
        )
        self._write_aside(
            f"""INSERT INTO lessons (space, memory, text, model, vector) SELECT ?1, ?2, ?3, ?4, ?5::halfvec
            WHERE EXISTS (SELECT 1 FROM revisions WHERE memory = ?2)
            ON CONFLICT (memory, space, hashtextextended(text, 0)) DO {action}""",
            *(lesson.space_id, lesson.memory_id, lesson.text, model),
            None if vector is None else vectors.literal(quantise(vector)),
        )

    def put_record(self, record: Record, *, as_given: bool = False) -> None:
        with self._within([record.space_id]):
            super().put_record(record, as_given=as_given)

    def _put_record(self, record: Record) -> None:
        self._write(
            """INSERT INTO records VALUES (DEFAULT, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (space, kind, left(key, 200), hashtextextended(key, 0)) DO UPDATE
            SET seq = DEFAULT, updated_at = excluded.updated_at, quotes = excluded.quotes,
                value = excluded.value""",
            *record_values(record),
        )
