"""The optional language model: handing it a conversation, its background jobs, and a team's part in them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from mossbook.core.errors import Conflict, InvalidInput, ModelError
from mossbook.events.control import is_paused, pauses
from mossbook.garden import llm_summaries
from mossbook.learning import findings
from mossbook.learning.excerpts import excerpts
from mossbook.learning.extract import ITEM_CHARACTERS, MOST_ITEMS, Item, Known
from mossbook.learning.findings import Taken
from mossbook.learning.jobs import Conversation, Destination, Jobs, Standing, learn_from, unpaused
from mossbook.sessions import lifecycle
from mossbook.text import values
from mossbook.transcripts import Turn
from mossbook.workspace.allowance import Allowance, News, is_configured, is_own_child
from mossbook.workspace.workspace import Workspace

__all__ = [
    "Conversation",
    "Destination",
    "Item",
    "Jobs",
    "Known",
    "OwnStore",
    "Standing",
    "Taken",
    "brief_member",
    "read_conversation",
    "take_from_member",
    "word_a_summary",
]

_WAIT_SECONDS = 30
_QUOTE_CHARACTERS = 10_000


class OwnStore:
    """`taken` gathers the results."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.taken = workspace, Taken()

    def standing(self, session: str) -> Standing:
        with lifecycle.reading(self._workspace) as ledger:
            found, spans = ledger.session(session), pauses(ledger)
        return Standing(found is not None, bool(found and found.ended_at), list(spans))

    def closest(self, queries: Sequence[str]) -> list[Known]:
        return findings.closest(self._workspace, queries)

    def take(self, items: Sequence[Item], session: str | None, host: str) -> News:
        findings.take(self._workspace, items, session, host, self.taken)
        return News([each.id for each in self.taken.stored], len(self.taken.filed))


def read_conversation(workspace: Workspace, turns: Iterable[Turn], session: str | None) -> Taken:
    """Have the model read it now, if there is one and `learn` is on. Its failure is a notice."""
    settings, store = workspace.settings, OwnStore(workspace)
    if not (is_configured(settings) and settings.learn) or is_own_child():
        return store.taken
    if is_paused(workspace):
        return Taken(notices=["Learning is paused here, so the language model was not asked."])
    allowance = Allowance(settings, workspace.clock)
    try:
        for excerpt in excerpts(unpaused(store.standing(session or "").pauses, turns)):
            with allowance.turn(_WAIT_SECONDS):
                learn_from(allowance, store, excerpt, session, workspace.instructions)
    except (ModelError, Conflict) as error:  # the latter is a full inbox
        store.taken.notices.append(f"The language model did not read it all. {error}")
    return store.taken


def word_a_summary(workspace: Workspace, allowance: Allowance) -> bool:
    return not is_paused(workspace) and llm_summaries.word_a_summary(workspace, allowance)


def brief_member(workspace: Workspace, posted: Mapping[str, Any]) -> dict[str, Any]:
    """What a member's machine must know before it asks its own model."""
    workspace.require("write")  # or the model would be paid for a plan that cannot be filed
    store = OwnStore(workspace)
    standing = store.standing(values.text(posted.get("session", ""), "session"))
    queries = [
        values.text(each, "A query")
        for each in values.items(posted.get("queries"), "queries", findings.QUERIES)
    ]
    spans = [[each and datetime.isoformat(each) for each in span] for span in standing.pauses]
    return {
        **standing._asdict(),
        "pauses": spans,
        "known": [each._asdict() for each in store.closest(queries)],
    }


def take_from_member(workspace: Workspace, posted: Mapping[str, Any]) -> dict[str, Any]:
    workspace.require("write")
    items = [
        _item(values.mapping(each, "An item"))
        for each in values.items(posted.get("items"), "items", MOST_ITEMS)
    ]
    if not items:
        raise InvalidInput("items is empty. Give what the model found.")
    session, host = (values.label(posted.get(name), name) for name in ("session", "host"))
    return asdict(OwnStore(workspace).take(items, session, host))


def _item(given: Mapping[str, Any]) -> Item:
    """Keys from a later version are passed over."""
    at, replaces = (values.text(given.get(name) or "", name) or None for name in ("at", "replaces"))
    return Item(
        text=values.filled(given.get("text"), "text", ITEM_CHARACTERS),
        quote=values.filled(given.get("quote"), "quote", _QUOTE_CHARACTERS),
        is_rule=values.flag(given.get("is_rule", False), "is_rule"),
        by_person=values.flag(given.get("by_person", False), "by_person"),
        doubt=values.text(given.get("doubt", ""), "doubt"),
        at=at,
        replaces=replaces,
        version=values.whole(given.get("version", 0), "version", 0, 2**31),
    )
