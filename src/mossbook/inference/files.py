"""The files that make a model, in a folder or in a cached snapshot."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mossbook.core.errors import ModelError, shown
from mossbook.inference import cache

REQUIRED = ("config.json", "tokenizer.json")
OPTIONAL = (
    "tokenizer_config.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)
SAFETENSORS = "model.safetensors"
# Best first. The int8 export has 7-bit weights, which x86 without VNNI needs to avoid overflow.
WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", SAFETENSORS, "onnx/model.onnx", "model.onnx")
CONVERTIBLE = ("bert", "roberta", "xlm-roberta")


@dataclass(frozen=True, slots=True)
class ModelFiles:
    folder: Path
    hub_name: str | None = None

    @property
    def label(self) -> str:
        return self.hub_name or str(self.folder)

    def damaged(self, cause: object) -> ModelError:
        """The error for files that do not make a working model."""
        remedy = "Copy the model's files there again, or choose another model."
        if self.hub_name:
            folder = cache.repository_folder(self.hub_name)
            remedy = f"Delete {folder} and run `mossbook doctor --repair` to download it again."
        return ModelError(f"The model {self.label} cannot be used: {str(cause)[:400].rstrip('. ')}. {remedy}")

    def unsupported(self, what: str) -> ModelError:
        return ModelError(f"The model {self.label} {what}. Choose another model.")

    def has(self, file: str) -> bool:
        return (self.folder / file).is_file()

    def text(self, file: str) -> str:
        """A JSON file's text, the same however an editor or git saved it."""
        try:
            data = (self.folder / file).read_bytes()
            return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").strip()
        except (OSError, ValueError) as error:
            raise self.damaged(f"{file} is unreadable ({error})") from error

    def settings(self, file: str, kind: type = dict) -> Any:
        """A JSON file's content; empty when the file is optional and absent."""
        if file in OPTIONAL and not self.has(file):
            return kind()
        try:
            content = json.loads(self.text(file))
        except (ValueError, RecursionError) as error:
            raise self.damaged(f"{file} is not JSON ({error})") from error
        if not isinstance(content, kind):
            raise self.damaged(f"{file} holds the wrong kind of JSON")
        return content

    def choose_weights(self, exists: Callable[[str], bool]) -> str:
        """The best of the weight files that exist."""
        architecture = self.settings("config.json").get("model_type")
        present = [file for file in WEIGHTS if exists(file)]
        usable = [file for file in present if file != SAFETENSORS or architecture in CONVERTIBLE]
        if usable:
            return usable[0]
        if present:
            raise ModelError(
                f"The model {self.label} has the architecture {shown(architecture)}, but safetensors can be "
                f"read only for {', '.join(CONVERTIBLE)}. Use an ONNX export of it, or another model."
            )
        raise self.unsupported(f"has no weights in a known place ({', '.join(WEIGHTS)})")

    def weights(self) -> Path:
        return self.folder / self.choose_weights(self.has)

    def weights_digest(self) -> str:
        weights = self.weights()
        value = cache.digest(weights)
        if self.hub_name and cache.promised_digest(weights) not in (None, value):
            raise self.damaged(f"{weights.name} does not match its checksum")
        external_data = sorted(weights.parent.glob(f"{weights.name}[._]data*"))
        return "".join([value, *map(cache.digest, external_data)])


def cached(name: str) -> ModelFiles | None:
    """A hub model, if all that we would download of it is here."""
    return next(
        (files for each in cache.snapshots(name) if _is_complete(files := ModelFiles(each, name))), None
    )


def _is_complete(files: ModelFiles) -> bool:
    """Another program may have fetched the weights but not the pooling, which would give other vectors."""
    if not all(map(files.has, REQUIRED)) or not any(map(files.has, WEIGHTS)):
        return False
    whole_repository = files.has(".gitattributes")  # nobody fetches that by itself

    def may_exist(file: str) -> bool:
        return files.has(file) or not (whole_repository or cache.absence_marker(files.folder, file).exists())

    return all(map(files.has, [*filter(may_exist, OPTIONAL), files.choose_weights(may_exist)]))
