"""Valid input, damaged at random. Only our own errors may come out, and the store stays sound.

TEST_FUZZ_EXAMPLES sets how many cases each test runs, and TEST_FUZZ_SEED picks other ones.
"""

import gzip
import io
import json
import marshal
import os
import re
import socket
import traceback
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from random import Random

import pytest

from mossbook import MossbookError, operations
from mossbook.book import workspace_of
from mossbook.core.memory import Link
from mossbook.events.handler import handle
from mossbook.events.received import received
from mossbook.garden.inbox.review import preview_plan
from mossbook.garden.plans.parse import parse_plan
from mossbook.hooks import edits, warm
from mossbook.mcp.catalogue import REFINE_TOOLS, TOOLS
from mossbook.recall import code
from mossbook.remote import wire
from mossbook.setup.host_file import HostFile
from mossbook.sync import files as sync_files
from mossbook.text import front_matter
from mossbook.transcripts import read_transcript
from mossbook.transcripts.messages import read_messages
from mossbook.workspace.settings import load_settings
from tests.exchange import samples
from tests.llm.conftest import FOUND, SAID, item, model  # noqa: F401 - the last is a fixture
from tests.promises import mutation
from tests.promises.formats import write as fixture
from tests.team import probes

pytestmark = pytest.mark.sqlite_only

EXAMPLES = int(os.environ.get("TEST_FUZZ_EXAMPLES", "20"))

FIELDS = {
    "summary": "Deploys",
    "type": "fact",
    "epistemic": "working",
    "importance": 0.7,
    "confidence": 0.9,
    "tags": ["deploy"],
    "surface_tags": ["release"],
    "context_notes": "Agreed",
    "category": "semantic",
    "occurred_at": "8 May 2024 1:56pm CET",
    "expires": "in 30 days",
    "author": "ops",
    "session": "s1",
    "source": "chat",
    "space": "global",
    "extra": {"team": {"size": 3}},
}
FILTERS = {
    "type": ["fact"],
    "category": "semantic",
    "status": "all",
    "tags": ["deploy"],
    "author": "ops",
    "since": "2024-05-08",
    "until": "yesterday",
    "as_of": "2025-03-12T09:00:00Z",
    "space": "global",
    "session": "s1",
    "epistemic": "working",
    "extra": {"team": "web"},
}
QUERY = 'Who moved "src/app.py" to v1.2 between 3 May 2024 and the last week of June, 2 days ago? 去年5月'
CHECKPOINT = {
    "task": "Ship it",
    "done": ["Tests"],
    "in_progress": ["Docs"],
    "next": ["Tag"],
    "blockers": ["CI"],
    "quick_resume": "Nearly there",
    "counters": {"files": 3},
    "finished": False,
    "session": "s1",
}
DRAFT = {"content": "Tag it.", "path": "guides/release.md", "title": "Release", "tags": ["ops"]}
DRAFT |= {"heading": "Steps", "reason": "Asked often"}
NOTES = (
    "---\ntitle: 'Release'\ntags: [ops, {a: b}]\nowner: &a ops\nlast_updated: 2024-05-08\naliases:\n  - *a\n"
    "summary: |\n  How we ship\n---\n# Release {#top}\n\nSee [[Other#Part|it]], [this](other.md#part) #ops\n"
    "\n## Steps\n\n```sh\nmake\n```\n\n[ref]: other.md\n",
    '+++\ntitle = "Other"\ntags = ["a", "b"]\nupdated = 2024-05-08T13:56:00Z\n'
    "[more]\nx.y = 1\n+++\nPart\n====\n",
)
OUTPUT = "Error: no such file src/app.py\n" * 60
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Mend the build. " * 60}], "tags": ["task"]},
    {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "run", "arguments": '{"c": 1}'}}]},
    {"role": "tool", "tool_call_id": "a", "content": OUTPUT},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "b", "name": "run", "input": {"c": "ls"}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "b", "content": OUTPUT}]},
    {"type": "function_call", "call_id": "c", "name": "run", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": OUTPUT},
    *({"role": role, "content": "And then? " * 30} for role in ("assistant", "user") * 4),
]


class Trial:
    """Gives each case its own seed, and gathers one example of each way to fail."""

    def __init__(self, name):
        self._name = f"{os.environ.get('TEST_FUZZ_SEED', '')} {name}"
        self.accepted, self.faults = 0, {}

    def cases(self, share=1):
        yield from (Random(f"{self._name} {number}") for number in range(int(EXAMPLES * share)))
        assert not self.faults, "\n".join(self.faults.values())
        assert self.accepted, "Every case was refused, so none went deep."

    @contextmanager
    def of(self, given):
        try:
            yield
            self.accepted += 1
        except MossbookError:
            pass
        except Exception as error:  # noqa: BLE001 - what is being looked for
            place = traceback.format_tb(error.__traceback__)[-3:]
            self.faults.setdefault(place[-1], f"{''.join(place)}{error!a:.300}\nfrom {given!a:.1500}\n")


@pytest.fixture
def trial(request):
    return Trial(request.node.name)


@pytest.fixture
def project(home, monkeypatch):
    samples.write(home / "app" / ".git" / "HEAD", "ref: refs/heads/main\n")
    monkeypatch.chdir(home / "app")
    return home / "app"


@pytest.fixture
def book(project, open_book):
    """Whatever it accepted, it must afterwards pass its own checks, and be exported as UTF-8."""
    book = open_book()
    yield book
    assert [each for each in book.doctor() if not each.ok and each.subject not in ("bank", "vectors")] == []
    book.export_to(io.TextIOWrapper(io.BytesIO(), encoding="utf-8"))


@pytest.fixture
def ids(book):
    return [book.remember(f"We deploy {each} on Fridays", tags=["deploy"]).memory.id for each in "abcde"]


def plan_for(ids):
    links = [{"id": ids[4], "relation": "supports", "reason": "Same day"}]
    actions = [
        {
            "type": "UPDATE",
            "id": ids[0],
            "metadataUpdates": {"tags": ["a"], "importance": 1, "related": links},
        },
        {"type": "MERGE", "targetId": ids[1], "mergeSourceIds": [ids[2]], "mergedText": "We deploy"},
        {
            "type": "CREATE",
            "newMemory": {"text": "Ship", "metadata": {"type": "fact", "expires": "2030-01-01"}},
        },
        {"type": "DELETE", "deleteIds": [ids[3]]},
    ]
    return {"summary": "Tidy", "budget": 9, "actions": [{**each, "reason": "Why"} for each in actions]}


def test_a_foreign_error_fails_a_trial(trial):
    with pytest.raises(AssertionError, match="ValueError"):
        for random in trial.cases():
            with trial.of(given := mutation.text(random, "12")):
                int(given)


def test_queries_and_filters(trial, book, ids):
    for random in trial.cases(3):
        some = {name: FILTERS[name] for name in random.sample(list(FILTERS), 2)}
        given = mutation.arguments(random, {"limit": 5, **some}) if random.random() < 0.5 else {}
        with trial.of((query := mutation.text(random, QUERY), given)):
            random.choice((book.recall, book.context))(query, **given)


def test_fields_and_dates(trial, book, ids):
    for random in trial.cases(3):
        given = mutation.arguments(random, {"content": QUERY, "related": [{"id": ids[0]}], **FIELDS})
        with trial.of(given):
            book.get(book.remember(**given).memory.id)


def test_front_matter_never_raises(trial):
    for random in trial.cases(5):
        with trial.of(given := mutation.text(random, random.choice(NOTES))):
            json.dumps(front_matter.split(given).data)


def test_a_banks_files_and_drafts(trial, book, project):
    samples.write(project / "bank" / "other.md", NOTES[1])
    book.bank.add(project / "bank")
    for random in trial.cases(0.6):
        (project / "bank" / "note.md").write_bytes(given := mutation.document(random, random.choice(NOTES)))
        draft = mutation.arguments(random, DRAFT | {"path": "note.md"})
        with trial.of((given, draft)):
            book.bank.sync(), book.bank.check(), book.bank.stale(), book.recall("release")
            book.bank.write(book.bank.draft(**draft))


def test_plans(trial, book, ids):
    plan = json.dumps(plan_for(ids))
    for random in trial.cases(4):
        with trial.of(given := mutation.document(random, plan).decode(errors="surrogateescape")):
            preview_plan(workspace_of(book), parse_plan(given))
            if change := book.garden.apply(given, deletions="archive"):
                book.undo(change.id)


@pytest.mark.parametrize("name", samples.SAMPLES)
def test_imports(trial, book, home, name):
    file, text, _ = samples.SAMPLES[name]
    for random in trial.cases():
        (home / file).write_bytes(given := mutation.document(random, text))
        with trial.of(given):
            book.import_from(home / file, format=random.choice((name, None)), embed=False)


def uses_of(book):
    """A use of each kind of record. To the store they are opaque, so damage could show only long after."""
    workspace, (files, items) = workspace_of(book), fixture.adapters(book)
    return [
        *(book.audit, book.profile, book.garden.inbox, book.sessions.list, book.knowledge.owners),
        partial(book.sessions.resume, session=fixture.SESSION),
        partial(book.sessions.fetch, "blob_vzj575bmfw4v"),
        partial(book.recall, "What do the totals show?", path="billing"),
        partial(files.call, {"command": "view", "path": "/memories"}),
        partial(items.search, ("users",)),
        partial(fixture.hook, book, "prompt", fixture.RULE),
        partial(fixture.hook, book, "reply", notes=[fixture.FIX]),
        partial(fixture.offer, book),
        partial(operations.sessions.session_detail, workspace, fixture.SESSION, 5, 5),
        lambda: [book.garden.accept(each) for each in book.garden.inbox()],
        partial(book.export_to, io.StringIO()),
    ]


def damaged(random, lines):
    """Half of the records, and a few of the other lines."""
    for line in lines:
        if line["kind"] == "record" and random.random() < 0.5:
            yield line | {
                "record": line["record"] | {"value": mutation.data(random, line["record"]["value"])}
            }
        else:
            yield mutation.data(random, line) if random.random() < 0.05 else line


def test_our_own_exports(trial, open_book, home):
    text = (fixture.HERE / "2.jsonl").read_text(encoding="utf-8")
    head, *lines = map(json.loads, text.splitlines())
    for number, random in enumerate(trial.cases(0.2)):
        given = "".join(f"{json.dumps(each)}\n" for each in (head, *damaged(random, lines))).encode()
        given = mutation.document(random, text) if number % 3 == 2 else given
        with open_book(home / f"{number}.db", ("shop", "project")[number % 4 == 3]) as book:
            for use in (partial(book.import_from, io.BytesIO(given)), *uses_of(book)):
                with trial.of(number):
                    use()


def test_sync_folders(trial, open_book, home):
    """Damage inside a sound checksum, as a faulty version would write it, and damage to the files."""
    with open_book(home / "first.db", "shop") as first:
        first.import_from(fixture.HERE / "2.jsonl")
        first.sync(home / "shared")
    manifest, data = sorted((home / "shared").glob("*/*"), key=lambda each: each.name != "manifest.mbs")
    sound = {each: sync_files.read(each).opened({}).decode() for each in (manifest, data)}
    head, *lines = map(json.loads, sound[data].splitlines())
    for number, random in enumerate(trial.cases(0.6)):
        given = {path: text.encode() for path, text in sound.items()}
        if is_deep := number % 4 == 0:
            given[data] = "\n".join(map(json.dumps, (head, *damaged(random, lines)))).encode()
            book, folder = open_book(home / f"{number}.db", "shop"), home / f"shared{number}"
        else:  # the same store meets it again, as when a carrier delivers late
            given[manifest] = mutation.document(random, sound[manifest])
        for path, content in given.items():
            sealed = sync_files.sealed(path, content, sync_files.PLAIN, {})
            (copy := folder / sync_files.place_of(path)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(mutation.binary(random, sealed) if number % 8 == 7 else sealed)
        status = partial(operations.sync.status, workspace_of(book), folder)
        for use in (partial(book.sync, folder), status, *uses_of(book) * is_deep):
            with trial.of((number, given[manifest])):
                use()


def test_the_channel_between_a_hook_and_a_server(trial, home):
    """Whatever answers at a server's address, the hook goes on: with text, or to do the work itself."""

    def serve(listening, answers):
        with suppress(OSError, EOFError), listening.accept()[0] as hook:
            hook.sendall(warm.exactly(hook, 1) and b"b")
            warm.receive(hook)
            hook.sendall(answers)

    folder = Path(warm.folder_of(str(home)))
    folder.mkdir(parents=True)
    messages = [[warm.WORKING, None], [warm.NOTICE, "Learned"], [warm.COMMIT, 1], [warm.ANSWER, "{}"]]
    for random in trial.cases(4):
        given = mutation.data(random, messages)
        bodies = [marshal.dumps(each) for each in (given if isinstance(given, list) else [given])]
        answers = b"".join(len(each).to_bytes(4) + each for each in bodies)
        answers = random.choice((answers, answers, answers[: random.randint(0, 60)], b"\xff" * 9, bytes(9)))
        with socket.create_server(("127.0.0.1", 0)) as listening, trial.of(given):
            address = f"{warm.PROTOCOL} {listening.getsockname()[1]} 30000 a b"
            (folder / "a").touch(0o600)
            (folder / "a").write_text(address)
            with ThreadPoolExecutor(1) as pool:
                pool.submit(serve, listening, answers)
                attempt = warm.ask(str(home), {}, b"{}")
            assert isinstance(attempt.answer, str | None) and isinstance(attempt.committed, int | None)
            assert all(isinstance(each, str) for each in attempt.notices)
        with trial.of(given := mutation.document(random, address)), suppress(ValueError):
            (folder / "a").touch(0o600)
            (folder / "a").write_bytes(given)
            warm._read_address(str(folder / "a"))  # only read: a damaged port may be another program's


def test_messages_to_learn_from(trial, book):
    failed = {"type": "tool_result", "tool_use_id": "a", "content": "sh: pytest: not found", "is_error": True}
    messages = [
        {"role": "user", "content": f"{fixture.RULE} No, use `uv`, never pip.\n> {fixture.HABIT}"},
        {"role": "assistant", "content": [run("a", "cd app && pytest -k 'a b' 2>&1 | tail")]},
        {"role": "user", "content": [failed]},
        {"role": "assistant", "content": [run("b", "cd app && uv run pytest -k 'a b'")]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "b", "content": "3 passed"}]},
        *(message | {"content": "Done."} for message in MESSAGES[2:4] + MESSAGES[6:9]),
    ]
    for random in trial.cases(4):
        with trial.of(given := mutation.data(random, mutation.data(random, messages))):
            book.learn(given)


def run(name, command):
    return {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": command}}


def test_what_a_language_model_answers(trial, book, ids, model, home):  # noqa: F811
    items = [FOUND, item("We no longer deploy on Fridays.", "support is thin on fridays", "fact", 1)]
    for number, random in enumerate(trial.cases()):
        text = mutation.document(random, json.dumps({"items": items})).decode(errors="replace")
        body = json.dumps({"choices": [{"message": {"content": json.dumps({"items": items})}}]})
        wrapped = mutation.document(random, body).decode(errors="replace")
        wait = {"Retry-After": random.choice(("1", "²", "-1", "9" * 400, "soon"))}
        model.answer = random.choice((text, text, text, (200, {}, wrapped), (429, wait, wrapped)))
        (home / "state" / "llm" / "use.json").unlink(missing_ok=True)  # or it would rest after a failure
        with trial.of(model.answer):
            workspace = replace(workspace_of(book), settings=load_settings())
            operations.llm.read_conversation(
                workspace, read_messages([{"role": "user", "content": SAID}]), None
            )
            assert len(model.requests) == number + 1


def test_globs_paths_and_anchors(trial, book, project):
    samples.write(project / "src" / "app.py", "def main(): ...")
    anchor = {"repository": [], "commit": "a" * 40, "branch": "topic", "spelled": {"src/app.py": "app.py"}}
    anchor |= {"files": {"src/app.py": {"main": True}, "src/old.py": {}}}
    anchor["repository"] = list(workspace_of(book).project.identities)
    for number, random in enumerate(trial.cases(2)):
        glob, path = (mutation.text(random, each) for each in ("src/**/[a-c]*.py", f"{project}/src/app.py"))
        with trial.of((glob, path)):
            memory = book.remember(f"Note {number} on main() in {path}", paths=[glob]).memory
            book.recall(path=path), book.recall(path=glob)
            fixture.hook(
                book, "edit", files=edits.within(str(project), "/", edits.files_in({"file_path": path}))
            )
        with trial.of(given := mutation.data(random, anchor)):
            memory = book.remember(f"Fact {number}").memory
            operations.code.for_member(workspace_of(book), {"anchors": {code.key_of(memory): given}})
            code.stale(workspace_of(book), [memory])


def test_archives(trial, book):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("é/facts.csv"), samples.TABLE, zipfile.ZIP_DEFLATED)
        archive.writestr(
            zipfile.ZipInfo("more.csv.gz"), zipped := gzip.compress(samples.TABLE.encode(), mtime=0)
        )
    for random in trial.cases(3):
        with trial.of(given := mutation.binary(random, random.choice([packed.getvalue()] * 3 + [zipped]))):
            book.import_from(io.BytesIO(given), embed=False)


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini", "cursor"])
def test_transcripts(trial, home, name):
    file, text, _ = samples.SAMPLES[name]
    for random in trial.cases(5):
        (home / file).write_bytes(given := mutation.document(random, text))
        with trial.of(given):
            list(read_transcript(home / file, offset=random.choice((0, 0, 300)), last_reply="Done."))


def test_hook_events_and_the_files_that_they_read(trial, book, project, home, cli, monkeypatch):
    """A hook ends well whatever happens, so its log is what tells of a fault."""
    monkeypatch.setenv("MOSSBOOK_CAPTURE", "true")
    log = home / "state" / "hooks" / "failures.log"
    state = json.dumps({"task": "Ship", "inProgress": ["Docs"], "counters": {"a": 1}, "quickResume": "Soon"})
    for number, random in enumerate(trial.cases(2)):
        host, transcript = random.choice(("claude-code", "codex")), home / f"{number}.jsonl"
        transcript.write_bytes(said := mutation.document(random, samples.SAMPLES[host][1]))
        (project / "CURRENT_STATE.json").write_bytes(stated := mutation.document(random, state))
        name = random.choice(("SessionStart", "UserPromptSubmit", "Stop", "Stop", "PreCompact", "SessionEnd"))
        event = {"hook_event_name": name, "session_id": f"s{number // 4}", "cwd": str(project)}
        event |= {"transcript_path": str(transcript), "prompt": QUERY, "last_assistant_message": "Done."}
        with trial.of((given := mutation.document(random, json.dumps(event)), stated, said)):
            json.loads(cli("hook", "--host", host, input=given).stdout or "{}")
            logged = log.read_text(encoding="utf-8") if log.exists() else ""
            log.unlink(missing_ok=True)
            assert "as a bug" not in logged, logged


def test_hook_events_sent_to_a_team_server(trial, book, clock):
    event = {"host": "codex", "session": "s1", "worktree": "/app", "branch": "main", "capture": True}
    event |= {"messages": [{"role": "user", "text": QUERY, "at": "2025-03-12T08:00:00Z", "key": "k"}]}
    event |= {"files": ["a.py"], "state_file": CHECKPOINT, "taken": {"tokens": 9}, "at": "2025-03-12"}
    event |= {"todo_changes": [{"todos": [{"content": "Test", "status": "pending"}]}], "cause": "startup"}
    event |= {"learn": True, "notes": [fixture.FIX | {"details": {"a": 1}}], "instructions": [[1, 2]]}
    event |= {"rewound": [{"prompt": QUERY, "exchange": "e", "keys": ["k"]}], "began": "2025-03-12"}
    for random in trial.cases(3):
        moment = random.choice(("start", "subagent", "prompt", "reply", "compact", "end", "catch-up"))
        with trial.of(given := mutation.arguments(random, event) | {"moment": moment}):
            handle(workspace_of(book), received(given, clock()), [].append)


def test_calls_of_a_members_library(trial, book, ids):
    names = {"<mem>": ids[0], "<space>": book.space, "<change>": book.audit()[0].id}
    calls = json.loads(re.sub("|".join(names), lambda found: names[found[0]], json.dumps(probes.CALLS)))
    fields = FIELDS | {"occurred_at": datetime.now(UTC).date(), "tags": {"a"}, "extra": {"$": 1}}
    fields |= {"content": "Text", "related": [Link(ids[1], "Why")]}
    calls += [wire.request("remember", {"fields": fields})] * 4
    for random in trial.cases(5):
        call = random.choice(calls)
        with trial.of(given := call | {"arguments": mutation.arguments(random, call["arguments"])}):
            answer = json.loads(json.dumps(wire.answer(workspace_of(book), given)))
            wire.result(random.choice((answer, {"result": mutation.data(random, answer["result"])})))


def test_decision_logs(trial, book):
    log = "# Log\n- [2024-05-08] [Ch. 3] [Keep \\[sic\\]] [It is [his] word] [Done] #critical\n"
    log += "[8 May 2024] [] [Cut] []\n"
    for random in trial.cases(2):
        with trial.of(given := mutation.document(random, log)):
            book.knowledge.read_log(io.BytesIO(given))
            assert all(each.line for each in book.knowledge.decisions(limit=5))


def test_skills_and_terms(trial, book, home):
    skill = {"name": "Release", "text": "Tag {{version}} on {{ branch }}", "description": "How: to ship"}
    term = {"name": "Moss (aka bryo)", "definition": "A [[plant]]", "aliases": ["bryo"], "rendering": "Moos"}
    for number, random in enumerate(trial.cases()):
        given = mutation.arguments(random, skill | {"values": {"version": 1, "branch": "main"}})
        with trial.of(given):
            added = book.knowledge.add_skill(
                *map(given.get, ("name", "text")), description=given["description"]
            )
            book.knowledge.fill_skill(added.name, given["values"])
            book.knowledge.verify_skill(added.name)
            book.knowledge.export_skills(home / f"skills{number}")
            book.purge(added.memory.id)
        with trial.of(given := mutation.arguments(random, term)):
            book.knowledge.neighbours(book.knowledge.define(**given).name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '// Mine\n{"servers": {"a": {"args": ["//", 1,],}, /* b */ "ours": {}}, "c": "\\""}\n'),
        (
            "a.toml",
            '# Mine\nx = """\n[servers.b]\n"""\n[servers.a]\nargs = ["#", 1]\n\n[servers.ours]\ny = 1\n',
        ),
    ],
    ids=["jsonc", "toml"],
)
def test_hosts_settings(trial, home, name, text):
    for random in trial.cases(10):
        with trial.of(given := mutation.document(random, text)):
            document = HostFile(home / name, given)
            document.put(("servers", "ours"), {"command": "mossbook"})
            assert HostFile(home / name, document.content).get(("servers", "ours", "command")) == "mossbook"
            document.delete(("servers", "ours"))


def test_messages_to_compress(trial, book):
    for random in trial.cases(3):
        with trial.of(given := mutation.data(random, mutation.data(random, MESSAGES))):
            book.sessions.compress(given, random.choice((200, 1500, 9000)))


def test_commands_of_the_memory_tool(trial, book):
    from anthropic.lib.tools import ToolError

    tool, path = fixture.adapters(book)[0], "/memories/notes/a.md"
    commands = [
        {"command": "create", "path": path, "file_text": "One\nTwo\n"},
        {"command": "view", "path": path, "view_range": [1, 2]},
        {"command": "str_replace", "path": path, "old_str": "One", "new_str": "One more"},
        {"command": "insert", "path": path, "insert_line": 1, "insert_text": "Three\n"},
        {"command": "rename", "old_path": path, "new_path": "/memories/b.md"},
    ]
    for random in trial.cases(2):
        tool.call(commands[0])
        with trial.of(given := mutation.arguments(random, random.choice(commands))), suppress(ToolError):
            tool.call(given)


def arguments_for(ids):
    """A valid value for every argument of every tool, by its name."""
    return {
        "content": QUERY,
        "search_text": QUERY,
        "query": QUERY,
        "text": f"We deploy. We never do. {QUERY}",
        "id": ids[0],
        "ids": ids[:2],
        "supersedes": ids[4:],
        "replaced_by": ids[3],
        "reason": "Old",
        "version": None,
        "limit": 5,
        "metadata": FIELDS | {"space": None, "related": [{"id": ids[1]}]},
        "filters": FILTERS,
        "depth": 3,
        "pinned": None,
        "since": "2024-05-08",
        "cursor": None,
        "budget": 500,
        "operation": "consolidation",
        "scope": "all",
        "plan": plan_for(ids),
        "document": None,
        "reranking": False,
        **CHECKPOINT,
    }


@pytest.mark.parametrize(
    "tool", [*TOOLS, *REFINE_TOOLS], ids=lambda tool: f"{tool.handle.__module__}.{tool.name}"
)
def test_tool_arguments(trial, book, ids, project, tool):
    """Called as the server calls them, since the SDK's client would not send all of these."""
    valid = arguments_for(ids)
    variants = [{name: valid[name] for name in tool.arguments}]
    if tool.name == "consolidate_memory":
        variants[0]["scope"] = {"query": QUERY, "seedIds": ids[:1], "filters": {"tags": ["deploy"]}}
    if "document" in tool.arguments:
        book.bank.init(project / "bank")
        variants.append({"document": DRAFT})
    for random in trial.cases():
        with trial.of(given := mutation.arguments(random, random.choice(variants))):
            reply = tool.run(workspace_of(book), given)
            getattr(reply, "message", getattr(reply, "text", reply)).encode()
