"""LangGraph's long-term store, kept in Mossbook."""

import asyncio
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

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
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


class MossbookStore(base.BaseStore):
    """Give it to `graph.compile(store=...)`. Items live in the book's space, and are searched by meaning.

    `fields` are the paths in a value whose text is searched, as in LangGraph's index. Default: all of it.
    """

    def __init__(self, book: Mossbook, *, fields: Sequence[str] | None = None) -> None:
        self._book, self._shelf = book, Shelf(workspace_of(book), RecordKind.LANGGRAPH)
        self._fields = None if fields is None else values.labels(fields, "fields")

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """Reads see the store as it was before the batch. Its writes are one change: all, or none."""
        listed = list(ops)
        results = [None if isinstance(op, base.PutOp) else self._read(op) for op in listed]
        if puts := {_key(op.namespace, op.key): op for op in listed if isinstance(op, base.PutOp)}:
            with self._shelf.change() as shelf:
                for key, op in puts.items():
                    self._write(shelf, key, op)
        return results

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: base.Op) -> base.Result:
        if isinstance(op, base.SearchOp):
            return self._search(op)
        with self._shelf.snapshot() as shelf:
            if isinstance(op, base.GetOp):
                record = shelf.get(_key(op.namespace, op.key))
                return base.Item(**_item(record)) if record else None
            if isinstance(op, base.ListNamespacesOp):
                return _namespaces(shelf, op)
        raise InvalidInput(f"{shown(op)} is not an operation of a LangGraph store.")

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        with self._shelf.snapshot() as shelf:
            found = _in_order(shelf.under(_prefix(op.namespace_prefix)))
        found = [each for each in found if passes(each.value["value"], op.filter or {})]
        scores = self._scores(op) if found and op.query and op.query.strip() else {}
        scored = [(next(map(scores.get, each.quotes), None), each) for each in found]
        scored.sort(key=lambda pair: (pair[0] is None, -(pair[0] or 0)))
        return [
            base.SearchItem(**_item(each), score=score) for score, each in scored[op.offset :][: op.limit]
        ]

    def _scores(self, op: base.SearchOp) -> dict[str, float]:
        """A filter on values is applied here and not by the search, which must then rank everything."""
        limit = limits.RESULTS if op.filter else max(1, min(op.offset + op.limit, limits.RESULTS))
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
    return all(_matches(value.get(name), wanted) for name, wanted in conditions.items())


def fits(namespace: Sequence[str], pattern: Sequence[str], side: str) -> bool:
    if side not in ("prefix", "suffix"):
        raise unknown("match type", side, ("prefix", "suffix"))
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
    if name not in _ORDERINGS:
        raise unknown("operator", name, ("$eq", "$ne", *_ORDERINGS))
    try:
        return _ORDERINGS[name](float(value), float(bound))
    except (TypeError, ValueError):
        return isinstance(value, str) and isinstance(bound, str) and _ORDERINGS[name](value, bound)
