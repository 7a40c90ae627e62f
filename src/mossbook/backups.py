"""Backing a store up and restoring it, while other programs go on using it."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from mossbook.access import tokens, users
from mossbook.core.errors import InvalidInput, StoreError
from mossbook.core.files import private_folder
from mossbook.core.plain import Plain
from mossbook.core.records import RecordKind
from mossbook.core.space import is_erased
from mossbook.doctor import reindex_if_outdated
from mossbook.journal.edit import begin
from mossbook.journal.purge import erase
from mossbook.store.backups import copy_store, file_of, is_damaged, replace_store
from mossbook.store.checks import DAMAGED, Damaged
from mossbook.store.protocol import Reader
from mossbook.store.temp_files import scratch
from mossbook.workspace.settings import Settings
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, open_workspace


@dataclass(frozen=True, slots=True)
class RestoredBackup(Plain):
    kept: str  # a copy of the store as it was just before
    purged: int  # memories in the backup that were purged since, and so were left out


def back_up(settings: Settings, target: Path) -> None:
    store = file_of(settings.store)
    if not store.is_file():
        raise InvalidInput(f"There is no store at {store} to back up. Check --store.")
    if target.exists():
        raise InvalidInput(f"{target} exists already. Name a new file.")
    if not target.absolute().parent.is_dir():
        raise InvalidInput(f"There is no folder {target.parent}. Make it, or name another.")
    if is_damaged(str(store), settings.lock_timeout):
        raise StoreError(f"No backup was made: the store {store} {DAMAGED} `mossbook export` still works.")
    copy_store(store, target)


def restore(settings: Settings, backup: Path) -> RestoredBackup:
    store = file_of(settings.store)
    if not backup.exists():
        raise InvalidInput(f"There is no file {backup}. Check the path.")
    if not backup.is_file() or backup.resolve() == store:
        raise InvalidInput(f"{backup} is not a backup. Name a file that `mossbook backup` wrote.")
    # The backup is upgraded and edited in a copy, and so is never changed.
    private_folder(store.parent)
    refusal = StoreError(f"{backup} is damaged, so nothing was restored. Try an earlier backup.")
    with scratch(str(store), beside=True) as folder:
        staged, purged = folder / store.name, list[int]()
        try:
            copy_store(backup, staged)
        except Damaged:
            raise refusal from None
        if is_damaged(str(staged), settings.lock_timeout):
            raise refusal
        with closing(open_workspace(replace(settings, store=str(staged)))) as workspace:
            reindex_if_outdated(workspace)

            def adjust(live: Reader) -> None:
                purged.append(_keep_withdrawals(live, workspace))

            kept = replace_store(store, staged, settings.lock_timeout, adjust)
    return RestoredBackup(str(kept), sum(purged))


def _keep_withdrawals(live: Reader, staged: Workspace) -> int:
    """What was purged or erased stays so, and a revoked token stays revoked."""
    known = {space.id: space for space in live.spaces()}
    tombstones = live.tombstones(list(known))
    with staged.store.writing() as writer:
        ids = list(writer.current([each.id for each in tombstones]))
        if ids:
            edit = begin(staged, writer, Spaces(writer.spaces(), None, staged.home), "purge")
            erase(edit, ids)
            edit.commit()
        for space in writer.spaces():
            if (now := known.get(space.id)) and is_erased(now) and not is_erased(space):
                edit = begin(staged, writer, Spaces(writer.spaces(), None, staged.home), "purge")
                users.vacate(edit, space, now.owner or "")
                edit.commit()
        spaces = Spaces(writer.spaces(), None, staged.home)
        tokens.carry_over(live, writer, spaces)
        for tombstone in tombstones:
            # Its space may be younger than the backup, and a tombstone outside any would not be seen again.
            space = replace(known[tombstone.space_id], merged_into=None)
            space = spaces.counterpart(space) or spaces.admit(writer, space)
            writer.put_tombstone(replace(tombstone, space_id=space.id))
            if not live.record(list(known), RecordKind.PIECE, tombstone.id):
                writer.delete_record(spaces.reachable, RecordKind.PIECE, tombstone.id)
    return len(ids)
