"""A selection as a WHERE clause on `revisions r`. Values are always bound, never spliced."""

from collections.abc import Iterator
from typing import Any

from mossbook.core.selection import Selection
from mossbook.store.sqlite.rows import micros, to_json

Clause = tuple[str, tuple[Any, ...]]


def where(selection: Selection) -> Clause:
    clauses = [*_sets(selection), *_times(selection), *_details(selection)]
    return " AND ".join(sql for sql, _ in clauses), tuple(each for _, values in clauses for each in values)


def _sets(selection: Selection) -> Iterator[Clause]:
    yield _one_of("space", selection.spaces)
    for column, values in (
        ("status", selection.statuses),
        ("type", selection.types),
        ("category", selection.categories),
        ("epistemic", selection.epistemics),
        ("origin", selection.origins),
        ("author", selection.authors),
        ("session", selection.sessions),
    ):
        if values:
            yield _one_of(column, values)


def _one_of(column: str, values: tuple[str, ...]) -> Clause:
    return f"r.{column} IN ({','.join('?' * len(values))})", values


def _times(selection: Selection) -> Iterator[Clause]:
    if selection.as_of:
        yield "r.since <= ? AND (r.until IS NULL OR r.until > ?)", (micros(selection.as_of),) * 2
    else:
        yield "r.until IS NULL", ()
    if selection.now:
        yield "(r.expires IS NULL OR r.expires > ?)", (micros(selection.now),)
    if selection.since:
        yield "r.occurred >= ?", (micros(selection.since),)
    if selection.until:
        yield "r.occurred < ?", (micros(selection.until),)


def _details(selection: Selection) -> Iterator[Clause]:
    for tag in selection.tags:
        yield "r.key IN (SELECT revision FROM tags WHERE tag = ?)", (tag,)
    if selection.min_importance is not None:
        yield "r.importance >= ?", (selection.min_importance,)
    for name, value in selection.extra.items():
        # A list in `extra` matches when it equals the value or holds it.
        yield (
            """EXISTS (
                SELECT 1 FROM texts, json_each(texts.details, '$.extra') e
                WHERE texts.key = r.key AND e.key = ? AND (e.value IS (? ->> '$') OR CASE e.type WHEN 'array'
                    THEN EXISTS (SELECT 1 FROM json_each(e.value) i WHERE i.value IS (? ->> '$')) END))""",
            (name, to_json(value), to_json(value)),
        )
