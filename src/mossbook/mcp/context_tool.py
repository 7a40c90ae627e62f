"""`retrieve_context`: one call for what memory holds on a task."""

from typing import Any

from mossbook.book import book_on
from mossbook.core import limits
from mossbook.mcp.knowledge_scopes import SCOPES, owner_line
from mossbook.mcp.memory_tools import in_session
from mossbook.mcp.rendering import lines, listing
from mossbook.mcp.session_tools import resumed
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

_FILTERS: dict[str, dict[str, Any]] = {"all": {}, "bank": {"type": "section"}}


def retrieve_context(
    workspace: Workspace,
    query: str = "",
    scope: object = "all",
    depth: object = 10,
    budget: object = 1500,
    session: object = None,
) -> str:
    chosen = values.choice(scope, "scope", (*_FILTERS, *SCOPES, "session"))
    tokens = values.whole(budget, "budget", 0, limits.BUDGET_TOKENS)
    workspace = in_session(workspace, session)
    if chosen == "session" or (chosen == "all" and query == ""):
        return resumed(workspace, query, tokens)
    most = values.whole(depth, "depth", 1, limits.TOOL_RESULTS)
    check = values.text if chosen == "episodic" else values.filled  # with no theme, the latest decisions
    asked = check(query, "query", limits.QUERY_CHARACTERS)
    if chosen in SCOPES:
        context, owner = SCOPES[chosen](workspace, asked, most, tokens), owner_line(workspace, chosen)
    else:
        context, owner = book_on(workspace).context(asked, tokens, limit=most, **_FILTERS[chosen]), None
    nothing = None if context.omitted else "Nothing relevant is stored. `query` lists weaker matches."
    left_out = listing("Left out (see get_chunks)", context.omitted)
    return lines(*context.notices, owner, context.text or nothing, left_out)
