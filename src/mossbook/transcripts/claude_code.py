"""Claude Code's lines. The format is not a promised interface, so nothing in it is required."""

from mossbook.transcripts import turns
from mossbook.transcripts.actions import Result, Status, result
from mossbook.transcripts.boilerplate import own_words, slash_command
from mossbook.transcripts.turns import Entry, Ignored, Line, ToolCall, part, word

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
_COMMANDS = ("<command-name>", "<command-message>", "<task-notification>", "<teammate-message")


def wrote(entry: Entry) -> bool:
    kind = word(entry, "type")
    is_message = kind in ("user", "assistant") and isinstance(entry.get("message"), dict)
    is_message &= "parts" not in part(entry, "message")  # Qwen Code's lines are like these but for that
    return is_message or (
        kind in _BOOKKEEPING and not {"sessionId", "leafUuid", "snapshot"}.isdisjoint(entry)
    )


def read(entry: Entry) -> Line | Ignored:
    kind, attachment = word(entry, "type"), part(entry, "attachment")
    is_queued = attachment.get("type") == "queued_command"
    if kind == "tool_result":
        return turns.TOOL_OUTPUT
    if kind not in ("user", "assistant", "tool_use") and not is_queued:
        return turns.BOOKKEEPING if kind in _BOOKKEEPING else turns.unknown_record(entry.get("type"))
    if entry.get("isSidechain"):
        return turns.SUBAGENT
    if is_queued:
        return _queued(attachment)
    content = [dict(entry)] if kind == "tool_use" else part(entry, "message").get("content")
    return _prompt(entry, content) if kind == "user" else _reply(entry, content)


def _queued(attachment: Entry) -> Line | Ignored:
    """A prompt typed while the agent was at work."""
    prompt = _prompt(attachment, attachment.get("prompt"))
    is_typed = attachment.get("commandMode", "prompt") == "prompt"
    return prompt if is_typed and isinstance(prompt, Line) and prompt.text else turns.BOILERPLATE


def _prompt(entry: Entry, content: object) -> Line | Ignored:
    if any(block.get("type") == "tool_result" for block in turns.blocks(content)):
        return turns.TOOL_OUTPUT
    if entry.get("isMeta") or entry.get("isCompactSummary") or entry.get("sourceToolUseID"):
        return turns.BOILERPLATE
    origin, written = part(entry, "origin"), turns.texts(content)
    if origin.get("kind") in _MACHINES or "senderTaskId" in origin:
        return Line("user")
    if plan := word(entry, "planContent").strip():  # the agent wrote it, and the host sends it as a prompt
        return Line("user", cause="Implement the plan: " + plan.splitlines()[0].lstrip("# "))
    if command := next(filter(None, map(slash_command, written)), ""):  # any other block is its expansion
        return Line("user", own_words(next(filter(slash_command, written))), cause=command)
    text = turns.joined([own_words(each) for each in written])
    if text or any(each.lstrip().startswith(_COMMANDS) for each in written):
        return Line("user", text)
    return turns.BOILERPLATE


def _reply(entry: Entry, content: object) -> Line | Ignored:
    message = part(entry, "message")
    if entry.get("isMeta") or entry.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
        return turns.BOILERPLATE
    text = turns.joined([own_words(each) for each in turns.texts(content)])
    calls = block_calls(content)
    if not text and not calls:
        return turns.TOOL_OUTPUT
    return Line("assistant", text, calls, is_interim=message.get("stop_reason") == "tool_use")


def block_calls(content: object) -> tuple[ToolCall, ...]:
    return tuple(
        turns.tool_call(word(block, "name"), block.get("input"), word(block, "id"))
        for block in turns.blocks(content)
        if block.get("type") == "tool_use"
    )


def block_results(content: object, unmarked: Status) -> list[Result]:
    """`unmarked` is the status of a result that is not marked as an error."""
    return [
        result(
            word(block, "tool_use_id"),
            turns.output(block.get("content")),
            "failed" if block.get("is_error") else unmarked,
        )
        for block in turns.blocks(content)
        if block.get("type") == "tool_result"
    ]


def results(entry: Entry) -> list[Result]:
    if entry.get("isSidechain"):
        return []
    details = part(entry, "toolUseResult")
    found = block_results(
        part(entry, "message").get("content"), "failed" if details.get("is_error") else "ok"
    )
    if details.get("interrupted") or entry.get("toolDenialKind"):
        return [each._replace(status="stopped") for each in found]
    return [each._replace(status="unknown") for each in found] if details.get("backgroundTaskId") else found
