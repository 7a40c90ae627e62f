"""Runs in mem0's own environment: one JSON request a line in, one JSON reply a line out."""

import json
import os
import sys
import time
from pathlib import Path

from fastembed import SparseTextEmbedding, TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from mem0 import Memory
from mem0.utils.spacy_models import get_nlp_full, get_nlp_lemma
from spacy.lang.en.stop_words import STOP_WORDS

MODEL = "Xenova/all-MiniLM-L6-v2"
USER = "bench"


class Worker:
    def __init__(self):
        self.memory = None
        TextEmbedding.add_custom_model(
            MODEL,
            pooling=PoolingType.MEAN,
            normalization=True,
            sources=ModelSource(hf=MODEL),
            dim=384,
            model_file="onnx/model_quantized.onnx",
        )
        # The stop words are all that fastembed would download, and mem0 has dropped spaCy's by then.
        self.words = SparseTextEmbedding(
            "Qdrant/bm25", specific_model_path=str(Path.home()), stopwords=STOP_WORDS
        )
        # Without these mem0 quietly searches by vectors alone.
        if get_nlp_full() is None or get_nlp_lemma() is None:
            raise RuntimeError("spaCy's en_core_web_sm did not load")

    def open(self, folder):
        self.close()
        vectors = {"path": f"{folder}/qdrant", "embedding_model_dims": 384, "on_disk": True}
        self.memory = Memory.from_config(
            {
                "embedder": {"provider": "fastembed", "config": {"model": MODEL}},
                "vector_store": {"provider": "qdrant", "config": vectors},
                "llm": {"provider": "openai", "config": {"api_key": "never-called"}},
                "history_db_path": f"{folder}/history.db",
            }
        )
        self.memory.vector_store._bm25_encoder = self.words

    def close(self):
        if self.memory:
            self.memory.vector_store.client.close()
            self.memory.close()
            self.memory = None

    def add(self, content, source):
        self.memory.add(content, user_id=USER, metadata={"source": source}, infer=False)

    def search(self, query, limit):
        found = self.memory.search(query, top_k=limit, filters={"user_id": USER}, threshold=0.0)
        return [each["metadata"]["source"] for each in found["results"]]


def main():
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # what the libraries print must not pass for a reply
    worker = Worker()
    for line in sys.stdin:
        request = json.loads(line)
        started = time.perf_counter()
        result = getattr(worker, request.pop("call"))(**request)
        reply = {"result": result, "seconds": time.perf_counter() - started}
        print(json.dumps(reply), file=replies, flush=True)
    worker.close()


if __name__ == "__main__":
    main()
