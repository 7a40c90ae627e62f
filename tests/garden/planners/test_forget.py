from dataclasses import replace

import pytest

from mossbook import NotFound
from mossbook.book import book_on, workspace_of
from mossbook.garden.run import tend_if_due


def forget(book, **options):
    plan = book.garden.plan("forgetting", **options)
    return book.garden.apply(plan) if plan.actions else None


def texts(book, **filters):
    return sorted(hit.memory.content for hit in book.recall("", 1_000, **filters))


def write_chapters(book, chapters):
    for chapter in chapters:
        book.knowledge.decide(f"Choice {chapter}", chapter=chapter)
        book.remember(
            f"Reviewers disliked the passive voice on page {chapter}", type="log", extra={"chapter": chapter}
        )


def test_a_sessions_end_queues_the_erasing_of_its_traces_alone(book):
    for session in ("one", "two"):
        book.sessions.start(session=session)
    gone = book.remember("Thinking in one", type="trace", session="one").memory
    book.remember("Thinking in two", type="trace", session="two")
    book.remember("Thinking alone", type="trace")
    assert tend_if_due(workspace_of(book)) is None

    book.sessions.end("one")
    assert tend_if_due(workspace_of(book)).erased == 1
    assert tend_if_due(workspace_of(book)) is None
    with pytest.raises(NotFound, match="no memory"):
        book.get(gone.id)

    assert book.garden.run().erased == 1
    assert texts(book, type="trace") == ["Thinking in two"]


def test_the_traces_of_a_session_that_never_ended_go_after_a_day(book, clock):
    book.sessions.start(session="killed")
    book.remember("Half a thought", type="trace", session="killed")
    tend_if_due(workspace_of(book))
    clock.advance(hours=25)
    book.remember("A fresh thought", type="trace")
    tend_if_due(workspace_of(book))
    assert texts(book, type="trace") == ["A fresh thought"]


def test_a_flagged_trace_becomes_one_unverified_skill(book):
    flagged = {"tags": ["Novel_Reasoning_Pattern", "metre"], "extra": {"verified": True}}
    book.remember("Scan first: count the syllables", type="trace", **flagged)
    assert "would erase 1 trace" in book.garden.plan("forgetting").notices[0]
    forget(book)
    assert book.garden.run().erased == 1
    (skill,) = book.knowledge.skills()
    assert (skill.name, skill.verified, skill.memory.tags) == ("scan-first", False, ["metre"])


def test_only_unused_routine_logs_are_archived_and_an_undo_holds(book, clock):
    oldest = book.remember("Oldest", type="log").memory
    clock.advance(days=1)
    used = book.remember("Used", type="log").memory
    book.remember("Unused", type="log")
    book.remember("Tagged", type="log", tags=["#CRITICAL_DECISION"])
    book.remember("In the text #critical_decision", type="log")
    book.remember("Protected", type="log", tags=["safety-critical"])
    book.knowledge.decide("Decided")
    clock.advance(days=20)
    book.get(used.id)
    book.garden.run()
    clock.advance(days=11)
    assert [each.ids[0] for each in book.garden.plan("forgetting", 1).actions] == [oldest.id]

    (change,) = book.garden.run().changes
    assert texts(book, status="archived") == ["Oldest", "Unused"]
    book.undo(change.id)
    book.garden.run()
    assert texts(book, status="archived") == []


def test_captured_messages_are_archived_and_imported_history_is_not(book, clock):
    for origin in ("captured", "imported"):
        book_on(replace(workspace_of(book), origin=origin)).remember(f"Was {origin}", type="message")
    clock.advance(days=31)
    forget(book)
    assert texts(book) == ["Was imported"]


def test_a_gist_joins_the_graph_once_and_follows_its_decision(book):
    book.knowledge.define("Dharma", "the teaching")
    decision = book.knowledge.decide("Leave dharma as it is", critical=True).memory
    forget(book)
    assert forget(book) is None
    (gist,) = (
        node.memory for node in book.knowledge.neighbours("Dharma").nodes if node.memory.type == "summary"
    )
    assert decision.id in {link.id for link in gist.related}

    book.update(decision.id, "Leave dharma in italics")
    forget(book)
    assert book.get(gist.id).content == "Standing decision: Leave dharma in italics"
    book.knowledge.decide("Translate dharma", supersedes=[decision.id])
    forget(book)
    assert book.get(gist.id).status == "archived"


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("Long day. We define sangha as the ordained, because the text does.", ["sangha: the ordained"]),
        ("Here “skilful means” refers to adapted teaching.", ["skilful means: adapted teaching"]),
        ("New term: TTL = time to live", ["TTL: time to live"]),
        ("Decided to render dukkha as unease rather than suffering", ["dukkha: rendered as “unease”"]),
        ("Śīla is translated as 'moral conduct' from now on.", ["Śīla: rendered as “moral conduct”"]),
        ("We translated karma as fate.", ["karma: rendered as “fate”"]),
        ("We translated karma as action.", []),
        ("This means that we are late. A timeout means the disk is full.", []),
        ("Translated the preface as quickly as we could.", []),
        ("Should we define sangha as the laity?", []),
    ],
)
def test_definitions_are_drawn_from_the_log(book, entry, expected):
    book.knowledge.define("Karma", "deeds", rendering="action")
    book.remember(entry, type="log")
    assert [each.text for each in book.garden.plan("forgetting").actions] == expected


def test_a_definition_waits_for_a_person_even_when_its_chapter_closes(book):
    write_chapters(book, range(1, 6))
    book.knowledge.decide("Render dukkha as unease", chapter=5, reasoning="Suffering is too strong")
    (proposal,) = (each for each in book.garden.run().filed if "Define a term" in each.summary)
    assert book.knowledge.terms() == []
    book.garden.accept(proposal.id)
    term = book.knowledge.term("dukkha")
    assert (term.rendering, term.memory.context_notes) == ("unease", "Suffering is too strong")
    assert not any("Define a term" in each.summary for each in book.garden.run().filed)


def test_a_definition_that_is_rejected_or_worded_better_leaves_the_inbox(book):
    book.remember("We define sangha as monks", type="log")
    book.remember("We define vinaya as rules", type="log")
    sangha, _ = book.garden.run().filed
    book.garden.reject(sangha.id)
    book.knowledge.define("Vinaya", "the monastic code")
    assert book.garden.run().filed == []
    assert book.garden.inbox() == []


def test_the_cycle_waits_for_five_chapters_and_adds_to_its_patterns(book, clock):
    write_chapters(book, [1, 2, 3, 4, "Chapter 4"])
    assert forget(book) is None
    write_chapters(book, [5, 6])
    forget(book)
    assert texts(book, type="decision") == ["Choice 6"]
    (pattern,) = book.recall("", type="summary", status="active")
    assert "passive voice" in pattern.memory.content
    assert len(pattern.memory.related) == 6

    clock.advance(hours=1)
    book.knowledge.decide("A late choice", chapter=5)
    assert forget(book) is None
    write_chapters(book, range(7, 11))
    forget(book)
    assert book.count(type=["log", "decision"]) == 0
    assert book.count(type="summary", status="active") == 1
    assert len(book.get(pattern.memory.id).related) == 11


def test_a_small_budget_finishes_the_cycle_over_several_runs(book):
    write_chapters(book, range(1, 6))
    assert sum(forget(book, budget=3) is not None for _ in range(6)) == 4
    assert (book.count(type=["log", "decision"]), book.count(type="summary")) == (0, 2)


def test_a_cycle_that_was_undone_is_not_run_again(book):
    write_chapters(book, range(1, 6))
    book.undo(forget(book).id)
    assert forget(book) is None
    assert (book.count(type=["log", "decision"]), book.count(type="summary")) == (10, 0)


def test_the_summary_that_closes_a_cycle_is_never_called_outdated(book):
    made = [book.knowledge.decide(f"Choice {number}", chapter=number) for number in range(1, 6)]
    book.garden.run()
    book.update(made[0].memory.id, content="A corrected choice")
    assert (book.count(type="summary"), book.garden.health().counts) == (1, {})
