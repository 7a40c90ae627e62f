"""The automatic backups: one a day, beside the store."""

import re
import shutil
import time
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

import apsw

from mossbook.core.errors import StoreError
from mossbook.store import leftovers
from mossbook.store.checks import DAMAGED, Damaged
from mossbook.store.sqlite import checks, files
from mossbook.store.sqlite.connections import borrowed, read_only
from mossbook.store.sqlite.migrations import copy_of

MOST_BYTES = 2_000_000_000  # of all together

_ABANDONED_SECONDS = 3600


def listed(path: Path) -> list[Path]:
    """Newest first."""
    found = files.copies(path, files.AUTOMATIC)
    return [each for each in reversed(found) if re.search(r"-\d{4}-\d\d-\d\d$", each.name)]


def named(path: Path, day: date) -> Path:
    return path.with_name(f"{path.name}.{files.AUTOMATIC}-{day}")


def obstacle(path: Path) -> str | None:
    size = path.stat().st_size
    if size > MOST_BYTES:
        return f"the store is over {MOST_BYTES / 1e9:.0f} GB"
    return "the disk is nearly full" if shutil.disk_usage(path.parent).free < 3 * size else None


def take(path: Path, day: date, keep: int) -> None:
    """An empty or damaged store never pushes a good backup out."""
    target = named(path, day)
    try:
        with borrowed(path) as db:
            if not db.execute(
                "SELECT 1 FROM changes UNION ALL SELECT 1 FROM records WHERE kind != 'garden' LIMIT 1"
            ).get:
                return
        if why := obstacle(path):
            raise StoreError(f"No automatic backup was made: {why}. Run `mossbook backup` to another disk.")
        copy_of(path, target, _require_sound)
        room, earlier = MOST_BYTES - target.stat().st_size, [each for each in listed(path) if each != target]
        for count, each in enumerate(earlier, 2):
            with suppress(FileNotFoundError):  # another process is at it too
                room -= each.stat().st_size
                if count > keep or room < 0:
                    leftovers.delete([each, *map(Path, files.side_files(each))])
        for each in files.copies(path, files.AUTOMATIC):
            with suppress(FileNotFoundError):
                if ".partial" in each.suffix and time.time() - each.stat().st_mtime > _ABANDONED_SECONDS:
                    each.unlink()
    except (apsw.CorruptError, UnicodeDecodeError) as error:
        raise Damaged(f"No automatic backup was made: the store {path} {DAMAGED}") from error
    except (apsw.Error, OSError) as error:
        raise StoreError(f"No automatic backup was made of {path}: {error}. Check its disk.") from error


def _require_sound(copy: Path) -> None:
    with closing(read_only(copy)) as db:
        if checks.damage(db):
            raise apsw.CorruptError
