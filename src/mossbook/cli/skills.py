"""`mossbook knowledge skill`."""

import click

from mossbook.cli.output import printed_json, remark, report, table
from mossbook.cli.shared import TEXT, book, common_options, text_or_stdin
from mossbook.core.errors import shown
from mossbook.text.display import one_line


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
