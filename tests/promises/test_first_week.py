"""docs/first-week.md shows what Mossbook really prints. `…` stands for lines that the page leaves out."""

import re
import shlex

import pytest

from mossbook.hooks.consent import note_told
from mossbook.workspace.settings import load_any_settings
from tests.hooks.conftest import Host
from tests.promises.test_docs import ROOT, blocks
from tests.repository import Repository

_VARYING = (
    r"(?<=mem_)\w{12}|(?<=ses_)\w{12}|(?<=^\[)\w{6}|(?<=replaced by )\w{6}"
    r'|\d{4}-\d\d-\d\d(?: \d\d:\d\d)?|(?<=saved=")[^"]*'
)


def assert_shows(shown, printed):
    shown, printed = (re.sub(_VARYING, "#", each.strip(), flags=re.MULTILINE) for each in (shown, printed))
    assert shown.removesuffix("…") == (printed[: len(shown) - 1] if shown.endswith("…") else printed)


@pytest.mark.sqlite_only
def test_the_first_week_goes_as_the_page_says(cli, home, monkeypatch):
    shop = Repository(home / "shop")
    shop.commit({"billing/export.py": "def write_rows(rows):\n    return list(rows)\n"})
    monkeypatch.chdir(shop.folder)
    monkeypatch.setenv("MOSSBOOK_MODEL", "default")
    monkeypatch.setenv("MOSSBOOK_PROMPT_SECONDS", "60")
    note_told(load_any_settings())
    page = iter(blocks(ROOT / "docs" / "first-week.md", "text", "console"))

    def session(name):
        return Host(name, shop.folder, lambda options, event: cli("hook", *options, input=event).stdout)

    def commands():
        for step in re.split(r"^\$ ", next(page), flags=re.MULTILINE)[1:]:
            line, _, shown = step.partition("\n")
            program, *arguments = shlex.split(line)
            assert_shows(shown, shop.git(*arguments) if program == "git" else cli(*arguments).output)

    def prompt(host):
        """The page shows what the person is told, or else what the agent is given."""
        line, _, shown = next(page).partition("\n")
        host.notices.clear()
        given = host.ask(line.removeprefix("> "))
        assert_shows(shown, "\n".join(host.notices) or given)

    monday = session("claude-code")
    monday.start()
    monday.ask("The invoice export drops the last row. Fix it.")
    monday.run("pytest", "bash: pytest: command not found", fails=True)
    monday.run("uv run pytest", "12 passed")
    monday.call("Edit", file_path=str(shop.folder / "billing" / "export.py"))
    monday.answer("The loop stopped one row early. The export now writes every row.")
    prompt(monday)
    commands()

    later = session("claude-code")
    later.start()
    commands()
    prompt(later)
    later.answer("GitHub Actions.")

    commands()
    prompt(later)
    todos = {"Add the column": "completed", "Update the tests": "pending"}
    later.use("TodoWrite", todos=[{"content": text, "status": status} for text, status in todos.items()])
    later.answer("The column is added. The tests still expect the old header.")

    assert_shows(next(page), session("codex").start())
    commands()
    assert next(page, None) is None
