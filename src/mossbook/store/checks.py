"""What `doctor` says of a store, whichever database holds it."""

from mossbook.core.errors import StoreError
from mossbook.core.records import Finding

REPAIR = "Run `mossbook doctor --repair`."
RESTORE = f"{REPAIR} If that does not mend it, export what can be read and import it into a new store."
SALVAGE = (
    "Run `mossbook doctor --repair`, which saves all that can be read and keeps the damaged file, "
    "or `mossbook restore` with a backup."
)
DAMAGED = f"is damaged. {SALVAGE}"
COUNTED = "FROM revisions WHERE until IS NULL AND status != 'archived'"

# Each query gives the number of things that are wrong.
RECORD_FAULTS = {
    "revisions have no text": (
        "SELECT count(*) FROM revisions r WHERE NOT EXISTS (SELECT 1 FROM texts WHERE key = r.key)"
    ),
    "memories lack one current version": (
        "SELECT count(*) FROM"
        " (SELECT 1 FROM revisions GROUP BY memory HAVING count(*) - count(until) != 1) faulty"
    ),
    "revisions are missing from the journal": (
        "SELECT count(*) FROM revisions WHERE change > 0"
        " AND NOT EXISTS (SELECT 1 FROM changes WHERE seq = change)"
    ),
}
INDEX_FAULTS = {
    "memory counts are off": (
        f"SELECT (SELECT coalesce(sum(memories), 0) FROM totals) != (SELECT count(*) {COUNTED})"
    ),
    "vectors are missing": (
        "SELECT count(*) FROM models m JOIN revisions r ON r.key <= m.embedded_through"
        " WHERE r.until IS NULL AND r.status != 'archived'"
        " AND NOT EXISTS (SELECT 1 FROM vectors WHERE revision = r.key AND model = m.key)"
    ),
}


class Damaged(StoreError):
    """What is stored is not what was written."""


def finding(subject: str, faults: list[str], sound: str, remedy: str) -> Finding:
    return Finding(subject, False, "; ".join(faults), remedy) if faults else Finding(subject, True, sound)
