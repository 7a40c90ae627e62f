"""`mossbook garden`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from mossbook import operations
from mossbook.cli import shared
from mossbook.cli.output import local, printed_json, progress_bar, remark, report, say, table
from mossbook.cli.purge import offer
from mossbook.cli.shared import TEXT, book, common_options, id_argument, store_options, workspace
from mossbook.core import limits
from mossbook.core.files import read_text
from mossbook.text.display import counted, one_line

if TYPE_CHECKING:
    from mossbook.operations.garden import Preview

_actions_option = click.option(
    "--action",
    "-a",
    "actions",
    type=int,
    multiple=True,
    metavar="N",
    help="Only this action. May be repeated.",
)


def _approval_options(deletions: str) -> Callable[[shared.Function], shared.Function]:
    return shared.options(
        _actions_option,
        click.option(
            "--deletions",
            type=click.Choice(["skip", "archive", "purge"]),
            default=deletions,
            show_default=True,
            help="What to do with DELETE actions. A purge cannot be undone.",
        ),
        click.option("--yes", "-y", is_flag=True, help="Do not ask before purging."),
    )


@click.group("garden")
def garden_command() -> None:
    """Tidy memory: plan, review, apply and check its health."""


@garden_command.command("plan")
@click.argument("operation", default="consolidation")
@click.option("--budget", default=limits.PLAN_BUDGET, show_default=True, help="The most actions.")
@click.option("--query", type=TEXT, help="Only memories that match this.")
@click.option(
    "--seed", "seeds", multiple=True, metavar="ID", help="Only memories around this one. May be repeated."
)
@click.option("--type", multiple=True, help="Only memories of this type.")
@click.option("--tag", "tags", type=TEXT, multiple=True, help="Only memories with this tag.")
@click.option("--since", metavar="DATE", help="Only what happened on or after, such as 2025-03-01 or 7d.")
@click.option("--propose", is_flag=True, help="File it in the inbox, for `garden review`.")
@common_options
def plan_command(
    operation: str, budget: int, query: str | None, seeds: tuple[str, ...], propose: bool, **filters: Any
) -> None:
    """Show what a tidy-up would do. No memory changes.

    \b
    OPERATION is one of:
      consolidation  merge duplicates, flag contradictions, link and summarise (the default)
      repair         mend what the health report finds
      cleanup        recommend deletions
      decay          recompute priorities
      forgetting     archive old logs, keeping their terms, patterns and critical decisions
    """
    from mossbook.cli.garden.views import show_actions

    garden, scope = book().garden, {"query": query, "seedIds": seeds, "filters": filters}
    with progress_bar("Judging") as progress:
        plan = garden.plan(operation, budget, scope=scope, progress=progress)
    if not printed_json(plan):
        show_actions(operations.garden.preview_plan(workspace(), plan))
        say(f"\n{plan.summary}" if plan.actions else plan.summary)
    remark(*plan.notices)
    if propose and (filed := operations.garden.file_planned(workspace(), plan)):
        remark(*filed.notices, f"Filed as {filed.id}. `mossbook garden review` goes through it.")
    elif plan.actions and not shared.wants_json():
        remark(
            "Nothing has changed. Add --propose to review it, or pipe --json to `mossbook garden apply -`."
        )


@garden_command.command("apply")
@click.argument("file")
@_approval_options("skip")
@click.option("--dry-run", is_flag=True, help="Check the plan and show its diff, and change nothing.")
@common_options
def apply_command(file: str, actions: tuple[int, ...], deletions: str, yes: bool, dry_run: bool) -> None:
    """Carry out the plan in FILE, or - for standard input, as one change that can be undone."""
    from mossbook.cli.garden.views import described, show_actions

    text = (
        shared.text_or_stdin(("-",), "plan") if file == "-" else read_text(file, limit=limits.PLAN_CHARACTERS)
    )
    plan = operations.garden.parse_plan(text)
    if dry_run:
        previews = operations.garden.preview_plan(workspace(), plan, actions or None)
        if not printed_json([each.action for each in previews]):
            show_actions(previews)
        remark(f"Checked {counted(len(previews), 'action')}. Nothing has changed.")
        return
    if deletions == "purge" and not yes:
        _confirm_purge(operations.garden.preview_plan(workspace(), plan, actions or None))
    done = operations.garden.apply_plan(workspace(), plan, actions=actions or None, deletions=deletions)
    report(done, described(done))
    offer([] if yes else done.copies)


def _confirm_purge(previews: list["Preview"]) -> None:
    if doomed := [step.after for each in previews if each.action.type == "DELETE" for step in each.steps]:
        remark(*(f"{each.id}: {one_line(each.summary)}" for each in doomed))
        shared.confirm(f"Erase {counted(len(doomed), 'memory')} and all history? This cannot be undone.")


@garden_command.command("inbox")
@click.argument("proposal", required=False)
@common_options
def inbox_command(proposal: str | None) -> None:
    """List what waits for a decision, or show one proposal as a diff."""
    if proposal:
        _show_proposal(proposal)
        return
    waiting = book().garden.inbox()
    if not printed_json(waiting) and waiting:
        rows = (
            [each.id, local(each.filed_at), each.origin, str(len(each.actions) or 1), one_line(each.summary)]
            for each in waiting
        )
        table(["proposal", "filed", "by", "actions", "summary"], rows)
    remark(None if waiting else "The inbox is empty.")


def _show_proposal(given: str) -> None:
    from mossbook.cli.garden.views import show_actions, show_diff

    found = operations.garden.proposal_named(workspace(), given)
    if not printed_json(found):
        say(one_line(found.summary))
        if found.document:
            show_diff(found.document.diff)
        show_actions(operations.garden.preview_proposal(workspace(), found))


@garden_command.command("review")
@click.argument("proposal", required=False)
@store_options
def review_command(proposal: str | None) -> None:
    """Go through the inbox and the open conflicts, with a diff and one key for each decision."""
    from mossbook.cli.garden.review import review

    review(proposal)


@garden_command.command("accept")
@click.argument("proposal")
@_approval_options("archive")
@common_options
def accept_command(proposal: str, actions: tuple[int, ...], deletions: str, yes: bool) -> None:
    """Apply a proposal from the inbox, or write its document."""
    from mossbook.cli.garden.views import described

    if deletions == "purge" and not yes:
        _confirm_purge(operations.garden.preview_proposal(workspace(), proposal, actions or None))
    done = book().garden.accept(proposal, actions=actions or None, deletions=deletions)
    report(done, described(done))
    offer([] if yes else done.copies)


@garden_command.command("reject")
@click.argument("proposal")
@_actions_option
@store_options
def reject_command(proposal: str, actions: tuple[int, ...]) -> None:
    """Turn a proposal down. It is not proposed again."""
    book().garden.reject(proposal, actions=actions or None)
    say("Rejected. It will not be proposed again.")


@garden_command.command("conflicts")
@common_options
def conflicts_command() -> None:
    """List the memories that contradict each other."""
    from mossbook.cli.garden.views import show_conflicts

    conflicts = book().garden.conflicts()
    if not printed_json(conflicts):
        show_conflicts(conflicts)
    remark("\n`mossbook garden review` settles them." if conflicts else "There are no open conflicts.")
    if flags := sum(
        operations.garden.is_flag(action)
        for each in book().garden.inbox()
        for action in each.actions.values()
    ):
        remark(f"Suspected, and waiting for `mossbook garden review`: {counted(flags, 'contradiction')}.")


@garden_command.command("settle")
@id_argument("one")
@id_argument("other")
@click.option("--keep", required=True, metavar="ID|both", help="The one to keep; the other is archived.")
@click.option("--reason", type=TEXT, help="Why, for the history.")
@common_options
def settle_command(one: str, other: str, keep: str, reason: str | None) -> None:
    """End the conflict between two memories."""
    change = book().garden.settle(one, other, keep=keep, reason=reason)
    report(change, f"Settled. `mossbook undo {change.id}` reopens the conflict.")


@garden_command.command("health")
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(0, 50),
    default=5,
    show_default=True,
    help="The most concerns of each kind.",
)
@common_options
def health_command(limit: int) -> None:
    """Report what needs attention."""
    from mossbook.cli.garden.views import show_health

    health = book().garden.health()
    if not printed_json(health):
        ids = (each for concern in health.concerns for each in concern.ids[:2])
        named = operations.garden.memories_named(workspace(), ids)
        show_health(health, {key: each.summary for key, each in named.items()}, limit)
        if any(each.remedy for each in health.concerns):
            remark("\n`mossbook garden plan` with repair, consolidation or cleanup shows the remedies.")
    remark(*health.notices, None if health.counts else "Nothing needs attention.")


@garden_command.command("tags")
@common_options
def tags_command() -> None:
    """List the tags in use, the commonest first."""
    tags = book().garden.tags()
    if not printed_json(tags) and tags:
        table(["tag", "memories"], ([tag, f"{count:,}"] for tag, count in tags.items()), wrap=(0,))
    remark(None if tags else "No memory has a tag yet.")


@garden_command.command("run")
@common_options
def run_command() -> None:
    """Apply what needs no judgement, and file the rest in the inbox.

    It asks nothing, so it suits a scheduler.
    """
    with progress_bar("Judging") as progress:
        done = book().garden.run(progress=progress)
    lines = list(done.applied)
    for change in done.changes:
        changed = counted(len(change.memory_ids), "memory")
        lines.append(f"`mossbook undo {change.id}` takes back the change to {changed}.")
    if done.erased:
        lines.append(f"Erased {counted(done.erased, 'trace')}.")
    later = f" {done.held_back:,} more are left for a later week." if done.held_back else ""
    lines.append(f"Filed {counted(len(done.filed), 'proposal')}.{later}")
    if done.waiting:
        lines.append(f"`mossbook garden review` goes through the {done.waiting:,} waiting.")
    report(done, "\n".join(lines))
    remark(*done.notices)


COMMANDS = [garden_command]
