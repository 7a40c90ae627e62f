"""The tools of an agent that plans by itself. They count no use, which would skew what it reads."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated

from mossbook.core import limits
from mossbook.core.errors import InvalidInput, ModelError, NotFound
from mossbook.core.memory import Memory
from mossbook.garden.compare.analysis import analyse_text
from mossbook.garden.compare.pairs import ready
from mossbook.garden.inbox import proposals
from mossbook.garden.planners.priority import band, priority
from mossbook.journal import history
from mossbook.mcp.garden_tools import PlanText, filed
from mossbook.mcp.render import brief, full, lines, listing, moment
from mossbook.mcp.tool import (
    Ids,
    ToolFilters,
    Tools,
    boolean,
    integer,
    present,
    string,
)
from mossbook.recall.rank.rescore import RERANKED, rerank
from mossbook.recall.search import Options, Search, search
from mossbook.text import values
from mossbook.text.display import counted, one_line
from mossbook.workspace.models import Models
from mossbook.workspace.settings import Settings
from mossbook.workspace.workspace import Workspace

TOOLS = Tools()


@TOOLS.add("Search memory. Returns summaries with tags, version, priority and use.", read_only=True)
def search_memories(
    workspace: Workspace,
    query: Annotated[str, string("A question or topic. Empty lists the newest")] = "",
    filters: ToolFilters = None,
    limit: Annotated[object, integer("Default 20, at most 100")] = 20,
    reranking: Annotated[
        object, boolean("Reorder the best with a cross-encoder: slower, and a little better")
    ] = False,
) -> str:
    most, reranks = values.whole(limit, "limit", 1, limits.TOOL_RESULTS), values.flag(reranking, "reranking")
    found = search(
        workspace, query, present(filters, "filters"), Options(limit=max(most, RERANKED * reranks))
    )
    if reranks and found.query.text and not workspace.settings.reranker:
        _rerank(workspace, found)
    memories, now = [hit.memory for hit in found.hits()[:most]], workspace.now()
    return lines(
        *found.notices,
        f"{counted(len(memories), 'memory')}, in the index {workspace.spaces().current_name!r}.",
        *(
            lines(brief(each, now), listing("  tags", each.tags), f"  {_dynamics(workspace, each)}")
            for each in memories
        ),
    )


@lru_cache(maxsize=1)
def _with_reranker(settings: Settings) -> Models:
    return Models(replace(settings, reranker="default"), may_download=False)


def _rerank(workspace: Workspace, found: Search) -> None:
    try:
        if reranker := ready(workspace, _with_reranker(workspace.settings).reranker):
            found.matches = rerank(reranker, found.query, found.matches)
    except ModelError as error:
        found.notices.append(f"The results were not reranked. {error}")


@TOOLS.add("Read memories in full, with their links and dynamics.", read_only=True)
def get_memories(workspace: Workspace, ids: Ids) -> str:
    found: dict[str, Memory] = {}
    failures = []
    for each in values.items(ids, "ids", limits.TOOL_RESULTS):
        try:
            memory = history.get(workspace, each)
        except (NotFound, InvalidInput) as error:
            failures.append(str(error))
        else:
            found[memory.id] = memory
    if not found:
        raise NotFound(lines(*failures) or "ids is empty. Give ids from search_memories.")
    backlinks, now, url = (
        history.backlinks(workspace, list(found)),
        workspace.now(),
        workspace.settings.base_url,
    )
    shown = [
        lines(full(each, now, backlinks[each.id], url), _dynamics(workspace, each)) for each in found.values()
    ]
    return "\n\n".join(shown + failures)


def _dynamics(workspace: Workspace, memory: Memory) -> str:
    value = priority(memory, workspace.now())
    return (
        f"version {memory.version}, priority {value:.2f} ({band(value)}), {memory.stability}, "
        f"createdAt {moment(memory.created_at, workspace.zone)}, accessCount {memory.access_count}, "
        f"sleepCycles {memory.sleep_cycles}"
    )


@TOOLS.add("Find duplicates, contradictions and clusters in a text, and against the store.", read_only=True)
def analyze_text(workspace: Workspace, text: Annotated[object, string("At most 100 sentences")]) -> str:
    analysis = analyse_text(workspace, text)
    groups = {
        "Duplicates": analysis.duplicates,
        "Contradictions": analysis.contradictions,
        "Clusters": analysis.clusters,
    }
    parts = [f"{counted(analysis.statements, 'statement')}, compared with each other and with the store."]
    for title, found in groups.items():
        parts.append(f"{title}: {len(found)}")
        parts += ("- " + " | ".join(one_line(each, 200) for each in group) for group in found)
    return lines(*parts, *analysis.notices)


@TOOLS.add("File your plan for the person to approve. No memory changes until they do.")
def propose(workspace: Workspace, plan: PlanText) -> str:
    """Whatever the settings allow other agents, this set changes no memory."""
    return filed(proposals.file_plan(workspace, plan))
