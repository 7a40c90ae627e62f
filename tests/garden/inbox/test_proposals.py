import json
from io import StringIO

import pytest

from mossbook import Conflict, InvalidInput, NotFound
from tests.garden.actions import copies, create, delete, merge, peek, plan, stored, update
from tests.support import bytes_beside, contents

DOCUMENT = {"title": "Retry policy", "content": "Back off exponentially.", "reason": "agreed today"}


def test_a_proposal_waits_and_survives_reopening(book, open_book):
    filed = book.garden.propose(plan(create("A thought")))
    assert book.garden.propose(plan(create("A thought"))).id == filed.id
    assert [each.id for each in open_book().garden.inbox()] == [filed.id]
    assert (book.count(), open_book(space="other").garden.inbox()) == (0, [])


def test_some_actions_are_accepted_and_others_rejected(book):
    a, b, c = stored(book, "One", "Two", "Three")
    filed = book.garden.propose(plan(update(a, tags=["x"]), delete(b), update(c, relatedIds=[a])))

    assert book.garden.accept(filed.id, actions=[1]).change.memory_ids == [a]
    with pytest.raises(InvalidInput, match=r"no action 1 .* 2, 3"):
        book.garden.accept(filed.id, actions=[1])
    book.garden.reject(filed.id[4:9], actions=[2])
    book.garden.accept(filed)

    assert (book.count(), peek(book, c).related[0].id, book.garden.inbox()) == (3, a, [])
    with pytest.raises(NotFound, match="decided already"):
        book.garden.accept(filed)


def test_a_plan_gets_its_versions_on_arrival(book, cli):
    a, b = stored(book, "One", "Two")
    filed = book.garden.propose(plan(merge(a, b), create("Three")))
    book.update(b, "Two, corrected")

    stale, sound = cli("garden", "inbox", filed.id).stdout.split("2. CREATE")
    assert (f"{b} changed since" in stale, "Out of date" in sound) == (True, False)
    with pytest.raises(Conflict):
        book.garden.accept(filed)
    book.garden.accept(filed, actions=[2])
    assert sorted(contents(book.recall())) == ["One", "Three", "Two, corrected"]


def test_a_dry_run_shows_what_apply_then_does(book, cli):
    a, b, c = stored(book, "One", "Two", "Three")
    proposed = plan(merge(a, b, mergedText="Both", mergedMetadata={"relatedIds": [c]}))
    shown = cli("garden", "apply", "-", "--dry-run", input=json.dumps(proposed)).stdout
    changed = [line.strip() for line in shown.splitlines() if line.lstrip().startswith(("-", "+"))]
    assert changed == ["- One", "+ Both", f"+ related: link to {c}", "- Two"]
    assert f"to be archived in favour of {a}" in shown and "unchanged\n     Three" in shown
    assert peek(book, a).content == "One"
    book.garden.apply(proposed)
    assert (peek(book, a).content, [link.id for link in peek(book, a).related]) == ("Both", [b, c])


def test_what_was_rejected_does_not_come_back(book):
    a, b = copies(book, "Use tabs")
    book.garden.reject(book.garden.propose(book.garden.plan("consolidation")))

    assert book.garden.plan("consolidation").actions == []
    with pytest.raises(Conflict, match="rejected"):
        book.garden.propose(plan(merge(b, a, mergedText="Reworded")))
    filed = book.garden.propose(plan(merge(b, a), create("New")))
    assert (list(filed.actions), "actions 1" in filed.notices[0]) == ([2], True)


def test_what_was_only_dismissed_may_come_back(book, cli):
    target, _ = copies(book, "Use tabs")
    book.garden.propose(book.garden.plan())
    book.update(target, tags=["style"])
    cli("garden", "review", input="d\n")
    assert (book.garden.inbox(), len(book.garden.plan().actions)) == ([], 1)


def test_a_purge_erases_the_proposals_that_quote_the_memory(book, store):
    a, b = stored(book, "The xylophone code", "Another")
    book.garden.propose(plan(merge(b, a, mergedText="Another xylophone")))
    book.purge(a)
    assert book.garden.inbox() == []
    assert b"xylophone" not in bytes_beside(store)


def test_purging_one_deletion_leaves_the_other_actions_waiting(book):
    a, b = stored(book, "One", "Two")
    filed = book.garden.propose(plan(delete(a), delete(b)))
    assert book.garden.accept(filed, actions=[1], deletions="purge").purged == [a]
    assert list(book.garden.inbox()[0].actions) == [2]


def test_a_document_is_written_only_when_accepted(book, home):
    filed = book.garden.propose(document=DOCUMENT)
    assert "+Back off exponentially." in book.garden.inbox()[0].document.diff
    assert not list(home.rglob("*.md"))
    written = book.garden.accept(filed).document
    assert [str(each) for each in home.rglob("*.md")] == [written]
    assert book.garden.inbox() == []


def test_a_document_whose_file_changed_is_refused_and_kept(book, home):
    filed = book.garden.propose(document=DOCUMENT | {"path": "retry.md"})
    (home / "memory_bank").mkdir()
    (home / "memory_bank/retry.md").write_text("Mine")
    with pytest.raises(Conflict, match="has changed"):
        book.garden.accept(filed)
    assert ((home / "memory_bank/retry.md").read_text(), len(book.garden.inbox())) == ("Mine", 1)


def test_a_rejected_document_does_not_come_back(book):
    book.garden.reject(book.garden.propose(document=DOCUMENT))
    with pytest.raises(Conflict, match="rejected"):
        book.garden.propose(document=DOCUMENT)


def disputed(book, clock):
    (old,) = stored(book, "We deploy on Fridays")
    clock.advance(days=1)
    (new,) = stored(book, "We deploy on Tuesdays")
    book.garden.apply(plan(update(new, contradictsIds=[old])))
    return old, new


def test_both_sides_of_a_conflict_stay_findable_and_marked(book, clock):
    old, new = disputed(book, clock)
    assert {hit.memory.id: hit.memory.disputed_by for hit in book.recall("deploy")} == {
        old: [new],
        new: [old],
    }
    assert [(each.earlier.id, each.later.id, each.reason) for each in book.garden.conflicts()] == [
        (old, new, "why")
    ]


@pytest.mark.parametrize("side", [0, 1])
def test_keeping_one_side_archives_the_other_until_undone(book, clock, side):
    pair = disputed(book, clock)
    change = book.garden.settle(*pair, keep=pair[side])
    assert [(hit.memory.id, hit.memory.disputed_by) for hit in book.recall("deploy")] == [(pair[side], [])]
    assert (peek(book, pair[1 - side]).superseded_by, book.garden.conflicts()) == (pair[side], [])
    book.undo(change.id)
    assert len(book.garden.conflicts()) == 1


def test_keeping_both_ends_the_dispute(book, clock):
    pair = disputed(book, clock)
    (other,) = stored(book, "Unrelated")
    with pytest.raises(InvalidInput, match="keep must be"):
        book.garden.settle(*pair, keep=other)
    book.garden.settle(*pair, keep="both")
    assert (book.count(), book.garden.conflicts()) == (3, [])
    with pytest.raises(Conflict, match="not in dispute"):
        book.garden.settle(*pair, keep="both")


def test_a_proposal_on_a_global_memory_is_kept_with_it_and_shown_only_where_it_was_filed(book, open_book):
    (personal,) = stored(book, "I like tabs", space="global")
    filed = book.garden.propose(plan(update(personal, content="I like wide tabs")))
    shared = StringIO()
    book.export_to(shared, only=["default"])
    assert "wide tabs" not in shared.getvalue()
    assert (open_book(space="global").garden.inbox(), open_book(space="other").garden.inbox()) == ([], [])
    book.garden.accept(filed)
    assert (peek(book, personal).content, book.garden.inbox()) == ("I like wide tabs", [])


def test_a_damaged_proposal_in_an_export_does_not_hide_the_others(book, open_book, tmp_path, caplog):
    book.garden.propose(plan(create("Otters hold hands.")))
    sound = book.garden.propose(plan(create("Moss grows slowly.")))
    book.export_to(exported := StringIO())
    (tmp_path / "edited.jsonl").write_text(exported.getvalue().replace('"Otters hold hands."', "7"))
    other = open_book(tmp_path / "other.db")
    other.import_from(tmp_path / "edited.jsonl")
    assert ([each.id for each in other.garden.inbox()], "is damaged" in caplog.text) == ([sound.id], True)


def test_keeping_neither_side_names_the_choices(book, clock):
    one, other = disputed(book, clock)
    with pytest.raises(InvalidInput, match=f"keep must be {one}, {other}"):
        book.garden.settle(one, other, keep="1")
