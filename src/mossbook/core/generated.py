"""The methods that `dataclasses` writes, kept compiled beside our bytecode.

Python compiles them anew in every process, which is about a seventh of a hook's time. Only our own command
uses this, never a program that imports the library. It relies on `dataclasses` calling `exec` by that name,
as it does in 3.11 to 3.14. If that stops, nothing is saved and nothing breaks.
"""

import dataclasses
import marshal
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import MAGIC_NUMBER, cache_from_source
from types import CodeType
from typing import Any

_MOST = 2_000  # methods; more are left over from earlier versions


@contextmanager
def compiled_once() -> Iterator[None]:
    kept = _Methods(cache_from_source(__file__).removesuffix("pyc") + "methods.pyc")
    vars(dataclasses)["exec"] = kept.run
    try:
        yield
    finally:
        del vars(dataclasses)["exec"]
        kept.save()


class _Methods:
    """Keyed by their source, so none is ever out of date."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._compiled: dict[str, bytes] = {}
        with suppress(OSError), open(self._path, "rb") as file:
            head, body = file.read(8), file.read()
            if head == _head(body):
                self._compiled = marshal.loads(body)
        self._known = len(self._compiled)

    def run(self, source: str | CodeType, *scopes: Any, **named: Any) -> None:
        if not isinstance(source, str):
            code = source
        elif source in self._compiled:
            code = marshal.loads(self._compiled[source])
        else:
            code = compile(source, "<string>", "exec", dont_inherit=True)
            self._compiled[source] = marshal.dumps(code)
        exec(code, *scopes, **named)

    def save(self) -> None:
        """As with bytecode, a folder that cannot be written only costs time."""
        if len(self._compiled) == self._known or sys.dont_write_bytecode:
            return
        body, draft = (
            marshal.dumps(dict([*self._compiled.copy().items()][-_MOST:])),
            f"{self._path}.{os.getpid()}",
        )
        with suppress(OSError):
            with open(draft, "xb") as file:
                file.write(_head(body) + body)
            os.replace(draft, self._path)


def _head(body: bytes) -> bytes:
    return MAGIC_NUMBER + zlib.crc32(body).to_bytes(4)
