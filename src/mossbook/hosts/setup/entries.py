"""What we add to a host's files: the server's entry, and a hook for each event."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.hosts.hooks.moments import EVENTS, MOMENTS
from mossbook.hosts.setup.commands import Launch, Shell, hook_words, is_ours
from mossbook.hosts.setup.documents import Document
from mossbook.hosts.setup.jsonc import Keys
from mossbook.mcp.projects import VARIABLE

NAME = "mossbook"

_SECONDS = {"start": 10, "prompt": 10, "reply": 30, "compact": 30, "end": 3}  # Codex allows an end 3 at most


@dataclass(frozen=True, slots=True)
class Server:
    path: Path
    table: str = "mcpServers"
    extras: Mapping[str, Any] = field(default_factory=dict)  # given to a new entry, and then the user's
    is_opencode: bool = False
    placeholder: str | None = None  # what the host replaces with the open folder

    def add(self, document: Document, launch: Launch) -> str:
        """Keys, variables and a `--space` that the user added to our entry are kept."""
        keys, found = self._keys(document), self.command(document)
        words = launch.server()
        if found is None and self.is_present(document):
            raise InvalidInput(
                f"{self.path} has a server called {NAME} that set-up did not write. "
                "Remove or rename it, and run this again."
            )
        if found and "--space" in found[0][:-1]:
            words += ["--space", found[0][found[0].index("--space") + 1]]
        command = {"command": words} if self.is_opencode else {"command": words[0], "args": words[1:]}
        if found is None:
            document.put(keys, {**self.extras, **command, self._variables: launch.environment()})
        for key, value in command.items():
            document.put((*keys, key), value)
        for name, value in launch.environment().items():
            document.put((*keys, self._variables, name), value)
        if self.placeholder and document.get((*keys, self._variables, VARIABLE)) is None:
            document.put((*keys, self._variables, VARIABLE), self.placeholder)
        return f"the server: {shlex.join(words)}"

    def remove(self, document: Document, before: Document) -> str:
        if self.command(document):
            _delete(document, self._keys(document), before)
        return "the server"

    def is_present(self, document: Document) -> bool:
        return document.get(self._keys(document)) is not None

    def command(self, document: Document) -> tuple[list[str], dict[str, str]] | None:
        """The words and variables of our entry. None if there is none, or it is not ours."""
        entry = document.get(self._keys(document))
        if not isinstance(entry, dict):
            return None
        arguments = document.get((*self._keys(document), "args"), list) or []
        words: Any = entry.get("command") if self.is_opencode else [entry.get("command"), *arguments]
        variables = document.get((*self._keys(document), self._variables), dict) or {}
        return (
            (words, {name: str(value) for name, value in variables.items()})
            if is_ours(words, "mcp")
            else None
        )

    @property
    def _variables(self) -> str:
        return "environment" if self.is_opencode else "env"

    def _keys(self, document: Document) -> Keys:
        """OpenCode 2 nests its servers one level deeper. The shape that is in the file decides."""
        nested = document.get((self.table, "servers")) if self.is_opencode else None
        is_nested = isinstance(nested, dict) and not isinstance(nested.get("type"), str)
        if is_nested and document.get((self.table, NAME)) is None:
            return (self.table, "servers", NAME)
        return (self.table, NAME)


@dataclass(frozen=True, slots=True)
class Hooks:
    path: Path
    host: str
    windows_shell: Shell = "powershell"
    ticks_a_second: int = 1  # the unit of `timeout`
    is_flat: bool = False  # Cursor lists commands; the others, groups of them

    def add(self, document: Document, launch: Launch) -> str:
        """An event for which the user runs `mossbook hook` in a way of their own gets no second hook."""
        command = launch.hook(self.host, self.windows_shell)
        if self.is_flat and document.get(("version",)) is None:
            document.put(("version",), 1)
        for keys in reversed(self._ours(document)):
            if keys[1] in EVENTS[self.host]:
                document.put((*keys, "command"), command)
            else:
                _delete(document, keys, None)
        for event in self.missing(document):
            handler = {
                "command": command,
                "timeout": _SECONDS[MOMENTS[self.host][event]] * self.ticks_a_second,
            }
            listed = document.get(("hooks", event), list) or []
            entry = handler if self.is_flat else {"hooks": [{"type": "command", **handler}]}
            document.put(("hooks", event, len(listed)), entry)
        return f"hooks for {', '.join(EVENTS[self.host])}: {command}"

    def remove(self, document: Document, before: Document) -> str:
        ours = self._ours(document)
        for keys in reversed(ours):
            _delete(document, keys, before)
        if ours and self.is_flat and document.get(()) == {"version": 1} and not before.get(("version",)):
            document.delete(("version",))
        return "the hooks"

    def commands(self, document: Document) -> list[list[str]]:
        lines = dict.fromkeys(document.get((*keys, "command")) for keys in self._ours(document))
        return list(filter(None, map(hook_words, lines)))

    def missing(self, document: Document) -> list[str]:
        served = {keys[1] for keys, command in self._handlers(document) if f"{NAME} hook" in str(command)}
        return [event for event in EVENTS[self.host] if event not in served]

    def _ours(self, document: Document) -> list[Keys]:
        return [keys for keys, command in self._handlers(document) if hook_words(command)]

    def _handlers(self, document: Document) -> Iterator[tuple[Keys, object]]:
        for event, listed in (document.get(("hooks",), dict) or {}).items():
            for index, entry in _objects(listed):
                if self.is_flat:
                    yield ("hooks", event, index), entry.get("command")
                for inner, handler in _objects(entry.get("hooks")):
                    yield ("hooks", event, index, "hooks", inner), handler.get("command")


Entry = Server | Hooks


def _objects(listed: object) -> list[tuple[int, dict[str, Any]]]:
    items = listed if isinstance(listed, list) else []
    return [(index, each) for index, each in enumerate(items) if isinstance(each, dict)]


def _delete(document: Document, keys: Keys, before: Document | None) -> None:
    """Delete something of ours, and the containers that were made only to hold it."""
    if keys[-2:] == ("hooks", 0) and len(document.get(keys[:-1])) == 1:
        keys = keys[:-2]  # its group
    document.delete(keys)
    while (keys := keys[:-1]) and document.is_bare(keys) and (before is None or before.get(keys) is None):
        document.delete(keys)
