"""Checking each registration by starting the command that it names. Only our own are ever started."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

from mossbook.core.errors import InvalidInput
from mossbook.core.records import Finding
from mossbook.hosts import HOSTS, NAME, Host
from mossbook.mcp import projects
from mossbook.setup.commands import other_store
from mossbook.setup.entries import Entry, HookEntries, ServerEntry, entries_of, server_of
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


def findings(settings: Settings | None) -> list[Finding]:
    """A host that is not set up is no fault, but one on another store than that of `settings` is."""

    @cache  # hosts that name the same server share one start
    def start_server(words: _Words, variables: _Variables) -> _Outcome:
        outcome = _start_server(words, variables)
        if outcome[0] and settings and (other := other_store(words, settings)):
            return False, f"its agents use {other}, which is not the store that this command uses"
        return outcome

    hosts = [host for host in HOSTS.values() if host.is_installed()]
    found = [finding for host in hosts for finding in _examine(host, start_server)]
    about_projects = [*filter(None, map(_project, hosts)), *(projects.findings(settings) if settings else [])]
    return (found or [Finding("hosts", True, "none was found")]) + about_projects


def _project(host: Host) -> Finding | None:
    """How the server learns the project, where the host does not start it there."""
    found = None
    with suppress(InvalidInput):  # it has been reported
        if not host.server.starts_in_project:
            entry = server_of(host)
            found = entry.command(HostFile(entry.path, read_bytes(entry.path)))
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


def _examine(host: Host, start_server: Callable[[_Words, _Variables], _Outcome]) -> Iterator[Finding]:
    outcomes: list[_Outcome] = []
    for entry in entries_of(host):
        try:
            outcomes += _outcomes(entry, start_server)
        except InvalidInput as error:
            outcomes.append((False, str(error)))
    for ok, detail in dict.fromkeys(outcomes):
        yield Finding(host.name, ok, detail, None if ok else f"Run `mossbook setup {host.name}`.")
    if not outcomes:
        yield Finding(host.name, True, f"not set up; `mossbook setup {host.name}` would do it")


def _outcomes(entry: Entry, start_server: Callable[[_Words, _Variables], _Outcome]) -> list[_Outcome]:
    content = read_bytes(entry.path)
    if content is None or NAME.encode() not in content.replace(b"\0", b""):
        return []  # a fault in a file that does not mention us is not ours to report
    document = HostFile(entry.path, content)
    if isinstance(entry, ServerEntry):
        if found := entry.command(document):
            return [start_server(tuple(found[0]), tuple(found[1].items()))]
        foreign = f"the server in {entry.path} was not written by set-up, so it was not started"
        return [(True, foreign)] if entry.is_present(document) else []
    return _hook_outcomes(entry, document)


def _hook_outcomes(hooks: HookEntries, document: HostFile) -> list[_Outcome]:
    outcomes = list(map(_start_hook, hooks.commands(document)))
    # An earlier set-up registered none for edits, and the others work without it.
    missing = [
        each for each in hooks.missing(document) if hooks.shape.events[each] not in ("edit", "subagent")
    ]
    if outcomes and missing:
        outcomes.append((False, f"{hooks.path} has no hook for {', '.join(missing)}"))
    return outcomes


def _start_server(words: _Words, variables: _Variables) -> _Outcome:
    import anyio

    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors:
        try:
            return anyio.run(_ask_server, words, dict(variables), errors)
        except Exception as error:  # noqa: BLE001 - the client wraps whatever went wrong in nested groups
            errors.seek(0)
            return False, f"the server does not start with {words[0]}: {_cause(errors.read(), error)}"


async def _ask_server(words: _Words, variables: dict[str, str], errors: IO[str]) -> _Outcome:
    """The client passes on as little of the environment as a strict host does."""
    import anyio
    from mcp import Client, StdioServerParameters, stdio_client

    command = StdioServerParameters(command=words[0], args=list(words[1:]), env=variables | _ONLY_A_TRIAL)
    with anyio.fail_after(_SECONDS):
        async with Client(stdio_client(command, errors), mode="legacy") as client:  # type: ignore[arg-type]
            tools = (await client.list_tools()).tools
            answer = await client.call_tool("get_audit_log", {})
    if answer.is_error:
        said = " ".join(getattr(each, "text", "") for each in answer.content)
        unseen = " A host does not pass PGPASSWORD on; use ~/.pgpass." * ("PGPASSWORD" in os.environ)
        return False, f"the server starts, but cannot use its store: {one_line(said, 400)}{unseen}"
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
