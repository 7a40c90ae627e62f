"""Four months in the life of the sample project, so that every page has something to show."""

from dataclasses import replace
from datetime import timedelta

from mossbook.book import Mossbook, book_on
from mossbook.cli import sample
from mossbook.core.ids import derived_id
from mossbook.workspace.workspace import Workspace

_QUESTIONS = (
    "Why did checkout time out under load?",
    "How are prices stored?",
    "How do I roll back a release?",
)
_UNANSWERED = "Which dogs may travel in the lounge?"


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
    for path, days, owner, text in sample.DOCUMENTS:
        file = workspace.folder / "memory_bank" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        updated = (past.today - timedelta(days=days)).date()
        file.write_text(f"---\nowner: {owner}\nlast_updated: {updated}\n---\n{text}\n", "utf-8")
    book_on(workspace).bank.sync()


def _define_terms(book: Mossbook) -> None:
    for name, definition, aliases in sample.TERMS:
        book.knowledge.define(name, definition, aliases=aliases)
    for source, relation, target, reason in sample.EDGES:
        book.knowledge.relate(source, target, relation, reason)


def _teach(book: Mossbook) -> None:
    name, description, text = sample.SKILL
    book.knowledge.add_skill(name, text, description=description, verified=True)
    for success, note in sample.OUTCOMES:
        book.knowledge.record_outcome(name, success, note)


def _remember(past: _Past) -> dict[str, str]:
    """In the order in which it happened. Returns the id for each text."""
    items = sample.sample_memories(past.today)
    for days, chapter, decision, reasoning, result in sample.DECISIONS:
        extra = {"chapter": chapter, "reasoning": reasoning, **({"result": result} if result else {})}
        occurred = past.today - timedelta(days=days)
        items.append({"content": decision, "type": "decision", "extra": extra, "occurred_at": occurred})
    items += [
        {"content": content, "type": kind, "tags": [tag], "occurred_at": past.today - timedelta(days=days)}
        for days, kind, content, tag in sample.LATER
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
