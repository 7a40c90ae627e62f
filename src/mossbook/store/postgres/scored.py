"""Sets of revisions, as sorted arrays. NumPy's own set functions hash, which is far slower here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mossbook.store.search import Floats, Integers


@dataclass(frozen=True, slots=True)
class Scored:
    """Revisions in rising order, each with a figure."""

    keys: Integers
    values: Floats

    def at(self, keys: Integers, default: float | np.float32) -> Floats:
        if not len(self.keys):
            return np.full(len(keys), default, np.float32)
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.values[places], np.float32(default))

    def among(self, keys: Integers) -> Integers:
        """Those of these keys that are here."""
        return keys[self.at(keys, -np.inf) > -np.inf]


NOTHING = Scored(np.empty(0, np.int64), np.empty(0, np.float32))


def scored(keys: Integers, values: Floats, combine: np.ufunc = np.maximum) -> Scored:
    """From keys in any order. The figures of one that repeats are combined."""
    order = keys.argsort(kind="stable")
    firsts = starts(keys[order])
    return Scored(keys[order[firsts]], combine.reduceat(values[order], firsts))


def joined(one: Scored, other: Scored) -> Scored:
    return scored(np.concatenate([one.keys, other.keys]), np.concatenate([one.values, other.values]))


def union(*lists: Integers) -> Integers:
    keys = np.sort(np.concatenate(lists))
    return keys[starts(keys)]


def starts(rising: Integers) -> NDArray[np.intp]:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.diff(rising, prepend=-1))
