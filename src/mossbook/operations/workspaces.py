"""Opening a workspace, and what a front end asks before it acts on one."""

import logging
from dataclasses import replace
from pathlib import Path

from mossbook.bank.open_indexes import SectionIndexes
from mossbook.core.clock import Clock
from mossbook.doctor import reindex_if_outdated
from mossbook.store.location import store_path
from mossbook.workspace.carriers import carried_store
from mossbook.workspace.models import Models
from mossbook.workspace.settings import Settings
from mossbook.workspace.workspace import Workspace, open_workspace


def open_full_workspace(
    settings: Settings,
    *,
    models: Models | None = None,
    folder: Path | None = None,
    clock: Clock | None = None,
    origin: str = "person",
) -> Workspace:
    """A workspace that is ready for every feature: upgraded, indexed, and with its bank."""
    workspace = open_workspace(settings, models=models, folder=folder, clock=clock, origin=origin)
    reindex_if_outdated(workspace)
    if warning := carried_store(settings.store, settings.sync_folder):
        logging.getLogger("mossbook").warning(warning)
    return replace(workspace, bank_indexes=SectionIndexes())


def is_missing(location: str) -> bool:
    """Whether opening this store would make a new file."""
    return "://" not in location and not store_path(location).exists()


def ids_starting(workspace: Workspace, prefix: str, most: int) -> list[str]:
    """Of memories or of changes, as the prefix says."""
    with workspace.reading() as (reader, spaces):
        return reader.ids_starting(spaces.in_scope, prefix, most)
