"""A tour on a scratch store."""

import json
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mossbook.cli.finding import print_history, print_hits
from mossbook.cli.output import say
from mossbook.cli.sample import sample_memories
from mossbook.core.clock import system_clock

if TYPE_CHECKING:
    from mossbook.book import Mossbook

_QUESTIONS = ("Why aren't we using a document database?", "How do I revert a bad release?", "TL-4012")
_ABOUT_DEPLOYS = "Which day of the week do we ship?"


@click.command("demo")
def demo_command() -> None:
    """Take a tour on a scratch store. Yours is not touched."""
    from mossbook.book import Mossbook

    with (
        tempfile.TemporaryDirectory(prefix="mossbook-demo-") as folder,
        Mossbook(Path(folder, "demo.db"), "tideline") as book,
    ):
        _heading("1. Remember")
        stored = book.remember_many(sample_memories(system_clock()))
        say(f"Stored {len(stored)} memories about Tideline, a made-up service that sells ferry tickets.")
        _heading("2. Ask, in your own words")
        for question in (*_QUESTIONS, _ABOUT_DEPLOYS):
            _ask(book, question)
        _heading("3. Correct a fact")
        _correct(book, next(each.id for each in stored if "Fridays" in each.content))
    _heading("4. Connect an agent")
    server = {"command": sys.executable, "args": ["-m", "mossbook", "mcp"]}
    say("Add this to your agent host's MCP settings:\n")
    say(json.dumps({"mcpServers": {"mossbook": server}}, indent=2))


def _correct(book: "Mossbook", outdated: str) -> None:
    new = book.remember("We deploy to production on Tuesdays.", type="decision", supersedes=[outdated]).memory
    say(f'Stored "{new.content}" in place of {outdated}.')
    _ask(book, _ABOUT_DEPLOYS)
    say("\nThe old fact is archived, not lost, and `mossbook undo` would bring it back:")
    print_history(book.history(outdated))


def _ask(book: "Mossbook", question: str) -> None:
    say(f"\n? {question}")
    if hits := book.recall(question, limit=1):
        print_hits(hits)
    else:
        say("Nothing matches.")


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)
