import pytest

from tests.garden.actions import plan, stored, update


@pytest.mark.parametrize(
    ("button", "live", "conflicts"),
    [("Keep the later one", [1], 0), ("Both are true", [0, 1], 0), ("Mark as disputed", [0, 1], 1)],
)
def test_a_flagged_contradiction_is_shown_side_by_side_and_settled_at_once(
    person, book, clock, button, live, conflicts
):
    ids = stored(book, "Port 80")
    clock.advance(days=1)
    ids += stored(book, "Port 443")
    book.garden.propose(plan(update(ids[0], contradictsIds=ids[1:])))
    person.open("/inbox").press(button)
    assert {hit.memory.id for hit in book.recall()} == {ids[each] for each in live}
    assert (book.garden.inbox(), len(book.garden.conflicts())) == ([], conflicts)


def test_a_rejected_document_does_not_stop_others_from_being_suggested(person, book):
    book.bank.init()
    for question in ("How are invoices numbered?", "Which plumber repaired our radiator?"):
        for _ in range(3):
            book.recall(question)
        page = person.open("/inbox").press("Documents the bank lacks")
        assert "Suggested 1 document" in page.text
        page.press("Reject")
