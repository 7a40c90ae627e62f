"""The tools of an agent that plans by itself. They count no use, which would skew what it reads."""

from typing import TYPE_CHECKING, Annotated

from mossbook import operations
from mossbook.core import limits
from mossbook.core.errors import NotFound
from mossbook.core.memory import Memory
from mossbook.mcp.garden_tools import PlanText, filed
from mossbook.mcp.render import brief, full, inert_lines, lines, listing, moment
from mossbook.mcp.tool import Ids, ToolFilters, Tools, boolean, integer, present, string
from mossbook.text import values
from mossbook.text.display import counted, one_line
from mossbook.text.prompt_tags import inert

if TYPE_CHECKING:
    from mossbook.workspace.workspace import Workspace

TOOLS = Tools()


@TOOLS.add("Search memory. Returns summaries with tags, version, priority and use.", read_only=True)
def search_memories(
    workspace: "Workspace",
    query: Annotated[str, string("A question or topic. Empty lists the newest")] = "",
    filters: ToolFilters = None,
    limit: Annotated[object, integer("Default 20, at most 100")] = 20,
    reranking: Annotated[
        object, boolean("Reorder the best with a cross-encoder: slower, and a little better")
    ] = False,
) -> str:
    most, reranks = values.whole(limit, "limit", 1, limits.TOOL_RESULTS), values.flag(reranking, "reranking")
    found = operations.garden.search_for_planning(
        workspace, query, present(filters, "filters"), most, reranks=reranks
    )
    memories, now = found.memories, workspace.now()
    return inert_lines(
        *found.notices,
        f"{counted(len(memories), 'memory')}, in the index {workspace.spaces().current_name!r}.",
        *(
            lines(brief(each, now), listing("  tags", each.tags), f"  {_dynamics(workspace, each)}")
            for each in memories
        ),
    )


@TOOLS.add("Read memories in full, with their links and dynamics.", read_only=True)
def get_memories(workspace: "Workspace", ids: Ids) -> str:
    found = operations.garden.read_for_planning(workspace, values.items(ids, "ids", limits.TOOL_RESULTS))
    failures = list(map(inert, found.failures))
    if not found.memories:
        raise NotFound(lines(*failures) or "ids is empty. Give ids from search_memories.")
    now, url = workspace.now(), workspace.settings.base_url
    shown = [
        lines(full(each, now, found.backlinks[each.id], url), _dynamics(workspace, each))
        for each in found.memories
    ]
    return "\n\n".join(shown + failures)


def _dynamics(workspace: "Workspace", memory: Memory) -> str:
    value = operations.garden.priority(memory, workspace.now())
    band = operations.garden.band(value)
    return (
        f"version {memory.version}, priority {value:.2f} ({band}), {memory.stability}, "
        f"createdAt {moment(memory.created_at, workspace.zone)}, accessCount {memory.access_count}, "
        f"sleepCycles {memory.sleep_cycles}"
    )


@TOOLS.add("Find duplicates, contradictions and clusters in a text, and against the store.", read_only=True)
def analyze_text(workspace: "Workspace", text: Annotated[object, string("At most 100 sentences")]) -> str:
    analysis = operations.garden.analyse_text(workspace, text)
    groups = {
        "Duplicates": analysis.duplicates,
        "Contradictions": analysis.contradictions,
        "Clusters": analysis.clusters,
    }
    parts = [f"{counted(analysis.statements, 'statement')}, compared with each other and with the store."]
    for title, found in groups.items():
        parts.append(f"{title}: {len(found)}")
        parts += ("- " + " | ".join(one_line(each, 200) for each in group) for group in found)
    return inert_lines(*parts, *analysis.notices)


@TOOLS.add("File your plan for the person to approve. No memory changes until they do.")
def propose(workspace: "Workspace", plan: PlanText) -> str:
    """Whatever the settings allow other agents, this set changes no memory."""
    return filed(operations.garden.file_plan(workspace, plan))
