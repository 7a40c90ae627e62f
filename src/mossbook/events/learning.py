"""Learning from an event, and what the person and the agent are told of it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from mossbook.core.errors import StoreError
from mossbook.core.event import Event
from mossbook.core.memory import Memory
from mossbook.learning import doubts
from mossbook.learning.learner import Learner
from mossbook.sessions import lifecycle
from mossbook.sessions.lifecycle import Caller
from mossbook.sessions.records import OpenLedger, Session
from mossbook.text.display import one_line
from mossbook.workspace.workspace import Workspace

Tell = Callable[[str], None]

_QUOTED = 160  # characters
_REMINDER = (
    "Nothing was stored in the last {} turns. store_chunk keeps any rule or decision that should last."
)
_FIRST_REMINDER = 8  # prompts; each one doubles the wait for the next
_CHANGES_READ = 200
_STORING = ("remember", "update")


def learn(learner: Learner, event: Event, *, suggest: bool) -> None:
    for message in event.get("messages", []):
        if message["role"] == "user":
            at = datetime.fromisoformat(message["at"]) if message["at"] else None
            learner.hear(message["text"], at, suggest=suggest)
    learner.note(event.get("notes", []))


def after_reply(workspace: Workspace, event: Event, tell: Tell) -> None:
    """The prompts are read again, since one may have met a busy store or a host with no prompt hook."""
    learner = Learner(workspace, event["session"], event["host"])
    learn(learner, event, suggest=False)
    for each in event.get("rewound", []):  # only now, since the prompt in its place may say the same
        learner.take_back(each["prompt"])
    doubted = list(doubts.raised(workspace, learner, event))
    for notice in (*map(_told, learner.learned.stored), *doubted):
        tell(notice)


def at_prompt(workspace: Workspace, caller: Caller, event: Event, tell: Tell) -> list[str]:
    """Returns the lines for the agent. The model is used only if the search has loaded it."""
    warm = workspace.by_keywords() if workspace.models.is_cold else workspace
    learner, lines = Learner(warm, event["session"], event["host"]), []
    with suppress(StoreError):  # the reply's hook tries again
        learn(learner, event, suggest=True)
    learned = learner.learned
    for notice in (*map(_told, learned.stored), *_dropped(learner.dropped), *learned.notices):
        tell(notice)
    lines += [
        f"Stored already, as {each.id}: “{one_line(each.content, _QUOTED)}”" for each in learned.stored[:2]
    ]
    lines += [
        f"The person said: “{one_line(quote, _QUOTED)}” If it should outlast this task, store_chunk keeps it."
        for quote in learned.suggested[:1]
    ]
    with suppress(StoreError), lifecycle.writing(workspace, best_effort=True) as ledger:
        session = lifecycle.having_seen(
            lifecycle.active(ledger, caller), [each.id for each in learned.stored]
        )
        session, turns = _counted(ledger, session, is_asked=bool(lines))
        lifecycle.keep(ledger, session)
        lines += [_REMINDER.format(turns)] * bool(turns)
    return lines


def _counted(ledger: OpenLedger, session: Session, *, is_asked: bool) -> tuple[Session, int]:
    """The session with one more prompt, and the run of turns to remind the agent of, if it is time."""
    now, counts = ledger.now.timestamp(), session.counts
    turns, wait = int(counts.get("quiet_turns", 0)), int(counts.get("reminder_wait", _FIRST_REMINDER))
    since = counts.get("quiet_since", now)
    if turns < wait or is_asked:
        return replace(session, counts=counts | {"quiet_turns": turns + 1, "quiet_since": since}), 0
    changes = ledger.reader.changes(ledger.spaces.in_scope, since=datetime.fromtimestamp(since, UTC))
    has_stored = any(
        each.origin == "agent" and each.operation in _STORING and each.principal.startswith(ledger.principal)
        for each in islice(changes, _CHANGES_READ)
    )
    anew = {"quiet_turns": 1, "quiet_since": now, "reminder_wait": wait if has_stored else 2 * wait}
    return replace(session, counts=counts | anew), 0 if has_stored else turns


def _told(memory: Memory) -> str:
    verb = "logged" if memory.type == "log" else "learned"
    return f"Mossbook {verb}: “{one_line(memory.summary, _QUOTED)}” To drop it: mossbook archive {memory.id}"


def _dropped(memories: list[Memory]) -> Iterator[str]:
    for each in memories:
        yield (
            f"Mossbook did not learn “{one_line(each.content, _QUOTED)}” again: it was dropped or replaced. "
            f"To bring it back: mossbook unarchive {each.id}"
        )
