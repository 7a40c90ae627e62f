import json

from benchmarks.sections.rules import hook_on
from mossbook import Mossbook
from tests.benchmarks.conftest import HOME, WORK
from tests.support import run_mossbook

RULES = [text for text, _ in HOME + WORK] + [
    "Every new setting is listed in the manual, with its default.",
    "A client never changes the logging of the program that embeds it.",
]


def test_the_hook_as_it_is_measured_says_what_the_process_does(tmp_path, monkeypatch):
    monkeypatch.setenv("MOSSBOOK_SPACE", "bench")
    monkeypatch.setenv("MOSSBOOK_PROMPT_SECONDS", "60")
    task = "add a client setting for cold storage"
    with Mossbook(tmp_path / "store.db") as book:
        book.remember_many(RULES)
        ask = hook_on(book, tmp_path)
        assert ask("add cumin to the lentil soup") == ask("what does this function do?") == ""
        # Each word is known, and no one memory is a strong match.
        familiar = "calendar, cluster, sardines, linter, valve, token and lessons"
        assert ask(f"add {familiar}") and not book.context(f"add {familiar}").text
        assert ask(f"add {familiar}?") == ""
        measured = ask(task)
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "a", "cwd": str(tmp_path), "prompt": task}
    options = ["--host", "claude-code", "--store", str(tmp_path / "store.db")]
    answer = json.loads(run_mossbook("hook", *options, input=json.dumps(event).encode()).stdout)
    assert "listed in the manual" in measured
    assert measured == answer["hookSpecificOutput"]["additionalContext"]
