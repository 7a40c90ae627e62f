"""The owner's token. It is derived from a private file, so any of their processes can print the link."""

import hmac
import os
import secrets
from pathlib import Path

from mossbook.core.errors import StoreError
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest
from mossbook.workspace.settings import Settings

OWNER_PREFIX = "mbo_"

_FILE = "web.key"
_KEY_BYTES = 32


def owner_token(settings: Settings) -> str:
    """Each store has its own, so that a link never signs in to another store that holds the port."""
    key = _machine_key(Path(settings.state_folder).expanduser() / _FILE)
    return OWNER_PREFIX + signed(key, _place(settings.store))


def store_tag(settings: Settings) -> str:
    """Tells stores apart. It is no secret, so a URL's password has no part in it."""
    place = _place(settings.store)
    return digest(place.rpartition("@")[2].partition("?")[0] if "://" in place else place)[:8]


def sign_in_link(settings: Settings) -> str:
    return f"{settings.base_url}/sign-in?token={owner_token(settings)}"


def proof(settings: Settings, challenge: str) -> str:
    return signed(owner_token(settings), f"proof {challenge}")


def signed(key: str, purpose: str) -> str:
    return hmac.new(_bytes(key), _bytes(purpose), "sha256").hexdigest()[:40]


def same(one: str, other: str) -> bool:
    return hmac.compare_digest(_bytes(one), _bytes(other))


def _place(store: str) -> str:
    return store if "://" in store else os.path.normcase(Path(store).expanduser().resolve())


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _machine_key(path: Path) -> str:
    """Read on every use, so that deleting the file signs every browser out at once."""
    try:
        if not path.exists():
            _create(path)
        key = path.read_bytes().strip()
    except OSError as error:
        raise StoreError(
            f"Cannot keep the sign-in key in {path}: {error.strerror}. Change the setting `state_folder`."
        ) from None
    if len(key) < 2 * _KEY_BYTES:
        raise StoreError(f"The sign-in key in {path} is damaged. Delete that file, and sign in again.")
    return key.hex()


def _create(path: Path) -> None:
    """Of several processes that start together, the first wins, and none sees half a key."""
    draft = private_folder(path.parent) / f".{_FILE}.{secrets.token_hex(6)}"
    write_atomically(draft, secrets.token_hex(_KEY_BYTES).encode())
    try:
        os.link(draft, path)
    except OSError:  # another process won, or the file system has no hard links
        if not path.exists():
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
