"""What we add to a host's files: the server's entry, and a hook for each event."""

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.hooks.host_input import runs_our_hook
from mossbook.hosts import NAME, Hooks, Host, Server
from mossbook.mcp.projects import VARIABLE
from mossbook.setup import variables
from mossbook.setup.commands import Launch, hook_words, is_ours
from mossbook.setup.host_file import HostFile, read_bytes
from mossbook.setup.jsonc import Keys

# Codex allows an end 3 at most.
_SECONDS = {"start": 10, "subagent": 10, "prompt": 10, "edit": 10, "reply": 30, "compact": 30, "end": 3}
_COMMAND = "const COMMAND = "  # the line of a script that set-up fills in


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
        table = self.shape.variables
        earlier = document.get((*keys, table)) or {}
        given, named = variables.merged(earlier, variables.written(self.shape, launch.variables))
        given |= launch.environment()
        if self.shape.placeholder:
            given.setdefault(VARIABLE, self.shape.placeholder)
        entry, listed = dict(self.shape.command(words)), self._forwarded(document)
        if self.shape.forwarded and (more := [name for name in named if name not in listed]):
            entry[self.shape.forwarded] = [*listed, *more]
        if found is None:
            document.put(keys, {**self.shape.extras, **entry, table: given})
        for name in [name for name in earlier if name not in given]:
            document.delete((*keys, table, name))
        for key, value in entry.items():
            document.put((*keys, key), value)
        for name, value in given.items():
            document.put((*keys, table, name), value)
        passed = [*given.get(variables.COPIED, "").split(), *named]
        return f"the server: {shlex.join(words)}" + f", passing on {', '.join(passed)}" * bool(passed)

    def remove(self, document: HostFile, before: HostFile) -> str:
        if self.command(document):
            _delete(document, self._keys(document), before)
        return "the server"

    def is_present(self, document: HostFile) -> bool:
        return document.get(self._keys(document)) is not None

    def command(self, document: HostFile) -> tuple[list[str], dict[str, str | None]] | None:
        """The words and variables of the entry, if it is ours. A variable that is only named has None."""
        keys = self._keys(document)
        entry = document.get(keys)
        if not isinstance(entry, dict):
            return None
        document.get((*keys, "args"), list)  # anything else is refused
        words: Any = self.shape.words(entry)
        given = document.get((*keys, self.shape.variables), dict) or {}
        named = dict.fromkeys(each for each in self._forwarded(document) if isinstance(each, str))
        found = named | {str(name): str(value) for name, value in given.items()}
        return (words, found) if is_ours(words, "mcp") else None

    def _forwarded(self, document: HostFile) -> list[Any]:
        key = self.shape.forwarded
        return (document.get((*self._keys(document), key), list) or []) if key else []

    def _keys(self, document: HostFile) -> Keys:
        return (*self.shape.table(document.get(())), NAME)


@dataclass(frozen=True, slots=True)
class HookEntries:
    path: Path
    shape: Hooks
    host: str

    def add(self, document: HostFile, launch: Launch) -> str:
        """An event for which the user runs `mossbook hook` in a way of their own gets no second hook."""
        line, words = launch.hook(self.host, self.shape.windows_shell), launch.hook_words(self.host)
        for key, value in self.shape.preamble.items():
            if document.get((key,)) is None:
                document.put((key,), value)
        for keys in reversed(self._ours(document)):
            if keys[1] not in self.shape.events:
                _delete(document, keys, None)
                continue
            document.put((*keys, "command"), line or words[0])
            if not line:
                document.put((*keys, "args"), words[1:])
            elif document.get((*keys, "args")) is not None:
                document.delete((*keys, "args"))
        for event in self.missing(document):
            listed = document.get(("hooks", event), list) or []
            item: Any = self.shape.item(line or words[0], _SECONDS[self.shape.events[event]])
            if not line:  # it is started without a shell
                item["hooks"][0]["args"] = words[1:]
            if self.shape.events[event] == "edit":
                item = {"matcher": self.shape.editors, **item}
            document.put(("hooks", event, len(listed)), item)
        return f"hooks for {', '.join(self.shape.events)}: {line or shlex.join(words)}"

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
        found = filter(None, (hook_words(command) for _, command in self._handlers(document)))
        return list(map(list, dict.fromkeys(map(tuple, found))))

    def missing(self, document: HostFile) -> list[str]:
        served = {keys[1] for keys, command in self._handlers(document) if runs_our_hook(str(command))}
        return [event for event in self.shape.events if event not in served]

    def _ours(self, document: HostFile) -> list[Keys]:
        return [keys for keys, command in self._handlers(document) if hook_words(command)]

    def _handlers(self, document: HostFile) -> Iterator[tuple[Keys, object]]:
        for event, listed in (document.get(("hooks",), dict) or {}).items():
            for index, entry in _objects(listed):
                for inner, handler in self.shape.handlers(entry):
                    command, more = handler.get("command"), handler.get("args")
                    yield (
                        ("hooks", event, index, *inner),
                        [command, *more] if isinstance(more, list) else command,
                    )


@dataclass(frozen=True, slots=True)
class ScriptEntry:
    """A plugin that starts the hook, for a host that has no command hooks."""

    path: Path
    template: Path
    host: str

    def add(self, document: HostFile, launch: Launch) -> str:
        if document.get(("text",)) and not self.commands(document):
            raise InvalidInput(
                f"{self.path} was not written by set-up. Remove or rename it, and run this again."
            )
        words = launch.hook_words(self.host)
        text = self.template.read_text("utf-8").replace(f"{_COMMAND}[]", _COMMAND + json.dumps(words))
        document.put(("text",), text)
        return f"a plugin that runs the hooks: {shlex.join(words)}"

    def remove(self, document: HostFile, _before: HostFile) -> str:
        if self.commands(document):
            document.delete(("text",))
        return "the plugin"

    def commands(self, document: HostFile) -> list[list[str]]:
        line = str(document.get(("text",))).partition(_COMMAND)[2].partition("\n")[0]
        try:
            return list(filter(None, [hook_words(json.loads(line))]))
        except (ValueError, RecursionError):
            return []


Entry = ServerEntry | HookEntries | ScriptEntry


def servers_of(host: Host) -> list[ServerEntry]:
    return [ServerEntry(path, host.server) for path in host.server_files()]


def entries_of(host: Host) -> list[Entry]:
    if not (hooks := host.hooks):
        return [*servers_of(host)]
    path = host.path(hooks.file)
    if hooks.script:
        return [*servers_of(host), ScriptEntry(path, Path(__file__).with_name(hooks.script), host.name)]
    return [*servers_of(host), HookEntries(path, hooks, hooks.shares or host.name)]


def registered(host: Host) -> Iterator[tuple[list[str], dict[str, str | None]]]:
    """The words and variables of each of a host's servers that set-up wrote."""
    for entry in servers_of(host):
        with suppress(InvalidInput):  # that is reported where the file is examined or changed
            if found := entry.command(HostFile(entry.path, read_bytes(entry.path))):
                yield found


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
