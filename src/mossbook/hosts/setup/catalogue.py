"""The hosts, and where each keeps the settings that hold for all of a user's projects."""

import os
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mossbook.hosts.setup.entries import Entry, Hooks, Server
from mossbook.text import values

_STDIO = {"type": "stdio"}


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    title: str
    folder: Path
    server: Server
    hooks: Hooks | None = None
    program: str | None = None
    advice: str | None = None  # what is left for the person to do
    project_from: str | None = None  # for a host that does not start the server in the project

    @property
    def entries(self) -> list[Entry]:
        return [self.server, self.hooks] if self.hooks else [self.server]

    @property
    def is_installed(self) -> bool:
        has_files = any(map(os.path.exists, (self.folder, self.server.path)))
        return has_files or bool(self.program and shutil.which(self.program))


def all_hosts() -> list[Host]:
    return [_claude_code(), _codex(), _gemini(), _cursor(), _claude_desktop(), _vscode(), _opencode()]


def named_hosts(names: Iterable[str]) -> list[Host]:
    hosts = {host.name: host for host in all_hosts()}
    return [hosts[name] for name in dict.fromkeys(values.choice(each, "host", list(hosts)) for each in names)]


def _claude_code() -> Host:
    moved = _folder("CLAUDE_CONFIG_DIR")
    folder = moved or Path.home() / ".claude"
    server = Server((moved or Path.home()) / ".claude.json", extras=_STDIO)
    hooks = Hooks(folder / "settings.json", "claude-code", windows_shell="bash")
    return Host("claude-code", "Claude Code", folder, server, hooks, "claude")


def _codex() -> Host:
    folder = _folder("CODEX_HOME") or Path.home() / ".codex"
    server, hooks = Server(folder / "config.toml", "mcp_servers"), Hooks(folder / "hooks.json", "codex")
    advice = "Codex skips new or changed hooks until you trust them: run /hooks there."
    return Host("codex", "Codex", folder, server, hooks, "codex", advice)


def _gemini() -> Host:
    folder = (_folder("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
    path = folder / "settings.json"
    return Host(
        "gemini", "Gemini CLI", folder, Server(path), Hooks(path, "gemini", ticks_a_second=1000), "gemini"
    )


def _cursor() -> Host:
    folder = Path.home() / ".cursor"
    hooks = Hooks(folder / "hooks.json", "cursor", is_flat=True)
    server = Server(folder / "mcp.json", extras=_STDIO, placeholder="${workspaceFolder}")
    return Host("cursor", "Cursor", folder, server, hooks, project_from="a session's handle or its roots")


def _claude_desktop() -> Host:
    folder = _applications() / "Claude"
    return Host(
        "claude-desktop",
        "Claude Desktop",
        folder,
        Server(folder / "claude_desktop_config.json"),
        project_from="",
    )


def _vscode() -> Host:
    folder = _applications() / "Code" / "User"
    return Host(
        "vscode", "VS Code", folder, Server(folder / "mcp.json", "servers", _STDIO), project_from="its roots"
    )


def _opencode() -> Host:
    folder = _configuration() / "opencode"
    paths = (folder / "opencode.jsonc", folder / "opencode.json")
    server = Server(next(filter(os.path.exists, paths), paths[1]), "mcp", {"type": "local"}, is_opencode=True)
    return Host("opencode", "OpenCode", folder, server, program="opencode")


def _applications() -> Path:
    """Where desktop applications keep their settings."""
    roaming = _folder("APPDATA") or Path.home() / "AppData" / "Roaming"
    folders = {"win32": roaming, "darwin": Path.home() / "Library" / "Application Support"}
    return folders.get(sys.platform) or _configuration()


def _configuration() -> Path:
    return _folder("XDG_CONFIG_HOME") or Path.home() / ".config"


def _folder(variable: str) -> Path | None:
    return Path(value).expanduser().absolute() if (value := os.environ.get(variable)) else None
