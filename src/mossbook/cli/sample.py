"""The sample project of `mossbook demo`: a made-up service that sells ferry tickets."""

from datetime import datetime, timedelta
from typing import Any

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
