import asyncio
import runpy
from datetime import date
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from mossbook import AsyncMossbook, InvalidInput
from mossbook.adapters.langgraph import MossbookStore
from tests.support import bytes_beside, fake_key

LABELS = st.sampled_from(["a", "ab", "é/="])
NAMESPACES = st.lists(LABELS, min_size=1, max_size=3).map(tuple)
KEYS = st.sampled_from(["k", "K", ""])
SCALARS = st.sampled_from([None, True, 1, 2.5, "", " x\n", "[1]"])
DATA = SCALARS | st.lists(SCALARS, max_size=2) | st.fixed_dictionaries({"inner": SCALARS})
VALUES = st.fixed_dictionaries({"n": st.integers(0, 3)}, optional={"data": DATA})
BOUNDS = st.dictionaries(
    st.sampled_from(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]), st.integers(0, 3), min_size=1, max_size=2
)
FILTERS = st.fixed_dictionaries({}, optional={"n": BOUNDS | st.integers(0, 3), "data": DATA})
PATTERNS = st.builds(
    MatchCondition,
    st.sampled_from(["prefix", "suffix"]),
    st.lists(LABELS | st.just("*"), max_size=2).map(tuple),
)
PUTS = st.builds(
    PutOp, NAMESPACES, KEYS, VALUES | st.none(), st.sampled_from([None, False, ["data"]]), st.none()
)
READS = (
    st.builds(GetOp, NAMESPACES, KEYS)
    | st.builds(
        SearchOp, st.lists(LABELS, max_size=2).map(tuple), FILTERS, st.just(100), st.just(0), st.none()
    )
    | st.builds(
        ListNamespacesOp,
        st.lists(PATTERNS, max_size=2).map(tuple),
        st.none() | st.integers(1, 3),
        st.integers(1, 5),
        st.integers(0, 1),
    )
)
SPACES = count()


def comparable(result):
    if isinstance(result, list):
        return result if all(isinstance(each, tuple) for each in result) else sorted(map(comparable, result))
    return result and (result.namespace, result.key, repr(result.value))


def afresh(reference):
    """`InMemoryStore` goes on listing a namespace that is empty, or was only ever read."""
    copy = InMemoryStore()
    copy.batch([PutOp(each.namespace, each.key, each.value) for each in reference.search((), limit=1000)])
    return copy


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(st.lists(PUTS | READS, min_size=2, max_size=8), min_size=2, max_size=5))
def test_it_behaves_as_the_in_memory_store_does(open_book, batches):
    with open_book(space=f"example-{next(SPACES)}") as book:
        ours, theirs = MossbookStore(book), InMemoryStore()
        for ops in [*batches, [SearchOp((), limit=100), ListNamespacesOp()]]:
            expected = [afresh(theirs).batch([op])[0] for op in ops]
            theirs.batch(ops)
            assert list(map(comparable, ours.batch(ops))) == list(map(comparable, expected))


def test_pages_come_in_the_in_memory_stores_order(book):
    stores = MossbookStore(book), InMemoryStore()
    for each in stores:
        for number, (label, key) in enumerate(["bz", "ay", "bx", "bz", "aw"]):
            each.put((label,), key, {"n": number})
    for offset in range(4):
        ours, theirs = ([item.key for item in each.search((), limit=2, offset=offset)] for each in stores)
        assert ours == theirs


def test_a_search_ranks_within_its_namespace_and_filter(book):
    store = MossbookStore(book, fields=["text"])
    store.put(("u", "1"), "hidden", {"text": "green tea", "kind": "drink"}, index=False)
    store.put(("u", "1"), "car", {"text": "red car", "note": "green tea", "kind": "thing"})
    store.put(("u", "1"), "tea", {"text": "green tea", "kind": "drink"})
    store.put(("u", "10"), "other", {"text": "green tea", "kind": "drink"})
    found = store.search(("u", "1"), query="green tea")
    assert (found[0].key, {each.key for each in found}) == ("tea", {"tea", "car", "hidden"})
    assert len(store.search(("u", "1"), query="green tea", limit=None)) == 3
    drinks = store.search(("u", "1"), query="green tea", filter={"kind": "drink"})
    assert [(each.key, each.score is None) for each in drinks] == [("tea", False), ("hidden", True)]


def test_an_item_keeps_its_history_and_outlives_tidying_but_not_a_purge(book, clock, store):
    items, created = MossbookStore(book), clock.now
    items.put(("u",), "k", {"text": "Marmalade"})
    clock.advance(days=1)
    asyncio.run(items.aput(("u",), "k", {"text": f"Quince {fake_key()}"}))
    memory = book.recall("quince")[0].memory
    assert book.history(memory.id)[0].content == "Marmalade" and fake_key().encode() not in bytes_beside(
        store
    )
    book.archive(memory.id, "stale")
    item = items.get(("u",), "k")
    assert (item.created_at, item.updated_at) == (created, clock.now)
    book.purge(memory.id)
    assert items.get(("u",), "k") is None and b"Quince" not in bytes_beside(store)


def test_a_batch_with_a_value_that_is_not_json_writes_nothing(book):
    store = MossbookStore(book)
    with pytest.raises(InvalidInput, match="JSON"):
        store.batch([PutOp(("u",), "good", {"n": 1}), PutOp(("u",), "bad", {"n": object()})])
    assert store.search(()) == []


def test_the_example_finds_by_meaning(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "langgraph_store.py"))
    assert "Best match: diet" in capsys.readouterr().out


UNSUPPORTED = [
    *(
        SearchOp(("u",), each)
        for each in (
            {"$or": [{"n": 1}]},
            {"absent": 1, "n": {"$in": [1]}},
            {"n": {"$gt": None}},
            {"n": {"$eq": date(2024, 1, 1)}},
            {"inner": {"n": {"$regex": "1"}}},
            "n = 1",
        )
    ),
    SearchOp("u"),
    SearchOp(("*",)),
    SearchOp(("u",), limit=-1),
    SearchOp(("u",), offset=-1),
    SearchOp(("u",), query=["tea"]),
    GetOp("users", "k"),
    ListNamespacesOp((MatchCondition("infix", ("u",)),)),
    ListNamespacesOp((MatchCondition("prefix", "users"),)),
    ListNamespacesOp(max_depth=0),
    PutOp(("u",), "k", {"text": "tea"}, index="text"),
    "get",
]


def test_what_is_not_supported_is_refused_by_an_empty_store_as_by_a_full_one(book):
    store = MossbookStore(book)
    for _ in ("empty", "full"):
        for op in UNSUPPORTED:
            with pytest.raises(InvalidInput):
                store.batch([PutOp(("u",), "beside", {}), op])
        with pytest.raises(NotImplementedError, match="TTL"):
            store.batch([PutOp(("u",), "beside", {}, ttl=5)])
        store.put(("u",), "k", {"n": 1, "inner": {"n": 1}})
    with pytest.raises(InvalidInput, match="Nest it"):
        store.search(("u",), filter={"inner.n": 1})
    assert [each.key for each in store.search(("u",))] == ["k"]


@pytest.mark.sqlite_only
def test_it_takes_an_async_book(store):
    async def main():
        async with AsyncMossbook(store, settings={"model": "none"}) as book:
            items = MossbookStore(await book.for_user("1"))
            await items.aput(("u",), "k", {"text": "green tea"})
            return await items.asearch(("u",), query="tea"), await book.count()

    (found,), others = asyncio.run(main())
    assert found.score and others == 0
