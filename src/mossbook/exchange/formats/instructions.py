"""CLAUDE.md, AGENTS.md and their like. Each rule in a list is a memory, and so is any other section."""

import re

from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import Format, Found, Item, Reading, key_of
from mossbook.exchange.formats.markdown import Note, read_note
from mossbook.text import markdown

_NAME = "markdown"
_FILES = ("claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md")
_BULLET = re.compile(r"^[-*+][ \t\xa0]++", re.MULTILINE)
_INCLUDE = re.compile(r"(?:[-*+] )?@[\w~./-]{1,500}+")


def _recognises(document: SourceFile) -> bool:
    is_rule = (".claude", "rules") in zip(document.path.parts, document.path.parts[1:], strict=False)
    return document.was_named or is_rule or document.path.name.lower() in _FILES


def read_sections(reading: Reading, note: Note) -> Found:
    for section in markdown.sections(_without_comments(note.body), note.body_line):
        # The top heading of such a file is mostly just its name.
        headings = [each for each in section.headings if each.lower() not in _FILES][-2:]
        heading, rules = " / ".join(headings), _rules(section.text)
        for text in filter(None, rules or [section.text]):
            if all(map(_INCLUDE.fullmatch, text.splitlines())):
                reading.tally.skip("@ lines that include another file")
                continue
            content = (f"{heading}: {text}" if rules else f"# {heading}\n\n{text}") if heading else text
            place = reading.document.place(section.first_line)
            yield Item(place, key_of(_NAME, content), {**note.fields, "content": content})


def _rules(text: str) -> list[str]:
    """The items of a section that is one bulleted list and nothing else."""
    is_list = all(not line.strip() or line[0].isspace() or _BULLET.match(line) for line in text.split("\n"))
    return [each.strip() for each in _BULLET.split(text)[1:]] if is_list and _BULLET.match(text) else []


def _without_comments(body: str) -> str:
    """Hosts do not load HTML comments that start a line. Their lines stay, blank, to keep the numbering."""
    lines, is_code, is_comment = body.split("\n"), False, False
    last_closing = max((index for index, line in enumerate(lines) if "-->" in line), default=-1)
    for index, line in enumerate(lines):
        if is_comment or (not is_code and index <= last_closing and line.lstrip().startswith("<!--")):
            _, closing, lines[index] = line.partition("-->")
            is_comment = not closing
        elif line.lstrip().startswith(("```", "~~~")):
            is_code = not is_code
    return "\n".join(lines)


FORMAT = Format(
    _NAME,
    "CLAUDE.md, AGENTS.md, or another Markdown file given by name",
    _recognises,
    lambda reading: read_sections(reading, read_note(reading)),
)
