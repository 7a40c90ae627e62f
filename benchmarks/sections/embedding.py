"""What two shortcuts in embedding would save, and what they would cost."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from benchmarks.bench import Bench, sources
from benchmarks.corpus import Floats
from benchmarks.results import Result, Scores, Table
from benchmarks.suites import Record, Suite, spread
from mossbook.journal.write import draft
from mossbook.recall.index import passage_texts

BATCHES = (1, 4, 16)
KEPT = (None, 32, 16, 8, 4, 2, 1)  # passages of each memory
SENTENCES, PASSAGES = 192, 48


def run(bench: Bench) -> Result:
    longest = max(bench.suites, key=lambda suite: np.mean([len(each["content"]) for each in suite.memories]))
    passages = [text for memory in longest.memories for text in _passages(memory)]
    samples = {
        "sentences": spread(bench.corpus.sentences, bench.count(SENTENCES)),
        "passages": spread(passages, bench.count(PASSAGES)),
    }
    bench.say("embedding: batches")
    rows = [row for name, texts in samples.items() for row in _batched(bench.model, name, texts)]
    columns = ["texts", "batch", "CPU seconds for 1 MB", "speed-up", "cosine with the text's own vector"]
    return Result([Table("Batches of texts of like length", columns, rows), _shortened(bench, longest)])


def _passages(memory: Record) -> list[str]:
    return passage_texts(draft(memory, "person", datetime.now(UTC)).memory)


def _batched(model: Any, name: str, texts: Sequence[str]) -> list[list[str]]:
    """The better of two turns each, on one thread."""
    encodings = sorted(map(model._network._tokenizer.encode, texts), key=len)
    seconds, vectors = dict.fromkeys(BATCHES, np.inf), {}
    for size in (*BATCHES, *reversed(BATCHES)):
        started = time.process_time()
        batches = (encodings[start : start + size] for start in range(0, len(encodings), size))
        vectors[size] = np.concatenate([_padded_run(model, batch) for batch in batches])
        seconds[size] = min(seconds[size], max(time.process_time() - started, 1e-6))
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    return [
        [
            *(name, str(size), f"{seconds[size] / megabytes:.0f}", f"{seconds[1] / seconds[size]:.2f}×"),
            f"{np.vecdot(vectors[size], vectors[1]).mean():.3f}",
        ]
        for size in BATCHES
    ]


def _padded_run(model: Any, batch: list[Any]) -> Floats:
    """Mossbook runs each text by itself, so this reaches into its model."""
    network, width = model._network, len(batch[-1])
    feed = {
        name: np.array([getattr(each, part) + [0] * (width - len(each)) for each in batch], np.int64)
        for name, part in (("input_ids", "ids"), ("attention_mask",) * 2, ("token_type_ids", "type_ids"))
        if name in network._inputs
    }
    states = network._session.run([network._output], feed)[0]
    return np.stack([model._pool(own[: len(each)]) for own, each in zip(states, batch, strict=True)])


def _shortened(bench: Bench, suite: Suite) -> Table:
    """A passage that is left out is given the vector of its memory's first, and so adds nothing."""
    bench.say(f"embedding: the openings of {suite.name}")
    embedder, k = bench.embedder(), bench.k_for(suite)
    groups = list(map(_passages, suite.memories))
    embedder.embed_documents([text for texts in groups for text in texts])
    real, rows = embedder.documents, []
    whole = sum(len(text) for texts in groups for text in texts)
    try:
        for kept in (None, 1) if bench.quick else KEPT:
            embedded = {text: real[text] for texts in groups for text in texts[:kept]}
            embedder.documents = {text: real[texts[0]] for texts in groups for text in texts} | embedded
            scores = Scores()
            for store in suite.stores:
                with bench.book(store.memories) as book:
                    for question in store.questions:
                        scores.append(question.recall(sources(book, question.query, k)))
            share = sum(len(text) for texts in groups for text in texts[:kept]) / whole
            rows.append([str(kept or "all"), f"{share:.0%}", str(scores)])
    finally:
        embedder.documents = real
    columns = ["passages of each memory", "text embedded", f"recall@{k}"]
    return Table(f"Embedding only the opening of each memory of {suite.name}", columns, rows)
