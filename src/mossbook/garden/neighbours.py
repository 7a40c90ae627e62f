"""The pairs of memories that are close in meaning, from the vectors that the store has already."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mossbook.core.history import Revision
from mossbook.store.search import Floats
from mossbook.workspace.models import CheckedEmbedder
from mossbook.workspace.workspace import Workspace

Rows = NDArray[np.intp]

EXACT_UP_TO = 20_000  # beyond it, only memories that share a cell are compared

_NEAREST = 5
_BLOCK = 512
_PAGE = 5_000
_CELL_SIZE = 300
_CELLS_JOINED = 4
_REFINEMENTS = 3


@dataclass(frozen=True, slots=True)
class ClosePair:
    one: Revision
    other: Revision
    closeness: float  # the cosine, scaled so that unrelated texts score 0 on any model


def close_pairs(
    workspace: Workspace, revisions: Sequence[Revision], least: float
) -> tuple[list[ClosePair], int]:
    """The closest first, and how many memories have no vector yet. Raises `ModelError` without a model."""
    embedder = workspace.models.embedder()
    vectors: dict[int, Floats] = {}
    with workspace.store.reading() as reader:
        for start in range(0, len(revisions), _PAGE):
            page = reader.vectors(embedder.name, [each.key for each in revisions[start : start + _PAGE]])
            vectors |= {key: passages[0] for key, passages in page.items()}
    embedded = [each for each in revisions if each.key in vectors]
    if len(embedded) < 2:
        return [], len(revisions) - len(embedded)
    found = close_rows(embedder, np.stack([vectors[each.key] for each in embedded]), least)
    pairs = [ClosePair(embedded[one], embedded[other], each) for (one, other), each in found.items()]
    return pairs, len(revisions) - len(embedded)


def close_rows(embedder: CheckedEmbedder, vectors: Floats, least: float) -> dict[tuple[int, int], float]:
    """Pairs of rows with their closeness, the closest first."""
    floor = embedder.profile.unrelated
    found = nearest_rows(vectors, floor + least * (1 - floor)) if len(vectors) > 1 else {}
    ranked = sorted(found.items(), key=lambda each: -each[1])
    return {pair: min(1.0, (cosine - floor) / (1 - floor + 1e-6)) for pair, cosine in ranked}


def nearest_rows(
    vectors: Floats, least: float, exact_up_to: int = EXACT_UP_TO
) -> dict[tuple[int, int], float]:
    """For each unit vector, the few closest of those before it, with their cosines."""
    everything = np.arange(len(vectors))
    cells = [everything] if len(vectors) <= exact_up_to else _cells(vectors)
    ones, others, cosines = map(
        np.concatenate,
        zip(*(found for cell in cells for found in _within(vectors, cell, least)), strict=True),
    )
    _, distinct = np.unique(others * len(vectors) + ones, return_index=True)
    order = distinct[np.lexsort((-cosines[distinct], others[distinct]))]
    order = order[np.arange(len(order)) - np.searchsorted(others[order], others[order]) < _NEAREST]
    pairs = zip(ones[order].tolist(), others[order].tolist(), strict=True)
    return dict(zip(pairs, cosines[order].tolist(), strict=True))


def _within(vectors: Floats, rows: Rows, least: float) -> Iterator[tuple[Rows, Rows, Floats]]:
    members = vectors if len(rows) == len(vectors) else vectors[rows]
    for start in range(0, len(rows), _BLOCK):
        stop = min(start + _BLOCK, len(rows))
        cosines = members[start:stop] @ members[:stop].T
        cosines[:, start:][~np.tri(stop - start, k=-1, dtype=bool)] = -1
        later = np.arange(stop - start)
        for _ in range(_NEAREST):
            best = cosines.argmax(axis=1)
            is_close = cosines[later, best] >= least
            yield rows[best[is_close]], rows[start + later[is_close]], cosines[later, best][is_close]
            if not is_close.any():
                break
            cosines[later, best] = -1


def _cells(vectors: Floats) -> list[Rows]:
    """Overlapping clusters: each vector joins the few cells whose centres are nearest."""
    count = max(_CELLS_JOINED + 1, len(vectors) // _CELL_SIZE)
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[: 50 * count]]
    centres = sample[:count].copy()
    for _ in range(_REFINEMENTS):
        np.add.at(centres, (sample @ centres.T).argmax(axis=1), sample)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(min=1e-9)
    joined = np.concatenate(
        [
            np.argpartition(-(vectors[start : start + _PAGE] @ centres.T), _CELLS_JOINED)[:, :_CELLS_JOINED]
            for start in range(0, len(vectors), _PAGE)
        ]
    ).ravel()
    order = joined.argsort(kind="stable")
    return np.split(order // _CELLS_JOINED, np.searchsorted(joined[order], np.arange(1, len(centres))))
