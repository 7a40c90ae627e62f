import json
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mossbook import Conflict, InvalidInput, Link, NotFound
from tests.support import contents


def test_a_memory_has_the_documented_defaults(book, clock):
    memory = book.remember("The API listens on port 8443. It uses TLS. Certificates rotate monthly.").memory
    assert (memory.type, memory.category, memory.epistemic) == ("fact", "factual", "working")
    assert (memory.status, memory.importance, memory.stability) == ("active", 0.5, "stable")
    assert (memory.version, memory.space, memory.origin) == (1, "default", "person")
    assert memory.created_at == memory.occurred_at == clock.now
    assert memory.summary.startswith("The API listens on port 8443.")
    assert book.get(memory.id) == memory


def test_every_field_comes_back_after_reopening(open_book):
    other = open_book().remember("Another memory").memory
    fields = {
        "summary": "Short",
        "type": "decision",
        "category": "semantic",
        "epistemic": "established",
        "status": "dormant",
        "importance": 0.77,
        "confidence": 0.6,
        "stability": "canonical",
        "tags": ["Deploy", "ops"],
        "surface_tags": ["planning a release"],
        "related": [Link(other.id, "explains it", "derived_from")],
        "author": "ops",
        "session": "s1",
        "source": "notes.md",
        "source_key": "notes#1",
        "context_notes": "After the outage",
        "extra": {"chapter": 3, "nested": {"list": [1, "二", None]}},
        "occurred_at": datetime(1969, 5, 8, 13, 56, 1, 5, tzinfo=UTC),
        "expires": datetime(2999, 1, 1, tzinfo=UTC),
    }
    stored = open_book().remember("  Kept\r\nexactly \t", **fields).memory
    memory = open_book().get(stored.id)
    assert memory.content == "  Kept\r\nexactly \t"
    assert {name: getattr(memory, name) for name in fields} == fields


@pytest.mark.parametrize(
    ("kind", "category"),
    [
        ("log", "episodic"),
        ("decision", "episodic"),
        ("skill", "procedural"),
        ("trace", "working"),
        ("goal", "semantic"),
    ],
)
def test_the_category_follows_the_type(book, kind, category):
    assert book.remember("Something", type=kind).memory.category == category


@pytest.mark.parametrize(
    ("given", "number"), [("low", 0.3), ("Medium", 0.5), ("HIGH", 0.9), ("0.7", 0.7), (1, 1)]
)
def test_importance_is_a_word_or_a_number(book, given, number):
    assert book.remember("Something", importance=given).memory.importance == number


def test_pitfall_28_a_repeated_write_is_harmless(book, clock):
    first = book.remember("We use pnpm", tags=["tools"])
    clock.advance(seconds=5)
    again = book.remember("We use pnpm", tags=["tools"])
    assert (first.created, again.created) == (True, False)
    assert again.memory.id == first.memory.id
    assert (book.count(), len(book.audit())) == (1, 1)


def test_pitfall_28_a_repeated_correction_is_harmless(book):
    old = book.remember("We use npm").memory
    first, again = (book.remember("We use pnpm", supersedes=[old.id]) for _ in range(2))
    assert again.memory.id == first.memory.id
    edits = [book.update(first.memory.id, "We use pnpm 9", version=1) for _ in range(2)]
    assert [each.version for each in edits] == [2, 2]
    assert len(book.audit()) == 3


def test_other_fields_events_and_retired_facts_are_not_repeats(book):
    memory = book.remember("The build is green").memory
    assert book.remember("The build is green", tags=["ci"]).created
    assert all(book.remember("Yes", type=kind).created for kind in ("log", "log", "message", "message"))
    book.archive(memory.id, "it broke")
    assert book.remember("The build is green").memory.id != memory.id


def test_a_source_key_is_stored_once_in_any_status(book):
    first = book.remember("Hello", type="message", source_key="chat#1").memory
    book.archive(first.id, "noise")
    again = book.remember("Hello there", type="message", source_key="chat#1")
    assert (again.created, again.memory.id, again.memory.content) == (False, first.id, "Hello")
    assert "already has this source_key" in again.notices[0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The office is at 12 Mill Lane", "The office is at 21 Mill Lane"),
        ("The reviewer is Anna", "The reviewer is Hanna"),
        ("The launch is on 3 May", "The launch is on 3 June"),
        ("The cache is shared", "The cache is not shared"),
    ],
)
def test_pitfall_06_near_copies_are_both_stored(real_book, one, other):
    first, second = real_book.remember(one), real_book.remember(other)
    assert second.created
    assert [each.id for each in second.similar] == [first.memory.id]
    assert sorted(contents(real_book.recall(one))) == sorted([one, other])


def test_similar_is_at_most_three_close_memories_even_without_the_model(keyword_book):
    keyword_book.remember_many([{"content": f"The staging server runs release {n}"} for n in range(5)])
    assert len(keyword_book.remember("The staging server runs release 9").similar) == 3
    assert keyword_book.remember("Lunch is at noon").similar == []


def test_pitfall_04_the_same_title_keeps_both_and_a_stale_update_is_refused(book):
    one, other = (book.remember(text, summary="Setup").memory for text in ("Install Node", "Install Rust"))
    book.update(one.id, "Install Node 22", version=1)
    with pytest.raises(Conflict, match="version 2, not 1"):
        book.update(one.id, "Install Node 20", version=1)
    assert [book.get(each.id).content for each in (one, other)] == ["Install Node 22", "Install Rust"]


def test_supersedes_archives_and_links_in_one_change(book):
    old = book.remember("We deploy on Fridays").memory
    new = book.remember("We deploy on Tuesdays", supersedes=[old.id]).memory
    assert (book.get(old.id).status, book.get(old.id).superseded_by) == ("archived", new.id)
    assert [(link.id, link.relation) for link in new.related] == [(old.id, "supersedes")]
    assert sorted(book.audit()[0].memory_ids) == sorted([old.id, new.id])


def test_a_stored_memory_can_supersede_afterwards(book):
    old, new = (book.remember(text).memory for text in ("We deploy on Fridays", "We deploy on Tuesdays"))
    assert book.remember(new.content, supersedes=old.id).memory.id == new.id
    assert contents(book.recall("deploy")) == [new.content]


def test_superseding_what_is_superseded_names_its_successor(book):
    first = book.remember("Port 1").memory
    second = book.remember("Port 2", supersedes=[first.id]).memory
    with pytest.raises(Conflict, match=second.id):
        book.remember("Port 3", supersedes=[first.id])
    book.remember("Port 3", supersedes=[first.id, second.id])
    assert contents(book.recall("port")) == ["Port 3"]


def test_remember_many_is_one_change_in_order_and_all_or_nothing(book):
    memories = book.remember_many({"content": text} for text in ("one", "two", "one"))
    assert [each.content for each in memories] == ["one", "two", "one"]
    assert (book.count(), len(book.audit())) == (2, 1)
    with pytest.raises(InvalidInput, match="Item 1"):
        book.remember_many([{"content": "three"}, {"content": " "}])
    with pytest.raises(NotFound):
        book.remember_many([{"content": "three"}, {"content": "four", "related": ["mem_aaaaaaaaaaaa"]}])
    assert book.count() == 2
    assert book.remember_many([]) == []


def test_pitfall_10_the_date_of_the_event_is_kept(book, clock):
    (memory,) = book.remember_many([{"content": "Launch day", "occurred_at": "2020-05-08T15:56:00+02:00"}])
    assert (memory.occurred_at, memory.created_at) == (datetime(2020, 5, 8, 13, 56, tzinfo=UTC), clock.now)
    assert book.count(since="2020-05-08", until="2020-05-08") == 1
    assert book.count(since="2021-01-01") == 0


@pytest.mark.parametrize(
    ("given", "tags"),
    [
        (["a", "b"], ["a", "b"]),
        ('["a", "b"]', ["a", "b"]),
        ("a b", ["a b"]),
        (None, []),
        ("[wip]", ["[wip]"]),
        (["A-b", "#a_B"], ["A-b"]),
    ],
)
def test_pitfall_19_lists_are_taken_as_callers_send_them(book, given, tags):
    memory = book.remember('["looks", "like", "JSON"]', tags=given).memory
    assert (memory.tags, memory.content) == (tags, '["looks", "like", "JSON"]')


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"content": ""}, "content is empty"),
        ({"content": " \n"}, "content is empty"),
        ({"content": None}, "content is empty"),
        ({"content": b"bytes"}, "must be text"),
        ({"content": "x" * 2_000_001}, "limit is 2,000,000"),
        ({"content": "a\0b"}, "NUL byte at position 1"),
        ({"content": "a\ud800"}, "lone surrogate"),
        ({"tags": ["a\0"]}, "NUL byte"),
        ({"extra": {"a": ["\udc00"]}}, "lone surrogate"),
        ({"extra": {"a": float("nan")}}, "JSON cannot"),
        ({"extra": {"a": json.loads("[" * 50 + "]" * 50)}}, "nested more than"),
        ({"extra": [1]}, "must be an object"),
        ({"occurred_at": "the other day"}, "occurred_at"),
        ({"expires": "01/02/2024"}, "01/02/2024"),
        ({"type": "note"}, "Valid: framework, insight, fact"),
        ({"type": "section"}, "memory bank"),
        ({"tag": "x"}, "Did you mean 'tags'"),
        ({"origin": "person"}, "Unknown field"),
        ({"importance": 7}, "from 0 to 1"),
        ({"importance": "huge"}, "Valid: low, medium, high"),
        ({"related": [{"reason": "no id"}]}, "id is empty"),
        ({"space": "*"}, "cannot name a space"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(book, fields, message):
    with pytest.raises(InvalidInput, match=message):
        book.remember(**{"content": "fine", **fields})
    assert (book.count(status="all"), book.audit(), book.spaces()) == (0, [], [])


def test_a_megabyte_is_stored_whole(keyword_book):
    text = "Plain filler sentence. " * 46_000 + "The last word is zeugma."
    assert keyword_book.get(keyword_book.remember(text).memory.id).content == text
    assert contents(keyword_book.recall("zeugma")) == [text]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1).filter(str.strip)
)
def test_any_text_is_kept_exactly_and_can_be_searched_for(book, text):
    memory = book.remember(text, tags=[text], type="log").memory
    assert book.get(memory.id).content == text
    assert memory.id in [hit.memory.id for hit in book.recall(text, limit=100, tags=[text])]


def test_ids_may_be_abridged_or_cited(book):
    memory = book.remember("Something").memory
    for spelling in (
        memory.id[:9],
        memory.id[4:9],
        memory.id.upper(),
        f"[ref:{memory.id}](http://localhost/x)",
    ):
        assert book.get(spelling).id == memory.id
    for spelling in ("mem_aaaaaaaaaaaa", "", "mem_", "%", "' OR 1=1 --"):
        with pytest.raises(NotFound, match="no memory"):
            book.get(spelling)


def test_an_ambiguous_prefix_lists_its_matches(keyword_book):
    ids = sorted(each.id for each in keyword_book.remember_many({"content": f"n{n}"} for n in range(1200)))
    shared = next(one[:7] for one, other in pairwise(ids) if one[:7] == other[:7])
    with pytest.raises(InvalidInput, match="starts several ids"):
        keyword_book.get(shared)


def test_traces_are_not_journalled(book):
    trace = book.remember("Thinking about the cache", type="trace").memory
    book.update(trace.id, "Thinking about the queue")
    assert book.audit() == []
    assert [each.content for each in book.history(trace.id)] == contents(book.recall("thinking"))
    with pytest.raises(InvalidInput, match="cannot become"):
        book.update(trace.id, type="fact")
    assert all(finding.ok for finding in book.doctor())


def test_a_key_that_leads_to_the_archive_says_so(book):
    memory = book.remember("We deploy on Fridays", source_key="deploys").memory
    book.archive(memory.id, "no longer")

    stored = book.remember("We deploy on Fridays", source_key="deploys")

    assert not stored.created and "archived or expired" in stored.notices[0]


def test_pitfall_28_a_retry_with_relative_times_is_a_repeat(book, clock):
    def stored():
        return book.remember("The office is shut", expires="in 30 days", occurred_at="2 days ago")

    first = stored().memory
    clock.advance(seconds=40)
    assert stored().memory.id == first.id
    clock.advance(days=7)
    assert stored().created
