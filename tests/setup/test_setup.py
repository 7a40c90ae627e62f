import json
import os
import shlex
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from mossbook.hosts import HOOKS
from mossbook.setup.commands import Launch, hook_words
from mossbook.setup.entries import entries_of, servers_of
from mossbook.setup.install import Installer
from mossbook.workspace import environment
from mossbook.workspace.settings import load_settings

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and modes")

JSON = """{
    // My own servers
    "mcpServers": {"other": {"command": "npx", "env": {"NOTE": "café // ,}"}},},
    "hooks": {
        "SessionStart": [{"matcher": "startup", "hooks": [{"type": "command", "command": "say hi"}]}],
        "sessionStart": [], /* none yet */
    },
    "theme": "dark" // last
}
"""
TOML = """# Mine
model = "large"  # for now

[mcp_servers.other]
command = "npx"

# Trusted
[projects."/home/café"]
trust_level = "trusted\""""
GOOSE = """# Mine
GOOSE_MODEL: "large"  # for now
extensions:  # café
    # Built in
    developer: {enabled: true, type: builtin}
    other:
        args:
        - run
        description: |
            Two
            lines

# Last
GOOSE_MODE: auto"""
SAVED_AS = {
    "utf-8": lambda text: text.encode(),
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs": lambda text: (text if text == GOOSE else text.replace("    ", "\t")).encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "empty": lambda text: b"",
}


def paths(hosts):
    return list(dict.fromkeys(entry.path for host in hosts.values() for entry in entries_of(host)))


def files(home):
    return {
        path: path.read_bytes() for path in home.rglob("*") if path.is_file() and "memory.db" not in path.name
    }


def read(path):
    load = {".toml": tomllib.loads, ".yaml": YAML(typ="safe").load}.get(path.suffix, json.loads)
    return load(path.read_text("utf-8"))


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_every_host_keeps_what_is_not_ours_and_gets_its_bytes_back(cli, hosts, home, write, saved_as):
    texts = {".toml": TOML, ".yaml": GOOSE}
    theirs = [path for path in paths(hosts) if path.stem != "mossbook"]
    originals = {path: SAVED_AS[saved_as](texts.get(path.suffix, JSON)) for path in theirs}
    for path, content in originals.items():
        write(path, content)

    changes = {each["path"]: each for each in json.loads(cli("setup", "--yes", "--json").stdout)}
    assert list(changes) == list(map(str, paths(hosts)))
    for path, content in originals.items():
        rest = iter(path.read_bytes())
        assert path.read_bytes() != content and all(byte in rest for byte in content)
        assert (home / changes[str(path)]["backup"]).read_bytes() == content
        assert b"\r" not in content or b"\n" not in path.read_bytes().replace(b"\r\n", b"")

    set_up = files(home)
    assert cli("setup", "--yes").stdout.count("nothing to change") == len(hosts)
    assert files(home) == set_up

    cli("setup", "--remove", "--yes")
    assert {path: path.read_bytes() for path in paths(hosts) if path.exists()} == originals

    for path in paths(hosts):
        write(path, set_up[path])
    (home / "state").rename(home / "lost")
    cli("setup", "--remove", "--yes")
    assert [path for path in paths(hosts) if path.exists()] == theirs
    for path, content in originals.items():
        assert b"mossbook" not in path.read_bytes().replace(b"\0", b"")
        assert (b"say hi" in content) == (b"say hi" in path.read_bytes())
        assert path.suffix != ".yaml" or path.read_bytes() == content


def test_each_host_gets_its_own_shape_and_new_files_go_again(cli, hosts, home, store):
    cli("setup", *hosts, "--yes")

    arguments = ["-P", "-m", "mossbook", "mcp", "--store", str(store)]
    server = read(home / ".claude.json")["mcpServers"]["mossbook"]
    variables = server["env"]
    plain = {"command": sys.executable, "args": arguments, "env": variables}
    assert server == {"type": "stdio", **plain}
    assert variables["MOSSBOOK_CONFIG"] == str(home / "settings.toml")
    assert variables["MOSSBOOK_STATE_FOLDER"] == str(home / "state")
    assert read(home / ".codex/config.toml") == {"mcp_servers": {"mossbook": plain}}
    told = server | {"env": variables | {"MOSSBOOK_PROJECT": "${workspaceFolder}"}}
    assert read(home / ".cursor/mcp.json") == {"mcpServers": {"mossbook": told}}
    assert read(servers_of(hosts["vscode"])[0].path) == {"servers": {"mossbook": server}}
    assert read(servers_of(hosts["claude-desktop"])[0].path) == {"mcpServers": {"mossbook": plain}}
    local = {"type": "local", "command": [sys.executable, *arguments], "environment": variables}
    assert read(home / ".config/opencode/opencode.json") == {"mcp": {"mossbook": local}}
    copilot = {"mcpServers": {"mossbook": server | {"tools": ["*"]}}}
    assert read(home / ".copilot/mcp-config.json") == copilot
    for name in (
        ".gemini/config/mcp_config.json",
        ".cline/data/settings/cline_mcp_settings.json",
        ".codeium/windsurf/mcp_config.json",
        ".kiro/settings/mcp.json",
    ):
        assert read(home / name) == {"mcpServers": {"mossbook": plain}}
    assert read(home / ".config/amp/settings.json") == {"amp.mcpServers": {"mossbook": plain}}
    on_windows = os.name == "nt"
    zed = home / ("Zed" if on_windows else ".config/zed") / "settings.json"
    assert read(zed) == {"context_servers": {"mossbook": plain}}
    goose = read(home / ("Block/goose/config" if on_windows else ".config/goose") / "config.yaml")
    assert goose["extensions"]["mossbook"] == {
        "enabled": True,
        "type": "stdio",
        "name": "mossbook",
        "description": "Long-term memory",
        "timeout": 300,
        "cmd": sys.executable,
        "args": arguments,
        "envs": variables,
    }
    shared = read(home / ".copilot/hooks/mossbook.json")
    (start,) = shared["hooks"]["SessionStart"]
    assert shared["version"] == 1 and "--host copilot" in start.pop("command")
    assert start == {"type": "command", "timeout": 10}

    for name, hooks in HOOKS.items():
        assert hooks.script or tuple(read(hosts[name].path(hooks.file))["hooks"]) == tuple(hooks.events)
    assert read(home / ".codex/hooks.json")["hooks"]["SessionEnd"][0]["hooks"][0]["timeout"] == 3
    assert read(home / ".gemini/settings.json")["hooks"]["BeforeAgent"][0]["hooks"][0]["timeout"] == 10_000
    cursor = read(home / ".cursor/hooks.json")
    assert cursor["version"] == 1 and "--host cursor" in cursor["hooks"]["sessionStart"][0]["command"]

    for path in paths(hosts):
        path.write_bytes(path.read_bytes() + b"\n")
    cli("setup", "--remove", "--yes")
    assert {each.name for each in home.iterdir()} == {"data", "state"}


def test_nothing_changes_in_a_dry_run_or_without_consent(cli, home, write, store):
    write(home / ".gemini/settings.json", JSON)
    before = files(home)

    shown = cli("setup", "--dry-run", "--capture").stdout
    assert "register the server" in shown and "BeforeAgent" in shown and "Claude" not in shown
    assert "Not confirmed" in cli("setup", "--capture", input="n\n", status=1).stderr
    assert files(home) == before and not store.exists()


def test_capture_is_asked_once_and_is_off_unless_agreed(cli, home):
    cli("setup", "cursor", "--yes")
    assert not load_settings().capture
    assert "final replies" not in cli("setup", "zed", input="y\n").stderr
    assert "final replies" in cli("setup", "codex", input="y\ny\n").stderr
    assert load_settings().capture
    assert "final replies" not in cli("setup", "codex").stderr
    cli("setup", "codex", "--no-capture")
    assert read(home / "settings.toml") == {"capture": False}


def test_hosts_are_found_where_their_variables_put_them(cli, home, monkeypatch):
    assert "No agent host was found" in cli("setup", status=1).stderr
    assert "Did you mean 'cursor'" in cli("setup", "curser", status=1).stderr
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        (home / variable).mkdir()
        monkeypatch.setenv(variable, str(home / variable))

    cli("setup", "--yes")
    assert {each.name for each in (home / "CLAUDE_CONFIG_DIR").iterdir()} == {".claude.json", "settings.json"}
    assert {each.name for each in (home / "CODEX_HOME").iterdir()} == {"config.toml", "hooks.json"}


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ('{"a": 1\n"b": 2}', "line 2 column 1"),
        ('{"a": 1} /* open', "not valid JSON"),
        ("{,}", "not valid JSON"),
        ("[]", "should be an object"),
        ('{"mcpServers": []}', "`mcpServers` should be an object"),
        ('{"mcpServers": {}, "mcpServers": {}}', "given twice"),
        ('{"mcpServers": {"mossbook": {"url": "https://example.org/mcp"}}}', "set-up did not write"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_edited_is_left_alone_and_the_rest_is_done(cli, home, write, content, why):
    path = write(home / ".cursor/mcp.json", content)

    assert why in cli("setup", "--yes", status=1).stdout
    assert path.read_bytes() == content.encode() and (home / ".cursor/hooks.json").exists()


def test_what_a_host_wrote_since_survives_removal(cli, home, write):
    path = write(home / ".claude.json", '{\n  "starts": 1,\n  "mcpServers": {}\n}')
    hooks = write(home / ".claude/settings.json", JSON)
    cli("setup", "--yes")
    write(path, json.dumps(read(path) | {"starts": 2}, indent=2))
    write(hooks, hooks.read_bytes().replace(b"dark", b"light"))

    cli("setup", "--remove", "--yes")
    assert path.read_bytes() == b'{\n  "starts": 2,\n  "mcpServers": {}\n}'
    assert hooks.read_bytes() == JSON.replace("dark", "light").encode()


def test_another_store_updates_our_entries_and_keeps_the_users_additions(cli, home, write):
    config = write(home / ".codex/config.toml", TOML)
    own = {
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "nice mossbook hook --host codex"}]}]}
    }
    hooks = write(home / ".codex/hooks.json", json.dumps(own))
    cli("setup", "--yes")
    write(
        config, config.read_bytes().replace(b'"mcp",', b'"mcp", "--space", "work",') + b'MINE = "1" # mine\n'
    )

    cli("setup", "--yes", "--store", "other.db")
    server = read(config)["mcp_servers"]["mossbook"]
    assert server["args"][4:] == ["--store", str(home / "other.db"), "--space", "work"]
    assert config.read_bytes().endswith(b'MINE = "1" # mine\n')
    assert hooks.read_text().count("other.db") == 6 and "memory.db" not in hooks.read_text()

    cli("setup", "--remove", "--yes")
    assert hooks.read_text() == json.dumps(own) and read(config) == tomllib.loads(TOML)


@pytest.mark.parametrize(
    "text", ['mcp_servers = { other = { command = "x" } }\n', 'mcp_servers.other.command = "x"\n']
)
def test_other_spellings_of_a_toml_table(cli, home, write, text):
    config = write(home / ".codex/config.toml", text)
    cli("setup", "--yes")
    assert list(read(config)["mcp_servers"]) == ["other", "mossbook"]

    write(config, b"# New\n" + config.read_bytes())
    cli("setup", "--remove", "--yes")
    assert read(config) == tomllib.loads(text)


def test_opencodes_newer_shape_is_followed(cli, home, write):
    path = write(home / ".config/opencode/opencode.jsonc", '{"mcp": {"servers": {}}}')
    cli("setup", "--yes")

    assert read(path)["mcp"]["servers"]["mossbook"]["type"] == "local"


@posix_only
def test_a_link_and_a_mode_survive_and_the_backup_is_private(cli, home, write):
    target = write(home / "dotfiles/gemini.json", JSON)
    target.chmod(0o664)
    link = home / ".gemini/settings.json"
    link.parent.mkdir()
    link.symlink_to(target)

    (change,) = json.loads(cli("setup", "--yes", "--json").stdout)
    assert link.is_symlink() and b"mossbook" in target.read_bytes() and target.stat().st_mode & 0o777 == 0o664
    assert (home / change["backup"]).stat().st_mode & 0o777 == 0o600
    cli("setup", "--remove", "--yes")
    assert link.is_symlink() and target.read_bytes() == JSON.encode()


def test_a_store_that_the_settings_name_is_not_repeated(cli, home, write, monkeypatch):
    monkeypatch.delenv("MOSSBOOK_STORE")
    write(home / "settings.toml", 'store = "mine.db"')
    cli("setup", "gemini", "--yes")

    assert "--store" not in (home / ".gemini/settings.json").read_text() and (home / "mine.db").exists()


@pytest.mark.parametrize(
    "url", ["postgresql://me:hunter2@localhost/db", "postgresql://localhost/db?password=hunter2"]
)
def test_a_password_never_reaches_a_hosts_file(cli, home, write, url):
    refused = cli("setup", "gemini", "--yes", "--store", url, status=1)
    assert "holds a password" in refused.stderr and "hunter2" not in refused.output and not files(home)

    write(home / "settings.toml", f'store = "{url}"')
    assert "--store" not in cli("setup", "gemini", "--dry-run", "--store", url).stdout


def test_a_moved_model_cache_reaches_the_server_and_the_hooks(cli, home, monkeypatch):
    monkeypatch.setenv("HF_HOME", "models")
    monkeypatch.setenv("MOSSBOOK_OFFLINE", "1")
    result = cli("setup", "gemini", "--yes")
    environment.restore(str(home / "state"))

    variables = read(home / ".gemini/settings.json")["mcpServers"]["mossbook"]["env"]
    assert variables["HF_HOME"] == os.environ["HF_HOME"] == str(home / "models")
    assert variables["MOSSBOOK_OFFLINE"] == "1"
    assert "Hosts may not see MOSSBOOK_MODEL, MOSSBOOK_OFFLINE" in result.stderr


def test_the_model_is_fetched_or_its_absence_is_said(cli, monkeypatch):
    monkeypatch.setenv("MOSSBOOK_MODEL", "default")
    assert "MiniLM" in cli("setup", "cursor", "--yes").stdout

    monkeypatch.setenv("MOSSBOOK_MODEL", "example/not-downloaded")
    monkeypatch.setenv("MOSSBOOK_OFFLINE", "1")
    assert "keywords only" in cli("setup", "cursor", "--yes").stderr


def test_windows_commands_suit_each_shell_and_are_known_again():
    python = r"C:\Program Files\Python\python.exe"
    launch = Launch(
        python=python,
        store=r"C:\a$b\m.db",
        config=r"C:\O'Neil\s.toml",
        state_folder=r"C:\s",
        passed_on={},
        on_windows=True,
    )
    tail = """-P -m mossbook hook --host codex --store 'C:/a$b/m.db'"""
    tail += """ --config "C:/O'Neil/s.toml" --state-folder C:/s"""

    assert launch.hook("codex", "bash") == f'"C:/Program Files/Python/python.exe" {tail}'
    assert launch.hook("codex", "powershell") == f'& "C:/Program Files/Python/python.exe" {tail}'
    assert (
        replace(launch, python=r"C:\py\python.exe").hook("codex", "powershell") == f"C:/py/python.exe {tail}"
    )
    assert hook_words(launch.hook("codex", "powershell"))[1:] == shlex.split(tail)


@pytest.mark.parametrize("arguments", [["--remove", "--capture"], ["--allow-http"]])
def test_an_option_that_would_do_nothing_is_refused(cli, arguments):
    assert arguments[-1] in cli("setup", "codex", "--yes", *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        (".codex/config.toml", "a" + ".a" * 100_000 + " = 1", "32 parts"),
        (".codex/config.toml", "[a" + """ . "b" . 'c'""" * 16 + "]", "32 parts"),
        (".codex/config.toml", "#" * 1_000_001, "1,000,000 characters"),
        (".config/goose/config.yaml", "#" * 100_001, "100,000 characters"),
        (".config/goose/config.yaml", "a: &a [1]\nb: [" + "*a, " * 31 + "]", "30 aliases"),
        (".config/goose/config.yaml", "a: " + "[" * 65, "64 levels"),
        (".config/goose/config.yaml", "a: 1\na: 2", "given twice on line 2"),
        (".cursor/mcp.json", "{} //" + " " * 1_000_000, "1,000,000 characters"),
        (".cursor/mcp.json", "[" + "0," * 5_000_000, "5,000,000 values"),
    ],
    ids=lambda each: each[:20],
)
def test_a_file_past_a_limit_is_left_alone(cli, hosts, home, write, name, content, why):
    path = write(hosts["goose"].path("config.yaml") if "goose" in name else home / name, content)

    assert why in cli("setup", "--yes", status=1).stdout
    assert path.read_bytes() == content.encode()


def test_plain_json_may_be_large(cli, home, write):
    path = write(home / ".claude.json", "\ufeff" + json.dumps({"history": ["// prompt"] * 100_000}))
    cli("setup", "--yes")

    assert "mossbook" in json.loads(path.read_bytes())["mcpServers"]


def test_newer_hooks_are_added_to_an_earlier_set_up_and_change_no_other(cli, hosts):
    cli("setup", "codex", "--yes")
    path = hosts["codex"].path("hooks.json")
    now = read(path)
    assert [each["matcher"] for each in now["hooks"]["PreToolUse"]] == ["apply_patch"]
    assert now["hooks"]["SubagentStart"] == now["hooks"]["SessionStart"]
    earlier = {
        event: each for event, each in now["hooks"].items() if event not in ("PreToolUse", "SubagentStart")
    }
    path.write_text(json.dumps({"hooks": earlier}))
    cli("setup", "codex", "--yes")
    assert read(path) == now


def test_the_manual_has_a_row_for_each_host(hosts):
    page = (Path(__file__).parents[2] / "docs/setup.md").read_text("utf-8")

    assert [name for name in hosts if f"\n| `{name}` " not in page] == []


def set_up_hosts(cli, *arguments):
    changes = json.loads(cli("setup", "--yes", "--json", *arguments).stdout)
    return list(dict.fromkeys(each["host"] for each in changes))


def test_a_host_is_not_taken_for_one_whose_folder_it_shares(cli, home, write):
    write(home / ".gemini/antigravity-cli/settings.json", "{}")
    write(home / ".gemini/GEMINI.md", "Be brief.")
    cli("setup", "vscode", "--yes")
    assert set_up_hosts(cli) == ["vscode", "antigravity"] and not (home / ".gemini/settings.json").exists()

    write(home / ".gemini/settings.json", "{}")
    write(home / ".copilot/config.json", "{}")
    assert set_up_hosts(cli) == ["gemini", "vscode", "copilot", "antigravity"]

    hooks = home / ".copilot/hooks/mossbook.json"
    assert len(read(hooks)["hooks"]["SessionStart"]) == 1
    cli("setup", "--remove", "--yes", "vscode")
    assert hooks.exists()
    cli("setup", "--remove", "--yes", "copilot")
    assert not hooks.parent.exists()


def test_each_installed_edition_gets_the_server_and_no_other(cli, hosts, home, write):
    packaged = home / "Packages/Claude_pzs8sxrjxfjjc"
    extension = hosts["vscode"].folder() / "globalStorage/saoudrizwan.claude-dev"
    devin = home / ("devin" if os.name == "nt" else ".config/devin")
    for folder in (packaged, extension, devin):
        folder.mkdir(parents=True)
    expected = [
        packaged / "LocalCache/Roaming/Claude/claude_desktop_config.json",
        extension / "settings/cline_mcp_settings.json",
        devin / "mcp_config.json",
        home / ".gemini/config/mcp_config.json",
        write(home / ".gemini/antigravity/mcp_config.json", ""),
    ]

    changes = cli("setup", "claude-desktop", "cline", "windsurf", "antigravity", "--yes", "--json").stdout
    assert [each["path"] for each in json.loads(changes)] == list(map(str, expected))
    assert all("mossbook" in read(path)["mcpServers"] for path in expected)
    cli("setup", "--remove", "--yes")
    assert [path.exists() for path in expected] == [False] * 4 + [True] and not list(packaged.iterdir())


def test_claude_code_on_windows_gets_a_hook_that_needs_no_particular_shell(hosts, home):
    def handler():
        assert not any(each.problem for each in Installer("state", launch).run(claude, dry_run=False))
        ((found,),) = (each["hooks"] for each in read(path)["hooks"]["Stop"])
        return found

    claude, path = [hosts["claude-code"]], home / ".claude/settings.json"
    places = {"store": None, "config": r"C:\a b\s.toml", "state_folder": r"C:\s", "passed_on": {}}
    launch = plain = Launch(python=r"C:\py\python.exe", **places, on_windows=True)
    line = "C:/py/python.exe -P -m mossbook hook --host claude-code"
    line += ' --config "C:/a b/s.toml" --state-folder C:/s'
    assert handler() == {"type": "command", "command": line, "timeout": 30}

    launch = replace(plain, python=r"C:\Program Files\Python\python.exe")
    direct = handler()
    assert direct["command"] == launch.python and direct["args"][-3] == r"C:\a b\s.toml"
    path.unlink()
    assert handler() == direct == handler()
    launch = plain
    assert "args" not in handler()
    launch = replace(plain, config=r"C:\O'Neil's $\s.toml")
    assert handler()["args"][-3] == launch.config
    Installer("state", None).run(claude, dry_run=False)
    assert not path.exists()


def test_someone_elses_plugin_of_the_same_name_is_left_alone(cli, home, write):
    path = write(home / ".config/opencode/plugins/mossbook.js", "export default {}")

    assert "not written by set-up" in cli("setup", "--yes", status=1).stdout
    cli("setup", "--remove", "--yes")
    assert path.read_text() == "export default {}"


@posix_only
def test_hosts_whose_files_are_links_to_one_get_it_back(cli, hosts, home, write, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:9")  # which they name in different ways
    target = write(home / "dotfiles/mcp.json", "")
    for name in ("cursor", "vscode", "kiro"):
        (link,) = hosts[name].server_files()
        link.parent.mkdir(parents=True)
        link.symlink_to(target)

    cli("setup", "--yes")
    assert list(read(target)) == ["mcpServers", "servers"]
    assert cli("setup", "--yes").stdout.count("nothing to change") == 3
    cli("setup", "--remove", "--yes")
    assert target.read_bytes() == b""
