import pytest

from mossbook import NotFound


def test_searches_and_reads_are_counted_without_making_a_version(book, clock):
    memory = book.remember("The cache lives in Redis").memory
    book.recall("cache")
    book.recall("")
    book.get(memory.id)
    now = book.get(memory.id)
    assert (now.retrieved_count, now.access_count, now.last_accessed_at) == (1, 1, clock.now)
    assert (now.version, len(book.audit())) == (1, 1)


def test_feedback_counts_once_a_conversation_or_once_a_day(book, clock):
    ids = [book.remember("Useful").memory.id]
    assert [book.mark_relevant(ids, session) for session in ("a", "a", "b", None, None)] == [
        ids,
        [],
        ids,
        ids,
        [],
    ]
    clock.advance(days=1)
    assert book.mark_relevant(ids * 2) == ids
    assert (book.get(ids[0]).relevant_count, book.get(ids[0]).last_relevant_date) == (4, clock.now)


def test_feedback_with_an_unknown_id_counts_nothing(book):
    memory = book.remember("Useful").memory
    with pytest.raises(NotFound, match="mem_aaaaaaaaaaaa"):
        book.mark_relevant([memory.id, "mem_aaaaaaaaaaaa"])
    assert book.get(memory.id).relevant_count == 0
