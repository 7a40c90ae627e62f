"""`retrieve_context`: one call for what memory holds on a task."""

from typing import Any

from mossbook.book import book_on
from mossbook.core import limits
from mossbook.mcp.memory_tools import in_session
from mossbook.mcp.rendering import lines, listing
from mossbook.mcp.session_tools import resumed
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

_FILTERS: dict[str, dict[str, Any]] = {
    "all": {},
    "episodic": {"category": "episodic"},
    "semantic": {"category": ("semantic", "factual")},
    "procedural": {"category": "procedural"},
    "bank": {"type": "section"},
}


def retrieve_context(
    workspace: Workspace,
    query: str = "",
    scope: object = "all",
    depth: object = 10,
    budget: object = 1500,
    session: object = None,
) -> str:
    chosen = values.choice(scope, "scope", (*_FILTERS, "session"))
    tokens = values.whole(budget, "budget", 0, limits.BUDGET_TOKENS)
    workspace = in_session(workspace, session)
    if chosen == "session":
        return resumed(workspace, query, tokens)
    context = book_on(workspace).context(
        values.filled(query, "query", limits.QUERY_CHARACTERS),
        tokens,
        limit=values.whole(depth, "depth", 1, 100),
        **_FILTERS[chosen],
    )
    nothing = None if context.omitted else "Nothing relevant is stored. `query` lists weaker matches."
    return lines(
        *context.notices, context.text or nothing, listing("Left out (see get_chunks)", context.omitted)
    )
