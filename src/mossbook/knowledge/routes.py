"""The shortest paths between two nodes, by a breadth-first search from both ends."""

from collections.abc import Callable, Iterator, Sequence

LONGEST_PATH = 200  # edges

Expand = Callable[[Sequence[str]], list[tuple[str, str]]]  # pairs of a given node and a neighbour
_Parents = dict[str, list[str]]  # for each node, those one step nearer the end that it was reached from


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
