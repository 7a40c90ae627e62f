"""Tools whose answer is partly the server's and partly the bank's. Each side is owed half of the room."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mossbook import operations
from mossbook.core import limits
from mossbook.core.errors import InvalidInput, MossbookError, NotFound
from mossbook.mcp import context_tool, memory_tools
from mossbook.mcp.render import brief, lines, listing
from mossbook.mcp.tool import Facts, PartlyAnswered, Reply, present
from mossbook.text import values
from mossbook.text.prompt_tags import CLOSING, OPENING, entries, inert, merged
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.workspace import Workspace

Arguments = dict[str, Any]
Ask = Callable[[Arguments], Reply]  # calls the same tool on the server


def query(bank: Workspace, ask: Ask, given: Arguments) -> str:
    limit = values.whole(given.get("limit", 10), "limit", 1, limits.TOOL_RESULTS)
    filters = present(given.get("filters"), "filters")
    if values.items(filters.get("type"), "type") == ["section"]:
        return memory_tools.query(bank, **given).text
    try:
        hits = operations.search.strong_hits(
            bank, given.get("search_text"), filters, max(1, limit // 2), of=limit
        )
    except (InvalidInput, NotFound):  # a space that only the server knows, or a mistake that it will name
        return ask(given).text
    if not hits:
        return lines(*hits.notices, ask(given).text)
    sections = lines(
        *hits.notices, "In this checkout's bank:", *(brief(hit.memory, bank.now()) for hit in hits)
    )
    if len(hits) == limit:  # there is room for one result, and a strong memory comes before a section
        text, facts = _beside(ask, given, sections)
        return text if (facts or _old_servers_query_facts(text)).matched else sections
    reply = _beside(ask, {**given, "limit": limit - len(hits)}, sections)
    return lines("In the team's memory:", reply.text, sections)


def retrieve_context(bank: Workspace, ask: Ask, given: Arguments) -> str:
    scope = values.text(given.get("scope", "all"), "scope").strip().lower()
    if scope not in ("all", "semantic"):
        return (context_tool.retrieve_context(bank, **given) if scope == "bank" else ask(given)).text
    budget = values.whole(given.get("budget", 1500), "budget", 0, limits.BUDGET_TOKENS)
    depth = values.whole(given.get("depth", 10), "depth", 1, limits.TOOL_RESULTS)
    asked = values.filled(given.get("query", ""), "query", limits.QUERY_CHARACTERS)
    gathered = operations.search.Gathered(bank, asked, scope)
    owed = gathered.fitted(budget // 2, depth // 2)
    left = {"budget": budget - owed.tokens, "depth": depth - len(owed.ids)}
    text, facts = _beside(ask, given | left, owed.text)
    facts = facts or _old_servers_context_facts(text)
    context = gathered.fitted(budget - facts.tokens, max(0, depth - facts.memories))
    if context.ids or context.omitted:
        text = text if facts.matched else facts.preface
        gathered.note_given(context)
    left_out = listing("Left out of the bank (see get_chunks)", context.omitted)
    return lines(*context.notices, merged(text, context.text), left_out)


def get_chunks(bank: Workspace, ask: Ask, given: Arguments) -> str:
    return _by_id(bank, ask, given, lambda ids: memory_tools.get_chunks(bank, ids))


def mark_relevant_chunks(bank: Workspace, ask: Ask, given: Arguments) -> str:
    session = given.get("session")
    return _by_id(bank, ask, given, lambda ids: memory_tools.mark_relevant_chunks(bank, ids, session))


BLENDED = {each.__name__: each for each in (query, retrieve_context, get_chunks, mark_relevant_chunks)}


def _by_id(bank: Workspace, ask: Ask, given: Arguments, answer: Callable[[list[Any]], str]) -> str:
    ids = values.items(given.get("ids"), "ids")
    own = [each for each in ids if _is_section(bank, each)]
    others = [each for each in ids if each not in own]
    if not own:
        return ask(given).text
    sections = answer(own)
    try:
        return f"{sections}\n\n{ask({**given, 'ids': others}).text}" if others else sections
    except MossbookError as error:  # as when some of the ids in one store are unknown
        return f"{sections}\n\n{inert(str(error))}"


def _is_section(bank: Workspace, given: object) -> bool:
    with suppress(NotFound, InvalidInput):
        return bool(operations.memories.get(bank, given))
    return False


def _beside(ask: Ask, given: Arguments, sections: str) -> Reply:
    """When the server fails, so does the call, but the bank's part is not withheld."""
    try:
        return ask(given)
    except MossbookError as error:
        raise PartlyAnswered(lines(inert(str(error)), sections)) from None


# A server of version 0.1 sends no facts, so they are read from its wording.


def _old_servers_query_facts(text: str) -> Facts:
    return Facts(matched="Nothing matches" not in text.partition("\nmem_")[0])


def _old_servers_context_facts(text: str) -> Facts:
    if CLOSING not in text:
        preface, count = re.subn(r"(?m)^Nothing relevant is stored.*", "", text)
        return Facts(matched=not count, preface=preface.strip())
    wrapped = text[text.find(OPENING) : text.rfind(CLOSING)] + CLOSING
    memories = wrapped.count("\n<memory ") + len(entries(wrapped))
    return Facts(matched=True, memories=memories, tokens=estimate_tokens(wrapped))
