import pytest

from tests.garden.actions import copies, peek, stored


@pytest.fixture
def book(keyword_book):
    return keyword_book


def test_a_run_merges_copies_and_recomputes_priorities(book):
    target, _ = copies(book, "Indent with tabs")
    report = book.garden.run()
    assert (book.count(), peek(book, target).sleep_cycles, report.filed) == (1, 1, [])
    assert [each.id for each in report.changes] == [book.audit()[0].id]


def test_a_merge_that_was_undone_is_not_made_again_unasked(book):
    copies(book, "Indent with tabs")
    book.undo(book.garden.run().changes[0].id)
    (asked,) = book.garden.run().filed
    assert (book.count(), asked.actions[1].type) == (2, "MERGE")


def test_at_most_ten_are_filed_in_a_week_and_none_twice(book, clock):
    stored(book, *(f"Note {number}" for number in range(13)))
    clock.advance(days=100)
    first = book.garden.run()
    assert (len(first.filed), first.held_back, book.count()) == (10, 3, 13)
    book.garden.reject(first.filed[0])
    clock.advance(days=6)
    assert book.garden.run().filed == []
    clock.advance(days=1)
    later = book.garden.run()
    assert (len(later.filed), later.waiting) == (3, 12)


def test_a_run_withdraws_its_own_proposals_when_they_go_out_of_date(book, clock):
    (memory,) = stored(book, "A note")
    clock.advance(days=100)
    book.garden.run()
    book.update(memory, stability="canonical")
    assert book.garden.run().waiting == 0


def test_a_question_that_keeps_finding_nothing_suggests_a_document_once(book, clock, home):
    (home / "memory_bank").mkdir()
    stored(book, "Otters hold hands")
    for _ in range(3):
        book.recall("How do we rotate the signing keys?")
    (filed,) = book.garden.run().filed
    assert (filed.origin, "signing-keys" in filed.document.path, list(home.rglob("*.md"))) == (
        "garden",
        True,
        [],
    )
    assert book.garden.run().filed == []
    book.garden.reject(filed)
    book.recall("how do we rotate signing keys")
    assert book.garden.run().waiting == 0


def test_a_run_says_what_forgetting_did(book):
    book.remember("Back-translate the draft", type="trace", tags=["novel-reasoning-pattern"])
    for number in range(1, 6):
        book.knowledge.decide(f"Choice {number}", chapter=number, critical=number == 1)
    assert book.garden.run().applied[:3] == [
        "Added 1 unverified skill from flagged traces.",
        "Added 2 summaries of the log's decisions, patterns or chapters.",
        "Archived 4 entries of the log: unused, or from a closed chapter.",
    ]
