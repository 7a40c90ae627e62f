"""The commands that hosts are given: how they are spelled, and how to know them again."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from urllib.parse import unquote

from mossbook.core.errors import InvalidInput
from mossbook.hooks.arguments import OPTIONS, read
from mossbook.hosts import Shell
from mossbook.setup.settings_file import saved_settings
from mossbook.setup.variables import Variable, needed
from mossbook.text.secrets import redact
from mossbook.workspace.environment import absolute, passed_on
from mossbook.workspace.settings import Settings, settings_path

# Without -P, a project's own `click.py` or `mossbook/` would be imported in place of ours.
_MODULE = ["-P", "-m", "mossbook"]
_PYTHON = re.compile(r"(?:python|pypy)(?:\d\.?){0,4}[tw]?(?:\.exe)?", re.IGNORECASE)
_BARE_ON_WINDOWS = re.compile(r"[\w:/.~-]++")


@dataclass(frozen=True, slots=True, kw_only=True)
class Launch:
    """How a host starts this installation on this store, whatever its folder and environment."""

    python: str
    store: str | None  # None when the settings file names it
    team_server: str | None = None
    config: str
    state_folder: str
    passed_on: dict[str, str]
    variables: list[Variable] = field(default_factory=list)  # those that hosts pass on in their own ways
    on_windows: bool = os.name == "nt"

    def server(self) -> list[str]:
        return [self.python, *_MODULE, "mcp", *self._store()]

    def environment(self) -> dict[str, str]:
        return {
            "MOSSBOOK_CONFIG": self.config,
            "MOSSBOOK_STATE_FOLDER": self.state_folder,
            **self.passed_on,
        }

    def hook_words(self, host: str) -> list[str]:
        words = [self.python, *_MODULE, "hook", "--host", host, *self._store()]
        return [*words, "--config", self.config, "--state-folder", self.state_folder]

    def hook(self, host: str, windows_shell: Shell) -> str | None:
        """A command line. None where the host may use either shell, and no line suits both."""
        words = self.hook_words(host)
        if not self.on_windows:
            return shlex.join(words)
        if windows_shell != "either":
            return _for_windows(words, windows_shell)
        with suppress(InvalidInput):
            if (line := _for_windows(words, "bash")) == _for_windows(words, "powershell"):
                return line
        return None

    def _store(self) -> list[str]:
        if self.team_server:
            return ["--server", self.team_server]
        return ["--store", self.store] if self.store else []


def launch_for(settings: Settings) -> Launch:
    store = _located(settings.store)
    saved = saved_settings()
    is_named = store == _located(saved.get("store", "")) and "server" not in saved
    if not settings.server and not is_named and _has_password(store):
        raise InvalidInput(
            "The store's URL holds a password, which would be copied into each host's file. "
            f'Put it in {settings_path()} as store = "...", or the password in ~/.pgpass.'
        )
    return Launch(
        python=absolute(sys.executable),
        store=None if is_named else store,
        team_server=settings.server or None,
        config=absolute(settings_path()),
        state_folder=absolute(settings.state_folder),
        passed_on=passed_on(),
        variables=needed(settings),
    )


def other_store(words: Sequence[str], settings: Settings) -> str | None:
    """What a command of ours works on, unless that is what these settings name."""
    options, saved = read(words)[0], saved_settings()
    named = options.get("server") or options.get("store")
    used = named or saved.get("server") or _located(saved.get("store", ""))
    if not used or used == (settings.server or _located(settings.store)):
        return None
    return redact(named)[0] if named else f"the one in {settings_path()}"


def is_ours(words: object, verb: str) -> bool:
    """Whether a command has the form that we write, from whichever installation."""
    if not isinstance(words, list) or not all(isinstance(each, str) for each in words):
        return False
    options = words[len(_MODULE) + 2 :]
    return (
        words[1 : len(_MODULE) + 2] == [*_MODULE, verb]
        and (words[0] == sys.executable or _PYTHON.fullmatch(PureWindowsPath(words[0]).name) is not None)
        and len(options) % 2 == 0
        and all(name in OPTIONS for name in options[::2])
    )


def hook_words(command: object) -> list[str] | None:
    """The words of a hook's command, if it is ours."""
    if isinstance(command, list):
        return command if is_ours(command, "hook") else None
    if not isinstance(command, str) or " -m mossbook hook" not in command:
        return None
    try:
        words = shlex.split(command.removeprefix("& "))
    except ValueError:
        return None
    return words if is_ours(words, "hook") else None


def _located(store: str) -> str:
    return absolute(store) if store and "://" not in store else store


def _has_password(store: str) -> bool:
    address = store.partition("://")[2]
    return ":" in address.rpartition("@")[0] or "password=" in unquote(address).lower()


def _for_windows(words: list[str], shell: Shell) -> str:
    """Forward slashes and double quotes, which Git Bash, PowerShell and cmd read alike."""
    quoted = [_quoted(word.replace("\\", "/"), shell) for word in words]
    # PowerShell takes a line that starts with a quote for a string.
    return " ".join(["&", *quoted] if shell == "powershell" and quoted[0][0] in "\"'" else quoted)


def _quoted(word: str, shell: Shell) -> str:
    if _BARE_ON_WINDOWS.fullmatch(word):
        return word
    if not set(word) & set('$`"“”„'):
        return f'"{word}"'
    if shell == "powershell" and set(word) & set("'‘’‚‛"):
        raise InvalidInput(f"{word} cannot be quoted for a hook. Use a path without an apostrophe.")
    return shlex.quote(word)
