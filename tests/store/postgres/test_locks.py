"""Who writes at once, on real connections."""

import io
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from benchmarks import postgres
from mossbook.book import book_on, workspace_of
from mossbook.core.errors import StoreError
from mossbook.core.records import Record
from mossbook.journal.edit import editing
from mossbook.journal.write import MemoryBatch, draft
from mossbook.store.location import open_store
from mossbook.store.postgres import schema
from mossbook.store.postgres.locks import STORE
from mossbook.workspace.settings import load_settings
from mossbook.workspace.workspace import open_workspace
from tests.support import WordEmbedder, contents

pytestmark = pytest.mark.postgres_only

IMPATIENT = {"lock_timeout": 0.05}


@pytest.fixture
def opened(open_book):
    return lambda space, **settings: open_book(space=space, embedder=WordEmbedder(), settings=settings)


@contextmanager
def uncommitted(book, content, **fields):
    """A memory that has its key and its place in the journal, and whose transaction is still open."""
    with editing(workspace_of(book), "remember", within=[fields.get("space", "")]) as edit:
        MemoryBatch(edit).add(draft({"content": content, **fields}, "person", edit.now))
        edit.commit()
        edit.commit = lambda: None
        edit.writer.count_unembedded("words")  # sends what was waiting
        yield


def is_locked_out(write):
    try:
        write()
    except StoreError as error:
        assert "locked by another process" in str(error)
        return True
    return False


def note_aside(book):
    workspace = workspace_of(book)
    with workspace.writing(best_effort=True) as (writer, spaces):
        writer.put_record(
            Record(space_id=spaces.own[0], kind="note", key="k", value=1, updated_at=workspace.now())
        )


def assert_sound(book):
    assert [finding for finding in book.doctor() if not finding.ok] == []


def test_an_open_write_holds_up_only_its_own_space_and_what_needs_the_whole_store(opened):
    slow, shop, other = opened("shop"), opened("shop", **IMPATIENT), opened("other", **IMPATIENT)
    mine = slow.remember("I like tea", space="global").memory
    slow.remember("The shop opens at nine")
    first = other.remember("Invoices are sent on Mondays").memory
    with uncommitted(slow, "The shop sells kettles"):
        second = other.remember("Reminders follow a week later", session="s").memory
        other.update(second.id, tags=["billing"])
        other.update(mine.id, tags=["drink"])
        other.remember_many([{"content": f"Invoice {number}"} for number in range(12)])
        other.import_from(io.BytesIO(b"content\nImported meanwhile\n"), format="csv")
        other.sessions.checkpoint(task="Send the invoices", next=["Start"])
        assert other.mark_relevant([first.id]) == [first.id]
        assert opened("new", **IMPATIENT).remember("A space is made meanwhile").created
        assert "The shop sells kettles" not in contents(shop.recall("kettles"))
        assert is_locked_out(lambda: note_aside(shop))
        note_aside(other)
        for write in (
            lambda: shop.remember("The shop closes at five"),
            lambda: other.update(first.id, space="shop"),
            lambda: other.purge(first.id),
            lambda: other.undo(other.audit()[0].id),
            lambda: other.merge_spaces("new", "other"),
        ):
            assert is_locked_out(write)
    # Later keys were embedded, and a mirror was read, before this one was committed.
    hit = shop.recall("kettles")[0]
    assert (hit.memory.content, "meaning" in hit.why) == ("The shop sells kettles", True)
    with uncommitted(slow, "I like coffee too", space="global"):
        assert is_locked_out(lambda: other.update(mine.id, tags=[]))
        assert not is_locked_out(lambda: other.update(first.id, tags=["billing"]))
    other.merge_spaces("other", "shop")
    with uncommitted(slow, "Merged spaces are one"):
        assert is_locked_out(lambda: other.update(first.id, tags=[]))
    shop.recall("merged")
    assert_sound(shop)


def test_no_lock_is_held_while_a_model_works(open_book, store):
    class Watching(WordEmbedder):
        def embed_query(self, text):
            held.extend(postgres.run(store, f"{locks} AND pid != pg_backend_pid()"))
            return super().embed_query(text)

    locks = """SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    held, book = [], open_book(embedder=Watching())
    book.update(book.remember_many([{"content": "One"}, {"content": "Two"}])[0].id, content="Three")
    assert held == []


def test_a_server_never_shows_a_memory_without_its_vectors(real_book, store):
    server = replace(workspace_of(real_book), is_server=True)
    server.models.embedder()
    assert not book_on(server).remember("We deploy on Fridays").notices
    written_by = "SELECT xmin::text FROM mossbook.texts UNION SELECT xmin::text FROM mossbook.vectors"
    assert len(postgres.run(store, written_by)) == 1
    assert_sound(real_book)


def test_writers_that_cross_between_spaces_neither_deadlock_nor_lose_nor_repeat(
    opened, store, open_book, tmp_path
):
    names = ["a", "b", "c"]
    books = [opened(name) for name in names * 2]

    def work(number):
        book, chance = books[number], random.Random(number)
        for turn in range(6):  # every space, and `global`, is made by several at once
            space = ("global", *names)[turn % 4]
            key = f"shared {turn}" if space == "global" else None  # or once edited it would be no repeat
            shared = book.remember(f"Everyone says {turn}", space=space, source_key=key).memory
            book.remember(f"Keyed by writer {number}", source_key=f"key {turn}")
            own = book.remember(f"Writer {number} wrote {turn}", related=[shared.id]).memory
            book.update(own.id, space=chance.choice(["global", *names]))
            if shared.space == "global":
                book.update(shared.id, extra={f"writer {number}": turn})
            book.update(book.remember("Scratch", type="trace").memory.id, content=f"Scratch {number} {turn}")
            book.recall("wrote")
            if (number, turn) == (0, 3):
                book.purge(book.remember("Gone for good").memory.id)
            if (number, turn) == (1, 3):
                book.undo(book.history(book.remember("Taken back").memory.id)[0].change_id)

    with ThreadPoolExecutor(len(books)) as pool:
        list(pool.map(work, range(len(books))))
    book = books[0]
    stored = contents(book.recall("", limit=1_000, space="*"))
    assert sorted(each for each in stored if each.startswith("Everyone")) == [
        f"Everyone says {turn}" for turn in range(6)
    ]
    assert sum(each.startswith("Keyed") for each in stored) == 6 * len(names)
    assert sum(each.startswith("Writer") for each in stored) == 6 * len(books)
    assert [len(hit.memory.extra) for hit in book.recall("Everyone says", space="global", limit=2)] == [6, 6]
    assert sorted(each.name for each in book.spaces()) == [*names, "global"]
    # Whoever follows a space by its journal's numbers misses nothing, and meets its changes in order.
    journals = "SELECT array_agg(number ORDER BY change) FROM mossbook.journal GROUP BY space"
    assert all(numbers == list(range(1, len(numbers) + 1)) for (numbers,) in postgres.run(store, journals))
    book.recall("wrote", space="*")  # embeds what a busy moment left
    assert_sound(book)
    book.export_to(file := io.StringIO())
    copy = open_book(tmp_path / "copy.db", "a")
    assert not copy.import_from(io.BytesIO(file.getvalue().encode())).problems
    assert sorted(contents(copy.recall("", limit=1_000, space="*"))) == sorted(stored)


def test_a_store_of_the_first_format_is_written_as_its_servers_do_until_it_is_upgraded(
    store, monkeypatch, clock
):
    with monkeypatch.context() as older:
        older.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
        open_store(store, lock_timeout=1).close()
    settings = load_settings({"store": store, "model": "none", "space": "shop", **IMPATIENT})
    with closing(open_workspace(settings, clock=clock, migrate=False)) as hook:
        remember = book_on(hook).remember
        remember("Before the upgrade")
        assert postgres.run(store, "SELECT value FROM mossbook.meta WHERE name = 'last_key'") == [(1,)]
        with postgres.connect(store) as server:
            server.execute(f"SELECT pg_advisory_lock({STORE})")  # as a server of 0.1 does to write
            assert is_locked_out(lambda: remember("Meanwhile"))
        open_store(store, lock_timeout=1).close()
        remember("After the upgrade")
        remember("And again")
    assert postgres.run(store, "SELECT key FROM mossbook.revisions ORDER BY key") == [(1,), (2,), (3,)]
