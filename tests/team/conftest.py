"""A team's server on loopback, and a member's checkout."""

from contextlib import ExitStack, contextmanager

import pytest

from mossbook.access import tokens
from mossbook.book import workspace_of
from mossbook.mcp.service import Service
from mossbook.operations.workspaces import open_full_workspace
from mossbook.web import addresses
from mossbook.web.auth import Site
from mossbook.web.server import serving
from mossbook.workspace.models import Models
from mossbook.workspace.settings import load_settings
from tests.support import WordEmbedder


class Team:
    """The server runs in a thread, on settings and a state folder of its own."""

    def __init__(self, store, clock, folder):
        self.folder, self.port, self._clock = folder, 0, clock
        self._settings = load_settings(
            {
                "store": str(store),
                "state_folder": str(folder.parent / "state"),
                "prompt_seconds": 60,
                "judge": "none",
                "requests_per_minute": 0,
            }
        )
        self._running = ExitStack()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        listener = addresses.listen("127.0.0.1", self.port)
        self.port = listener.getsockname()[1]
        service = Service(self._open)
        self._running.callback(service.stop)
        address = addresses.address_for(self._settings.base_url, "127.0.0.1", self.port)
        self.site = Site(service, self._settings, address)
        self._running.enter_context(serving(self.site, listener))

    def stop(self):
        self._running.close()

    @contextmanager
    def stopped(self):
        self.stop()
        yield
        self.start()

    def _open(self):
        models = Models(self._settings, WordEmbedder())
        return open_full_workspace(self._settings, models=models, clock=self._clock, folder=self.folder)


@pytest.fixture(autouse=True)
def no_real_hosts(home, monkeypatch):
    monkeypatch.setenv("PATH", str(home / "bin"))


@pytest.fixture
def repository(home):
    def made(path, remote=None):
        folder = (home / path).resolve()
        (folder / ".git").mkdir(parents=True)
        (folder / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
        if remote:
            (folder / ".git" / "config").write_text(
                f'[remote "origin"]\nurl = git@example.com:{remote}.git\n'
            )
        return folder

    return made


@pytest.fixture
def team(store, clock, repository):
    started = Team(store, clock, repository("server/first", "team/first"))
    started.start()
    yield started
    started.stop()


@pytest.fixture
def token(book):
    """Makes one, and returns its secret."""

    def made(name, *spaces, **options):
        return tokens.create(workspace_of(book), name, spaces=list(spaces), **options)[1]

    return made


@pytest.fixture
def checkout(team, token, cli, repository, monkeypatch):
    """A member's clone of `app`, with a bank, on a machine that is set up for the server."""
    folder = repository("app", "team/app")
    (folder / "memory_bank").mkdir()
    (folder / "memory_bank" / "releases.md").write_text(
        "# Releases\n\n## Rolling back\n\nRoll back a failed release with the amber lever.\n"
    )
    secret = token("ann", "app")
    monkeypatch.delenv("MOSSBOOK_STORE")
    monkeypatch.setenv("MOSSBOOK_PROMPT_SECONDS", "60")
    monkeypatch.chdir(folder)
    cli("setup", "claude-code", "--server", team.url, "--yes", "--capture", input=secret + "\r\n")
    return folder
