"""What a host gives its agent anyway, from files such as CLAUDE.md. It is neither learned nor injected."""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from mossbook.core.errors import InvalidInput
from mossbook.core.files import decode
from mossbook.hosts import HOSTS

_FILE_BYTES = 200_000
_INCLUDED = r"(?m)(?:^|\s)@([\w./-]{1,200}\.md)\b"
_MOST_INCLUDED = 10
_MOST_RULE_FILES = 100
LINES = 3_000


def loaded_by(host: str, folder: Path, root: Path) -> list[list[int]]:
    """A sketch of each line that this host loads in this folder of a project."""
    record = HOSTS.get(host)
    if not record or not record.hooks:
        return []
    folders = [record.folder(), *(each for each in (folder, *folder.parents) if each.is_relative_to(root))]
    files = [file for each in folders for name in record.hooks.instructions for file in _named(each, name)]
    texts = [
        (file, text)
        for file in files
        if (text := _read(file)) and (file.suffix != ".mdc" or re.search(r"(?m)^alwaysApply: ?true", text))
    ]
    if not texts:
        return []
    included = [file.parent / name for file, text in texts for name in re.findall(_INCLUDED, text)]
    whole = [*(text for _, text in texts), *map(_read, included[:_MOST_INCLUDED])]
    return [line for text in whole for line in _sketched(text)][:LINES]


def _named(folder: Path, name: str) -> list[Path]:
    return sorted(islice(folder.glob(name), _MOST_RULE_FILES)) if "*" in name else [folder / name]


@lru_cache(maxsize=16)  # a server that does the work of hooks meets the same files at each one
def _sketched(text: str) -> list[list[int]]:
    from mossbook.text.sketch import sketches

    return list(islice(sketches(text), LINES))


def _read(file: Path) -> str:
    """A host loads a file that is long or has a stray NUL, so what can be read of it counts."""
    data = b""
    with suppress(OSError, ValueError):  # the worst that follows is a rule said twice
        if file.is_file():
            with file.open("rb") as stream:
                data = stream.read(_FILE_BYTES)
    try:
        return decode(data, file.name)
    except InvalidInput:
        return data.replace(b"\0", b"").decode("utf-8-sig", "replace")
