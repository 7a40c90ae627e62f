"""Two stores that have both been worked in, and exchange exports."""

import io
from pathlib import Path

import pytest

from mossbook import NotFound
from mossbook.journal import lineage
from tests.exchange.native.test_export import exported, imported
from tests.support import contents

TABLE = b"text\nThe till runs Linux\nWe deploy on Fridays\nThe safe is behind the painting\n"
FORMAT_1 = Path(__file__).parents[2] / "promises" / "formats" / "1.jsonl"


@pytest.fixture
def pair(open_book, tmp_path):
    return open_book(tmp_path / "a.db", "shop"), open_book(space="shop")


def swap(a, b):
    for source, target in ((a, b), (b, a), (a, b)):
        assert imported(target, exported(source)).problems == []


def shared(a, b, text="We deploy on Fridays", **fields):
    memory = a.remember(text, **fields).memory
    swap(a, b)
    return memory.id


def row(book, word):
    return next(hit.memory for hit in book.recall("") if word in hit.memory.content)


def test_the_rows_of_one_table_are_one_memory_in_both(pair, clock):
    a, b = pair
    for book in pair:
        clock.advance(minutes=1)
        book.import_from(io.BytesIO(TABLE), format="csv")
    a.update(row(a, "Fridays").id, "We deploy on Tuesdays")
    a.remember("It needs a reboot", related=[row(a, "Linux").id])
    a.purge(row(a, "safe").id)

    report = imported(b, exported(a))
    swap(a, b)

    assert "--purge" in report.notices[0] and row(b, "safe")
    assert sorted(contents(a.recall("", status="all"))) == [
        "It needs a reboot",
        "The till runs Linux",
        "We deploy on Tuesdays",
    ]
    assert [link.id for link in row(b, "reboot").related] == [row(b, "Linux").id]
    assert b.get(row(a, "Linux").id).id == row(b, "Linux").id
    assert (a.garden.inbox(), b.garden.inbox()) == ([], [])
    b.import_from(io.BytesIO(exported(a).encode()), purge=True)
    assert sorted(contents(b.recall("", status="all"))) == sorted(contents(a.recall("")))
    assert "painting" not in exported(b)


def test_a_key_that_is_used_again_after_a_purge_is_not_the_purged_row(pair):
    a, b = pair
    b.remember("The code is 1234", source_key="k")
    a.purge(a.remember("The code is 1234", source_key="k").memory.id)
    a.remember("The code is in the vault", source_key="k")
    swap(a, b)
    b.import_from(io.BytesIO(exported(a).encode()), purge=True)
    a.import_from(io.BytesIO(exported(b).encode()), purge=True)
    for book in pair:
        assert contents(book.recall("")) == ["The code is in the vault"] and "1234" not in exported(book)


def test_rows_become_one_even_if_the_key_was_given_up_meanwhile(pair):
    a, b = pair
    ours, theirs = (book.remember("The till runs Linux", source_key="k").memory.id for book in pair)
    b.remember("It needs a reboot", related=[theirs])
    a.update(ours, source_key="other", tags=["till"])
    from_a, from_b = exported(a), exported(b)
    imported(a, from_b), imported(b, from_a)
    swap(a, b)
    for book in pair:
        assert (book.count(status="all"), book.get(theirs).tags, book.get(ours).source_key) == (
            2,
            ["till"],
            "other",
        )
        assert [link.id for link in row(book, "reboot").related] == [book.get(ours).id]
        assert all(finding.ok for finding in book.doctor())


def test_edits_to_different_fields_and_items_merge_and_go_on_merging(pair):
    a, b = pair
    memory = shared(a, b, tags=["old", "kept"], extra={"n": 1})
    a.update(memory, "We deploy on Tuesdays", tags=["old", "kept", "ours"], extra={"a": 1})
    b.update(memory, tags=["kept", "theirs"], importance="high", extra={"n": None})
    swap(a, b)
    for book in pair:
        found = book.get(memory)
        assert (found.content, found.summary, found.importance) == (*["We deploy on Tuesdays"] * 2, 0.9)
        assert (sorted(found.tags), found.extra, book.garden.inbox()) == (
            ["kept", "ours", "theirs"],
            {"a": 1},
            [],
        )
    assert a.get(memory).tags == b.get(memory).tags
    b.update(memory, "We deploy on Mondays")
    swap(a, b)
    assert a.get(memory).content == "We deploy on Mondays"


@pytest.mark.parametrize("decide", ["accept", "reject"])
def test_a_clash_ends_alike_and_is_decided_once(pair, clock, open_book, tmp_path, decide):
    a, b = pair
    memory = shared(a, b, space="global")
    a.update(memory, "We deploy on Mondays", author="ann", expires="2031-01-01")
    clock.advance(hours=1)
    b.update(memory, "We deploy on Tuesdays", author="bo", expires="2032-01-01")
    between = clock.advance(hours=1)
    clock.advance(hours=1)
    swap(a, b)

    for book in pair:
        assert book.get(memory).content == "We deploy on Tuesdays"
        assert {"We deploy on Mondays", "We deploy on Tuesdays"} < {
            each.content for each in book.history(memory)
        }
        assert len(book.garden.inbox()) == 1
    assert contents(a.recall("", as_of=between)) == ["We deploy on Mondays"]
    imported(copy := open_book(tmp_path / "copy.db"), exported(b))
    assert (exported(copy), copy.history(memory)) == (exported(b), b.history(memory))

    getattr(b.garden, decide)(*b.garden.inbox())
    swap(a, b)
    for book in pair:
        found = book.get(memory)
        wanted = (
            ("We deploy on Mondays", "ann", 2031)
            if decide == "accept"
            else ("We deploy on Tuesdays", "bo", 2032)
        )
        assert ((found.content, found.author, found.expires.year), book.garden.inbox()) == (wanted, [])


def test_an_edit_outweighs_what_it_follows_whatever_the_clock_says(pair, clock):
    a, b = pair
    memory = shared(a, b)
    clock.advance(days=900)
    a.update(memory, "From the future")
    a.sessions.checkpoint("Port the parser", next=["Lexer"], session="s")
    a.rename_space("shop", "future")
    clock.advance(days=-900)
    swap(a, b)
    b.update(memory, "From today")
    b.sessions.checkpoint("Port the parser", finished=True, session="s")
    b.rename_space("shop", "today")
    swap(b, a)
    assert (a.get(memory).content, a.space, a.garden.inbox()) == ("From today", "today", [])
    assert "Lexer" not in a.sessions.resume().text


def test_what_was_finished_discarded_or_rejected_stays_so(pair, clock):
    a, b = pair
    memory = shared(a, b)
    plan = {"actions": [{"type": "DELETE", "deleteIds": [memory], "reason": "Old"}]}
    a.sessions.checkpoint("Port the parser", next=["Lexer"], session="one")
    a.sessions.checkpoint("Paint the shed", next=["Primer"], session="two")
    swap(a, b)
    a.garden.propose(plan)
    clock.advance(hours=1)
    b.garden.propose(plan)
    stale = exported(b)
    b.sessions.checkpoint("Port the parser", finished=True, session="one")
    a.sessions.end("two", discard=True)
    a.garden.reject(*a.garden.inbox())

    imported(a, stale)
    swap(b, a)

    for book in pair:
        text = book.sessions.resume().text
        assert ("Lexer" in text, "Primer" in text, book.garden.inbox()) == (False, False, [])


def test_a_proposal_is_as_fresh_in_the_other_store_as_its_memories_are(pair):
    a, b = pair
    same, edited = shared(a, b, "One"), shared(a, b, "Two")
    a.update(same, tags=["a"]), b.update(same, author="b")
    swap(a, b)
    a.update(edited, tags=["a"]), b.update(edited, "Two, reworded")
    for each in (same, edited):
        a.garden.propose({"actions": [{"type": "DELETE", "deleteIds": [each], "reason": "Old"}]})
    imported(b, exported(a))
    is_stale = {
        each.actions[1].ids[0]: each.expected != {key: b.get(key).version for key in each.expected}
        for each in b.garden.inbox()
    }
    assert is_stale == {same: False, edited: True}


def test_uses_add_up_once(pair, open_book):
    a, b = pair
    memory = shared(a, b)
    for book in (a, a, a, b, b):
        book.get(memory)
    swap(a, b), swap(b, a)
    assert [book.history(memory)[-1].access_count for book in pair] == [5, 5]


def test_two_stores_from_one_export_of_format_1_double_nothing(open_book, tmp_path):
    a, b = open_book(tmp_path / "a.db", "project"), open_book(space="project")
    a.import_from(FORMAT_1), b.import_from(FORMAT_1)
    before = exported(a)
    swap(a, b)
    assert exported(a) == exported(b) == before


def test_importing_again_reads_each_version_a_few_times(pair, monkeypatch):
    a, b = pair
    memory = a.remember("Edit 0").memory.id
    for number in range(1, 40):
        a.update(memory, f"Edit {number}")
    named, event_id = [], lineage.event_id
    monkeypatch.setattr(lineage, "event_id", lambda *given: named.append(1) or event_id(*given))
    for _ in range(2):
        imported(b, exported(a))
    assert len(named) < 20 * 40 and len(b.history(memory)) == 40


def test_an_alias_goes_the_way_of_its_memory(pair):
    a, b = pair
    ours, theirs = (book.remember("The code is 1234", source_key="k").memory.id for book in pair)
    swap(a, b)
    a.purge(theirs)
    swap(b, a)
    for each in (ours, theirs):
        with pytest.raises(NotFound, match="purged"):
            a.get(each)


def test_a_clash_that_was_decided_stays_so_after_its_memory_has_moved(pair, open_book, tmp_path):
    a, b = pair
    memory = shared(a, b)
    a.update(memory, "We deploy on Mondays"), b.update(memory, "We deploy on Tuesdays")
    swap(a, b)
    a.garden.reject(*a.garden.inbox())
    a.update(memory, space="global")
    imported(copy := open_book(tmp_path / "copy.db", "shop"), exported(a))
    assert copy.garden.inbox() == []
