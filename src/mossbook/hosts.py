"""The agent hosts: one record for each, which holds all that differs between them.

Every hook imports this, so it generates no code, and no file is looked for until it is asked for.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, dataclass_transform

from mossbook.core import surroundings

NAME = "mossbook"  # of our server, in a host's file

Json = Mapping[str, Any]
Keys = tuple[str | int, ...]
File = str | Callable[[], Path]  # a name in the host's folder, or how to find it
Shell = Literal["bash", "powershell"]

# The names under which a hook's input is read, whichever host sent it.
USUAL_FIELDS = {
    "event": ("hook_event_name",),
    "conversation": ("conversation_id", "session_id"),
    "turn": ("generation_id", "turn_id"),
    "roots": ("workspace_roots",),
    "folder": ("cwd",),
    "transcript": ("transcript_path",),
    "cause": ("source", "reason"),
    "prompt": ("prompt",),
    "reply": ("last_assistant_message", "prompt_response", "text"),
}
_USUAL_EVENTS = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "Stop": "reply",
    "PreCompact": "compact",
    "SessionEnd": "end",
    "PreToolUse": "edit",
    "SubagentStart": "subagent",
}
_NOTHING: Json = {}
_STDIO = {"type": "stdio"}


def _group(command: str, timeout: int) -> Json:
    return {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}


def _in_group(listed: Json) -> list[tuple[Keys, Json]]:
    inner = listed.get("hooks")
    handlers = enumerate(inner if isinstance(inner, list) else [])
    return [(("hooks", index), each) for index, each in handlers if isinstance(each, dict)]


@dataclass_transform(eq_default=False)
class _Record:
    """A dataclass to the type checker. Real ones, or named tuples, would add milliseconds to each hook."""

    def __init__(self, *values: object, **named: object) -> None:
        kind = type(self)
        defaults = {name: vars(kind)[name] for name in kind.__annotations__ if name in vars(kind)}
        vars(self).update(defaults, **dict(zip(kind.__annotations__, values, strict=False)), **named)


class Server(_Record):
    """How a host is told to start the MCP server, and how the server then learns the project."""

    file: File
    table: Callable[[Json], Keys] = lambda _: ("mcpServers",)  # of servers, given the file's content
    extras: Json = _NOTHING  # given to a new entry, and then the user's
    command: Callable[[list[str]], Json] = lambda words: {"command": words[0], "args": words[1:]}
    words: Callable[[Json], object] = lambda entry: [entry.get("command"), *(entry.get("args") or [])]
    variables: str = "env"

    project_variable: str | None = None  # that the host sets of its own accord
    placeholder: str | None = None  # what the host replaces with the open folder
    starts_in_project: bool = True
    project_from: str | None = None  # what else tells it, in words for `doctor`


class Hooks(_Record):
    """How a host's hooks are registered, read and answered. The defaults are what most hosts do."""

    file: File
    events: Mapping[str, str] = _USUAL_EVENTS  # the moment of a conversation that each stands for

    # Registering: an item of an event's list, from a command and seconds; and the handlers in such an item.
    item: Callable[[str, int], Json] = _group
    handlers: Callable[[Json], list[tuple[Keys, Json]]] = _in_group
    editors: str = ""  # a pattern for the tools that edit files, to which the moment `edit` is confined
    preamble: Json = _NOTHING  # what the file needs beside `hooks`
    windows_shell: Shell = "powershell"

    # Recognising it. `setup` passes --host, so only a hook written by hand is guessed at.
    signature: str | None = None  # a field that proves it, even against --host
    resembles: Callable[[str, Json, Path], bool] = lambda _event, _given, _transcript: False
    guess_order: int = 0  # lowest first

    # Reading an event, and answering it.
    fields: Mapping[str, str] = _NOTHING  # its own names for any of USUAL_FIELDS
    project_variable: str = "CLAUDE_PROJECT_DIR"  # for an event that names no folder
    is_idle: Callable[[str, str, Json], bool] = lambda _event, _moment, _given: False
    answer: Callable[[str, str], Json] = lambda event, context: {
        "hookSpecificOutput": {"hookEventName": event, "additionalContext": context}
    }
    notice_key: str | None = "systemMessage"  # in an answer, for what is shown to the person
    instructions: tuple[str, ...] = ("AGENTS.md",)  # the files that it loads, in its folder or a project's
    transcripts: str | None = None  # where it keeps those that we can read, in its folder

    takes_context_on_prompt: bool = True
    starts_after_compaction: bool = True  # or else the next prompt restores the context
    may_fire_twice: bool = False


class Host(_Record):
    name: str
    title: str
    folder: Callable[[], Path]  # of the settings that hold for all of a user's projects
    server: Server
    hooks: Hooks | None = None
    program: str | None = None
    advice: str | None = None  # what is left for the person to do after `setup`

    def path(self, file: File) -> Path:
        return self.folder() / file if isinstance(file, str) else file()

    def is_installed(self) -> bool:
        import shutil

        has_files = any(map(os.path.exists, (self.folder(), self.path(self.server.file))))
        return has_files or bool(self.program and shutil.which(self.program))


def _moved(variable: str) -> Path | None:
    return surroundings.absolute(value) if (value := surroundings.variables().get(variable)) else None


def _configuration() -> Path:
    return _moved("XDG_CONFIG_HOME") or Path.home() / ".config"


def _applications() -> Path:
    """Where desktop applications keep their settings."""
    roaming = _moved("APPDATA") or Path.home() / "AppData" / "Roaming"
    folders = {"win32": roaming, "darwin": Path.home() / "Library" / "Application Support"}
    return folders.get(sys.platform) or _configuration()


def _opencode_file() -> Path:
    paths = [_configuration() / "opencode" / name for name in ("opencode.jsonc", "opencode.json")]
    return next(filter(os.path.exists, paths), paths[1])


def _opencode_table(content: Json) -> Keys:
    """OpenCode 2 nests its servers one level deeper. The shape that is in the file decides."""
    table = content.get("mcp")
    nested = table.get("servers") if isinstance(table, dict) and table.get(NAME) is None else None
    is_nested = isinstance(nested, dict) and not isinstance(nested.get("type"), str)
    return ("mcp", "servers") if is_nested else ("mcp",)


_CURSOR_EVENTS = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "afterAgentResponse": "reply",
    "preCompact": "compact",
    "sessionEnd": "end",
}

_RECORDS = (
    Host(
        "claude-code",
        "Claude Code",
        lambda: _moved("CLAUDE_CONFIG_DIR") or Path.home() / ".claude",
        Server(
            lambda: (_moved("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json",
            extras=_STDIO,
            project_variable="CLAUDE_PROJECT_DIR",
        ),
        Hooks(
            "settings.json",
            editors="Edit|MultiEdit|Write|NotebookEdit",
            windows_shell="bash",
            resembles=lambda *_: True,  # the others copy its form
            guess_order=1,
            instructions=("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"),
            transcripts="projects",
        ),
        program="claude",
    ),
    Host(
        "codex",
        "Codex",
        lambda: _moved("CODEX_HOME") or Path.home() / ".codex",
        Server("config.toml", lambda _: ("mcp_servers",)),
        Hooks(
            "hooks.json",
            editors="apply_patch",
            resembles=lambda _, given, transcript: (
                "turn_id" in given or transcript.name.startswith("rollout-") or ".codex" in transcript.parts
            ),
            transcripts="sessions",
        ),
        program="codex",
        advice="Codex skips new or changed hooks until you trust them: run /hooks there.",
    ),
    Host(
        "gemini",
        "Gemini CLI",
        lambda: (_moved("GEMINI_CLI_HOME") or Path.home()) / ".gemini",
        Server("settings.json"),
        Hooks(
            "settings.json",
            {
                "SessionStart": "start",
                "BeforeAgent": "prompt",
                "AfterAgent": "reply",
                "PreCompress": "compact",
                "SessionEnd": "end",
                "AfterTool": "edit",  # `BeforeTool` can only allow or deny
            },
            editors="^(?:write_file|replace)$",
            item=lambda command, seconds: _group(command, seconds * 1000),
            resembles=lambda event, given, transcript: (
                event in ("BeforeAgent", "AfterAgent", "PreCompress", "AfterTool")
                or "timestamp" in given
                or ".gemini" in transcript.parts
            ),
            # It fires this on every turn, before it decides whether to compress.
            is_idle=lambda _, moment, given: moment == "compact" and given.get("trigger") != "manual",
            instructions=("GEMINI.md",),
            starts_after_compaction=False,
        ),
        program="gemini",
    ),
    Host(
        "cursor",
        "Cursor",
        lambda: Path.home() / ".cursor",
        Server(
            "mcp.json",
            extras=_STDIO,
            placeholder="${workspaceFolder}",
            starts_in_project=False,
            project_from="a session's handle or its roots",
        ),
        Hooks(
            "hooks.json",
            _CURSOR_EVENTS,
            item=lambda command, seconds: {"command": command, "timeout": seconds},
            handlers=lambda listed: [((), listed), *_in_group(listed)],
            preamble={"version": 1},
            signature="cursor_version",  # it also runs the hooks that were registered for Claude Code
            resembles=lambda event, *_: event in _CURSOR_EVENTS,
            guess_order=-1,
            project_variable="CURSOR_PROJECT_DIR",
            is_idle=lambda event, *_: event.lower() == "stop",  # which has no reply in it
            answer=lambda _, context: {"additional_context": context},
            notice_key=None,
            takes_context_on_prompt=False,
            may_fire_twice=True,
        ),
    ),
    Host(
        "claude-desktop",
        "Claude Desktop",
        lambda: _applications() / "Claude",
        Server("claude_desktop_config.json", starts_in_project=False),
    ),
    Host(
        "vscode",
        "VS Code",
        lambda: _applications() / "Code" / "User",
        # No placeholder: with no folder open, it would refuse to start the server.
        Server("mcp.json", lambda _: ("servers",), _STDIO, starts_in_project=False, project_from="its roots"),
    ),
    Host(
        "opencode",
        "OpenCode",
        lambda: _configuration() / "opencode",
        Server(
            _opencode_file,
            _opencode_table,
            {"type": "local"},
            command=lambda words: {"command": words},
            words=lambda entry: entry.get("command"),
            variables="environment",
        ),
        program="opencode",
    ),
)

HOSTS = {host.name: host for host in _RECORDS}
HOOKS = {host.name: host.hooks for host in _RECORDS if host.hooks}


def hooks_of(name: str) -> Hooks:
    """A bookmark that a later version wrote may name a host that is not known here."""
    return HOOKS.get(name) or Hooks("")
