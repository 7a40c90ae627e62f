"""What a person has decided already, so that it is not put to them again. Only digests are kept."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import combinations, islice

from mossbook.core.records import Record, RecordKind, mark, pair_mark
from mossbook.garden.plans.model import LINK_KEYS, Action
from mossbook.store.protocol import Reader, Writer
from mossbook.workspace.spaces import Spaces

__all__ = ["among", "mark", "marks", "marks_noted", "note", "pair_mark"]

_MOST_PAIRS = 2_000


def marks(action: Action) -> set[str]:
    """What an action asks, whatever its wording or direction. Two that share a mark ask the same."""
    if action.type == "DELETE":
        return {mark("delete", each) for each in action.ids}
    if action.type == "MERGE":
        return {pair_mark("merge", *pair) for pair in islice(combinations(action.ids, 2), _MOST_PAIRS)}
    if action.type == "CREATE":
        return {mark("create", action.text)}
    target = action.ids[0]
    links = {pair_mark(key, target, each) for key in LINK_KEYS for each in action.metadata.get(key, ())}
    rest = {key: value for key, value in action.metadata.items() if key not in LINK_KEYS}
    return links | ({mark("update", target, rest)} if rest else set())


def note(writer: Writer, spaces: Spaces, keys: Iterable[str], now: datetime) -> None:
    for key in keys:
        space_id = spaces.ensure(writer).id
        writer.put_record(
            Record(space_id=space_id, kind=RecordKind.DECLINED, key=key, value=True, updated_at=now)
        )


def marks_noted(reader: Reader, spaces: Spaces) -> set[str]:
    return {record.key for record in reader.records(spaces.in_scope, RecordKind.DECLINED)}


def among(reader: Reader, spaces: Spaces, actions: Mapping[int, Action]) -> set[int]:
    """The numbers of those that were rejected, as a copy filed on another machine may have been."""
    own = {number: marks(each) for number, each in actions.items()}
    keys = tuple({key for each in own.values() for key in each})
    noted = {each.key for each in reader.records(spaces.in_scope, RecordKind.DECLINED, prefix=keys)}
    return {number for number, each in own.items() if not noted.isdisjoint(each)}
