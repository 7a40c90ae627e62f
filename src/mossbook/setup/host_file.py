"""Someone else's settings file, edited in memory. An edit that changes anything else is refused."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.setup import jsonc, toml, yaml
from mossbook.setup.jsonc import Keys

FILE_BYTES = 100_000_000  # Claude Code keeps the history of every project in its file

_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def read_bytes(path: Path) -> bytes | None:
    """None when there is no such file."""
    try:
        if not path.exists():
            return None
        if not path.is_file() or path.stat().st_size > FILE_BYTES:
            raise InvalidInput(f"{path} is not a file of at most {FILE_BYTES:,} bytes. Move it away.")
        return path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


class _Script:
    """A file that is all ours, as an object whose one member is its `text`."""

    excess = staticmethod(lambda _text: None)
    loads = staticmethod(lambda text: {"text": text} if text else {})
    put = staticmethod(lambda _text, _keys, value: value)
    delete = staticmethod(lambda _text, _keys: "")


_FORMATS: dict[str, tuple[str, Any]] = {
    ".toml": ("TOML", toml),
    ".yaml": ("YAML", yaml),
    ".js": ("text", _Script),
}


class HostFile:
    """JSON with comments, TOML or YAML. Bytes that are not UTF-8 are carried through as they are."""

    def __init__(self, path: Path, content: bytes | None, *, is_toml: bool = False) -> None:
        self.path = path
        language, self._format = _FORMATS.get(".toml" if is_toml else path.suffix, ("JSON", jsonc))
        wide = _WIDE.get((content or b"")[:2])
        self._codec = (wide, "surrogatepass") if wide else ("utf-8", "surrogateescape")
        with self._blamed(f"is not valid {language}"):
            self._text: str = (content or b"").decode(*self._codec)
            self._check_size()
            self._data = self._format.loads(self._text)
        self.get((), dict)

    @property
    def content(self) -> bytes:
        return self._text.encode(*self._codec)

    def get(self, keys: Keys, kind: type = object) -> Any:
        """The value there, or None. One of another kind is an error, since it cannot be added to."""
        value = self._data
        for depth, key in enumerate(keys):
            self._expect(value, keys[:depth], dict if isinstance(key, str) else list)
            value = value.get(key) if isinstance(key, str) else next(iter(value[key : key + 1]), None)
            if value is None:
                return None
        self._expect(value, keys, kind)
        return value

    def put(self, keys: Keys, value: Any) -> None:
        """Set a value, making what should hold it. The index past a list's end appends."""
        if self.get(keys) == value:
            return
        holder, key = self.get(keys[:-1]), keys[-1]
        if holder is None:
            self.put(keys[:-1], {key: value} if isinstance(key, str) else [value])
            return
        if isinstance(key, str):
            holder[key] = value
        else:
            holder[key : key + 1] = [value]
        self._edit(lambda: self._format.put(self._text, keys, value))

    def delete(self, keys: Keys) -> None:
        del self.get(keys[:-1])[keys[-1]]
        self._edit(lambda: self._format.delete(self._text, keys), emptied=keys[:-1])

    def is_bare(self, keys: Keys) -> bool:
        """Whether there is an object or list there that holds nothing, not even a comment."""
        return self.get(keys) in ({}, []) and bool(self._format.is_bare(self._text, keys))

    def _check_size(self) -> None:
        if excess := self._format.excess(self._text):
            raise InvalidInput(f"{self.path} is over the limit of {excess}. Shorten it, and run this again.")

    def _edit(self, edit: Callable[[], str], emptied: Keys = ()) -> None:
        with self._blamed("cannot be edited safely"):
            self._text = edit()
            expected, self._data = self._data, self._format.loads(self._text)
            if len(emptied) == 1 and emptied[0] not in self._data and not expected[emptied[0]]:
                del expected[emptied[0]]  # TOML's implied table
            if self._data != expected:
                raise ValueError("other settings would change")

    def _expect(self, value: object, keys: Keys, kind: type) -> None:
        if not isinstance(value, kind):
            place = f"`{'.'.join(map(str, keys))}`" if keys else "the whole"
            wanted = "a list" if kind is list else "an object"
            raise InvalidInput(f"In {self.path}, {place} should be {wanted}. Mend that, and run this again.")

    @contextmanager
    def _blamed(self, fault: str) -> Iterator[None]:
        try:
            yield
        except InvalidInput:
            raise
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise InvalidInput(f"{self.path} {fault}: {cause}. Mend that, and run this again.") from None
