"""Folders that are slow to fill, and so are kept from run to run."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path


def kept(parent: Path, label: str, recipe: object, fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` made for this recipe. One that was left unfinished is made again."""
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:12]
    folder = parent / f"{label}-{digest}"
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill(folder)
        (folder / "complete").touch()
    return folder
