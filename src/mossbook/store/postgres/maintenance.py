"""What `doctor` asks of the store, and the work that is done outside any transaction."""

import time

from mossbook.core.records import Finding
from mossbook.store.checks import COUNTED, INDEX_FAULTS, RECORD_FAULTS, REPAIR, RESTORE, finding
from mossbook.store.postgres import vectors
from mossbook.store.postgres.connection import WHOLE_TABLES, Connection, Statement, setting, waiting
from mossbook.store.postgres.migrations import CLOSED_PGVECTOR, FORMAT
from mossbook.store.sql import Row

UNSCRUBBED = "SELECT value FROM meta WHERE name = 'unscrubbed'"

# How many of a revision's packed keywords the index lists. Phrases, which are negative, are not.
_LISTED = "(SELECT count(*) FROM generate_series(7, length(terms), 8) top WHERE get_byte(terms, top) < 128)"

_INDEX_FAULTS = {
    **INDEX_FAULTS,
    "word statistics are off": f"""SELECT (SELECT coalesce(sum(memories), 0) FROM frequencies)
        != (SELECT coalesce(sum({_LISTED}), 0) {COUNTED})""",
    "the word index is incomplete": f"""SELECT (SELECT coalesce(sum({_LISTED}), 0) FROM revisions) != (
        SELECT coalesce(sum(cardinality(keys)), 0)
        FROM (SELECT keys FROM frequencies UNION ALL SELECT keys FROM postings) lists)""",
    "tags are missing": """SELECT count(*) FROM texts WHERE json_array_length(details::json -> 'tags') > 0
        AND NOT EXISTS (SELECT 1 FROM tags WHERE revision = key)""",
    "links are missing": """SELECT (SELECT count(*) FROM links) != (
        SELECT coalesce(sum(json_array_length(details::json -> 'related')), 0)
        FROM revisions JOIN texts USING (key) WHERE until IS NULL)""",
}
_BYTES = """SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'"""

REWRITTEN_UP_TO = 128 * 2**20  # bytes; a rewrite shuts everyone out of the table while it lasts

_DERIVED_FROM_TEXT = (
    *("texts", "revisions", "tags", "links", "records", "queries", "lessons", "marks"),
    *("frequencies", "postings", "vectors"),
    *("spaces", "changes"),  # which name an end user until they are erased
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
# The tables that are not empty files, each with its size and an index. A partition stands for itself.
_USED = """SELECT name, format('%s.%I', relnamespace::regnamespace, relname), pg_total_relation_size(part), (
    SELECT quote_ident(i.relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
    WHERE indrelid = part AND indpred IS NULL AND indisvalid ORDER BY NOT indisunique, indexrelid LIMIT 1
) FROM unnest(?::text[]) name, LATERAL (
    SELECT name::regclass::oid UNION SELECT relid FROM pg_partition_tree(name::regclass)
) parts (part) JOIN pg_class ON oid = part WHERE pg_relation_size(part) > 0"""
_OWNS = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'texts'::regclass"


def check(session: Connection) -> list[Finding]:
    if closed := session.value(CLOSED_PGVECTOR):
        return [Finding("store", False, str(session.address.failure(closed)))]
    session.send(WHOLE_TABLES)
    version, size = session.value(FORMAT), session.value(_BYTES)
    sound = f"{session.address.shown}: format {version}, {size / 1e6:.1f} MB, sound"
    index_faults = _faults(session, _INDEX_FAULTS)
    if any(vectors.lacks_index(session, model) for model in vectors.every_model(session).values()):
        index_faults.append("a model's vectors have no index")
    findings = [
        finding("store", _faults(session, RECORD_FAULTS), sound, RESTORE),
        finding("indexes", index_faults, "complete", REPAIR),
    ]
    if session.value(UNSCRUBBED):
        remedy = f"End the server's long transactions, and connect as the owner of the tables. {REPAIR}"
        findings.append(
            Finding("purge", False, "pending: purged text may still be in the tables' files", remedy)
        )
    if session.value("SELECT current_setting('fsync') = 'off'"):
        detail = "the server does not sync, so a power cut can lose or damage the store"
        findings.append(Finding("durability", False, detail, "Set `fsync = on` in postgresql.conf."))
    if session.value("SELECT pg_is_in_recovery() OR current_setting('default_transaction_read_only') = 'on'"):
        findings.append(Finding("access", False, "the store is read-only", "Connect to the primary server."))
    return findings


def _faults(session: Connection, queries: dict[str, str]) -> list[str]:
    answers = session.trip([Statement(each, replan=True) for each in queries.values()])
    return [fault for fault, [(is_found,)] in zip(queries, answers, strict=True) if is_found]


def scrub(session: Connection, lock_timeout: float) -> bool:
    """Small tables are written afresh. In large ones the rows are freed, to be overwritten in time."""
    patience = min(_WAIT, lock_timeout)
    is_held, is_at_risk = _outwait_holders(session, patience)
    if is_held or not session.value(_OWNS):  # VACUUM only warns of a table that is another user's
        return False
    started, impatient = session.value("SELECT now()"), setting(waiting(patience))
    for table, part, size, index in session.rows(_USED, _DERIVED_FROM_TEXT):
        is_small = size * (_GRAPH_COST if table == "vectors" else 1) <= REWRITTEN_UP_TO
        # A rewrite is itself a transaction that begins here, so it would keep what a plain vacuum frees.
        if is_at_risk or not is_small:
            # Behind a pooler VACUUM has no limit on its wait, so see first that it need not wait.
            session.script(f"{impatient}; LOCK {part} IN SHARE UPDATE EXCLUSIVE MODE")
            session.script(f"VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) {part}")
        if is_small:  # as VACUUM FULL does, but within a transaction
            session.script(f"{impatient}; CLUSTER {part} USING {index}")
    return not is_at_risk or bool(session.value(_WAS_ALONE, started))


def _outwait_holders(session: Connection, seconds: float) -> Row:
    horizon = session.value("SELECT pg_snapshot_xmax(pg_current_snapshot())::text")
    deadline = time.monotonic() + seconds
    while any(holders := session.rows(_HOLDERS, horizon)[0]) and time.monotonic() < deadline:
        time.sleep(0.05)
    return holders


def analyse_if_grown(session: Connection) -> None:
    """Autovacuum would do it too, but not before the next batch of a long import is planned."""
    grown = session.rows(
        f"""SELECT relname::text FROM pg_class WHERE relnamespace = current_schema()::regnamespace
        AND relkind = 'r' AND pg_relation_size(oid) / 8192 > (relpages + 10) * {1 + _GROWTH}"""
    )
    if grown:
        names = ", ".join(f'"{name}"' for (name,) in grown if name.isidentifier())
        session.at_once(f"ANALYZE (SKIP_LOCKED) {names}")
