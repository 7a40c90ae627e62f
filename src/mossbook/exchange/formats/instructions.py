"""CLAUDE.md, AGENTS.md and their like. Each rule in a list is a memory, and so is any other section."""

import re
from collections.abc import Iterator
from dataclasses import replace

from mossbook.core.errors import InvalidInput
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import Format, Found, Item, Reading, key_of, label
from mossbook.exchange.formats.markdown import RULE_FILES, Note, front_of, read_note
from mossbook.text import markdown

_NAME = "markdown"
_FILES = ("claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md")
_GLOBS = 100  # for one file, once braces are spelled out
_TITLE_CHARACTERS = 100
_BULLET = re.compile(r"^[-*+][ \t\xa0]++", re.MULTILINE)
_INCLUDE = re.compile(r"(?:[-*+] )?@[\w~./-]{1,500}+")


def _recognises(document: SourceFile) -> bool:
    return document.was_named or is_placed(document)


def is_placed(document: SourceFile) -> bool:
    """Whether a host would load it."""
    return _is_rule_of(".claude", document) or document.path.name.lower() in (*_FILES, *RULE_FILES)


def _is_rule_of(host: str, document: SourceFile) -> bool:
    return (host, "rules") in zip(document.path.parts, document.path.parts[1:], strict=False)


def _is_cursor_rule(document: SourceFile) -> bool:
    return (
        document.suffix == ".mdc" or _is_rule_of(".cursor", document) or "alwaysapply" in front_of(document)
    )


def _read(reading: Reading) -> Found:
    note = read_note(reading)
    paths = _paths(note.data.get("paths") or note.data.get("applyto"))
    return read_sections(reading, replace(note, fields={**note.fields, "paths": paths}))


def _read_cursor_rule(reading: Reading) -> Found:
    """Cursor ignores the globs of a rule that always applies. A preference is what every session is given."""
    note = read_note(reading)
    is_always = str(note.data.get("alwaysapply")).partition("#")[0].strip().lower() == "true"
    paths, description = (
        [] if is_always else _paths(note.data.get("globs")),
        label(note.data.get("description")),
    )
    fields = {**note.fields, "paths": paths, "extra": {"description": description} if description else {}}
    if is_always:
        fields["tags"] = ["preference", *fields["tags"]]
        reading.tally.notice(
            "Rules that always apply are tagged preference, so each session starts with them."
        )
    title = description if description and len(description) <= _TITLE_CHARACTERS else ""
    for item in read_sections(reading, replace(note, fields=fields), title):
        # The same words for other files are another rule.
        yield replace(item, key=key_of(_NAME, item.key, is_always, *sorted(paths)))


def _paths(written: object) -> list[str]:
    """A list of globs, or a text that lists them. Ours have no braces, so those are spelled out."""
    text = "\n".join(map(str, written)) if isinstance(written, list) else str(written or "")
    text = "\n".join(each.partition(" #")[0] for each in text.split("\n")).strip()  # YAML could not be read
    text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    waiting = [each.strip(" \t\"'") for each in re.findall(r"(?>\{[^{}\n]{0,500}+\}|[^,\n])++", text)]
    found: list[str] = []
    while waiting:
        if len(found) + len(waiting) > _GLOBS:
            raise InvalidInput(f"It has over {_GLOBS} globs. Use fewer, wider ones.")
        glob = waiting.pop(0)
        if braces := re.search(r"\{([^{}]{0,500}+)\}", glob):
            start, end = glob[: braces.start()], glob[braces.end() :]
            waiting[:0] = [start + each.strip() + end for each in braces[1].split(",")]
        elif glob and not glob.startswith("!"):
            found.append(glob)
    return list(dict.fromkeys(found))


def read_sections(reading: Reading, note: Note, title: str = "") -> Iterator[Item]:
    for section in markdown.sections(_without_comments(note.body), note.body_line):
        # The top heading of such a file is mostly just its name.
        headings = [each for each in section.headings if each.lower() not in _FILES][-2:]
        heading, rules = " / ".join(headings) or title, _rules(section.text)
        for text in filter(None, rules or [section.text]):
            if not text.strip("-*_ \n"):  # only a ruled line
                continue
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
    _read,
)
CURSOR_RULES = Format("cursor-rules", "Cursor's .mdc rules", _is_cursor_rule, _read_cursor_rule)
