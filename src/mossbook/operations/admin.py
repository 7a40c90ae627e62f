"""Looking after a store: backups, the check-up, access tokens, exports and background work."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TextIO

from mossbook import doctor
from mossbook.access.tokens import AccessToken, authenticate
from mossbook.access.tokens import create as create_token
from mossbook.access.tokens import listed as list_tokens
from mossbook.access.tokens import revoke as revoke_token
from mossbook.access.users import as_user, erase_user, require_whole_store
from mossbook.backups import RestoredBackup, back_up, restore
from mossbook.bank import open_indexes
from mossbook.core.clock import Progress
from mossbook.core.errors import ModelError, MossbookError, StoreError
from mossbook.core.records import WHOLE_STORE, Finding, RecordKind
from mossbook.core.space import Membership
from mossbook.events.control import is_paused
from mossbook.exchange.native import export
from mossbook.exchange.report import ImportReport, awaits_embedding, embed_imported
from mossbook.operations.workspaces import open_full_workspace
from mossbook.recall import code
from mossbook.recall.embeddings import embed_backlog
from mossbook.store.backups import copy_findings, file_of
from mossbook.store.checks import Damaged
from mossbook.store.temp_files import scratch
from mossbook.text import values
from mossbook.workspace.models import Models
from mossbook.workspace.settings import Settings
from mossbook.workspace.spaces import EVERY_SPACE
from mossbook.workspace.workspace import Workspace

__all__ = [
    "AccessToken",
    "Exported",
    "ImportReport",
    "RestoredBackup",
    "as_user",
    "authenticate",
    "awaits_embedding",
    "back_up",
    "check_absent_store",
    "check_bank_store",
    "check_store",
    "create_token",
    "embed_imported",
    "erase_user",
    "export_readable",
    "keep_in_sync",
    "keep_up",
    "list_tokens",
    "membership",
    "require_restorable",
    "require_whole_store",
    "restore",
    "revoke_token",
]

_NOTING_SECONDS = 5.0
_EMBEDDING_SECONDS = 120.0  # in one round, so that a long import holds up neither the backup nor the bank

Opener = Callable[[], Workspace]  # for operations that have something to do when a store does not open


class Exported(NamedTuple):
    memories: int | None  # None when some could not be read
    losses: list[str]  # lines that say how many were written, and what was not


def require_restorable(settings: Settings) -> None:
    """Refuse a store that is not a file."""
    file_of(settings.store)


def export_readable(
    settings: Settings, opener: Opener, file: TextIO, only: Iterable[str], progress: Progress | None
) -> Exported:
    """All that can be read, even from a store that is too damaged to open."""
    spaces = values.labels(only, "only")
    try:
        write = partial(export.export, opener())
    except Damaged:
        write = partial(export.export_damaged, settings)
    try:
        return Exported(write(file, spaces, progress), [])
    except export.Incomplete as error:
        return Exported(None, str(error).splitlines())


def check_store(
    settings: Settings, opener: Opener, *, repair: bool, progress: Progress | None
) -> list[Finding]:
    """A store that does not open is a finding too."""
    salvage: list[Finding] = []
    try:
        salvage = doctor.salvage_if_damaged(settings) if repair else []
        workspace = opener()
        findings = [*salvage, *(doctor.repair(workspace, progress) if repair else doctor.examine(workspace))]
        with suppress(StoreError):  # the findings say so
            findings.append(Finding("space", True, workspace.spaces().current_name))
        return findings
    except MossbookError as error:
        copies = copy_findings(settings.store, settings.backups) if isinstance(error, Damaged) else []
        return [*salvage, Finding("store", False, str(error)), *copies]


def check_absent_store(settings: Settings) -> list[Finding]:
    """A check-up makes no store: a mistyped setting would then pass for a sound one."""
    with (
        scratch(settings.store) as folder,
        closing(_open_to_check(replace(settings, store=str(folder / "none.db")))) as empty,
    ):
        return [
            Finding("store", True, f"none yet at {settings.store}; the first write makes it"),
            *copy_findings(settings.store, settings.backups),
            *(each for each in doctor.examine(empty) if each.subject == "model"),
            Finding("space", True, empty.spaces().current_name),
        ]


def check_bank_store(settings: Settings, *, repair: bool) -> list[Finding]:
    """On a member's machine: the model, which their bank needs, and whatever is wrong."""
    try:
        with closing(_open_to_check(settings)) as bank:
            findings = doctor.repair(bank) if repair else doctor.examine(bank)
    except MossbookError as error:
        return [Finding("bank", False, str(error))]
    return [each for each in findings if each.subject == "model" or not each.ok]


def _open_to_check(settings: Settings) -> Workspace:
    return open_full_workspace(settings, models=Models(settings, may_download=False))


def membership(workspace: Workspace) -> Membership:
    spaces, is_confined = workspace.spaces(), bool(workspace.grant and workspace.grant.spaces)
    return Membership(
        principal=workspace.principal,
        role=workspace.grant.role if workspace.grant else "admin",
        spaces=[each.name for each in spaces.roots() if not each.owner] if is_confined else [EVERY_SPACE],
        space=spaces.current_name,
        covered=not is_confined or spaces.current is not None,
        paused=is_paused(workspace),
        keeps_anchors=True,
    )


def keep_in_sync(workspace: Workspace) -> None:
    """Only those who sync pay for loading it."""
    with workspace.store.reading() as reader:
        has_synced = reader.has_records([WHOLE_STORE], RecordKind.SYNC)
    if has_synced or workspace.settings.sync_folder:
        from mossbook.operations import sync

        sync.keep_up(workspace)


def keep_up(workspace: Workspace, *, tends: bool) -> None:
    """Sync, download the models, embed what was stored without them, and tidy up when that is due."""
    from mossbook.garden.compare.pairs import resume_download
    from mossbook.garden.run import tend_if_due  # the planners are many, and only a server needs them

    if tends:
        keep_in_sync(workspace)
    code.catch_up(workspace, _NOTING_SECONDS)  # early, since a model may be out of reach
    failure = None
    try:
        if not workspace.models.keywords_only:
            workspace.models.embedder(download=True)
            embed_backlog(workspace, seconds=_EMBEDDING_SECONDS)
        workspace.models.reranker(download=True)
        open_indexes.keep_up(workspace, seconds=math.inf)
    except ModelError as error:  # which must not cost the day's backup
        failure = error
    if tends:
        tend_if_due(workspace)
        resume_download(workspace)
    if failure:
        raise failure
