"""An embedder that does no work twice."""

from collections.abc import Sequence

import numpy as np

from benchmarks.corpus import Floats
from mossbook import Embedder


class Memoised:
    """The real model under its own name. Vectors put in `documents` stand in for the model's."""

    def __init__(self, model: Embedder) -> None:
        self.name = model.name
        self.documents: dict[str, Floats] = {}
        self._queries: dict[str, Floats] = {}
        self._model = model

    def embed_documents(self, texts: Sequence[str]) -> Floats:
        new = [text for text in dict.fromkeys(texts) if text not in self.documents]
        if new:
            self.documents.update(zip(new, self._model.embed_documents(new), strict=True))
        return (
            np.stack([self.documents[text] for text in texts]) if texts else self._model.embed_documents([])
        )

    def embed_query(self, text: str) -> Floats:
        if text not in self._queries:
            self._queries[text] = self._model.embed_query(text)
        return self._queries[text].copy()
