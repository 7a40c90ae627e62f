"""Every released format opens whole. The files in `formats/` are never written again."""

import gzip
import io
import json
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from mossbook.exchange.native.export import FORMAT
from mossbook.store.sqlite.schema import MIGRATIONS
from tests.support import contents, run_mossbook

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


def test_a_field_of_a_later_version_does_not_stop_an_import(open_book, tmp_path):
    later = (FORMATS / "2.jsonl").read_text().replace('"memory":{', '"memory":{"mood":"calm",')
    (tmp_path / "later.jsonl").write_text(later)
    book = open_book(space="old-name")
    report = book.import_from(tmp_path / "later.jsonl")
    assert (report.problems, report.skipped) == ([], {})
    assert "mood" in report.notices[0]
    book.update("mem_zr45fjpt3xwv", "Edited by a version that knows no mood")
    book.export_to(file := io.StringIO())
    assert all(
        '"mood":"calm"' in line
        for line in file.getvalue().splitlines()
        if '"memory":{' in line and '"trace"' not in line
    )
    assert [hit.memory.paths for hit in book.recall("", space="shop")] == [["billing/**"]]


@pytest.mark.sqlite_only
def test_a_field_of_a_later_version_does_not_make_a_row_unreadable(book, store):
    memory = book.remember("We deploy on Fridays").memory
    with closing(apsw.Connection(str(store))) as db:
        db.execute("UPDATE texts SET details = json_set(details, '$.mood', 'calm')")
    assert book.get(memory.id).content == memory.content
    assert [finding for finding in book.doctor() if not finding.ok] == []


@pytest.mark.sqlite_only
def test_hooks_use_a_store_of_format_1_and_leave_it_so(store, home):
    store.parent.mkdir()
    store.write_bytes(gzip.decompress((FORMATS / "1.db.gz").read_bytes()))
    event = {"session_id": "s9", "cwd": str(home), "hook_event_name": "UserPromptSubmit"}
    done = run_mossbook(
        "hook",
        input=json.dumps(event | {"prompt": "Do we deploy on Tuesdays?"}).encode(),
        MOSSBOOK_SPACE="project",
        MOSSBOOK_MODEL="none",
    )
    assert b"We deploy on Tuesdays" in done.stdout
    with closing(apsw.Connection(str(store))) as db:
        assert db.execute("SELECT count(*) FROM records WHERE kind = 'hook-injection'").get == 1
        assert db.execute("PRAGMA user_version").get == 1
