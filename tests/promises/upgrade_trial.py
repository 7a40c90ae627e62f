"""Installs the first release, uses it, and upgrades it to this checkout under its running server.

    python -m tests.promises.upgrade_trial

It needs the package index, and a POSIX system. With TEST_POSTGRES_URL it covers PostgreSQL too. Every
program runs in a temporary home, and no agent host is started.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from benchmarks import postgres
from tests.promises.test_formats import is_part_of, lines_of

RELEASE = "8430371"
ROOT = Path(__file__).parents[2]
PARTS = Path(__file__).with_name("upgrade_parts.py")
HOOK_FILES = (".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json", ".cursor/hooks.json")
FACT, ASKED = "We deploy to production on Tuesdays", "On which day do we deploy to production?"
RULE = "Never run migrations on production"

_NUMBERS = count()


def install(environment, source):
    python, uv = environment / "bin" / "python", shutil.which("uv")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    tool = (
        [uv, "pip", "install", "--python", python]
        if uv
        else [sys.executable, "-m", "pip", "--python", python]
    )
    wanted = f"{source}[anthropic,langgraph,postgres]"
    subprocess.run(
        [*tool, *["install"] * (not uv), "-q", "-c", source / "constraints.txt", wanted], check=True
    )
    return python


class Machine:
    """A home with a clone of one repository."""

    def __init__(self, home, python, **settings):
        self.home, self.python, self.clone = home, python, home / "shop"
        (self.clone / ".git").mkdir(parents=True)
        (self.clone / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
        (self.clone / ".git" / "config").write_text(
            '[remote "origin"]\nurl = git@example.org:team/shop.git\n'
        )
        settings |= {"prompt_seconds": 60, "serve_pages": False}
        (home / "settings.toml").touch(0o600)
        (home / "settings.toml").write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items()))
        cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface")
        variables = {"HOME": str(home), "PATH": os.defpath, "MOSSBOOK_CONFIG": str(home / "settings.toml")}
        variables |= {"HF_HOME": os.environ.get("HF_HOME", str(cache)), "OPENBLAS_NUM_THREADS": "1"}
        variables |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        self._where = {"cwd": self.clone, "env": variables, "text": True}

    def run(self, *command, given="", shell=False):
        done = subprocess.run(
            command, input=given, shell=shell, capture_output=True, timeout=600, **self._where
        )
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        return done.stdout

    def mossbook(self, *arguments, given=""):
        return self.run(self.python, "-m", "mossbook", *arguments, given=given)

    def part(self, *arguments):
        return self.run(self.python, "-P", PARTS, *arguments)

    def hosts_files(self):
        files = (self.home / name for name in (*HOOK_FILES, ".claude.json", ".codex/config.toml"))
        return {each: each.read_bytes() for each in files if each.exists()}

    def hook(self, event, file=HOOK_FILES[0], **fields):
        """Runs the command that `setup` wrote, as a host would."""
        (entry,) = json.loads((self.home / file).read_text())["hooks"][event]
        entry = entry.get("hooks", [entry])[0]
        own = {"hook_event_name": event, "session_id": f"s{next(_NUMBERS)}", "cwd": str(self.clone)}
        if "cursor" in file:
            own |= {
                "conversation_id": own["session_id"],
                "cursor_version": "3",
                "workspace_roots": [own["cwd"]],
            }
        given = json.dumps(own | fields)
        return self.run(entry["command"], *entry.get("args", ()), given=given, shell="args" not in entry)

    def check_hooks(self):
        name = f"s{next(_NUMBERS)}"
        assert RULE in self.hook("SessionStart", source="startup")
        assert FACT in self.hook("UserPromptSubmit", prompt=ASKED, session_id=name)
        self.hook("Stop", last_assistant_message="On Tuesdays.", session_id=name)
        assert [each.read_text() for each in self.home.rglob("failures.log")] == []

    @contextmanager
    def _running(self, command, **streams):
        with subprocess.Popen(command, stdin=subprocess.PIPE, **streams, **self._where) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def tools(self):
        """The server that `setup` registered. A call returns whether it failed, and its text."""
        entry = json.loads((self.home / ".claude.json").read_text())["mcpServers"]["mossbook"]
        with self._running([entry["command"], *entry["args"]], stdout=subprocess.PIPE) as server:

            def ask(method, **given):
                print(
                    json.dumps({"jsonrpc": "2.0", "method": method, **given}), file=server.stdin, flush=True
                )
                return "id" in given and json.loads(server.stdout.readline())

            def call(name, **arguments):
                answer = ask("tools/call", id=next(_NUMBERS), params={"name": name, "arguments": arguments})
                if "error" in answer:
                    return True, answer["error"]["message"]
                return bool(answer["result"].get("isError")), answer["result"]["content"][0]["text"]

            client = {"capabilities": {}, "clientInfo": {"name": "trial", "version": "1"}}
            ask("initialize", id=0, params={"protocolVersion": "2025-06-18", **client})
            ask("notifications/initialized")
            yield call

    def check_tools(self):
        with self.tools() as call:
            assert FACT in call("query", search_text=ASKED)[1]
            assert FACT in call("retrieve_context", query=ASKED)[1]
            failed, text = call("store_chunk", content=f"Shelf {next(_NUMBERS)} holds teapots", metadata={})
            assert not failed, text
            assert "teapots" in call("get_chunks", ids=re.findall(r"mem_\w{12}", text)[:1])[1]

    @contextmanager
    def serving(self, python, port):
        command = [python, "-m", "mossbook", "web", "--port", str(port), "--no-log"]
        with self._running(command, stdout=subprocess.DEVNULL) as server:
            while server.poll() is None:
                with suppress(OSError):
                    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                    opener.open(f"http://127.0.0.1:{port}/readyz").close()
                    break
                time.sleep(0.2)
            assert server.poll() is None
            yield


def story(folder, name, kept, upgraded, **settings):
    """It yields for the upgrade. `kept` stays the release, and `upgraded` does not."""
    owner = Machine(folder / name, upgraded, **settings)
    owner.part("furnish")
    owner.mossbook("setup", "claude-code", "codex", "gemini", "cursor", "--yes", "--capture")
    owner.check_hooks()
    secret = re.search(r"mbk_\S+", owner.mossbook("token", "create", "member"))[0]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    stays, moves = (Machine(folder / f"{name}-{n}", each) for n, each in enumerate((kept, upgraded)))
    with ExitStack() as running:
        running.enter_context(owner.serving(kept, port))
        for member in (stays, moves):
            member.mossbook(
                "setup", "claude-code", "--server", f"http://127.0.0.1:{port}", "--yes", given=secret
            )
        call = running.enter_context(owner.tools())
        assert not call("store_chunk", content="Written before the upgrade", metadata={})[0]
        seen, files = owner.part("look"), owner.hosts_files()
        before = lines_of(owner.mossbook("export"))
        yield

        moves.check_hooks(), moves.check_tools()
        print(f"{name}: a new client works with the old server.")
        owner.check_hooks()
        for event, file in zip(("SessionStart", "SessionStart", "sessionStart"), HOOK_FILES[1:], strict=True):
            assert RULE in owner.hook(event, file, source="startup"), file
        print(f"{name}: the hook commands of four hosts work before the store is migrated.")
        between = call("store_chunk", content="Written between the two", metadata={})
        print(f"{name}: the running server, its files replaced, says: {between[1][:100]!r}")
        for tool, given in (("query", {"search_text": ASKED}), ("retrieve_context", {"query": ASKED})):
            failed, text = call(tool, **given)
            assert FACT in text or failed, text  # the release imports some tools late, and finds new files
            print(f"{name}: its {tool}", f"fails until a restart: {text[:100]!r}" if failed else "works.")
        now = lines_of(owner.mossbook("export"))  # which migrates
        failed, text = call("store_chunk", content="Written too late", metadata={})
        assert failed and "restart" in text.lower(), text
        print(f"{name}: after the migration it says: {text!r}")

    # Use and the latest injection have moved on meanwhile.
    lasting = [
        each for each in before if each["kind"] != "usage" and "hook-injection" not in json.dumps(each)
    ]
    assert [old for old in lasting if not any(is_part_of(old, new) for new in now)] == []
    assert ("Written between the two" in json.dumps(now)) == (not between[0])
    assert (seen_now := owner.part("look")) == seen, (seen, seen_now)
    assert owner.hosts_files() == files
    owner.check_hooks(), owner.check_tools(), owner.mossbook("doctor")
    print(f"{name}: all {len(lasting)} lines of its export are as they were, and `doctor` passes.")
    with owner.serving(upgraded, port):
        stays.check_hooks(), stays.check_tools(), stays.mossbook("doctor")
    print(f"{name}: the old client and its token work with the new server.")
    owner.mossbook("setup", "--remove", "--yes")
    assert not any(b"mossbook" in each for each in owner.hosts_files().values())


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        subprocess.run(["git", "archive", "-o", folder / "release.tar", RELEASE], cwd=ROOT, check=True)
        (release := folder / "release").mkdir()
        subprocess.run(["tar", "-xf", folder / "release.tar", "-C", release], check=True)
        pythons = [install(folder / each, release) for each in ("kept", "upgraded")]
        stories = [story(folder, "SQLite", *pythons)]
        if postgres.SERVER:
            url = stack.enter_context(postgres.new_database())
            stories.append(story(folder, "PostgreSQL", *pythons, store=url))
        else:
            print(postgres.ABSENT)
        for each in stories:
            stack.callback(each.close)
            next(each)
        reader = Machine(folder / "reader", install(folder / "upgraded", ROOT))
        assert "0.1.0" not in reader.mossbook("--version")
        for each in stories:
            next(each, None)
        print("The release's docs:", reader.part("examples", release).splitlines()[-1])


if __name__ == "__main__":
    main()
