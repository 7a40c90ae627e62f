"""A selection as a WHERE clause on `revisions r`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from mossbook.core.fields import FILTERS
from mossbook.core.memory import Selection
from mossbook.store.index import Integers
from mossbook.store.rows import day_micros, micros
from mossbook.store.sql import EACH, Clause, all_of

_DAY = 86_400_000_000  # microseconds


class Conditions(ABC):
    """Each database spells the conditions that depend on its indexes."""

    SUCCESSOR: str  # `superseded_by`, from a row of `texts`

    def where(self, selection: Selection) -> Clause:
        return all_of([*self._sets(selection), *_times(selection), *self._details(selection)])

    def one_of(self, column: str, values: tuple[str, ...]) -> Clause:
        return f"r.{column} IN ({','.join('?' * len(values))})", values

    def among(self, ids: tuple[str, ...]) -> Clause:
        return f"r.memory IN {EACH}", (list(ids),)

    @abstractmethod
    def tagged(self, tag: str) -> Clause: ...

    @abstractmethod
    def with_extra(self, name: str, value: Any) -> Clause:
        """A list in `extra` matches when it equals the value or holds it."""

    def _sets(self, selection: Selection) -> Iterator[Clause]:
        yield self.one_of("space", selection.spaces)
        for column, each in FILTERS.items():
            if each.selects and (values := getattr(selection, each.selects)):
                clause = self.one_of(column, values)
                yield (
                    self._or_held(clause, *selection.held)
                    if column == "status" and selection.held
                    else clause
                )

    def _or_held(self, live: Clause, start: datetime, end: datetime) -> Clause:
        """What was replaced after `start` passes too, and what replaced something after `end` does not."""
        began, ended = compared("r.occurred", "<", end), compared("heir.occurred", ">", start)
        successor = f"SELECT {self.SUCCESSOR} FROM texts WHERE texts.key = r.key"
        return (
            f"""CASE WHEN r.status = 'archived' THEN {began[0]} AND EXISTS (
                SELECT 1 FROM revisions heir
                WHERE heir.memory = ({successor}) AND +heir.until IS NULL AND {ended[0]}
            ) ELSE {live[0]} AND ({began[0]} OR NOT EXISTS (
                SELECT 1 FROM links WHERE source = r.memory AND relation = 'supersedes'
            )) END""",
            (*began[1], *ended[1], *live[1], *began[1]),
        )

    def _details(self, selection: Selection) -> Iterator[Clause]:
        yield from map(self.tagged, selection.tags)
        if selection.ids is not None:
            yield self.among(selection.ids)
        if selection.min_importance is not None:
            yield "r.importance >= ?", (selection.min_importance,)
        yield from (self.with_extra(name, value) for name, value in selection.extra.items())


def _times(selection: Selection) -> Iterator[Clause]:
    if selection.as_of:
        yield "r.since <= ? AND (r.until IS NULL OR r.until > ?)", (micros(selection.as_of),) * 2
    else:
        yield "r.until IS NULL", ()
    if selection.now:
        unexpired, bindings = compared("r.expires", ">", selection.now)
        yield f"(r.expires IS NULL OR ({unexpired}))", bindings
    if selection.since:
        yield compared("r.occurred", ">=", selection.since)
    if selection.until:
        yield compared("r.occurred", "<", selection.until)


def compared(column: str, operator: str, moment: datetime) -> Clause:
    """A stored `Day` starts at midnight in the moment's zone. The first bound is the one for an index."""
    bounds = (day_micros(moment), micros(moment))
    bound = f"CASE WHEN {column} / {_DAY} * {_DAY} = {column} THEN ? ELSE ? END"
    looser = max(bounds) if operator == "<" else min(bounds)
    return f"{column} {operator} ? AND {column} {operator} {bound}", (looser, *bounds)


def bounds_for(stored: Integers, moment: datetime) -> Integers:
    """What `compared` compares each of these times with."""
    import numpy as np

    return np.where(stored % _DAY, micros(moment), day_micros(moment))
