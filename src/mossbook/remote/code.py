"""Noting and checking memories about code on a member's machine, where the checkout is."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mossbook import operations
from mossbook.core import limits
from mossbook.core.errors import MossbookError
from mossbook.core.ids import MEMORY_ID, short_id
from mossbook.core.space import Membership
from mossbook.remote.client import Connection
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import entries, inert, stale_note, without_citing
from mossbook.text.token_budget import estimate_tokens, fit_tokens
from mossbook.workspace.project import find_project
from mossbook.workspace.settings import Settings

log = logging.getLogger("mossbook")

_NOTING_SECONDS = 1.0
_SHOWN_CHARACTERS, _SHORTEST_MARK = 240, 20


class TeamCode:
    """With an older server, or outside a repository, it does nothing. Its failures never fail a call."""

    def __init__(
        self,
        settings: Settings,
        folder: Path | None,
        connection: Connection,
        membership: Membership,
        complain: Callable[[str], None] = log.warning,
    ) -> None:
        self._settings, self._folder = settings, folder
        self._connection, self._complain = connection, complain
        self._project = find_project(folder) if folder and membership.keeps_anchors else None
        self._may_write = membership.role != "read"

    def marked(self, text: str, budget: int | None = None) -> str:
        """The server's text, with what is stale in each memory that it gives."""
        for memory_id, sentences in self.stale(text).items():
            if sentences:
                text = _with_mark(text, memory_id, one_line(" ".join(sentences), _SHOWN_CHARACTERS), budget)
        return text

    def stale(self, text: str) -> dict[str, list[str]]:
        """For each memory about code that a text gives or names, what is gone or has moved."""
        if not self._project or not (anchors := (answer := self._about(text)).get("anchors")):
            return {}
        from mossbook.checkout.drift import drift
        from mossbook.checkout.tree import Checkout

        seconds = operations.code.checking_seconds(len(anchors))
        with Checkout(self._project, self._settings.state_folder, seconds) as checkout:
            stale = {
                key: [each.sentence for each in drift(checkout, anchor)] for key, anchor in anchors.items()
            }
        # The server has no checkout, so its pages show what it was last told. An older one keeps nothing.
        known = answer.get("stale", stale)
        news = {key: each for key, each in stale.items() if each != known.get(key, [])}
        if news and self._may_write:
            self._ask({"stale": news})
        return stale

    def note_written(self, text: str) -> None:
        """The memories that the reply to a write names."""
        if not self._project:
            return
        from mossbook.checkout.tree import Checkout

        checkout = Checkout(self._project, self._settings.state_folder, _NOTING_SECONDS * 2)
        self._keep(
            operations.code.noted_in(checkout, _unnoted(self._about(text, written=True)), self._folder)
        )
        operations.code.announce(self._settings.state_folder)

    def catch_up(self) -> None:
        """Those that were stored by a hook, by an older Mossbook, or with no checkout at hand."""

        def after(place: int) -> tuple[list["operations.code.Unnoted"], int]:
            answer = self._ask({"after": place})
            return _unnoted(answer), answer.get("after", place)

        if self._project and self._may_write:
            operations.code.work_through(self._settings, self._project, after, self._keep, _NOTING_SECONDS)

    def _keep(self, anchors: Any) -> None:
        if anchors:
            self._ask({"anchors": anchors})
            operations.code.announce(self._settings.state_folder)

    def _about(self, text: str, **more: bool) -> dict[str, Any]:
        ids = list(dict.fromkeys([*entries(text), *MEMORY_ID.findall(text)]))[: limits.LIST_ITEMS]
        return self._ask({"ids": ids, **more}) if ids else {}

    def _ask(self, body: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._connection.ask("POST", "/member/code", body)
        except MossbookError as error:
            self._complain(f"Memories were not checked against the code. {error}")
            return {}


def _unnoted(answer: dict[str, Any]) -> list["operations.code.Unnoted"]:
    kind = operations.code.Unnoted
    return [kind(*each[: len(kind._fields)]) for each in answer.get("unnoted", [])]


def _with_mark(text: str, memory_id: str, said: str, budget: int | None) -> str:
    """Under its entry or its headline. No stored text can pass for an entry."""
    if not (given := entries(text).get(short_id(memory_id))):
        headline = re.compile(rf"(?m)^{re.escape(memory_id)} \| .*")
        return headline.sub(lambda found: f"{found[0]}\n  STALE: {inert(said)}", text, count=1)

    def marked(kept: str, width: int) -> str:
        return text.replace(f"\n{given}\n", f"\n{kept}\n{stale_note(one_line(said, width))}\n", 1)

    whole = marked(given, _SHOWN_CHARACTERS)
    if budget is None or estimate_tokens(whole) <= budget:
        return whole
    # The server has filled the budget, not knowing that there would be a mark. Room is taken from the way
    # to cite, then from the mark, then from the memory.
    for width in range(_SHOWN_CHARACTERS, 0, -_SHORTEST_MARK):
        if (over := estimate_tokens(shorter := without_citing(marked(given, width))) - budget) <= 0:
            return shorter
    label, _, body = given.partition("] ")
    cut = fit_tokens(body, estimate_tokens(body) - over - 2)
    return (
        without_citing(marked(f"{label}] {cut}", _SHORTEST_MARK))
        if cut
        else text.replace(f"\n{given}", "", 1)
    )
