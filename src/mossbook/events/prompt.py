"""The few memories that go before a prompt."""

from contextlib import suppress

from mossbook.core import limits
from mossbook.core.errors import MossbookError, StoreError
from mossbook.core.event import PROMPT_TOKENS, TOO_SLOW, Event
from mossbook.core.workers import within
from mossbook.events.control import Given, note_injection
from mossbook.journal import usage
from mossbook.recall.context import find_context, pack
from mossbook.recall.search import Search
from mossbook.sessions import lifecycle
from mossbook.sessions.lifecycle import Caller
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import element, merged, wrapper
from mossbook.text.secrets import without_private
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.workspace import Workspace

MOST, BUDGET = 12, PROMPT_TOKENS
_END_CHARACTERS = 2_000
_OPENING_CHARACTERS = 400  # of a prompt that is not captured; its checkpoint keeps more
_SHARES, _NOTABLE = 3, 0.5


def found_for(workspace: Workspace, prompt: str, earlier: str = "") -> Search:
    prompt = without_private(prompt)  # as an earlier version sends it to a team's server
    # A long prompt is mostly pasted material, with the request before or after it.
    is_long = len(prompt) > 2 * _END_CHARACTERS
    asked = f"{prompt[:_END_CHARACTERS]}\n{prompt[-_END_CHARACTERS:]}" if is_long else prompt
    try:
        return within(
            workspace.settings.prompt_seconds,
            lambda: find_context(workspace, asked, {}, unasked=True, earlier=earlier),
        )
    except TimeoutError:
        raise MossbookError(TOO_SLOW) from None


def context_for(
    workspace: Workspace, caller: Caller, event: Event, found: Search, lines: list[str], seen: list[str]
) -> str:
    """`lines` are our own words to the agent. They come out of the same budget."""
    own, taken = wrapper([element("session", "\n".join(lines))] if lines else []), event.get("taken", {})
    budget = max(0, BUDGET - taken.get("tokens", 0) - estimate_tokens(own))
    known = [hit.memory.id for hit in found.hits() if workspace.is_given_anyway(hit.memory)]
    most = max(0, MOST - taken.get("memories", 0))
    context = pack(workspace, found, budget=budget, most=most, seen=[*seen, *known], cites=not seen)
    text = merged(context.text, own)
    if context.ids:
        given = [hit for hit in found.hits() if hit.memory.id in context.ids]
        # The query log would keep the prompt, which takes the same consent as capturing it.
        is_whole = sum(len(each["text"]) for each in event.get("messages", [])) <= 2 * _END_CHARACTERS
        usage.note_search(workspace, found.query.text if event["capture"] and is_whole else "", given)
        with suppress(StoreError), lifecycle.writing(workspace, best_effort=True) as ledger:
            # A timeline gives only a line of each.
            whole = [] if found.is_timeline else [each for each in context.ids if each not in found.glimpsed]
            lifecycle.keep(ledger, lifecycle.having_seen(lifecycle.active(ledger, caller), whole))
            width = limits.LOGGED_CHARACTERS if event["capture"] and is_whole else _OPENING_CHARACTERS
            asked = one_line(found.query.text, width)
            note_injection(
                ledger, event, context.text, context.ids, _reasons(found, context.ids, width), asked
            )
    return text


def _reasons(found: Search, ids: list[str], width: int) -> list[Given]:
    """One that no query matched came along, as a timeline or what may replace another does."""
    given = {each: Given(each) for each in ids}
    for match in found.matches:
        if (hit := match.hit).memory.id in given and (match.query or hit.memory.id in found.named):
            shares = sorted(hit.why.items(), key=lambda each: -each[1])[:_SHARES]
            why = {name: round(share, 1) for name, share in shares if share >= _NOTABLE}
            query = one_line(match.query or found.query.text, width)
            given[hit.memory.id] = Given(hit.memory.id, query, hit.strong, why)
    return list(given.values())
