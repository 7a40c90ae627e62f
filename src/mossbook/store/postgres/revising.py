"""Adding and erasing revisions in batches, with the indexes that follow them."""

from collections.abc import Iterator, Sequence

from mossbook.core.history import Revision
from mossbook.core.memory import tag_key
from mossbook.store import rows
from mossbook.store.postgres.session import Session
from mossbook.store.postgres.words import WordEdits
from mossbook.store.rows import Held, micros, to_json
from mossbook.store.search import IndexEntry
from mossbook.store.sql import Row
from mossbook.store.terms import pack

Batch = Sequence[tuple[Revision, IndexEntry]]


def runs(revisions: Batch) -> Iterator[Batch]:
    """Batches in which no memory occurs twice."""
    start, seen = 0, set[str]()
    for index, (revision, _) in enumerate(revisions):
        if revision.memory.id in seen:
            yield revisions[start:index]
            start, seen = index, set()
        seen.add(revision.memory.id)
    if revisions:
        yield revisions[start:]


class Reviser:
    """One batch of edits. `finish` completes the indexes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._words = WordEdits(session)
        self._tags: list[Row] = []
        self._links: list[Row] = []

    def add(self, batch: Batch, change: int | None) -> list[int]:
        revisions = [revision for revision, _ in batch]
        ended = self._end_current([each for each in revisions if each.memory.version > 1], change)
        last = self._session.value(
            "UPDATE meta SET value = value + ? WHERE name = 'last_key' RETURNING value", len(batch)
        )
        keys = list(range(last - len(batch) + 1, last + 1))
        values = []
        for key, (revision, entry), turn in zip(keys, batch, self._turns(revisions, ended), strict=True):
            terms = pack(entry.counts)
            values.append(
                (key, *rows.columns(revision, entry, terms, change, ended.get(revision.memory.id), turn))
            )
            self.index(key, revision, terms, entry.length, is_current=True)
        self._session.copy(f"revisions (key, {rows.COLUMNS})", values)
        self._session.copy("texts", map(_texts, keys, revisions))
        if ended:
            self._share_vectors(keys)
            if change is None:
                self._delete([each._replace(until=0) for each in ended.values()])
        return keys

    def index(self, key: int, revision: Revision, terms: bytes, length: int, *, is_current: bool) -> None:
        memory, space = revision.memory, revision.space_id
        self._words.list_revision(key, space, terms)
        self._tags += [(rows.fingerprint(tag), key, space, tag) for tag in set(map(tag_key, memory.tags))]
        if is_current and memory.status != "archived":
            self._words.count(space, terms, length)
        if is_current:
            self._links += [(memory.id, link.id, link.relation, space) for link in memory.related]

    def erase(self, ids: Sequence[str]) -> None:
        found = self._session.rows(f"SELECT {rows.HELD} FROM revisions WHERE memory = ANY(?)", ids)
        self._delete([Held(*row) for row in found])
        self._session.rows("DELETE FROM links WHERE source = ANY(?)", ids)

    def finish(self) -> None:
        self._words.flush()
        for table, values in (("tags", self._tags), ("links", self._links)):
            if values:
                self._session.copy(table, values)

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
            self._words.count(held.space, held.terms, held.length, remove=True)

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

    def _share_vectors(self, keys: list[int]) -> None:
        """A revision that changes no embedded text needs no model."""
        self._session.rows(
            """INSERT INTO vectors SELECT r.key, model, part, r.space, vector FROM revisions r
            JOIN texts earlier ON earlier.key = r.previous JOIN texts later ON later.key = r.key
            JOIN vectors ON revision = r.previous
            WHERE r.key = ANY(?) AND earlier.content = later.content
                AND earlier.details::json ->> 'surface_tags' = later.details::json ->> 'surface_tags'
                AND earlier.extra -> 'reasoning' IS NOT DISTINCT FROM later.extra -> 'reasoning'
                AND earlier.extra -> 'result' IS NOT DISTINCT FROM later.extra -> 'result'""",
            keys,
        )

    def _delete(self, revisions: list[Held]) -> None:
        for held in revisions:
            self._uncount(held)
            self._words.list_revision(held.key, held.space, held.terms, remove=True)
        self._session.rows(
            """WITH no_tags AS (DELETE FROM tags WHERE revision = ANY(?1)),
                no_vectors AS (DELETE FROM vectors WHERE revision = ANY(?1)),
                no_texts AS (DELETE FROM texts WHERE key = ANY(?1))
            DELETE FROM revisions WHERE key = ANY(?1)""",
            [held.key for held in revisions],
        )


def _texts(key: int, revision: Revision) -> Row:
    memory = revision.memory
    extra = to_json(memory.extra) if memory.extra else None
    return key, revision.space_id, revision.reason, rows.details(memory), memory.content, extra
