"""The embedder, reranker and judge that run in this process."""

import os
import platform
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mossbook.core import workers
from mossbook.core.errors import ModelError, shown
from mossbook.core.files import draft_of
from mossbook.inference import model_files
from mossbook.inference.model_files import SAFETENSORS, ModelFiles, first_position
from mossbook.inference.protocols import clip

_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "mean_sqrt_len_tokens": "mean", "max_tokens": "max"}
_MODULES = ("Transformer", "Pooling", "Normalize")
_BGE_QUERY = {
    "en": "Represent this sentence for searching relevant passages: ",
    "zh": "为这个句子生成表示以用于检索相关文章：",
}

_VERSION = 1  # raise it with any change to onnx_convert.py that moves the vectors
_SETTINGS_USED = (
    "model_type",
    "num_hidden_layers",
    "num_attention_heads",
    "hidden_act",
    "layer_norm_eps",
    "pad_token_id",
    "position_embedding_type",
)

Input = str | tuple[str, str]
Floats = NDArray[np.float32]

_CHARACTERS_PER_TOKEN = 16  # about four times what prose needs
_INPUTS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
_OUTPUTS = ("logits", "last_hidden_state", "token_embeddings")


_EMBEDDER_TOKENS = 256
_PAIR_TOKENS = 512
_VERDICTS = ("entail", "neutral", "contradict")


@dataclass(frozen=True, slots=True)
class Recipe:
    pooling: str = "mean"
    query_prefix: str = ""
    document_prefix: str = ""
    lower_case: bool = False


def conventional(*names: str) -> Recipe:
    """What some families were trained with but state only in prose."""
    words = {word for name in names for word in re.split(r"[^a-z0-9]", re.split(r"[/\\]", name.lower())[-1])}
    if "e5" in words:
        return Recipe("mean", "query: ", "passage: ")
    if "bge" in words:
        return Recipe("cls", next((text for language, text in _BGE_QUERY.items() if language in words), ""))
    if {"nomic", "embed"} <= words:
        return Recipe("mean", "search_query: ", "search_document: ")
    return Recipe()


def read_recipe(files: ModelFiles) -> Recipe:
    for module in files.settings("modules.json", list):
        kind = str(module.get("type") if isinstance(module, dict) else module).rpartition(".")[2]
        if kind not in _MODULES:
            raise files.unsupported(
                f"needs a {shown(kind)} layer after its encoder, which Mossbook cannot run"
            )
    usual = conventional(files.label, str(files.settings("config.json").get("_name_or_path")))
    prefixes = _prompts(files) or (usual.query_prefix, usual.document_prefix)
    lower_case = bool(files.settings("sentence_bert_config.json").get("do_lower_case"))
    return Recipe(_pooling(files, any(prefixes)) or usual.pooling, *prefixes, lower_case)


def token_limit(files: ModelFiles, cap: int) -> int:
    config = files.settings("config.json")
    positions = config.get("max_position_embeddings")
    stated = (
        files.settings("sentence_bert_config.json").get("max_seq_length"),
        files.settings("tokenizer_config.json").get("model_max_length"),
        positions - first_position(config) if isinstance(positions, int) else None,
    )
    return min([cap, *(each for each in stated if isinstance(each, int) and each > 0)])


def _prompts(files: ModelFiles) -> tuple[str, str] | None:
    settings = files.settings("config_sentence_transformers.json")
    prompts = settings.get("prompts") or {}
    if not isinstance(prompts, dict):
        raise files.damaged("its prompts are not a JSON object")

    def first(*keys: str) -> str:
        keys = (*keys, str(settings.get("default_prompt_name")))
        return next((str(prompts[key]) for key in keys if prompts.get(key)), "")

    found = first("query"), first("document", "passage", "corpus")
    return found if any(found) else None


def _pooling(files: ModelFiles, prefixed: bool) -> str | None:
    settings = files.settings("1_Pooling/config.json")
    if not settings:
        return None
    flagged = [key.removeprefix("pooling_mode_") for key, on in settings.items() if on and "_mode_" in key]
    stated = settings.get("pooling_mode") or flagged
    modes = [
        _POOLINGS.get(str(each), str(each)) for each in (stated if isinstance(stated, list) else [stated])
    ]
    if modes not in (["cls"], ["mean"], ["max"]):
        raise files.unsupported(f"pools by {shown(modes)}, and Mossbook knows only cls, mean and max")
    if prefixed and settings.get("include_prompt") is False:
        raise files.unsupported("leaves its prompt out of the pooling, which Mossbook cannot do")
    return modes[0]


def needs_conversion(files: ModelFiles) -> bool:
    return files.weights().name == SAFETENSORS


def graph_identity(files: ModelFiles) -> str:
    if not needs_conversion(files):
        return model_files.fingerprint(files.weights_digest())
    config = files.settings("config.json")
    return model_files.fingerprint(files.weights_digest(), _VERSION, *map(config.get, _SETTINGS_USED))


def graph_path(files: ModelFiles) -> Path:
    """Where the graph is, or will be once it is converted."""
    if not needs_conversion(files):
        return files.weights()
    return model_files.assets_folder() / "graphs" / f"{graph_identity(files)}.onnx"


def convert(files: ModelFiles) -> None:
    from mossbook.inference.onnx_convert import build_graph

    path, graph = graph_path(files), build_graph(files)
    try:
        model_files.save(path, graph)
    except OSError as error:
        raise ModelError(
            f"The converted model {files.label} cannot be saved ({error}). "
            "Make room there, or set HF_ASSETS_CACHE to a folder that you can write to."
        ) from error


class Network:
    """Runs each input by itself.

    An int8 graph takes its scales from all that it is given, so in a batch each text's result would
    depend on its companions. Alone, a text also needs no padding, and memory stays flat.
    """

    def __init__(self, files: ModelFiles, max_tokens: int) -> None:
        self._files = files
        self._max_characters = max_tokens * _CHARACTERS_PER_TOKEN
        definition = files.text("tokenizer.json")
        self.identity = model_files.fingerprint(
            graph_identity(files), model_files.text_digest(definition), max_tokens
        )
        self._session = _session(files)  # first, since other threads can run meanwhile
        self._tokenizer = _tokenizer(files, definition, max_tokens)
        workers.return_freed_memory()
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
    if needs_conversion(files):
        return _converted(files)
    name = model_files.fingerprint(
        graph_identity(files), onnxruntime.__version__, os.name, platform.machine()
    )
    kept = model_files.assets_folder() / "optimised" / f"{name}.onnx"
    with suppress(ModelError):  # our own copy is missing or damaged, and can be made again
        return _open(files, kept, is_optimised=True)
    draft = draft_of(kept)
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
    path = graph_path(files)
    with suppress(ModelError):
        return _open(files, path)
    convert(files)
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


def _name(files: ModelFiles, *identity: object) -> str:
    """A folder's path is left out, because it differs between machines."""
    return f"{files.hub_name or 'folder'}@{model_files.fingerprint(*identity)}"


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
