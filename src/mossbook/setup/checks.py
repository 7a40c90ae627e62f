"""Checking each registration by starting the command that it names. Only our own are ever started."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from mossbook.core.errors import InvalidInput
from mossbook.core.records import Finding
from mossbook.hooks import arguments, warm
from mossbook.hosts import HOSTS, NAME, Host, Server
from mossbook.mcp import projects
from mossbook.setup import variables
from mossbook.setup.commands import other_store
from mossbook.setup.entries import Entry, HookEntries, ServerEntry, entries_of, registered
from mossbook.setup.host_file import HostFile, read_bytes
from mossbook.text.display import counted, one_line
from mossbook.text.secrets import redact
from mossbook.workspace.settings import Settings

_SECONDS = 30
# A hook reads its settings for an event that no host sends, and then does nothing.
_CHECK_EVENT = {"hook_event_name": "MossbookCheck", "session_id": "doctor"}
_ONLY_A_TRIAL = {"MOSSBOOK_OFFLINE": "1", "MOSSBOOK_SERVE_PAGES": "false"}

_Outcome = tuple[bool, str]
_Words = tuple[str, ...]
_Variables = tuple[tuple[str, str], ...]


def findings(settings: Settings, *, compares_stores: bool) -> list[Finding]:
    """A host that is not set up is no fault, but one on another store than that of `settings` may be."""
    trial = _Trial(settings, compares_stores)
    hosts = [host for host in HOSTS.values() if host.is_installed()]
    found = [finding for host in hosts for finding in trial.examine(host)]
    if any(any(registered(host)) for host in hosts) and (warning := variables.local_settings(settings)):
        found.append(Finding("variables", True, warning))
    about_projects = [*filter(None, map(_project, hosts)), *projects.findings(settings) * compares_stores]
    return (found or [Finding("hosts", True, "none was found")]) + trial.answerers(hosts) + about_projects


def warnings(host: Host, settings: Settings) -> list[Finding]:
    """Variables that the host's server will lack, and a plugin beside what set-up wrote."""
    entries, has_plugin = [entry for _, entry in registered(host)], host.has_plugin(host.folder())
    needed = variables.needed(settings)
    losses = (loss for each in entries or [{}] * has_plugin for loss in variables.losses(host, each, needed))
    found = [Finding(host.name, *loss) for loss in dict.fromkeys(losses)]
    if entries and has_plugin:
        detail = f"{host.title} has Mossbook's plugin too, whose hooks do nothing beside those of set-up"
        found.append(Finding(host.name, True, detail, "Uninstall the plugin, or tools may be listed twice."))
    return found


class _Trial:
    def __init__(self, settings: Settings, compares_stores: bool) -> None:
        self._settings, self._compares_stores = settings, compares_stores
        self._servers: dict[tuple[_Words, _Variables], _Outcome] = {}  # hosts with one command share a start
        self._hooks: dict[_Words, _Outcome] = {}

    def examine(self, host: Host) -> Iterator[Finding]:
        outcomes: list[_Outcome] = []
        lacking = []
        for entry in entries_of(host):
            try:
                found = self._outcomes(entry)
            except InvalidInput as error:
                found = [(False, str(error))]
            outcomes += found
            lacking += [entry.path] * (isinstance(entry, ServerEntry) and not found)
        if outcomes:  # hooks alone may be a choice, but not an edition that reads another file
            is_choice = not any(registered(host))
            outcomes += [(is_choice, f"{path} does not name the server") for path in lacking]
        for ok, detail in dict.fromkeys(outcomes):
            yield Finding(host.name, ok, detail, None if ok else f"Run `mossbook setup {host.name}`.")
        yield from warnings(host, self._settings)
        if not outcomes and host.has_plugin(host.folder()):
            program = shutil.which(NAME)
            remedy = None if program else f"Install Mossbook there, or run `mossbook setup {host.name}`."
            detail = f"its plugin runs {program or '`mossbook`, which is not on PATH'}"
            yield Finding(host.name, bool(program), detail, remedy)
        elif not outcomes:
            yield Finding(host.name, True, f"not set up; `mossbook setup {host.name}` would do it")

    def answerers(self, hosts: list[Host]) -> list[Finding]:
        """Whether a running server would do the hooks' work. Without one they are only slower."""
        ours = [
            words for words, (ok, _) in self._hooks.items() if ok and Path(words[0]) == Path(sys.executable)
        ]
        ours += [()] * any(host.has_plugin(host.folder()) for host in hosts)
        options = dict.fromkeys(tuple((arguments.read(words)[0] | {"host": ""}).items()) for words in ours)
        details = (_answerer(dict(each), self._settings.state_folder) for each in options)
        return [Finding("hook speed", True, *each) for each in dict.fromkeys(details)]

    def _outcomes(self, entry: Entry) -> list[_Outcome]:
        content = read_bytes(entry.path)
        if content is None or NAME.encode() not in content.replace(b"\0", b""):
            return []  # a fault in a file that does not mention us is not ours to report
        document = HostFile(entry.path, content)
        if isinstance(entry, ServerEntry):
            if found := entry.command(document):
                return [self._server(tuple(found[0]), entry.shape, found[1])]
            foreign = f"the server in {entry.path} was not written by set-up, so it was not started"
            return [(True, foreign)] if entry.is_present(document) else []
        commands = list(map(tuple, entry.commands(document)))
        self._hooks |= {words: _start_hook(list(words)) for words in commands if words not in self._hooks}
        outcomes = [self._hooks[words] for words in commands]
        if outcomes and isinstance(entry, HookEntries):
            # An earlier set-up registered none for edits, and the others work without it.
            events = entry.shape.events
            if missing := [
                each for each in entry.missing(document) if events[each] not in ("edit", "subagent")
            ]:
                outcomes.append((False, f"{entry.path} has no hook for {', '.join(missing)}"))
        return outcomes

    def _server(self, words: _Words, shape: Server, entry: dict[str, str | None]) -> _Outcome:
        given = variables.received(shape, entry, variables.needed(self._settings))
        used = tuple(
            sorted(each for each in given.items() if each[0] not in (projects.VARIABLE, variables.COPIED))
        )
        if (words, used) not in self._servers:
            outcome = _start_server(words, used)
            if outcome[0] and self._compares_stores and (other := other_store(words, self._settings)):
                outcome = False, f"its agents use {other}, which is not the store that this command uses"
            self._servers[words, used] = outcome
        return self._servers[words, used]


def _answerer(options: dict[str, str], usual_folder: str) -> tuple[str, str | None]:
    """Asks as a hook would that was started from here."""
    folder = options.get("state-folder", usual_folder)
    attempt = warm.ask(folder, options, json.dumps(_CHECK_EVENT).encode())
    if attempt.answer:
        return "a running server answers the hooks", None
    if not attempt.notices and not warm.addresses(folder):
        return "no server is running, so each hook does its own work, more slowly", None
    why = (
        f"differs from them in its {attempt.notices[0]}"
        if attempt.notices
        else "is busy or of another version"
    )
    return (
        f"a server is running, but does not answer hooks: it {why}",
        "Restart the host that started it.",
    )


def _project(host: Host) -> Finding | None:
    """How the server learns the project, where the host does not start it there."""
    found = None if host.server.starts_in_project else next(registered(host), None)
    if not found or "--space" in found[0] or "MOSSBOOK_SPACE" in found[1]:
        return None
    if named := found[1].get(projects.VARIABLE):
        return Finding("project", True, f"{host.title} passes it as {named}")
    if not host.server.project_from:
        detail = f"{host.title} does not say which project is open, so it uses the space `default`"
        return Finding("project", True, detail, "To choose another, add --space to its server's entry.")
    detail = (
        f"{host.title} tells it only by {host.server.project_from}, and otherwise uses the space `default`"
    )
    remedy = f"Run `mossbook setup {host.name}`, so that it passes the open folder too."
    return Finding("project", True, detail, remedy if host.server.placeholder else None)


def _start_server(words: _Words, given: _Variables) -> _Outcome:
    import anyio

    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors:
        try:
            return anyio.run(_ask_server, words, dict(given), errors)
        except Exception as error:  # noqa: BLE001 - the client wraps whatever went wrong in nested groups
            errors.seek(0)
            return False, f"the server does not start with {words[0]}: {_cause(errors.read(), error)}"


async def _ask_server(words: _Words, given: dict[str, str], errors: IO[str]) -> _Outcome:
    """The client passes on as little of the environment as a strict host does."""
    import anyio
    from mcp import Client, StdioServerParameters, stdio_client

    command = StdioServerParameters(command=words[0], args=list(words[1:]), env=given | _ONLY_A_TRIAL)
    with anyio.fail_after(_SECONDS):
        async with Client(stdio_client(command, errors), mode="legacy") as client:  # type: ignore[arg-type]
            tools = (await client.list_tools()).tools
            answer = await client.call_tool("get_audit_log", {})
    if answer.is_error:
        said = " ".join(getattr(each, "text", "") for each in answer.content)
        return False, f"the server starts, but cannot use its store: {one_line(said, 400)}"
    return True, f"the server answers, with {counted(len(tools), 'tool')}"


def _start_hook(words: list[str]) -> _Outcome:
    from mcp.client.stdio import get_default_environment

    try:
        subprocess.run(
            words,
            input=json.dumps(_CHECK_EVENT),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=get_default_environment(),
            cwd=Path.home(),
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        said = error.stderr if isinstance(error, subprocess.CalledProcessError) else ""
        return False, f"the hook does not run with {words[0]}: {_cause(said, error)}"
    return True, "the hook runs"


def _cause(errors: str, error: BaseException) -> str:
    """The last line of a process's standard error, or else the innermost exception."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError | subprocess.TimeoutExpired):
        return f"no answer within {_SECONDS} seconds"
    return one_line(redact(errors.strip().rpartition("\n")[2] or str(error))[0], 400)
