import json
import os
import tomllib

import pytest

from mossbook.setup.checks import warnings
from mossbook.setup.entries import registered
from mossbook.workspace import environment
from mossbook.workspace.settings import load_settings

KEY, PASSWORD = "sk-" + "a1B2" * 8, "hunter2hunter2"
MIRROR, PROXY = "http://127.0.0.1:9/hub", "http://127.0.0.1:9"


@pytest.fixture(autouse=True)
def a_key_is_named(home, monkeypatch):
    for name in os.environ:
        if name.upper().endswith("_PROXY") or name.startswith(("HF_ENDPOINT", "HF_HUB_OFF", "TRANSFORMERS_")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("MOSSBOOK_MODEL", raising=False)
    (home / "settings.toml").write_text('model = "none"\nmodel_key_env = "EMBEDDING_KEY"\n')
    monkeypatch.setenv("EMBEDDING_KEY", KEY)


def given(host):
    ((_, variables),) = registered(host)
    return {
        name: value for name, value in variables.items() if not name.startswith(("MOSS", "HF_HOME", "SSL"))
    }


def test_every_host_is_given_names_and_never_a_secret(cli, hosts, home, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:{PASSWORD}@127.0.0.1:9")
    monkeypatch.setenv("HF_ENDPOINT", MIRROR)
    monkeypatch.setenv("HF_TOKEN", PASSWORD)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = cli("setup", *hosts, "--yes")

    for written in (
        result.output.encode(),
        *(each.read_bytes() for each in home.rglob("*") if each.is_file()),
    ):
        assert KEY.encode() not in written and PASSWORD.encode() not in written
    names, plain = (
        ["HTTPS_PROXY", "HF_TOKEN", "EMBEDDING_KEY"],
        {"HF_ENDPOINT": MIRROR, "HF_HUB_OFFLINE": "1"},
    )
    codex = tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"]["mossbook"]
    assert codex["env_vars"] == names and plain.items() <= codex["env"].items()
    for host in ("gemini", "copilot", "kiro", "amp"):
        assert given(hosts[host]) == plain | {name: f"${{{name}}}" for name in names}
    for host in ("cursor", "vscode", "cline", "windsurf"):
        assert given(hosts[host]) == plain | {name: f"${{env:{name}}}" for name in names}
    assert given(hosts["claude-code"]) == given(hosts["opencode"]) == {}
    assert given(hosts["claude-desktop"]) == plain

    warned = [
        line.partition(". ")[0] for line in result.stderr.splitlines() if line.startswith("EMBEDDING_KEY")
    ]
    assert warned == [
        "EMBEDDING_KEY will not reach the server in Claude Desktop",
        *(f"EMBEDDING_KEY may not reach the server in {each}" for each in ("Antigravity", "Zed", "Goose")),
    ]
    assert cli("setup", "--yes").stdout.count("nothing to change") == len(hosts)


@pytest.mark.parametrize("name", ["codex", "claude-desktop", "goose"])
def test_what_was_copied_follows_the_environment_and_the_users_own_stays(cli, hosts, monkeypatch, name):
    monkeypatch.setenv("HF_ENDPOINT", MIRROR)
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    cli("setup", name, "--yes")
    assert given(hosts[name])["HTTPS_PROXY"] == (None if name == "codex" else PROXY)
    (path,) = hosts[name].server_files()
    path.write_text(path.read_text().replace("MOSSBOOK_CONFIG", "TRANSFORMERS_OFFLINE"))

    monkeypatch.setenv("HF_ENDPOINT", f"{MIRROR}?key={PASSWORD}")
    monkeypatch.setenv("TRANSFORMERS_OFFLINE", "1")
    monkeypatch.delenv("HTTPS_PROXY")
    monkeypatch.setenv("HF_HOME", "moved")
    outdated = warnings(hosts[name], load_settings())[0].detail
    assert "this shell's value of HF_ENDPOINT" in outdated and outdated.endswith("HF_HOME")
    assert "this shell's" not in cli("setup", name, "--yes").stderr
    ((kept, value),) = (each for each in given(hosts[name]).items() if each[1])
    assert kept == "TRANSFORMERS_OFFLINE" and value.endswith("settings.toml")
    assert "COPIED" not in path.read_text()


def test_only_variables_that_postgresql_reads_are_copied(cli, monkeypatch):
    for name in [each for each in os.environ if each.startswith("PG")]:
        monkeypatch.delenv(name)
    for name in ("PGPASS", "PGPPASSPHRASE", "PGPASSWORD", "PGSSLMODE"):
        monkeypatch.setenv(name, "require")
    shown = cli("setup", "claude-desktop", "--store", "postgresql://127.0.0.1:9/memory", "--dry-run").output
    assert "PGSSLMODE" in shown and "PGP" not in shown


def test_a_key_in_place_of_its_name_is_not_written(cli, home):
    (home / "settings.toml").write_text(
        f'model = "none"\nmodel_key_env = "{KEY}"\nllm_key_env = "gsk_{PASSWORD}"'
    )
    said = cli("setup", "codex", "--yes").output + (home / ".codex/config.toml").read_text()

    assert KEY not in said and PASSWORD not in said


def test_doctor_says_when_a_key_will_not_arrive_and_starts_the_server_as_the_host_would(
    cli, hosts, home, monkeypatch
):
    def faults():
        findings = json.loads(cli("doctor", "--json", status=1).stdout)
        return [(each["subject"], each["detail"], each["remedy"]) for each in findings if not each["ok"]]

    started = []
    monkeypatch.setattr("mossbook.setup.checks._start_hook", lambda words: (True, ""))
    monkeypatch.setattr(
        "mossbook.setup.checks._start_server", lambda _, given: started.append(dict(given)) or (True, "")
    )
    settings = (home / "settings.toml").read_text()
    (home / "settings.toml").write_text('model = "none"')
    cli("setup", "codex", "claude-desktop", "--yes")
    (home / "settings.toml").write_text(settings)
    codex, desktop = faults()
    assert codex == (
        "codex",
        "EMBEDDING_KEY will not reach the server in Codex",
        "Run `mossbook setup codex`.",
    )
    assert "writes no secret" in desktop[2] and ["EMBEDDING_KEY" in each for each in started] == [False]

    cli("setup", "codex", "gemini", "--yes")
    started.clear()
    assert faults() == [desktop] and [each.get("EMBEDDING_KEY") for each in started] == [KEY, None]
    monkeypatch.delenv("EMBEDDING_KEY")
    assert "EMBEDDING_KEY is not set here" in faults()[0][1]


def test_a_reference_that_the_host_left_is_no_value(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "${env:HTTPS_PROXY}")
    monkeypatch.setenv("LLM_KEY", "${LLM_KEY}")
    environment.drop_references()

    assert {"HTTPS_PROXY", "LLM_KEY", "EMBEDDING_KEY"} & os.environ.keys() == {"EMBEDDING_KEY"}
