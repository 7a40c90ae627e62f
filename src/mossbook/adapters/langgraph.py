"""LangGraph's long-term store, kept in Mossbook."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from mossbook.async_book import AsyncMossbook, blocking, in_thread
from mossbook.book import Mossbook, workspace_of
from mossbook.core import limits
from mossbook.core.errors import InvalidInput, shown, unknown
from mossbook.core.ids import digest
from mossbook.core.plain import iso
from mossbook.core.records import Record, RecordKind
from mossbook.operations.shelves import Shelf, Shelved, Shelving
from mossbook.text import values
from mossbook.text.secrets import redact_data

try:
    from langgraph.store import base
except ImportError as error:
    raise ImportError("MossbookStore needs LangGraph's base: pip install 'mossbook[langgraph]'") from error

__all__ = ["MossbookStore"]

_ITEMS = "item/"
_COUNTER = "counter"  # numbers the items in the order of their making, which a clock cannot
_WITHIN = "langgraph_within"  # in `extra`: a digest of each prefix of the namespace, for searches to match
_SIDES = ("prefix", "suffix")
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
_OPERATORS = ("$eq", "$ne", *_ORDERINGS)


class MossbookStore(base.BaseStore):
    """Give it to `graph.compile(store=...)`. Items live in the book's space, and are searched by meaning.

    `fields` are the paths in a value whose text is searched, as in LangGraph's index. Default: all of it.
    """

    def __init__(self, book: Mossbook | AsyncMossbook, *, fields: Sequence[str] | None = None) -> None:
        if isinstance(book, Mossbook):
            workspace_of(book)  # which a team's member lacks
        elif not isinstance(book, AsyncMossbook):
            raise InvalidInput(f"Give a Mossbook or an AsyncMossbook, not {shown(book)}.")
        self._given = book
        self._fields = None if fields is None else values.labels(fields, "fields")

    @cached_property
    def _book(self) -> Mossbook:
        return self._given if isinstance(self._given, Mossbook) else blocking(self._given)

    @cached_property
    def _shelf(self) -> Shelf:
        return Shelf(workspace_of(self._book), RecordKind.LANGGRAPH)

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """Reads see the store as it was before the batch. Its writes are one change: all, or none."""
        listed = list(map(_supported, ops))
        results = [None if isinstance(op, base.PutOp) else self._read(op) for op in listed]
        if puts := {_key(op.namespace, op.key): op for op in listed if isinstance(op, base.PutOp)}:
            with self._shelf.change() as shelf:
                for key, op in puts.items():
                    self._write(shelf, key, op)
        return results

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        listed = list(ops)
        return await in_thread(self._given, lambda _: self.batch(listed))

    def _read(self, op: base.GetOp | base.SearchOp | base.ListNamespacesOp) -> base.Result:
        if isinstance(op, base.SearchOp):
            return self._search(op)
        with self._shelf.snapshot() as shelf:
            if isinstance(op, base.GetOp):
                record = shelf.get(_key(op.namespace, op.key))
                return base.Item(**_item(record)) if record else None
            return _namespaces(shelf, op)

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        with self._shelf.snapshot() as shelf:
            found = _in_order(shelf.under(_prefix(op.namespace_prefix)))
        if not found and "*" in op.namespace_prefix:
            raise InvalidInput("A search takes no wildcard. Search a shorter prefix, or use list_namespaces.")
        found = [each for each in found if passes(each.value["value"], op.filter or {})]
        scores = self._scores(op) if found and op.query and op.query.strip() else {}
        scored = [(next(map(scores.get, each.quotes), None), each) for each in found]
        scored.sort(key=lambda pair: (pair[0] is None, -(pair[0] or 0)))
        return [
            base.SearchItem(**_item(each), score=score) for score, each in scored[op.offset :][: op.limit]
        ]

    def _scores(self, op: base.SearchOp) -> dict[str, float]:
        """A filter on values is applied here and not by the search, which must then rank everything."""
        is_whole = op.filter or not op.limit  # a limit of None asks for every item
        limit = limits.RESULTS if is_whole else min(op.offset + op.limit, limits.RESULTS)
        within = {_WITHIN: digest(_prefix(op.namespace_prefix))}
        hits = self._book.recall(
            op.query or "", limit, exact=bool(op.filter), space=self._book.space, extra=within
        )
        return {hit.memory.id: hit.score for hit in hits}

    def _write(self, shelf: Shelving, key: str, op: base.PutOp) -> None:
        earlier = shelf.get(key)
        if op.value is None:
            if earlier:
                shelf.remove(earlier, "delete")
            return
        value = values.data(values.mapping(op.value, "The value"), "The value", limits.CONTENT_CHARACTERS)
        name = values.data({"namespace": op.namespace, "name": str(op.key)}, "The namespace and key")
        kept = redact_data(name)[0] | {
            "value": redact_data(value)[0],
            "created_at": earlier.value["created_at"] if earlier else iso(shelf.now),
            "number": earlier.value["number"] if earlier else _next_number(shelf),
        }
        text = self._text(kept["value"], op)[: limits.CONTENT_CHARACTERS]
        prefixes = (_prefix(op.namespace[:length]) for length in range(len(op.namespace) + 1))
        source = f"langgraph:{'.'.join(kept['namespace'])}/{kept['name']}"[: limits.LABEL_CHARACTERS]
        memory = {"content": text, "source": source, "extra": {_WITHIN: list(map(digest, prefixes))}}
        shelf.put(key, kept, memory if text.strip() else None, "put")

    def _text(self, value: dict[str, Any], op: base.PutOp) -> str:
        if op.index is False:
            return ""
        paths = self._fields if op.index is None else op.index
        if paths is None:
            return _words(value)
        return "\n".join(text for path in paths for text in base.get_text_at_path(value, path))


def _supported(op: base.Op) -> base.Op:
    """Checked before any item is read, so that an empty store refuses the same things as a full one."""
    if isinstance(op, base.GetOp | base.PutOp):
        _check_namespace(op.namespace)
    if isinstance(op, base.SearchOp | base.ListNamespacesOp):
        _check_count(op.limit or 0, "limit", 0)
        _check_count(op.offset, "offset", 0)
    if isinstance(op, base.PutOp):
        _check_put(op)
    elif isinstance(op, base.SearchOp):
        _check_namespace(op.namespace_prefix)
        values.text("" if op.query is None else op.query, "query", limits.QUERY_CHARACTERS)
        if not isinstance(op.filter or {}, Mapping):
            raise InvalidInput(f"filter must be a dict of fields and values, not {shown(op.filter)}.")
        _check_filter(values.data(op.filter or {}, "filter", limits.CONTENT_CHARACTERS))
    elif isinstance(op, base.ListNamespacesOp):
        _check_count(1 if op.max_depth is None else op.max_depth, "max_depth", 1)
        for each in op.match_conditions or ():
            _check_namespace(each.path)
            if each.match_type not in _SIDES:
                raise unknown("match type", each.match_type, _SIDES)
    elif not isinstance(op, base.GetOp):
        raise InvalidInput(f"{shown(op)} is not an operation of a LangGraph store.")
    return op


def _check_namespace(namespace: object) -> None:
    if not isinstance(namespace, tuple | list):  # a string would be read as a label for each character
        raise InvalidInput(f'A namespace is a tuple such as ("users",), not {shown(namespace)}.')


def _check_count(value: object, name: str, least: int) -> None:
    if not (isinstance(value, int) and value >= least):
        raise InvalidInput(f"{name} must be a whole number of {least} or more, not {shown(value)}.")


def _check_put(op: base.PutOp) -> None:
    if op.ttl is not None:  # the error that LangGraph's own `put` gives
        raise NotImplementedError(
            "TTL is not supported by MossbookStore, so nothing was stored. Leave it out."
        )
    are_paths = isinstance(op.index, list | tuple) and all(isinstance(each, str) for each in op.index)
    if not (op.index is None or op.index is False or are_paths):
        raise InvalidInput(f"index must be None, False or a list of paths, not {shown(op.index)}.")


def _check_filter(fields: dict[str, Any]) -> None:
    if operators := [name for name in fields if name.startswith("$")]:
        raise InvalidInput(
            f"{shown(operators[0])} is not supported. A filter names fields, which must all match."
        )
    for wanted in fields.values():
        _check_condition(wanted)


def _check_condition(wanted: Any) -> None:
    if isinstance(wanted, list):
        for each in wanted:
            _check_condition(each)
    elif isinstance(wanted, dict) and any(name.startswith("$") for name in wanted):
        if others := [name for name in wanted if name not in _OPERATORS]:  # no guess: $in is nearest to $ne
            raise InvalidInput(
                f"The operator {shown(others[0])} is not supported. Use {', '.join(_OPERATORS)}."
            )
        for name in _ORDERINGS.keys() & wanted.keys():
            if not isinstance(wanted[name], str | int | float):
                raise InvalidInput(f"{name} compares numbers or text, not {shown(wanted[name])}.")
    elif isinstance(wanted, dict):
        _check_filter(wanted)


def _words(value: dict[str, Any]) -> str:
    """The name of an only field that holds text, such as "text", says nothing."""
    only = next(iter(value.values())) if len(value) == 1 else None
    return only if isinstance(only, str) else "\n".join(_lines(value, ""))


def _lines(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _lines(each, key)
    elif isinstance(value, list):
        for each in value:
            yield from _lines(each, name)
    elif value is not None and value != "":
        yield f"{name}: {value}"


def _prefix(namespace: Sequence[str]) -> str:
    """Digests, so that a label may be of any length and hold any character."""
    return _ITEMS + "".join(f"{digest(str(label))}/" for label in namespace)


def _key(namespace: Sequence[str], key: str) -> str:
    return f"{_prefix(namespace)}={digest(str(key))}"


def _next_number(shelf: Shelving) -> int:
    counter = shelf.get(_COUNTER)
    number: int = counter.value + 1 if counter else 1
    shelf.put(_COUNTER, number, None, "put")
    return number


def _in_order(records: list[Record]) -> list[Record]:
    """Namespace by namespace, oldest first."""
    grouped: dict[str, list[Record]] = {}
    for record in sorted(records, key=lambda each: each.value["number"]):
        grouped.setdefault(record.key.partition("=")[0], []).append(record)
    return [record for group in grouped.values() for record in group]


def _item(record: Record) -> dict[str, Any]:
    return {
        "namespace": tuple(record.value["namespace"]),
        "key": record.value["name"],
        "value": record.value["value"],
        "created_at": datetime.fromisoformat(record.value["created_at"]),
        "updated_at": record.updated_at,
    }


def _namespaces(shelf: Shelved, op: base.ListNamespacesOp) -> list[tuple[str, ...]]:
    found = {
        namespace[: op.max_depth]
        for namespace in {tuple(each.value["namespace"]) for each in shelf.under(_ITEMS)}
        if all(fits(namespace, each.path, each.match_type) for each in op.match_conditions or ())
    }
    return sorted(found)[op.offset :][: op.limit]


def passes(value: Mapping[str, Any], conditions: Mapping[str, Any]) -> bool:
    for name in conditions.keys() - value.keys():
        if "." in name and isinstance(value.get(name.partition(".")[0]), dict):
            raise InvalidInput(f'A filter takes no path such as {shown(name)}. Nest it: {{"a": {{"b": 1}}}}.')
    return all(_matches(value.get(name), wanted) for name, wanted in conditions.items())


def fits(namespace: Sequence[str], pattern: Sequence[str], side: str) -> bool:
    if len(pattern) > len(namespace):
        return False
    start = 0 if side == "prefix" else len(namespace) - len(pattern)
    return all(wanted in ("*", label) for wanted, label in zip(pattern, namespace[start:], strict=False))


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, Mapping):
        if any(str(name).startswith("$") for name in wanted):
            return all(_compares(value, name, bound) for name, bound in wanted.items())
        return isinstance(value, Mapping) and passes(value, wanted)
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    return bool(value == wanted)


def _compares(value: Any, name: str, bound: Any) -> bool:
    """Numbers are ordered as numbers and other text as text. An item with neither does not match."""
    if name in ("$eq", "$ne"):
        return bool(value == bound) == (name == "$eq")
    try:
        return _ORDERINGS[name](float(value), float(bound))
    except (TypeError, ValueError):
        return isinstance(value, str) and isinstance(bound, str) and _ORDERINGS[name](value, bound)
