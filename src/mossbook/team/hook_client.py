"""A hook's events, posted to a team's server."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mossbook import operations
from mossbook.core.errors import MossbookError
from mossbook.core.event import PROMPT_TOKENS, START_TOKENS, Event, Message
from mossbook.core.space import Membership
from mossbook.remote.client import Connection, not_covered
from mossbook.remote.code import TeamCode
from mossbook.remote.local_bank import bank_settings
from mossbook.text.language import is_small_talk
from mossbook.text.prompt_tags import element, merged, wrapper
from mossbook.text.secrets import redact, redact_data
from mossbook.workspace.settings import Settings

if TYPE_CHECKING:
    from mossbook.operations.hooks import Handover
    from mossbook.operations.learning import History

_SPARE_SECONDS = 3.0  # beyond the time for a search
_BATCH_BYTES = 4_000_000


class TeamHooks:
    def __init__(
        self,
        settings: Settings,
        folder: Path,
        complain: Callable[[str], None],
        tell: Callable[[str], None],
        handover: "Handover",
    ) -> None:
        self._settings, self._folder, self._complain = settings, folder, complain
        self._tell, self._handover = tell, handover
        self._connection = Connection(settings, folder, seconds=settings.prompt_seconds + _SPARE_SECONDS)

    def close(self) -> None:
        self._connection.close()

    def handle(self, event: Event) -> str:
        """Nothing is sent from a project that the token does not cover, and only an end during a pause."""
        if not self._membership.covered:
            note = element("session", f"Mossbook: {not_covered(self._membership)}")
            return wrapper([note]) if event["moment"] == "start" else ""
        if self._membership.paused and event["moment"] != "end":
            return ""
        if event["moment"] == "subagent" and not self._membership.keeps_anchors:  # a server of version 0.1
            return ""
        answers = list(map(self._post, _in_batches(event)))
        for notice in (each for answer in answers for each in answer.get("notices", [])):
            self._tell(str(notice))
        if event["moment"] == "reply":
            self._code.catch_up()
        budget = START_TOKENS if event["moment"] in ("start", "subagent") else PROMPT_TOKENS
        budget -= event.get("taken", {}).get("tokens", 0)
        text = str(answers[-1].get("text", ""))
        is_restored = event["moment"] == "prompt" and "\n<session handle=" in text  # as a start's would be
        return self._code.marked(text, budget + START_TOKENS * is_restored)

    def edit(self, event: Event) -> tuple[str, list[int] | None]:
        if not (self._membership.covered and self._membership.keeps_anchors):
            return "", []
        if self._membership.paused:
            return "", None
        answer = self._post(next(_in_batches(event)))
        return self._code.marked(str(answer.get("text", "")), PROMPT_TOKENS), answer.get("marks")

    def prompt(self, event: Event, seen: list[str]) -> tuple[str, list[str]]:
        """The bank and the server each answer even when the other cannot."""
        is_reachable = self._is_reachable()
        if is_reachable and self._membership.paused:
            return "", []
        sections, tokens, ids = self._sections(event, seen)
        try:
            taken = {"tokens": tokens, "memories": len(ids)}
            reply = self.handle({**event, "taken": taken}) if is_reachable else ""
        except MossbookError as error:
            self._complain(str(error))
            reply = ""
        return merged(reply, sections), ids

    def keep_state_file(self, event: Event) -> list[str]:
        """The checkpoint is on the server."""
        return []

    @cached_property
    def _membership(self) -> Membership:
        return self._connection.membership()

    @cached_property
    def _code(self) -> TeamCode:
        return TeamCode(self._settings, self._folder, self._connection, self._membership, self._complain)

    def _post(self, event: Event) -> dict[str, Any]:
        if self._handover.committed is not None:
            raise MossbookError(
                "`mossbook mcp` stopped answering while it sent this event to the team's server, so it was "
                "not sent again. If that goes on, restart the agent's host."
            )
        self._handover.before_commit(0)
        return self._connection.ask("POST", "/member/hooks", event)

    def _is_reachable(self) -> bool:
        try:
            return bool(self._membership)
        except MossbookError as error:
            self._complain(str(error))
            return False

    def _sections(self, event: Event, seen: list[str]) -> tuple[str, int, list[str]]:
        prompt = "\n".join(each["text"] for each in event.get("messages", []))
        if is_small_talk(prompt):
            return "", 0, []
        try:
            context = operations.hooks.sections_for(
                bank_settings(self._settings), self._folder, prompt, seen, self._handover.lender
            )
        except MossbookError as error:
            self._complain(str(error))
            return "", 0, []
        return (context.text, context.tokens, context.ids) if context else ("", 0, [])


def learn_on_server(settings: Settings, folder: Path, event: Event, group: str, dry_run: bool) -> "History":
    with closing(Connection(settings, folder)) as connection:
        connection.admitted()
        run = {"group": group, "dry_run": dry_run}
        answers = [connection.ask("POST", "/member/learn", {**each, **run}) for each in _in_batches(event)]
    learning = operations.learning
    return learning.History(
        stored=[
            learning.Item(*(each[name] for name in ("id", "kind", "space", "summary", "key")))
            for answer in answers
            for each in answer["stored"]
        ],
        notices=[each for answer in answers for each in answer["notices"]],
    )


def _in_batches(event: Event) -> Iterator[Event]:
    """A long transcript would pass the limit on one request. Secrets are taken out before it is sent."""
    event = event.copy()
    for name in ("todo_changes", "files", "rewound", "state_file"):
        if name in event:
            event[name] = redact_data(event[name])[0]
    batch: list[Message] = []
    size = 0
    for message in event.get("messages", []):
        if size > _BATCH_BYTES:
            yield {**event, "messages": batch, "todo_changes": [], "files": [], "notes": []}
            batch, size = [], 0
            event.pop("rewound", None)
        text, cause = redact(message["text"])[0], redact(message.get("cause", ""))[0]
        batch.append({**message, "text": text, "cause": cause})
        size += len(json.dumps(batch[-1]))
    yield {**event, "messages": batch}
