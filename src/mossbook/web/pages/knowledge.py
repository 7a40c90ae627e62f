"""The graph and its glossary, the decision timeline, and the skills."""

import math
import textwrap
import unicodedata
from dataclasses import dataclass

from mossbook import operations
from mossbook.core.errors import InvalidInput, NotFound
from mossbook.operations.knowledge import MENTIONS, Graph, GraphEdge, GraphNode
from mossbook.web.pages.request import Done, Paged, PageRequest, Shown, form, page, paged, show

Branch = tuple[GraphNode, list[GraphNode]]  # a neighbour of the centre, and its own
Parents = dict[str, tuple[str, GraphEdge]]

_ROW, _INDENT = 54, 28
_MARGIN = 34
_NEAR, _BULGE = 115, 100  # how far a neighbour is from the centre, and how much further at mid-height
_LABEL, _LABEL_CHARACTERS, _CENTRE_CHARACTERS = 200, 26, 18
_STEM = 35  # from the end of a neighbour's label to its own neighbours

_NODES = {1: 18, 2: 30}  # drawn at each depth
_TERMS, _DECISIONS, _SKILLS = 60, 25, 20  # to a page
_ON_A_THEME = 100  # the best matches


@dataclass(frozen=True, slots=True)
class Spot:
    node: GraphNode
    x: float
    y: float
    side: int  # -1 on the left, 1 on the right
    lines: list[str]
    caption: str  # how it is tied to the node that it hangs from


@dataclass(frozen=True, slots=True)
class Stroke:
    path: str
    edge: GraphEdge
    is_branch: bool  # as opposed to a tie across branches


@dataclass(frozen=True, slots=True)
class Drawing:
    """The centre is at the origin."""

    box: str
    centre: list[str]
    spots: list[Spot]
    strokes: list[Stroke]


def draw(graph: Graph) -> Drawing:
    parents = _parents(graph)
    sides = _balanced(_branches(graph, parents))
    is_deep = any(twigs for held in sides.values() for _, twigs in held)
    height = _ROW * max(2, *map(_rows, sides.values()))
    spots = {}
    for side, held in sides.items():
        top = -_ROW * _rows(held) / 2
        for node, twigs in held:
            middle = top + _ROW * max(1, len(twigs)) / 2
            x = _NEAR + (0 if is_deep else _BULGE * math.cos(math.pi * middle / height))
            spots[node.id] = _spot(node, x, middle, side, parents[node.id][1])
            for index, twig in enumerate(twigs):
                row = top + _ROW * (index + 0.5)
                spots[twig.id] = _spot(twig, x + _LABEL + _STEM, row, side, parents[twig.id][1])
            top += _ROW * max(1, len(twigs))
    reach = _NEAR + _LABEL + (_STEM + _LABEL if is_deep else _BULGE + _MARGIN)
    box = f"{-reach} {-height / 2 - _MARGIN} {2 * reach} {height + 2 * _MARGIN}"
    strokes = _stems(spots, parents) + _ties_across(graph, spots)
    return Drawing(box, _wrapped(graph.nodes[0].label, _CENTRE_CHARACTERS), list(spots.values()), strokes)


def draw_narrow(graph: Graph) -> Drawing:
    """For a phone: everything hangs below the centre."""
    parents = _parents(graph)
    hanging = [each for node, twigs in _branches(graph, parents) for each in (node, *twigs)]
    spots, strokes = {}, []
    for index, node in enumerate(hanging, 1):
        parent, edge = parents[node.id]
        spot = spots[node.id] = _spot(node, _INDENT * (node.distance - 2), _ROW * index + 12, 1, edge)
        x, y = spot.x - _INDENT, spots[parent].y if parent in spots else 0
        strokes.append(Stroke(f"M{x} {y}V{spot.y - 20}Q{x} {spot.y} {spot.x} {spot.y}", edge, is_branch=True))
    box = f"-92 -44 330 {_ROW * len(hanging) + 90}"
    return Drawing(box, _wrapped(graph.nodes[0].label, _CENTRE_CHARACTERS), list(spots.values()), strokes)


def _branches(graph: Graph, parents: Parents) -> list[Branch]:
    def hanging_from(parent: GraphNode) -> list[GraphNode]:
        return [each for each in graph.nodes if each.id in parents and parents[each.id][0] == parent.id]

    return [(node, hanging_from(node)) for node in hanging_from(graph.nodes[0])]


def _parents(graph: Graph) -> Parents:
    """For each node, the one nearer the centre that it hangs from."""
    distances = {node.id: node.distance for node in graph.nodes}
    parents: Parents = {}
    for edge in graph.edges:
        near, far = sorted((edge.source, edge.target), key=distances.__getitem__)
        if distances[near] < distances[far]:
            parents.setdefault(far, (near, edge))
    return parents


def _balanced(branches: list[Branch]) -> dict[int, list[Branch]]:
    sides: dict[int, list[Branch]] = {1: [], -1: []}
    for branch in branches:
        min(sides.values(), key=_rows).append(branch)
    return sides


def _rows(branches: list[Branch]) -> int:
    return sum(max(1, len(twigs)) for _, twigs in branches)


def _spot(node: GraphNode, x: float, y: float, side: int, edge: GraphEdge) -> Spot:
    relation = (edge.relation or "related").replace("_", " ")[:_LABEL_CHARACTERS]
    arrow = "→" if (edge.target == node.id) == (side > 0) else "←"
    caption = "" if edge.relation == MENTIONS else " ".join((arrow, relation)[::side])
    return Spot(node, round(side * x, 1), round(y, 1), side, _wrapped(node.label, _LABEL_CHARACTERS), caption)


def _wrapped(label: str, width: int) -> list[str]:
    columns = width // 2 if _is_wide(label) else width
    return textwrap.wrap(label, columns, max_lines=2, placeholder="…") or ["…"]


def _is_wide(text: str) -> bool:
    return any(unicodedata.east_asian_width(each) in "WF" for each in text)


def _stems(spots: dict[str, Spot], parents: Parents) -> list[Stroke]:
    strokes = []
    for spot in spots.values():
        parent, edge = parents[spot.node.id]
        x, y = (_end_of_label(spots[parent]), spots[parent].y) if parent in spots else (0, 0)
        bend = (x + spot.x) / 2
        path = f"M{x} {y}C{bend} {y} {bend} {spot.y} {spot.x} {spot.y}"
        strokes.append(Stroke(path, edge, is_branch=True))
    return strokes


def _end_of_label(spot: Spot) -> float:
    """Roughly, since only the browser knows the font."""
    widest = max(len(each) * (2 if _is_wide(each) else 1) for each in (*spot.lines, spot.caption))
    return spot.x + spot.side * min(_LABEL, 26 + 8 * widest)


def _ties_across(graph: Graph, spots: dict[str, Spot]) -> list[Stroke]:
    near = {key: each for key, each in spots.items() if each.node.distance == 1}
    strokes = []
    for edge in (each for each in graph.edges if each.source in near and each.target in near):
        one, other = near[edge.source], near[edge.target]
        bend = f"{(one.x + other.x) / 4} {(one.y + other.y) / 2}"
        strokes.append(Stroke(f"M{one.x} {one.y}Q{bend} {other.x} {other.y}", edge, is_branch=False))
    return strokes


def graph_page(visit: PageRequest) -> Shown:
    knowledge, of = visit.book.knowledge, visit.query.get("of", "").strip() or visit.query.get("id", "")
    depth = 2 if visit.query.get("depth") == "2" else 1
    terms = [] if of else knowledge.terms()
    centre = of or (max(terms, key=lambda each: len(each.memory.related)).memory.id if terms else "")
    graph, problem = None, None
    try:
        graph = knowledge.neighbours(centre, depth, limit=_NODES[depth]) if centre else None
    except (NotFound, InvalidInput) as error:
        problem = str(error)
    return show(
        "graph.html",
        visit,
        404 if problem else 200,
        of=of,
        typed=_named(graph.nodes[0]) if graph and of else of,
        depth=depth,
        problem=problem,
        graph=graph,
        drawing=draw(graph) if graph else None,
        narrow=draw_narrow(graph) if graph else None,
        labels={each.id: each.label for each in graph.nodes} if graph else {},
        terms=paged(terms, visit.page, _TERMS),
    )


def _named(centre: GraphNode) -> str:
    """What the box holds. A memory has no name to type, so its id travels unseen."""
    return centre.label if centre.memory.type == "term" else ""


def decisions_page(visit: PageRequest) -> Shown:
    theme = visit.query.get("q", "").strip()
    if not theme:
        latest = operations.knowledge.latest_decisions(
            visit.workspace, (visit.page - 1) * _DECISIONS, _DECISIONS
        )
        shown = Paged(latest.decisions, visit.page, latest.has_more)
        return show("decisions.html", visit, theme=theme, decisions=shown, notices=[])
    found = operations.knowledge.decisions(visit.workspace, theme, considered=_ON_A_THEME)
    shown = paged(found[::-1], visit.page, _DECISIONS)
    return show("decisions.html", visit, theme=theme, decisions=shown, notices=found.notices)


def skills_page(visit: PageRequest) -> Shown:
    return show("skills.html", visit, skills=paged(visit.book.knowledge.skills(), visit.page, _SKILLS))


def verify(visit: PageRequest) -> Done:
    back = visit.back or visit.url("skills")
    if visit.form.get("verified") != "yes":
        visit.book.knowledge.verify_skill(visit.path["id"], False)
        return Done(back, "No longer verified.")
    if operations.knowledge.verify_as_seen(visit.workspace, visit.path["id"], visit.form.get("version")):
        return Done(back, "Verified.")
    return Done(back, "Not verified: the skill changed after you saw it. Read it again.")


ROUTES = [
    page("/graph", graph_page),
    page("/decisions", decisions_page),
    page("/skills", skills_page),
    form("/skills/{id}/verify", verify),
]
