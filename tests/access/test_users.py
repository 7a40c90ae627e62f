"""A book for each end user."""

import hashlib
import io
import json

import pytest

from benchmarks import postgres
from mossbook import InvalidInput, MossbookError, NotFound
from mossbook.adapters.langgraph import MossbookStore
from mossbook.book import workspace_of
from mossbook.operations.search import browse
from tests.exchange.samples import claude_line, lines, write
from tests.garden.actions import plan, update
from tests.support import bytes_beside, contents, fake_key

ANN = "ann@example.com"


def memory_tool(book, **given):
    from mossbook.adapters.anthropic import MemoryTool  # slow to import

    return MemoryTool(book).call(given)


def furnish(book, word):
    """Something of every kind that a user's book can hold."""
    old = book.remember(f"The harbour fee is ten {word}", tags=[word], session=word, source_key=word).memory
    new = book.remember(f"The harbour fee is twelve {word}", supersedes=[old.id]).memory
    book.update(new.id, f"The harbour fee is nine {word}", reason=f"said {word}")
    book.remember(f"Thinking of {word}", type="trace")
    book.remember(f"Lapsed {word}", expires="2020-01-01")
    book.recall(f"what is the harbour fee for a {word}?")
    book.mark_relevant([new.id], session=word)
    book.recall(f"zzz {word}zzz", type="goal")  # which finds nothing
    book.learn([{"role": "user", "content": f"From now on, always sign as {word}."}], session=word)
    book.knowledge.define(f"{word}pier", f"The {word} pier")
    book.sessions.checkpoint(f"Survey the {word}", next=[word], session=f"{word}-work")
    turns = [{"role": role, "content": f"Harbour {word} log. " * 200} for role in ("user", "assistant") * 6]
    book.sessions.compress(turns, target_reduction=2_000)
    book.garden.propose(plan(update(new.id, importance="high"), summary=word))
    memory_tool(book, command="create", path=f"/memories/{word}.md", file_text=word)
    MossbookStore(book).put((word,), word, {"text": word}, index=False)
    return new


def exported(book):
    book.export_to(file := io.StringIO())
    return file.getvalue()


def rows_in(store, *tables):
    if isinstance(store, str):
        with postgres.connect(store) as db:
            return [db.execute(f"SELECT count(*) FROM mossbook.{each}").fetchone()[0] for each in tables]
    import apsw

    db = apsw.Connection(str(store))
    counts = [db.execute(f"SELECT count(*) FROM {each}").get for each in tables]
    db.close()
    return counts


def test_ids_that_look_alike_are_different_users(book, open_book, home):
    key = fake_key()
    names = ["ann", "Ann", "ann ", "é", "e\u0301", "ß", "ss", "global", "local", "default", "*", "a\nb"]
    names += [key, key[:-1] + "x", "x" * 1_999 + "1", "x" * 1_999 + "2"]
    book.remember("The application's own", space="global")
    for number, name in enumerate(names):
        book.for_user(name).remember(f"Number {number}")
    (moved := open_book(home / "moved.db")).import_from(io.BytesIO(exported(book).encode()))
    for number, name in enumerate(names):
        for each in (book, moved):
            assert contents(each.for_user(name).recall(space="*")) == [f"Number {number}"]
    assert contents(book.recall(space="*")) == ["The application's own"]
    for wrong in ("", " ", None, 42, b"ann", "a\0", "x" * 2_001):
        for method in (book.for_user, book.erase_user):
            with pytest.raises(InvalidInput, match="user_id"):
                method(wrong)


def test_a_user_reaches_nothing_of_anothers_or_of_the_applications(book, home):
    (home / "memory_bank").mkdir()
    (home / "memory_bank" / "fees.md").write_text("# Fees\n\nThe harbour fee is a quokka.\n")
    ann, bob = book.for_user(ANN), book.for_user("bob")
    own = furnish(bob, "otter")

    def scores():
        """As `recall`, whose own counting would move them."""
        return browse(workspace_of(bob), "harbour quokka pier", {}, offset=0, limit=10, longest=0)

    before = scores()
    theirs = [furnish(ann, "quokka").id, book.remember("The harbour fee is a quokka").memory.id]
    assert scores() == before
    for each in (*theirs, theirs[0][:11]):
        for attempt in (
            *(bob.get, bob.history, bob.unarchive, bob.pin, bob.purge, bob.knowledge.neighbours),
            lambda id: bob.update(id, "Changed"),
            lambda id: bob.archive([id], "why"),
            lambda id: bob.mark_relevant([id]),
            lambda id: bob.remember("Linked", related=[id]),
            lambda id: bob.remember("Later", supersedes=[id]),
        ):
            with pytest.raises(NotFound):
                attempt(each)
    for attempt in (
        lambda: bob.archive([ann.get(theirs[0])], "why"),
        lambda: bob.undo(ann.audit()[0].id),
        lambda: bob.garden.reject(ann.garden.inbox()[0].id),
        lambda: bob.recall(space=ann.spaces()[0].id),
        lambda: bob.recall(space=book.space),
        lambda: bob.update(own.id, space=book.space),
        lambda: bob.remember("Placed", space=ann.spaces()[0].id),
        lambda: bob.merge_spaces("global", book.space),
        lambda: bob.import_from(io.BytesIO(exported(ann).encode())),
        lambda: bob.for_user(ANN),
        lambda: bob.erase_user(ANN),
        lambda: bob.bank.add(home),
        lambda: bob.sync(home / "shared"),
        bob.doctor,
    ):
        with pytest.raises(MossbookError) as refusal:
            attempt()
        assert "quokka" not in str(refusal.value)
    seen = [
        *(
            bob.recall("harbour quokka", 100, status="all", space="*"),
            bob.context("harbour fee"),
            bob.audit(),
        ),
        *(bob.find("quokka"), bob.profile(), bob.spaces(), bob.sessions.list(), bob.sessions.resume()),
        *(bob.garden.tags(), bob.garden.inbox(), bob.garden.health(), bob.knowledge.terms(), exported(bob)),
        memory_tool(bob, command="view", path="/memories"),
        MossbookStore(bob).list_namespaces(),
    ]
    assert "otter" in repr(seen) and "quokka" not in repr(seen)
    assert ann.get(theirs[0]).version == 2


def test_a_user_is_erased_whole(book, store, home, open_book):
    tables = ("revisions", "texts", "vectors", "tags", "links", "usage", "marks", "queries", "lessons")
    furnish(bob := book.for_user("bob"), "otter")
    before, kept = rows_in(store, *tables, "frequencies"), exported(bob).splitlines()[1:]
    memory = furnish(ann := book.for_user(ANN), "quokka")
    elsewhere, earlier = open_book().for_user(ANN), exported(book)
    assert elsewhere.recall("harbour fee") and b"quokka" in bytes_beside(store)
    count = ann.count(status="all")

    erased = book.erase_user(ANN)

    assert (len(erased.ids), erased.pending) == (count, False) and memory.id in erased.ids
    left = bytes_beside(store) + b"".join(each.read_bytes() for each in home.rglob("*") if each.is_file())
    for trace in ("quokka", ANN, hashlib.sha256(ANN.encode()).hexdigest()):
        assert trace.encode() not in left, trace
    assert rows_in(store, *tables, "frequencies") == before and exported(bob).splitlines()[1:] == kept
    assert all(each.ok for each in book.doctor())
    for each in (ann, elsewhere):
        assert (each.recall("harbour fee"), each.audit(), each.sessions.list(), each.spaces()) == ([],) * 4
    assert book.erase_user(ANN).ids == []

    book.import_from(io.BytesIO(earlier.encode()))
    back = [json.loads(each) for each in exported(book).splitlines() if "quokka" in each]
    assert (ann.count(status="all"), back) == (0, [])
    assert ann.remember("Back again", source_key="quokka").created and ann.count() == 1


def test_what_another_store_has_of_an_erased_user_does_not_arrive(book, open_book, home):
    book.for_user(ANN).remember("A quokka")
    (other := open_book(home / "other.db")).import_from(io.BytesIO(exported(book).encode()))
    other.for_user(ANN).remember("A later quokka")
    book.erase_user(ANN)
    assert book.import_from(io.BytesIO(exported(other).encode())).added == 0
    assert "quokka" not in exported(book)


def test_a_user_s_transcript_stays_theirs_whatever_folder_it_names(book, home):
    write(home / "app" / ".git" / "HEAD", "ref: refs/heads/main\n")
    said = lines(claude_line("user", "Feed the quokka", 0, cwd=str(home / "app")))
    book.for_user(ANN).import_from(io.BytesIO(said.encode()))
    assert contents(book.for_user(ANN).recall()) == ["Feed the quokka"] and book.spaces() == []


@pytest.mark.sqlite_only
def test_restoring_a_backup_does_not_bring_a_user_back(book, cli, home):
    for name, word in ((ANN, "quokka"), ("bob", "otter")):
        book.for_user(name).remember(f"A {word}")
        book.for_user(name).sessions.checkpoint(f"Feed the {word}")
    cli("backup", home / "copy.db")
    book.erase_user(ANN)
    cli("restore", home / "copy.db", "--yes")
    assert "quokka" not in exported(book) and "Feed the otter" in book.for_user("bob").sessions.resume().text
    assert b"quokka" not in bytes_beside(home / "data" / "memory.db")
