"""What a search asks of a store, and what it gets back. Stores find candidates; they never rank."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from mossbook.core.selection import Selection

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class IndexEntry:
    """What the analyser makes of one revision, for the store to index.

    A term that holds a space is a phrase: it is counted in candidates, but finds none and has no frequency.
    """

    counts: Mapping[str, int]  # term -> occurrences
    length: int
    traits: int = 0  # bits that the ranker defines; the store hands them back


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Statistics:
    """Word statistics over the unarchived memories of some spaces."""

    memories: int
    total_length: int
    frequencies: Integers  # for each term asked about, the memories that hold it


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Probe:
    """Candidates wanted: the best `depth` by words, by meaning and within each period.

    The store adds the memories named in `also`, and the session neighbours of the best. When the
    selection is small it may return all of it.
    """

    selection: Selection
    terms: tuple[str, ...]
    weights: Floats  # how much a match on each term is worth
    frequencies: Integers  # from this store's statistics, to judge what each term costs to look up
    model: str | None = None
    vector: Floats | None = None
    periods: tuple[tuple[datetime, datetime], ...] = ()
    also: tuple[str, ...] = ()
    depth: int = 100


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Candidates:
    """One row for each candidate, in columns."""

    keys: Integers  # revisions; within a store, a larger key was written later
    ids: list[str]
    counts: Floats  # candidates x probe terms
    lengths: Floats
    traits: Integers
    cosines: Floats  # of the best passage; NaN without a vector
    passages: Integers  # which passage that is
    vectors: Floats  # its unit vector; zeros without one, and no columns when the probe had none
    surface_cosines: Floats  # of the best surface tag; NaN without one
    types: list[str]
    origins: list[str]
    authors: list[str | None]
    sessions: list[str | None]
    turns: Integers  # position in the session
    occurred: NDArray[np.float64]  # seconds since the epoch
    importance: Floats
    retrieved: Floats
    relevant: Floats
    background: tuple[float, float]  # mean and spread of the cosine over a sample of the whole selection
