"""Work outside any transaction: removing erased text from the disk, and refreshing statistics."""

import time

from mossbook.store.postgres.connections import waiting
from mossbook.store.postgres.session import Session
from mossbook.store.sql import Row

REWRITTEN_UP_TO = 128 * 2**20  # bytes; a rewrite shuts everyone out of the table while it lasts

_DERIVED_FROM_TEXT = (
    *("texts", "revisions", "tags", "links", "records", "queries", "lessons", "marks"),
    *("frequencies", "postings", "vectors"),
)
_GRAPH_COST = 32  # rewriting vectors builds their index again, which is about this much slower a byte
_WAIT = 2.0
_GROWTH = 0.2

# PostgreSQL keeps a deleted row while any transaction in its database might still look at it. A write that
# is open in another database does not hold the row itself, but every transaction that begins here then does.
_HOLDERS = """SELECT EXISTS (
    SELECT 1 FROM pg_stat_activity WHERE pid != pg_backend_pid() AND age(backend_xmin) > age(?1::xid8::xid)
        AND (datname = current_database() OR datname IS NULL)
        AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL SELECT 1 FROM pg_replication_slots WHERE age(xmin) > age(?1::xid8::xid)
), pg_snapshot_xmin(pg_current_snapshot()) < ?1::xid8"""
_WAS_ALONE = """SELECT NOT EXISTS (
    SELECT 1 FROM pg_stat_activity WHERE pid != pg_backend_pid() AND datname = current_database()
        AND (state = 'idle' AND state_change < ?) IS NOT TRUE
)"""
# The tables that are not empty files, with their sizes. A partition stands for itself.
_USED = """SELECT name, part::regclass::text, pg_total_relation_size(part)
FROM unnest(?::text[]) name, LATERAL (
    SELECT name::regclass::oid UNION SELECT relid FROM pg_partition_tree(name::regclass)
) parts (part) WHERE pg_relation_size(part) > 0"""
_OWNS = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'texts'::regclass"


def scrub(session: Session, lock_timeout: float) -> bool:
    """Small tables are written afresh. In large ones the rows are freed, to be overwritten in time."""
    patience = min(_WAIT, lock_timeout)
    is_held, is_at_risk = _outwait_holders(session, patience)
    if is_held or not session.value(_OWNS):  # VACUUM only warns of a table that is another user's
        return False
    [(started,)] = session.script(f"SET {waiting(patience)}; SELECT now()")
    try:
        for table, part, size in session.rows(_USED, _DERIVED_FROM_TEXT):
            is_small = size * (_GRAPH_COST if table == "vectors" else 1) <= REWRITTEN_UP_TO
            # A rewrite is itself a transaction that begins here, so it would keep what a plain vacuum frees.
            if is_at_risk or not is_small:
                session.script(f"VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) {part}")
            if is_small:
                session.script(f"VACUUM FULL {part}")
    finally:
        session.script(f"SET {waiting(lock_timeout)}")
    return not is_at_risk or bool(session.value(_WAS_ALONE, started))


def _outwait_holders(session: Session, seconds: float) -> Row:
    horizon = session.value("SELECT pg_snapshot_xmax(pg_current_snapshot())::text")
    deadline = time.monotonic() + seconds
    while any(holders := session.rows(_HOLDERS, horizon)[0]) and time.monotonic() < deadline:
        time.sleep(0.05)
    return holders


def analyse_if_grown(session: Session) -> None:
    """Autovacuum would do it too, but not before the next batch of a long import is planned."""
    grown = session.rows(
        f"""SELECT relname::text FROM pg_class WHERE relnamespace = current_schema()::regnamespace
        AND relkind = 'r' AND pg_relation_size(oid) / 8192 > (relpages + 10) * {1 + _GROWTH}"""
    )
    if grown:
        names = ", ".join(f'"{name}"' for (name,) in grown if name.isidentifier())
        session.script(f"ANALYZE (SKIP_LOCKED) {names}")
