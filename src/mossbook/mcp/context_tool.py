"""`retrieve_context`: one call for what memory holds on a task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any

from mossbook.book import book_on
from mossbook.core import limits
from mossbook.core.memory import Memory
from mossbook.journal import usage
from mossbook.knowledge import graph, skills
from mossbook.knowledge.decisions import decisions
from mossbook.knowledge.owners import owners
from mossbook.knowledge.terms import lexicon_of
from mossbook.mcp.memory_tools import in_session
from mossbook.mcp.render import lines, listing
from mossbook.mcp.session_tools import resumed
from mossbook.mcp.tool import (
    SessionHandle,
    Tools,
    integer,
    string,
)
from mossbook.recall.context import find_context
from mossbook.recall.excerpts import best_passage
from mossbook.recall.filters import INJECTABLE
from mossbook.recall.packer import Packer
from mossbook.recall.results import Context, Hit
from mossbook.text import values
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import element, inert, wrapper
from mossbook.text.secrets import redact
from mossbook.text.token_budget import estimate_tokens, fit_tokens
from mossbook.workspace.workspace import Workspace

_GRAPH_SHARE = 4  # it may take this part of the budget
_TERMS_DRAWN = 3
_EDGES_OF_A_TERM = 8

_FILTERS: dict[str, dict[str, Any]] = {"all": {}, "bank": {"type": "section"}}

_SCOPE_NAMES = ("all", "episodic", "semantic", "procedural", "bank", "session")

TOOLS = Tools()


def owner_line(workspace: Workspace, scope: str) -> str | None:
    owner = owners(workspace).get(scope)
    return owner and f"The owner of the {scope} store is {inert(one_line(owner, 80))}."


def episodic(workspace: Workspace, query: str, depth: int, budget: int) -> Context:
    """The last decisions on a theme in time order, and other episodes if there are too few."""
    found = decisions(workspace, query, limit=depth)
    usable = [each.memory for each in found if each.memory.epistemic != "deprecated"]
    packer = Packer(budget, workspace)
    for memory, text in _latest_that_fit(packer, usable):
        packer.add(memory, text)
    omitted = [each.id for each in usable if each.id not in packer.ids]
    given = [Hit(each, 0.0, True) for each in usable if each.id in packer.ids]
    if query.strip() and len(usable) < depth:
        kinds = [each for each in INJECTABLE["type"] if each != "decision"]
        others = find_context(workspace, query, {"category": "episodic", "type": kinds})
        for match in others.matches[: depth - len(usable)]:
            if packer.add(match.hit.memory, best_passage(others.query, match)):
                given.append(match.hit)
            else:
                omitted.append(match.hit.memory.id)
    usage.note_search(workspace, redact(query)[0].strip(), given)
    return Context(packer.text, estimate_tokens(packer.text), packer.ids, omitted, found.notices)


def _latest_that_fit(packer: Packer, memories: Sequence[Memory]) -> list[tuple[Memory, str]]:
    chosen, room = [], packer.room
    for memory in reversed(memories):
        texts = (memory.content, memory.summary)
        if text := next((each for each in texts if packer.cost(memory, each) <= room), None):
            chosen.append((memory, text))
            room -= packer.cost(memory, text)
    return chosen[::-1]


def semantic(workspace: Workspace, query: str, depth: int, budget: int) -> Context:
    """What matches, and then the edges of the terms that the query names."""
    drawn = _drawn(workspace, query, budget // _GRAPH_SHARE)
    room = budget - estimate_tokens(f"\n{drawn}") if drawn else budget
    context = book_on(workspace).context(query, room, limit=depth, category=("semantic", "factual"))
    return replace(context, text="\n".join(filter(None, (context.text, drawn))))


def _drawn(workspace: Workspace, query: str, budget: int) -> str:
    with workspace.reading() as (reader, spaces):
        terms = lexicon_of(workspace, reader, spaces).agreed(query)[:_TERMS_DRAWN]
    paths = [path for one, other in pairwise(terms) for path in graph.paths(workspace, one.id, other.id, 1)]
    around = [graph.neighbours(workspace, each.id, 1, _EDGES_OF_A_TERM) for each in terms]
    lines = dict.fromkeys(line for each in paths + around for line in _edge_lines(each))
    room = budget - estimate_tokens(wrapper([element("memory", "", {"type": "graph"})]))
    text = fit_tokens(inert("\n".join(lines)), room)
    return wrapper([element("memory", text, {"type": "graph"})]) if text else ""


def _edge_lines(found: graph.Graph) -> Iterator[str]:
    """A memory that is no term is given by its id, since it may be one that is never injected."""
    labels = {each.id: each.label if each.memory.type == "term" else each.id for each in found.nodes}
    for edge in found.edges:
        reason = f" ({one_line(edge.reason, 120)})" if edge.reason else ""
        yield f"{labels[edge.source]} -{edge.relation or 'related'}-> {labels[edge.target]}{reason}"


def procedural(workspace: Workspace, query: str, depth: int, budget: int) -> Context:
    context = book_on(workspace).context(query, budget, limit=depth, category="procedural")
    records = [
        f"{each.memory.id} has succeeded {each.successes:,} and failed {each.failures:,} times."
        for each in (skills.all_skills(workspace) if context.ids else [])
        if each.memory.id in context.ids and each.successes + each.failures
    ]
    return replace(context, notices=context.notices + records)


SCOPES = {"episodic": episodic, "semantic": semantic, "procedural": procedural}


@TOOLS.add(
    "What memory holds on a task, in one call: strong matches, cited, within a budget.",
    read_only=True,
    always_load=True,
)
def retrieve_context(
    workspace: Workspace,
    query: Annotated[str, string("Without one, your saved task")] = "",
    scope: Annotated[
        object, string("Default all. episodic: the latest decisions, in order", _SCOPE_NAMES)
    ] = "all",
    depth: Annotated[object, integer("Most memories; default 10")] = 10,
    budget: Annotated[object, integer("Tokens; default 1500")] = 1500,
    session: SessionHandle = None,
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
