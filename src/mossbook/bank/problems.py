"""What is wrong with a file of the bank."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mossbook.core.plain import Plain
from mossbook.text.secrets import redact


@dataclass(frozen=True, slots=True)
class FileProblem(Plain):
    file: str
    line: int | None
    message: str
    severity: str = "error"  # or "warning", when nothing is lost and it may be meant

    @classmethod
    def at(cls, file: Path, message: str, line: int | None = None, *, severity: str = "error") -> Self:
        return cls(storable(file), line, redact(storable(message))[0], severity)

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.severity}: {self.message}"


def storable(name: str | Path) -> str:
    """A file's name may hold bytes that are no text."""
    text = os.fspath(name)
    if text.isascii():
        return text
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeError:
        return text.encode(errors="backslashreplace").decode()
