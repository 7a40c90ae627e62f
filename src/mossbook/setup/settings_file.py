"""Writing to Mossbook's own settings file."""

from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.core.files import private_folder, write_atomically
from mossbook.setup.host_file import HostFile, read_bytes
from mossbook.workspace.settings import checked_settings, settings_in, settings_path


def saved_settings() -> dict[str, Any]:
    """What the file itself says, without variables or defaults."""
    return settings_in(settings_path())


def save_settings(**given: str | bool | float | None) -> None:
    """Check settings and write them at once, keeping the file's comments and layout. None deletes one."""
    checked, saved = checked_settings(given, "the arguments"), saved_settings()
    changed = [name for name in given if saved.get(name) != checked.get(name)]
    path = settings_path()
    document = HostFile(path, read_bytes(path), is_toml=True)
    for name in changed:
        spelled = next((key for key in document.get(()) if key.lower().replace("-", "_") == name), name)
        if name in checked:
            document.put((spelled,), checked[name])
        else:
            document.delete((spelled,))
    try:
        if "token" in checked and path.is_file():
            path.chmod(0o600)
        if changed:
            private_folder(path.parent)
            write_atomically(path, document.content)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}. Check its permissions.") from error
