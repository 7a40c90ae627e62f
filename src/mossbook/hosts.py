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
Shell = Literal["bash", "powershell", "either"]

# The names under which a hook's input is read, whichever host sent it.
USUAL_FIELDS = {
    "event": ("hookEventName", "hook_event_name"),
    "conversation": ("conversation_id", "sessionId", "session_id"),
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
_exists = os.path.exists  # Path's own raises where a folder may not be entered


def _group(command: str, timeout: int) -> Json:
    return {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}


def _flat(command: str, timeout: int) -> Json:
    return {"type": "command", "command": command, "timeout": timeout}


def _specific(event: str, context: str, _given: Json) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}


def _in_group(listed: Json) -> list[tuple[Keys, Json]]:
    inner = listed.get("hooks")
    handlers = enumerate(inner if isinstance(inner, list) else [])
    return [(("hooks", index), each) for index, each in handlers if isinstance(each, dict)]


def _itself(listed: Json) -> list[tuple[Keys, Json]]:
    return [((), listed), *_in_group(listed)]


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
    editions: Callable[[], list[Path]] = list  # the files of its other editions that are installed
    table: Callable[[Json], Keys] = lambda _: ("mcpServers",)  # of servers, given the file's content
    extras: Json = _NOTHING  # given to a new entry, and then the user's
    command: Callable[[list[str]], Json] = lambda words: {"command": words[0], "args": words[1:]}
    words: Callable[[Json], object] = lambda entry: [entry.get("command"), *(entry.get("args") or [])]
    variables: str = "env"

    # How a variable reaches the server without its value being written down.
    inherits: bool | None = None  # whether all of the host's own do; None where that is not known
    reference: str | None = None  # a value that the host replaces with the variable NAME
    forwarded: str | None = None  # the entry's list of variables to pass on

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
    script: str | None = None  # in `setup`: the whole file, for a host that runs no commands itself
    shares: str | None = None  # the host whose file it reads, and in whose name its hooks are registered

    # Recognising it. `setup` passes --host, so only a hook written by hand is guessed at.
    is_proved: Callable[[Json, str | None], bool] = lambda _given, _stated: False  # even against --host
    resembles: Callable[[str, Json, Path], bool] = lambda _event, _given, _transcript: False
    guess_order: int = 0  # lowest first

    # Reading an event, and answering it.
    fields: Mapping[str, str] = _NOTHING  # its own names for any of USUAL_FIELDS
    unnamed: Mapping[str, str] = _NOTHING  # events that come without their name, by a field that they have
    project_variable: str = "CLAUDE_PROJECT_DIR"  # for an event that names no folder
    is_idle: Callable[[str, str, Json], bool] = lambda _event, _moment, _given: False
    answer: Callable[[str, str, Json], Json] = _specific  # from the event's name, the context and the input
    notice_key: str | None = "systemMessage"  # in an answer, for what is shown to the person
    instructions: tuple[str, ...] = ("AGENTS.md",)  # the files that it loads, in its folder or a project's
    transcripts: str | None = None  # where it keeps those that we can read, in its folder

    starts_after_compaction: bool = True  # or else the next prompt restores the context
    drops_context_at: tuple[str, ...] = ()  # causes of a start whose answer it throws away
    may_fire_twice: bool = False


class Host(_Record):
    name: str
    title: str
    folder: Callable[[], Path]  # of the settings that hold for all of a user's projects
    server: Server
    hooks: Hooks | None = None
    program: str | None = None
    advice: str | None = None  # what is left for the person to do after `setup`
    owns: Callable[[Path], bool] = _exists  # whether its folder shows that it is installed
    has_plugin: Callable[[Path], bool] = lambda _folder: False  # ours, from `plugins` in the repository

    def path(self, file: File) -> Path:
        return self.folder() / file if isinstance(file, str) else file()

    def server_files(self) -> list[Path]:
        editions = self.server.editions()
        return [self.path(self.server.file)] * (not editions or self._has_main_edition()) + editions

    def is_installed(self) -> bool:
        return self._has_main_edition() or bool(self.server.editions())

    def _has_main_edition(self) -> bool:
        import shutil

        has_files = self.owns(self.folder()) or _exists(self.path(self.server.file))
        return has_files or bool(self.program and shutil.which(self.program))


def _moved(variable: str) -> Path | None:
    return surroundings.absolute(value) if (value := surroundings.variables().get(variable)) else None


def _configuration() -> Path:
    return _moved("XDG_CONFIG_HOME") or Path.home() / ".config"


def _by_system(windows: str, others: Path) -> Path:
    roaming = _moved("APPDATA") or Path.home() / "AppData" / "Roaming"
    return roaming / windows if sys.platform == "win32" else others


def _applications() -> Path:
    """Where desktop applications keep their settings."""
    on_mac = Path.home() / "Library" / "Application Support"
    return _by_system("", on_mac if sys.platform == "darwin" else _configuration())


def _plain_configuration() -> Path:
    """For programs that follow XDG_CONFIG_HOME on Linux alone."""
    return Path.home() / ".config" if sys.platform == "darwin" else _configuration()


def _commented(folder: Path, stem: str) -> Path:
    paths = [folder / f"{stem}.{suffix}" for suffix in ("jsonc", "json")]
    return next(filter(_exists, paths), paths[1])


def _within(folder: Path, pattern: str, name: str = "") -> list[Path]:
    try:
        return [each / name for each in sorted(folder.glob(pattern))]
    except OSError:
        return []


def _packaged_claude() -> list[Path]:
    """Windows gives an application from an MSIX package its own copy of APPDATA."""
    packages = (_moved("LOCALAPPDATA") or Path.home() / "AppData" / "Local") / "Packages"
    return _within(packages, "Claude_*", "LocalCache/Roaming/Claude/claude_desktop_config.json")


def _enables_plugin(folder: Path) -> bool:
    import re

    try:
        text = (folder / "settings.json").read_text("utf-8", "replace")
    except OSError:
        return False
    return bool(re.search(r'"mossbook@[^"]*+"\s*+:\s*+true', text))


def _copilot() -> Path:
    return _moved("COPILOT_HOME") or Path.home() / ".copilot"


def _is_from_vscode(given: Json, stated: str | None) -> bool:
    """It runs Copilot CLI's hooks, and by a setting Claude Code's. Only it names a transcript every time."""
    transcript = str(given.get("transcript_path") or "")
    if "hookEventName" in given or "github.copilot-chat" in transcript.lower():
        return True
    is_cli = "session-state" in transcript or "stop_reason" in given or "custom_instructions" in given
    return stated == "copilot" and bool(transcript) and not is_cli


def _copilot_answer(event: str, context: str, given: Json) -> Json:
    if event != "userPromptTransformed":
        return {"additionalContext": context}
    return {"modifiedTransformedPrompt": f"{given['transformedPrompt']}\n\n{context}"}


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

_COPILOT_EVENTS = {
    **{event: moment for event, moment in _USUAL_EVENTS.items() if moment != "edit"},
    "userPromptTransformed": "prompt",
}
# Neither gets a hook for edits. VS Code would run it for every tool, and Copilot CLI takes no context there.
_COPILOT_FILE: Json = {
    "events": _COPILOT_EVENTS,
    "item": _flat,
    "handlers": _itself,
    "preamble": {"version": 1},
}
_IF_IT_SAYS = "its roots or the folder in which it starts the server"

_RECORDS = (
    Host(
        "claude-code",
        "Claude Code",
        lambda: _moved("CLAUDE_CONFIG_DIR") or Path.home() / ".claude",
        Server(
            lambda: (_moved("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json",
            extras=_STDIO,
            inherits=True,
            project_variable="CLAUDE_PROJECT_DIR",
        ),
        Hooks(
            "settings.json",
            editors="Edit|MultiEdit|Write|NotebookEdit",
            windows_shell="either",  # Git Bash where that is installed
            resembles=lambda *_: True,  # the others copy its form
            guess_order=1,
            instructions=("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"),
            transcripts="projects",
        ),
        program="claude",
        has_plugin=_enables_plugin,
    ),
    Host(
        "codex",
        "Codex",
        lambda: _moved("CODEX_HOME") or Path.home() / ".codex",
        Server("config.toml", table=lambda _: ("mcp_servers",), inherits=False, forwarded="env_vars"),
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
        Server("settings.json", inherits=False, reference="${NAME}"),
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
            transcripts="tmp",
            starts_after_compaction=False,
            drops_context_at=("clear",),
        ),
        program="gemini",
        advice="Gemini CLI runs no server or hook in a folder that you have not trusted.",
        owns=lambda folder: (
            _exists(folder) and not _within(folder, "antigravity*") + _within(folder, "config")
        ),
        has_plugin=lambda folder: _exists(folder / "extensions" / NAME),
    ),
    Host(
        "cursor",
        "Cursor",
        lambda: Path.home() / ".cursor",
        Server(
            "mcp.json",
            extras=_STDIO,
            reference="${env:NAME}",
            placeholder="${workspaceFolder}",
            starts_in_project=False,
            project_from="a session's handle or its roots",
        ),
        Hooks(
            "hooks.json",
            _CURSOR_EVENTS,
            item=lambda command, seconds: {"command": command, "timeout": seconds},
            handlers=_itself,
            preamble={"version": 1},
            is_proved=lambda given, _: "cursor_version" in given,  # it also runs Claude Code's hooks
            resembles=lambda event, *_: event in _CURSOR_EVENTS,
            guess_order=-1,
            project_variable="CURSOR_PROJECT_DIR",
            instructions=("AGENTS.md", ".cursorrules", ".cursor/rules/*.mdc"),
            transcripts="projects",
            is_idle=lambda event, *_: event.lower() == "stop",  # which has no reply in it
            answer=lambda event, context, _: (
                {"additional_context": context} | ({"continue": True} if "prompt" in event.lower() else {})
            ),
            notice_key=None,
            starts_after_compaction=False,
            may_fire_twice=True,
        ),
    ),
    Host(
        "claude-desktop",
        "Claude Desktop",
        lambda: _applications() / "Claude",
        Server("claude_desktop_config.json", _packaged_claude, inherits=False, starts_in_project=False),
    ),
    Host(
        "vscode",
        "VS Code",
        lambda: _applications() / "Code" / "User",
        # No placeholder: with no folder open, it would refuse to start the server.
        Server(
            "mcp.json",
            table=lambda _: ("servers",),
            extras=_STDIO,
            reference="${env:NAME}",
            starts_in_project=False,
            project_from="its roots",
        ),
        Hooks(
            lambda: Path.home() / ".copilot" / "hooks" / "mossbook.json",
            **_COPILOT_FILE,
            shares="copilot",
            is_proved=_is_from_vscode,
            fields={"turn": "timestamp"},
            instructions=("AGENTS.md", ".github/copilot-instructions.md"),
            starts_after_compaction=False,
            may_fire_twice=True,
        ),
    ),
    Host(
        "opencode",
        "OpenCode",
        lambda: _configuration() / "opencode",
        Server(
            lambda: _commented(_configuration() / "opencode", "opencode"),
            table=_opencode_table,
            extras={"type": "local"},
            command=lambda words: {"command": words},
            words=lambda entry: entry.get("command"),
            variables="environment",
            inherits=True,
        ),
        Hooks(
            "plugins/mossbook.js",
            editors="edit|write|apply_patch",
            script="opencode.js",
            notice_key=None,
            starts_after_compaction=False,
        ),
        program="opencode",
    ),
    Host(
        "copilot",
        "Copilot CLI",
        _copilot,
        Server(
            "mcp-config.json", extras={"type": "stdio", "tools": ["*"]}, inherits=False, reference="${NAME}"
        ),
        Hooks(
            "hooks/mossbook.json",
            **_COPILOT_FILE,
            unnamed={"transformedPrompt": "userPromptTransformed", "agentName": "SubagentStart"},
            resembles=lambda _, given, _transcript: "transformedPrompt" in given,
            guess_order=-1,
            # It drops the answer to `UserPromptSubmit`, which is there for VS Code.
            is_idle=lambda _, moment, given: moment == "prompt" and not given.get("transformedPrompt"),
            answer=_copilot_answer,
            notice_key=None,
            instructions=("AGENTS.md", "copilot-instructions.md", ".github/copilot-instructions.md"),
            starts_after_compaction=False,
        ),
        owns=lambda folder: _exists(folder) and _within(folder, "*") != [folder / "hooks"],  # VS Code's too
    ),
    Host(
        "antigravity",
        "Antigravity",
        lambda: Path.home() / ".gemini" / "config",
        Server(
            "mcp_config.json",
            lambda: _within(Path.home() / ".gemini", "antigravity/mcp_config.json"),  # before version 2
            starts_in_project=False,
            project_from=_IF_IT_SAYS,
        ),
        program="agy",
        owns=lambda folder: _exists(folder) or bool(_within(folder.parent, "antigravity*")),
    ),
    Host(
        "cline",
        "Cline",
        lambda: _moved("CLINE_DIR") or Path.home() / ".cline",
        Server(
            "data/settings/cline_mcp_settings.json",
            lambda: _within(
                _applications() / "Code" / "User" / "globalStorage",
                "saoudrizwan.claude-dev",
                "settings/cline_mcp_settings.json",
            ),
            reference="${env:NAME}",
            starts_in_project=False,
            project_from=_IF_IT_SAYS,
        ),
        program="cline",
    ),
    Host(
        "windsurf",
        "Windsurf",
        lambda: Path.home() / ".codeium" / "windsurf",
        Server(
            "mcp_config.json",
            # Devin Local
            lambda: _within(_by_system("", _plain_configuration()), "devin", "mcp_config.json"),
            reference="${env:NAME}",
            starts_in_project=False,
            project_from=_IF_IT_SAYS,
        ),
    ),
    # Unrelated programs are called `zed`, `goose`, `amp` and `copilot`, so PATH proves nothing.
    Host(
        "zed",
        "Zed",
        lambda: _by_system("Zed", _plain_configuration() / "zed"),
        Server(
            "settings.json",
            table=lambda _: ("context_servers",),
            starts_in_project=False,
            project_from=_IF_IT_SAYS,
        ),
    ),
    Host(
        "goose",
        "Goose",
        lambda: _by_system("Block/goose/config", _configuration() / "goose"),
        Server(
            "config.yaml",
            table=lambda _: ("extensions",),
            extras={
                "enabled": True,
                **_STDIO,
                "name": NAME,
                "description": "Long-term memory",
                "timeout": 300,
            },
            command=lambda words: {"cmd": words[0], "args": words[1:]},
            words=lambda entry: [entry.get("cmd"), *(entry.get("args") or [])],
            variables="envs",
        ),
    ),
    Host(
        "kiro",
        "Kiro",
        lambda: Path.home() / ".kiro",
        Server("settings/mcp.json", reference="${NAME}", starts_in_project=False, project_from=_IF_IT_SAYS),
        program="kiro-cli",
    ),
    Host(
        "amp",
        "Amp",
        lambda: Path.home() / ".config" / "amp",
        Server(
            lambda: _commented(Path.home() / ".config" / "amp", "settings"),
            table=lambda _: ("amp.mcpServers",),
            reference="${NAME}",
        ),
    ),
)

HOSTS = {host.name: host for host in _RECORDS}
HOOKS = {host.name: host.hooks for host in _RECORDS if host.hooks}


def hooks_of(name: str) -> Hooks:
    """A bookmark that a later version wrote may name a host that is not known here."""
    return HOOKS.get(name) or Hooks("")
