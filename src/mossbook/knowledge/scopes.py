"""What the episodic, semantic and procedural stores give a prompt, beyond plain matches."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from mossbook.core.memory import Memory
from mossbook.journal import usage
from mossbook.knowledge import graph, skills
from mossbook.knowledge.decisions import decisions
from mossbook.knowledge.terms import lexicon_of
from mossbook.recall.context import find_context
from mossbook.recall.excerpts import best_passage
from mossbook.recall.filters import INJECTABLE
from mossbook.recall.packer import Packer
from mossbook.recall.results import Context, Hit
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import element, inert, wrapper
from mossbook.text.secrets import redact
from mossbook.text.token_budget import estimate_tokens, fit_tokens
from mossbook.workspace.workspace import Workspace

_TERMS_DRAWN = 3
_EDGES_OF_A_TERM = 8


def episodes(workspace: Workspace, query: str, depth: int, budget: int) -> Context:
    """The last decisions on a theme in time order, and other episodes if there are too few."""
    found = decisions(workspace, query, limit=depth)
    usable = [each.memory for each in found if each.memory.epistemic != "deprecated"]
    packer = Packer(budget, workspace)
    packer.cautions.newer_first(usable)  # a log keeps the order of time, and only marks
    for memory, text in _latest_that_fit(packer, usable):
        packer.add(memory, text)
    omitted = [each.id for each in usable if each.id not in packer.ids]
    given = [Hit(each, 0.0, True) for each in usable if each.id in packer.ids]
    if query.strip() and len(usable) < depth:
        kinds = [each for each in INJECTABLE["type"] if each != "decision"]
        others = find_context(workspace, query, {"category": "episodic", "type": kinds})
        packer.cautions.newer_first(match.hit.memory for match in others.matches[: depth - len(usable)])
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


def drawn_graph(workspace: Workspace, query: str, budget: int) -> str:
    """The edges of the terms that the query names, ready for a prompt."""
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


def track_records(workspace: Workspace, ids: Sequence[str]) -> list[str]:
    """How the skills among these memories have fared."""
    return [
        f"{each.memory.id} has succeeded {each.successes:,} and failed {each.failures:,} times."
        for each in (skills.all_skills(workspace) if ids else [])
        if each.memory.id in ids and each.successes + each.failures
    ]
