"""Commands for what is learned without being asked, and for the log of work."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mossbook import operations
from mossbook.cli import shared
from mossbook.cli.output import local, printed_json, progress_bar, remark, say, table
from mossbook.core.errors import InvalidInput
from mossbook.core.event import Event
from mossbook.text.display import counted, one_line
from mossbook.workspace.allowance import is_configured
from mossbook.workspace.settings import Settings, load_any_settings

if TYPE_CHECKING:
    from mossbook.operations.learning import History, Sink

_LISTED = 30


@click.command("learn")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would be learned, and store nothing.")
@shared.common_options
def learn_command(path: Path | None, dry_run: bool) -> None:
    """Learn rules, fixes and a log of the work from past conversations.

    PATH is a transcript or a folder of them. By default, those that Claude Code, Codex, Gemini CLI and
    Cursor keep on this machine are read. Name a project's folder for its SpecStory and aider chats. Each goes
    to its own project's space.
    """
    history = learn_from(load_any_settings(shared.chosen()), path, dry_run=dry_run)
    if not printed_json(history):
        print_history(history, dry_run=dry_run)


def learn_from(settings: Settings, path: Path | None, *, dry_run: bool) -> "History":
    with progress_bar("Learning") as progress:
        history = operations.learning.from_transcripts(
            _sink(settings),
            path,
            Path.cwd(),
            only_here=bool(settings.server or (settings.space and not path)),
            dry_run=dry_run,
            progress=progress,
        )
        if is_configured(settings) and not (dry_run or settings.server):
            operations.learning.with_model(shared.workspace(), history, progress)
    return history


def _sink(settings: Settings) -> "Sink":
    def to_store(event: Event, folder: Path, group: str, dry_run: bool) -> "History":
        return operations.learning.from_event(shared.workspace().at(folder), event, group, dry_run)

    def to_server(event: Event, folder: Path, group: str, dry_run: bool) -> "History":
        from mossbook.team.hook_client import learn_on_server

        return learn_on_server(settings, folder, event, group, dry_run)

    if settings.server and not settings.learn:
        raise InvalidInput(
            "Your team would read what is learned, so it is off. `mossbook setup --learn` turns it on."
        )
    return to_server if settings.server else to_store


def print_history(history: "History", *, dry_run: bool) -> None:
    lasting = [each for each in history.stored if each.kind != "log"]
    if lasting:
        rows = (
            ["" if dry_run else each.id, each.space, each.kind, one_line(each.summary)] for each in lasting
        )
        table(["id", "space", "kind", "text"], rows if dry_run else list(rows)[-_LISTED:])
    counts = Counter(each.kind for each in history.stored)
    found = ", ".join(counted(counts[kind], kind) for kind in ("rule", "fix", "log"))
    verb = "Would learn" if dry_run else "Learned"
    say(f"{verb} {found} from {counted(history.conversations, 'conversation')}.")
    remark(*history.notices, history.group and f"`mossbook undo {history.group}` takes it all back.")


@click.command("timeline")
@click.option("--limit", "-n", default=50, show_default=True, help="The most entries to show: the latest.")
@click.option("--since", metavar="DATE", help="From then on, such as 2025-03-01 or 7d.")
@click.option("--until", metavar="DATE", help="Up to then.")
@click.option("--all-spaces", "space", flag_value="*", default=None, help="Look in every space.")
@shared.common_options
def timeline_command(limit: int, **filters: Any) -> None:
    """Show the work that was done, oldest first."""
    logs = operations.search.timeline(shared.workspace(), shared.given(filters), limit)
    if not printed_json(logs):
        for log in logs:
            where = f" in {log.space}" * bool(filters["space"])
            say("\n  ".join([f"{local(log.occurred_at)} {log.id}{where}", *log.content.splitlines()[:12]]))
    remark(None if logs else "No work is logged for that time. `mossbook learn` reads past conversations.")


COMMANDS = [learn_command, timeline_command]
