"""The team's memory, for the library and the commands on a member's machine.

The server answers each call. What only this machine has is added here: the bank, and the state of the code.
"""

import inspect
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mossbook import operations
from mossbook.core import limits
from mossbook.core.errors import Forbidden, InvalidInput, NotFound, StoreError
from mossbook.core.space import GLOBAL
from mossbook.operations import calls
from mossbook.operations.memories import Corrected, Stored
from mossbook.operations.search import Context, Hits
from mossbook.remote import wire
from mossbook.remote.client import Connection, not_covered
from mossbook.remote.code import TeamCode
from mossbook.remote.local_bank import bank_settings
from mossbook.text import values
from mossbook.text.prompt_tags import merged
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.settings import Settings
from mossbook.workspace.workspace import Workspace, working_folder

log = logging.getLogger("mossbook")

Arguments = dict[str, Any]


class TeamMemory:
    """It may be shared between threads. Nothing is sent until the first call."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self._folder = settings, working_folder()
        self._connection = Connection(settings, self._folder)
        self._lock = threading.Lock()
        self._admitted: TeamCode | None = None
        self._opened: Workspace | None = None
        self._is_closed = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._connection.close()
            if self._opened:
                self._opened.close()

    def run(self, function: Callable[..., Any], *given: Any) -> Any:
        """One of `operations.calls`, given all but its workspace."""
        if self._is_closed:
            raise StoreError(f"The book on {self.settings.server} was closed. Open it again.")
        arguments = dict(zip(list(inspect.signature(function).parameters)[1:], given, strict=True))
        if "filters" in arguments:
            # Both the server and the bank read them, and an iterator can be read only once.
            arguments["filters"] = wire.copied(arguments["filters"])
            if values.items(arguments["filters"].get("type"), "type") == ["section"]:
                return function(self._workspace(), **arguments)
        if function is calls.recall:
            return self._recall(arguments)
        if function is calls.context:
            return self._context(arguments)
        if function is calls.mark_relevant:
            return self._mark_relevant(values.items(arguments["ids"], "ids"), arguments["session"])
        try:
            answer = self._ask(function, arguments)
        except NotFound:
            if "id" in arguments and (bank := self._bank()):
                with suppress(NotFound):
                    return function(bank, **arguments)
            raise
        if isinstance(answer, Stored | Corrected):
            self._code().note_written((answer.memory if isinstance(answer, Stored) else answer.after).id)
        if isinstance(answer, calls.Described):
            stale = self._code().stale(answer.citation)
            return replace(answer, stale=[each for sentences in stale.values() for each in sentences])
        return answer

    def _recall(self, given: Arguments) -> Hits:
        """Scores of two stores cannot be compared, so strong sections go between strong and weak memories."""
        limit = values.whole(given["limit"], "limit", 1, limits.RESULTS)
        offset = values.whole(given["offset"], "offset", 0, 2**31)
        sections = Hits()
        if given["query"] and (bank := self._bank()):
            with suppress(InvalidInput, NotFound):  # a space that only the server knows, or a mistake
                sections = operations.search.strong_hits(
                    bank, given["query"], given["filters"], max(1, limit // 2), of=limit
                )
        if offset:  # the sections were on the first page
            offset, sections[:] = max(0, offset - min(len(sections), limit - 1)), []
        ranking = given["ranking"] or ("classic" if self.settings.ranking == "classic" else None)
        room = {"limit": max(1, limit - len(sections)), "offset": offset, "ranking": ranking}
        hits: Hits = self._ask(calls.recall, given | room)
        stale = self._code().stale(" ".join(each.memory.id for each in hits))
        hits[:] = [replace(each, stale=stale.get(each.memory.id, [])) for each in hits]
        place = max((number for number, each in enumerate(hits, 1) if each.strong), default=0)
        return Hits([*hits[:place], *sections, *hits[place:]][:limit], hits.notices + sections.notices)

    def _context(self, given: Arguments) -> Context:
        """The bank is owed half of the room, and may take what the server leaves."""
        budget = values.whole(given["budget"], "budget", 0, limits.BUDGET_TOKENS)
        limit = values.whole(given["limit"], "limit", 1, limits.RESULTS)
        gathered, room = None, dict[str, Any](with_prompt=False)
        if bank := self._bank():
            with suppress(InvalidInput, NotFound):
                gathered = operations.search.Gathered(bank, given["prompt"], **given["filters"])
                owed = gathered.fitted(budget // 2, limit // 2)
                room |= {"budget": budget - owed.tokens, "limit": limit - len(owed.ids)}
        context: Context = self._ask(calls.context, given | room)
        if (text := self._code().marked(context.text, room.get("budget", budget))) != context.text:
            context = replace(context, text=text, tokens=estimate_tokens(text))
        if gathered:
            own = gathered.fitted(budget - context.tokens, limit - len(context.ids))
            if own.ids:
                gathered.note_given(own)
                text = merged(context.text, own.text)
                context = replace(context, text=text, tokens=estimate_tokens(text), ids=context.ids + own.ids)
            context = replace(
                context, omitted=context.omitted + own.omitted, notices=context.notices + own.notices
            )
        return operations.search.before_prompt(context, given["prompt"]) if given["with_prompt"] else context

    def _mark_relevant(self, ids: list[Any], session: object) -> Any:
        """A search's ids may include sections, which the server does not know."""
        try:
            return self._ask(calls.mark_relevant, {"ids": ids, "session": session})
        except NotFound:
            if not (bank := self._bank()):
                raise
        sections = []
        for each in ids:
            with suppress(NotFound):
                calls.peek(bank, each)
                sections.append(each)
        others = [each for each in ids if each not in sections]
        counted = self._ask(calls.mark_relevant, {"ids": others, "session": session})
        return counted + calls.mark_relevant(bank, sections, session)

    def _ask(self, function: Callable[..., Any], arguments: Arguments) -> Any:
        body = wire.request(function.__name__, arguments)
        self._code()
        return wire.result(self._connection.ask("POST", "/member/call", body, as_local=True))

    def _code(self) -> TeamCode:
        """Nothing said in another project leaves the machine, so the token is asked about first."""
        if self._admitted is None:
            membership = self._connection.membership()
            if not membership.covered and membership.space != GLOBAL:
                raise Forbidden(not_covered(membership))
            self._admitted = TeamCode(self.settings, self._folder, self._connection, membership)
        return self._admitted

    def _workspace(self) -> Workspace:
        with self._lock:
            self._opened = self._opened or operations.workspaces.open_full_workspace(
                bank_settings(self.settings), folder=self._folder
            )
            return self._opened

    def _bank(self) -> Workspace | None:
        try:
            bank = self._workspace()
        except StoreError as error:  # the team's memory does not depend on it
            log.warning(f"This checkout's bank was not searched. {error}")
            return None
        return bank if operations.bank.has_folders(bank) else None
