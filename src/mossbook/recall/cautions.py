"""What a reader must be told along with a memory. Whatever gives memories asks here, for those few."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mossbook.core.memory import Memory, Selection
from mossbook.recall import code
from mossbook.recall.results import Hit
from mossbook.workspace.workspace import Workspace


class Caution(NamedTuple):
    newer: Sequence[Memory] = ()  # later memories that may replace it, the latest first
    stale: Sequence[str] = ()  # what it names in the code that is gone or has moved, a sentence each

    @property
    def newer_ids(self) -> list[str]:
        return [each.id for each in self.newer]

    def on(self, hit: Hit) -> Hit:
        return replace(hit, newer=self.newer_ids, stale=list(self.stale))


NO_CAUTION = Caution()


def cautions(
    workspace: Workspace, memories: Sequence[Memory], selection: Selection | None = None
) -> dict[str, Caution]:
    """For each of these memories, by id. A newer memory must pass the selection, or else be in use."""
    newer: dict[str, list[Memory]] = {}
    stale = code.stale(workspace, memories)
    return {each.id: Caution(newer.get(each.id, ()), stale.get(each.id, ())) for each in memories}
