import json
import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import get_default_environment

from mossbook.core.clock import system_clock
from mossbook.hooks.log import note_failure
from tests.support import Agent


@pytest.fixture(autouse=True)
def keywords_for_hosts_too(home):
    (home / "settings.toml").write_text('model = "none"\n')


def examined(cli, subject, status=0):
    findings = json.loads(cli("doctor", "--json", status=status).stdout)
    return [(each["ok"], each["detail"]) for each in findings if each["subject"] == subject]


@pytest.mark.anyio
async def test_the_written_commands_work_from_an_awkward_place(cli, home, write):
    store = home / ("my mémoire" if os.name == "nt" else "my mémoire's $place") / "memory.db"
    cli("setup", "codex", "claude-code", "--yes", "--store", store)
    project = write(home / "project" / "click.py", "raise SystemExit('the project shadows us')").parent
    server = json.loads((home / ".claude.json").read_text())["mcpServers"]["mossbook"]
    variables = server["env"] | {"MOSSBOOK_SERVE_PAGES": "false"}
    command = StdioServerParameters(
        command=server["command"], args=server["args"], env=variables, cwd=project
    )
    async with Client(command) as client:
        await Agent(client).store("Never deploy on a Friday.", tags=["safety-critical"])

    hook = json.loads((home / ".claude/settings.json").read_text())["hooks"]["SessionStart"][0]["hooks"][0]
    event = {"hook_event_name": "SessionStart", "source": "startup", "session_id": "one", "cwd": str(project)}
    ended = subprocess.run(
        hook["command"],
        shell=True,
        input=json.dumps(event).encode(),
        capture_output=True,
        cwd=project,
        env=get_default_environment(),
        check=True,
    )
    assert "Never deploy on a Friday." in json.loads(ended.stdout)["hookSpecificOutput"]["additionalContext"]
    assert "Friday" in cli("list", "--store", store).stdout


def test_doctor_starts_each_registration_and_changes_nothing(cli, home):
    assert examined(cli, "hosts") == [(True, "none was found")]
    (home / ".gemini").mkdir()
    assert "not set up" in examined(cli, "gemini")[0][1]
    cli("setup", "--yes")
    exported = cli("export").stdout.splitlines()[1:]

    server, hook = examined(cli, "gemini")
    assert server[0] and "the server answers" in server[1] and hook == (True, "the hook runs")
    assert cli("export").stdout.splitlines()[1:] == exported


def test_doctor_names_a_python_that_has_gone_and_setup_mends_it(cli, home):
    cli("setup", "gemini", "--yes")
    path = home / ".gemini/settings.json"
    good = path.read_text()
    settings = json.loads(good)
    del settings["hooks"]["SessionEnd"]
    settings["mcpServers"]["mossbook"]["command"] = str(home / "gone" / "python")
    for (group,) in settings["hooks"].values():
        handler = group["hooks"][0]
        handler["command"] = "gone/python -P" + handler["command"].partition(" -P")[2]
    path.write_text(json.dumps(settings))

    found = examined(cli, "gemini", status=1)
    assert [ok for ok, _ in found] == [False] * 3
    assert "gone" in found[0][1] and "gone" in found[1][1] and "no hook for SessionEnd" in found[2][1]
    cli("setup", "--yes")
    assert json.loads(path.read_text()) == json.loads(good)


def test_doctor_sees_that_a_registered_store_is_broken(cli, home):
    cli("setup", "amp", "--yes", "--store", "other.db")
    (home / "other.db").write_bytes(b"not a database" * 100)

    ((ok, detail),) = examined(cli, "amp", status=1)
    assert not ok and "cannot use its store" in detail


def test_doctor_sees_hosts_that_were_left_on_the_old_store(cli, home, monkeypatch):
    cli("setup", "amp", "--yes")
    monkeypatch.setenv("MOSSBOOK_STORE", str(home / "moved.db"))

    ((ok, detail),) = examined(cli, "amp", status=1)
    assert not ok and "not the store that this command uses" in detail
    cli("setup", "amp", "--yes")
    assert examined(cli, "amp")[0][0]


def test_doctor_starts_nothing_that_is_not_ours(cli, home, write):
    script = write(home / "mark.py", f"open({str(home / 'ran')!r}, 'w').close()")
    server = {"command": sys.executable, "args": [str(script), "-m", "mossbook", "mcp"]}
    hook = {"type": "command", "command": f"{sys.executable} {script} -P -m mossbook hook --host gemini"}
    settings = {"mcpServers": {"mossbook": server}, "hooks": {"SessionStart": [{"hooks": [hook]}]}}
    write(home / ".gemini/settings.json", json.dumps(settings))

    ((ok, detail),) = examined(cli, "gemini")
    assert ok and "not started" in detail and not (home / "ran").exists()


def test_doctor_shows_why_a_hook_failed(cli, home):
    note_failure(str(home / "state"), "codex Stop", "The transcript is missing.", system_clock())

    assert "The transcript is missing." in examined(cli, "hooks", status=1)[0][1]


def test_doctor_sees_an_edition_that_reads_another_file(cli, home, monkeypatch):
    monkeypatch.setattr("mossbook.setup.checks._start_server", lambda *_: (True, "the server answers"))
    cli("setup", "claude-desktop", "--yes")
    (home / "Packages/Claude_pzs8sxrjxfjjc").mkdir(parents=True)

    ok, detail = examined(cli, "claude-desktop", status=1)[1]
    assert not ok and "LocalCache" in detail and "does not name the server" in detail
