"""The memories about a file are given when an agent is about to edit it."""

import json

import pytest

from mossbook.hooks.edits import is_idle
from tests.repository import NOTE, UTILS, Repository
from tests.support import given_in, run_mossbook


@pytest.fixture
def repo(project):
    made = Repository(project)
    made.commit({"app/_utils.py": UTILS})
    return made


def edit(agent, path):
    patch = {"command": f"*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch"}
    return agent.send(
        "edit", tool_input=patch if agent.name == "codex" else {"file_path": str(agent.folder / path)}
    )


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini"])
def test_each_is_given_once_and_again_after_a_compaction(name, repo, host, book, failures):
    book.remember(NOTE)
    book.remember("Migrations are never edited", paths=["db/**/*.sql"])
    book.remember("An old idea about app/_utils.py", epistemic="deprecated")
    agent = host(name)
    agent.start()
    assert edit(agent, "README.md") == edit(agent, "../elsewhere/db/1.sql") == ""
    given = edit(agent, "app/_utils.py")
    assert (NOTE in given, len(given_in(given))) == (True, 1)
    assert edit(agent, "app/_utils.py") == ""
    assert "Migrations" in edit(agent, "db/old/1.sql")
    agent.write("user", "Go on")
    agent.send("compact", trigger="manual")
    agent.start("compact")
    assert NOTE in edit(agent, "app/_utils.py")
    assert failures() == ""


@pytest.mark.sqlite_only
def test_with_nothing_to_say_it_opens_no_store_and_it_never_decides(repo, host, book):
    book.remember(NOTE)
    agent = host(processes=True)

    def run(path):
        event = json.dumps(agent.event("edit", tool_input={"file_path": path})).encode()
        done = run_mossbook("hook", "--host", "claude-code", input=event, PYTHONPROFILEIMPORTTIME="1")
        assert done.returncode == 0
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
        return done.stdout, imported & {"numpy", "apsw", "mossbook.workspace.settings"}

    assert run("README.md") == (b"", {"apsw", "mossbook.workspace.settings"})
    assert run("README.md") == (b"", set())
    book.remember("Keep the README short", paths=["README.md"])
    answer = json.loads(run("README.md")[0])
    assert ([*answer], [*answer["hookSpecificOutput"]]) == (
        ["hookSpecificOutput"],
        ["hookEventName", "additionalContext"],
    )
    assert run("README.md") == (b"", set())


def test_a_pause_and_a_host_that_borrows_the_hook_get_silence(repo, host, book, cli, failures):
    book.remember(NOTE)
    agent = host()
    assert agent.send("edit", tool_input={"file_path": "app/_utils.py"}, cursor_version="3") == ""
    assert agent.send("edit", tool_input=["odd"]) == ""
    cli("hook", "pause")
    assert edit(agent, "app/_utils.py") == ""
    cli("hook", "resume")
    assert NOTE in edit(agent, "app/_utils.py")
    assert failures() == ""


def test_a_prompt_is_told_what_has_moved(repo, host, book):
    book.remember(NOTE)
    repo.move("app/_utils.py", "app/helpers.py")
    given = host().ask("How is the length of an upload computed?")
    assert "\n! Stale: app/_utils.py has moved to app/helpers.py.\n" in given


def test_after_a_prompt_not_even_the_first_edit_needs_the_store(host, book, home):
    book.remember("Migrations are never edited", paths=["db/*.sql"])
    agent = host()
    agent.ask("Tidy the README")
    events = [agent.event("edit", tool_input={"file_path": each}) for each in ("README.md", "db/1.sql")]
    assert [is_idle(json.dumps(each).encode(), str(home / "state")) for each in events] == [True, False]
