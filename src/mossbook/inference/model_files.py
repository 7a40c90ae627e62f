"""The files that make a model, in a folder or in the Hugging Face cache."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mossbook.core.errors import ModelError, shown
from mossbook.core.files import write_atomically

_QUICK_TO_HASH = 4_000_000  # bytes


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


def _folder(*variables: str, default: Path) -> Path:
    value = next(filter(None, map(os.environ.get, variables)), None)
    return Path(os.path.expandvars(value or default)).expanduser()


def _home() -> Path:
    return _folder("HF_HOME", default=_folder("XDG_CACHE_HOME", default=Path("~/.cache")) / "huggingface")


def hub_folder() -> Path:
    return _folder("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", default=_home() / "hub")


def assets_folder() -> Path:
    """Where we keep what we derive from a model. All of it is disposable."""
    return _folder("HF_ASSETS_CACHE", "HUGGINGFACE_ASSETS_CACHE", default=_home() / "assets") / "mossbook"


def repository_folder(name: str) -> Path:
    return hub_folder() / f"models--{name.replace('/', '--')}"


def hub_is_offline() -> bool:
    value = os.environ.get("HF_HUB_OFFLINE") or os.environ.get("TRANSFORMERS_OFFLINE") or ""
    return value.upper() in ("1", "ON", "YES", "TRUE")


def snapshots(name: str) -> list[Path]:
    """The cached revisions of a hub model, its main branch first."""
    repository = repository_folder(name)
    main = None
    with suppress(OSError):
        main = (repository / "refs" / "main").read_text("ascii", "replace").strip()
    return sorted(repository.glob("snapshots/*"), key=lambda each: (each.name != main, each.name))


def absence_marker(snapshot: Path, file: str) -> Path:
    """Exists when the hub is known not to have that file in that revision."""
    return snapshot.parent.parent / ".no_exist" / snapshot.name / file


def promised_digest(path: Path) -> str | None:
    """The SHA-256 that the hub gave for a large cached file, which is the name of its blob."""
    target = path.readlink() if path.is_symlink() else path
    return target.name if target.parent.name == "blobs" and len(target.name) == 64 else None


def digest(path: Path) -> str:
    """A file's SHA-256, remembered for as long as the file is untouched."""
    status = path.stat()
    if status.st_size < _QUICK_TO_HASH:
        return _sha256(path)
    state = (path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = assets_folder() / "digests" / fingerprint(state)
    with suppress(OSError):
        if len(remembered := note.read_text("ascii", "replace")) == 64:
            return remembered
    value = _sha256(path)
    with suppress(OSError):  # a read-only cache only costs time
        save(note, value.encode())
    return value


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def save(path: Path, data: bytes) -> None:
    """Readers see the whole file or none, however many processes write it at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        write_atomically(path, data, private=False)
    except PermissionError:
        if not path.exists():  # Windows will not replace the twin that another process has open
            raise


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
            folder = repository_folder(self.hub_name)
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
        value = digest(weights)
        if self.hub_name and promised_digest(weights) not in (None, value):
            raise self.damaged(f"{weights.name} does not match its checksum")
        external_data = sorted(weights.parent.glob(f"{weights.name}[._]data*"))
        return "".join([value, *map(digest, external_data)])


def cached(name: str) -> ModelFiles | None:
    """A hub model, if all that we would download of it is here."""
    return next((files for each in snapshots(name) if _is_complete(files := ModelFiles(each, name))), None)


def _is_complete(files: ModelFiles) -> bool:
    """Another program may have fetched the weights but not the pooling, which would give other vectors."""
    if not all(map(files.has, REQUIRED)) or not any(map(files.has, WEIGHTS)):
        return False
    whole_repository = files.has(".gitattributes")  # nobody fetches that by itself

    def may_exist(file: str) -> bool:
        return files.has(file) or not (whole_repository or absence_marker(files.folder, file).exists())

    return all(map(files.has, [*filter(may_exist, OPTIONAL), files.choose_weights(may_exist)]))


def first_position(config: dict[str, Any]) -> int:
    """RoBERTa and its kin number positions from just after their padding token."""
    if config.get("model_type") not in ("roberta", "xlm-roberta", "camembert", "mpnet"):
        return 0
    padding = config.get("pad_token_id")
    return (padding if isinstance(padding, int) else 1) + 1
