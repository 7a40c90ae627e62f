"""The few memories that go before a prompt."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from mossbook.core.errors import MossbookError, StoreError
from mossbook.core.event import TOO_SLOW, Event
from mossbook.events.control import note_injection
from mossbook.journal import usage
from mossbook.recall.context import find_context, pack
from mossbook.recall.search import Search
from mossbook.sessions import lifecycle
from mossbook.sessions.lifecycle import Caller
from mossbook.text.secrets import without_private
from mossbook.workspace.workspace import Workspace

Result = TypeVar("Result")

MOST, BUDGET = 3, 400
_END_CHARACTERS = 2_000


def found_for(workspace: Workspace, prompt: str) -> Search:
    prompt = without_private(prompt)  # as an earlier version sends it to a team's server
    # A long prompt is mostly pasted material, with the request before or after it.
    is_long = len(prompt) > 2 * _END_CHARACTERS
    asked = f"{prompt[:_END_CHARACTERS]}\n{prompt[-_END_CHARACTERS:]}" if is_long else prompt
    return _within(
        workspace.settings.prompt_seconds, lambda: find_context(workspace, asked, {}, catch_up_seconds=0)
    )


def context_for(workspace: Workspace, caller: Caller, event: Event, prompt: str, seen: list[str]) -> str:
    found, taken = found_for(workspace, prompt), event.get("taken", {})
    budget, most = max(0, BUDGET - taken.get("tokens", 0)), max(0, MOST - taken.get("memories", 0))
    context = pack(workspace, found, budget=budget, most=most, seen=seen)
    if context.ids:
        given = [hit for hit in found.hits() if hit.memory.id in context.ids]
        # The query log would keep the prompt, which takes the same consent as capturing it.
        is_loggable = event["capture"] and len(prompt) <= 2 * _END_CHARACTERS
        usage.note_search(workspace, found.query.text if is_loggable else "", given)
        with suppress(StoreError), lifecycle.writing(workspace, best_effort=True) as ledger:
            lifecycle.keep(ledger, lifecycle.having_seen(lifecycle.active(ledger, caller), context.ids))
            note_injection(ledger, event, context.text, context.ids)
    return context.text


def _within(seconds: float, work: Callable[[], Result]) -> Result:
    """The work may be left behind, so it is not given to an executor, which would hold the process open."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again in the thread that waits
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise MossbookError(TOO_SLOW) from None
