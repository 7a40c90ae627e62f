"""From a location to a store."""

from pathlib import Path

from mossbook.core.errors import StoreError
from mossbook.store.protocol import Store
from mossbook.store.sqlite.store import SqliteStore


def open_store(location: str, *, lock_timeout: float, migrate: bool = True) -> Store:
    """Open a store. With `migrate`, one that is missing is created and an older one upgraded."""
    scheme, is_url, _ = location.partition("://")
    if is_url:
        # The rest of a URL may hold a password.
        raise StoreError(f"This version cannot open {scheme[:20]}:// stores. Give the path of a file.")
    return SqliteStore(Path(location).expanduser().resolve(), lock_timeout=lock_timeout, migrate=migrate)
