import pytest

from mossbook.text.display import counted
from tests.garden.actions import delete, merge, plan, stored, update
from tests.support import ids_in
from tests.web.served import dispute, tags_plan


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


def test_two_additions_to_one_file_are_both_written_and_an_edit_meanwhile_is_shown_first(person, book):
    file = book.bank.init() / "ops.md"
    for number, text in enumerate(("Drain first.", "Then restart.", "Tell the desk.", "Maybe later.")):
        book.garden.propose(
            document={"path": "ops.md", "title": f"Step {number}", "content": text, "reason": "x"}
        )
    page = person.open("/inbox").press("Write to the bank").press("Write to the bank")
    file.write_text(file.read_text() + "\nBy hand.\n")
    page = page.press("Write to the bank")
    assert ("Tell the desk." in file.read_text(), "By hand." in page.text) == (False, True)
    page.press("Write to the bank").press("Dismiss")
    assert all(each in file.read_text() for each in ("Drain", "## Step 1", "restart", "By hand", "the desk"))
    book.garden.propose(document={"path": "ops.md", "content": "Maybe later.", "reason": "It is not barred"})


def test_a_second_look_files_nothing_twice_and_shows_a_merge_whole(person, book):
    def copied(count):
        made = ({"content": "Indent with tabs", "author": f"n{count}-{n}"} for n in range(count))
        return [each.id for each in book.remember_many(made)]

    def look():
        return person.open("/inbox").press("Duplicates and conflicts")

    ids = copied(12)
    page = look()
    assert (set(ids) <= set(ids_in(page.html)), "From the garden" in page.text) == (True, True)
    stored(book, "Ferries leave at noon", "Ferries leave at noon!")
    assert "wait in the inbox already" in look().text
    assert "in the inbox already" in look().text
    ids += copied(11)
    assert "See all 23 memories" in look().text
    assert sorted(len(each.ids) for filed in book.garden.inbox() for each in filed.actions.values()) == [
        2,
        23,
    ]
    assert set(ids) <= set(ids_in(person.open(f"/inbox/{book.garden.inbox()[-1].id}").html))


def test_what_is_rejected_goes_from_every_proposal_and_titles_count_what_is_left(book):
    a, b, c, d = stored(book, "One", "Two", "Three", "Four")
    first = book.garden.propose({**plan(merge(a, b), delete(c, d)), "summary": "Tidy: 1 merge, 1 deletion."})
    assert first.summary == "Tidy: 1 merge, 2 memories to archive."
    book.garden.propose(plan(merge(b, a, mergedText="In other words")))
    book.garden.reject(first, actions=[1])
    assert [each.summary for each in book.garden.inbox()] == ["Tidy: 2 memories to archive."]


@pytest.mark.parametrize(("button", "live"), [("Keep the earlier one", 2), ("Keep the later one", 3)])
def test_settling_a_conflict_leaves_the_rest_of_its_plan_sound(person, book, clock, button, live):
    target, source, other = stored(book, "Port 80", "It is served on eighty", "Unrelated")
    clock.advance(days=1)
    (rival,) = stored(book, "Port 443")
    actions = merge(target, source), update(rival, contradictsIds=[target]), update(other, tags=["x"])
    book.garden.propose(plan(*actions))
    page = person.open("/inbox").press(button)
    page.press("Accept all" if "Accept all" in page.labels else "Accept")
    assert (book.count(), book.garden.inbox(), book.get(other).tags) == (live, [], ["x"])


def test_a_memory_keeps_its_lines_where_a_person_decides_on_it(person, book):
    (steps,) = stored(book, "To deploy:\n1. Tag <b>it</b>\n2. Push")
    book.remember("Never push.", related=[{"id": steps, "relation": "contradicts"}])
    for path in ("/inbox", f"/memory/{steps}/purge"):
        assert "To deploy:\n1. Tag &lt;b&gt;it&lt;/b&gt;\n2. Push" in person.client.get(path).text


def test_clean_up_does_not_offer_to_archive_the_archive(person, book):
    book.remember("On Tuesdays.", supersedes=stored(book, "On Mondays."))
    assert "Nothing was found" in person.open("/inbox").press("Memories nobody uses").text
    assert book.garden.plan("cleanup").summary == "Cleanup: 1 archived memory to purge."


def test_a_decision_keeps_the_place_and_a_second_click_is_harmless(person, book):
    ids = stored(book, *(f"Memory {number}" for number in range(40)))
    for each in ids[:12]:
        book.garden.propose(tags_plan(each))
    long = book.garden.propose(tags_plan(*ids[12:]))
    dispute(book)
    for path, label in (
        ("/inbox?page=2", "Accept"),
        (f"/inbox/{long.id}?page=2", "Accept"),
        ("/inbox", "Both are true"),
    ):
        shown = person.open(path)
        once, twice = shown.press(label), shown.press(label)
        assert (once.url, twice.url, twice.status, "Undo" in twice.labels) == (
            shown.url,
            shown.url,
            200,
            True,
        )
    book.update(ids[12], "Changed since.")
    assert "Applied 26 actions" in person.open(f"/inbox/{long.id}").press("Accept all").text
    assert "Inbox 12" in person.open("/inbox").text


def test_health_agrees_with_the_command_line(person, book, clock):
    stored(book, "The lift is broken", expires="in 1 day")
    clock.advance(days=2)
    assert "Expired 1" in person.open("/health").text
    book.remember("Scratch", type="trace")
    book.remember("Stays")
    said = counted(book.garden.health().memories, "memory")
    assert (f"{said} in use" in person.open("/health").text, said) == (True, counted(book.count(), "memory"))
