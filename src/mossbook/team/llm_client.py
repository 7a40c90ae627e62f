"""A team's server, as the place for what a member's own language model finds."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from mossbook.operations.llm import Item, Known, Standing
from mossbook.remote.client import Connection
from mossbook.workspace.allowance import News
from mossbook.workspace.settings import Settings


class TeamStore:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self._connection = Connection(settings, folder)

    def close(self) -> None:
        self._connection.close()

    def standing(self, session: str) -> Standing:
        membership = self._connection.membership()
        if not membership.covered or membership.role == "read":
            return Standing(False, False, [])
        answer = self._connection.ask("POST", "/member/llm/briefing", {"session": session})
        spans = [
            (datetime.fromisoformat(since), datetime.fromisoformat(until) if until else None)
            for since, until in answer["pauses"]
        ]
        return Standing(answer["is_here"], answer["has_ended"], spans)

    def closest(self, queries: Sequence[str]) -> list[Known]:
        answer = self._connection.ask("POST", "/member/llm/briefing", {"queries": queries})
        return [Known(each["id"], each["version"], each["text"]) for each in answer["known"]]

    def take(self, items: Sequence[Item], session: str | None, host: str) -> News:
        found = {"items": [each._asdict() for each in items], "session": session, "host": host}
        answer = self._connection.ask("POST", "/member/llm/plan", found)
        return News(answer["stored"], answer["filed"])
