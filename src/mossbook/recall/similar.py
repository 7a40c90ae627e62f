"""The memories close to a new one, for its author to judge."""

import numpy as np

from mossbook.core.history import Revision
from mossbook.core.memory import TYPES, UNJOURNALLED_TYPES, Memory
from mossbook.core.selection import Selection
from mossbook.recall.question import analyse, term_weights
from mossbook.store.search import Floats, Probe
from mossbook.workspace.workspace import Workspace

_MOST = 3
_DEPTH = 10
_OPENING = 2_000
_CLOSE_IN_MEANING = 0.6
_CLOSE_IN_WORDS = 0.5


def similar(workspace: Workspace, revision: Revision, vector: Floats | None) -> list[Memory]:
    """By the vector of its first passage, or without one by the words that they share."""
    now = workspace.now()
    question = analyse(revision.memory.content[:_OPENING] if vector is None else "", now)
    embedder = None if vector is None else workspace.models.embedder()
    with workspace.reading() as (reader, spaces):
        kinds = tuple(kind for kind in TYPES if kind not in UNJOURNALLED_TYPES)
        selection = Selection(
            spaces=tuple(dict.fromkeys((*spaces.in_scope, revision.space_id))), now=now, types=kinds
        )
        statistics = reader.statistics(selection.spaces, question.terms)
    probe = Probe(
        selection=selection,
        terms=question.terms,
        weights=term_weights(question, statistics),
        frequencies=statistics.frequencies,
        model=embedder.name if embedder else None,
        vector=vector,
        depth=_DEPTH,
    )
    found = workspace.store.candidates(probe)
    shared = np.count_nonzero(found.counts, axis=1) / np.maximum(found.lengths, max(len(question.terms), 1))
    unrelated = embedder.profile.unrelated if embedder else 0.0
    closeness = (found.cosines - unrelated) / (1 - unrelated + 1e-6)
    margins = np.where(np.isnan(closeness), shared - _CLOSE_IN_WORDS, closeness - _CLOSE_IN_MEANING)
    rows = [row for row in (-margins).argsort() if margins[row] >= 0 and found.ids[row] != revision.memory.id]
    keys = found.keys[rows[:_MOST]].tolist()
    with workspace.store.reading() as reader:
        revisions = reader.revisions(keys)
    return [revisions[key].memory for key in keys if key in revisions]
