import pytest

from mossbook import Conflict, NotFound
from tests.support import contents


def latest(book):
    return book.audit(limit=1)[0].id


def test_undo_of_a_new_memory_withdraws_it_and_can_be_undone(book):
    memory = book.remember("A slip", source_key="k").memory
    undone = book.undo(latest(book))
    assert (book.count(), book.get(memory.id).status, undone.operation) == (0, "archived", "undo")
    book.undo(undone.id)
    assert (contents(book.recall("slip")), book.get(memory.id).source_key) == (["A slip"], "k")


def test_undo_of_a_correction_brings_the_old_fact_back(book):
    old = book.remember("We deploy on Fridays").memory
    book.remember("We deploy on Tuesdays", supersedes=[old.id])
    book.undo(latest(book)[:10])
    assert contents(book.recall("deploy")) == [old.content]
    assert book.get(old.id).superseded_by is None


def test_changes_are_undone_newest_first(book):
    memory = book.remember("One", tags=["a"]).memory
    book.update(memory.id, "Two", tags=["b"])
    first = latest(book)
    book.update(memory.id, "Three")
    second = latest(book)
    with pytest.raises(Conflict, match=f"later change {second} stands on it, having changed content"):
        book.undo(first)
    book.undo(second)
    book.undo(first)
    now = book.get(memory.id)
    assert (now.content, now.tags, now.version) == ("One", ["a"], 5)
    with pytest.raises(Conflict, match="undone already"):
        book.undo(first)


def test_a_refused_undo_changes_none_of_the_batch(book):
    memories = book.remember_many([{"content": "One"}, {"content": "Two"}])
    batch = latest(book)
    book.update(memories[1].id, "Two, amended")
    with pytest.raises(Conflict):
        book.undo(batch)
    assert book.count() == 2


def test_usage_neither_blocks_nor_follows_an_undo(book):
    memory = book.remember("One").memory
    book.update(memory.id, "Two")
    book.mark_relevant([memory.id])
    book.undo(latest(book))
    assert (book.get(memory.id).content, book.get(memory.id).relevant_count) == ("One", 1)


def test_a_purge_and_what_it_cut_through_cannot_be_undone(book):
    old = book.remember("Old").memory
    new = book.remember("New", supersedes=[old.id]).memory
    correction = latest(book)
    book.purge(new.id)
    for change in (latest(book), correction):
        with pytest.raises(Conflict, match="purge"):
            book.undo(change)


def test_an_unknown_change_is_named(book):
    with pytest.raises(NotFound, match="no change 'chg_nothing'"):
        book.undo("chg_nothing")


def test_an_import_is_undone_and_redone_past_what_is_undone_archived_or_purged(keyword_book, cli, tmp_path):
    book, path = keyword_book, tmp_path / "rows.csv"
    path.write_text("content\n" + "".join(f"Fact {n}\n" for n in range(1_200)))
    group = book.import_from(path).group
    last, *_, first = book.audit()
    book.undo(last.id)
    archived, purged, purged_later, unarchived, *rest = first.memory_ids
    book.archive(archived, "stale")
    book.purge(purged)

    said = cli("undo", group).stderr
    assert book.count() == 0
    for part in (f"{len(last.memory_ids):,} memories: undone", "1 memory: archived", "1 memory: purged"):
        assert f"Passed over {part}" in said

    undone = latest(book)
    book.purge(purged_later)
    book.unarchive(unarchived)
    book.undo(undone)
    assert book.count() == 1_200 - len(last.memory_ids) - 3
    assert (book.get(archived).status, book.get(rest[0]).status) == ("archived", "active")
