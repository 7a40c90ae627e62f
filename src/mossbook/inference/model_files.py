"""The files that make a model, in a folder or in the Hugging Face cache."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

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
PART = ".mossbook.incomplete"  # ends the name of a blob that is being downloaded


class Pin(NamedTuple):
    commit: str
    files: dict[str, str]  # all that we use, each with the digest by which the hub names it; weights last


# The presets. Other files would give other vectors, so changing an embedder's makes every store embed again.
PINS = {
    "Xenova/all-MiniLM-L6-v2": Pin(
        "751bff37182d3f1213fa05d7196b954e230abad9",
        {
            "config.json": "72147e4ff4426ebedbfa2146c4a0999def51a313",
            "tokenizer.json": "c17ed520ed8438736732a54957a69306b8822215",
            "tokenizer_config.json": "37fca74771bc76a8e01178ce3a6055a0995f8093",
            "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        },
    ),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": Pin(
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        {
            "config.json": "c06d5b49495f044e6380e68a60538be17a6bd5d1",
            "tokenizer.json": "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
            "tokenizer_config.json": "3c1b565ae10a15a1d0c31096f834af2fd9359e91",
            "modules.json": "f7640f94e81bb7f4f04daf1668850b38763a13d9",
            "1_Pooling/config.json": "d1514c3162bbe87b343f565fadc62e6c06f04f03",
            "sentence_bert_config.json": "5fd10429389515d3e5cccdeda08cae5fea1ae82e",
            "config_sentence_transformers.json": "b974b349cb2d419ada11181750a733ff82f291ad",
            "model.safetensors": "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        },
    ),
    "cross-encoder/ms-marco-MiniLM-L6-v2": Pin(
        "233902d25c440f23af6f7d6e94d2946bac0bee0a",
        {
            "config.json": "88bc4f74b33a2073abc9a66cb532b889448ac3ed",
            "tokenizer.json": "688882a79f44442ddc1f60d70334a7ff5df0fb47",
            "tokenizer_config.json": "a2435fedfac32b9ad70f052d4f84007730cd3109",
            "model.safetensors": "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae",
        },
    ),
    "cross-encoder/nli-MiniLM2-L6-H768": Pin(
        "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
        {
            "config.json": "f3d2c8b047a34c20737866987ba16ea6114c7b53",
            "tokenizer.json": "8df0092a08e1d459f60ec541e08cd35a16362bfe",
            "tokenizer_config.json": "6c26b0317aae78dbce2c8f06dbf846c6e9dd4145",
            "model.safetensors": "ec9c5b6a08b60d7a01b465c7ed44b496244dfd1bed3274c95875a74cea89ab35",
        },
    ),
}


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
    """The cached revisions of a hub model, first the pinned one and then its main branch."""
    repository = repository_folder(name)
    main = None
    with suppress(OSError):
        main = (repository / "refs" / "main").read_text("ascii", "replace").strip()
    pinned = PINS[name].commit if name in PINS else None
    return sorted(
        repository.glob("snapshots/*"), key=lambda each: (each.name != pinned, each.name != main, each.name)
    )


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


def has_digest(path: Path, expected: str) -> bool:
    """The hub names a large file by its SHA-256, and a small one as git does."""
    if len(expected) == 64:
        return _sha256(path) == expected
    data = path.read_bytes()
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() == expected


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

    def differs_from_pin(self) -> bool:
        """A revision that was in the cache before stays in use, since a store may hold its vectors."""
        pin = PINS.get(self.hub_name or "")
        if not pin or pin.commit == self.folder.name:
            return False
        used = {*REQUIRED, *filter(self.has, OPTIONAL), self.choose_weights(self.has)}
        return used != set(pin.files) or not all(has_digest(self.folder / f, pin.files[f]) for f in used)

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
    if (pin := PINS.get(files.hub_name or "")) and pin.commit == files.folder.name:
        return all(map(files.has, pin.files))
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
