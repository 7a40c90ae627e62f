"""The check-up."""

import sys
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from mossbook.cli import shared
from mossbook.cli.output import printed_json, progress_bar, table
from mossbook.core.errors import MossbookError, StoreError
from mossbook.core.records import Finding
from mossbook.store.checks import Damaged

if TYPE_CHECKING:
    from mossbook.workspace.settings import Settings


@click.command("doctor")
@click.option(
    "--repair",
    is_flag=True,
    help="Salvage a damaged store, rebuild the indexes, fetch the model, and finish embedding and purging.",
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
    from mossbook.workspace.settings import load_any_settings, settings_path

    try:
        settings = load_any_settings(shared.chosen())
    except MossbookError as error:
        return [Finding("settings", False, str(error), "Mend that, and run this again.")]
    path = settings_path()
    findings = [Finding("settings", True, str(path) if path.exists() else f"defaults; {path} does not exist")]
    findings += _of_server(settings, repair) if settings.server else _of_store(settings, repair)
    usual = None if shared.chosen()["store"] else settings  # no host need use a store that is named just now
    return findings + checks.findings(usual) + log.findings(settings)


def _of_store(settings: "Settings", repair: bool) -> list[Finding]:
    from mossbook.doctor import salvage_if_damaged
    from mossbook.store.copying import copy_findings

    salvage: list[Finding] = []
    try:
        if not repair and not shared.chosen()["store"] and shared.is_missing(settings.store):
            return _of_no_store(settings)
        salvage = salvage_if_damaged(settings) if repair else []
        shared.workspace(patient=False)
        with progress_bar("Embedding") as progress:
            findings = [*salvage, *shared.book().doctor(repair=repair, progress=progress)]
        with suppress(StoreError):  # the findings say so
            findings.append(Finding("space", True, shared.book().space))
        return findings
    except MossbookError as error:
        copies = copy_findings(settings.store, settings.backups) if isinstance(error, Damaged) else []
        return [*salvage, Finding("store", False, str(error)), *copies]


def _of_no_store(settings: "Settings") -> list[Finding]:
    """A check-up makes none: a mistyped setting would then pass for a sound store."""
    from mossbook import doctor
    from mossbook.store.copying import copy_findings
    from mossbook.store.leftovers import scratch

    with (
        scratch(settings.store) as folder,
        closing(shared.open_for(replace(settings, store=str(folder / "none.db")), patient=False)) as empty,
    ):
        return [
            Finding("store", True, f"none yet at {settings.store}; the first write makes it"),
            *copy_findings(settings.store, settings.backups),
            *(each for each in doctor.examine(empty) if each.subject == "model"),
            Finding("space", True, empty.spaces().current_name),
        ]


def _of_server(settings: "Settings", repair: bool) -> list[Finding]:
    """This machine still needs the model, for the bank."""
    from mossbook import doctor
    from mossbook.hosts.team import checks
    from mossbook.hosts.team.checkout import bank_settings

    try:
        with closing(shared.open_for(bank_settings(settings), patient=False)) as bank:
            local = doctor.repair(bank) if repair else doctor.examine(bank)
    except MossbookError as error:
        local = [Finding("bank", False, str(error))]
    return checks.findings(settings) + [each for each in local if each.subject == "model" or not each.ok]
