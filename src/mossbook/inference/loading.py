"""From a model's name in the settings to a model that runs."""

from collections.abc import Sequence
from typing import Any

from mossbook.core.errors import ModelError
from mossbook.inference.protocols import Embedder

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_JUDGE = "cross-encoder/nli-MiniLM2-L6-H768"
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")


def _fetch(download: bool) -> list[str]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = [
        each for name in _FILES if isinstance(each := try_to_load_from_cache(DEFAULT_EMBEDDER, name), str)
    ]
    if len(cached) == len(_FILES):
        return cached
    if not download:
        raise ModelError(f"{DEFAULT_EMBEDDER} is not downloaded. Run `mossbook doctor --repair`.")
    return [hf_hub_download(DEFAULT_EMBEDDER, name) for name in _FILES]


class _MiniLM:
    name = DEFAULT_EMBEDDER

    def __init__(self, tokenizer: str, graph: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(256)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def embed_documents(self, texts: Sequence[str]) -> Any:
        import numpy as np

        return np.array([self.embed_query(text) for text in texts], np.float32).reshape(-1, 384)

    def embed_query(self, text: str) -> Any:
        import numpy as np

        ids = np.array([self._tokenizer.encode(text[:8000]).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._session.run(None, feed)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)


def load_embedder(
    model: str, *, download: bool, url: str | None = None, api_key: str | None = None
) -> Embedder:
    if url or model not in ("default", DEFAULT_EMBEDDER):
        raise ModelError('Only the default model can be loaded. Set `model` to "default".')
    return _MiniLM(*_fetch(download))


def is_ready(model: str) -> bool:
    try:
        return model in ("default", DEFAULT_EMBEDDER) and bool(_fetch(False))
    except ModelError:
        return False
