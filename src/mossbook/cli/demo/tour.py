"""A tour on a scratch store."""

import json
import sys
import tempfile
import threading
import webbrowser
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mossbook.cli import shared
from mossbook.cli.demo.sample import SPACE, sample_memories
from mossbook.cli.memories import print_history, print_hits
from mossbook.cli.output import remark, say
from mossbook.core.clock import system_clock

if TYPE_CHECKING:
    from mossbook.book import Mossbook
    from mossbook.workspace.workspace import Workspace

_QUESTIONS = ("Why aren't we using a document database?", "How do I revert a bad release?", "TL-4012")
_ABOUT_DEPLOYS = "Which day of the week do we ship?"


@click.command("demo")
@click.option("--web", is_flag=True, help="Open a sample project in the browser instead.")
def demo_command(web: bool) -> None:
    """Take a tour on a scratch store. Yours is not touched."""
    with tempfile.TemporaryDirectory(prefix="mossbook-demo-") as folder:
        (_browse if web else _tour)(Path(folder))


def _scratch(folder: Path) -> "Workspace":
    """In a folder of its own, so that the current project's bank is not taken for the sample's."""
    from mossbook.workspace.settings import load_settings

    project = folder / SPACE
    project.mkdir()
    chosen = {"store": str(folder / "demo.db"), "state_folder": str(folder / "state"), "space": SPACE}
    return shared.open_for(load_settings(chosen), folder=project)


def _browse(folder: Path) -> None:
    from mossbook.cli.demo.sample import live_through
    from mossbook.mcp.service import Service
    from mossbook.web import addresses, auth
    from mossbook.web.auth import Site
    from mossbook.web.server import serve

    with closing(_scratch(folder)) as workspace, addresses.listen(addresses.LOOPBACK, 0) as listener:
        live_through(workspace)
        address = addresses.ListenAddress(f"http://localhost:{listener.getsockname()[1]}")
        site = Site(Service(lambda: workspace, tends=False), workspace.settings, address, scratch=True)
        link = auth.sign_in_link(site.settings)
        remark(
            "Tideline is a made-up service that sells ferry tickets. Ctrl-C stops, and deletes the sample."
        )
        say(link)
        if sys.stdout.isatty():  # a browser that runs in the terminal would keep us from serving it
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        serve(site, listener)


def _tour(folder: Path) -> None:
    from mossbook.book import book_on

    with book_on(_scratch(folder)) as book:
        _heading("1. Remember")
        stored = book.remember_many(sample_memories(system_clock()))
        say(f"Stored {len(stored)} memories about Tideline, a made-up service that sells ferry tickets.")
        _heading("2. Ask, in your own words")
        for question in (*_QUESTIONS, _ABOUT_DEPLOYS):
            _ask(book, question)
        _heading("3. Correct a fact")
        _correct(book, next(each.id for each in stored if "Fridays" in each.content))
    _heading("4. Connect an agent")
    say("`mossbook setup` registers Mossbook with your agent hosts. Or add this to a host's MCP settings:\n")
    server = {"command": sys.executable, "args": ["-m", "mossbook", "mcp"]}
    say(json.dumps({"mcpServers": {"mossbook": server}}, indent=2))
    say("\n`mossbook demo --web` shows this project in the browser.")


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


COMMANDS = [demo_command]
