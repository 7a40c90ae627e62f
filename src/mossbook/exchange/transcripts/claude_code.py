"""Claude Code's lines. The format is not a promised interface, so nothing in it is required."""

from mossbook.exchange.transcripts import events
from mossbook.exchange.transcripts.boilerplate import own_words
from mossbook.exchange.transcripts.events import Entry, Event, Ignored, part, word

HOST = "claude-code"

_BOOKKEEPING = {
    "agent-name",
    "ai-title",
    "attachment",
    "custom-title",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "summary",
    "system",
    "worktree-state",
}
_MACHINES = ("task-notification", "coordinator", "peer", "auto-continuation")
_COMMANDS = ("<command-name>", "<command-message>", "<task-notification>")


def wrote(entry: Entry) -> bool:
    kind = word(entry, "type")
    is_message = kind in ("user", "assistant") and isinstance(entry.get("message"), dict)
    return is_message or (
        kind in _BOOKKEEPING and not {"sessionId", "leafUuid", "snapshot"}.isdisjoint(entry)
    )


def read(entry: Entry) -> Event | Ignored:
    kind, attachment = word(entry, "type"), part(entry, "attachment")
    is_queued = attachment.get("type") == "queued_command"
    if kind == "tool_result":
        return events.TOOL_OUTPUT
    if kind not in ("user", "assistant", "tool_use") and not is_queued:
        return events.BOOKKEEPING if kind in _BOOKKEEPING else events.unknown_record(entry.get("type"))
    if entry.get("isSidechain"):
        return events.SUBAGENT
    if is_queued:
        return _queued(attachment)
    content = [dict(entry)] if kind == "tool_use" else part(entry, "message").get("content")
    return _prompt(entry, content) if kind == "user" else _reply(entry, content)


def _queued(attachment: Entry) -> Event | Ignored:
    """A prompt typed while the agent was at work."""
    prompt = _prompt(attachment, attachment.get("prompt"))
    is_typed = attachment.get("commandMode", "prompt") == "prompt"
    return prompt if is_typed and isinstance(prompt, Event) and prompt.text else events.BOILERPLATE


def _prompt(entry: Entry, content: object) -> Event | Ignored:
    if any(block.get("type") == "tool_result" for block in events.blocks(content)):
        return events.TOOL_OUTPUT
    if entry.get("isMeta") or entry.get("isCompactSummary"):
        return events.BOILERPLATE
    origin, written = part(entry, "origin"), events.texts(content)
    if origin.get("kind") in _MACHINES or "senderTaskId" in origin:
        return Event("user")
    text = events.joined([own_words(each) for each in written])
    if text or any(each.lstrip().startswith(_COMMANDS) for each in written):
        return Event("user", text)
    return events.BOILERPLATE


def _reply(entry: Entry, content: object) -> Event | Ignored:
    message = part(entry, "message")
    if entry.get("isMeta") or entry.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
        return events.BOILERPLATE
    text = events.joined([own_words(each) for each in events.texts(content)])
    calls = tuple(
        events.tool_call(word(block, "name"), block.get("input"))
        for block in events.blocks(content)
        if block.get("type") == "tool_use"
    )
    if not text and not calls:
        return events.TOOL_OUTPUT
    return Event("assistant", text, calls, is_interim=message.get("stop_reason") == "tool_use")
