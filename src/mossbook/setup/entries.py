"""What we add to a host's files: the server's entry, and a hook for each event."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.hosts import NAME, Hooks, Host, Server
from mossbook.mcp.projects import VARIABLE
from mossbook.setup.commands import Launch, hook_words, is_ours
from mossbook.setup.host_file import HostFile
from mossbook.setup.jsonc import Keys

# Codex allows an end 3 at most.
_SECONDS = {"start": 10, "subagent": 10, "prompt": 10, "edit": 10, "reply": 30, "compact": 30, "end": 3}


@dataclass(frozen=True, slots=True)
class ServerEntry:
    path: Path
    shape: Server

    def add(self, document: HostFile, launch: Launch) -> str:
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
        command = self.shape.command(words)
        if found is None:
            document.put(keys, {**self.shape.extras, **command, self.shape.variables: launch.environment()})
        for key, value in command.items():
            document.put((*keys, key), value)
        for name, value in launch.environment().items():
            document.put((*keys, self.shape.variables, name), value)
        if self.shape.placeholder and document.get((*keys, self.shape.variables, VARIABLE)) is None:
            document.put((*keys, self.shape.variables, VARIABLE), self.shape.placeholder)
        return f"the server: {shlex.join(words)}"

    def remove(self, document: HostFile, before: HostFile) -> str:
        if self.command(document):
            _delete(document, self._keys(document), before)
        return "the server"

    def is_present(self, document: HostFile) -> bool:
        return document.get(self._keys(document)) is not None

    def command(self, document: HostFile) -> tuple[list[str], dict[str, str]] | None:
        """The words and variables of our entry. None if there is none, or it is not ours."""
        entry = document.get(self._keys(document))
        if not isinstance(entry, dict):
            return None
        document.get((*self._keys(document), "args"), list)  # anything else is refused
        words: Any = self.shape.words(entry)
        variables = document.get((*self._keys(document), self.shape.variables), dict) or {}
        return (
            (words, {name: str(value) for name, value in variables.items()})
            if is_ours(words, "mcp")
            else None
        )

    def _keys(self, document: HostFile) -> Keys:
        return (*self.shape.table(document.get(())), NAME)


@dataclass(frozen=True, slots=True)
class HookEntries:
    path: Path
    shape: Hooks
    host: str

    def add(self, document: HostFile, launch: Launch) -> str:
        """An event for which the user runs `mossbook hook` in a way of their own gets no second hook."""
        command = launch.hook(self.host, self.shape.windows_shell)
        for key, value in self.shape.preamble.items():
            if document.get((key,)) is None:
                document.put((key,), value)
        for keys in reversed(self._ours(document)):
            if keys[1] in self.shape.events:
                document.put((*keys, "command"), command)
            else:
                _delete(document, keys, None)
        for event in self.missing(document):
            listed = document.get(("hooks", event), list) or []
            item = self.shape.item(command, _SECONDS[self.shape.events[event]])
            if self.shape.events[event] == "edit":
                item = {"matcher": self.shape.editors, **item}
            document.put(("hooks", event, len(listed)), item)
        return f"hooks for {', '.join(self.shape.events)}: {command}"

    def remove(self, document: HostFile, before: HostFile) -> str:
        ours = self._ours(document)
        for keys in reversed(ours):
            _delete(document, keys, before)
        if ours and document.get(()) == self.shape.preamble:
            for key in self.shape.preamble:
                if not before.get((key,)):
                    document.delete((key,))
        return "the hooks"

    def commands(self, document: HostFile) -> list[list[str]]:
        lines = dict.fromkeys(document.get((*keys, "command")) for keys in self._ours(document))
        return list(filter(None, map(hook_words, lines)))

    def missing(self, document: HostFile) -> list[str]:
        served = {keys[1] for keys, command in self._handlers(document) if f"{NAME} hook" in str(command)}
        return [event for event in self.shape.events if event not in served]

    def _ours(self, document: HostFile) -> list[Keys]:
        return [keys for keys, command in self._handlers(document) if hook_words(command)]

    def _handlers(self, document: HostFile) -> Iterator[tuple[Keys, object]]:
        for event, listed in (document.get(("hooks",), dict) or {}).items():
            for index, entry in _objects(listed):
                for inner, handler in self.shape.handlers(entry):
                    yield ("hooks", event, index, *inner), handler.get("command")


Entry = ServerEntry | HookEntries


def server_of(host: Host) -> ServerEntry:
    return ServerEntry(host.path(host.server.file), host.server)


def entries_of(host: Host) -> list[Entry]:
    hooks = [HookEntries(host.path(host.hooks.file), host.hooks, host.name)] if host.hooks else []
    return [server_of(host), *hooks]


def _objects(listed: object) -> list[tuple[int, dict[str, Any]]]:
    items = listed if isinstance(listed, list) else []
    return [(index, each) for index, each in enumerate(items) if isinstance(each, dict)]


def _delete(document: HostFile, keys: Keys, before: HostFile | None) -> None:
    """Delete something of ours, and the containers that were made only to hold it."""
    if keys[-2:] == ("hooks", 0) and len(document.get(keys[:-1])) == 1:
        keys = keys[:-2]  # its group
    document.delete(keys)
    while (keys := keys[:-1]) and document.is_bare(keys) and (before is None or before.get(keys) is None):
        document.delete(keys)
