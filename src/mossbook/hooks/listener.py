"""A running server does the work of hooks, with its store open and its model loaded. See `warm.py`."""

import contextvars
import hmac
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import mossbook
from mossbook import operations
from mossbook.core import surroundings
from mossbook.core.files import private_folder
from mossbook.hooks import consent, warm
from mossbook.hooks.host_input import HookInput
from mossbook.hooks.process import Run
from mossbook.remote.local_bank import bank_settings
from mossbook.workspace import environment
from mossbook.workspace.settings import Settings

if TYPE_CHECKING:
    from mossbook.mcp.service import Service
    from mossbook.operations.hooks import Handover
    from mossbook.workspace.workspace import Workspace

AT_ONCE = 8
_SILENCE_SECONDS = (0.25, 5.0)  # a quarter of `prompt_seconds`, but within these
_BEAT_SECONDS = 0.05
_LOOK_SECONDS = 1.0  # at whether the address is still there
_WORK_SECONDS, _TEAM_SECONDS = 1.0, 5.0


@contextmanager
def answering_hooks(service: "Service") -> Iterator[None]:
    """From when the service has opened its store."""
    listener = _Listener(service)
    threading.Thread(target=listener.run, name="mossbook-hooks", daemon=True).start()
    try:
        yield
    finally:
        listener.stop()


class _Listener:
    def __init__(self, service: "Service") -> None:
        self._service = service
        self._sources: dict[str, int] = {}
        self._room = threading.BoundedSemaphore(AT_ONCE)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._file = ""

    def run(self) -> None:
        workspace = self._service.once_open()
        self._sources = _stamps(map(str, Path(mossbook.__file__).parent.rglob("*.py")))
        settings = workspace.settings
        seconds = min(max(settings.prompt_seconds / 4, _SILENCE_SECONDS[0]), _SILENCE_SECONDS[1])
        for file in warm.addresses(settings.state_folder):  # clear away those of servers that were killed
            with suppress(TimeoutError):
                if channel := warm.connect(file):
                    channel.close()
        while not self._stopping.is_set():
            try:
                self._listen(workspace, seconds)
            except (OSError, RuntimeError):  # no state folder, socket or thread: hooks do their own work
                self._stopping.wait(_LOOK_SECONDS)
            finally:
                self._withdraw()

    def stop(self) -> None:
        self._stopping.set()
        self._withdraw()

    def _withdraw(self) -> None:
        with self._lock:
            if self._file:
                warm.withdraw(self._file)

    def _listen(self, workspace: "Workspace", seconds: float) -> None:
        """Until the address is gone: a hook that waited in vain removes it."""
        theirs, ours = (secrets.token_hex(16).encode() for _ in range(2))
        with self._lock:
            if self._stopping.is_set():
                return
            folder = private_folder(warm.folder_of(workspace.settings.state_folder))
            file = self._file = str(folder / secrets.token_hex(4))
            listening, port = _bound(file + warm.SOCKET)
            try:
                _publish(file, b"%d %d %d %s %s" % (warm.PROTOCOL, port, seconds * 1000, theirs, ours))
            except OSError:
                listening.close()
                raise
        with listening:
            listening.settimeout(_LOOK_SECONDS)
            while Path(file).exists():
                with suppress(TimeoutError):
                    channel = listening.accept()[0]
                    channel.settimeout(seconds)
                    if self._room.acquire(blocking=False):
                        given = (channel, theirs, ours, workspace)
                        threading.Thread(target=self._serve, args=given, daemon=True).start()
                    else:
                        channel.close()

    def _serve(self, channel: socket.socket, theirs: bytes, ours: bytes, workspace: "Workspace") -> None:
        try:
            with channel, suppress(OSError, EOFError, _Abandoned):
                warm.hurry(channel)
                if not hmac.compare_digest(warm.exactly(channel, len(theirs)), theirs):
                    return None
                channel.sendall(ours)
                name, options, data, variables, folder, installation = warm.receive(channel)
                run = _WarmRun(channel, workspace, name, options, data)
                threading.Thread(target=run.beat, daemon=True).start()
                if _stamps(self._sources) != self._sources:  # it was upgraded, and hooks run the new code
                    self.stop()
                if self._stopping.is_set() or installation != warm.installation():
                    return run.finish(None)
                with surroundings.of_another(variables, folder):
                    run.finish(run.reply_if_ours())
        finally:
            self._room.release()


class _Abandoned(Exception):
    """The hook will do the work itself. It is no error of ours, so that nothing on the way passes it over."""


class _WarmRun(Run):
    def __init__(
        self, channel: socket.socket, workspace: "Workspace", name: str, options: dict[str, str], data: bytes
    ) -> None:
        super().__init__(options, (), lambda: data)
        self._channel, self._workspace, self._name = channel, workspace, name
        self._lock, self._is_over = threading.RLock(), threading.Event()
        self._began, self._seconds = time.monotonic(), max(workspace.settings.prompt_seconds, _WORK_SECONDS)
        self._is_taken = self._is_for_team = False

    def beat(self) -> None:
        """Show that this process is alive, until the work is done or has taken too long."""
        with suppress(_Abandoned):
            while not self._is_over.wait(_BEAT_SECONDS):
                if time.monotonic() - self._began < self._seconds:
                    self._send(warm.WORKING, None)
                    continue
                with self._lock, suppress(OSError):
                    self._is_over.set()
                    self._channel.shutdown(socket.SHUT_RDWR)

    def reply_if_ours(self) -> str | None:
        try:
            return self.reply()
        except _Abandoned:
            if self._is_taken:
                raise
            return None

    def finish(self, reply: str | None) -> None:
        with self._lock:
            self._send(warm.DECLINED if reply is None else warm.ANSWER, reply)
            self._is_over.set()

    def complain(self, cause: str) -> None:
        if not self._is_over.is_set():
            super().complain(cause)

    def _fail(self, error: Exception) -> None:
        """The fault may be this process's alone. But a team's server would only fail as slowly again."""
        if isinstance(error, _Abandoned) or not self._is_for_team:
            raise _Abandoned from error
        super()._fail(error)

    def _tell(self, notice: str) -> None:
        super()._tell(notice)
        self._send(warm.NOTICE, notice)

    def _check(self, settings: Settings) -> None:
        """`doctor` is told why this server would leave the work to the hook."""
        if difference := self._difference(settings):
            self._tell(difference)
            raise _Abandoned
        super()._check(settings)

    def _difference(self, settings: Settings) -> str:
        own = contextvars.Context().run(_what_counts, self._workspace.settings, settings)
        local = bank_settings(settings) if settings.server else settings
        if not operations.hooks.is_open_on(self._workspace, local):
            return "store"
        return next((name for name, each in _what_counts(local, settings).items() if each != own[name]), "")

    def _handover(self, settings: Settings, call: HookInput) -> "Handover":
        if self._difference(settings):
            raise _Abandoned
        if settings.learn and not consent.was_told(settings):  # said once, so it must not be lost on the way
            raise _Abandoned
        self._is_taken, self._is_for_team = True, bool(settings.server)
        self._seconds = max(settings.prompt_seconds, _WORK_SECONDS) + _TEAM_SECONDS * self._is_for_team
        return operations.hooks.Handover(self._name, lender=self._workspace, before_commit=self._ask)

    def _ask(self, best_efforts: int) -> None:
        with self._lock:
            self._send(warm.COMMIT, best_efforts)
            try:
                warm.exactly(self._channel, 1)
            except (OSError, EOFError) as error:
                self._is_over.set()
                raise _Abandoned from error

    def _send(self, kind: int, value: object) -> None:
        with self._lock:
            if self._is_over.is_set():
                raise _Abandoned
            try:
                warm.send(self._channel, (kind, value))
            except OSError as error:
                self._is_over.set()
                raise _Abandoned from error


def _what_counts(settings: Settings, hooks: Settings) -> dict[str, object]:
    """All that a hook takes from its process, and that a server cannot take from the hook instead."""
    variables = surroundings.variables()
    names = ["HOME", "USERPROFILE", "TZ", settings.model_key_env]
    if "://" in settings.store:
        names += [each for each in variables if each.startswith("PG")]
    if hooks.server or settings.model_url:
        names += [each for each in variables if each.upper().endswith("_PROXY")]
    models = map(surroundings.absolute, filter(None, (settings.model, settings.reranker)))
    programs = (Path(each, "git.exe" if os.name == "nt" else "git") for each in os.get_exec_path(variables))
    return {
        "settings": replace(settings, serve_pages=True, prompt_seconds=0),
        "variables": {name: variables[name] for name in names if variables.get(name)},
        "folders for models and certificates": environment.passed_on(),
        "folders": [surroundings.absolute(settings.state_folder), *filter(Path.is_dir, models)],
        "access to git": any(each.is_absolute() and os.access(each, os.X_OK) for each in programs),
    }


def _stamps(files: Iterable[str]) -> dict[str, int]:
    stamps = {}
    with suppress(OSError):
        for each in files:
            stamps[each] = os.stat(each).st_mtime_ns  # noqa: PTH116 - hundreds, for every hook
    return stamps


def _bound(path: str) -> tuple[socket.socket, int]:
    """With its port. That is 0 for a socket file, which other users cannot even connect to."""
    if sys.platform != "win32":
        listening = socket.socket(socket.AF_UNIX)
        try:
            listening.bind(path)
            Path(path).chmod(0o600)
            listening.listen()
            return listening, 0
        except OSError:  # the path is over about 100 bytes, or its file system has no sockets
            listening.close()
    listening = socket.create_server(("127.0.0.1", 0))
    return listening, listening.getsockname()[1]


def _publish(file: str, address: bytes) -> None:
    """A hook that reads it half written passes it over."""
    with open(file, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        stream.write(address)
