"""Every test gets a temporary home. Only the downloaded models are shared with the real one."""

import gc
import os
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from hypothesis import settings

from benchmarks import postgres
from mossbook import Mossbook
from mossbook.cli.app import app
from mossbook.core import ids
from mossbook.inference import local
from mossbook.operations.workspaces import open_full_workspace
from mossbook.store.location import open_store
from mossbook.workspace.models import Models
from mossbook.workspace.settings import load_settings
from tests.support import Agent, Clock, WordEmbedder

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
DOWNLOADED = os.environ.setdefault(
    "HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "huggingface")
)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# These are about this machine's files and processes, so a second database would add only time.
ABOUT_THIS_MACHINE = (
    "tests/setup/",
    "tests/hooks/test_process.py",
    "tests/hooks/test_edits.py",
    "tests/llm/test_jobs.py",
    "tests/mcp/test_stdio.py",
)

HOST_VARIABLES = (
    "MOSSBOOK_",
    "XDG_",
    "CLAUDE",
    "CODEX_",
    "CURSOR_",
    "GEMINI_",
    "COPILOT_",
    "GIT_DIR",
    "GIT_WORK",
)

HOMES = count()


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp(f"home{next(HOMES)}", numbered=False)  # pytest would list all the others
    for name in os.environ:
        if name.startswith(HOST_VARIABLES):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(folder))
    # Windows does not take these folders from the environment.
    monkeypatch.setenv("MOSSBOOK_CONFIG", str(folder / "settings.toml"))
    monkeypatch.setenv("MOSSBOOK_STORE", str(folder / "data" / "memory.db"))
    monkeypatch.setenv("MOSSBOOK_STATE_FOLDER", str(folder / "state"))
    monkeypatch.setenv("MOSSBOOK_SERVE_PAGES", "false")  # or a stdio server would take the real port
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(autouse=True)
def seeded_ids(request, monkeypatch):
    """Ids differ in their tokens, so a test near a budget would otherwise pass by chance."""
    monkeypatch.setattr(ids, "os", SimpleNamespace(urandom=Random(request.node.nodeid).randbytes))


NETWORKS = {}


@pytest.fixture(autouse=True)
def real_models_load_once(request, monkeypatch):
    """A downloaded model is read once for all tests in a process, but for those about reading it."""
    if request.node.nodeid.startswith("tests/inference/"):
        return
    load = local.Network

    def loaded(files, max_tokens):
        if not files.folder.is_relative_to(DOWNLOADED):
            return load(files, max_tokens)
        if (key := (files.folder, max_tokens)) not in NETWORKS:
            NETWORKS[key] = load(files, max_tokens)
        return NETWORKS[key]

    monkeypatch.setattr(local, "Network", loaded)


def pytest_configure(config):
    config.addinivalue_line("markers", "postgres_only: about PostgreSQL, so not run on SQLite")
    if os.environ.get("TEST_POSTGRES_REQUIRED") and not postgres.SERVER:
        raise pytest.UsageError(f"The PostgreSQL tests would be skipped. {postgres.ABSENT}")
    if os.environ.get("TEST_POSTGRES_REQUIRED") and not postgres.PGBOUNCER:
        raise pytest.UsageError(f"The test behind a pooler would be skipped. {postgres.NO_PGBOUNCER}")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Modules and tests live to the end, so the garbage collector need not walk them again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def pytest_collection_modifyitems(items):
    """The browser's long tests go early, or one core would be left waiting for them at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/web/"))


def pytest_generate_tests(metafunc):
    """With a server at hand, a test of `store` runs on both databases, unless the model is its point."""
    if not postgres.SERVER or "store" not in metafunc.fixturenames:
        return
    marked = metafunc.definition.get_closest_marker
    if marked("postgres_only"):
        metafunc.parametrize("store", ["postgres"], indirect=True)
    elif not (
        marked("sqlite_only")
        or "real_book" in metafunc.fixturenames
        or metafunc.definition.nodeid.startswith(ABOUT_THIS_MACHINE)
    ):
        metafunc.parametrize("store", ["sqlite", "postgres"], indirect=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("postgres_only") and not postgres.SERVER:
        pytest.skip(postgres.ABSENT)


@pytest.fixture(scope="session")
def postgres_database():
    """One for each test process, since making a database costs far more than emptying one."""
    with postgres.new_database() as url:
        yield url


@pytest.fixture(scope="session")
def postgres_store():
    """Likewise its tables and connections, for tests that are not about making or altering them."""
    from tests.connections import reused

    with postgres.new_database() as url, reused(url.rpartition("/")[2]):
        open_store(url, lock_timeout=20).close()
        with postgres.connect(url) as connection:
            reset = postgres.reset_script(connection)
            yield SimpleNamespace(url=url, reset=lambda: connection.execute(reset))


@pytest.fixture
def store(request, home, monkeypatch):
    """The store that the command line uses too: a path, or on PostgreSQL a URL."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return Path(os.environ["MOSSBOOK_STORE"])
    if request.node.get_closest_marker("postgres_only"):
        url = request.getfixturevalue("postgres_database")
        postgres.empty(url)
    else:
        kept = request.getfixturevalue("postgres_store")
        kept.reset()
        url = kept.url
    monkeypatch.setenv("MOSSBOOK_STORE", url)
    return url


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def open_book(store, clock):
    """Opens books that are closed after the test: by default on `store`, with the fake embedder."""
    books = []

    def opened(path=store, space=None, **options):
        if "settings" not in options:
            options.setdefault("embedder", WordEmbedder())
        books.append(Mossbook(path, space, clock, **options))
        return books[-1]

    yield opened
    for each in books:
        each.close()


@pytest.fixture
def book(open_book):
    return open_book()


@pytest.fixture
def real_book(open_book):
    """On the real model."""
    return open_book(embedder=None)


@pytest.fixture
def keyword_book(open_book):
    return open_book(settings={"model": "none"})


@pytest.fixture
def cli(store, monkeypatch):
    """Runs a command in this process, on keywords only unless MOSSBOOK_MODEL is set again."""
    monkeypatch.setenv("MOSSBOOK_MODEL", "none")

    def run(*arguments, input=None, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def connect(store, clock):
    """`async with connect() as agent`: the SDK's client on a server in this process, beside `book`."""

    @asynccontextmanager
    async def connected(*, space=None, settings=None, server_options=None, **client_options):
        from mcp import Client

        from mossbook.mcp.server import build_server
        from mossbook.mcp.service import Service

        def opened():
            chosen = load_settings({"store": str(store), "space": space, **(settings or {})})
            embedder = None if "model" in (settings or {}) else WordEmbedder()
            return open_full_workspace(chosen, models=Models(chosen, embedder), clock=clock, origin="agent")

        service = Service(opened)
        try:
            async with Client(build_server(service, **(server_options or {})), **client_options) as client:
                yield Agent(client)
        finally:
            service.stop()

    return connected
