"""`mossbook session`."""

import json
import sys
from typing import Any

import click

from mossbook import operations
from mossbook.cli import shared
from mossbook.cli.output import local, printed_json, remark, report, say, table
from mossbook.cli.shared import TEXT, book, common_options, given, options
from mossbook.core.errors import InvalidInput
from mossbook.core.files import decode, read_text
from mossbook.text import values
from mossbook.text.display import counted, one_line

_CONVERSATION_BYTES = 200_000_000

_session = click.option("--session", type=TEXT, metavar="HANDLE", help="Default: this worktree and branch.")
_resuming = options(
    click.argument("task", type=TEXT, nargs=-1),
    click.option("--budget", type=int, default=1500, show_default=True, help="The most tokens to print."),
    _session,
    common_options,
)


@click.group("session")
def session_command() -> None:
    """Save a task's state, pick it up again, and compress conversations."""


@session_command.command()
@_resuming
def start(task: tuple[str, ...], budget: int, session: str | None) -> None:
    """Begin a session, and print the context to resume with."""
    _resume(task, budget, session, anew=True)


@session_command.command()
@_resuming
def resume(task: tuple[str, ...], budget: int, session: str | None) -> None:
    """Print the checkpoint, protected memories and what the task needs.

    With TASK, an open task of that name comes first, wherever it was saved.
    """
    _resume(task, budget, session, anew=False)


def _resume(task: tuple[str, ...], budget: int, session: str | None, *, anew: bool) -> None:
    resumed, score = operations.sessions.resume(
        shared.workspace(), " ".join(task), budget, session=session, anew=anew
    )
    if printed_json(resumed):
        return
    remark(f"Started {resumed.session}." * anew, *resumed.notices)
    if resumed.text:
        say(resumed.text)
        remark(f"{resumed.tokens:,} tokens. {score.message}")
    elif not resumed.notices:
        remark("There is nothing to resume.")


@session_command.command()
@click.argument("task", type=TEXT, nargs=-1)
@click.option("--done", type=TEXT, multiple=True, help="A step that is done. Each list's option may repeat.")
@click.option("--in-progress", type=TEXT, multiple=True, help="A step under way.")
@click.option("--next", type=TEXT, multiple=True, help="A step to come.")
@click.option("--blocker", "blockers", type=TEXT, multiple=True, help="What is in the way. '' clears a list.")
@click.option("--counter", "counters", type=TEXT, multiple=True, metavar="NAME=N", help="A number to keep.")
@click.option("--quick-resume", type=TEXT, help="Where things stand, in a sentence or two.")
@click.option("--finished", is_flag=True, help="The task is complete.")
@click.option("--state-file", is_flag=True, help="Create CURRENT_STATE.json, which is then kept current.")
@_session
@common_options
def checkpoint(task: tuple[str, ...], counters: tuple[str, ...], **state: Any) -> None:
    """Save the state of a task.

    Without TASK, the parts given replace those of the open checkpoint.
    """
    if not all("=" in each for each in counters):
        raise click.UsageError("Give a counter as NAME=N, such as --counter files=3.")
    counted_up: dict[str, Any] = dict(each.split("=", 1) for each in counters)
    saved = book().sessions.checkpoint(" ".join(task) or None, counters=counted_up or None, **given(state))
    outcome = "Finished" if saved.finished else "Saved"
    remark(*saved.notices)
    report(saved, f"{outcome} in {saved.session}: {one_line(saved.task, 80)}")


@session_command.command()
@click.argument("file", default="-")
@click.option("--target-reduction", type=int, metavar="TOKENS", help="How many tokens to free.")
@click.option("--window", type=int, metavar="TOKENS", help="The model's limit: get back under 70% of it.")
@_session
@common_options
def compress(file: str, **goal: Any) -> None:
    """Shorten a conversation, and print its messages as JSON.

    FILE, or standard input, holds a JSON list of messages, an object with `messages`, or JSON Lines.
    Whatever leaves is stored, and `fetch` gives it back. With --json, the whole report is printed.
    """
    if (goal["target_reduction"] is None) == (goal["window"] is None):
        raise click.UsageError("Give either --target-reduction or --window.")
    result = book().sessions.compress(_messages(file), **goal)
    if not printed_json(result):
        click.echo(json.dumps(result.messages, indent=2, ensure_ascii=False))
        zone = f" The window was {result.zone}." * bool(result.zone)
        pieces = counted(len(result.persisted_items), "piece")
        sizes = f"{result.original_tokens:,} tokens became {result.compressed_tokens:,}; {pieces} stored."
        remark(sizes + zone, *result.notices)


def _messages(file: str) -> Any:
    name = "Standard input" if file == "-" else file
    text = _piped() if file == "-" else read_text(file, limit=_CONVERSATION_BYTES)
    if values.has_too_many(text):
        raise InvalidInput(f"{name} cannot be read. {values.TOO_MANY}")
    decoder, found, position = json.JSONDecoder(), [], 0
    try:
        while position < len(text):
            if text[position].isspace():
                position += 1
            else:
                value, position = decoder.raw_decode(text, position)
                found.append(value)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{name} is not valid JSON: {error}. Give a list of messages.") from None
    if not found:
        raise InvalidInput(f"{name} is empty. Give a JSON list of messages.")
    only = found[0].get("messages") if isinstance(found[0], dict) else found[0]
    return only if len(found) == 1 and only is not None else found


def _piped() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        raise click.UsageError("Give the conversation as a file, or on standard input.")
    data = sys.stdin.buffer.read(_CONVERSATION_BYTES + 1)
    if len(data) > _CONVERSATION_BYTES:
        raise InvalidInput(f"Standard input is over the limit of {_CONVERSATION_BYTES:,} bytes. Split it.")
    return decode(data, "Standard input")


@session_command.command()
@click.argument("pointer")
@common_options
def fetch(pointer: str) -> None:
    """Print what compression removed. With --json, as the messages that it was."""
    if not printed_json(book().sessions.fetch(pointer)):
        text = operations.sessions.fetch_text(shared.workspace(), pointer)
        if sys.stdout.isatty():
            say(text)
        else:
            click.echo(text.encode(errors="surrogatepass"), nl=False)  # byte for byte


@session_command.command()
@_session
@common_options
def score(session: str | None) -> None:
    """Show the continuity score M(x) of a session, by default the last one active here."""
    result = book().sessions.score(session)
    if not printed_json(result):
        say(result.message)
        factors = result.factors.items()
        table(
            ["", ""],
            ([name, "nothing to measure" if each is None else f"{each:.2f}"] for name, each in factors),
        )


@session_command.command()
@click.option("--discard", is_flag=True, help="Also erase its checkpoints. This cannot be undone.")
@_session
@common_options
def end(session: str | None, discard: bool) -> None:
    """End a session. Its task stays open until `checkpoint --finished`."""
    ended = book().sessions.end(session, discard=discard)
    still_open = f" Still open: {one_line(ended.task, 80)}" if ended.task and not ended.finished else ""
    report(ended, f"Ended {ended.session}.{still_open}")


@session_command.command("list")
@click.option("--limit", type=int, default=20, show_default=True, help="The most sessions to list.")
@common_options
def list_sessions(limit: int) -> None:
    """List this space's sessions, the most recently active first."""
    sessions = book().sessions.list(limit)
    if printed_json(sessions):
        return
    if not sessions:
        remark("There are no sessions in this space yet.")
        return
    rows = (
        [
            each.session,
            each.host or "",
            each.branch or "",
            local(each.active_at),
            "ended" if each.ended_at else "open",
            one_line(each.task or "", 80) + " (finished)" * each.finished,
        ]
        for each in sessions
    )
    table(["session", "host", "branch", "last active", "state", "task"], rows)


COMMANDS = [session_command]
