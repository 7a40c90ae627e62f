"""Writing to Mossbook's own settings file."""

from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.core.files import private_folder, write_atomically
from mossbook.hosts.setup.documents import Document, read_bytes
from mossbook.workspace.settings import checked_settings, settings_in, settings_path


def saved_settings() -> dict[str, Any]:
    """What the file itself says, without variables or defaults."""
    return settings_in(settings_path())


def save_setting(name: str, value: str | bool | float) -> bool:
    """Check a setting and write it, keeping the file's comments and layout. False if it was so already."""
    ((name, checked),) = checked_settings({name: value}, "the arguments").items()
    if saved_settings().get(name) == checked:
        return False
    path = settings_path()
    document = Document(path, read_bytes(path), is_toml=True)
    spelled = next((key for key in document.get(()) if key.lower().replace("-", "_") == name), name)
    document.put((spelled,), checked)
    try:
        private_folder(path.parent)
        write_atomically(path, document.content)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}. Check its permissions.") from error
    return True
