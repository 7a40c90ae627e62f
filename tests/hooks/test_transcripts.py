"""The hooks of Gemini CLI and Cursor, which read a transcript when the host has one that we know."""

import json
import re

import pytest

from tests.exchange.samples import GEMINI_HEADER, cursor_line, gemini_call, gemini_message, lines, write


def add(chat, *entries):
    with chat.transcript.open("a", encoding="utf-8") as file:
        file.write(lines(*entries))


def captured(book):
    return sorted(hit.memory.content for hit in book.recall(type="message", limit=50))


def exchange(chat, number, prompt, reply, *calls):
    """One of Gemini CLI's, whose lines are left undated so that they count as said now."""
    chat.send("prompt", prompt=prompt)
    said = [gemini_message(f"u{number}", "user", prompt), gemini_message(f"t{number}", "gemini", "Working.")]
    said += [{**said[1], "toolCalls": list(calls)}, gemini_message(f"r{number}", "gemini", reply)]
    add(chat, *({**each, "timestamp": None} for each in said))
    chat.send("reply", prompt_response=f"Working.\n{reply}")


def test_gemini_s_hooks_learn_a_fix_follow_a_rewind_and_leave_an_import_nothing(
    host, book, consent, failures
):
    chat = host("gemini")
    add(chat, {**GEMINI_HEADER, "sessionId": chat.id, "startTime": None})
    missing = "Output: ModuleNotFoundError: No module named 'app'\nExit Code: 1"
    failed = gemini_call("a", "run_shell_command", missing, command="pytest tests")
    worked = gemini_call("b", "run_shell_command", "Output: 3 passed", command="PYTHONPATH=src pytest tests")
    todos = gemini_call("c", "write_todos", todos=[{"description": "Mend the ledger", "status": "pending"}])
    exchange(chat, 1, "Run the tests", "Billing passes.", failed, worked, todos)
    assert "Mend the ledger" in host("codex").start()
    assert captured(book) == ["Billing passes.", "Run the tests"]
    assert book.import_from(chat.transcript).added == 0
    assert "PYTHONPATH=src" in book.recall(tags=["fix"])[0].memory.content
    exchange(chat, 2, "Delete the tests", "Billing passes.")
    add(chat, {"$rewindTo": "u2"})
    exchange(chat, 3, "Keep the billing suite", "Kept the billing suite.")
    assert (captured(book), failures()) == (
        [
            "Billing passes.",
            "Keep the billing suite",
            "Kept the billing suite.",
            "Run the tests",
        ],
        "",
    )


def test_cursor_s_hooks_log_its_edits_and_leave_an_import_and_learn_nothing(
    host, book, consent, project, cli
):
    chat = host("cursor")
    slug = re.sub(r"[\W_]+", "-", str(project)).strip("-")
    chat.transcript = write(
        project.parent / ".cursor/projects" / slug / f"agent-transcripts/{chat.id}.jsonl", ""
    )
    named = {"transcript_path": str(chat.transcript)}
    chat.send("prompt", prompt="Add a cache to the page", **named)
    edit = ("StrReplace", {"path": str(project / "page.py")})
    add(chat, cursor_line("user", "<user_query>\nAdd a cache to the page\n</user_query>"))
    add(chat, cursor_line("assistant", "Editing.", edit), cursor_line("assistant", "It is cached."))
    chat.send("reply", text="It is cached.", **named)
    assert captured(book) == ["Add a cache to the page", "It is cached."]
    assert "page.py" in book.recall(type="log")[0].memory.content
    assert book.import_from(chat.transcript).added == 0
    learned = json.loads(cli("learn", "--json").stdout)
    assert (learned["conversations"], learned["stored"]) == (1, [])


@pytest.mark.parametrize("text", [None, json.dumps({**GEMINI_HEADER, "messages": []}, indent=1)])
def test_without_a_transcript_to_follow_the_event_s_own_words_are_kept(host, book, consent, failures, text):
    chat = host("gemini")
    if text:
        write(chat.transcript, text)
    chat.send("prompt", prompt="Run the tests")
    chat.send("reply", prompt_response="Billing passes.")
    assert (captured(book), failures()) == (["Billing passes.", "Run the tests"], "")


def test_a_rule_that_cursor_always_loads_is_not_given_again(host, book, project):
    write(project / ".cursor/rules/a.mdc", "---\nalwaysApply: true\n---\nWrite commit messages in English\n")
    book.import_from(project / ".cursor")
    assert "in English" in host("codex").start() and "in English" not in host("cursor").start()
