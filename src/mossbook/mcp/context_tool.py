"""`retrieve_context`: one call for what memory holds on a task."""

from mossbook.book import book_on
from mossbook.core import limits
from mossbook.mcp.memory_tools import in_session
from mossbook.mcp.rendering import lines, listing
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

_CATEGORIES = {
    "all": (),
    "episodic": ("episodic",),
    "semantic": ("semantic", "factual"),
    "procedural": ("procedural",),
}


def retrieve_context(
    workspace: Workspace,
    query: str = "",
    scope: object = "all",
    depth: object = 10,
    budget: object = 1500,
    session: object = None,
) -> str:
    categories = _CATEGORIES[values.choice(scope, "scope", tuple(_CATEGORIES))]
    context = book_on(in_session(workspace, session)).context(
        values.filled(query, "query", limits.QUERY_CHARACTERS),
        values.whole(budget, "budget", 0, limits.BUDGET_TOKENS),
        limit=values.whole(depth, "depth", 1, 100),
        category=categories,
    )
    nothing = None if context.omitted else "Nothing relevant is stored. `query` lists weaker matches."
    return lines(
        *context.notices, context.text or nothing, listing("Left out (see get_chunks)", context.omitted)
    )
