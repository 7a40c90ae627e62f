"""A purge names the other holders of a text, and erases those that were agreed to."""

import json

import pytest

from mossbook import Conflict, InvalidInput, NotFound
from mossbook.access import tokens
from mossbook.book import book_on, workspace_of
from tests.support import bytes_beside, contents

SECRET = 'The café safe opens to "quokkaphone marmalade".'
SHOUTED = 'THE CAFÉ  SAFE\r\nopens to "Quokkaphone marmalade"'


def is_on_disk(store):
    return b"quokkaphone" in bytes_beside(store).lower()


def add(book, content, **fields):
    return book.remember(content, **fields).memory.id


def named(copies):
    return {each.memory.id: each.differs for each in copies}


def reworded(book, text=SECRET):
    return book.update(add(book, text, author="ann"), "Ask at the desk.").id


def test_twins_that_the_garden_merged_go_together(book, store):
    ids = {add(book, SECRET, tags=[tag]) for tag in "ab"}
    book.garden.apply(book.garden.plan())
    (shown,) = (hit.memory.id for hit in book.recall("safe"))
    assert named(book.purge(shown, dry_run=True).copies) == dict.fromkeys(ids - {shown}, False)
    assert book.count(status="all") == 2 and is_on_disk(store)
    purged = book.purge(shown, copies=True)
    assert (set(purged.ids), purged.copies, is_on_disk(store)) == (ids, [], False)


def test_every_kind_of_holder_is_named_and_only_the_chosen_are_erased(book, open_book, store):
    first = add(book, "Safe: quokkaphone, I think")
    root = add(book, SECRET, supersedes=[first])
    same = [add(book, SHOUTED), add(open_book(space="other"), SECRET)]
    different = [
        first,
        add(book, "Now it is quokkaphone backwards", supersedes=[root]),
        reworded(book),
        add(book, f"Minutes. {SHOUTED}, and lunch is at one."),
        add(book, 'opens to "quokkaphone marmalade"'),
        *(add(book, "A door", **{name: SHOUTED}) for name in ("summary", "context_notes")),
        add(book, "A door", source=SECRET),
        add(book, "A door", extra={"deep": [{"er": SHOUTED}]}),
    ]
    bystander = add(book, "The safe is green.")
    book.update(bystander, importance="high", reason=f"Since {SHOUTED}")
    book.recall(SHOUTED)

    found = book.purge(root, dry_run=True).copies
    assert named(found) == dict.fromkeys(same, False) | dict.fromkeys(different, True)
    assert set(book.purge(root, copies=True, dry_run=True).ids) == {root, *same}
    purged = book.purge(root, copies=found)

    assert (len(purged.ids), purged.copies, is_on_disk(store)) == (len(found) + 1, [], False)
    assert contents(book.recall("", status="all", space="*")) == ["The safe is green."]
    assert book.history(bystander)[1].reason == "Since [purged]"


def test_nothing_else_is_erased_unasked_and_the_log_names_what_is_left(book, caplog):
    root, twin = add(book, SECRET), add(book, SHOUTED)
    assert named(book.purge(root).copies) == {twin: False}
    assert book.get(twin).content == SHOUTED
    assert twin in caplog.text and "quokkaphone" not in caplog.text.lower()


def test_a_copy_that_changed_or_is_none_stops_the_purge(book):
    root, twin, other = add(book, SECRET), add(book, SHOUTED), add(book, "Unrelated")
    seen = book.purge(root, dry_run=True).copies
    book.update(twin, "Something precious")
    with pytest.raises(Conflict, match="changed after you saw it"):
        book.purge(root, copies=seen)
    with pytest.raises(InvalidInput, match="holds no copy"):
        book.purge(root, copies=[other])
    assert book.count() == 3


def test_a_short_text_is_held_only_as_a_word(book):
    root, holder, _ = add(book, "ok"), add(book, "That is OK by me"), add(book, "Book a room")
    assert named(book.purge(root).copies) == {holder: True}


def test_text_that_only_history_holds_is_found_and_not_logged(book, cli, store):
    memory_id = reworded(book)
    (found,) = book.find("QUOKKAPHONE\nmarmalade")
    assert (found.memory.id, found.versions, found.fields[0]) == (memory_id, [1], "content")
    assert "only in its history" in cli("find", "quokkaphone").stdout
    book.purge(memory_id)
    assert "No version" in cli("find", "quokkaphone").stderr and not is_on_disk(store)
    with pytest.raises(InvalidInput):
        book.find(" ")


def test_a_token_learns_nothing_of_other_spaces(book, open_book):
    elsewhere = open_book(space="closed")
    hidden, moved_out = add(elsewhere, SECRET), add(book, SECRET, tags=["moved"])
    book.update(moved_out, space="closed")
    moved_in = add(elsewhere, "The hidden first wording")
    elsewhere.update(moved_in, "Harmless now", space="default")
    add(book, "The hidden first wording")
    root = add(book, SECRET)
    book.update(root, importance="high", reason=f"as in {hidden}")
    _, secret = tokens.create(workspace_of(book), "ann", spaces="default", role="admin")
    holder = book_on(tokens.authenticate(workspace_of(book), secret))

    assert (list(named(holder.find("quokkaphone"))), holder.find(hidden[:10])) == ([root], [])
    assert holder.purge(moved_in, dry_run=True).copies == []
    with pytest.raises(NotFound, match="There is no memory"):
        holder.purge(root, copies=[hidden])
    purged = holder.purge(root, copies=True)
    assert (purged.ids, purged.copies, elsewhere.count()) == ([root], [], 2)


@pytest.mark.parametrize(
    ("options", "answers", "left"),
    [
        ([], "y\ny\ny\n", []),
        ([], "y\nn\ny\n", [SHOUTED]),
        ([], "y\ny\n\n", ["Ask at the desk."]),
        ([], "y\n", [SHOUTED, "Ask at the desk."]),
        (["--copies"], "y\nkeep-rest\n", ["Ask at the desk."]),
        (["--yes"], "", [SHOUTED, "Ask at the desk."]),
        (["--yes", "--copies"], "", ["Ask at the desk."]),
    ],
)
def test_the_terminal_erases_what_was_agreed_to_and_names_the_rest(book, cli, store, options, answers, left):
    root, _, _ = add(book, SECRET), add(book, SHOUTED), reworded(book)
    said = cli("purge", root, *options, input=answers).stderr
    kept = [hit.memory for hit in book.recall("")]
    assert (sorted(each.content for each in kept), is_on_disk(store)) == (sorted(left), bool(left))
    assert all(f"mossbook purge {each.id} --space default" in said for each in kept)
    assert "It now says: Ask at the desk." in said


@pytest.mark.parametrize(
    ("command", "answers", "is_left"),
    [
        (["review"], "p\ny\ny\n", False),
        (["accept", "--deletions", "purge"], "y\ny\n", False),
        (["accept", "--deletions", "purge", "--yes"], "", True),
    ],
)
def test_a_recommended_deletion_that_is_purged_offers_its_copies(book, cli, store, command, answers, is_left):
    root, twin = add(book, SECRET), add(book, SHOUTED)
    plan = json.dumps({"actions": [{"type": "DELETE", "deleteIds": [root], "reason": "a secret"}]})
    done = cli("garden", *command, book.garden.propose(plan).id, input=answers)
    assert (twin in done.stdout, is_on_disk(store)) == (True, is_left)
