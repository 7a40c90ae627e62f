"""A store that is moved, replaced, damaged or out of room, and the copies that are kept of it."""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from mossbook import Mossbook, StoreError
from mossbook.access import tokens
from mossbook.book import workspace_of
from mossbook.core.files import write_atomically
from mossbook.garden.run import tend_if_due
from mossbook.store.sqlite import backups
from tests.support import contents, run_mossbook

pytestmark = pytest.mark.sqlite_only
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs open files to move, and POSIX limits")
KEYWORDS = {"model": "none"}
TEXTS = [f"Note item{n} is about otters" for n in range(600)]


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)


@pytest.fixture
def filled(cli, store, tmp_path):
    """A closed store with a backup. Gives each text's id."""
    with Mossbook(store, settings=KEYWORDS) as book:
        memories = book.remember_many({"content": text, "tags": ["otter"]} for text in TEXTS)
    cli("backup", tmp_path / "good.db")
    return {each.content: each.id for each in memories}


def overwrite(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)


def zero(path, table, kind):
    with closing(apsw.Connection(str(path))) as db:
        query = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = ?"
        pages = [page for (page,) in db.execute(query, (table, kind))]
    overwrite(
        path, (min(pages) if table == "sqlite_schema" else pages[len(pages) // 2]) * 4096 - 4096, bytes(4096)
    )


def exported(text):
    lines = map(json.loads, text.splitlines())
    return {each["memory"]["content"] for each in lines if each["kind"] == "revision"}


def listed(store):
    """As a new process sees it."""
    done = run_mossbook("export", "--store", store, MOSSBOOK_MODEL="none")
    assert done.returncode == 0, done.stderr
    return exported(done.stdout)


def holders(text, *folders):
    return [
        each for top in folders for each in top.rglob("*") if each.is_file() and text in each.read_bytes()
    ]


@posix_only
@pytest.mark.parametrize("moved", [[""], ["", "-wal"], ["", "-wal", "-shm"]])
def test_a_handle_follows_a_store_that_was_moved_and_restored(cli, book, store, tmp_path, moved):
    book.remember("Early otter")
    cli("backup", tmp_path / "good.db")
    book.remember("Late heron", tags=["bird"])
    assert contents(book.recall("heron", tags="bird")) == ["Late heron"]
    for suffix in moved:
        Path(f"{store}{suffix}").rename(tmp_path / f"away.db{suffix}")
    with pytest.raises(StoreError, match="moved or deleted"):
        book.remember("Nowhere")
    assert run_mossbook("restore", tmp_path / "good.db", "--yes").returncode == 0
    book.remember("Later stoat")
    assert (contents(book.recall("stoat"))[0], book.recall("heron", tags="bird")) == ("Later stoat", [])
    assert listed(store) == {"Early otter", "Later stoat"}
    assert listed(tmp_path / "away.db") == {"Early otter", "Late heron"}


@posix_only
@pytest.mark.parametrize("put", [os.replace, shutil.copyfile])
@pytest.mark.parametrize("source", ["backup", "plain copy"])
def test_a_handle_follows_a_file_that_was_put_in_the_stores_place(
    cli, keyword_book, store, tmp_path, put, source
):
    book = keyword_book
    book.remember("Early")
    if source == "backup":
        cli("backup", tmp_path / "other.db")
    else:
        subprocess.run(["cp", store, tmp_path / "other.db"], check=True)
    book.remember_many({"content": text} for text in TEXTS[:50])
    book.recall("otters")
    put(tmp_path / "other.db", store)
    if put is os.replace and (source == "backup" or sys.platform == "linux"):
        assert listed(store) == {"Early"}  # before the handle has noticed
    book.remember("Late")
    assert (listed(store), [each for each in book.doctor() if not each.ok]) == ({"Early", "Late"}, [])


@posix_only
@pytest.mark.parametrize("removed", [["-wal"], ["-shm"], ["-wal", "-shm"]])
def test_nothing_is_lost_with_the_side_files(book, open_book, store, removed):
    other = open_book()
    book.remember("Before")
    for suffix in removed:
        Path(f"{store}{suffix}").unlink()
    refused = run_mossbook("remember", "Meanwhile", MOSSBOOK_MODEL="none", MOSSBOOK_LOCK_TIMEOUT="0")
    assert b"was removed while another program" in refused.stderr
    book.remember("After"), other.remember("Last")
    assert listed(store) == {"Before", "After", "Last"}


@posix_only
def test_a_write_is_not_acknowledged_if_the_store_goes_meanwhile(book, store, tmp_path):
    book.remember("Before")
    with pytest.raises(StoreError, match="during this write"), workspace_of(book).writing():
        store.rename(tmp_path / "away.db")
    (tmp_path / "away.db").rename(store)
    book.remember("After")
    assert listed(store) == {"Before", "After"}


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        *(("texts", "leaf"), ("texts", "internal"), ("revisions", "leaf"), ("revisions", "internal")),
        *(("sqlite_schema", "internal"), ("spaces", "leaf"), ("changes", "leaf"), ("journal", "overflow")),
        *(("meta", "leaf"), ("words_data", "leaf"), ("revisions_current", "leaf")),
    ],
)
def test_a_zeroed_page_costs_only_what_it_held(cli, filled, store, tmp_path, table, kind):
    zero(store, table, kind)
    damaged = store.read_bytes()
    readable = {text for text in TEXTS if text.encode() in damaged}
    assert (len(readable) < 600) == ((table, kind) == ("texts", "leaf"))
    assert "damaged" in cli("doctor", status=1).stdout
    status = int(kind == "leaf" and table in ("texts", "revisions", "spaces", "changes"))
    said = cli("export", "-o", tmp_path / "out.jsonl", status=status).stderr
    assert (exported((tmp_path / "out.jsonl").read_text()), store.read_bytes() == damaged) == (readable, True)
    if status:
        cli("import", tmp_path / "out.jsonl", "--store", tmp_path / "new.db")
    repaired = cli("doctor", "--repair", "--json", status=status).stdout
    for report in (said, repaired):
        assert {text for text in TEXTS if f"{filled[text]}: cannot be read" in report} == set(
            TEXTS
        ) - readable
    cli("doctor")
    assert exported(cli("export").stdout) == readable
    assert "item7 " in cli("recall", "item7", "--all-spaces").stdout
    assert [each.read_bytes() == damaged for each in store.parent.glob("*.damaged-*")] == [True]


@pytest.mark.parametrize(
    ("near", "byte"),
    [(b"}Note item77 ", b"\xff"), (b"}Note item77 ", b"x"), (b'"summary":"Note item77 ', b"\xff")],
)
def test_one_wrong_byte_is_found_and_named(cli, filled, store, near, byte):
    overwrite(store, store.read_bytes().index(near) + 2, byte)
    name = filled[TEXTS[77]]
    assert name in cli("doctor", "--json", status=1).stdout
    if byte == b"\xff":
        assert "doctor --repair" in cli("list", "--limit", 600, status=1).stderr
    done = cli("export", status=1)
    assert (len(exported(done.stdout)), name in done.stderr) == (600, True)
    with Mossbook(store, settings=KEYWORDS) as book:
        with pytest.raises(StoreError, match=name):
            book.export_to(io.StringIO())
        assert [name in each.detail for each in book.doctor(repair=True) if not each.ok] == [True]
        assert (book.count(), "item77 is about otters" in book.get(name).content) == (600, True)


@pytest.mark.parametrize("harm", ["page", "header", "cut short", "everything"])
def test_a_restore_works_over_a_damaged_store_and_keeps_it(cli, filled, store, tmp_path, open_book, harm):
    secret = cli("token", "create", "one").stdout.strip()
    cli("backup", tmp_path / "later.db")
    cli("purge", filled[TEXTS[0]], "--yes"), cli("token", "revoke", "one")
    if harm == "page":
        zero(store, "texts", "leaf")
    elif harm == "cut short":
        os.truncate(store, store.stat().st_size - 5_000)
    else:
        overwrite(store, 0, b"junk" * (25 if harm == "header" else store.stat().st_size // 4))
    damaged = store.read_bytes()
    assert "damaged" in cli("backup", tmp_path / "bad.db", status=1).stderr
    kept = json.loads(cli("restore", tmp_path / "later.db", "--yes", "--json").stdout)["kept"]
    assert Path(kept).read_bytes() == damaged
    cli("doctor")
    if harm != "everything":
        assert exported(cli("export").stdout) == set(TEXTS[1:])
        assert tokens.authenticate(workspace_of(open_book()), secret) is None


def test_a_repair_leaves_a_file_that_is_no_store_alone(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("My shopping list\n" * 900)
    assert (
        "not touched"
        in cli("doctor", "--repair", "--json", "--store", tmp_path / "notes.txt", status=1).stdout
    )
    assert [each.name for each in tmp_path.glob("*note*")] == ["notes.txt"]


def test_the_daily_work_keeps_a_few_backups(cli, keyword_book, open_book, store, clock, monkeypatch):
    workspace = workspace_of(keyword_book)
    tend_if_due(workspace)
    assert backups.listed(store) == []
    for day in range(5):
        keyword_book.remember(f"Day {day}")
        tend_if_due(workspace), tend_if_due(workspace)
        clock.advance(days=1)
    kept = backups.listed(store)
    assert [len(exported(cli("export", "--store", each).stdout)) for each in kept] == [5, 4, 3]
    assert all(each.name in cli("doctor", "--json").stdout for each in kept)
    open_book(settings={**KEYWORDS, "backups": 0}).garden.run()
    assert backups.listed(store) == kept
    monkeypatch.setattr(backups, "MOST_BYTES", int(store.stat().st_size * 1.5))
    keyword_book.garden.run()
    assert [each.name[-10:] for each in backups.listed(store)] == [str(clock.now.date())]


def test_a_damaged_store_pushes_no_backup_out(filled, store, clock, open_book, caplog):
    with open_book(settings=KEYWORDS) as book:
        tend_if_due(workspace_of(book))
    (good,) = backups.listed(store)
    overwrite(store, store.read_bytes().index(b"}Note item77 ") + 2, b"x")
    clock.advance(days=1)
    tend_if_due(workspace_of(open_book(settings={**KEYWORDS, "backups": 1})))
    assert (backups.listed(store), "No automatic backup" in caplog.text) == ([good], True)


KILLED = """
import os, sys
from mossbook.__main__ import main
module, name = sys.argv[1].split(":")
setattr(__import__(module, fromlist=[name]), name, lambda *_, **__: os._exit(9))
sys.argv[:2] = ["mossbook"]
main()
"""


def test_a_purge_reaches_every_copy_and_leaves_a_backup(cli, store, tmp_path, home):
    memory = json.loads(cli("remember", "The quokkaphone is hidden", "--json").stdout)
    cli("remember", "Kept"), cli("garden", "run")
    mine = tmp_path / "mine"
    mine.mkdir()
    cli("backup", mine / "good.db"), cli("export", "-o", mine / "all.jsonl")
    zero(store, "marks", "leaf")
    cli("doctor", "--repair")
    for step, *command in (
        ("mossbook.backups:replace_store", "restore", mine / "good.db", "--yes"),
        ("os:fsync", "backup", tmp_path / "killed.db"),
        ("mossbook.exchange.formats.native:_lines", "import", mine / "all.jsonl", "--dry-run"),
    ):
        before = len(holders(b"quokkaphone", home, tmp_path))
        assert subprocess.run([sys.executable, "-c", KILLED, step, *command]).returncode == 9
        assert len(holders(b"quokkaphone", home, tmp_path)) > before
    for owner in (store.name, "another.db"):  # as the first release left them
        (store.parent / f".restoring-{owner[:3]}").mkdir()
        (store.parent / f".restoring-{owner[:3]}" / owner).write_text("quokkaphone" * (owner == store.name))
    assert ".restoring-" in cli("doctor", "--json").stdout
    assert not json.loads(cli("purge", memory.get("memory", memory)["id"], "--yes", "--json").stdout)[
        "pending"
    ]
    assert {each.parent for each in holders(b"quokkaphone", home, tmp_path)} == {mine}
    assert [exported(cli("export", "--store", each).stdout) for each in backups.listed(store)] == [{"Kept"}]
    assert [each.name for each in store.parent.glob(".restoring-*")] == [".restoring-ano"]


def test_a_purge_says_what_it_could_not_delete(keyword_book, store, monkeypatch):
    memory = keyword_book.remember("The quokkaphone is hidden").memory
    (store.parent / ".restoring-x").mkdir()
    (store.parent / ".restoring-x" / store.name).write_text("quokkaphone")
    with monkeypatch.context() as stuck:
        stuck.setattr(shutil, "rmtree", lambda path: None)  # root may delete anything
        assert keyword_book.purge(memory.id).pending
    assert [".restoring-x" in each.detail for each in keyword_book.doctor() if not each.ok] == [True]
    assert all(each.ok for each in keyword_book.doctor(repair=True))


def test_the_draft_of_a_killed_write_goes_with_a_later_one(tmp_path):
    old, young = (tmp_path / f".state.md.{digit * 12}.tmp" for digit in "ab")
    old.touch(), young.touch(), os.utime(old, (0, 0))
    write_atomically(tmp_path / "state.md", b"new")
    assert (old.exists(), young.exists()) == (False, True)


FULL = """
set -e
mount -t tmpfs -o size=2m$2 none "$1" || exit 77
python=$3 store=$1/m.db
mossbook() { "$python" -m mossbook --store "$store" "$@"; }
cp good.db "$store"; mossbook remember Last; touch "$1/a"
cat /dev/zero > "$1/filler" || true
mossbook recall item7; mossbook export -o out.jsonl; mossbook backup out.db
mossbook remember Refused 2> refusal || rm "$1/filler" "$1/a"
mossbook remember Afterwards
"""


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs a small file system of its own")
@pytest.mark.parametrize("options", ["", ",nr_inodes=4"])
def test_a_full_disk_can_be_searched_and_saved_to_another(cli, filled, tmp_path, options):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("mounting is not allowed here")
    (tmp_path / "disk").mkdir()
    command = ["unshare", "-rm", "sh", "-c", FULL, "sh", tmp_path / "disk", options, sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("mounting is not allowed here")
    assert (done.returncode, TEXTS[7] in done.stdout) == (0, True), done.stderr
    assert "disk is full" in (tmp_path / "refusal").read_text()
    assert exported((tmp_path / "out.jsonl").read_text()) == listed(tmp_path / "out.db") == {*TEXTS, "Last"}


@pytest.mark.parametrize(
    "command",
    [
        "doctor",
        "doctor --repair",
        "space list",
        "token list",
        "garden health",
        "session list",
        "undo chg_abcdef",
    ],
)
def test_only_a_write_makes_a_store(cli, home, command):
    assert "no store" in cli(*command.split(), "--store", "memroy.db", status=1).output
    assert not list(home.glob("memroy*"))


def test_a_check_up_of_a_new_install_makes_no_store(cli, store):
    assert ("none yet at" in cli("doctor", "--json").stdout, store.exists()) == (True, False)
