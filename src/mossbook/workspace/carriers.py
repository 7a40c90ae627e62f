"""Telling whether a store lies where a program copies files between machines, which would damage it."""

from pathlib import Path

from mossbook.store.location import store_path

_MARKERS = {".stfolder": "Syncthing", ".dropbox.cache": "Dropbox", ".nextcloudsync.log": "Nextcloud"}
_FOLDERS = {
    **dict.fromkeys(("Mobile Documents", "iCloudDrive", "iCloud Drive"), "iCloud"),
    **dict.fromkeys(("Google Drive", "My Drive"), "Google Drive"),
    **{name: name for name in ("Dropbox", "OneDrive", "Nextcloud")},
    "CloudStorage": "a cloud drive",
}


def carried_store(location: str, sync_folder: str = "") -> str | None:
    """A warning, if it does."""
    if "://" in location:
        return None
    try:
        path, ours = store_path(location), Path(sync_folder).expanduser().resolve() if sync_folder else None
        found = ((each, "your sync" if each == ours else _carrier(each)) for each in path.parents)
        folder, carrier = next((each for each in found if each[1]), (None, None))
    except (OSError, RuntimeError, ValueError):
        return None
    return carrier and (
        f"The store {path} is inside {folder}, which {carrier} copies between machines. That can damage it "
        "and lose writes. Move it out, and share it with `mossbook sync FOLDER` instead (docs/sync.md)."
    )


def _carrier(folder: Path) -> str | None:
    name = folder.name.partition(" - ")[0].partition(" (")[0]  # OneDrive - Acme, Dropbox (Personal)
    if (folder / ".dropbox").is_file():  # the folder of that name holds only its settings
        return "Dropbox"
    return _FOLDERS.get(name) or next(
        (each for marker, each in _MARKERS.items() if (folder / marker).exists()), None
    )
