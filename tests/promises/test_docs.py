"""The docs' examples run, and their links and names lead somewhere."""

import dataclasses
import re
import shlex
from pathlib import Path

import click
import pytest

from mossbook.cli.app import app
from mossbook.mcp.catalogue import REFINE_TOOLS, TOOLS
from mossbook.workspace.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    pattern = rf"^```(?:{'|'.join(languages)})\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page):
    names = {}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)


def test_shell_examples_use_real_commands_and_options():
    lines = [line for page in PAGES for block in blocks(page, "sh", "console") for line in block.splitlines()]
    found = [match[1] for line in lines if (match := re.search(r"(?:^|\$ |\| )mossbook ([^|>\\]*)", line))]
    assert len(found) > 20
    for line in found:
        command, words = app, shlex.split(line, comments=True)
        for word in words:
            if word.startswith("--"):
                known = {flag for each in command.params for flag in each.opts + each.secondary_opts}
                assert word.partition("=")[0] in {*known, "--help"}, line
            elif isinstance(command, click.Group):
                command = command.get_command(click.Context(command), word) or command
        assert command is not app, line


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_every_page_setting_and_tool_is_documented():
    def text(name):
        return (ROOT / name).read_text(encoding="utf-8")

    assert [
        page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in text("README.md")
    ] == []
    assert [
        each.name for each in dataclasses.fields(Settings) if f"`{each.name}`" not in text("docs/settings.md")
    ] == []
    assert [
        tool.name for tool in (*TOOLS, *REFINE_TOOLS) if f"`{tool.name}`" not in text("docs/mcp.md")
    ] == []


def test_every_known_pitfall_has_a_test():
    names = " ".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    covered = {
        int(number)
        for run in re.findall(r"def test_pitfall_(\d\d(?:_and_\d\d)*)", names)
        for number in run.split("_and_")
    }
    assert covered >= set(range(1, 30))
