"""PostgreSQL against SQLite, on the same memories."""

import io
import random
from datetime import timedelta

import pytest

from benchmarks import postgres
from mossbook import Mossbook
from mossbook.book import workspace_of
from mossbook.core.records import Edge, Record
from mossbook.core.workers import Caches
from mossbook.store.postgres import mirror
from tests.support import Clock, WordEmbedder, contents

pytestmark = pytest.mark.postgres_only

SIZE = 3_000  # past the size that is scanned whole
WORDS = [f"word{number}" for number in range(600)]


@pytest.fixture(params=["tables", "mirror"])
def both(request, filled, monkeypatch):
    monkeypatch.setattr(mirror, "_AT_ONCE", SIZE)
    if request.param == "tables":
        monkeypatch.setattr(Caches, "most_bytes", 0)
    return filled


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    chance, clock = random.Random(0), Clock()
    memories = [
        {
            "content": " ".join(["common", *chance.sample(WORDS, 7)]),
            "source": str(number),
            "author": f"author{number % 100}",
            "tags": ["rare"] if number % 500 == 0 else [],
            "extra": {"shard": number % 7},
            "occurred_at": clock.now - timedelta(minutes=20 * number),
            **({"type": "message", "session": f"talk{number // 10}"} if number % 50 < 10 else {}),
        }
        for number in range(SIZE)
    ]
    folder = tmp_path_factory.mktemp("both")
    with postgres.new_database() as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOSSBOOK_CONFIG", str(folder / "settings.toml"))
        options = {"embedder": WordEmbedder(dimensions=64), "settings": {"state_folder": str(folder)}}
        with (
            Mossbook(folder / "a.db", "app", clock, **options) as one,
            Mossbook(url, "app", clock, **options) as other,
        ):
            for book in (one, other):
                book.remember_many(memories)
            yield one, other


def answers(books, query, **options):
    return [{hit.memory.source: hit.score for hit in book.recall(query, **options)} for book in books]


def queries(count):
    chance = random.Random(1)
    return [" ".join(chance.sample(WORDS, 3)) for _ in range(count)]


@pytest.mark.parametrize(
    "filters",
    [
        {"author": "author7"},
        {"tags": ["rare"]},
        {"session": "talk5"},
        {"extra": {"shard": 3}},
        {"type": "message"},
    ],
    ids=str,
)
def test_selective_filters_give_sqlites_answers(both, filters):
    for query in queries(4):
        expected, found = answers(both, query, limit=5, **filters)
        assert len(found) == 5
        assert sorted(found.values()) == pytest.approx(sorted(expected.values()), abs=0.1)


@pytest.mark.parametrize(
    ("suffix", "filters"),
    [("", {}), ("", {"type": "fact"}), (" yesterday", {}), (" in 2025", {}), (" common", {})],
    ids=str,
)
def test_the_indexes_find_what_sqlite_finds(both, suffix, filters):
    pairs = [answers(both, query + suffix, **filters) for query in queries(8)]
    assert sum(len(expected.keys() & found.keys()) for expected, found in pairs) >= 0.9 * 80


def test_exact_ranking_and_deep_pages_cover_the_selection(both):
    assert len(both[1].recall("common", limit=SIZE, exact=True)) == SIZE
    assert len(both[1].recall("common", limit=100, offset=900)) == 100


def test_a_filter_that_starves_the_graph_still_finds_by_meaning(store, open_book, monkeypatch):
    monkeypatch.setattr(Caches, "most_bytes", 0)

    class Synonyms(WordEmbedder):
        def embed_query(self, text):
            return super().embed_query(text.replace("feline", "cat"))

    book = open_book(f"{store}?options=-c%20hnsw.max_scan_tuples%3D1", embedder=Synonyms(dimensions=32))
    near = [{"content": f"cat purrs n{number}", "type": "log"} for number in range(400)]
    far = [{"content": f"dog barks loudly n{number}"} for number in range(2_100)]
    book.remember_many([*near, {"content": "cat barks dog"}, *far])
    assert "cat barks dog" in contents(book.recall("feline", type="fact", limit=30))


def test_long_lists_of_holders_lose_only_what_is_erased(keyword_book, monkeypatch):
    monkeypatch.setattr(Caches, "most_bytes", 0)
    stored = [
        memory
        for batch in range(3)
        for memory in keyword_book.remember_many([{"content": f"common n{batch}x{n}"} for n in range(110)])
    ]
    keyword_book.purge(stored[115].id)
    assert contents(keyword_book.recall("common n1x6"))[0] == "common n1x6"
    assert {hit.memory.id for hit in keyword_book.recall("common", limit=400)} == {
        each.id for each in stored if each is not stored[115]
    }
    assert all(finding.ok for finding in keyword_book.doctor())


@pytest.mark.parametrize("value", [1, 1.0, "1", None, "é'\"?", [1, 2], [1], [], {"a": 1}, {}], ids=repr)
def test_extra_matches_as_in_sqlite(open_book, tmp_path, value):
    values = [
        1,
        2,
        "1",
        None,
        "é'\"?",
        [1, 2],
        [[1]],
        [2, 1, None],
        [],
        {"a": 1},
        {"a": 1, "b": 2},
        [{"a": 1}],
        {},
    ]
    memories = [{"content": repr(each), "extra": {"k?": each}} for each in values]
    found = []
    for book in (open_book(tmp_path / "a.db"), open_book()):
        book.remember_many([*memories, {"content": "none"}])
        found.append(sorted(contents(book.recall("", limit=20, extra={"k?": value}))))
    assert found[0] == found[1] != []


def test_labels_longer_than_an_index_entry_are_stored_and_found(book, clock):
    chance = random.Random(0)
    long = "".join(chr(chance.randrange(0x4E00, 0x9FFF)) for _ in range(1_990))
    labels = {"author": long, "session": long, "tags": [long]}
    memory = book.remember("We deploy on Fridays", source_key=long, **labels).memory
    assert not book.remember("Again", source_key=long).created
    assert contents(book.recall(f"deploy {long}", **labels)) == [memory.content]
    assert book.mark_relevant([memory.id], session=long) == [memory.id]
    with workspace_of(book).writing() as (writer, spaces):
        for key in (f"{long}a", f"{long}b", f"{long}a"):
            writer.put_record(
                Record(space_id=spaces.own[0], kind="note", key=key, value=1, updated_at=clock.now)
            )
        assert [each.key[-1] for each in writer.records(spaces.own, "note", prefix=long)] == ["a", "b"]
        writer.delete_record(spaces.own, "note", f"{long}a")
        assert [each.key[-1] for each in writer.records(spaces.own, "note")] == ["b"]


def test_a_dispute_is_listed_and_marks_both_sides(book):
    one = book.remember("We deploy on Fridays").memory
    other = book.remember("We never do", related=[{"id": one.id, "relation": "contradicts"}]).memory
    assert (book.get(one.id).disputed_by, book.get(other.id).disputed_by) == ([other.id], [one.id])
    with workspace_of(book).reading() as (reader, spaces):
        assert reader.disputes(spaces.own) == [Edge(other.id, one.id, "contradicts")]


def test_a_model_too_wide_for_the_graph_is_scanned(open_book, monkeypatch):
    monkeypatch.setattr(Caches, "most_bytes", 0)
    book = open_book(embedder=WordEmbedder(dimensions=4_096))
    assert not book.remember("We deploy on Fridays").notices
    assert "meaning" in book.recall("deploy")[0].why
    assert all(finding.ok for finding in book.doctor())


def test_a_journal_longer_than_a_fetch_is_read_whole(keyword_book):
    for number in range(210):
        keyword_book.remember(f"Note {number}", type="log")
    assert len(keyword_book.audit()) == 210
    assert keyword_book.export_to(io.StringIO()) == 210
