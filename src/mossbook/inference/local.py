"""The embedder, reranker and judge that run in this process."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from mossbook.inference import cache
from mossbook.inference.files import ModelFiles
from mossbook.inference.network import Floats, Network
from mossbook.inference.recipe import read_recipe, token_limit

_EMBEDDER_TOKENS = 256
_PAIR_TOKENS = 512
_VERDICTS = ("entail", "neutral", "contradict")


def _name(files: ModelFiles, *identity: object) -> str:
    """A folder's path is left out, because it differs between machines."""
    return f"{files.hub_name or 'folder'}@{cache.fingerprint(*identity)}"


class LocalEmbedder:
    def __init__(self, files: ModelFiles) -> None:
        self._recipe = read_recipe(files)
        self._network = Network(files, token_limit(files, _EMBEDDER_TOKENS))
        self.name = _name(files, self._network.identity, astuple(self._recipe))
        states = self._network.run("a")
        if states.ndim != 2:
            raise files.unsupported("is not an embedding model: it gives no vector for each token")
        self._width = states.shape[1]

    def embed_documents(self, texts: Sequence[str]) -> Floats:
        prepared = [self._prepare(self._recipe.document_prefix, text) for text in texts]
        return self._network.run_all(prepared, self._width, self._pool)

    def embed_query(self, text: str) -> Floats:
        return self._pool(self._network.run(self._prepare(self._recipe.query_prefix, text)))

    def _prepare(self, prefix: str, text: str) -> str:
        return (prefix + text).lower() if self._recipe.lower_case else prefix + text

    def _pool(self, states: Floats) -> Floats:
        pooling = self._recipe.pooling
        vector: Floats = (
            states[0] if pooling == "cls" else states.max(0) if pooling == "max" else states.mean(0)
        )
        return vector / np.float32(np.linalg.norm(vector) or 1)


def _cross_encoder(files: ModelFiles, role: str, width: int) -> Network:
    network = Network(files, token_limit(files, _PAIR_TOKENS))
    if network.run(("a", "b")).shape != (width,):
        raise files.unsupported(f"is not a {role}: it must be a cross-encoder with {width} output(s)")
    return network


class LocalReranker:
    def __init__(self, files: ModelFiles) -> None:
        self._network = _cross_encoder(files, "reranker", 1)
        self.name = _name(files, self._network.identity)

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        return self._network.run_all([(query, text) for text in texts], 1)[:, 0]


class LocalJudge:
    def __init__(self, files: ModelFiles) -> None:
        self._columns = _verdict_columns(files)
        self._network = _cross_encoder(files, "judge", len(_VERDICTS))
        self.name = _name(files, self._network.identity, self._columns)

    def compare(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        logits = self._network.run_all(pairs, len(_VERDICTS))[:, self._columns]
        odds: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds


def _verdict_columns(files: ModelFiles) -> list[int]:
    stated = files.settings("config.json").get("id2label")
    labels = [str(stated.get(str(each))).lower() for each in range(3)] if isinstance(stated, dict) else []
    columns = [
        each for verdict in _VERDICTS for each, label in enumerate(labels) if label.startswith(verdict)
    ]
    if len({labels[each][0] for each in columns}) != len(_VERDICTS):
        raise files.unsupported("is not a judge: id2label must name entailment, neutral and contradiction")
    return columns
