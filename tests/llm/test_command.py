"""`llm_command`, with small programs in place of an agent."""

import json
import os
import shlex
import subprocess
import sys
import time

import pytest

from mossbook.transcripts import read_transcript
from tests.llm.conftest import FOUND, faults, waiting

pytestmark = pytest.mark.sqlite_only

# Like an agent, it starts a tool in a session of its own.
LINGERS = """
import subprocess
tool = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(90)"], start_new_session=True)
(home / "draft").write_text(f"{os.getpid()} {tool.pid}")
(home / "draft").rename(home / "pids")
tool.wait()
"""


@pytest.fixture
def program(work, home, monkeypatch):
    def chosen(code, *arguments):
        opening = f"import json, os, pathlib, sys\nhome = pathlib.Path({str(home)!r})\n"
        (home / "an agent.py").write_text(opening + code)
        monkeypatch.delenv("MOSSBOOK_LLM_URL")
        line = shlex.join([sys.executable, str(home / "an agent.py")])
        monkeypatch.setenv("MOSSBOOK_LLM_COMMAND", " ".join([line, *arguments]))

    return chosen


def test_it_has_no_shell_no_hooks_and_its_transcript_teaches_nothing(
    program, work, talk, book, home, host, project
):
    program(
        "seen = [sys.stdin.buffer.read().decode(), sys.argv[1:], os.environ['MOSSBOOK_HOOKS'], os.getcwd()]\n"
        f"(home / 'seen').write_text(json.dumps(seen))\nprint(json.dumps({{'items': [{FOUND}]}}))",
        "$HOME *",
    )
    talk()
    work()
    prompt, arguments, hooks, folder = json.loads((home / "seen").read_text())
    assert (waiting(book), arguments, hooks) == ([FOUND["text"]], ["$HOME", "*"], "off")
    assert not folder.startswith(str(project))
    for name in ("claude-code", "codex"):
        child = host(name)
        child.write("user", prompt)
        child.write("assistant", "Done.")
        assert list(read_transcript(child.transcript)) == []


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("sys.exit('Please log in, quiet-harbour-lantern')", "ended with 1: Please log in"),
        ("sys.exit(sys.stdin.buffer.read().decode().splitlines()[-3])", "ended with 1."),
        ("while True: print('x' * 9999)", "1,000,000 bytes"),
        ("sys.stdout.buffer.write(bytes(range(256)))", "other than text"),
        ("pass", "JSON"),
    ],
)
def test_its_failure_is_shown(program, work, talk, code, shown):
    program(code, "--key=quiet-harbour-lantern")
    talk()
    work()
    assert shown in faults() and "lantern" not in faults() and "Tuesdays" not in faults()


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("no-such-agent -p", "no program"),
        ("agent 'open", "not closed"),
        ("KEY=lantern agent", "without a shell"),
    ],
)
def test_a_mistaken_command_is_named_before_any_job(program, monkeypatch, line, shown):
    program("")
    monkeypatch.setenv("MOSSBOOK_LLM_COMMAND", line)
    assert shown in faults() and "lantern" not in faults()


def until(condition):
    for _ in range(1_200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def have_ended(home):
    pids = (home / "pids").read_text().replace(" ", ",")
    states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True).stdout.split()
    return all(each.startswith("Z") for each in states)


@pytest.mark.skipif(os.name == "nt", reason="it looks for the processes with ps")
def test_its_whole_tree_is_ended_when_time_is_up(program, work, talk, home, monkeypatch):
    monkeypatch.setattr("mossbook.inference.llm.SECONDS", 2)
    program(LINGERS)
    talk()
    work()
    assert "took over" in faults() and until(lambda: have_ended(home))


@pytest.mark.skipif(os.name == "nt", reason="it looks for the processes with ps")
def test_a_killed_server_leaves_no_child_and_loses_no_job(program, work, talk, home, book):
    program(LINGERS)
    talk()
    with subprocess.Popen([sys.executable, "-m", "mossbook", "mcp"], stdin=subprocess.PIPE) as server:
        assert until((home / "pids").exists) and not have_ended(home)
        server.kill()
    assert until(lambda: have_ended(home))
    (home / "an agent.py").write_text(f"print({json.dumps({'items': [FOUND]})!r})")
    work()
    assert waiting(book) == [FOUND["text"]]
