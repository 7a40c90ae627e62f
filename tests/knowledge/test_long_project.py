"""A translation of 30 chapters over six months, on the real model."""

import re
from pathlib import Path

from mossbook.book import workspace_of
from mossbook.garden.run import tend_if_due

CRITICAL = {
    1: ("Leave Dharma untranslated", "No English word covers both the teaching and its phenomena"),
    12: ("Quote the Sutra from the Derge edition", "It has the fewest misprints"),
    23: ("Keep Karma in roman type", "It is an English word by now"),
}
ON_FOOTNOTES = {
    2: "Put footnotes at the bottom of the page",
    7: "Number footnotes afresh in each chapter",
    11: "Keep footnotes under fifty words",
    14: "Give variant readings in footnotes",
    19: "Move long footnotes to an appendix",
    24: "Set footnotes in nine point type",
    29: "Allow no footnotes in the colophon",
}
OTHERS = ("Indent the verses", "Spell out numerals", "Use British spelling", "Capitalise honorifics")


def work_on(book, clock, chapter):
    session, knowledge = f"chapter-{chapter}", book.knowledge
    book.sessions.start(f"Translate chapter {chapter}", session=session)
    if chapter == 1:
        why = "Voidness sounds nihilistic to modern readers"
        knowledge.decide("Choose emptiness for Śūnyatā", chapter=1, reasoning=why)
    if chapter in CRITICAL:
        decision, why = CRITICAL[chapter]
        knowledge.decide(decision, chapter=chapter, reasoning=why, critical=True)
    if chapter in ON_FOOTNOTES:
        knowledge.decide(ON_FOOTNOTES[chapter], chapter=chapter)
    knowledge.decide(f"{OTHERS[chapter % 4]} in part {chapter}", chapter=chapter)
    if chapter == 9:
        method = "Back-translate: turn the draft into the source language and compare"
        book.remember(method, type="trace", session=session, tags=["novel-reasoning-pattern"])
    for day in range(3):
        book.remember_many(
            [
                {"content": f"Weighing line {day} of chapter {chapter}", "type": "trace", "session": session},
                {
                    "content": f"Drafted folio {3 * chapter + day}",
                    "type": "log",
                    "extra": {"chapter": chapter},
                },
                {"content": f"Backed up on {clock.now:%d %B}", "type": "log"},
            ]
        )
        clock.advance(days=2)
    book.sessions.end(session)


def test_a_choice_made_in_chapter_1_holds_in_chapter_30(real_book, clock):
    book, knowledge, started = real_book, real_book.knowledge, clock.now
    knowledge.define("Śūnyatā", "the absence of own-being", rendering="emptiness")
    for name, definition in (("Dharma", "the teaching"), ("Sutra", "a discourse"), ("Karma", "action")):
        knowledge.define(name, definition)
    active = []
    for chapter in range(1, 31):
        tend_if_due(workspace_of(book))
        work_on(book, clock, chapter)
        tend_if_due(workspace_of(book))
        active.append(book.count(type="log"))
    assert (clock.now - started).days == 180

    assert book.count(type="trace", status="all") == 0
    assert [(each.name, each.verified) for each in knowledge.skills()] == [("back-translate", False)]

    assert book.count(type="log", status="all") == 180
    assert max(active[20:]) <= max(active[:10]) < 30

    critical = [each for each in knowledge.decisions() if each.critical]
    assert [(each.chapter, each.memory.status) for each in critical] == [
        (str(each), "active") for each in CRITICAL
    ]
    for decision, term in zip(critical, ("Dharma", "Sutra", "Karma"), strict=True):
        (path,) = knowledge.paths(term, decision.memory.id)
        assert path.nodes[1].memory.content == f"Standing decision: {decision.decision}"

    (answer,) = knowledge.decisions("why did we choose emptiness over voidness?")
    assert (answer.chapter, answer.reasoning) == ("1", "Voidness sounds nihilistic to modern readers")
    assert CRITICAL[1][1] in book.context("why did we leave Dharma untranslated?").text

    last = knowledge.decisions("footnotes", limit=5)
    assert [each.decision for each in last] == list(ON_FOOTNOTES.values())[-5:]
    assert "Standard rendering: emptiness" in book.context("Chapter 31 opens on sunyata. Translate it.").text


def test_the_walk_through_in_the_docs_runs():
    page = (Path(__file__).parents[2] / "docs" / "knowledge.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert "assert" in blocks[-1]
    exec("\n".join(blocks), {})
