"""What `doctor` asks of a PostgreSQL store."""

from mossbook.core.records import Finding
from mossbook.store.checks import COUNTED, INDEX_FAULTS, RECORD_FAULTS, REPAIR, RESTORE, finding
from mossbook.store.postgres import vectors
from mossbook.store.postgres.connections import WHOLE_TABLES
from mossbook.store.postgres.migrations import FORMAT
from mossbook.store.postgres.session import Session

UNSCRUBBED = "SELECT value FROM meta WHERE name = 'unscrubbed'"

# How many of a revision's packed terms the index lists. Phrases, which are negative, are not.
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


def check(session: Session) -> list[Finding]:
    session.script(WHOLE_TABLES)
    version, size = session.value(FORMAT), session.value(_BYTES)
    sound = f"{session.address.shown}: format {version}, {size / 1e6:.1f} MB, sound"
    index_faults = _faults(session, _INDEX_FAULTS)
    if any(vectors.lacks_index(session, model) for model in vectors.every_model(session)):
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


def _faults(session: Session, queries: dict[str, str]) -> list[str]:
    return [fault for fault, query in queries.items() if session.script(query)[0][0]]
