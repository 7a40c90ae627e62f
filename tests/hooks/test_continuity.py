import json

import pytest

from mossbook.events.handler import handle
from tests.support import given_in, short

TASK = "Move the billing tables to Postgres"


def todos(**statuses):
    return [{"content": text, "status": status} for status, text in statuses.items()]


def test_work_survives_compaction_a_kill_and_a_change_of_host(host, book, project, failures):
    protected = {
        book.remember("Never run migrations on production", tags=["safety-critical"]).memory.id,
        book.remember("Amounts are in cents, not euros", tags=["user-correction"]).memory.id,
        book.remember("The staging replica is down", tags=["blocker"]).memory.id,
        book.remember("Invoice 4711 is the test case", category="working", importance=0.9).memory.id,
    }
    claude = host("claude-code", processes=True)
    assert claude.handle in claude.start()
    claude.ask(TASK)
    claude.use("TodoWrite", todos=todos(in_progress="Dump the schema", pending="Copy the invoices"))
    claude.use("Edit", file_path=str(project / "db" / "schema.sql"))
    claude.answer("The schema is half dumped.")
    claude.ask("Keep the old column names")

    claude.send("compact", trigger="auto")
    assert book.sessions.score(claude.handle).factors["continuity"] == 0
    restored = claude.start("compact")
    for line in (
        'of="this session"',
        f"Task: {TASK}",
        "Latest request: Keep the old column names",
        "Last reply: The schema is half dumped.",
        "In progress: Dump the schema",
        "Next: Copy the invoices",
        "Files changed: db/schema.sql",
    ):
        assert line in restored
    assert set(given_in(restored)) == {*short(*protected)}

    # It is killed in the middle of a turn, so no hook hears of this.
    claude.use("TodoWrite", todos=todos(completed="Copy the invoices", pending="Switch the readers"))

    codex = host("codex", processes=True)
    resumed = codex.start()
    for line in ('of="earlier work"', 'host="claude-code"', f"Task: {TASK}", "Next: Switch the readers"):
        assert line in resumed
    assert set(given_in(resumed)) == {*short(*protected, book.recall(type="log", limit=1)[0].memory.id)}
    score = book.sessions.score(codex.handle)
    assert (score.factors["continuity"], score.status, failures()) == (1, "GOOD", "")


@pytest.mark.sqlite_only
def test_the_first_session_makes_the_store(host, store, failures):
    claude = host()
    assert claude.handle in claude.start()
    assert store.exists() and not failures()


def test_an_automatic_checkpoint_never_overwrites_or_hides_an_explicit_one(host, book):
    claude = host()
    claude.ask(TASK)
    book.sessions.checkpoint("Billing move", next=["Ask about the replica"], session=claude.handle)
    claude.answer("I will wait.")
    assert "Next: Ask about the replica" in claude.compact()
    passing = host()
    passing.start()
    passing.ask("What does the linter check?")
    passing.answer("Style.")
    assert "Ask about the replica" not in passing.compact()
    assert "Next: Ask about the replica" in host().start()


def test_a_checkpoint_saved_without_the_handle_comes_back_after_compaction(host, book):
    claude = host()
    claude.ask(TASK)
    book.sessions.checkpoint("Billing move", next=["Ask about the replica"])
    assert "Next: Ask about the replica" in claude.compact()


@pytest.mark.parametrize("prompt", ["continue", "Pick up where we left off", "Finish the billing work"])
def test_a_session_that_carries_on_makes_the_task_its_own(host, book, prompt):
    book.sessions.checkpoint(TASK, next=["Switch the readers"], session="yesterday")
    claude = host()
    claude.start()
    claude.ask(prompt)
    claude.answer("Switching now.")
    restored = claude.compact()
    assert restored.count(TASK) == 1 and "Next: Switch the readers" in restored and "earlier" not in restored
    book.sessions.checkpoint("Billing is on the new database", finished=True, session=claude.handle)
    claude.answer("All done.")
    assert "<checkpoint" not in host().start()


def test_a_request_after_a_finished_task_begins_another(host, book):
    claude = host()
    claude.ask(TASK)
    book.sessions.checkpoint(finished=True, session=claude.handle)
    claude.answer("Moved.")
    claude.ask("thanks!")
    assert "<checkpoint" not in claude.compact()
    claude.ask("Write the release notes")
    restored = claude.compact()
    assert "Task: Write the release notes" in restored and TASK not in restored


def test_the_request_after_an_opening_question_is_the_task(host):
    claude = host()
    claude.ask("what does URLPattern do?")
    claude.answer("It matches proxies.")
    claude.ask("split _utils.py into three modules")
    claude.answer("Begun.")
    claude.ask("why is _utils.py so long?")
    assert "Task: split _utils.py into three modules\nLatest request: why is" in claude.compact()


@pytest.mark.parametrize("task", ["When an export fails, retry it", "Plan the billing move. Any questions?"])
def test_a_task_that_only_looks_like_a_question_stays(host, task):
    claude = host()
    claude.ask(task)
    claude.answer("Shall I begin?")
    claude.ask("use the existing queue")
    assert f"Task: {task}" in claude.compact()


def test_a_question_that_led_to_work_stays_the_task(host, project):
    claude = host()
    claude.ask("why is the export empty?")
    claude.use("Edit", file_path=str(project / "export.py"))
    claude.answer("The loop never ran. It does now.")
    claude.ask("add a test for the loop")
    assert "Task: why is the export empty?" in claude.compact()


def test_an_answered_side_question_does_not_hide_open_work(host):
    first = host()
    first.ask(TASK)
    first.use("TodoWrite", todos=todos(pending="Copy the invoices"))
    first.answer("Planned.")
    aside = host()
    aside.ask("What does the linter check?")
    aside.answer("Style.")
    later = host()
    resumed = later.start()
    assert "Next: Copy the invoices" in resumed and "linter" not in resumed
    later.ask("continue the billing move")
    assert 'of="this session"' in (restored := later.compact()) and f"Task: {TASK}" in restored


@pytest.mark.parametrize("praise", ["Excellent work, thank you!", "awesome job", "Solid stuff, thanks"])
def test_praise_is_no_request(host, praise):
    claude = host()
    claude.ask(TASK)
    claude.answer("Moved.")
    claude.ask(praise)
    assert "Latest request" not in claude.compact()


def test_what_was_refused_or_failed_is_not_resumed_as_done(host, project):
    claude = host()
    claude.ask(TASK)
    refusal = "The user doesn't want to proceed with this tool use."
    claude.call("Edit", refusal, fails=True, file_path=str(project / "refused.py"))
    claude.call("Edit", "String to replace not found", fails=True, file_path=str(project / "failed.py"))
    claude.call("TodoWrite", refusal, fails=True, todos=todos(pending="Drop the tables"))
    claude.call("Edit", "ok", file_path=str(project / "schema.sql"))
    restored = claude.compact()
    assert "Files changed: schema.sql\n" in restored and "Drop the tables" not in restored


def test_only_what_is_new_is_read(host):
    claude = host()
    claude.ask(TASK)
    claude.use("TaskCreate", subject="Dump the schema")
    claude.answer("Planned.")
    claude.ask("Add the invoices to the plan")
    claude.use("TaskCreate", subject="Copy the invoices")
    claude.answer("Added.")
    claude.transcript.write_text(claude.transcript.read_text().replace("Dump the", "Wipe the"))
    claude.ask("go ahead")
    claude.use("TaskUpdate", taskId="2", status="in_progress")
    assert "In progress: Copy the invoices\nNext: Dump the schema\n" in claude.compact()


def test_codex_plans_and_patches(host):
    codex = host("codex")
    codex.ask(TASK)
    codex.use(
        "update_plan", plan=[{"step": "Dump", "status": "completed"}, {"step": "Copy", "status": "pending"}]
    )
    codex.use("apply_patch", input="*** Begin Patch\n*** Update File: db/café.sql\n@@\n-a\n+b\n*** End Patch")
    codex.use(
        "shell", command=["apply_patch", "*** Begin Patch\n*** Add File: my notes.md\n+a\n*** End Patch"]
    )
    assert "Next: Copy\nDone: Dump\nFiles changed: my notes.md, db/café.sql\n" in codex.compact()


def test_gemini_gets_its_context_back_at_the_prompt_after_a_real_compaction(host):
    gemini = host("gemini")
    gemini.start()
    gemini.ask(TASK)
    gemini.answer("The schema is dumped.")
    gemini.send("compact", trigger="auto")  # it sends this on every turn
    assert gemini.ask("continue") == ""
    gemini.send("compact", trigger="manual")
    assert "Last reply: The schema is dumped." in gemini.ask("continue")
    assert gemini.ask("continue") == ""


def test_cursor_runs_both_registrations_and_is_answered_once(host, book, home, monkeypatch, failures):
    book.sessions.checkpoint(TASK)
    book.remember("The linter checks imports")
    monkeypatch.chdir(home)
    cursor = host("cursor")
    assert TASK in cursor.send("start", registered_for="claude-code")
    assert cursor.send("start") == ""
    assert "The linter checks imports" in cursor.ask("What does the linter check?")
    assert cursor.send("prompt", registered_for="claude-code", prompt="What does the linter check?") == ""
    cursor.answer("It does.")
    assert cursor.send("reply", registered_for="claude-code", hook_event_name="stop") == ""
    assert "Last reply: It does." in host().start() and not failures()


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini", "cursor"])
def test_the_host_is_detected(host, cli, name):
    conversation = host(name)
    event = conversation.event("start", **{"timestamp": "2025-03-12T09:00:00Z"} if name == "gemini" else {})
    assert conversation.handle in cli("hook", input=json.dumps(event)).stdout


def test_an_agent_that_changes_folder_stays_in_its_project(host, tmp_path):
    claude = host()
    claude.ask(TASK)
    claude.folder = tmp_path
    assert TASK in claude.compact()


def test_the_end_is_recorded_at_once_and_withdrawn_if_the_conversation_is_reopened(host, book, cli):
    claude = host()
    claude.start()
    claude.send("end", reason="logout")
    assert book.sessions.list()[0].ended_at and "ended-session" in cli("export").stdout
    claude.start("resume")
    assert not book.sessions.list()[0].ended_at and "ended-session" not in cli("export").stdout


def test_a_killed_session_is_ended_by_a_later_start(host, book, open_book):
    event = {
        "moment": "start",
        "host": "codex",
        "session": "old",
        "worktree": "/w",
        "branch": None,
        "capture": False,
    }
    handle(open_book(settings={})._workspace, event, print)  # on the tests' clock, which is long ago
    host().start()
    with book._workspace.reading() as (reader, spaces):
        assert reader.record(spaces.own, "ended-session", "old").value["reason"] == "abandoned"
    assert "old" not in [each.session for each in book.sessions.list()]


def test_the_state_file_is_read_at_a_start_and_kept_current(host, project):
    path = project / "CURRENT_STATE.json"
    path.write_text('{"quickResume": "Invoices are next", "version": 3}')
    claude = host()
    assert "Invoices are next" in claude.start()
    claude.ask(TASK)
    claude.answer("Begun.")
    written = json.loads(path.read_text())
    assert (written["quickResume"], written["version"]) == ("Invoices are next", 3)
    assert written["lastActivity"]["task"] == TASK
