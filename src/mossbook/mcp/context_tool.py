"""`retrieve_context`: one call for what memory holds on a task."""

from typing import TYPE_CHECKING, Annotated

from mossbook import operations
from mossbook.core import limits
from mossbook.core.ids import short_id
from mossbook.mcp.render import lines, listing
from mossbook.mcp.session_tools import resumed
from mossbook.mcp.tool import Facts, Reply, SessionHandle, Tools, integer, string
from mossbook.text import values
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import inert

if TYPE_CHECKING:
    from mossbook.workspace.workspace import Workspace

_SCOPES = ("all", "episodic", "semantic", "procedural", "bank", "session", "timeline", "profile")
_NOTHING = "Nothing relevant is stored. `query` lists weaker matches."  # a 0.1 relay matches its opening

TOOLS = Tools()


@TOOLS.add(
    "What memory holds on a task, in one call: strong matches, cited, within a budget.",
    read_only=True,
    always_load=True,
)
def retrieve_context(
    workspace: "Workspace",
    query: Annotated[str, string("Without one, your saved task")] = "",
    scope: Annotated[
        object,
        string("Default all. episodic: the latest decisions, in order. timeline: the work done", _SCOPES),
    ] = "all",
    depth: Annotated[object, integer("Most memories; default 10")] = 10,
    budget: Annotated[object, integer("Tokens; default 1500")] = 1500,
    session: SessionHandle = None,
) -> Reply:
    chosen = values.choice(scope, "scope", _SCOPES)
    tokens = values.whole(budget, "budget", 0, limits.BUDGET_TOKENS)
    workspace = operations.memories.in_session(workspace, session)
    if chosen == "session" or (chosen == "all" and query == ""):
        return Reply(resumed(workspace, query, tokens))
    most = values.whole(depth, "depth", 1, limits.TOOL_RESULTS)
    context, owner = operations.search.retrieve(workspace, query, chosen, budget=tokens, limit=most)
    preface = lines(
        *context.notices, owner and f"The owner of the {chosen} store is {inert(one_line(owner, 80))}."
    )
    matched = bool(context.text or context.omitted)
    elsewhere = "" if matched else operations.search.passed_over(workspace, query)
    preface = lines(preface, elsewhere and f"{elsewhere} get_chunks reads them.")
    left_out = listing("Left out (see get_chunks)", map(short_id, context.omitted))
    return Reply(
        lines(preface, context.text if matched or elsewhere else _NOTHING, left_out),
        Facts(matched=matched, memories=len(context.ids), tokens=context.tokens, preface=preface),
    )
