"""Recognising a store, and bringing it up to this version's format."""

from mossbook.core.errors import StoreError
from mossbook.store.postgres import schema
from mossbook.store.postgres.connection import SEARCH_PATH, WRITING, Connection, Connections, setting, waiting
from mossbook.store.postgres.locks import ASIDE, STORE, Locks
from mossbook.store.postgres.schema import SCHEMA
from mossbook.store.rows import OLDEST_USABLE

FORMAT = f"SELECT max(number) FROM {SCHEMA}.migrations"

_LEAST_PGVECTOR = (0, 8)  # the first with iterative scans
_LEAST_WAIT = 60.0  # another server may be migrating

_TABLES = f"""SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname = '{SCHEMA}' AND relkind IN ('r', 'p')"""
# The search path silently skips a schema that the user may not use, so its types seem not to exist.
CLOSED_PGVECTOR = """SELECT format(
    'needs pgvector, which is in the schema %1$s, and this user may not use that schema. '
    || 'Have its owner run `GRANT USAGE ON SCHEMA %1$s TO %2$I`.', extnamespace::regnamespace, current_user)
FROM pg_extension WHERE extname = 'vector' AND NOT has_schema_privilege(extnamespace, 'USAGE')"""


def prepare(connections: Connections, *, migrate: bool) -> int:
    """Returns the store's format."""
    version = _upgraded(connections, migrate=migrate)
    connections.find_pgvector()
    return version


def _upgraded(connections: Connections, *, migrate: bool) -> int:
    with Connection(connections) as session:
        closed = session.later(CLOSED_PGVECTOR)
        version = _format(session)
        if closed:
            raise session.address.failure(closed[0][0])
        if version >= (len(schema.MIGRATIONS) if migrate else OLDEST_USABLE):
            return version
    if not migrate:
        raise connections.address.failure("is missing or needs upgrading. Run `mossbook doctor`.")
    with Connection(connections, WRITING) as session:
        session.send(setting(waiting(max(connections.lock_timeout, _LEAST_WAIT))))
        Locks(session, best_effort=False).take(STORE, ASIDE)
        version = _format(session)  # another server may have got here first
        if not version:
            _found(session)
        session.send(SEARCH_PATH)
        for number, script in enumerate(schema.MIGRATIONS[version:], version + 1):
            session.script(f"{script}; INSERT INTO migrations VALUES ({number})")
        session.commit()
    return len(schema.MIGRATIONS)


def _format(session: Connection) -> int:
    """0 when there is no store. Refuses, without writing, another program's tables or a newer format."""
    tables = {name for (name,) in session.at_once(_TABLES)}
    if not tables:
        return 0
    if not tables >= {"migrations", "revisions"}:
        raise session.address.failure(
            f"cannot be made: the schema {SCHEMA} holds another program's tables. Name another database."
        )
    [(version,)] = session.at_once(FORMAT)
    if version > len(schema.MIGRATIONS):
        raise session.address.failure(
            f"has format {version}, from a newer Mossbook; this one knows {len(schema.MIGRATIONS)}. "
            "Upgrade Mossbook and restart whatever uses it. The store was not touched."
        )
    return int(version)


def _found(session: Connection) -> None:
    [(encoding,)] = session.at_once("SHOW server_encoding")
    if encoding != "UTF8":
        raise session.address.failure(
            f"is in the encoding {encoding}, which cannot hold all text. "
            "Make a database with `createdb --encoding UTF8 --template template0`."
        )
    _require_pgvector(session)
    # Even with IF NOT EXISTS, creating a schema needs a right that the owner of a ready one may lack.
    if not session.at_once(f"SELECT 1 FROM pg_namespace WHERE nspname = '{SCHEMA}'"):
        session.script(f"CREATE SCHEMA {SCHEMA}")


def _require_pgvector(session: Connection) -> None:
    found = session.at_once(
        "SELECT installed_version, default_version FROM pg_available_extensions WHERE name = 'vector'"
    )
    if not found:
        raise session.address.failure(
            "needs the extension pgvector, which its server lacks. Install pgvector 0.8 or later there."
        )
    [(installed, available)] = found
    if tuple(map(int, (installed or available).split(".")[:2])) < _LEAST_PGVECTOR:
        raise session.address.failure(
            f"needs pgvector 0.8 or later, and has {installed or available}. "
            "Upgrade it on the server, and run `ALTER EXTENSION vector UPDATE`."
        )
    if not installed:
        session.send("SET LOCAL search_path TO DEFAULT", replan=True)
        if session.at_once("SELECT current_schema() IS NULL") == [(True,)]:
            raise session.address.failure(
                "needs the extension pgvector, and this user's search path has no schema to put it in. "
                "Have a superuser run `CREATE EXTENSION vector SCHEMA NAME`, with one that this user may use."
            )
        try:
            session.script("CREATE EXTENSION vector")
        except StoreError as error:
            raise session.address.failure(
                "needs the extension pgvector, which this user could not enable. "
                "Have a superuser run `CREATE EXTENSION vector` in that database."
            ) from error
