"""What an agent's tool calls say of its to-do list and the files that it changed."""

import json
import re
from pathlib import PurePath
from typing import Any

from mossbook.exchange.transcripts import ToolCall
from mossbook.hosts.hooks.parsing import storable

_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
# Codex sends a patch as it is, or quoted inside a command or a script.
_PATCHED = re.compile(r'\*\*\* (?:(?:Add|Update|Delete) File|Move to): ((?:[^\\"]|\\[^n"]){1,400})')
_QUOTED_LINE_END = re.compile(r"\\n[-+*@ ]")


def todo_change(call: ToolCall) -> dict[str, Any] | None:
    given = call.input
    listed = given.get("todos" if call.name == "TodoWrite" else "plan")
    if call.name in ("TodoWrite", "update_plan") and isinstance(listed, list):
        return {"todos": [_todo(each) for each in listed if isinstance(each, dict)]}
    if call.name == "TaskCreate":
        return _todo(dict(given))
    number = str(given.get("taskId"))
    if call.name == "TaskUpdate" and number.isdecimal() and len(number) < 10:
        return {"number": int(number), **_todo(dict(given))}
    return None


def files_changed(call: ToolCall, worktree: str) -> list[str]:
    given = call.input
    if call.name in _EDITORS:
        paths = [given.get("file_path") or given.get("notebook_path")]
    elif call.name == "apply_patch" and isinstance(given.get("changes"), dict):
        paths = list(given["changes"])
    else:
        written = json.dumps(given)
        is_patch = "*** Begin Patch" in written and "apply_patch" in call.name + written
        paths = [_unquoted(each) for each in _PATCHED.findall(written)] if is_patch else []
    return [_relative(storable(each), worktree) for each in paths if each and isinstance(each, str)]


def _todo(given: dict[str, Any]) -> dict[str, Any]:
    text = given.get("content") or given.get("step") or given.get("subject")
    found = {"text": text, "status": given.get("status")}
    return {name: storable(value)[:2_000] for name, value in found.items() if isinstance(value, str)}


def _unquoted(path: str) -> str:
    try:
        return _QUOTED_LINE_END.split(json.loads(f'"{path}"'))[0].strip()
    except ValueError:
        return ""


def _relative(path: str, worktree: str) -> str:
    whole = PurePath(path)
    return whole.relative_to(worktree).as_posix() if whole.is_relative_to(worktree) else path
