"""A running server does a hook's work. However that fails, the hook answers and records once."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

import mossbook
from mossbook.book import workspace_of
from mossbook.hooks import listener, warm
from mossbook.hooks.process import Run
from mossbook.mcp.service import Service
from mossbook.operations.workspaces import open_full_workspace
from mossbook.sessions import lifecycle
from mossbook.workspace.settings import load_settings
from tests.hooks.conftest import Host
from tests.support import run_mossbook

FACT, ASKED = "We deploy the billing service on Fridays", "When do we deploy the billing service?"
ONCE = {"prompts": 1, "searches": 1, "seen": 1}

pytestmark = pytest.mark.sqlite_only
posix_only = pytest.mark.skipif(os.name == "nt", reason="signals, modes and socket files")


def addresses():
    return warm.addresses(os.environ["MOSSBOOK_STATE_FOLDER"])


def new_address(known=()):
    for _ in range(6_000):
        if found := [each for each in addresses() if each not in known and Path(each).stat().st_size]:
            return Path(found[0])
        time.sleep(0.01)
    raise AssertionError("No server gave its address.")


@contextmanager
def running(*arguments, **variables):
    """A real server, from when hooks can find it. Its `address` is the file that tells them."""
    known, command = addresses(), [sys.executable, "-m", "mossbook", *arguments]
    with subprocess.Popen(command, stdin=-1, stdout=-1, env=os.environ | variables) as process:
        try:
            process.address = new_address(known)
            yield process
        finally:
            process.kill()


@contextmanager
def running_here():
    known, service = addresses(), Service(lambda: open_full_workspace(load_settings()))
    with listener.answering_hooks(service):
        service.workspace()
        yield new_address(known)
    service.stop()


class Processes:
    """Runs hooks for a `Host`, and notes whether each was spared its own work."""

    def __init__(self, *options, **variables):
        self.options, self.variables, self.were_warm = options, variables, []

    def __call__(self, arguments, event):
        variables = {"PYTHONPROFILEIMPORTTIME": "1", **self.variables}
        done = run_mossbook("hook", *arguments, *self.options, input=event.encode(), **variables)
        lines = done.stderr.decode().splitlines()
        assert done.returncode == 0 and all(each.startswith("import time") for each in lines)
        self.imported = {line.rpartition("|")[2].strip() for line in lines}
        self.were_warm.append("mossbook.hooks.client" not in self.imported)
        return done.stdout


def ask(event, **options):
    options = {"host": "claude-code", **options}
    return warm.ask(os.environ["MOSSBOOK_STATE_FOLDER"], options, json.dumps(event).encode())


def here(arguments, event):
    """What a hook's process does, without the cost of one."""
    attempt = ask(json.loads(event), host=arguments[1])
    if attempt.answer is not None:
        return attempt.answer
    return Run({"host": arguments[1]}, (), event.encode, attempt).reply()


def recorded(book, agent):
    with lifecycle.reading(workspace_of(book)) as ledger:
        session = lifecycle.find(ledger, lifecycle.Caller(None, agent.handle, agent.name))
        searches = ledger.reader.queries(ledger.spaces.own, session=agent.handle, limit=9)
    return {
        "prompts": session.counts.get("quiet_turns"),
        "searches": len(searches),
        "seen": len(session.seen),
    }


@contextmanager
def interrupted(address, is_the_moment, interrupt=lambda: None):
    """Stands between a hook and its server until the server sends a certain message, which is lost.

    An `interrupt` that returns true leaves the hook waiting.
    """
    protocol, _, _, theirs, ours = address.read_bytes().split()
    decoy, upstream, happened = address.with_name("0"), warm.connect(str(address)), []

    def relay():
        with listening.accept()[0] as hook, suppress(EOFError):
            warm.exactly(hook, len(theirs))
            hook.sendall(ours)
            warm.send(upstream, warm.receive(hook))
            commits = 0
            while True:
                kind, value = warm.receive(upstream)
                commits += kind == warm.COMMIT
                if is_the_moment(kind, commits):
                    break
                warm.send(hook, (kind, value))
                if kind == warm.COMMIT:
                    upstream.sendall(warm.exactly(hook, 1))
            happened.append(kind)
            while interrupt() and hook.recv(1):
                pass
        upstream.close()

    with socket.create_server(("127.0.0.1", 0)) as listening:
        decoy.touch(0o600)
        decoy.write_bytes(b"%s %d 1500 %s %s" % (protocol, listening.getsockname()[1], theirs, ours))
        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        yield happened
        thread.join()
    decoy.unlink(missing_ok=True)


def at_the_answer(kind, _commits):
    return kind == warm.ANSWER


def at_commit(number):
    return lambda kind, commits: kind == warm.ANSWER or commits == number


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One `mossbook mcp`, in a folder and an environment of its own."""
    folder = tmp_path_factory.mktemp("w")
    variables = {
        **dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(folder)),
        "MOSSBOOK_CONFIG": str(folder / "settings.toml"),
        "MOSSBOOK_STORE": str(folder / "memory.db"),
        "MOSSBOOK_STATE_FOLDER": str(folder / "state"),
        "MOSSBOOK_MODEL": "none",
        "MOSSBOOK_JUDGE": "none",
        "MOSSBOOK_PROMPT_SECONDS": "60",
    }
    with ExitStack() as stack:
        yield variables, stack, []


@pytest.fixture
def server(shared, home, monkeypatch):
    """Ask for it before `project` or `book`. Each test has a project, and so a space, of its own."""
    variables, stack, started = shared
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    if not started or started[-1].poll() is not None:
        started.append(stack.enter_context(running("mcp")))
    started[-1].address = new_address()
    yield started[-1]
    assert not Path(variables["MOSSBOOK_STATE_FOLDER"], "hooks", "failures.log").exists()


@pytest.fixture
def fact(book):
    book.remember(FACT)


def test_the_answers_are_those_of_a_hook_by_itself(server, project, book, fact, host):
    def converse(agent):
        said = [agent.start(), agent.ask(ASKED), agent.ask(ASKED), agent.ask("thanks")]
        said += [agent.send("edit", tool_input={"file_path": "db/schema.sql"}) for _ in range(2)]
        agent.use("TaskCreate", subject="Copy the invoices")
        agent.answer("On Fridays.")
        said += [agent.compact(), agent.send("end")]
        counts = recorded(book, agent)
        book.sessions.end(agent.handle, discard=True)
        return [re.sub(r"ses_\w+", "", each) for each in said], agent.notices, counts

    book.remember("Migrations are never edited", paths=["db/*.sql"])
    book.remember("Never touch production", tags=["safety-critical"])
    hooks = Processes()
    through_server = converse(Host("claude-code", project, hooks))
    assert through_server == converse(host()) and all(hooks.were_warm)
    assert FACT in through_server[0][1] and "Copy the invoices" in through_server[0][-2]
    ours = {each.removeprefix("mossbook.") for each in hooks.imported if each.startswith("mossbook.")}
    assert ours == {"hooks", "hooks.arguments", "hooks.entry", "hooks.warm"}
    assert not hooks.imported & {"json", "socket", "typing", "threading"}


def test_it_works_in_the_hooks_folder_and_environment(server, project, book, home, monkeypatch):
    (home / "moved").mkdir()
    (home / "moved" / "CLAUDE.md").write_text(FACT)
    book.remember(FACT)
    hooks = Processes()

    def given(**fields):
        return FACT in Host("claude-code", project, hooks).send("prompt", prompt=ASKED, **fields)

    assert given(cwd=None) and given(cwd=".") and not given(cwd="..")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(home))
    assert not given(cwd=None)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "../moved")
    assert not given()
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    monkeypatch.setenv("MOSSBOOK_HOOKS", "off")
    assert not given() and all(hooks.were_warm)


def test_a_hook_that_is_given_no_state_folder_finds_it_in_the_settings(
    server, project, fact, home, monkeypatch
):
    (home / "s.toml").write_text(f"state_folder = '{os.environ['MOSSBOOK_STATE_FOLDER']}'")
    hooks = Processes("--config", home / "s.toml", MOSSBOOK_STATE_FOLDER="")
    assert FACT in Host("claude-code", project, hooks).ask(ASKED) and hooks.were_warm == [True]


def test_it_declines_what_it_would_answer_differently(server, project, book, fact, home, monkeypatch):
    event = Host("claude-code", project, None).event("prompt", prompt=ASKED)
    (project / "s.toml").write_text("capture = true")
    others = [{"store": str(home / "other.db")}, {"space": "work"}, {"config": "s.toml"}, {"host": "nobody"}]
    attempts = [ask(event, **options) for options in others]
    variables = {
        "HOME": str(home),
        "TZ": "Pacific/Fiji",
        "HF_HUB_CACHE": str(home),
        "MOSSBOOK_LEARN": "false",
    }
    for name, value in (*variables.items(), *[("PATH", str(home))] * bool(shutil.which("git"))):
        with monkeypatch.context() as changed:
            changed.setenv(name, value)
            attempts.append(ask(event))
    assert {(each.answer, each.committed) for each in attempts} == {(None, None)}
    monkeypatch.setenv("MOSSBOOK_SERVE_PAGES", "true")
    monkeypatch.setenv("XDG_DATA_HOME", str(home))
    assert FACT in ask(event).answer  # neither matters to this hook


def test_a_hook_for_another_store_does_its_own_work(server, project, fact, home):
    hooks = Processes("--store", home / "other.db")
    assert Host("claude-code", project, hooks).ask(ASKED) == "" and hooks.were_warm == [False]
    assert (home / "other.db").exists()


def test_the_same_words_may_name_another_store(project, home, monkeypatch):
    """A relative path in another folder, and the usual place where a variable has moved it."""
    event = Host("claude-code", project, None).event("start")
    monkeypatch.setenv("MOSSBOOK_STORE", "memory.db")
    with running_here():
        assert ask(event).answer
        with monkeypatch.context() as changed:
            changed.setattr(os, "getcwd", hooks_own(os.getcwd, str(home)))
            assert ask(event).answer is None
    if sys.platform == "linux":
        monkeypatch.delenv("MOSSBOOK_STORE")
        with running_here() as address:
            variables = {**os.environ, "XDG_DATA_HOME": str(home / "moved")}
            hooks = Processes(**variables)
            assert Host("claude-code", project, hooks).start() and hooks.were_warm == [False]
            assert (home / "moved" / "mossbook" / "memory.db").exists() and address.exists()


def hooks_own(function, value):
    return lambda: value if threading.current_thread() is threading.main_thread() else function()


def test_a_busy_server_is_passed_over(server, project, book, fact):
    hooks = Processes()
    agent = Host("claude-code", project, hooks)
    with ExitStack() as held:
        taken = 0
        while taken < listener.AT_ONCE:
            if channel := warm.connect(str(server.address)):
                held.callback(channel.close)
                taken += 1
        assert FACT in agent.ask(ASKED)
    assert (hooks.were_warm, recorded(book, agent), server.address.exists()) == ([False], ONCE, True)


def test_a_server_that_waits_for_the_store_gives_the_work_back(project, book, monkeypatch):
    monkeypatch.setenv("MOSSBOOK_PROMPT_SECONDS", "1")
    agent = Host("claude-code", project, here)
    agent.write("user", "Move the tables")
    agent.use("TaskCreate", subject="Copy the invoices")
    with running_here():
        before = set(threading.enumerate())
        with workspace_of(book).writing():
            assert ask(agent.event("reply")).answer is None
        for each in set(threading.enumerate()) - before:
            each.join()
    assert not book.sessions.list()


def test_wherever_the_answer_is_cut_off_all_is_recorded_once(server, project, book, fact):
    for number in range(1, 9):
        agent = Host("claude-code", project, here)
        with interrupted(server.address, at_commit(number)) as happened:
            assert FACT in agent.ask(ASKED)
        assert recorded(book, agent) == ONCE
        if happened == [warm.ANSWER]:
            break
    assert 3 < number < 8

    with interrupted(server.address, at_the_answer):
        agent.ask("From now on, always run the linter before a commit.")
    assert len(agent.notices) == 1 == book.count(tags=["rule"])

    agent.use("TaskCreate", subject="Copy the invoices")
    agent.use("TaskUpdate", taskId="1", status="completed")
    bookmarks = Path(os.environ["MOSSBOOK_STATE_FOLDER"], "hooks", "conversations")
    unread = {each: each.read_bytes() for each in bookmarks.glob("*/*.json")}
    with interrupted(
        server.address, at_the_answer, lambda: not [*map(Path.write_bytes, unread, unread.values())]
    ):
        agent.answer("Copied.")
    restored = agent.compact()
    assert "Copy the invoices" in restored and "Next: Copy" not in restored

    cursor = Host("cursor", project, here)
    with interrupted(server.address, at_commit(1)):
        assert cursor.handle in cursor.start()  # the server's claim to the event is the hook's own
    assert cursor.start() == ""


@posix_only
def test_a_hung_server_costs_one_wait_and_records_nothing_when_it_wakes(server, project, book, fact):
    hooks = Processes()
    agent = Host("claude-code", project, hooks)
    try:
        with interrupted(server.address, at_commit(1), lambda: not server.send_signal(signal.SIGSTOP)):
            assert FACT in agent.ask(ASKED)
        server.address.write_bytes(server.address.read_bytes().replace(b" 5000 ", b" 50 ", 1))
        assert ask(agent.event("prompt", prompt=ASKED)).answer is None and not addresses()
    finally:
        server.send_signal(signal.SIGCONT)
    new_address()
    # It hung with the store locked, so the hook recorded nothing either.
    assert FACT in agent.ask(ASKED) and hooks.were_warm == [False, True]
    assert recorded(book, agent) == ONCE


@posix_only
def test_only_its_user_can_reach_it_or_pass_for_it(server, project, fact):
    event = Host("claude-code", project, None).event("prompt", prompt=ASKED)
    assert not any(
        each.stat().st_mode & 0o077 for each in (server.address.parent, *server.address.parent.iterdir())
    )
    server.address.chmod(0o644)
    assert ask(event).answer is None
    server.address.chmod(0o600)
    if os.geteuid() == 0:
        os.chown(server.address, 65534, -1)
        hooks = Processes()
        assert FACT in Host("claude-code", project, hooks).ask(ASKED) and hooks.were_warm == [False]
        os.chown(server.address, 0, -1)
    assert FACT in ask(event).answer


def test_on_a_port_as_on_windows_it_answers_only_to_its_secret(project, book, fact, home, monkeypatch):
    state = home / ("long" * 30)  # too long for a socket file
    shutil.copytree(home / "state", state)
    monkeypatch.setenv("MOSSBOOK_STATE_FOLDER", str(state))
    hooks = Processes()
    with running_here() as address:
        with socket.create_connection(("127.0.0.1", int(address.read_text().split()[1]))) as caller:
            caller.sendall(b"0" * 32)
            assert caller.recv(100) == b""
        assert FACT in Host("claude-code", project, hooks).ask(ASKED) and hooks.were_warm == [True]
    assert not [*address.parent.iterdir()]


def test_a_stale_address_is_cleared_and_whoever_has_its_port_hears_no_prompt(server, project, fact):
    def stranger():
        with listening.accept()[0] as caller:
            caller.sendall(b"x" * 32)
            while data := caller.recv(1000):
                heard.append(data)

    heard, hooks = [], Processes()
    with socket.create_server(("127.0.0.1", 0)) as listening:
        line = f"{warm.PROTOCOL} {{}} 5000 {'a' * 32} {'b' * 32}".format
        stale = [line(listening.getsockname()[1]), line(0), "", "\0rubbish", "99 0 1 a b", line(70_000)]
        files = [server.address.with_name("0" * (1 + at)) for at in range(len(stale))]
        for file, text in zip(files, stale, strict=True):
            file.touch(0o600)
            file.write_text(text)
        thread = threading.Thread(target=stranger, daemon=True)
        thread.start()
        assert FACT in Host("claude-code", project, hooks).ask(ASKED)
        thread.join()
    assert (heard, hooks.were_warm) == ([b"a" * 32], [True])
    assert not files[0].exists() and not files[1].exists()
    for file in files[2:]:
        file.unlink()


@pytest.mark.parametrize("moment", [at_commit(1), at_the_answer], ids=["before it recorded", "after"])
def test_a_server_that_is_killed(server, project, book, fact, moment):
    hooks = Processes()
    agent = Host("claude-code", project, hooks)
    with interrupted(server.address, moment, lambda: server.kill() or not server.wait()):
        assert FACT in agent.ask(ASKED)
    assert (hooks.were_warm, recorded(book, agent)) == ([False], ONCE)
    assert ask(agent.event("end")).answer is None and not addresses()


def test_the_web_server_answers_too_until_its_code_is_replaced(project, book, fact, home):
    installed = home / "installed"
    shutil.copytree(Path(mossbook.__file__).parent, installed / "mossbook")
    hooks = Processes(PYTHONPATH=str(installed))
    with running("web", "--port", "0", PYTHONPATH=str(installed)):
        assert FACT in Host("claude-code", project, hooks).ask(ASKED)
        assert ask(Host("claude-code", project, None).event("start")).answer is None  # another installation
        with (installed / "mossbook" / "events" / "prompt.py").open("a") as source:
            source.write("context_for = lambda *_: 'A later version'\n")
        assert Host("claude-code", project, hooks).ask(ASKED) == "A later version"
        assert hooks.were_warm == [True, False] and not addresses()


@pytest.mark.postgres_only
def test_on_postgresql_too(store, project, book, fact):
    hooks = Processes(PGAPPNAME="another")  # such a variable may name another database
    with running_here() as address:
        agent = Host("claude-code", project, here)
        with interrupted(address, at_the_answer):
            assert FACT in agent.ask(ASKED)
        assert Host("claude-code", project, hooks).send("end") == "" and hooks.were_warm == [False]
    assert recorded(book, agent) == ONCE


def test_doctor_says_whether_a_server_answers_the_hooks(cli, project, home, monkeypatch):
    def said():
        (found,) = (
            each for each in json.loads(cli("doctor", "--json").stdout) if each["subject"] == "hook speed"
        )
        return found["detail"]

    monkeypatch.setenv("PATH", str(home / "bin"))
    for name in ("_start_server", "_start_hook"):
        monkeypatch.setattr(f"mossbook.setup.checks.{name}", lambda *_: (True, "it runs"))
    cli("setup", "codex", "gemini", "--yes")
    assert "no server is running" in said()
    with running_here():
        assert said() == "a running server answers the hooks"
        (home / "settings.toml").write_text("capture = true")
        assert "differs from them in its settings" in said()
