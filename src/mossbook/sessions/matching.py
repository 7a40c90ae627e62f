"""The memories that bear on a task."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mossbook.core.memory import Memory
from mossbook.core.selection import Selection
from mossbook.recall.filters import INJECTABLE
from mossbook.store.search import Probe
from mossbook.text.terms import terms
from mossbook.workspace.workspace import Workspace

CONSIDERED = 12

_RAREST = 8  # terms
_DEPTH = 20


class Found(NamedTuple):
    memory: Memory
    strong: bool


def matches(workspace: Workspace, text: str, selection: Selection, notices: list[str]) -> list[Found]:
    """Best first. Only the selection's categories and origins narrow what may be injected."""
    if workspace.models.keywords_only:
        return _by_words(workspace, text, selection)
    from mossbook.recall.search import Options, search

    filters = {**INJECTABLE, "category": selection.categories, "origin": selection.origins}
    # The bank answers prompts. Resuming is about what was learned.
    found = search(
        replace(workspace, annexes=None), text, filters, Options(limit=CONSIDERED, catch_up_seconds=0)
    )
    notices += found.notices
    return [Found(match.hit.memory, match.hit.strong) for match in found.matches]


def _by_words(workspace: Workspace, text: str, selection: Selection) -> list[Found]:
    """Without a model few of the ranking's signals apply, and a start hook has no time to load it."""
    words = list(dict.fromkeys(terms(text)))
    with workspace.store.reading() as reader:
        statistics = reader.statistics(selection.spaces, words)
    rarest = [each for each in statistics.frequencies.argsort() if statistics.frequencies[each]][:_RAREST]
    if not rarest:
        return []
    holders = statistics.frequencies[rarest]
    worth = np.log1p(statistics.memories / holders).astype(np.float32)
    chosen = tuple(words[each] for each in rarest)
    found = workspace.store.candidates(
        Probe(selection=selection, terms=chosen, weights=worth, frequencies=holders, depth=_DEPTH)
    )
    scores = (found.counts > 0) @ worth
    best = [each for each in np.lexsort((found.lengths, -scores))[:CONSIDERED] if scores[each]]
    keys = found.keys[best].tolist()
    with workspace.store.reading() as reader:
        revisions = reader.revisions(keys)
    return [Found(revisions[key].memory, False) for key in keys if key in revisions]
