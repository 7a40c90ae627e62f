"""A search without the ranking: few of its signals apply without a model, and a start has no time for one."""

import numpy as np

from mossbook.core.memory import Memory, Selection
from mossbook.store.index import Probe
from mossbook.text.analyser import keywords
from mossbook.workspace.workspace import Workspace

_RAREST = 8  # keywords
_SPARE = 8  # candidates


def by_keywords(workspace: Workspace, text: str, selection: Selection, most: int) -> list[Memory]:
    """Those that hold the most of its rarest keywords first, and among equals the shortest."""
    words = list(dict.fromkeys(keywords(text)))
    with workspace.store.reading() as reader:
        statistics = reader.statistics(selection.spaces, words)
    rarest = [each for each in statistics.frequencies.argsort() if statistics.frequencies[each]][:_RAREST]
    if not rarest:
        return []
    holders = statistics.frequencies[rarest]
    worth = np.log1p(statistics.memories / holders).astype(np.float32)
    chosen = tuple(words[each] for each in rarest)
    found = workspace.store.candidates(
        Probe(selection=selection, keywords=chosen, weights=worth, frequencies=holders, depth=most + _SPARE)
    )
    scores = np.einsum("ij,j->i", found.counts > 0, worth)  # `@` may warn falsely; see `signals.weighed`
    best = [each for each in np.lexsort((found.lengths, -scores))[:most] if scores[each]]
    keys = found.keys[best].tolist()
    with workspace.store.reading() as reader:
        revisions = reader.revisions(keys)
    return [revisions[key].memory for key in keys if key in revisions]
