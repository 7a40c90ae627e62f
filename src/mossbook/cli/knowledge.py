"""`mossbook knowledge`: terms, their graph, the decision log and skills."""

import sys
from typing import TYPE_CHECKING, Any

import click

from mossbook import operations
from mossbook.cli.output import printed_json, remark, report, say, table
from mossbook.cli.shared import TEXT, book, common_options, given, id_argument, options, text_or_stdin
from mossbook.core.errors import shown
from mossbook.text.display import counted, one_line

if TYPE_CHECKING:
    from mossbook.operations.knowledge import Graph, GraphEdge


_provenance_options = options(
    click.option("--tag", "tags", type=TEXT, multiple=True, help="A label. May be repeated."),
    click.option("--author", type=TEXT, help="Who made the choice."),
)


@click.group("skill")
def skill_command() -> None:
    """Keep procedures and prompt templates."""


@skill_command.command("add")
@click.argument("name", type=TEXT)
@click.argument("text", type=TEXT, nargs=-1)
@click.option("--description", type=TEXT, help="What it does, and when to use it.")
@click.option("--verified", is_flag=True, help="It is known to work.")
@common_options
def add_command(name: str, text: tuple[str, ...], description: str | None, verified: bool) -> None:
    """Add a skill, or a new version of one. {{placeholders}} make it a template.

    Without TEXT, or with -, the text is read from standard input.
    """
    procedure = text_or_stdin(text, "text")
    skill = book().knowledge.add_skill(name, procedure, description=description, verified=verified)
    report(skill, f"{skill.name} is {skill.memory.id}, at version {skill.memory.version}.")


@skill_command.command("list")
@common_options
def list_command() -> None:
    """List the skills, verified ones first."""
    skills = book().knowledge.skills()
    if printed_json(skills):
        return
    rows = [
        (
            *(each.name, each.memory.id, "yes" if each.verified else "no"),
            *(str(each.successes), str(each.failures), one_line(each.description, 100)),
        )
        for each in skills
    ]
    if rows:
        table(("name", "id", "verified", "succeeded", "failed", "description"), rows)
    else:
        remark("No skills yet. Add one with `mossbook knowledge skill add`.")


@skill_command.command("verify")
@click.argument("name", type=TEXT)
@click.option("--revoke", is_flag=True, help="Take the mark away.")
@common_options
def verify_command(name: str, revoke: bool) -> None:
    """Mark a skill as known to work, until its text changes. It is then served as an MCP prompt."""
    skill = book().knowledge.verify_skill(name, not revoke)
    report(skill, f"{skill.name} is {'verified' if skill.verified else 'not verified'}.")


@skill_command.command("fill")
@click.argument("name", type=TEXT)
@click.argument("pairs", type=TEXT, nargs=-1, metavar="[PLACEHOLDER=VALUE]...")
@common_options
def fill_command(name: str, pairs: tuple[str, ...]) -> None:
    """Print a skill with its placeholders filled in."""
    if bare := [each for each in pairs if "=" not in each]:
        raise click.UsageError(f"Write {shown(bare[0])} as PLACEHOLDER=VALUE.")
    text = book().knowledge.fill_skill(name, dict(each.split("=", 1) for each in pairs))
    report({"text": text}, text)


@skill_command.command("record-outcome")
@click.argument("name", type=TEXT)
@click.argument("outcome", type=click.Choice(["success", "failure"], case_sensitive=False))
@click.option("--note", type=TEXT, help="What happened.")
@common_options
def record_outcome_command(name: str, outcome: str, note: str | None) -> None:
    """Record how one use of a skill went."""
    skill = book().knowledge.record_outcome(name, outcome == "success", note)
    report(skill, f"{skill.name}: {skill.successes:,} succeeded, {skill.failures:,} failed.")


@skill_command.command("export")
@click.argument("folder")
@click.option("--overwrite", is_flag=True, help="Also replace files that were written or edited by hand.")
@common_options
def export_command(folder: str, overwrite: bool) -> None:
    """Write each verified skill to FOLDER/NAME/SKILL.md."""
    files = book().knowledge.export_skills(folder, overwrite=overwrite)
    report(files, "\n".join(map(str, files)) or "No skill is verified, so nothing was written.")


@click.group("knowledge")
def knowledge_command() -> None:
    """Keep terms, decisions and skills."""


knowledge_command.add_command(skill_command)


@knowledge_command.command("define")
@click.argument("name", type=TEXT)
@click.argument("definition", type=TEXT, nargs=-1, required=True)
@click.option("--alias", "aliases", type=TEXT, multiple=True, help="Another name. May be repeated.")
@click.option("--rendering", type=TEXT, help="How it is always to be translated or written.")
@click.option("--rationale", "context_notes", type=TEXT, help="Why it is defined so.")
@click.option("--replace", is_flag=True, help="Change the definition on purpose, without a conflict.")
@_provenance_options
@common_options
def define_command(name: str, definition: tuple[str, ...], **more: Any) -> None:
    """Define a term.

    A different definition of a known term raises a conflict, and the first stands until that is settled.
    """
    term = book().knowledge.define(name, " ".join(definition), **given(more))
    done = "Stored a rival definition of" if term.memory.disputed_by else "Defined"
    report(term, f"{done} {term.name} as {term.memory.id}, version {term.memory.version}.")


@knowledge_command.command("term")
@click.argument("name", type=TEXT, nargs=-1, required=True)
@common_options
def term_command(name: tuple[str, ...]) -> None:
    """Look a term up by its name or an alias, in any letter case, with or without diacritics."""
    term = book().knowledge.term(" ".join(name))
    lines = [f"{label}: {value}" for label, value in operations.knowledge.particulars(term).items()]
    report(term, "\n".join(filter(None, [f"{term.name} ({term.memory.id})", term.definition, *lines])))


@knowledge_command.command("glossary")
@common_options
def glossary_command() -> None:
    """Print every term, as Markdown."""
    knowledge = book().knowledge
    terms = knowledge.terms()
    if not printed_json(terms):
        say(knowledge.glossary().rstrip("\n"))
        remark(None if terms else "No terms yet. Add one with `mossbook knowledge define`.")


@knowledge_command.command("relate")
@click.argument("source", type=TEXT)
@click.argument("target", type=TEXT)
@click.argument("relation", type=TEXT)
@click.option("--reason", type=TEXT, default="", help="Why they are related.")
@common_options
def relate_command(source: str, target: str, relation: str, reason: str) -> None:
    """Add an edge, such as `relate Karma Dharma part_of`. Either end may be a memory's id."""
    memory = book().knowledge.relate(source, target, relation, reason)
    report(memory, f"Related: {source} -{relation}-> {target}")


@knowledge_command.command("unrelate")
@click.argument("source", type=TEXT)
@click.argument("target", type=TEXT)
@click.argument("relation", type=TEXT, required=False)
@common_options
def unrelate_command(source: str, target: str, relation: str | None) -> None:
    """Remove the edges from SOURCE to TARGET, or only the one with this RELATION."""
    memory = book().knowledge.unrelate(source, target, relation)
    report(memory, f"Removed: {source} -{relation or ''}-> {target}")


@knowledge_command.command("neighbours")
@click.argument("of", type=TEXT, metavar="TERM")
@click.option("--depth", type=int, default=1, show_default=True, help="How many edges away.")
@click.option("--limit", type=int, default=50, show_default=True, help="The most neighbours.")
@common_options
def neighbours_command(of: str, depth: int, limit: int) -> None:
    """List what is tied to a term, or to the memory with this id."""
    graph = book().knowledge.neighbours(of, depth, limit=limit)
    if printed_json(graph):
        return
    labels = {node.id: node.label for node in graph.nodes}
    places = {node.id: place for place, node in enumerate(graph.nodes)}
    rows = [
        (
            max(edge.source, edge.target, key=places.__getitem__),
            f"{labels[edge.source]} -{edge.relation or 'related'}-> {labels[edge.target]}",
            one_line(edge.reason, 80),
        )
        for edge in graph.edges
    ]
    if rows:
        table(("id", "edge", "reason"), sorted(rows, key=lambda row: places[row[0]]), wrap=(1, 2))
    else:
        remark(f"Nothing is tied to {graph.nodes[0].label} yet.")
    remark("There are more than are shown." if graph.truncated else None)


@knowledge_command.command("paths")
@click.argument("start", type=TEXT)
@click.argument("end", type=TEXT)
@click.option("--limit", type=int, default=5, show_default=True, help="The most paths.")
@common_options
def paths_command(start: str, end: str, limit: int) -> None:
    """Show the shortest paths between two terms."""
    found = book().knowledge.paths(start, end, limit=limit)
    report(found, "\n".join(map(_drawn, found)) or f"No path joins {start} and {end}.")


def _drawn(path: "Graph") -> str:
    def arrow(edge: "GraphEdge", to: str) -> str:
        relation = edge.relation or "related"
        return f"-{relation}->" if edge.target == to else f"<-{relation}-"

    steps = [
        f"{arrow(edge, node.id)} {node.label}" for edge, node in zip(path.edges, path.nodes[1:], strict=True)
    ]
    return " ".join([path.nodes[0].label, *steps])


@knowledge_command.command("decide")
@click.argument("decision", type=TEXT, nargs=-1, required=True)
@click.option("--chapter", type=TEXT, help="The unit of work: a chapter, a sprint, a release.")
@click.option("--reasoning", type=TEXT, help="Why, and what was turned down.")
@click.option("--result", type=TEXT, help="How it turned out, if that is known.")
@click.option("--critical", is_flag=True, help="Keep it active for good.")
@click.option("--date", "occurred_at", metavar="DATE", help="When it was made. Default: now.")
@_provenance_options
@common_options
def decide_command(decision: tuple[str, ...], **more: Any) -> None:
    """Record a decision."""
    recorded = book().knowledge.decide(" ".join(decision), **given(more))
    report(recorded, f"Recorded {recorded.memory.id}.")


@knowledge_command.command("complete")
@id_argument()
@click.argument("result", type=TEXT, nargs=-1, required=True)
@common_options
def complete_command(id: str, result: tuple[str, ...]) -> None:
    """Say how a decision turned out."""
    decision = book().knowledge.complete(id, " ".join(result))
    report(decision, decision.line)


@knowledge_command.command("decisions")
@click.argument("theme", type=TEXT, nargs=-1)
@click.option("--chapter", type=TEXT, help="Only those of this chapter.")
@click.option("--limit", type=int, help="Only the last so many.")
@click.option("--lines", is_flag=True, help="Print log lines, which `read-log` reads.")
@common_options
def decisions_command(theme: tuple[str, ...], chapter: str | None, limit: int | None, lines: bool) -> None:
    """List decisions in time order, all of them or those on a THEME."""
    found = book().knowledge.decisions(" ".join(theme), chapter=chapter, limit=limit)
    if printed_json(found):
        return
    for each in found:
        say(each.line if lines else f"{each.memory.id}  {each.line}")
        if each.replaced_by and not lines:
            say(f"  replaced by {each.replaced_by.id}: {one_line(each.replaced_by.summary)}")
    remark(None if found else "No decisions found.")


@knowledge_command.command("read-log")
@click.argument("path")
@common_options
def read_log_command(path: str) -> None:
    """Store the decisions in a file, or with -, on standard input.

    Each line is [Date] [Chapter] [Decision] [Reasoning] [Result]. Reading a log again adds nothing.
    """
    read = book().knowledge.read_log(sys.stdin.buffer if path == "-" else path)
    done = f"Added {counted(read.added, 'decision')}; {read.completed:,} completed, {read.unchanged:,} known."
    report(read, done + (f" `mossbook undo {read.change.id}` takes that back." if read.change else ""))


@knowledge_command.command("owners")
@common_options
def owners_command() -> None:
    """Show who looks after each store."""
    _show_owners()


@knowledge_command.command("set-owner")
@click.argument("store")
@click.argument("owner", type=TEXT)
@common_options
def set_owner_command(store: str, owner: str) -> None:
    """Name who looks after a store. An OWNER of "" clears it.

    STORE is semantic (terms), episodic (decisions) or procedural (skills).
    """
    book().knowledge.set_owner(store, owner)
    _show_owners()


def _show_owners() -> None:
    owners = book().knowledge.owners()
    report(owners, "\n".join(f"{each}: {owner or 'no owner'}" for each, owner in owners.items()))


COMMANDS = [knowledge_command]
