"""Long-term memory for AI agents. The names here are the whole public interface."""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would be a third of a warm hook's time
if TYPE_CHECKING:
    from mossbook.async_book import AsyncMossbook
    from mossbook.book import Mossbook
    from mossbook.core.errors import Conflict, InvalidInput, ModelError, MossbookError, NotFound, StoreError
    from mossbook.core.history import Change, Version
    from mossbook.core.memory import Link, Memory
    from mossbook.inference.protocols import Embedder
    from mossbook.journal.write import Stored
    from mossbook.learning.learner import Learned
    from mossbook.recall.results import Context, Hit, Hits

__version__ = "0.2.0"
__all__ = [
    "AsyncMossbook",
    "Change",
    "Conflict",
    "Context",
    "Embedder",
    "Hit",
    "Hits",
    "InvalidInput",
    "Learned",
    "Link",
    "Memory",
    "ModelError",
    "Mossbook",
    "MossbookError",
    "NotFound",
    "StoreError",
    "Stored",
    "Version",
]

# Loaded on first use: a hook or a server that is starting should not pay for what it does not call.
_HOMES = {
    "async_book": ("AsyncMossbook",),
    "book": ("Mossbook",),
    "core.errors": ("Conflict", "InvalidInput", "ModelError", "MossbookError", "NotFound", "StoreError"),
    "core.history": ("Change", "Version"),
    "core.memory": ("Link", "Memory"),
    "inference.protocols": ("Embedder",),
    "journal.write": ("Stored",),
    "learning.learner": ("Learned",),
    "recall.results": ("Context", "Hit", "Hits"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"mossbook.{module}"), name)
        raise AttributeError(f"module 'mossbook' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
