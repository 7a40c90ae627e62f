"""Files that we can tell but do not read. Most would pass for tables or notes, and give false facts."""

import re

from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import objects_in
from mossbook.exchange.formats.rows import text_column
from mossbook.text.front_matter import plain_lines
from mossbook.transcripts.turns import Entry, part, word

TOOL_OUTPUT = "an agent's saved tool output"

_CHAT = "another program's chat"
_CLINE, _VSCODE, _OPENCODE = "a Cline or Roo Code task", "a VS Code chat", "an OpenCode session"
_COPILOT, _TO_DO = "a Copilot CLI session", "an agent's to-do list"
_PROMPTS = "a host's list of typed prompts"
BY_SUFFIX = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet"),
    **dict.fromkeys((".docx", ".odt", ".pdf"), "a formatted document"),
    **dict.fromkeys((".html", ".htm"), "a web page"),
    ".vscdb": "an editor's own database",
}
_BY_FIELDS = (
    ({"ts", "type", "say"}, _CLINE),
    ({"ts", "type", "ask"}, _CLINE),
    ({"requests", "responderUsername"}, _VSCODE),
    ({"type", "data", "id", "parentId"}, _COPILOT),
    ({"step_index", "source", "type"}, "an Antigravity transcript"),
    ({"sessionID", "messageID"}, _OPENCODE),
    ({"sessionID", "role", "time"}, _OPENCODE),
    ({"role", "parts"}, "a chat in the form of Gemini's API"),
    ({"sessionId", "messageId", "message"}, _PROMPTS),
    ({"display", "pastedContents"}, _PROMPTS),
    ({"content", "status", "activeForm"}, _TO_DO),
    ({"header", "title", "products"}, "a Google Takeout activity list"),
    ({"conversations_memory"}, "Claude.ai's own memory"),
)
# How a chat that was exported as Markdown starts.
_BY_OPENING = (
    (re.compile(r"# [^\n]{0,300}+\n\n\*\*Session ID:\*\* ses_"), _OPENCODE),
    (re.compile(r"# \W{0,3}Copilot CLI Session\n"), _COPILOT),
    (re.compile(r"(?s)\A[\w.-]{1,40}+: .{0,20000}?\n\nGitHub Copilot: "), _VSCODE),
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
    r"(?im)^(?:#{1,4} ++|_?(?=\*\*)|(?=[\w ]{1,14}:))(?:[^\w\n]{0,6}+)"
    r"(?:(user(?: input)?|human|you|prompt)|assistant|model|(?:planner )?response|claude|chatgpt|gemini"
    r"|(?:github )?copilot|agent(?=[^\n]{0,200}\*\*_$))"
    r"(?: said)?(?::|(?: \([^\n]{1,200}\))?[^\w\n]{0,12}+_?$)"
)
_TOP, _OPENING_LINES = 50_000, 12


def kind_of(document: SourceFile) -> str | None:
    if sample := document.sample:
        is_blocks = all("type" in each and each.keys() <= {"type", "text", "annotations"} for each in sample)
        if is_blocks and all(each["type"] == "text" for each in sample):
            return TOOL_OUTPUT
        # Its log of calls to the model gives tools' output as the person's words.
        if {"role", "content"} <= sample[0].keys() and "<environment_details>" in document.head:
            return _CLINE
        return next(filter(None, map(_record_kind, sample)), None)
    top = plain_lines(document.head[:_TOP]).lstrip()
    if top.startswith("user:\n<"):
        return "Cursor's earlier plain-text transcript"
    if found := next((kind for opening, kind in _BY_OPENING if opening.match(top)), None):
        return found
    return _CHAT if document.suffix not in (".csv", ".tsv") and _is_dialogue(top) else None


def refusal(name: str, kind: str) -> str:
    remedy = _REMEDIES.get(kind, "To import it anyway, give --format.")
    return f"{name} is {kind}, which Mossbook does not read. {remedy}"


def _record_kind(record: Entry) -> str | None:
    if found := next((kind for fields, kind in _BY_FIELDS if fields <= record.keys()), None):
        return found
    if record.keys() == {"kind", "v"} and "requests" in part(record, "v"):  # a log of changes follows
        return _VSCODE
    is_task = record.get("status") in ("pending", "in_progress", "completed")
    if is_task and record.keys() == {"id", "content", "status", "priority"}:
        return _TO_DO
    has_messages = any(objects_in(record.get(name)) for name in ("messages", "history", "chats"))
    is_chat = not text_column(record, None) and (has_messages or record.get("from") in ("human", "gpt"))
    return _CHAT if is_chat or word(part(record, "message"), "role") else None


def _is_dialogue(text: str) -> bool:
    """It opens with the person, and the assistant answers. Notes that quote a chat start otherwise."""
    speakers = list(_SPEAKER.finditer(text))
    opening = text[: speakers[0].start()] if speakers else ""
    is_early = opening.count("\n") < _OPENING_LINES and "```" not in opening and opening.count("\n#") < 2
    return is_early and bool(speakers and speakers[0][1]) and not all(each[1] for each in speakers)
