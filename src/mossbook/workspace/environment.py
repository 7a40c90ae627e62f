"""Where the models and certificates are. Hosts filter the environment, so what says so is saved at set-up."""

import json
import os
from contextlib import suppress
from pathlib import Path

from mossbook.core import surroundings
from mossbook.core.files import private_folder, write_atomically

_FOLDERS = ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_ASSETS_CACHE", "HUGGINGFACE_ASSETS_CACHE")
_PATHS = (*_FOLDERS, "SSL_CERT_FILE", "SSL_CERT_DIR")


def passed_on() -> dict[str, str]:
    """The variables that move those from their usual places, with absolute paths."""
    given = surroundings.variables()
    named = {name: value for name in _PATHS if (value := given.get(name))}
    if cache := given.get("XDG_CACHE_HOME"):
        named.setdefault("HF_HOME", str(Path(cache) / "huggingface"))
    return {name: absolute(os.path.expandvars(value)) for name, value in sorted(named.items())}


def absolute(path: str | Path) -> str:
    return str(surroundings.absolute(path))


def save(state_folder: str) -> None:
    """For hooks, whose entries cannot set variables. Raises `OSError`."""
    if (folders := passed_on()) != _saved(state_folder):
        private_folder(_path(state_folder).parent)
        write_atomically(_path(state_folder), json.dumps(folders).encode())


def restore(state_folder: str) -> None:
    surroundings.variables().update(_saved(state_folder))


def drop_references() -> None:
    """For a server. Some hosts leave `${NAME}` as it is when NAME is not set, and that is no key or proxy."""
    for name, value in list(os.environ.items()):
        if value in (f"${{{name}}}", f"${{env:{name}}}"):
            del os.environ[name]


def _saved(state_folder: str) -> dict[str, str]:
    with suppress(OSError, ValueError, AttributeError):
        saved = json.loads(_path(state_folder).read_bytes())
        return {name: value for name, value in saved.items() if name in _PATHS and isinstance(value, str)}
    return {}


def _path(state_folder: str) -> Path:
    return Path(state_folder).expanduser() / "setup" / "environment.json"
