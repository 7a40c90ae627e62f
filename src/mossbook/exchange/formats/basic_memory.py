"""Basic Memory's notes. The note and each of its observations is a memory, and each relation a link."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import Format, Found, Item, Reading, Relation, key_of, label, moment
from mossbook.exchange.formats.markdown import front_of, read_note
from mossbook.text import front_matter, markdown

_NAME = "basic-memory"
_BULLET = re.compile(r"\s*+(?:[-*+]|\d{1,9}[.)])\s++(.+)")
_CATEGORY = re.compile(
    r"\[(?!\s*+(?:[xX]|[^\w\s]|_)?\s*+\]|[\d:.,]++(?: - [\d:.,]++)?\])([^\[\]()]{1,60})\]\s++(?=\S)"
)
_BLOCK = re.compile(r"\s*+(?:$|[-*+]\s|\d{1,9}[.)]\s|#{1,6}\s|>|```|~~~|\||<|(?:---|\*\*\*|___|===))")
_HASHTAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]{0,100}+)")
_DATE = re.compile(
    r'@(?:[a-z]{1,20}:?)?(?:"([^"]{1,60})"|\[?(\d{4}-[^\s,]{1,40}+)(?:,[^\s)\]]{0,40}[)\]])?)\s*+'
)
_RELATION = re.compile(r'(?:"([^"]{1,100})"|([\w-]{1,100}+))\s++\[\[([^\[\]]{1,500}+)\]\]\s*+(?:\((.*)\))?')
_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)")


def _recognises(document: SourceFile) -> bool:
    front = front_of(document)
    bullets = [text for _, _, text in _bullets(front_matter.plain_lines(document.head).split("\n"))]
    is_structured = any(_CATEGORY.match(each) or _RELATION.fullmatch(each) for each in bullets)
    return {"permalink", "type"} <= front.keys() or (
        is_structured and ("permalink" in front or "title" in front)
    )


def _read(reading: Reading) -> Found:
    note, document = read_note(reading), reading.document
    title = label(note.data.get("title")) or document.path.stem
    lines = note.body.split("\n")
    bullets = list(_bullets(lines))
    observations = [each for each in bullets if _is_observation(each[2])]
    taken = {index for start, end, _ in observations for index in range(start, end)}
    prose = _prose(title, [line for index, line in enumerate(lines) if index not in taken])
    permalink = label(note.data.get("permalink"))
    key = key_of(_NAME, permalink or title, prose)
    names = (key, *map(_name, filter(None, [permalink, title, document.path.stem])))
    extra = {name: note.data[name] for name in ("permalink", "type") if note.data.get(name)}
    yield Item(document.name, key, {**note.fields, "content": prose, "extra": extra}, names)
    for index, _, text in observations:
        fields = _observation(title, text, note.fields)
        place = document.place(note.body_line + index)
        yield Item(place, key_of(_NAME, "observation", permalink or title, text), fields, part_of=key)
    yield from _relations(key, [text for _, _, text in bullets], note.body)


def _bullets(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """Each item's first line, the line after its last, and its text, which may have been wrapped."""
    fence = ""
    for index, line in enumerate(lines):
        if (found := _FENCE.match(line)) and found[1].startswith(fence):
            fence = "" if fence else found[1]
        elif not fence and (bullet := _BULLET.match(line)):
            end = index + 1
            while end < len(lines) and not _BLOCK.match(lines[end]):
                end += 1
            yield index, end, " ".join(each.strip() for each in (bullet[1], *lines[index + 1 : end]))


def _is_observation(text: str) -> bool:
    is_tagged = _HASHTAG.search(text) and not text.startswith("[") and not _RELATION.fullmatch(text)
    return bool(_CATEGORY.match(text) or is_tagged)


def _prose(title: str, lines: list[str]) -> str:
    """The note under its title, less the headings that its observations have left empty."""
    parts = [f"# {title}"]
    for section in markdown.sections("\n".join(lines)):
        if section.text:
            is_headed = section.level and section.headings[-1] != title
            parts += [f"{'#' * section.level} {section.headings[-1]}"] if is_headed else []
            parts.append(section.text)
    return "\n\n".join(parts)


def _observation(title: str, text: str, common: dict[str, Any]) -> dict[str, Any]:
    fields, tags = dict(common), _HASHTAG.findall(text)
    if category := _CATEGORY.match(text):
        text = text[category.end() :]
        tags.insert(0, category[1].strip())
        fields["type"] = (
            tags[0].lower() if tags[0].lower() in ("decision", "insight", "question", "goal") else None
        )
    if date := _DATE.match(text):
        with suppress(InvalidInput):  # then it stays in the text
            fields["occurred_at"] = moment(date[1] or date[2], "The date")
            text = text if "[" in date[0] else text[date.end() :]  # a range says more than its start
    return {**fields, "content": f"{title}: {text}", "tags": [*tags, *common["tags"]]}


def _relations(source: str, bullets: list[str], body: str) -> Iterator[Relation]:
    typed = set()
    for found in filter(None, map(_RELATION.fullmatch, bullets)):
        target = _name(found[3].partition("|")[0].partition("#")[0])
        typed.add(target)
        yield Relation(source, target, found[1] or found[2], found[4] or "")
    mentioned = (_name(link.target) for link in markdown.links(body) if link.wiki and link.target)
    yield from (Relation(source, each, "links_to") for each in dict.fromkeys(mentioned) if each not in typed)


def _name(written: str) -> str:
    """Titles, permalinks and file names, spelled alike."""
    words = (
        written.casefold().removeprefix("memory://").removesuffix(".md").replace("_", " ").replace("-", " ")
    )
    return "note " + " ".join(words.split())


FORMAT = Format(_NAME, "Basic Memory's notes", _recognises, _read)
