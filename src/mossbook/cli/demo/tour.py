"""A tour on a scratch store."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import webbrowser
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mossbook import operations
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
_CORRECTION = "no, we use uv here, never pip"
_TASK = "Let passengers move a booking to another sailing"
_REPLY = "The API now moves a booking. The page for choosing a sailing is next."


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
    project.mkdir(parents=True, exist_ok=True)
    chosen = {"store": str(folder / "demo.db"), "state_folder": str(folder / "state"), "space": SPACE}
    # The person's own settings must not send the sample to their language model, or change the story.
    own = replace(
        load_settings(chosen), learn=True, capture=False, llm_url="", llm_command="", sync_exclude=""
    )
    return shared.open_for(replace(own, prompt_seconds=30), folder=project)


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


def _machine(folder: Path) -> "Workspace":
    """With a clone of the project. Its remote, which is never contacted, is what two machines know it by."""
    from mossbook.hooks.consent import note_told

    git = folder / SPACE / ".git"
    git.mkdir(parents=True)
    (git / "HEAD").write_text("ref: refs/heads/main\n", "utf-8")
    (git / "config").write_text(f'[remote "origin"]\n\turl = https://example.org/{SPACE}.git\n', "utf-8")
    workspace = _scratch(folder)
    note_told(workspace.settings)
    return workspace


def _tour(folder: Path) -> None:
    from mossbook.book import book_on

    laptop = _machine(folder / "laptop")
    with book_on(laptop) as book:
        stored = book.remember_many(sample_memories(system_clock()))
        say(f"Tideline is a made-up service that sells ferry tickets. Its store has {len(stored)} memories.")
        say("The conversations below are scripted, and Mossbook's answers are real.")
        _heading("1. It learns")
        _learn(laptop)
        _heading("2. It stays true")
        _change_a_fact(book)
        _move_a_file(book, laptop.folder)
        _heading("3. It follows you")
        _change_machines(laptop, folder)
        _heading("4. You can ask, and correct it")
        for question in _QUESTIONS:
            _ask(book, question)
        _correct(book, next(each.id for each in stored if "Fridays" in each.content))
    _heading("5. Connect an agent")
    say("`mossbook setup` registers Mossbook with your agent hosts. Or add this to a host's MCP settings:\n")
    server = {"command": sys.executable, "args": ["-P", "-m", "mossbook", "mcp"]}  # no repository's modules
    say(json.dumps({"mcpServers": {"mossbook": server}}, indent=2))
    say("\n`mossbook demo --web` shows this project in the browser.")


def _hook(workspace: "Workspace", host: str, conversation: str, event: str, **fields: str) -> str:
    """Send an event as a host would. Prints notices for the person, and returns the agent's context."""
    from mossbook.hooks.client import visit
    from mossbook.hooks.host_input import parse
    from mossbook.operations.hooks import Handover

    sent = {"hook_event_name": event, "session_id": conversation, "cwd": str(workspace.folder), **fields}
    call = parse(json.dumps(sent).encode(), host)
    return visit(workspace.settings, call, remark, say, Handover(models=workspace.models))


def _learn(laptop: "Workspace") -> None:
    say(f"You correct Claude Code in passing, and it calls no tool:\n\n> {_CORRECTION}")
    _hook(laptop, "claude-code", "first", "UserPromptSubmit", prompt=_CORRECTION)
    say("\nEvery later session starts with that rule, as part 3 shows.")


def _change_a_fact(book: "Mossbook") -> None:
    book.remember("We deploy to production on Tuesdays now, not on Fridays.", type="decision")
    say("A decision changes, and nobody retires the old one. The agent is warned:")
    _show_context(book, "When do we deploy to production?", 2)


def _move_a_file(book: "Mossbook", project: Path) -> None:
    (project / "fares.py").write_text("def round_fare(cents):\n    return cents - cents % 5\n", "utf-8")
    try:
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Round fares"]):
            _git(project, *arguments)
        book.remember("Fares are rounded by round_fare() in fares.py.")
        _git(project, "mv", "fares.py", "pricing.py")
    except (OSError, subprocess.CalledProcessError):
        say("\nMemories about code are checked too. That needs git, which could not be run here.")
        return
    say("\nA memory names a file, and then someone runs `git mv fares.py pricing.py`:")
    _show_context(book, "Where are fares rounded?", 1)


def _git(project: Path, *arguments: str) -> None:
    """Without the person's own settings, which could run hooks, sign, or name another repository."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    subprocess.run(
        ["git", "-c", "user.name=demo", "-c", "user.email=demo@example.org", *arguments],
        cwd=project,
        env=variables | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"},
        capture_output=True,
        check=True,
    )


def _change_machines(laptop: "Workspace", folder: Path) -> None:
    say(f"On your laptop, you begin a task in Claude Code:\n\n> {_TASK}")
    _hook(laptop, "claude-code", "second", "UserPromptSubmit", prompt=_TASK)
    _hook(laptop, "claude-code", "second", "Stop", last_assistant_message=_REPLY)
    with closing(_machine(folder / "desktop")) as desktop:
        for machine in (laptop, desktop):
            operations.sync.sync(machine, folder / "shared")
        say("\nYour desktop syncs through a shared folder. There you open Codex, which starts with:\n")
        say(_hook(desktop, "codex", "third", "SessionStart", source="startup"))


def _correct(book: "Mossbook", outdated: str) -> None:
    book.archive(outdated, "We deploy on Tuesdays now.")
    say("\nYou archive the old decision. It keeps its history, and `mossbook undo` would bring it back:")
    print_history(book.history(outdated))
    _ask(book, _ABOUT_DEPLOYS)


def _show_context(book: "Mossbook", prompt: str, limit: int) -> None:
    say(f"\n> {prompt}\n{book.context(prompt, limit=limit).text}")


def _ask(book: "Mossbook", question: str) -> None:
    say(f"\n? {question}")
    if hits := book.recall(question, limit=1):
        print_hits(hits)
    else:
        say("Nothing matches.")


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


COMMANDS = [demo_command]
