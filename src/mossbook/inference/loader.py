"""From a model's name in the settings to a model that runs. Importing this loads nothing heavy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from mossbook.core.errors import ModelError, shown
from mossbook.core.workers import native_call
from mossbook.inference import model_files
from mossbook.inference.model_files import REQUIRED, ModelFiles, cached
from mossbook.inference.protocols import Embedder, Judge, Reranker

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEFAULT_JUDGE = "cross-encoder/nli-MiniLM2-L6-H768"

_EMBEDDERS = {"default": DEFAULT_EMBEDDER, "multilingual": MULTILINGUAL_EMBEDDER}
_HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)


class NotDownloaded(ModelError):
    pass


def load_embedder(
    model: str,
    *,
    download: bool,
    url: str | None = None,
    api_key: str | None = None,
    state_folder: str | None = None,
) -> Embedder:
    """A preset, a hub name or a folder; with `url`, a model that an OpenAI-compatible server offers."""
    with _as_model_error(model):
        if url:
            return _remote_embedder(model, url, api_key, state_folder)
        files = _find(model, _EMBEDDERS, download)
        with native_call():
            from mossbook.inference.local import LocalEmbedder
        return LocalEmbedder(files)


def unpinned_folder(model: str) -> Path | None:
    """The cache's folder for a preset embedder, if its files are not those that a new machine would get."""
    with _as_model_error(model):
        files = _find(model, _EMBEDDERS, download=False)
        return files.folder.parent.parent if files.differs_from_pin() else None


def import_runtime(model: str) -> None:
    """The part of loading an embedder that cannot run beside other Python code. Raises if it is not here."""
    with _as_model_error(model):
        _find(model, _EMBEDDERS, download=False)
        with native_call():
            import_module("mossbook.inference.local")


def load_reranker(model: str, *, download: bool) -> Reranker:
    with _as_model_error(model):
        files = _find(model, {"default": DEFAULT_RERANKER}, download)
        with native_call():
            from mossbook.inference.local import LocalReranker
        return LocalReranker(files)


def load_judge(model: str, *, download: bool) -> Judge:
    with _as_model_error(model):
        files = _find(model, {"default": DEFAULT_JUDGE}, download, fetched_by="garden run")
        with native_call():
            from mossbook.inference.local import LocalJudge
        return LocalJudge(files)


def is_half_downloaded(judge: str) -> bool:
    name = DEFAULT_JUDGE if judge.strip().lower() == "default" else judge.strip()
    with _as_model_error(judge):
        parts = model_files.repository_folder(name).glob(f"blobs/*{model_files.PART}")
        return bool(_HUB_NAME.fullmatch(name)) and any(parts) and not cached(name)


@contextmanager
def _as_model_error(model: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # the second when `~` names no home
        cause = f"The files of the model {shown(model)} cannot be read ({str(error)[:300]})."
        raise ModelError(f"{cause} Check the path and its permissions.") from error
    except ImportError as error:
        raise ModelError(
            f"A library that runs models does not load ({error}). Reinstall Mossbook."
        ) from error
    except MemoryError as error:
        raise ModelError(f"There is not enough memory for {shown(model)}. Choose a smaller model.") from error


def _remote_embedder(model: str, url: str, api_key: str | None, state_folder: str | None) -> Embedder:
    if not model.strip() or model in _EMBEDDERS:
        raise ModelError(
            f"`model_url` is set, but `model` is {shown(model)}. Set it to the server's name for a model."
        )
    from mossbook.inference.remote import RemoteEmbedder

    return RemoteEmbedder(model, url, api_key, state_folder)


def _find(
    model: str, presets: dict[str, str], download: bool, fetched_by: str = "doctor --repair"
) -> ModelFiles:
    """A hub name never means a folder: otherwise the working directory could swap the model."""
    name = presets.get(model.strip().lower(), model.strip())
    if _HUB_NAME.fullmatch(name):
        return cached(name) or _download(name, download, fetched_by)
    folder = Path(name).expanduser()
    if not name or not folder.is_dir():
        raise ModelError(
            f"The model {shown(model)} is not a preset ({', '.join(presets)}), a hub name such as "
            f"{presets['default']}, or a folder that exists. Correct the setting."
        )
    files = ModelFiles(folder.resolve())
    if missing := [file for file in REQUIRED if not files.has(file)]:
        raise files.damaged(f"it has no {' or '.join(missing)}")
    return files


def _download(name: str, allowed: bool, fetched_by: str) -> ModelFiles:
    if not allowed or model_files.hub_is_offline():
        raise NotDownloaded(
            f"The model {name} is not downloaded. Run `mossbook {fetched_by}` with a network, and with "
            "`offline` and HF_HUB_OFFLINE unset; or give the full path of a folder that holds it."
        )
    from mossbook.inference.download import download

    return download(name)
