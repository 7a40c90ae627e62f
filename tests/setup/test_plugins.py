"""The files that hosts install by themselves, and the plugin that set-up writes for OpenCode."""

import json
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from mossbook import Mossbook

ROOT = Path(__file__).parents[2]
NODE = shutil.which("node")
RULE = "Never run migrations on production"


def read(path):
    return json.loads((ROOT / path).read_text())


def test_the_manifests_have_their_required_fields_and_the_packages_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    market = read(".claude-plugin/marketplace.json")
    (listed,) = market["plugins"]
    assert market["name"] == "mossbook" and market["owner"]["name"] and listed["source"].startswith("./")
    plugin = read(f"{listed['source']}/.claude-plugin/plugin.json")
    extension, registry = read("plugins/gemini/gemini-extension.json"), read("server.json")
    (package,) = registry["packages"]

    assert {each["version"] for each in (plugin, extension, registry, package)} == {project["version"]}
    assert {listed["name"], plugin["name"], extension["name"], package["identifier"]} == {project["name"]}
    servers = {"mossbook": {"command": next(iter(project["scripts"])), "args": ["mcp"]}}
    assert read(f"{listed['source']}/.mcp.json")["mcpServers"] == extension["mcpServers"] == servers
    assert re.fullmatch(r"[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+", registry["name"])
    assert 0 < len(registry["description"]) <= 100
    assert (package["registryType"], package["transport"]) == ("pypi", {"type": "stdio"})
    assert package["packageArguments"] == [{"type": "positional", "value": "mcp"}]


@pytest.mark.parametrize("name", ["claude-code", "gemini"])
def test_a_plugin_has_set_ups_hooks_and_gives_way_to_them(cli, hosts, home, write, name):
    def answer():
        event = {"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(home)}
        return cli(*shlex.split(command)[1:], input=json.dumps(event)).stdout

    cli("remember", RULE, "--tag", "safety-critical")
    shipped = read(f"plugins/{name}/hooks/hooks.json")["hooks"]
    command = shipped["SessionStart"][0]["hooks"][0]["command"]
    path = write(hosts[name].path("settings.json"), '{\n  // "command": "mossbook hook"\n}')
    assert RULE in answer()

    cli("setup", name, "--yes")
    assert answer() == ""
    written = json.loads(re.sub('//.*hook"\n', "", path.read_text(), count=1))["hooks"]
    write(path, json.dumps({"hooks": written}))
    assert answer() == ""
    write(path, json.dumps({"hooks": {"SessionEnd": written["SessionEnd"]}}))
    assert RULE in answer()

    for (group,) in written.values():
        group["hooks"][0]["command"] = command
    assert shipped == written


def test_doctor_and_setup_know_of_a_plugin(cli, home, write):
    write(home / "settings.toml", 'llm_key_env = "MY_KEY"')
    write(home / ".claude/settings.json", '{"enabledPlugins": {"mossbook@mossbook": true}}')
    write(home / ".gemini/extensions/mossbook/gemini-extension.json", "{}")

    findings = json.loads(cli("doctor", "--json", status=1).stdout)
    assert [each["subject"] for each in findings if "not on PATH" in each["detail"]] == [
        "claude-code",
        "gemini",
    ]
    lost = [each["subject"] for each in findings if "MY_KEY will not reach" in each["detail"]]
    assert lost == ["gemini"] and "hook speed" in [each["subject"] for each in findings]
    assert cli("setup", "--yes").stderr.count("Uninstall the plugin") == 2


# Each stands in for a major version of OpenCode, as the types of its plugin package describe it.
FIRST = """
const client = {session: {get: async ({path}) => ({data: {parentID: path.id === "child" ? "s" : undefined}})}}
const hooks = await plugin.server({directory, client})
const ask = async (sessionID, text) => {
  const output = {message: {id: "msg_1"}, parts: [{type: "text", text}]}
  await hooks["chat.message"]({sessionID}, output)
  return output.parts.slice(1)
}
const [part] = await ask("s", prompt)
const edited = {output: "Done."}
await hooks["tool.execute.after"]({tool: "edit", sessionID: "s", args: {filePath: "app/rates.py"}}, edited)
await hooks["experimental.text.complete"]({sessionID: "s"}, {text: "With a script."})
await hooks.event({event: {type: "session.idle", properties: {sessionID: "s"}}})
const [child] = await ask("child", "Read every file")
await hooks.dispose()
const {text, ...rest} = part
console.log(JSON.stringify({text, rest, child: child.text, edited: edited.output}))
"""
SECOND = """
const hooks = {}
let send, handled
const sent = new Promise((resolve) => (send = resolve)), over = new Promise((resolve) => (handled = resolve))
const stop = await plugin.setup({
  location: {directory},
  session: {hook: async (name, callback) => (hooks[name] = callback), get: async () => ({})},
  event: {subscribe: async function* () { yield* await sent; handled() }},
})
const asked = {sessionID: "s", messageID: "msg_1", prompt: {text: prompt}}
const request = {sessionID: "s", system: []}
await hooks.prompt(asked)
await hooks.context(request)
send([
  {type: "session.text.ended", data: {sessionID: "s", text: "With a script."}},
  {type: "session.execution.succeeded", data: {sessionID: "s"}},
  {type: "session.compaction.ended", data: {sessionID: "elsewhere"}},
])
await over
await stop()
console.log(JSON.stringify({text: request.system[0].text + asked.prompt.text}))
"""


@pytest.mark.skipif(not NODE, reason="needs Node.js")
@pytest.mark.parametrize("host", [FIRST, SECOND], ids=["1", "2"])
def test_opencodes_plugin_runs_the_hook(cli, home, write, monkeypatch, host):
    monkeypatch.setenv("MOSSBOOK_MODEL", "none")
    monkeypatch.setenv("MOSSBOOK_PROMPT_SECONDS", "60")
    project = write(home / "shop/app/rates.py", "RATE = 1").parents[1]
    write(project / ".git/HEAD", "ref: refs/heads/main\n")
    monkeypatch.chdir(project)
    cli("setup", "opencode", "--yes")
    cli("remember", RULE, "--tag", "safety-critical")
    cli("remember", "We deploy the billing service on Fridays")
    cli("remember", "Amounts in app/rates.py are whole cents")
    shutil.copy(home / ".config/opencode/plugins/mossbook.js", "plugin.mjs")
    given = json.dumps([str(project), "When do we deploy the billing service?"])
    script = f'import plugin from "./plugin.mjs"\nconst [directory, prompt] = {given}\n{host}'

    said = json.loads(subprocess.check_output([NODE, "--input-type=module", "-e", script], timeout=120))
    assert said["text"].count(RULE) == said["text"].count("on Fridays") == 1
    if host == FIRST:
        part = {"id": "prt_mossbookmsg_1", "sessionID": "s", "messageID": "msg_1", "type": "text"}
        assert said["rest"] == part | {"synthetic": True} and RULE in said["child"]
        assert said["edited"].startswith("Done.\n") and "whole cents" in said["edited"]
    with Mossbook() as book:
        (session,) = book.sessions.list()
    assert session.host == "opencode" and session.ended_at
    assert "With a script." in cli("export").stdout and not (home / "state/hooks/failures.log").exists()
