"""Vectors are stored as one signed byte a dimension, which moves a cosine by about 0.001."""

import numpy as np
from numpy.typing import NDArray

from mossbook.store.search import Floats

Bytes = NDArray[np.int8]


def quantise(vectors: Floats) -> Bytes:
    """Each vector is stretched to use the whole range; only its direction is kept."""
    peaks = np.abs(vectors).max(axis=-1, keepdims=True).clip(min=1e-12)
    quantised: Bytes = np.rint(vectors * (127 / peaks)).astype(np.int8)
    return quantised


def inverse_norms(matrix: Bytes) -> Floats:
    squares = np.einsum("ij,ij->i", matrix, matrix, dtype=np.float32)
    norms: Floats = 1 / np.sqrt(squares.clip(min=1))
    return norms


def restore(matrix: Bytes) -> Floats:
    return matrix * inverse_norms(matrix)[:, None]
