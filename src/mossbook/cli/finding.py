"""Commands that find and show memories."""

import json
from typing import TYPE_CHECKING, Any

import click

from mossbook.cli import shared
from mossbook.cli.output import local, printed_json, remark, say, table
from mossbook.cli.shared import TEXT, book, common_options, filter_options, given, id_argument, text_or_stdin
from mossbook.core.history import Version
from mossbook.core.memory import Link, Memory, citation, differences, protection
from mossbook.text.display import counted, link_text, one_line

if TYPE_CHECKING:
    from mossbook.recall.results import Hit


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
    """Search by meaning and keywords."""
    from mossbook.recall.filters import FILTERS
    from mossbook.recall.verdict import verdict

    text = text_or_stdin(query, "query")
    hits = book().recall(text, limit, **given(options))
    filters = {name: value for name, value in given(options).items() if name in FILTERS}
    remark(verdict(shared.workspace(), text, filters, hits), None if hits else _where())
    if not printed_json(hits) and hits:
        print_hits(hits, explain=explain)


def print_hits(hits: list["Hit"], *, explain: bool = False) -> None:
    def row(hit: "Hit") -> list[str]:
        shares = sorted(hit.why.items(), key=lambda share: -abs(share[1]))
        why = f"\nscore {hit.score:.2f} = " + (
            ", ".join(f"{name} {share:+.2f}" for name, share in shares) or "0"
        )
        return [
            *_columns(hit.memory),
            "strong" if hit.strong else "weak",
            one_line(hit.memory.summary) + why * explain,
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
    context = book().context(
        text_or_stdin(prompt, "prompt"), budget, with_prompt, limit=limit, **given(filters)
    )
    if printed_json(context):
        return
    if context.text:
        say(context.text)
    if context.omitted:
        remark(f"Left out: {counted(len(context.omitted), 'strong match')}. `mossbook recall` lists them.")
    elif not context.ids:
        remark("Nothing relevant is stored.")


@click.command("list")
@click.option("--limit", "-n", default=20, show_default=True, help="The most memories to show.")
@click.option("--offset", default=0, help="How many to pass over.")
@filter_options
@common_options
def list_command(limit: int, offset: int, **filters: Any) -> None:
    """List memories, newest first."""
    memories = [hit.memory for hit in book().recall("", limit, offset=offset, **given(filters))]
    if not printed_json(memories) and memories:
        table(
            ["id", "date", "type", "summary"],
            ([*_columns(each), one_line(each.summary)] for each in memories),
        )
    total = book().count(**given(filters))
    if not memories:
        remark("No memories to list.", _where())
    elif offset + len(memories) < total:
        remark(f"{len(memories):,} of {total:,}. For the next, add --offset {offset + len(memories)}.")


@click.command("show")
@id_argument()
@click.option("--history", is_flag=True, help="Show every version, and what changed.")
@common_options
def show_command(id: str, history: bool) -> None:
    """Show a memory in full."""
    from mossbook.journal.reading import backlinks

    if history:
        versions = book().history(id)
        if not printed_json(versions):
            print_history(versions)
        return
    memory = book().get(id)
    if not printed_json(memory):
        table(["", ""], _facts(memory, backlinks(shared.workspace(), [memory.id])[memory.id]))
        say(f"\n{memory.content}")


def print_history(versions: list[Version]) -> None:
    def row(earlier: Version | None, version: Version) -> list[str]:
        names = differences(earlier, version) if earlier else ["content"]
        data = version.to_dict()
        lines = [
            f"{name}: {_spelled(data[name])}" for name in names if name != "summary" or "content" not in names
        ]
        lines += [f"reason: {one_line(version.reason)}"] if version.reason else []
        return [str(version.version), local(version.updated_at), version.change_id or "", "\n".join(lines)]

    table(["version", "when", "change", "what"], map(row, [None, *versions], versions))


def _columns(memory: Memory) -> list[str]:
    marks = [memory.type, memory.status, memory.epistemic, *["disputed"] * bool(memory.disputed_by)]
    return [
        memory.id,
        local(memory.occurred_at)[:10],
        ", ".join(each for each in marks if each not in ("active", "working", "established")),
    ]


def _facts(memory: Memory, backlinks: list[Link]) -> list[tuple[str, str]]:
    facts = {
        "id": f"{memory.id}, version {memory.version}, in {memory.space}",
        "kind": f"{memory.type} ({memory.category}), {memory.epistemic}, {memory.stability}",
        "status": memory.status + (f", superseded by {memory.superseded_by}" if memory.superseded_by else ""),
        "importance": f"{memory.importance:g}, confidence {memory.confidence:g}",
        "disputed by": ", ".join(memory.disputed_by),
        "protected": protection(memory),
        "summary": memory.summary if memory.summary != memory.content.strip() else None,
        "tags": ", ".join(memory.tags),
        "surfaces when": "; ".join(memory.surface_tags),
        "links to": "\n".join(map(link_text, memory.related)),
        "linked from": "\n".join(map(link_text, backlinks)),
        "from": ", ".join(filter(None, [memory.origin, memory.author, memory.source, memory.session])),
        "notes": memory.context_notes,
        "extra": _spelled(memory.extra) if memory.extra else None,
        "happened": f"{local(memory.occurred_at)}; last changed {local(memory.updated_at)}",
        "expires": local(memory.expires) if memory.expires else None,
        "usage": f"retrieved {memory.retrieved_count}, read {memory.access_count}, "
        f"relevant {memory.relevant_count}",
        "cite as": citation(memory.id, shared.workspace().settings.base_url),
    }
    return [(name, value) for name, value in facts.items() if value]


def _spelled(value: object) -> str:
    return one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 400)


def _where() -> str:
    """An empty answer says where it looked, in case that was the mistake."""
    held = counted(book().count(), "memory")
    return (
        f"The space {book().space} of {shared.workspace().store.location} has {held}, global ones included."
    )
