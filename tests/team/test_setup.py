import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mossbook import Mossbook, MossbookError
from mossbook.remote.client import Connection
from mossbook.setup.settings_file import saved_settings
from mossbook.workspace.settings import load_any_settings

pytestmark = pytest.mark.sqlite_only


def findings(result):
    return {each["subject"]: each for each in json.loads(result.stdout)}


def test_the_token_is_kept_in_our_private_file_and_nowhere_else(checkout, team, home):
    secret = saved_settings()["token"]
    holders = [each for each in home.rglob("*") if each.is_file() and secret.encode() in each.read_bytes()]
    assert holders == [home / "settings.toml"]
    assert os.name == "nt" or holders[0].stat().st_mode & 0o077 == 0
    assert secret not in repr(load_any_settings())
    entry = json.loads((home / ".claude.json").read_text())["mcpServers"]["mossbook"]
    assert entry["args"][-3:] == ["mcp", "--server", team.url]
    assert f"--server {team.url}" in (home / ".claude" / "settings.json").read_text()


def test_doctor_starts_the_relay_and_names_a_server_that_is_down(checkout, team, cli, home):
    found = findings(cli("doctor", "--json"))
    assert found["server"]["detail"] == f"{team.url}: ann may write in app"
    assert found["space"]["detail"] == "app" and found["claude-code"]["ok"]
    assert "nothing to change" in cli("setup", "claude-code", "--yes").output
    (home / ".claude.json").unlink()
    (home / ".claude" / "settings.json").unlink()
    with team.stopped():
        assert "cannot be reached" in findings(cli("doctor", "--json", status=1))["server"]["detail"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_piped_token_replaces_the_saved_one(checkout, team, token, cli, encoding):
    secret = token("laptop", "app", principal="ann")
    cli(
        "setup",
        "claude-code",
        "--server",
        f"{team.url}/mcp/",
        "--yes",
        input=f"{secret}\r\n".encode(encoding),
    )
    assert saved_settings()["token"] == secret


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("", "No token was given"),
        ("hunter2", "not a token"),
        ("mbk_" + "a" * 60, "unknown, expired or revoked"),
    ],
)
def test_a_wrong_token_changes_nothing_and_is_not_printed(team, cli, home, given, cause):
    said = cli("setup", "claude-code", "--server", team.url, "--yes", input=given, status=1).output
    assert cause in said and (not given or given not in said)
    assert not saved_settings() and not (home / ".claude.json").exists()


def test_a_token_is_not_sent_in_the_clear_unless_that_is_allowed(home):
    """Making a connection sends nothing."""
    given = {"server": "http://memory.invalid", "token": "mbk_abc"}
    with pytest.raises(MossbookError, match="--allow-http"):
        Connection(load_any_settings(given), home)
    Connection(load_any_settings({**given, "allow_http": True}), home).close()
    with pytest.raises(MossbookError, match="no password") as refusal:
        load_any_settings({"server": "https://ann:hunter2@memory.invalid"})
    assert "hunter2" not in str(refusal.value)


def test_the_saved_token_is_for_the_saved_server_alone(checkout, team):
    assert load_any_settings({"server": team.url}).token
    assert not load_any_settings({"server": "https://memory.invalid"}).token


def test_a_redirect_is_not_followed(cli, monkeypatch):
    asked = []

    class Redirecting(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(307)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    monkeypatch.setenv("MOSSBOOK_TOKEN", "mbk_abc")
    with HTTPServer(("127.0.0.1", 0), Redirecting) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            said = cli(
                "setup", "codex", "--server", f"http://127.0.0.1:{server.server_port}", status=1
            ).output
        finally:
            server.shutdown()
    assert "redirects" in said and asked == ["/member"]


def test_other_commands_do_not_fall_back_on_a_local_store(checkout, team, cli, home):
    for command in (["session", "list"], ["export"], ["backup", "copy"], ["bank", "suggest"]):
        assert f"on the server {team.url}" in cli(*command, status=1).output
    with Mossbook() as book, pytest.raises(MossbookError, match="on the server"):
        book.doctor()
    assert "memory_bank" in cli("bank", "status").output
    cli("remember", "Mine alone", "--store", home / "own.db")


def test_a_teams_own_certificates_are_passed_on_to_hosts(checkout, cli, home, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(home / "authority.pem"))
    cli("setup", "claude-code", "--yes")
    entry = json.loads((home / ".claude.json").read_text())["mcpServers"]["mossbook"]
    assert entry["env"]["SSL_CERT_FILE"] == str(home / "authority.pem")


def test_the_token_is_not_forgotten_unannounced(checkout, team, cli):
    cli("setup", "claude-code", "--remove", "--yes")
    assert f"forget {team.url} and its token" in cli("setup", "--remove", "--dry-run").output
    assert "Not confirmed" in cli("setup", "--remove", input="n\n", status=1).output
    assert saved_settings()["server"] == team.url


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_yes_keeps_the_saved_token_without_asking(checkout, team):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\n")  # or a question would wait for ever
    command = [sys.executable, "-m", "mossbook", "setup", "claude-code", "--server", team.url, "--yes"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, start_new_session=True)
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == 0 and b"Enter keeps" not in done.stdout + done.stderr


def test_removing_forgets_the_server_and_the_token(checkout, cli):
    cli("setup", "--remove", "--yes")
    assert saved_settings() == {"capture": True}
