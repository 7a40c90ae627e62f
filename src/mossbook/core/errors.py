"""The error tree. Every message names the cause and the remedy."""

from collections.abc import Iterable


class MossbookError(Exception):
    """Anything that Mossbook refuses or cannot do."""


class InvalidInput(MossbookError, ValueError):
    """An argument, file or setting is malformed or past a limit."""


class NotFound(MossbookError, LookupError):
    """No such memory, change or space."""


class Conflict(MossbookError):
    """The store has moved on since the caller last looked."""


class Forbidden(MossbookError):
    """A token does not allow it."""


class StoreError(MossbookError):
    """The store cannot be opened, read or written."""


class ModelError(MossbookError):
    """A model cannot be fetched, loaded or run."""


def shown(value: object) -> str:
    """A value as an error message quotes it: escaped, and short whatever its size."""
    try:
        text = repr(value[:80] if isinstance(value, str | bytes) else value)
    except (ValueError, RecursionError):
        return f"a huge {type(value).__name__}"
    return text if len(text) <= 70 else text[:67] + "..."


def unknown(what: str, value: object, valid: Iterable[str]) -> InvalidInput:
    """The error for a name outside a closed set."""
    names = list(valid)
    return InvalidInput(
        f"Unknown {what} {shown(value)}.{suggestion(value, names)} Valid: {', '.join(names)}."
    )


def suggestion(value: object, names: Iterable[str]) -> str:
    """A sentence to append, if one of the names is close."""
    from difflib import get_close_matches

    close = get_close_matches(value[:80], names, n=1) if isinstance(value, str) else []
    return f" Did you mean {close[0]!r}?" if close else ""
