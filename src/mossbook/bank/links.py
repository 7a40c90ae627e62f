"""Where a document's links lead."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from mossbook.bank.sync import SUFFIXES, is_document
from mossbook.text.markdown import MarkdownLink

_ENDINGS = (*SUFFIXES, "", "/index.md", "/README.md")


class Targets:
    """A wikilink names a file anywhere in the bank by the end of its path; a Markdown link gives a path."""

    def __init__(self, names: Mapping[str, Iterable[str]], exists: Callable[[str], bool]) -> None:
        """`names` has each file's path, with its title and aliases."""
        self._exists = exists
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in sorted(names, key=lambda each: (each.count("/"), each)):
            name = _folded(posixpath.basename(path))
            self._by_name[name].append(path)
            if is_document(name):
                self._by_name[posixpath.splitext(name)[0]].append(path)
        for path, aliases in names.items():
            for alias in aliases:
                self._by_name[_folded(alias)].append(path)

    def of(self, source: str, link: MarkdownLink) -> list[str] | None:
        """The paths that it may mean, the likeliest first. None if it leaves the bank."""
        if not (target := link.target.replace("\\", "/")):
            return [source]
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(source), target))
        if beside.partition("/")[0] == "..":
            return None
        from_top = posixpath.normpath(f"/{target.lstrip('/')}")[1:]
        spellings = (place + ending for place in (beside.lstrip("/"), from_top) for ending in _ENDINGS)
        if exact := next(filter(self._exists, (each.lstrip("/") for each in spellings)), None):
            return [exact]
        if not link.wiki and "/" in target:
            return []
        wanted = _folded(from_top)
        named = self._by_name.get(posixpath.basename(wanted), [])
        return [each for each in named if "/" not in wanted or f"/{wanted}" in f"/{_folded(each)}"]


def bare(heading: str) -> str:
    """What a heading and every tool's slug of it have in common."""
    return "".join(filter(str.isalnum, _folded(heading)))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
