"""Turns the candidates' columns of text into arrays, with no Python code run for each row."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mossbook.store.search import Integers

Flags = NDArray[np.bool_]


def among(column: Sequence[str], *values: str) -> Flags:
    return np.fromiter(map(frozenset(values).__contains__, column), bool, len(column))


def first_rows(column: Sequence[str | None]) -> Integers:
    """For each row, the first row with the same value. A row without a value stands alone."""
    first: dict[str | None, int] = {}
    rows = np.fromiter(map(first.setdefault, column, range(len(column))), np.int64, len(column))
    return np.where(rows == first[None], np.arange(len(column)), rows) if None in first else rows
