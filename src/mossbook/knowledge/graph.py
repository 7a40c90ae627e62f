"""The graph: typed edges between memories, the ties that mentions make, and the shortest paths."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from mossbook.core.errors import NotFound
from mossbook.core.memory import TYPES, Link, Memory, Selection, is_live
from mossbook.core.plain import Plain
from mossbook.journal import fields
from mossbook.journal.edit import editing
from mossbook.journal.write import as_written, embed_written
from mossbook.kinds import explanation, wording
from mossbook.knowledge.terms import as_term, lexicon_of, named
from mossbook.recall.glossary import Lexicon, is_mentioned
from mossbook.store.index import Probe
from mossbook.text import values
from mossbook.text.analyser import keywords
from mossbook.text.display import one_line
from mossbook.workspace.workspace import Workspace

LONGEST_PATH = 200  # edges

Expand = Callable[[Sequence[str]], list[tuple[str, str]]]  # pairs of a given node and a neighbour
_Parents = dict[str, list[str]]  # for each node, those one step nearer the end that it was reached from

MENTIONS = "mentions"
MOST_NODES = 1_000
MOST_DEPTH = 5
MOST_PATHS = 100

_MENTIONERS = 50  # for each term
_MENTION_SEARCH_NODES = 60  # whose mentions are read when looking for a path


class Routes:
    def __init__(self, start: str, end: str, expand: Expand) -> None:
        self._parents: tuple[_Parents, _Parents] = ({start: []}, {end: []})
        self._meetings = [start] if start == end else []
        frontiers = [[start], [end]]
        for _ in range(LONGEST_PATH):
            if self._meetings or not all(frontiers):
                break
            side = int(len(frontiers[1]) < len(frontiers[0]))
            frontiers[side] = _advance(self._parents[side], expand(frontiers[side]))
            self._meetings = sorted(each for each in frontiers[side] if each in self._parents[1 - side])

    def paths(self) -> Iterator[list[str]]:
        for meeting in self._meetings:
            for first_half in _trails(self._parents[0], meeting):
                for second_half in _trails(self._parents[1], meeting):
                    yield first_half + second_half[-2::-1]

    def nodes(self) -> list[str]:
        """Every node that lies on a shortest path."""
        found = set(self._meetings)
        for parents in self._parents:
            level = set(self._meetings)
            while level := {parent for each in level for parent in parents[each]}:
                found |= level
        return sorted(found)


def _advance(parents: _Parents, pairs: list[tuple[str, str]]) -> list[str]:
    reached: _Parents = {}
    for parent, node in dict.fromkeys(pairs):
        if node not in parents:
            reached.setdefault(node, []).append(parent)
    parents.update(reached)
    return list(reached)


def _trails(parents: _Parents, node: str) -> Iterator[list[str]]:
    """The ways from one end to a node."""
    if not parents[node]:
        yield [node]
    for parent in sorted(parents[node]):
        for trail in _trails(parents, parent):
            yield [*trail, node]


@dataclass(frozen=True, slots=True)
class GraphNode(Plain):
    id: str
    label: str  # a term's name, or the start of a summary
    distance: int  # in edges, from the first node
    memory: Memory


@dataclass(frozen=True, slots=True)
class GraphEdge(Plain):
    source: str
    target: str
    relation: str | None
    reason: str


@dataclass(frozen=True, slots=True)
class Graph(Plain):
    """A neighbourhood, with its centre first, or a path in order."""

    nodes: list[GraphNode]
    edges: list[GraphEdge]
    truncated: bool = False  # a limit left some nodes out


def relate(workspace: Workspace, source: object, target: object, relation: object, reason: object) -> Memory:
    """Relating two memories in the same way again replaces the reason."""
    one, other = _ends(workspace, source, target)
    given = {"id": other.id, "relation": values.filled(relation, "relation"), "reason": reason}
    (link,) = fields.check({"related": [given]}, workspace.now())[0]["related"]
    return _relinked(workspace, one.id, lambda links: [*links, link])


def unrelate(workspace: Workspace, source: object, target: object, relation: object) -> Memory:
    one, other = _ends(workspace, source, target)
    relation = None if relation is None else values.filled(relation, "relation").strip()
    gone = [link for link in one.related if link.id == other.id and relation in (None, link.relation)]
    if not gone:
        raise NotFound(
            f"{one.id} has no such edge to {other.id}. `mossbook knowledge neighbours` lists its edges."
        )
    return _relinked(workspace, one.id, lambda links: [each for each in links if each not in gone])


def _ends(workspace: Workspace, source: object, target: object) -> list[Memory]:
    with workspace.reading() as (reader, spaces):
        return named(lexicon_of(workspace, reader, spaces), spaces, [source, target])


def _relinked(workspace: Workspace, memory_id: str, change: Callable[[list[Link]], list[Link]]) -> Memory:
    with editing(workspace, "relate", within=()) as edit:
        before = edit.get(memory_id)
        after = replace(before, related=change(before.related))
        after = replace(after, related=edit.resolved(after, before.related))
        edit.revise(after)
    embed_written(workspace, edit)
    return as_written(edit, after)


def neighbours(workspace: Workspace, of: object, depth: object, limit: object) -> Graph:
    most_depth, most = (
        values.whole(depth, "depth", 1, MOST_DEPTH),
        values.whole(limit, "limit", 1, MOST_NODES),
    )
    with workspace.reading() as (reader, spaces):
        lexicon = lexicon_of(workspace, reader, spaces)
        (centre,) = named(lexicon, spaces, [of])
        explorer = _Explorer(lexicon, [centre])
        distances, frontier = {centre.id: 0}, [centre.id]
        for distance in range(1, most_depth + 1):
            linked = explorer.live([other for _, other in explorer.linked(frontier)])
            linked.sort(
                key=lambda each: (each.type != "term", -each.importance, -each.occurred_at.timestamp())
            )
            fresh = [each.id for each in linked if each.id not in distances]
            for memory_id in frontier:
                if len({*distances, *fresh}) <= most + 1:
                    fresh += [other for _, other in explorer.mentions([memory_id]) if other not in distances]
            frontier = list(dict.fromkeys(fresh))
            distances |= dict.fromkeys(frontier, distance)
            if len(distances) > most + 1:
                break
    kept = dict(islice(distances.items(), most + 1))
    nodes = [_node(explorer.memories[each], distance) for each, distance in kept.items()]
    return Graph(nodes, explorer.edges_among(kept), len(kept) < len(distances) or explorer.truncated)


def paths(workspace: Workspace, start: object, end: object, limit: object) -> list[Graph]:
    """The shortest by links. Only where links give none are mentions followed too."""
    most = values.whole(limit, "limit", 1, MOST_PATHS)
    with workspace.reading() as (reader, spaces):
        lexicon = lexicon_of(workspace, reader, spaces)
        ends = named(lexicon, spaces, [start, end])
        explorer = _Explorer(lexicon, ends)
        found = explorer.shortest(ends[0].id, ends[1].id, most, explorer.linked) or explorer.shortest(
            ends[0].id, ends[1].id, most, explorer.linked_or_mentioned
        )
    return [
        Graph(
            [_node(explorer.memories[each], distance) for distance, each in enumerate(path)],
            [explorer.edges_among(pair)[0] for pair in pairwise(path)],
        )
        for path in found
    ]


def _node(memory: Memory, distance: int) -> GraphNode:
    label = as_term(memory).name if memory.type == "term" else one_line(memory.summary, 60)
    return GraphNode(memory.id, label, distance, memory)


class _Explorer:
    """Walks one snapshot, and loads a memory only when it must."""

    def __init__(self, lexicon: Lexicon, starts: Sequence[Memory]) -> None:
        self._lexicon, self._reader = lexicon, lexicon.reader
        self.memories = {each.id: each for each in starts}
        self.truncated = False
        self._dead: set[str] = set()
        self._mentions: dict[str, list[GraphEdge]] = {}

    def live(self, ids: Sequence[str]) -> list[Memory]:
        unseen = {each for each in ids if each not in self.memories and each not in self._dead}
        for memory_id, found in self._reader.current(sorted(unseen)).items():
            if found.space_id in self._lexicon.spaces and is_live(found.memory, self._lexicon.now):
                self.memories[memory_id] = found.memory
        self._dead |= unseen - self.memories.keys()
        return [self.memories[each] for each in dict.fromkeys(ids) if each in self.memories]

    def linked(self, ids: Sequence[str]) -> list[tuple[str, str]]:
        """Pairs of one of these and a memory that a link joins it to, whichever holds the link."""
        wanted = set(ids)
        ends = ((edge.source, edge.target) for edge in self._reader.edges(self._lexicon.spaces, ids))
        return [
            (one, other)
            for pair in ends
            for one, other in (pair, pair[::-1])
            if one in wanted and other not in self._dead
        ]

    def mentions(self, ids: Sequence[str]) -> list[tuple[str, str]]:
        for memory in self.live([each for each in ids if each not in self._mentions]):
            self._mentions[memory.id] = list(self._read_mentions(memory))
        return [
            (each, edge.target if edge.source == each else edge.source)
            for each in ids
            for edge in self._mentions.get(each, ())
        ]

    def linked_or_mentioned(self, ids: Sequence[str]) -> list[tuple[str, str]]:
        room = max(0, _MENTION_SEARCH_NODES - len(self._mentions))
        return self.linked(ids) + self.mentions(ids[:room])

    def edges_among(self, ids: Collection[str]) -> list[GraphEdge]:
        links = [
            GraphEdge(each, link.id, link.relation, link.reason)
            for each in ids
            for link in self.memories[each].related
            if link.id in ids
        ]
        joined = {frozenset((edge.source, edge.target)) for edge in links}
        mentions = dict.fromkeys(edge for each in ids for edge in self._mentions.get(each, ()))
        return links + [
            edge
            for edge in mentions
            if edge.source in ids and edge.target in ids and {edge.source, edge.target} not in joined
        ]

    def shortest(self, start: str, end: str, most: int, expand: Expand) -> list[list[str]]:
        """Searches as if every memory were live, and again without any on the way that was not."""
        while True:
            found = Routes(start, end, expand)
            chosen = list(islice(found.paths(), most))
            on_the_way = list({each for path in chosen for each in path})
            if len(self.live(on_the_way)) == len(on_the_way):
                return chosen
            self.live(found.nodes())

    def _read_mentions(self, memory: Memory) -> Iterator[GraphEdge]:
        for term in self._lexicon.agreed(_said(memory)):
            if term.id != memory.id:
                self.memories.setdefault(term.id, term)
                yield GraphEdge(memory.id, term.id, MENTIONS, "")
        if memory.type == "term":
            names = wording(memory).names
            for other in self.live(self._holding(names)):
                if other.id != memory.id and any(is_mentioned(name, _said(other)) for name in names):
                    yield GraphEdge(other.id, memory.id, MENTIONS, "")

    def _holding(self, names: Sequence[str]) -> list[str]:
        """The latest memories that have all the words of one of these names."""
        groups = [group for name in names if (group := set(keywords(name)))]
        asked = tuple(sorted({term for group in groups for term in group}))
        if not asked:
            return []
        selection = Selection(
            spaces=self._lexicon.spaces, types=tuple(each for each in TYPES if each != "trace")
        )
        weights = np.ones(len(asked), np.float32)
        counts = self._reader.statistics(selection.spaces, asked).frequencies
        found = self._lexicon.store.candidates(
            Probe(
                selection=selection,
                keywords=asked,
                weights=weights,
                frequencies=counts,
                depth=2 * _MENTIONERS,
            )
        )
        has_all = [found.counts[:, [asked.index(term) for term in group]].all(axis=1) for group in groups]
        rows = np.flatnonzero(np.any(has_all, axis=0))[::-1]
        self.truncated |= len(rows) > _MENTIONERS
        return [found.ids[row] for row in rows[:_MENTIONERS]]


def _said(memory: Memory) -> str:
    if memory.type == "term":
        return wording(memory).definition
    return f"{memory.content}\n{explanation(memory)}"
