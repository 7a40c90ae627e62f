"""Files that we can tell but do not read. Most would pass for tables or notes, and give false facts."""

import re

from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import objects_in
from mossbook.exchange.formats.rows import text_column
from mossbook.text.front_matter import plain_lines
from mossbook.transcripts.turns import Entry, part, word

TOOL_OUTPUT = "an agent's saved tool output"

_CHAT = "another program's chat"
_PROMPTS = "a host's list of typed prompts"
BY_SUFFIX = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet"),
    **dict.fromkeys((".docx", ".odt", ".pdf"), "a formatted document"),
    **dict.fromkeys((".html", ".htm"), "a web page"),
    ".vscdb": "an editor's own database",
}
_BY_FIELDS = (
    ({"ts", "type", "say"}, "a Cline or Roo Code task"),
    ({"requests", "responderUsername"}, "a VS Code chat"),
    ({"type", "data", "id", "parentId"}, "a Copilot CLI session"),
    ({"step_index", "source", "type"}, "an Antigravity transcript"),
    ({"sessionID", "messageID"}, "an OpenCode session"),
    ({"role", "parts"}, "a chat in the form of Gemini's API"),
    ({"sessionId", "messageId", "message"}, _PROMPTS),
    ({"display", "pastedContents"}, _PROMPTS),
    ({"content", "status", "activeForm"}, "an agent's to-do list"),
    ({"header", "title", "products"}, "a Google Takeout activity list"),
    ({"conversations_memory"}, "Claude.ai's own memory"),
)
_REMEDIES = {
    "a spreadsheet": "Save it as CSV.",
    "a formatted document": "Save it as Markdown.",
    "a web page": "Save it as Markdown. Of a ChatGPT export, give the zip.",
    "an editor's own database": "For Cursor's chats, give ~/.cursor/projects.",
    _PROMPTS: "Give the host's folder of transcripts.",
    "Cursor's earlier plain-text transcript": "Export the chat from Cursor, and give that file.",
}
_SPEAKER = re.compile(
    r"(?im)^(?:#{1,4} ++|(?=\*\*|[\w ]{1,14}:))(?:[^\w\n]{0,6}+)"
    r"(?:(user|human|you|prompt)|assistant|model|response|claude|chatgpt|gemini|github copilot)"
    r"(?: said)?(?::|[^\w\n]{0,12}+$)"
)
_TOP, _OPENING_LINES = 50_000, 12


def kind_of(document: SourceFile) -> str | None:
    if sample := document.sample:
        is_blocks = all("type" in each and each.keys() <= {"type", "text", "annotations"} for each in sample)
        if is_blocks and all(each["type"] == "text" for each in sample):
            return TOOL_OUTPUT
        return next(filter(None, map(_record_kind, sample)), None)
    top = plain_lines(document.head[:_TOP]).lstrip()
    if top.startswith("user:\n<"):
        return "Cursor's earlier plain-text transcript"
    return _CHAT if document.suffix not in (".csv", ".tsv") and _is_dialogue(top) else None


def refusal(name: str, kind: str) -> str:
    remedy = _REMEDIES.get(kind, "To import it anyway, give --format.")
    return f"{name} is {kind}, which Mossbook does not read. {remedy}"


def _record_kind(record: Entry) -> str | None:
    if found := next((kind for fields, kind in _BY_FIELDS if fields <= record.keys()), None):
        return found
    has_messages = any(objects_in(record.get(name)) for name in ("messages", "history", "chats"))
    is_chat = not text_column(record, None) and (has_messages or record.get("from") in ("human", "gpt"))
    return _CHAT if is_chat or word(part(record, "message"), "role") else None


def _is_dialogue(text: str) -> bool:
    """It opens with the person, and the assistant answers. Notes that quote a chat start otherwise."""
    speakers = list(_SPEAKER.finditer(text))
    opening = text[: speakers[0].start()] if speakers else ""
    is_early = opening.count("\n") < _OPENING_LINES and "```" not in opening and opening.count("\n#") < 2
    return is_early and bool(speakers and speakers[0][1]) and not all(each[1] for each in speakers)
