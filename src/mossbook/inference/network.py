"""A tokeniser and an ONNX graph that run together."""

import os
import platform
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mossbook.core import workers
from mossbook.core.errors import ModelError
from mossbook.inference import cache, conversion
from mossbook.inference.files import ModelFiles
from mossbook.inference.text import clip

Input = str | tuple[str, str]
Floats = NDArray[np.float32]

_CHARACTERS_PER_TOKEN = 16  # about four times what prose needs
_INPUTS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
_OUTPUTS = ("logits", "last_hidden_state", "token_embeddings")


class Network:
    """Runs each input by itself.

    An int8 graph takes its scales from all that it is given, so in a batch each text's result would
    depend on its companions. Alone, a text also needs no padding, and memory stays flat.
    """

    def __init__(self, files: ModelFiles, max_tokens: int) -> None:
        self._files = files
        self._max_characters = max_tokens * _CHARACTERS_PER_TOKEN
        definition = files.text("tokenizer.json")
        self.identity = cache.fingerprint(
            conversion.graph_identity(files), cache.text_digest(definition), max_tokens
        )
        self._tokenizer = _tokenizer(files, definition, max_tokens)
        self._session = _session(files)
        self._inputs = [each.name for each in self._session.get_inputs()]
        if others := set(self._inputs) - set(_INPUTS):
            raise files.unsupported(
                f"asks for inputs that a text encoder lacks ({', '.join(sorted(others))})"
            )
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = next((name for name in _OUTPUTS if name in outputs), outputs[0])

    def run(self, item: Input) -> Floats:
        """The states of a text's tokens, or the logits of a pair."""
        texts = [clip(each, self._max_characters) for each in ((item,) if isinstance(item, str) else item)]
        try:
            encoding = self._tokenizer.encode(*texts)
            feed = {name: np.array([getattr(encoding, _INPUTS[name])], np.int64) for name in self._inputs}
            with workers.native_call():
                result: Floats = self._session.run([self._output], feed)[0][0]
        except Exception as error:  # neither library's errors share a narrower base
            raise self._files.damaged(f"it failed to run ({error})") from error
        if not np.isfinite(result).all():
            raise self._files.damaged("it gave values that are not numbers")
        return result.astype(np.float32, copy=False)

    def run_all(
        self, items: Sequence[Input], width: int, reduce: Callable[[Floats], Floats] = np.asarray
    ) -> Floats:
        """One row for each input."""
        rows = np.empty((len(items), width), np.float32)

        def fill(index: int) -> None:
            rows[index] = reduce(self.run(items[index]))

        workers.for_each(fill, len(items))
        return rows


def _tokenizer(files: ModelFiles, definition: str, max_tokens: int) -> Any:
    try:
        tokenizer = Tokenizer.from_str(definition)
        tokenizer.no_padding()
        tokenizer.enable_truncation(max_tokens)
    except Exception as error:  # it raises nothing narrower
        raise files.damaged(f"tokenizer.json is not a tokeniser ({error})") from error
    tokenizer.encode_special_tokens = True  # "[SEP]" in a memory is text
    return tokenizer


def _session(files: ModelFiles) -> Any:
    """A published graph is optimised once and kept, since that is a third of the time to load it."""
    if conversion.needs_conversion(files):
        return _converted(files)
    name = cache.fingerprint(
        conversion.graph_identity(files), onnxruntime.__version__, os.name, platform.machine()
    )
    kept = cache.assets_folder() / "optimised" / f"{name}.onnx"
    with suppress(ModelError):  # our own copy is missing or damaged, and can be made again
        return _open(files, kept, is_optimised=True)
    draft = kept.with_suffix(f".{os.getpid()}-{threading.get_ident()}.onnx")
    with suppress(ModelError, OSError):  # the cache may be read-only or full
        try:
            kept.parent.mkdir(parents=True, exist_ok=True)
            session = _open(files, files.weights(), save_as=draft)
            draft.replace(kept)
            return session
        finally:
            draft.unlink(missing_ok=True)
    return _open(files, files.weights())


def _converted(files: ModelFiles) -> Any:
    path = conversion.graph_path(files)
    with suppress(ModelError):
        return _open(files, path)
    conversion.convert(files)
    return _open(files, path)


def _open(files: ModelFiles, path: Path, *, is_optimised: bool = False, save_as: Path | None = None) -> Any:
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    # The level above this one is for convolutions, and would tie a saved graph to one processor.
    options.graph_optimization_level = levels.ORT_DISABLE_ALL if is_optimised else levels.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(save_as or "")
    options.log_severity_level = 4  # failures reach us as exceptions
    options.intra_op_num_threads = 1  # texts run side by side instead, and no idle thread spins
    options.enable_mem_pattern = False  # it would keep a plan for every length of text
    try:
        with workers.native_call():
            return onnxruntime.InferenceSession(
                str(path), options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
    except Exception as error:  # its errors share no narrower base
        raise files.damaged(f"{path.name} does not load ({error})") from error
