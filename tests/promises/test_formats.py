"""Every released format opens whole. The files in `formats/` are never written again."""

import gzip
import io
import json
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from mossbook import operations
from mossbook.access import tokens
from mossbook.book import workspace_of
from mossbook.core.records import WHOLE_STORE, RecordKind
from mossbook.events import control
from mossbook.exchange.native.export import FORMAT
from mossbook.exchange.native.lines import KINDS
from mossbook.recall import code
from mossbook.sessions import lifecycle
from mossbook.store.sqlite.schema import MIGRATIONS
from tests.promises.formats import write
from tests.support import contents, run_mossbook

FORMATS = Path(__file__).with_name("formats")
# A bank's index holds the other two, and is built again whenever it cannot be read.
STORED = set(RecordKind) - {RecordKind.BANK_FILE, RecordKind.BANK_SCAN}
TWICE = {"already here": 1}  # the note that both machines imported


def lines_of(text):
    """Without the first and the last, which tell of the export itself."""
    return [json.loads(line) for line in text.splitlines()[1:-1]]


def exported(book):
    book.export_to(file := io.StringIO())
    return lines_of(file.getvalue())


def frozen(number):
    return lines_of((FORMATS / f"{number}.jsonl").read_text(encoding="utf-8"))


def unpacked(number, folder):
    (path := folder / "old.db").touch(mode=0o600)
    path.write_bytes(gzip.decompress((FORMATS / f"{number}.db.gz").read_bytes()))
    return path


def records_in(path):
    with closing(apsw.Connection(str(path))) as db:
        rows = db.execute("SELECT space, kind, key, value, quotes FROM records")
        return {tuple(row[:3]): [*map(json.loads, row[3:])] for row in rows}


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


def assert_format_2_means_the_same(shop, clock):
    """What each record that is exported does, which is more than that it is there."""
    workspace, changes, clock.now = workspace_of(shop), shop.audit(), write.LAST
    (totals,) = (hit.memory for hit in shop.recall(path="billing/totals.py"))
    with lifecycle.reading(workspace) as ledger:
        assert code.anchors_of(ledger.reader, ledger.spaces, [totals])[totals.id]["branch"] == "main"
        assert [each.until is not None for each in control.pauses(ledger)] == [True]
        aliases = list(ledger.reader.records(ledger.spaces.own, RecordKind.ALIAS))
    assert [shop.get(each.key).content for each in aliases] == ["Invoices are numbered by year"]
    assert all(each in shop.profile().text for each in ("Prices are kept in cents", "run the linter"))
    assert "billing/totals.py" in shop.sessions.resume(session=write.SESSION).text
    assert operations.hooks.last_injection(workspace).session == write.SESSION
    assert [each.memory_id for each in operations.memories.verdicts(workspace)] == [totals.id]
    files, items = write.adapters(shop)
    assert items.get(("users", "42"), "visits").value == {"count": 3}
    assert "empty.md" in files.call({"command": "view", "path": "/memories"})
    waiting = shop.garden.inbox()
    assert sorted(each.origin for each in waiting) == ["garden", "sync"]
    # Neither a rule that was learned nor an offer that was rejected comes a second time.
    write.offer(shop), shop.learn([{"role": "user", "content": write.RULE}])
    assert (shop.audit(), shop.garden.inbox()) == (changes, waiting)
    assert all(shop.garden.accept(each).change for each in waiting)


def assert_format_2_keeps_what_is_not_exported(shop):
    workspace = workspace_of(shop)
    assert [each.name for each in tokens.listed(workspace)] == ["laptop", "retired"]
    with lifecycle.reading(workspace) as ledger:
        given = control.injections(ledger, write.SESSION, 9)
        memories = [hit.memory for hit in shop.recall(path="billing")]
        assert list(code.reported(ledger.reader, ledger.spaces, memories).values()) == [[write.STALE]]
    assert given[-1].moment == "start" and shop.get(given[-1].given[0].id)
    assert "before" in shop.learn([{"role": "user", "content": write.HABIT}], session="later").notices[0]


def is_part_of(old, new):
    """A later format may add to a line, and may not change what is there."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(name in new and is_part_of(value, new[name]) for name, value in old.items())
    return old == new


@pytest.mark.sqlite_only
def test_the_latest_pair_holds_every_kind_of_record_and_line(tmp_path):
    assert {kind for _, kind, _ in records_in(unpacked(len(MIGRATIONS), tmp_path))} == STORED
    lines = frozen(FORMAT)
    assert {each["kind"] for each in lines} == set(KINDS)
    kinds = {each["record"]["kind"] for each in lines if each["kind"] == "record"}
    assert kinds == {each for each in STORED if each.rules.is_exported}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("number", range(1, len(MIGRATIONS) + 1))
def test_a_store_of_each_format_opens_whole(number, open_book, clock, tmp_path):
    then = records_in(path := unpacked(number, tmp_path))
    book = open_book(path, "old-name")
    with workspace_of(book).store.reading() as reader:
        spaces = [WHOLE_STORE, *(each.id for each in reader.spaces())]
        read = [each for kind in STORED for each in reader.records(spaces, kind)]
    assert {(each.space_id, each.kind, each.key): [each.value, each.quotes] for each in read} == then
    now = exported(book)
    assert [old for old in frozen(number) if not any(is_part_of(old, new) for new in now)] == []
    assert_whole(book)
    if number >= 2:
        assert_format_2_means_the_same(open_book(path, "shop"), clock)
        assert_format_2_keeps_what_is_not_exported(open_book(path, "shop"))


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_an_export_of_each_format_imports_whole(number, open_book, clock):
    book = open_book(space="old-name")
    report = book.import_from(FORMATS / f"{number}.jsonl")
    assert (report.problems, report.skipped) == ([], TWICE if number >= 2 else {})
    now = exported(book)
    assert [old for old in frozen(number) if not any(is_part_of(old, new) for new in now)] == []
    assert_whole(book)
    if number >= 2:
        assert_format_2_means_the_same(open_book(space="shop"), clock)


def test_a_field_of_a_later_version_does_not_stop_an_import(open_book, tmp_path):
    later = (FORMATS / "2.jsonl").read_text().replace('"memory":{', '"memory":{"mood":"calm",')
    (tmp_path / "later.jsonl").write_text(later)
    book = open_book(space="old-name")
    report = book.import_from(tmp_path / "later.jsonl")
    assert (report.problems, report.skipped) == ([], TWICE)
    assert "mood" in report.notices[0]
    book.update("mem_zr45fjpt3xwv", "Edited by a version that knows no mood")
    book.export_to(file := io.StringIO())
    assert all(
        '"mood":"calm"' in line
        for line in file.getvalue().splitlines()
        if '"memory":{' in line and '"trace"' not in line
    )
    assert [hit.memory.paths for hit in book.recall(path="billing", space="shop")] == [["billing/**"]]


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
