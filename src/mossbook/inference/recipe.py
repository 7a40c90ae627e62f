"""How a model expects to be used: its length limit, prefixes and pooling."""

import re
from dataclasses import dataclass
from typing import Any

from mossbook.core.errors import shown
from mossbook.inference.files import ModelFiles

_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "mean_sqrt_len_tokens": "mean", "max_tokens": "max"}
_MODULES = ("Transformer", "Pooling", "Normalize")
_BGE_QUERY = {
    "en": "Represent this sentence for searching relevant passages: ",
    "zh": "为这个句子生成表示以用于检索相关文章：",
}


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


def first_position(config: dict[str, Any]) -> int:
    """RoBERTa and its kin number positions from just after their padding token."""
    if config.get("model_type") not in ("roberta", "xlm-roberta", "camembert", "mpnet"):
        return 0
    padding = config.get("pad_token_id")
    return (padding if isinstance(padding, int) else 1) + 1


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
