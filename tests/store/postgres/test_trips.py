"""Round trips, counted on the wire, and a pooler that gives each transaction to any server process."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import postgres
from benchmarks.relay import relay
from mossbook.book import workspace_of
from mossbook.core.errors import StoreError
from mossbook.core.workers import Caches
from mossbook.journal import usage
from mossbook.store.postgres import connection
from mossbook.store.trips import one_snapshot
from tests.support import contents

pytestmark = pytest.mark.postgres_only


def counted(relayed, call):
    before = relayed.trips
    result = call()
    return relayed.trips - before, result


def test_a_recall_with_its_marks_and_its_log_takes_at_most_eight_round_trips(
    store, open_book, clock, monkeypatch
):
    with relay(store) as relayed:
        book = open_book(relayed.url)
        book.remember_many(
            [{"content": f"Turn {n} of a talk", "type": "message", "session": "s"} for n in range(300)]
        )
        book.remember_many([{"content": f"Service n{n} listens on port {8000 + n}"} for n in range(20)])
        book.remember("We deploy on Fridays")
        clock.advance(days=1)
        trips, stored = counted(
            relayed, lambda: book.remember("We now deploy on Tuesdays instead of Fridays")
        )
        assert trips <= 20
        for query, filters in [("service port", {}), ("talk", {"session": "s"}), ("when do we deploy", {})]:
            trips, hits = counted(relayed, lambda: book.recall(query, **filters))  # noqa: B023
            assert 3 <= trips <= 8, query
        assert [hit.newer for hit in hits[:2]] == [[], [stored.memory.id]]
        assert book.get(stored.memory.id).retrieved_count == 1

        clock.advance(days=1)  # a batch looks for no outdated memory, so the search finds it and notes it
        (moved,) = book.remember_many([{"content": "Service n3 now listens on port 9003 instead"}])
        trips, hits = counted(relayed, lambda: book.recall("which port does n3 listen on"))
        assert (trips <= 8, hits[1].newer) == (True, [moved.id]), trips
        assert postgres.run(store, "SELECT count(*) FROM mossbook.records WHERE kind = 'likely-change'") == [
            (2,)
        ]

        expected = contents(book.recall("turn 7 of a talk", limit=5))
        monkeypatch.setattr(Caches, "most_bytes", 0)  # as for a space that is too large to mirror
        trips, hits = counted(relayed, lambda: book.recall("turn 7 of a talk", limit=5))
        assert (trips <= 8, contents(hits)) == (True, expected)
        assert "Turn 7 of a talk" in expected


def test_a_search_that_a_purge_overtakes_is_not_logged(book, open_book, store):
    memory = book.remember("The code is xyzzyplugh").memory
    workspace, other = workspace_of(book), open_book(settings={"lock_timeout": 0.05})
    with one_snapshot():
        with workspace.reading():
            pass
        with ThreadPoolExecutor(1) as pool:
            pool.submit(other.purge, memory.id).result()
        usage.note_search(workspace, "The code is xyzzyplugh", [])
    assert postgres.run(store, "SELECT text FROM mossbook.queries") == []


def test_statements_are_prepared_again_once_too_many_were(book, monkeypatch):
    monkeypatch.setattr(connection, "_MOST_PREPARED", 3)
    for number in range(3):
        book.remember(f"Note n{number}")
        assert contents(book.recall(f"n{number}"))[0] == f"Note n{number}"


@pytest.mark.skipif(not postgres.PGBOUNCER, reason=postgres.NO_PGBOUNCER)
def test_everything_works_behind_pgbouncer_in_transaction_mode_and_nothing_is_left_there(store, open_book):
    turns = "default_pool_size = 4\nmin_pool_size = 4\nserver_round_robin = 1"
    with postgres.pooled(store, turns) as url:
        books = [open_book(url, space) for space in ("a", "b", "a")]

        def work(number):
            book = books[number]
            book.remember_many([{"content": f"Filler {number} {n}", "tags": ["filler"]} for n in range(80)])
            for turn in range(3):
                memory = book.remember(f"Writer {number} wrote item{number}x{turn}").memory
                assert book.recall(f"item{number}x{turn}")[0].memory.id == memory.id
                book.update(memory.id, tags=["seen"])
                book.mark_relevant([memory.id])

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(3)))
        book = books[0]
        secret = book.remember("The code is xyzzyplugh").memory
        with workspace_of(books[2]).writing(within=()), pytest.raises(StoreError, match="locked by another"):
            open_book(url, "a", settings={"model": "none", "lock_timeout": 0.05}).remember("Has to wait")
        book.purge(secret.id)
        assert all(finding.ok for finding in book.doctor(repair=True))
        assert b"xyzzyplugh" not in postgres.stored_bytes(store)
        assert len(book.recall("filler", status="all", limit=200, tags=["filler"])) == 160

        left = """SELECT pg_backend_pid(), current_setting('enable_seqscan'),
            current_setting('search_path') ~ 'mossbook', (SELECT count(*) FROM pg_prepared_statements)"""
        seen = {row for _ in range(8) for row in postgres.run(url, left)}
        assert len(seen) > 1
        assert {row[1:] for row in seen} == {("on", False, 0)}
        with pytest.raises(StoreError, match="has no such database"):
            open_book(f"{url}_absent")
