"""What is particular to a host. The events and answers are spelled as its maker documents them."""

import json

import pytest

RULE, FACT = "Never run migrations on production", "We deploy the billing service on Fridays"
ASKED = "When do we deploy the billing service?"


@pytest.fixture(autouse=True)
def memories(book, failures):
    book.remember(RULE, tags=["safety-critical"])
    book.remember(FACT)
    yield
    assert not failures()


@pytest.fixture
def send(cli, project):
    def sent(host, **event):
        return json.loads(
            cli("hook", "--host", host, input=json.dumps({"cwd": str(project), **event})).stdout or "{}"
        )

    return sent


@pytest.mark.parametrize("first", [ASKED, "thanks"])
def test_what_gemini_drops_at_a_clear_comes_with_the_next_prompt(host, first):
    gemini = host("gemini")
    assert RULE in gemini.start() and FACT in gemini.ask(ASKED)
    for cleared in (gemini, host("gemini")):  # with the same id, or a new one
        assert cleared.start("clear") == ""
        given = cleared.ask(first) + cleared.ask(ASKED)
        assert given.count(RULE) == given.count(FACT) == given.count(f'handle="{cleared.handle}"') == 1


def test_work_that_is_named_after_a_clear_is_given_once(host):
    earlier, cleared = host("gemini"), host("gemini")
    earlier.ask("Move the invoice tables to Postgres")
    earlier.answer("The schema is half dumped.")
    cleared.start("clear")

    assert cleared.ask("Continue moving the invoice tables").count("The schema is half dumped.") == 1


@pytest.mark.parametrize("is_written_late", [False, True])
def test_a_fork_gets_its_own_handle_and_nothing_that_it_has(host, book, is_written_late):
    parent, fork = host(), host()
    for text in (parent.start(), parent.ask(ASKED)):
        parent._append(type="attachment", attachment={"type": "hook_additional_context", "content": [text]})
    parent.send("end", reason="other")
    book.remember("The linter checks the imports of each module")

    started = fork.start("fork") if is_written_late else None
    fork.transcript.write_bytes(parent.transcript.read_bytes())
    started = started or fork.start("fork")
    assert fork.handle in started and RULE not in started
    assert fork.ask(ASKED) == fork.ask("Can we run migrations on production?") == ""
    assert "linter" in fork.ask("What does the linter check in each module?")
    assert RULE in fork.compact()


def test_a_fork_of_a_conversation_without_context_gets_it(host):
    fork = host()
    fork._append(
        type="attachment", attachment={"type": "hook_additional_context", "content": [host().start()]}
    )
    fork._append(type="system", subtype="compact_boundary")

    assert RULE in fork.start("fork")


def test_cursor_is_given_memories_at_a_prompt_and_its_context_after_compaction(host, send):
    cursor = host("cursor")
    answer = send("cursor", **cursor.event("prompt", prompt=ASKED))
    assert FACT in answer.pop("additional_context") and answer == {"continue": True}

    cursor.send("compact", trigger="auto")
    assert RULE in cursor.ask("continue")


def test_copilot_cli(send, book, home):
    def event(name, **fields):
        return send(
            "copilot", hook_event_name=name, session_id="one", timestamp="2026-03-12T09:00:00Z", **fields
        )

    def prompt(text):
        typed = event("UserPromptSubmit", prompt=text)
        assert typed == {}  # it would be dropped
        return send("copilot", sessionId="one", timestamp=1, prompt=text, transformedPrompt=f"<now/>\n{text}")

    transcript = str(home / ".copilot/session-state/one/events.jsonl")
    ((key, started),) = event("SessionStart", source="new", initial_prompt=ASKED).items()
    assert key == "additionalContext" and RULE in started
    ((key, changed),) = prompt(ASKED).items()
    assert (
        key == "modifiedTransformedPrompt" and changed.startswith(f"<now/>\n{ASKED}\n\n") and FACT in changed
    )
    assert prompt(ASKED) == event("Stop", transcript_path=transcript, stop_reason="end_turn") == {}
    assert RULE in send("copilot", sessionId="one", agentName="explore")["additionalContext"]
    assert event("PreCompact", transcript_path=transcript, trigger="auto", custom_instructions="") == {}
    assert RULE in prompt("continue")["modifiedTransformedPrompt"]
    assert event("SessionEnd", reason="user_exit") == {}
    (session,) = book.sessions.list()
    assert session.host == "copilot" and session.ended_at


@pytest.mark.parametrize("names", [("hookEventName", "sessionId"), ("hook_event_name", "session_id")])
def test_vs_code_runs_copilots_hooks_and_claude_codes_and_is_answered_once(send, book, home, names):
    def context(name, at, **fields):
        event = (
            dict(zip(names, (name, "one"), strict=True)) | fields | {"timestamp": f"2026-03-12T09:00:0{at}Z"}
        )
        event["transcript_path"] = str(home / "workspaceStorage/a/GitHub.copilot-chat/transcripts/one.jsonl")
        answer = send("copilot", **event)
        assert send("claude-code", **event) == {}
        if not answer:
            return ""
        text = answer["hookSpecificOutput"]["additionalContext"]
        assert answer == {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
        return text

    assert RULE in context("SessionStart", 0, source="new")
    assert FACT in context("UserPromptSubmit", 1, prompt=ASKED)
    assert all(RULE in context("SubagentStart", at, agent_id=f"a{at}", agent_type="Plan") for at in (2, 3))
    assert context("Stop", 4, stop_hook_active=False) == context("PreCompact", 5, trigger="auto") == ""
    assert RULE in context("UserPromptSubmit", 6, prompt="continue")
    assert [each.host for each in book.sessions.list()] == ["vscode"]
