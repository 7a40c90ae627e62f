"""What the rest of Mossbook needs from a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Embedder(Protocol):
    """Turns text into unit vectors. It may be called from several threads at once."""

    @property
    def name(self) -> str:
        """Stored with the vectors: it changes when they would, and is the same on every machine."""

    def embed_documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row for each text, in order."""

    def embed_query(self, text: str) -> NDArray[np.float32]:
        """One vector, to be compared with those of documents."""


class Reranker(Protocol):
    """Reads a query together with each candidate."""

    @property
    def name(self) -> str: ...

    def score(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """One logit for each text; higher is more relevant."""


class Judge(Protocol):
    """Says whether one statement follows from another."""

    @property
    def name(self) -> str: ...

    def compare(self, pairs: Sequence[tuple[str, str]]) -> NDArray[np.float32]:
        """For each (premise, hypothesis): the probabilities of entailment, neutral and contradiction."""
