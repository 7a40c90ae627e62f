"""The door. What a front end may call is defined or listed here, in one module for each subject.

Write `operations.garden.health(...)`. A subject is imported on first use, so that neither a command's
help nor a server's handshake waits for NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "admin",
    "bank",
    "calls",
    "code",
    "garden",
    "hooks",
    "knowledge",
    "learning",
    "llm",
    "memories",
    "search",
    "sessions",
    "shelves",
    "sync",
    "workspaces",
]

if TYPE_CHECKING:
    from mossbook.operations import (
        admin,
        bank,
        calls,
        code,
        garden,
        hooks,
        knowledge,
        learning,
        llm,
        memories,
        search,
        sessions,
        shelves,
        sync,
        workspaces,
    )
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
