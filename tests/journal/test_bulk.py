"""Many memories at once, through the library and the command line."""

import json

import pytest

from mossbook import Conflict, InvalidInput, NotFound


@pytest.fixture
def notes(book):
    book.remember("Prices are in cents.")
    return book.remember_many({"content": f"Ferry note {n}", "tags": ["Old", "boat"]} for n in range(4))


def test_a_choice_is_counted_then_changed_as_one_and_undone_as_one(book, notes):
    before = book.audit()
    chosen = book.archive({"query": "ferry"}, "over", dry_run=True)
    assert ({each.id for each in chosen}, book.audit()) == ({each.id for each in notes}, before)
    moved = book.update(chosen, add_tags=["sea", "BOAT"], remove_tags="old", space="global")
    assert {(each.space, *each.tags) for each in moved} == {("global", "boat", "sea")}
    assert (len(book.audit()), book.recall("ferry").notices) == (len(before) + 1, [])
    book.undo(book.audit()[0].id)
    assert book.count(tags="old", space="default") == 4
    assert len(book.archive(book.recall(tags="boat"), "over")) == 4
    assert [len(book.unarchive({"tags": "boat"})) for _ in range(2)] == [4, 0]
    assert book.update(notes[0].id, add_tags="one").tags == ["Old", "boat", "one"]
    assert (len(book.purge({"tags": "boat"}).ids), book.audit()[0].operation, book.count()) == (4, "purge", 1)
    assert (book.archive([], "none"), book.purge({"tags": "boat"}).ids) == ([], [])


def test_many_get_the_warnings_that_one_would(book, caplog):
    old = [each.id for each in book.remember_many([f"CI runs on runner {n}" for n in range(7)])]
    new = book.remember("CI runs on GitHub Actions", supersedes=old).memory
    book.unarchive(old)
    assert caplog.text.count(f"had been replaced by {new.id}") == 5
    assert "2 more of them had been replaced too" in caplog.text
    book.archive(old, "The runners used DB_PASSWORD=k8Tq2vLx9mZp")
    assert "Secrets were redacted" in caplog.text


def test_one_bad_member_or_an_empty_choice_changes_nothing(book, notes, open_book):
    far = open_book(space="other").remember("Elsewhere.").memory.id
    book.update(notes[3].id, "Changed since.")
    before = book.audit()
    for choice, error in (
        (notes, Conflict),
        ([notes[0].id, "mem_" + "a" * 12], NotFound),
        *(([notes[0].id, each], InvalidInput) for each in (far, 7)),
        *((each, InvalidInput) for each in ({}, {"query": " "}, {"tags": " "}, {"type": "fact", "tags": []})),
        ({"colour": "red"}, InvalidInput),
        *(({name: each}, InvalidInput) for name, each in (("tags", "[]"), ("extra", "{}"), ("since", None))),
    ):
        for act in (book.purge, lambda choice: book.archive(choice, "why")):
            with pytest.raises(error):
                act(choice)
    with pytest.raises(InvalidInput, match="content"):
        book.update(notes[:2], "The same for both.")
    assert book.audit() == before


def test_the_commands_count_and_ask(cli, book, notes):
    refused = cli("archive", "--where", "tag=old", input="n\n", status=1)
    assert ("Archive 4 memories?" in refused.output, book.count()) == (True, 5)
    assert len(json.loads(cli("archive", "--where", "query=ferry", "--dry-run", "--json").stdout)) == 4
    assert "Changed 2 of 2" in cli("archive", notes[0].id, notes[1].id).output
    cli("unarchive", "--where", "tag=old", input="y\n")
    cli("edit", "--where", "tag=old", "--where", "tag=boat", "--add-tag", "sea", "--move-to", "port", "--yes")
    assert book.count(space="port", tags=["old", "sea"]) == 4
    for arguments in (["archive"], ["archive", "--where", "tag="], ["edit", "--where", "tag=old"]):
        cli(*arguments, status=2)
    everywhere = ("purge", "--where", "tag=sea", "--where", "space=*")
    assert "Would purge 4" in cli(*everywhere, "--dry-run").output
    assert "Erase 4 memories" in cli(*everywhere, status=1).output
    assert "Purged 4 memories" in cli(*everywhere, input="y\n").output
    assert book.count(space="*", status="all") == 1
    assert "Would purge 0" in cli(*everywhere, "--dry-run").output
