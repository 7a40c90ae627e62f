"""Commands that store, find, show, change and remove memories."""

import json
import os
import sys
from typing import TYPE_CHECKING, Any

import click

from mossbook import operations
from mossbook.book import call
from mossbook.cli import many, shared
from mossbook.cli.output import local, printed_json, remark, report, say, table
from mossbook.cli.purge import find_command, purge_command
from mossbook.cli.shared import (
    TEXT,
    book,
    common_options,
    field_options,
    filter_options,
    given,
    id_argument,
    text_or_stdin,
)
from mossbook.core.clock import system_clock
from mossbook.core.errors import MossbookError
from mossbook.core.fields import FILTERS
from mossbook.core.files import decode
from mossbook.core.history import Version
from mossbook.core.memory import Memory, differences, held_until, is_live, protection
from mossbook.text.display import counted, link_text, one_line
from mossbook.text.fields import field_label, further_fields, spelled

if TYPE_CHECKING:
    from mossbook.operations.memories import Revised
    from mossbook.operations.search import Hit


@click.command("remember")
@click.argument("content", type=TEXT, nargs=-1)
@click.option(
    "--supersedes", multiple=True, metavar="ID", help="A memory that this replaces. May be repeated."
)
@field_options
@common_options
def remember_command(content: tuple[str, ...], **fields: Any) -> None:
    """Store a memory.

    Without CONTENT, or with -, the text is read from standard input.
    """
    stored = book().remember(text_or_stdin(content, "text"), **given(fields))
    memory = stored.memory
    lines = [f"{'Stored' if stored.created else 'Already stored as'} {memory.id} in {memory.space}."]
    lines += [f"Archived {link.id}." for link in memory.related if link.relation == "supersedes"]
    for each in stored.similar:
        is_likely = each.id in stored.may_replace
        lines.append(f"{'May replace' if is_likely else 'Close to'} {each.id}: {one_line(each.summary, 80)}")
        if is_likely:
            settle = f"garden settle {each.id} {memory.id} --keep {memory.id}"
            lines.append(f"  If so: mossbook {f'archive {each.id}' if shared.server() else settle}")
    report(stored, "\n".join(lines))


@click.command("edit")
@many.many_options
@click.option("--add-tag", "add_tags", type=TEXT, multiple=True, help="Add a tag. May be repeated.")
@click.option("--remove-tag", "remove_tags", type=TEXT, multiple=True, help="Remove a tag. May be repeated.")
@click.option("--content", type=TEXT, help="The new text, or - for standard input.")
@click.option(
    "--move-to", "space", type=TEXT, metavar="SPACE", help="Move it to another space, such as global."
)
@click.option("--reason", type=TEXT, help="Why, for the history.")
@click.option("--version", type=int, help="Refuse unless the memory is still at this version.")
@field_options
@common_options
def edit_command(
    id: tuple[str, ...],
    where: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    add_tags: tuple[str, ...],
    remove_tags: tuple[str, ...],
    reason: str | None,
    version: int | None,
    **fields: Any,
) -> None:
    """Change a memory, or many as one change, keeping their history.

    With no field given, the text opens in your editor. A list replaces the old one, and "" clears a field.
    """
    changes = {name: "" if value == ("",) else value for name, value in given(fields).items()}
    if many.is_single(id, where, dry_run) and not add_tags and not remove_tags:
        _edit_one(id[0], changes, reason, version)
        return
    if version is not None or not (changes or add_tags or remove_tags):
        raise click.UsageError("Say what to change, such as --add-tag or --move-to, and give no --version.")
    memories = many.chosen(id, where)

    def act(is_dry: bool) -> "Revised":
        return call(
            book(), operations.calls.update_all, memories, changes, add_tags, remove_tags, reason, is_dry
        )

    many.revise("change", memories, act, dry_run=dry_run, ask=bool(where) and not yes)


def _edit_one(id: str, changes: dict[str, Any], reason: str | None, version: int | None) -> None:
    if changes.get("content") == "-":
        changes["content"] = text_or_stdin(("-",), "text")
    in_editor = not changes
    if in_editor:
        opened = call(book(), operations.calls.peek, id)
        changes, version = {"content": _edited(opened)}, version or opened.version
    try:
        corrected = call(book(), operations.calls.update, id, changes, reason, version)
    except MossbookError:
        if in_editor and changes["content"].strip():
            remark(
                f"Your text is kept in {operations.memories.rescue(shared.location(), changes['content'])}."
            )
        raise
    remark(*corrected.notices)
    memory, changed = corrected.after, differences(corrected.before, corrected.after)
    done = f"Changed {', '.join(changed)} of {memory.id}; it is at version {memory.version}."
    report(memory, done if changed else "Nothing changed.")


def _edited(memory: Memory) -> str:
    if not (sys.stdin and sys.stdin.isatty()) and not {"EDITOR", "VISUAL"} & os.environ.keys():
        raise click.UsageError("Say what to change, such as --content TEXT.")
    with operations.memories.scratch_folder(shared.location()) as folder:  # swap files land there too
        file = folder / "memory.md"
        file.write_bytes(written := memory.content.encode())
        click.edit(filename=str(file))
        if (saved := file.read_bytes()) == written:
            return memory.content
    text = decode(saved, "The edited text").replace("\r\n", "\n")
    return text if memory.content.endswith("\n") else text.removesuffix("\n")  # editors add one


@click.command("archive")
@many.many_options
@click.option("--reason", type=TEXT, default="archived by hand", help="Why, for the history.")
@common_options
def archive_command(
    id: tuple[str, ...], where: tuple[str, ...], dry_run: bool, yes: bool, reason: str
) -> None:
    """Take memories out of use. They can be brought back."""
    if many.is_single(id, where, dry_run):
        memory = book().archive(id[0], reason)
        report(memory, f"Archived {memory.id}. `mossbook unarchive {memory.id}` brings it back.")
        return
    memories = many.chosen(id, where)

    def act(is_dry: bool) -> "Revised":
        return call(book(), operations.calls.archive_all, memories, reason, is_dry)

    many.revise("archive", memories, act, dry_run=dry_run, ask=bool(where) and not yes)


@click.command("unarchive")
@many.many_options
@common_options
def unarchive_command(id: tuple[str, ...], where: tuple[str, ...], dry_run: bool, yes: bool) -> None:
    """Bring memories back from the archive."""
    if many.is_single(id, where, dry_run):
        corrected = call(book(), operations.calls.unarchive, id[0])
        remark(*corrected.notices)
        report(corrected.after, f"{corrected.after.id} is active.")
        return
    memories = many.chosen(id, where, status="archived")

    def act(is_dry: bool) -> "Revised":
        return call(book(), operations.calls.unarchive_all, memories, is_dry)

    many.revise("unarchive", memories, act, dry_run=dry_run, ask=bool(where) and not yes)


@click.command("recall")
@click.argument("query", type=TEXT, nargs=-1)
@click.option("--limit", "-n", default=10, show_default=True, help="The most memories to show.")
@click.option("--explain", is_flag=True, help="Show each signal's share of the score.")
@click.option("--ranking", help="hybrid or classic.")
@click.option("--recency-weight", type=float, help="For the classic ranking. Default: 0.3.")
@click.option("--min-score", type=float, help="For the classic ranking. Default: 0.3.")
@filter_options
@common_options
def recall_command(query: tuple[str, ...], limit: int, explain: bool, **options: Any) -> None:
    """Search by meaning and keywords, or for a pasted id or citation."""
    text = text_or_stdin(query, "query")
    named, missing = ([], []) if given(options) else call(book(), operations.calls.named_in, text)
    remark(*missing)
    hits = book().recall(text, limit, **given(options))
    if ids := {each.id for each in named}:
        others = [each for each in hits if each.strong and each.memory.id not in ids]
        hits[:] = [*(operations.search.Hit(each, 0.0, True) for each in named), *others][:limit]
    filters = {name: value for name, value in given(options).items() if name in FILTERS}
    if not any(each.strong for each in hits):
        remark(call(book(), operations.calls.verdict, text, filters, [each.memory for each in hits[:1]]))
    remark(None if hits else call(book(), operations.calls.where))
    if not printed_json(hits) and hits:
        print_hits(hits, explain=explain)


def _summary(hit: "Hit") -> str:
    replaced = [f"Possibly replaced by {', '.join(hit.newer)}."] if hit.newer else []
    stale = [f"Stale: {one_line(each)}" for each in hit.stale]
    return "\n".join([one_line(hit.memory.summary), *replaced, *stale])


def print_hits(hits: list["Hit"], *, explain: bool = False) -> None:
    def row(hit: "Hit") -> list[str]:
        shares = sorted(hit.why.items(), key=lambda share: -abs(share[1]))
        why = f"\nscore {hit.score:.2f} = " + (
            ", ".join(f"{name} {share:+.2f}" for name, share in shares) or "0"
        )
        return [
            *_columns(hit.memory),
            "strong" if hit.strong else "weak",
            _summary(hit) + why * explain,
        ]

    table(["id", "date", "type", "match", "summary"], map(row, hits))


@click.command("context")
@click.argument("prompt", type=TEXT, nargs=-1)
@click.option("--budget", default=1500, show_default=True, help="The most tokens to spend.")
@click.option("--limit", "-n", default=10, show_default=True, help="The most memories to include.")
@click.option("--with-prompt", is_flag=True, help="Print the prompt after its context.")
@filter_options
@common_options
def context_command(
    prompt: tuple[str, ...], budget: int, limit: int, with_prompt: bool, **filters: Any
) -> None:
    """Print what an agent should know for a prompt."""
    text = text_or_stdin(prompt, "prompt")
    context = book().context(text, budget, with_prompt, limit=limit, **given(filters))
    if printed_json(context):
        return
    if context.text:
        say(context.text)
    if context.omitted:
        remark(f"Left out: {counted(len(context.omitted), 'strong match')}. `mossbook recall` lists them.")
    elif not context.ids:
        elsewhere = call(book(), operations.calls.passed_over, text)
        remark(f"{elsewhere} `mossbook show` prints one." if elsewhere else "Nothing relevant is stored.")


@click.command("list")
@click.option("--limit", "-n", default=20, show_default=True, help="The most memories to show.")
@click.option("--offset", default=0, help="How many to pass over.")
@filter_options
@common_options
def list_command(limit: int, offset: int, **filters: Any) -> None:
    """List memories, newest first."""
    hits = book().recall("", limit, offset=offset, **given(filters))
    memories = [hit.memory for hit in hits]
    if not printed_json(memories) and memories:
        table(
            ["id", "date", "type", "summary"],
            ([*_columns(hit.memory), _summary(hit)] for hit in hits),
        )
    total = book().count(**given(filters))
    if not memories:
        remark("No memories to list.", call(book(), operations.calls.where))
    elif offset + len(memories) < total:
        remark(f"{len(memories):,} of {total:,}. For the next, add --offset {offset + len(memories)}.")


@click.command("show")
@id_argument()
@click.option("--history", is_flag=True, help="Show every version, and what changed.")
@common_options
def show_command(id: str, history: bool) -> None:
    """Show a memory in full."""
    if history:
        versions = book().history(id)
        if not printed_json(versions):
            print_history(versions)
        return
    memory = book().get(id)
    if not printed_json(memory):
        table(["", ""], _facts(memory))
        say(f"\n{memory.content}")


def print_history(versions: list[Version]) -> None:
    def row(earlier: Version | None, version: Version) -> list[str]:
        names = differences(earlier, version) if earlier else ["content"]
        data = version.to_dict()
        lines = [
            f"{name}: {_on_one_line(data[name])}"
            for name in names
            if name != "summary" or "content" not in names
        ]
        lines += [f"reason: {one_line(version.reason)}"] if version.reason else []
        return [str(version.version), local(version.updated_at), version.change_id or "", "\n".join(lines)]

    table(["version", "when", "change", "what"], map(row, [None, *versions], versions))


def _columns(memory: Memory) -> list[str]:
    until = None if is_live(memory, system_clock().astimezone(shared.zone())) else held_until(memory)
    marks = [memory.type, memory.status, memory.epistemic, *["disputed"] * bool(memory.disputed_by)]
    return [
        memory.id,
        local(memory.occurred_at)[:10] + (f" to {local(until)[:10]}" if until else ""),
        ", ".join(each for each in marks if each not in ("active", "working", "established")),
    ]


def _facts(memory: Memory) -> list[tuple[str, str]]:
    told = call(book(), operations.calls.describe, memory.id)
    facts = {
        "id": f"{memory.id}, version {memory.version}, in {memory.space}",
        "kind": f"{memory.type} ({memory.category}), {memory.epistemic}, {memory.stability}",
        "status": memory.status + (f", superseded by {memory.superseded_by}" if memory.superseded_by else ""),
        "importance": f"{memory.importance:g}, confidence {memory.confidence:g}",
        "disputed by": ", ".join(memory.disputed_by),
        "possibly replaced by": "\n".join(f"{each.id}: {one_line(each.summary, 80)}" for each in told.newer),
        "stale": "\n".join(map(one_line, told.stale)),
        "protected": protection(memory),
        "summary": memory.summary if memory.summary != memory.content.strip() else None,
        "tags": ", ".join(memory.tags),
        "surfaces when": "; ".join(memory.surface_tags),
        "links to": "\n".join(map(link_text, memory.related)),
        "linked from": "\n".join(map(link_text, told.backlinks)),
        "from": ", ".join(filter(None, [memory.origin, memory.author, memory.source, memory.session])),
        "notes": memory.context_notes,
        "extra": _on_one_line(memory.extra) if memory.extra else None,
        **{field_label(name): spelled(value) for name, value in further_fields(memory).items()},
        "happened": f"{local(memory.occurred_at)}; last changed {local(memory.updated_at)}",
        "expires": local(memory.expires) if memory.expires else None,
        "usage": f"retrieved {memory.retrieved_count}, read {memory.access_count}, "
        f"relevant {memory.relevant_count}",
        "cite as": told.citation,
    }
    return [(name, value) for name, value in facts.items() if value]


def _on_one_line(value: object) -> str:
    return one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 400)


COMMANDS = [
    remember_command,
    recall_command,
    find_command,
    context_command,
    show_command,
    list_command,
    edit_command,
    archive_command,
    unarchive_command,
    purge_command,
]
