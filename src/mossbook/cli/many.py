"""Choosing several memories for a command, and asking before they change."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from mossbook import operations
from mossbook.book import call
from mossbook.cli import shared
from mossbook.cli.output import remark, report
from mossbook.core.memory import Memory, protection
from mossbook.text.display import counted, one_line

if TYPE_CHECKING:
    from mossbook.operations.memories import Revised

_LISTED = 10

many_options = shared.options(
    shared.id_argument(nargs=-1),
    click.option(
        "--where",
        type=shared.TEXT,
        multiple=True,
        metavar="FILTER=VALUE",
        help="In place of ids, all that pass: tag=old, until=90d, space=* or query=WORDS. May be repeated.",
    ),
    click.option("--dry-run", is_flag=True, help="Count and list them, and change nothing."),
    click.option("--yes", "-y", is_flag=True, help="Do not ask, and do only what the options say."),
)


def is_single(ids: Sequence[str], where: Sequence[str], dry_run: bool) -> bool:
    return len(ids) == 1 and not where and not dry_run


def chosen(ids: Sequence[str], where: Sequence[str], **defaults: str) -> list[Memory]:
    if bool(ids) == bool(where):
        raise click.UsageError("Give one or more ids, or else --where FILTER=VALUE.")
    filters: dict[str, list[str]] = {}
    for each in where:
        name, _, value = each.partition("=")
        if not value.strip():
            raise click.UsageError(f"--where needs a filter and a value, as in tag=old, not {each!r}.")
        filters.setdefault("tags" if name == "tag" else name.replace("-", "_"), []).append(value)
    given: dict[str, Any] = {name: each if len(each) > 1 else each[0] for name, each in filters.items()}
    return call(shared.book(), operations.calls.choose, ids or defaults | given)


def preview(memories: Sequence[Memory], *, whole: bool) -> None:
    listed = memories if whole else memories[:_LISTED]
    remark(*(f"{each.id} ({each.space}): {one_line(each.summary, 80)}" for each in listed))
    remark(f"And {len(memories) - len(listed):,} more." if len(listed) < len(memories) else None)
    if protected := sum(bool(protection(each)) for each in memories):
        remark(f"Protected among them: {protected:,}.")


def revise(
    verb: str, memories: Sequence[Memory], act: Callable[[bool], "Revised"], *, dry_run: bool, ask: bool
) -> None:
    """`act` takes whether it is a dry run."""
    done = act(True)
    if dry_run or (ask and done.changed):
        preview(done.memories, whole=dry_run)
    if dry_run:
        report(done.memories, f"Would {verb} {counted(done.changed, 'memory')}.")
        return
    if ask and done.changed:
        shared.confirm(f"{verb.capitalize()} {counted(done.changed, 'memory')}?")
    done = act(False)
    remark(*done.notices)
    undo = f" `mossbook undo {done.change.id}` reverses it." if done.change else ""
    report(done.memories, f"Changed {done.changed:,} of {counted(len(memories), 'memory')}.{undo}")
