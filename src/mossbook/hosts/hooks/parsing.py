"""What a host writes to a hook's standard input."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from mossbook.core.errors import InvalidInput, shown
from mossbook.core.files import decode
from mossbook.hosts.hooks.moments import MOMENTS
from mossbook.text import json_size

INPUT_BYTES = 32_000_000

_TEXT_CHARACTERS = 200_000
_MOMENT_OF = {name.lower(): moment for events in MOMENTS.values() for name, moment in events.items()}
_ONLY_GEMINI = MOMENTS["gemini"].keys() - MOMENTS["claude-code"].keys()
_ONLY_CURSOR = MOMENTS["cursor"].keys()
_TYPED = ("", "user", "sdk")  # the other sources of a prompt are the host's own timers


class Call(NamedTuple):
    name: str  # the host's name for the event
    moment: str | None  # None for an event that asks nothing of us
    host: str
    is_host_sure: bool
    conversation: str
    turn: str
    folder: str
    transcript: str
    cause: str
    prompt: str
    reply: str


def parse(data: bytes, host: str | None) -> Call:
    given = _object(data)
    name = _text(given, "hook_event_name")
    conversation = _text(given, "conversation_id", "session_id")
    if not name or not conversation:
        missing = "session_id" if name else "hook_event_name"
        raise InvalidInput(f"The event has no {missing}. Check that a supported host runs this hook.")
    # Cursor also runs the hooks that were registered for Claude Code.
    stated = "cursor" if "cursor_version" in given else host
    chosen = stated or _guess(name, given)
    return Call(
        name=name,
        moment=_moment(name, chosen, given),
        host=chosen,
        is_host_sure=stated is not None,
        conversation=conversation,
        turn=_text(given, "generation_id", "turn_id"),
        folder=_folder(given, chosen),
        transcript=_text(given, "transcript_path"),
        cause=_text(given, "source", "reason")[:40],
        prompt=_text(given, "prompt"),
        reply=_text(given, "last_assistant_message", "prompt_response", "text"),
    )


def is_check(data: bytes) -> bool:
    """Whether it is `mossbook doctor` asking, to see that the registered command runs."""
    return b"MossbookCheck" in data and _object(data).get("hook_event_name") == "MossbookCheck"


def storable(text: str) -> str:
    """Cut at a space, so that no secret is left too short to be recognised."""
    if len(text) > _TEXT_CHARACTERS:
        head = text[:_TEXT_CHARACTERS]
        text = head[: max(head.rfind(" "), head.rfind("\n"), _TEXT_CHARACTERS // 2)] + " …"
    return text.replace("\0", "").encode(errors="replace").decode()


def _object(data: bytes) -> dict[str, Any]:
    if len(data) > INPUT_BYTES:
        raise InvalidInput(f"The event is over the limit of {INPUT_BYTES:,} bytes, and was passed over.")
    text = decode(data, "The event")
    if json_size.has_too_many(text):
        raise InvalidInput(
            f"The event is over the limit of {json_size.VALUES:,} values, and was passed over."
        )
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        problem = "not a JSON object" if data.strip() else "empty"
        raise InvalidInput(f"Standard input is {problem}. A host must send its event there.")
    return given


def _text(given: dict[str, Any], *names: str) -> str:
    return next((storable(given[name]) for name in names if given.get(name) and type(given[name]) is str), "")


def _guess(name: str, given: dict[str, Any]) -> str:
    transcript = Path(_text(given, "transcript_path"))
    if name in _ONLY_CURSOR:
        return "cursor"
    if "turn_id" in given or transcript.name.startswith("rollout-") or ".codex" in transcript.parts:
        return "codex"
    if name in _ONLY_GEMINI or "timestamp" in given or ".gemini" in transcript.parts:
        return "gemini"
    return "claude-code"


def _moment(name: str, host: str, given: dict[str, Any]) -> str | None:
    moment = _MOMENT_OF.get(name.lower())
    if moment is None:
        raise InvalidInput(f"{shown(name)} is not an event that Mossbook handles. Remove that hook.")
    is_subagent = bool(given.get("agent_id"))
    is_timer = moment == "prompt" and _text(given, "source") not in _TYPED
    # Gemini CLI fires this on every turn, before it decides whether to compress.
    is_only_a_check = moment == "compact" and host == "gemini" and given.get("trigger") != "manual"
    is_bare_stop = host == "cursor" and name.lower() == "stop"
    return None if is_subagent or is_timer or is_only_a_check or is_bare_stop else moment


def _folder(given: dict[str, Any], host: str) -> str:
    """Cursor runs a person's hooks from its own folder, and gives no `cwd`."""
    roots = given.get("workspace_roots")
    root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else ""
    if os.name == "nt" and root[:1] == "/" and root[2:3] == ":":
        root = root[1:]
    named = os.environ.get("CURSOR_PROJECT_DIR" if host == "cursor" else "CLAUDE_PROJECT_DIR")
    return storable(root) or _text(given, "cwd") or named or str(Path.cwd())
