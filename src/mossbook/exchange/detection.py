"""Telling a document's format."""

from mossbook.core.errors import InvalidInput, shown
from mossbook.exchange.documents import Document
from mossbook.exchange.formats import (
    agent_transcripts,
    basic_memory,
    chatgpt,
    claude_ai,
    claude_memory,
    csv_rows,
    instructions,
    json_rows,
    mcp_memory,
    mem0,
)
from mossbook.exchange.formats.notes import is_markdown
from mossbook.exchange.json_stream import Bad

OWN = "mossbook"

# The first that recognises a document takes it, so the general ones come last.
_MARKDOWN = (basic_memory.FORMAT, claude_memory.FORMAT, instructions.FORMAT)
_DATA = (
    chatgpt.FORMAT,
    claude_ai.FORMAT,
    agent_transcripts.CODEX,
    agent_transcripts.CLAUDE_CODE,
    mcp_memory.FORMAT,
    mem0.FORMAT,
    json_rows.FORMAT,
    csv_rows.FORMAT,
)
FORMATS = {each.name: each for each in (*_DATA, *_MARKDOWN)}
NAMES = (OWN, *FORMATS)


def detect(document: Document, chosen: str | None, column: str | None) -> str | None:
    """A chosen format is forced on a named file. In a folder it picks out the files of its kind."""
    if chosen and document.was_named:
        return chosen
    if chosen and FORMATS.get(chosen) in _MARKDOWN:
        return chosen if is_markdown(document) else None
    found = _detected(document, column)
    return found if chosen in (None, found) else None


def _detected(document: Document, column: str | None) -> str | None:
    if is_markdown(document):
        return next((each.name for each in _MARKDOWN if each.recognises(document)), None)
    if document.sample and document.sample[0].get("kind") == OWN:
        return OWN
    if column:
        return next(
            (each.FORMAT.name for each in (json_rows, csv_rows) if each.has_text(document, column)), None
        )
    return next((each.name for each in _DATA if each.recognises(document)), None)


def known_formats() -> str:
    lines = [f"  {each.name}: {each.description}" for each in FORMATS.values()]
    return "\n".join(["Known formats:", f"  {OWN}: the JSON Lines of `mossbook export`", *lines])


def unknown_format(document: Document, column: str | None) -> InvalidInput:
    hint = "Choose one with --format."
    if document.sample or document.suffix in (".csv", ".tsv"):
        names = ", ".join(document.sample[0]) if document.sample else document.head.strip().partition("\n")[0]
        missing = f"No column is called {shown(column)}" if column else "No column is known to hold text"
        hint = f"{missing}; it starts with {shown(names.strip())}. Name the column with --column."
    elif document.is_json:
        line, first = next(iter(document.records()), (1, None))
        hint = f"Line {line:,}: {first.why}" if isinstance(first, Bad) else "It holds no JSON objects."
    return InvalidInput(f"The format of {document.name} is unknown. {hint} {known_formats()}")
