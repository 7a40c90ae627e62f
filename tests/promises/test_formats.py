"""Every released format opens whole. The files in `formats/` are never written again."""

import gzip
import io
import json
from pathlib import Path

import pytest

from mossbook.exchange.native.export import FORMAT
from mossbook.store.sqlite.schema import MIGRATIONS
from tests.support import contents

FORMATS = Path(__file__).with_name("formats")


def assert_whole(book):
    assert [finding for finding in book.doctor() if not finding.ok] == []
    assert (book.space, book.count(), book.count(status="all"), len(book.audit())) == ("project", 11, 13, 18)
    latest = book.get("mem_zr45fjpt3xwv")
    assert (latest.relevant_count, book.history(latest.id)[1].reason) == (1, "tagged like the old one")
    assert contents(book.recall("deploy"))[0] == "We deploy on Tuesdays"
    assert contents(book.recall("deploy", as_of="2025-03-12")) == ["We deploy on Fridays"]
    assert book.recall("制表符")[0].memory.space == "global"
    assert book.knowledge.term("reservation").rendering == "hold"
    assert (book.knowledge.skill("roll-back").successes, len(book.garden.conflicts())) == (1, 1)
    assert "Copy the invoices" in book.sessions.resume(session="s2").text
    assert book.sessions.fetch("blob_vzj575bmfw4v")[0]["content"].endswith("row 399 was read")
    book.undo(book.garden.accept(*book.garden.inbox()).change.id)


def is_part_of(old, new):
    """A later format may add to a line, and may not change what is there."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(name in new and is_part_of(value, new[name]) for name, value in old.items())
    return old == new


@pytest.mark.sqlite_only
@pytest.mark.parametrize("number", range(1, len(MIGRATIONS) + 1))
def test_a_store_of_each_format_opens_whole(number, open_book, tmp_path):
    (tmp_path / "old.db").touch(mode=0o600)
    (tmp_path / "old.db").write_bytes(gzip.decompress((FORMATS / f"{number}.db.gz").read_bytes()))
    book, file = open_book(tmp_path / "old.db", "old-name"), io.StringIO()
    book.export_to(file)
    now = [json.loads(line) for line in file.getvalue().splitlines()]
    then = [json.loads(line) for line in (FORMATS / f"{number}.jsonl").read_text().splitlines()[1:-1]]
    assert [old for old in then if not any(is_part_of(old, new) for new in now)] == []
    assert_whole(book)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_an_export_of_each_format_imports_whole(number, open_book):
    book = open_book(space="old-name")
    report = book.import_from(FORMATS / f"{number}.jsonl")
    assert (report.problems, report.skipped) == ([], {})
    assert_whole(book)
