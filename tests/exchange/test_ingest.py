"""Our own export, imported into a store that has some of it already."""

import pytest

from tests.exchange.native.test_export import exported, imported
from tests.support import contents


@pytest.fixture
def source(open_book, tmp_path):
    return open_book(tmp_path / "source.db", "shop")


def test_a_later_export_brings_its_renames_and_merges(source, open_book):
    source.remember("We deploy on Fridays")
    source.remember("The till runs Linux", space="till")
    copy = open_book(space="shop")
    imported(copy, exported(source))
    merge = source.merge_spaces("till", "shop")
    source.rename_space("shop", "store")

    imported(copy, exported(source))

    assert [(each.name, each.memories) for each in copy.spaces()] == [("store", 2)]
    copy.undo(merge.id)
    imported(copy, exported(source))
    assert [each.name for each in copy.spaces()] == ["store", "till"]


def test_a_rename_does_not_take_a_name_that_is_in_use_here(source, open_book):
    source.remember("We deploy on Fridays")
    copy = open_book(space="shop")
    imported(copy, exported(source))
    copy.remember("Another project", space="store")
    source.rename_space("shop", "store")

    report = imported(copy, exported(source))

    assert [each.name for each in copy.spaces()] == ["shop", "store"]
    assert "'shop'" in report.notices[0]
    assert [each.operation for each in copy.audit()] == ["remember"]


def test_merges_in_opposite_directions_make_no_loop(source, open_book):
    source.remember("We deploy on Fridays")
    source.remember("The till runs Linux", space="till")
    copy = open_book(space="shop")
    imported(copy, exported(source))
    copy.merge_spaces("shop", "till")
    source.merge_spaces("till", "shop")

    imported(copy, exported(source))

    assert [(each.name, each.memories) for each in copy.spaces()] == [("till", 2)]


def test_a_memory_that_came_without_its_past_still_gets_later_versions(source, open_book):
    memory = source.remember("I prefer tabs").memory
    source.update(memory.id, space="global")
    copy = open_book(space="shop")
    imported(copy, exported(source, only=["global"]))
    source.update(memory.id, "I prefer spaces")

    report = imported(copy, exported(source))

    assert (copy.get(memory.id).content, report.notices) == ("I prefer spaces", [])


def test_a_repaired_empty_store_still_becomes_an_exact_copy(source, book):
    source.purge(source.remember("Wrong", source_key="k").memory.id)
    source.remember("Right", source_key="k")
    book.doctor(repair=True)

    imported(book, exported(source))

    assert exported(book) == exported(source)


def test_a_key_that_was_purged_and_used_again_there_arrives_in_any_store(source, open_book, clock):
    source.purge(source.remember("Wrong", source_key="k").memory.id)
    clock.advance(minutes=1)
    source.remember("Right", source_key="k")
    other = open_book(space="shop")
    other.remember("Mine", space="global")

    imported(other, exported(source))

    assert contents(other.recall(space="shop")) == ["Right"]


def test_the_log_claims_no_purge_that_did_not_happen_here(source, open_book):
    memory = source.remember("Regretted").memory
    copy = open_book(space="shop")
    imported(copy, exported(source))
    source.purge(memory.id)

    imported(copy, exported(source))

    assert [each.operation for each in copy.audit()] == ["remember"]


def test_an_import_that_was_undone_can_be_made_again(source, open_book, clock):
    old = source.remember("We deploy on Fridays", source_key="k").memory
    new = source.remember("We deploy on Tuesdays", supersedes=[old.id]).memory
    other = open_book(space="shop")
    other.remember("Mine")
    report = imported(other, exported(source))

    for text in ("We deploy on Tuesdays", "We deploy on Mondays"):
        clock.advance(minutes=1)
        source.update(new.id, text)
        other.undo(report.group)
        assert contents(other.recall()) == ["Mine"]
        report = imported(other, exported(source))
        assert (sorted(contents(other.recall())), report.added, report.notices) == (["Mine", text], 2, [])
        assert other.get(old.id).source_key == "k"

    before = exported(other)
    assert (imported(other, exported(source)).notices, exported(other)) == ([], before)
    assert all(finding.ok for finding in other.doctor())


def test_what_a_person_archived_or_undid_by_itself_does_not_come_back(source, open_book):
    archived = source.remember("We deploy on Fridays").memory
    source.remember("The till runs Linux")
    other = open_book(space="shop")
    other.remember("Mine")
    imported(other, exported(source))
    other.undo(source.audit()[0].id)
    other.archive(archived.id, "wrong")

    assert (imported(other, exported(source)).added, contents(other.recall())) == (0, ["Mine"])


def test_an_export_that_holds_the_undo_too_brings_nothing_back(source, open_book):
    source.remember("We deploy on Fridays")
    other = open_book(space="shop")
    other.remember("Mine")
    other.undo(imported(other, exported(source)).group)
    before = exported(other)

    assert (imported(other, before).added, exported(other)) == (0, before)
