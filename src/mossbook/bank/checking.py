"""Everything that is wrong in a bank's files, broken links included. It reads the files, not the index."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from mossbook.bank.documents import Document, read_document, spelled
from mossbook.bank.folders import Folder
from mossbook.bank.problems import FileProblem
from mossbook.bank.properties import is_placeholder
from mossbook.bank.scanning import SUFFIXES, Scan, is_document, scan_all
from mossbook.core.errors import shown
from mossbook.text.markdown import Link

_NUMBERED = re.compile(r"[-_]\d{1,3}$")  # as a repeated heading is told from the first
_OWN_ANCHOR = re.compile(r"""\b(?:id|name)=["']([^"'\n]{1,200})["']|\{#([^{}\n]{1,100})\}""")


def check(folders: Sequence[Folder]) -> list[FileProblem]:
    problems = []
    for scan in scan_all(folders, others=True):
        if scan.trouble:
            problems.append(FileProblem.at(scan.folder.path, scan.trouble))
        documents = [read_document(scan.folder, path) for path, _ in scan.files()]
        targets = _Targets(scan, documents)
        for document in documents:
            for link in (link for section in document.sections for link in section.links):
                targets.examine(document, link)
        problems += [*scan.problems, *(problem for each in documents for problem in each.problems)]
    return sorted(set(problems), key=lambda each: (each.file, each.line or 0, each.message))


class _Targets:
    """A wikilink names a file anywhere in the bank by the end of its path; a Markdown link gives a path."""

    def __init__(self, scan: Scan, documents: Sequence[Document]) -> None:
        self._bank = scan.folder.path
        self._anchors = {each.path: set(_anchors(each)) for each in documents if each.readable}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in (*(each.path for each in documents), *scan.others):
            name = _folded(posixpath.basename(path))
            self._by_name[name].append(path)
            if is_document(name):
                self._by_name[posixpath.splitext(name)[0]].append(path)
        for document in documents:
            for alias in (document.title, *document.properties.aliases):
                self._by_name[_folded(alias)].append(document.path)

    def examine(self, document: Document, link: Link) -> None:
        if link.is_external or is_placeholder(link.target):
            return
        name, target = shown(spelled(link)), link.target.replace("\\", "/")
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(document.path), target))
        if beside.partition("/")[0] == "..":
            document.complain(
                f"The link {name} leaves the bank, so it is not checked.", link.line, severity="warning"
            )
        elif not (paths := self._resolved(document, target, beside, link.wiki)):
            document.complain(f"The link {name} leads to no file. Mend it, or write that file.", link.line)
        elif link.anchor and not any(self._has_anchor(path, link.anchor) for path in paths):
            document.complain(f"The link {name} leads to no heading in {paths[0]}. Mend it.", link.line)

    def _resolved(self, document: Document, target: str, beside: str, is_wiki: bool) -> list[str]:
        if not target:
            return [document.path]
        from_top = posixpath.normpath(f"/{target.lstrip('/')}")[1:]
        spellings = (place + suffix for place in (beside.lstrip("/"), from_top) for suffix in (*SUFFIXES, ""))
        if exact := next((each for each in spellings if os.path.lexists(self._bank / each)), None):
            return [exact]
        if not is_wiki and "/" in target:
            return []
        wanted = _folded(from_top)
        named = self._by_name.get(posixpath.basename(wanted), [])
        return [each for each in named if "/" not in wanted or f"/{wanted}" in f"/{_folded(each)}"]

    def _has_anchor(self, path: str, anchor: str) -> bool:
        """Blocks, and places in files other than Markdown, are taken on trust."""
        if path not in self._anchors or anchor.startswith("^"):
            return True
        last = anchor.rpartition("#")[2]
        return _bare(last) in self._anchors[path] or _bare(_NUMBERED.sub("", last)) in self._anchors[path]


def _anchors(document: Document) -> Iterator[str]:
    yield "top"
    for section in document.sections:
        yield from map(_bare, section.headings[-1:])
        yield from (_bare(html or own) for html, own in _OWN_ANCHOR.findall(section.text))


def _bare(heading: str) -> str:
    """What a heading and every tool's slug of it have in common."""
    return "".join(filter(str.isalnum, _folded(heading)))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
