"""Tools whose answer is partly the server's and partly the bank's. Each side is owed half of the room."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput, MossbookError, NotFound
from mossbook.journal import history, usage
from mossbook.mcp import context_tool, memory_tools
from mossbook.mcp.render import brief, lines, listing
from mossbook.mcp.tool import present
from mossbook.recall.context import find_context, pack
from mossbook.recall.search import Options, search
from mossbook.team.local_bank import used_by, with_sections
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

Arguments = dict[str, Any]
Ask = Callable[[Arguments], str]  # calls the same tool on the server

_WITH_SECTIONS: dict[str, Arguments] = {"all": {}, "semantic": {"category": ("semantic", "factual")}}
_NOTHING = re.compile(r"^Nothing relevant is stored.*", re.MULTILINE)


def query(bank: Workspace, ask: Ask, given: Arguments) -> str:
    limit = values.whole(given.get("limit", 10), "limit", 1, limits.TOOL_RESULTS)
    filters = present(given.get("filters"), "filters")
    if values.items(filters.get("type"), "type") == ["section"]:
        return memory_tools.query(bank, **given)
    try:
        found = search(bank, given.get("search_text"), filters, Options(limit=limit))
    except (InvalidInput, NotFound):  # a space that only the server knows, or a mistake that it will name
        return ask(given)
    hits = [hit for hit in found.hits() if hit.strong][: max(1, limit // 2)]
    if not hits:
        return lines(*found.notices, ask(given))
    usage.note_search(bank, found.query.text, hits)
    sections = lines(
        *found.notices, "In this checkout's bank:", *(brief(hit.memory, bank.now()) for hit in hits)
    )
    if len(hits) == limit:
        return _instead(ask, given, sections)
    return lines(
        "In the team's memory:", _beside(ask, {**given, "limit": limit - len(hits)}, sections), sections
    )


def retrieve_context(bank: Workspace, ask: Ask, given: Arguments) -> str:
    scope = values.text(given.get("scope", "all"), "scope").strip().lower()
    if scope not in _WITH_SECTIONS:
        return context_tool.retrieve_context(bank, **given) if scope == "bank" else ask(given)
    budget = values.whole(given.get("budget", 1500), "budget", 0, limits.BUDGET_TOKENS)
    depth = values.whole(given.get("depth", 10), "depth", 1, limits.TOOL_RESULTS)
    asked = values.filled(given.get("query", ""), "query", limits.QUERY_CHARACTERS)
    found = find_context(bank, asked, _WITH_SECTIONS[scope])
    owed = pack(bank, found, budget=budget // 2, most=depth // 2)
    reply = _beside(ask, {**given, "budget": budget - owed.tokens, "depth": depth - len(owed.ids)}, owed.text)
    tokens, memories = used_by(reply)
    context = pack(bank, found, budget=budget - tokens, most=max(0, depth - memories))
    if context.ids or context.omitted:
        reply = reply if memories else _NOTHING.sub("", reply).strip()
        usage.note_search(bank, found.query.text, [h for h in found.hits() if h.memory.id in context.ids])
    left_out = listing("Left out of the bank (see get_chunks)", context.omitted)
    return lines(*context.notices, with_sections(reply, context.text), left_out)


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
        return ask(given)
    sections = answer(own)
    try:
        return f"{sections}\n\n{ask({**given, 'ids': others})}" if others else sections
    except MossbookError as error:  # as when some of the ids in one store are unknown
        return f"{sections}\n\n{error}"


def _is_section(bank: Workspace, given: object) -> bool:
    with suppress(NotFound, InvalidInput):
        return bool(history.get(bank, given))
    return False


def _instead(ask: Ask, given: Arguments, sections: str) -> str:
    """There is room for one result. A strong memory comes before a section."""
    reply = _beside(ask, given, sections)
    return sections if "Nothing matches" in reply.partition("\nmem_")[0] else reply


def _beside(ask: Ask, given: Arguments, sections: str) -> str:
    """When the server fails, so does the call, but the bank's part is not withheld."""
    try:
        return ask(given)
    except MossbookError as error:
        raise MossbookError(lines(str(error), sections)) from None
