"""The sample project of `mossbook demo`, and four months in its life, so that every page has something."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from mossbook.book import Mossbook, book_on
from mossbook.core.ids import derived_id
from mossbook.workspace.workspace import Workspace

SPACE = "tideline"

# Days ago, type, text, tags.
_MEMORIES = (
    (
        120,
        "fact",
        "Tideline sells ferry tickets. The API is Python, and the booking site is TypeScript.",
        "overview",
    ),
    (
        110,
        "decision",
        "We chose PostgreSQL over MongoDB: a seat must never be sold twice, and that needs transactions.",
        "database",
    ),
    (95, "decision", "We deploy to production on Fridays, after the last sailing.", "deploy"),
    (90, "fact", "Prices are stored as whole cents, never as floats.", "payments"),
    (
        74,
        "insight",
        "Checkout timed out under load because the payment call held a database lock. "
        "Call the provider outside the transaction.",
        "payments",
    ),
    (
        60,
        "skill",
        "To roll back a release, run scripts/rollback.sh with the previous tag, then clear the cache.",
        "deploy",
    ),
    (
        52,
        "fact",
        "Never run migrations against the live database without a fresh snapshot.",
        "safety-critical",
    ),
    (
        45,
        "fact",
        "Error TL-4012 means that the harbour's timetable feed sent a sailing with no vessel.",
        "timetable",
    ),
    (
        30,
        "fact",
        "Keep pull requests small, and put the reason for a change in its commit message.",
        "preference",
    ),
    (21, "goal", "Let passengers change a booking themselves before the summer season.", "bookings"),
    (8, "question", "Should bicycles take a place on the car deck, or be counted separately?", "bookings"),
    (
        1,
        "log",
        "Moved the refund tests off the shared sandbox account; they no longer fail at random.",
        "testing",
    ),
)

_QUESTIONS = (
    "Why did checkout time out under load?",
    "How are prices stored?",
    "How do I roll back a release?",
)
_UNANSWERED = "Which dogs may travel in the lounge?"


def sample_memories(now: datetime) -> list[dict[str, Any]]:
    return [
        {"content": content, "type": kind, "tags": [tag], "occurred_at": now - timedelta(days=days)}
        for days, kind, content, tag in _MEMORIES
    ]


# What follows is for `demo --web` alone.

# Name, definition, aliases.
TERMS: tuple[tuple[str, str, list[str]], ...] = (
    ("Sailing", "One crossing of a route by one vessel, at a set time.", ["departure"]),
    ("Vessel", "A ship of the fleet, with its own seat plan and car deck.", ["ship"]),
    ("Booking", "Paid places on a sailing, for passengers and their vehicles.", ["reservation"]),
    ("Hold", "Places set aside for a customer who has not yet paid.", ["seat hold"]),
    ("Manifest", "The list of everyone aboard, sent to the harbour before casting off.", []),
    ("Timetable feed", "The harbour's file of crossings, fetched every quarter of an hour.", []),
    ("Lane metre", "The unit in which room for vehicles is sold.", ["LM"]),
)
# Source, relation, target, reason.
EDGES = (
    ("Sailing", "made_by", "Vessel", "A swap of ships changes how many places there are."),
    ("Sailing", "comes_from", "Timetable feed", "We never create one ourselves."),
    ("Sailing", "has", "Manifest", "The law asks for one on every crossing."),
    ("Booking", "is_for", "Sailing", "A return trip is two of them."),
    ("Hold", "becomes", "Booking", "When the payment clears."),
    ("Vessel", "measured_in", "Lane metre", "Vans and cars share one deck."),
)
# Days ago, chapter, decision, reasoning, result.
DECISIONS = (
    (
        70,
        "Checkout",
        "Set places aside with a hold while the customer pays.",
        "Two people could pay for the last seat on a sailing.",
        "No seat has been sold twice since.",
    ),
    (
        41,
        "Timetables",
        "Keep the last good timetable when the feed is broken.",
        "An empty file took every sailing off sale for a morning.",
        "Two later faults in the feed went unnoticed by customers.",
    ),
    (
        12,
        "Changing a booking",
        "Treat a change as a new booking and a refund, not as an edit.",
        "The manifest and the accounts both need to see what happened.",
        None,
    ),
)
SKILL = (
    "cancel-a-sailing",
    "Cancel a sailing, and move its passengers.",
    "1. Take {{sailing}} off sale, so that no new holds are made.\n"
    "2. Run scripts/rebook.py --from {{sailing}} --dry-run, and read the result.\n"
    "3. Run it for real, then refund whoever could not be moved.",
)
OUTCOMES = (
    (True, "Fog at the north harbour."),
    (True, "An engine fault."),
    (False, "The next crossing had no room for the coaches."),
)
_LATE_FEED = """\
## When the timetable feed is late

The harbour publishes every **15 minutes**. Until a file is an hour old, do nothing.

| age of the last good file | what to do |
|---|---|
| under 1 hour | nothing |
| 1 to 6 hours | ring the harbour office |
| over 6 hours | stop selling today's crossings |

To see its age:

```sh
scripts/feed.py status --harbour north
```
"""
# As `_MEMORIES`.
LATER = (
    (68, "fact", "A hold is released after ten minutes.", "bookings"),
    (38, "framework", _LATE_FEED, "timetable"),
    (
        26,
        "fact",
        "The last sailing of the day waits up to twenty minutes for the evening train.",
        "timetable",
    ),
    (17, "fact", "Every price is an integer number of cents.", "payments"),
    (
        5,
        "insight",
        "Most refunds follow a sailing cancelled for weather, so they come in bursts.",
        "payments",
    ),
)
# Path, days since it was updated, owner, text.
DOCUMENTS = (
    (
        "architecture/overview.md",
        20,
        "Platform team",
        "# How Tideline fits together\n\n## Services\n\nThe booking site calls the API, which alone talks to "
        "PostgreSQL.\n\n## Background jobs\n\nOne worker reads the timetable feed, and another releases "
        "expired holds.",
    ),
    (
        "api_specifications/payments.md",
        140,
        "Checkout team",
        "# The payments API\n\n## Taking a payment\n\nSend an idempotency key with every charge:\n\n"
        "```http\nPOST /payments\nIdempotency-Key: <booking id>\n```\n\n## Refunds\n\n"
        "A refund goes back to the card that paid, and takes up to five days.",
    ),
    (
        "style_guides/wording.md",
        35,
        "Design team",
        "# Words on the site\n\n## Times\n\nAlways give the harbour's local time, on a 24-hour clock.",
    ),
)


class _Past:
    """The project as it was some days ago."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.today = workspace, workspace.now()

    def __call__(self, days: float, origin: str = "agent", session: str | None = None) -> Mossbook:
        then = self.today - timedelta(days=days, minutes=days * 97 % 240)
        return book_on(replace(self._workspace, clock=lambda: then, origin=origin, session=session))


def live_through(workspace: Workspace) -> None:
    """Nothing here needs the judge."""
    past = _Past(workspace)
    _write_bank(workspace, past)
    _define_terms(past(121, "person"))
    _teach(past(120.5, "person"))
    ids = _remember(past)
    _work(past, 2, "Stop the refund tests from failing at random", finished=True)
    _correct(past, ids)
    _propose(past, ids)
    _work(past, 0.02, "Let passengers move a booking to another sailing", finished=False)


def _write_bank(workspace: Workspace, past: _Past) -> None:
    for path, days, owner, text in DOCUMENTS:
        file = workspace.folder / "memory_bank" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        updated = (past.today - timedelta(days=days)).date()
        file.write_text(f"---\nowner: {owner}\nlast_updated: {updated}\n---\n{text}\n", "utf-8")
    book_on(workspace).bank.sync()


def _define_terms(book: Mossbook) -> None:
    for name, definition, aliases in TERMS:
        book.knowledge.define(name, definition, aliases=aliases)
    for source, relation, target, reason in EDGES:
        book.knowledge.relate(source, target, relation, reason)


def _teach(book: Mossbook) -> None:
    name, description, text = SKILL
    book.knowledge.add_skill(name, text, description=description, verified=True)
    for success, note in OUTCOMES:
        book.knowledge.record_outcome(name, success, note)


def _remember(past: _Past) -> dict[str, str]:
    """In the order in which it happened. Returns the id for each text."""
    items = sample_memories(past.today)
    for days, chapter, decision, reasoning, result in DECISIONS:
        extra = {"chapter": chapter, "reasoning": reasoning, **({"result": result} if result else {})}
        occurred = past.today - timedelta(days=days)
        items.append({"content": decision, "type": "decision", "extra": extra, "occurred_at": occurred})
    items += [
        {"content": content, "type": kind, "tags": [tag], "occurred_at": past.today - timedelta(days=days)}
        for days, kind, content, tag in LATER
    ]
    ids = {}
    for item in sorted(items, key=lambda each: each["occurred_at"]):
        book = past((past.today - item.pop("occurred_at")).days)
        importance = "high" if item["type"] in ("decision", "goal") else "medium"
        ids[item["content"]] = book.remember(**item, importance=importance, author="claude-code").memory.id
    return ids


def _holding(ids: dict[str, str], words: str) -> str:
    return next(each for text, each in ids.items() if words in text)


def _correct(past: _Past, ids: dict[str, str]) -> None:
    past(0.9, "person").remember(
        "Prefer plain words and short sentences.", space="global", tags=["preference"]
    )
    deploys = "We deploy to production on Tuesdays, so that a bad release never meets the weekend crowds."
    past(0.8).remember(deploys, type="decision", tags=["deploy"], supersedes=[_holding(ids, "Fridays")])
    past(0.7, "person").update(
        _holding(ids, "timed out"),
        "Checkout timed out under load because the payment call held a lock on the sailing. "
        "Call the provider outside the transaction, and retry with the same idempotency key.",
        epistemic="established",
        surface_tags=["changing checkout", "slow payments"],
        context_notes="Found on the first busy weekend of the season.",
        related=[{"id": _holding(ids, "with a hold"), "reason": "Holds are what made the lock needless."}],
        reason="The load test showed which lock it was.",
    )
    rival = {
        "id": _holding(ids, "ten minutes"),
        "relation": "contradicts",
        "reason": "They give different times.",
    }
    past(0.6).remember(
        "A hold is released after fifteen minutes.", tags=["bookings"], author="codex", related=[rival]
    )


def _propose(past: _Past, ids: dict[str, str]) -> None:
    merge = {
        "type": "MERGE",
        "targetId": _holding(ids, "never as floats"),
        "mergeSourceIds": [_holding(ids, "integer")],
        "mergedText": "Prices are stored as whole cents in an integer column, never as floats.",
        "reason": "Both say how prices are stored.",
    }
    retag = {
        "type": "UPDATE",
        "id": _holding(ids, "TL-4012"),
        "metadataUpdates": {"tags": ["timetable", "errors"]},
        "reason": "It was looked for among the errors.",
    }
    garden = past(0.5).garden
    garden.propose({"summary": "Tidy the notes on prices and errors", "actions": [merge, retag]})
    text = "Run `scripts/feed.py retry`. If the sailing still has no vessel, ring the harbour office."
    why = "An agent had to ask for this twice."
    garden.propose(
        document={
            "path": "common_errors/tl-4012.md",
            "title": "Error TL-4012",
            "content": text,
            "reason": why,
        }
    )


def _work(past: _Past, days: float, task: str, *, finished: bool) -> None:
    book = past(days, session=derived_id("ses", task))
    book.sessions.start(task)
    for question in (*_QUESTIONS, _UNANSWERED):
        if helped := [hit.memory.id for hit in book.recall(question, limit=2) if hit.strong]:
            book.mark_relevant(helped[:1])
    if finished:
        book.sessions.checkpoint(task, done=["Gave each test its own sandbox account"], finished=True)
        book.sessions.end()
        return
    book.sessions.checkpoint(
        task,
        done=["The API moves a booking and refunds the difference"],
        in_progress=["The page for choosing another sailing"],
        next=["Send the new ticket by email"],
        quick_resume="The API is finished and tested. The page lists sailings but does not show prices yet.",
    )
