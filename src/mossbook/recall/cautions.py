"""What a reader must be told along with a memory. Whatever gives memories asks here, for those few."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from mossbook.core.clock import local
from mossbook.core.memory import Memory, Selection
from mossbook.recall import code
from mossbook.recall.changes import doubted, newer_than
from mossbook.recall.results import Hit
from mossbook.store.trips import ahead, one_snapshot
from mossbook.workspace.workspace import Workspace

_SUCCESSIONS = 5  # how far a fact that changed again and again is followed
_DOUBTED = "It may have changed since: {} in the inbox would replace it."


class Caution(NamedTuple):
    newer: Sequence[Memory] = ()  # later memories that may replace it, the latest first
    stale: Sequence[str] = ()  # code that is gone or has moved, or a change that waits; a sentence each

    @property
    def newer_ids(self) -> list[str]:
        return [each.id for each in self.newer]

    def on(self, hit: Hit) -> Hit:
        if not (self.newer or self.stale or hit.newer or hit.stale):
            return hit
        return replace(hit, newer=self.newer_ids, stale=list(self.stale))


NO_CAUTION = Caution()


def cautions(
    workspace: Workspace,
    memories: Sequence[Memory],
    selection: Selection | None = None,
    unsearched: Container[str] = (),
) -> dict[str, Caution]:
    """For each of these memories, by id. A newer memory must pass the selection, or else be in use."""
    with one_snapshot():
        ahead(lambda: code.anchors_to_check(workspace, memories))
        newer = newer_than(workspace, memories, selection, unsearched)
        stale = {key: list(each) for key, each in code.stale(workspace, memories).items()}
        for key, proposal in doubted(workspace, memories).items():
            stale.setdefault(key, []).append(_DOUBTED.format(proposal))
    return {each.id: Caution(newer.get(each.id, ()), stale.get(each.id, ())) for each in memories}


class Cautions(dict[str, Caution]):
    """Those of the memories that one answer gives, each worked out once."""

    def __init__(self, workspace: Workspace, selection: Selection | None) -> None:
        super().__init__()
        self._workspace, self._selection = workspace, selection

    def ahead_of(self, memory: Memory) -> Sequence[Memory]:
        """What is given before it. What came after a period that was asked about only marks it."""
        newer = self.get(memory.id, NO_CAUTION).newer
        if not (self._selection and self._selection.held):
            return newer
        end = self._selection.held[1]
        if local(memory.occurred_at, end.tzinfo) >= end:
            return newer
        return [each for each in newer if local(each.occurred_at, end.tzinfo) < end]

    def newer_first(self, memories: Iterable[Memory], unsearched: Container[str] = ()) -> list[Memory]:
        """In their order, but each after whatever may replace it, which is added if it was not there."""
        wanted = given = list(memories)
        for _ in range(_SUCCESSIONS):
            wanted = list({each.id: each for each in wanted if each.id not in self}.values())
            if not wanted:
                break
            self.update(cautions(self._workspace, wanted, self._selection, unsearched))
            wanted = [newer for each in wanted for newer in self[each.id].newer]
        ordered: dict[str, Memory] = {}
        reached: set[str] = set()

        def place(memory: Memory) -> None:
            if memory.id not in reached:
                reached.add(memory.id)
                self.setdefault(memory.id, NO_CAUTION)
                for newer in self.ahead_of(memory):
                    place(newer)
                ordered[memory.id] = memory

        for memory in given:
            place(memory)
        return list(ordered.values())
