"""Safetensors weights are converted to an ONNX graph once, and the graph is kept."""

from pathlib import Path

from mossbook.core.errors import ModelError
from mossbook.inference import cache
from mossbook.inference.files import SAFETENSORS, ModelFiles

_VERSION = 1  # raise it with any change to graph.py that moves the vectors
_SETTINGS_USED = (
    "model_type",
    "num_hidden_layers",
    "num_attention_heads",
    "hidden_act",
    "layer_norm_eps",
    "pad_token_id",
    "position_embedding_type",
)


def needs_conversion(files: ModelFiles) -> bool:
    return files.weights().name == SAFETENSORS


def graph_identity(files: ModelFiles) -> str:
    if not needs_conversion(files):
        return cache.fingerprint(files.weights_digest())
    config = files.settings("config.json")
    return cache.fingerprint(files.weights_digest(), _VERSION, *map(config.get, _SETTINGS_USED))


def graph_path(files: ModelFiles) -> Path:
    """Where the graph is, or will be once it is converted."""
    if not needs_conversion(files):
        return files.weights()
    return cache.assets_folder() / "graphs" / f"{graph_identity(files)}.onnx"


def convert(files: ModelFiles) -> None:
    from mossbook.inference.graph import build_graph

    path, graph = graph_path(files), build_graph(files)
    try:
        cache.save(path, graph)
    except OSError as error:
        raise ModelError(
            f"The converted model {files.label} cannot be saved ({error}). "
            "Make room there, or set HF_ASSETS_CACHE to a folder that you can write to."
        ) from error
