import pytest

from mossbook import InvalidInput
from tests.support import contents


def test_an_update_makes_a_version_and_is_searched_at_once(book, clock):
    memory = book.remember("The queue is RabbitMQ", tags=["infra"]).memory
    clock.advance(hours=1)
    updated = book.update(memory.id, "The queue is Kafka", type="decision", reason="we moved")
    assert (updated.version, updated.updated_at, updated.created_at) == (2, clock.now, memory.created_at)
    assert (updated.summary, updated.category, updated.tags) == ("The queue is Kafka", "episodic", ["infra"])
    assert contents(book.recall("queue")) == ["The queue is Kafka"]
    assert [
        (each.version, each.content, each.operation, each.reason) for each in book.history(memory.id)
    ] == [
        (1, "The queue is RabbitMQ", "remember", None),
        (2, "The queue is Kafka", "update", "we moved"),
    ]


def test_extra_is_merged_and_a_blank_clears_a_field(book):
    memory = book.remember("A choice", author="ops", tags=["a"], extra={"chapter": 1, "draft": True}).memory
    updated = book.update(memory.id, author=None, tags=[], extra={"result": "fine", "draft": None})
    assert (updated.author, updated.tags, updated.extra) == (None, [], {"chapter": 1, "result": "fine"})


def test_an_update_that_changes_nothing_makes_no_version(book):
    memory = book.remember("Steady", tags=["a"]).memory
    assert book.update(memory.id, "Steady", tags=["a"]).version == 1
    assert len(book.audit()) == 1


def test_a_memory_cannot_link_to_itself(book):
    memory = book.remember("Alone").memory
    with pytest.raises(InvalidInput, match="itself"):
        book.update(memory.id, related=[memory.id])


def test_archive_and_restore(book):
    memory = book.remember("The old endpoint is /v1").memory
    with pytest.raises(InvalidInput, match="reason is empty"):
        book.archive(memory.id, "")
    book.archive(memory.id, "retired")
    assert (book.count(), book.recall("endpoint"), book.audit()[0].reason) == (0, [], "retired")
    assert contents(book.recall("endpoint", status="archived")) == [memory.content]
    assert book.unarchive(memory.id).status == "active"
    assert contents(book.recall("endpoint")) == [memory.content]


def test_both_sides_of_a_contradiction_are_marked_until_one_is_archived(book):
    one = book.remember("The limit is 10").memory
    other = book.remember("The limit is 20", related=[{"id": one.id, "relation": "contradicts"}]).memory
    assert (book.get(one.id).disputed_by, book.get(other.id).disputed_by) == ([other.id], [one.id])
    book.archive(other.id, "wrong")
    assert book.get(one.id).disputed_by == []


def test_the_audit_log_is_newest_first_and_paged(book, clock):
    for number in range(5):
        book.remember(f"Fact {number}")
        clock.advance(days=1)
    changes = book.audit()
    assert [change.at for change in changes] == sorted((change.at for change in changes), reverse=True)
    assert {(each.operation, each.origin, each.principal) for each in changes} == {
        ("remember", "person", "local")
    }
    assert book.audit(limit=2, before=changes[1].id) == changes[2:4]
    assert book.audit(since=changes[1].at) == changes[:2]


def test_a_clock_that_steps_back_keeps_versions_in_order(book, clock):
    memory = book.remember("First").memory
    clock.advance(hours=-1)
    assert book.update(memory.id, "Second").updated_at == memory.updated_at
    assert contents(book.recall("", as_of=memory.updated_at)) == ["Second"]


def test_losing_a_written_summary_to_new_content_is_said(book, caplog):
    written = book.remember("We deploy on Fridays", summary="Friday is deploy day").memory
    book.update(book.remember("Lunch is at noon").memory.id, "Lunch is at one")
    assert caplog.text == ""

    assert book.update(written.id, "We deploy on Tuesdays").summary == "We deploy on Tuesdays"
    assert "summary" in caplog.text


def test_an_update_to_a_superseded_memory_names_its_successor(book, caplog):
    old = book.remember("We deploy on Fridays").memory
    new = book.remember("We deploy on Tuesdays", supersedes=old.id).memory

    book.update(old.id, "We deploy on Mondays")

    assert f"superseded by {new.id}" in caplog.text
