"""The sample project of `mossbook demo`: a made-up service that sells ferry tickets."""

from datetime import datetime, timedelta
from typing import Any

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


def sample_memories(now: datetime) -> list[dict[str, Any]]:
    return [
        {"content": content, "type": kind, "tags": [tag], "occurred_at": now - timedelta(days=days)}
        for days, kind, content, tag in _MEMORIES
    ]
