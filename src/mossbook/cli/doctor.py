"""The check-up."""

import sys

import click

from mossbook.cli import shared
from mossbook.cli.output import printed_json, progress_bar, table
from mossbook.core.errors import MossbookError
from mossbook.core.records import Finding


@click.command("doctor")
@click.option(
    "--repair", is_flag=True, help="Rebuild the indexes, fetch the model, and finish embedding and purging."
)
@shared.common_options
def doctor_command(repair: bool) -> None:
    """Check the settings, store, indexes, model, hosts and hooks.

    Each command that `mossbook setup` registered with a host is started.
    The exit status is 1 when something is wrong.
    """
    findings = _findings(repair)
    if not printed_json(findings):
        rows = (
            [each.subject, "ok" if each.ok else "WRONG", "\n".join(filter(None, [each.detail, each.remedy]))]
            for each in findings
        )
        table(["", "", ""], rows)
    sys.exit(0 if all(each.ok for each in findings) else 1)


def _findings(repair: bool) -> list[Finding]:
    from mossbook.hosts.hooks import log
    from mossbook.hosts.setup import checks
    from mossbook.workspace.settings import settings_path

    try:
        settings = shared.settings()
    except MossbookError as error:
        return [Finding("settings", False, str(error), "Mend that, and run this again.")]
    path = settings_path()
    findings = [Finding("settings", True, str(path) if path.exists() else f"defaults; {path} does not exist")]
    try:
        shared.workspace(patient=False)
        with progress_bar("Embedding") as progress:
            findings += shared.book().doctor(repair=repair, progress=progress)
        findings.append(Finding("space", True, shared.book().space))
    except MossbookError as error:
        findings.append(Finding("store", False, str(error)))
    return findings + checks.findings() + log.findings(settings)
