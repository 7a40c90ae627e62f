"""A stand-in for an agent host: it keeps a transcript, and sends each event as the host does."""

import json
import uuid
from datetime import UTC, datetime

import pytest

from mossbook import Mossbook
from mossbook.hooks.consent import note_told
from mossbook.hosts import HOOKS
from mossbook.transcripts import session_handle
from mossbook.workspace.settings import load_any_settings
from tests.support import run_mossbook


class Host:
    def __init__(self, name, folder, run):
        self.name, self.folder, self._run = name, folder, run
        self.notices = []  # what the person was shown
        self.id = str(uuid.uuid4())
        self._tip, self._before_prompts = None, []
        self.handle = session_handle(name, self.id)
        self.transcript = folder.parent / f"{'rollout-' * (name == 'codex')}{self.id}.jsonl"

    def event(self, moment, **fields):
        name = next(event for event, each in HOOKS[self.name].events.items() if each == moment)
        if self.name == "cursor":
            own = {"conversation_id": self.id, "cursor_version": "3", "workspace_roots": [str(self.folder)]}
        else:
            own = {"session_id": self.id, "cwd": str(self.folder), "transcript_path": str(self.transcript)}
        return {"hook_event_name": name, **own, **fields}

    def send(self, moment, registered_for=None, **fields):
        """The injected text."""
        event = self.event(moment, **fields)
        output = self._run(["--host", registered_for or self.name], json.dumps(event))
        answer = json.loads(output or "{}")
        self.notices += answer.pop("systemMessage", "").splitlines()
        if not answer:
            return ""
        if self.name == "cursor":
            return answer["additional_context"]
        reply = answer["hookSpecificOutput"]
        assert reply["hookEventName"] == event["hook_event_name"]
        return reply["additionalContext"]

    def start(self, source="startup"):
        return self.send("start", source=source)

    def ask(self, prompt):
        injected = self.send("prompt", prompt=prompt)
        self.write("user", prompt)
        return injected

    def answer(self, reply):
        self.write("assistant", reply)
        field = {"gemini": "prompt_response", "cursor": "text"}.get(self.name, "last_assistant_message")
        assert self.send("reply", **{field: reply}) == ""

    def compact(self):
        assert self.send("compact", trigger="auto") == ""
        return self.start("compact")

    def rewind(self, prompts):
        """Take back so many of the last prompts."""
        self._tip = self._before_prompts[-prompts]
        del self._before_prompts[-prompts:]
        if self.name == "codex":
            self._append(type="event_msg", payload={"type": "thread_rolled_back", "num_turns": prompts})

    def write(self, role, text):
        self._before_prompts += [self._tip] * (role == "user")
        if self.name == "codex":
            kind = "user_message" if role == "user" else "agent_message"
            self._append(type="event_msg", payload={"type": kind, "message": text})
        else:
            self._append(type=role, message={"role": role, "content": text})

    def use(self, tool, **given):
        if self.name == "codex":
            call = {"type": "function_call", "name": tool, "arguments": json.dumps(given)}
            self._append(type="response_item", payload=call)
        else:
            self._append(
                type="assistant", message={"content": [{"type": "tool_use", "name": tool, "input": given}]}
            )
            self._append(
                type="user", message={"content": [{"type": "tool_result", "content": "TOOL OUTPUT"}]}
            )

    def run(self, command, output="", *, fails=False):
        """A shell command, as Claude Code records one."""
        self.call("Bash", f"Exit code 1\n{output}" if fails else output, fails=fails, command=command)

    def call(self, tool, output="", *, fails=False, **given):
        call = {"type": "tool_use", "id": str(uuid.uuid4()), "name": tool, "input": given}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output, "is_error": fails}
        self._append(type="assistant", message={"content": [call]})
        self._append(type="user", message={"content": [result]})

    def _append(self, **entry):
        parent, self._tip = self._tip, str(uuid.uuid4())
        own = {"sessionId": self.id, "uuid": self._tip, "parentUuid": parent, "cwd": str(self.folder)}
        own = {} if self.name == "codex" else own
        with self.transcript.open("a", encoding="utf-8") as file:
            print(json.dumps({"timestamp": datetime.now(UTC).isoformat(), **own, **entry}), file=file)


@pytest.fixture
def project(home, monkeypatch):
    folder = (home / "app").resolve()
    (folder / ".git").mkdir(parents=True)
    (folder / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MOSSBOOK_MODEL", "none")
    monkeypatch.setenv("MOSSBOOK_PROMPT_SECONDS", "60")
    note_told(load_any_settings())  # as `setup` does
    return folder


@pytest.fixture
def host(project, cli):
    """`host("codex")` is a new conversation. Its hooks run in this process unless `processes` is set."""

    def here(arguments, event):
        return cli("hook", *arguments, input=event).stdout

    def apart(arguments, event):
        done = run_mossbook("hook", *arguments, input=event.encode())
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout

    return lambda name="claude-code", processes=False: Host(name, project, apart if processes else here)


@pytest.fixture
def book(project, store):
    """On the system's clock, as hooks are."""
    with Mossbook() as opened:
        yield opened


@pytest.fixture
def consent(monkeypatch):
    monkeypatch.setenv("MOSSBOOK_CAPTURE", "true")


@pytest.fixture
def failures(home):
    path = home / "state" / "hooks" / "failures.log"
    return lambda: path.read_text() if path.exists() else ""
