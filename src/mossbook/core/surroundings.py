"""The variables and working folder of whoever asked: this process, or a hook that a server is answering."""

import os
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from mossbook.core.errors import InvalidInput

_foreign: ContextVar[tuple[dict[str, str], str] | None] = ContextVar("surroundings", default=None)


@contextmanager
def of_another(variables: dict[str, str], folder: str) -> Iterator[None]:
    """For this thread alone."""
    token = _foreign.set((variables, folder))
    try:
        yield
    finally:
        _foreign.reset(token)


def variables() -> MutableMapping[str, str]:
    foreign = _foreign.get()
    return foreign[0] if foreign else os.environ


def absolute(path: str | Path) -> Path:
    """Links are kept: a virtual environment's Python is one, and stops being that when resolved."""
    foreign = _foreign.get()
    return Path(foreign[1] if foreign else "", Path(path).expanduser()).absolute()


def require_own(name: str) -> None:
    """Before a library reads this variable, which it will take from this process."""
    if variables().get(name) != os.environ.get(name):
        raise InvalidInput(f"{name} differs between the hook and the server. Set it alike for both.")


def require_own_folder() -> None:
    """Before a relative path is used as it is."""
    if (foreign := _foreign.get()) and Path(foreign[1]) != Path.cwd():
        raise InvalidInput("The hook and the server work in different folders. Give absolute paths.")
