"""The Hugging Face cache, read by its layout: importing its library would double a cold start."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from mossbook.core.files import write_atomically

_QUICK_TO_HASH = 4_000_000  # bytes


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
