"""What mem0's `get_all` returns, saved as JSON."""

from functools import partial
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import Format, Found, Item, Reading, key_of, label, moment

_NAME = "mem0"
_SCOPES = ("user_id", "agent_id", "app_id", "run_id")
_SIGNS = {"hash", "updated_at", "metadata", "categories", *_SCOPES}
_PAGE_FIELDS = {"results", "relations", "count", "next", "previous"}
_DEFAULT_PAGE = 20


def _recognises(document: SourceFile) -> bool:
    return any(
        ("memory" in each and "id" in each and not _SIGNS.isdisjoint(each))
        or ("results" in each and each.keys() <= _PAGE_FIELDS)
        for each in document.sample
    )


def _read(reading: Reading) -> Found:
    count = 0
    for item in reading.each(partial(_record, reading)):
        count += 1
        yield item
    if count == _DEFAULT_PAGE and not reading.pages.has(reading.document.name):
        reading.tally.notice(
            f"{reading.document.name} holds exactly {count} memories, which is where mem0 stops by default. "
            "If there are more, export again with a larger top_k."
        )


def _record(reading: Reading, record: dict[str, Any], place: str) -> Found:
    if isinstance(record.get("results"), list):  # one of several pages
        reading.page(record, len(record["results"]))
        for each in record["results"]:
            yield from _record(
                reading, each if isinstance(each, dict) and "results" not in each else {}, place
            )
        return
    text, metadata = record.get("memory"), record.get("metadata")
    if not isinstance(text, str):
        raise InvalidInput("This record has no memory text. Export again.")
    scopes = {name: record[name] for name in _SCOPES if record.get(name)}
    created = moment(record.get("created_at"), "created_at")
    fields = {
        "content": text,
        "author": label(record.get("actor_id") or record.get("user_id") or record.get("agent_id")),
        "session": label(record.get("run_id")),
        "source": _NAME,
        "tags": record.get("categories"),
        "occurred_at": created,
        "expires": moment(record.get("expiration_date"), "expiration_date"),
        "extra": {**(metadata if isinstance(metadata, dict) else {}), **scopes},
    }
    key = key_of(_NAME, record.get("id") or text, *scopes.values())
    yield Item(place, key, fields, edited_at=moment(record.get("updated_at"), "updated_at") or created)


FORMAT = Format(_NAME, "mem0's JSON", _recognises, _read)
