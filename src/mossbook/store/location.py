"""From a location to a store."""

from pathlib import Path

from mossbook.core.errors import StoreError, shown
from mossbook.store.protocol import Store

_POSTGRES = ("postgresql", "postgres")


def store_path(location: str) -> Path:
    try:
        return Path(location).expanduser().resolve()
    except (RuntimeError, OSError) as error:  # no such user, or links that loop
        raise StoreError(f"Cannot find the store {shown(location)}: {error} Give its full path.") from error


def open_store(location: str, *, lock_timeout: float, migrate: bool = True) -> Store:
    """Open a store. With `migrate`, one that is missing is created and an older one upgraded."""
    scheme, is_url, rest = location.partition("://")
    if not is_url:
        from mossbook.store.sqlite.store import SqliteStore

        return SqliteStore(store_path(location), lock_timeout=lock_timeout, migrate=migrate)
    if scheme.lower() not in _POSTGRES:
        # The rest of a URL may hold a password.
        raise StoreError(
            f"Mossbook cannot open {scheme[:20]}:// stores. Give the path of a file, or a postgresql:// URL."
        )
    try:
        from mossbook.store.postgres.store import PostgresStore
    except ImportError as error:
        raise StoreError(
            "A PostgreSQL store needs its driver. Run `pip install 'psycopg[binary]'` beside Mossbook, "
            "or with pipx, `pipx inject mossbook 'psycopg[binary]'`."
        ) from error
    return PostgresStore(f"postgresql://{rest}", lock_timeout=lock_timeout, migrate=migrate)
