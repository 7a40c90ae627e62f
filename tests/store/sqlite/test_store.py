import os
import stat
import subprocess
import sys

import apsw
import pytest

from mossbook import Mossbook, StoreError
from mossbook.store.sqlite import schema
from tests.support import contents

pytestmark = pytest.mark.sqlite_only
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")
KEYWORDS = {"model": "none"}


def execute(path, statements):
    db = apsw.Connection(str(path))
    try:
        return db.execute(statements).fetchall()
    finally:
        db.close()


def python(script, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_repair_leaves_searches_no_backlog_to_look_through(book, store):
    book.remember_many({"content": f"Note {n}"} for n in range(5))
    book.doctor(repair=True)
    assert execute(store, "SELECT embedded_through FROM models") == [(5,)]


@posix_only
def test_files_are_private_to_their_owner(book, store):
    book.remember_many({"content": f"Note {n}"} for n in range(2_100))
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in store.parent.iterdir()}
    assert (len(modes), set(modes.values())) == (4, {0o600})
    assert stat.S_IMODE(store.parent.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("My shopping list\n" * 20), "is not a Mossbook store"),
        (lambda path: path.write_text("x"), "is not a Mossbook store"),
        (lambda path: execute(path, "CREATE TABLE theirs (a)"), "another program's database"),
        (lambda path: (Mossbook(path).close(), execute(path, "PRAGMA user_version = 99")), "newer Mossbook"),
    ],
)
def test_what_is_not_our_store_is_refused_untouched(tmp_path, make, message):
    path = tmp_path / "file"
    make(path)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        Mossbook(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_impossible_paths_are_named(tmp_path):
    (tmp_path / "file").touch()
    for place, message in (
        (tmp_path, "is a folder"),
        (tmp_path / "file" / "a.db", "Cannot create"),
        ("mysql://u:pw@h/d", "mysql://"),
    ):
        with pytest.raises(StoreError, match=message) as error:
            Mossbook(place)
        assert "pw@" not in str(error.value)


def test_a_locked_store_refuses_writes_and_still_answers(open_book, store):
    book = open_book(settings={**KEYWORDS, "lock_timeout": 0.05})
    memory = book.remember("Before the lock").memory
    holder = apsw.Connection(str(store))
    holder.execute("BEGIN IMMEDIATE")
    with pytest.raises(StoreError, match="locked by another process"):
        book.remember("During the lock")
    assert (contents(book.recall("lock")), book.get(memory.id).id) == (["Before the lock"], memory.id)
    holder.close()
    assert book.remember("After the lock").created


@posix_only
def test_a_read_only_store_refuses_writes_and_still_answers():
    script = """
import os, pathlib, tempfile, shutil
from mossbook import Mossbook, StoreError
folder = pathlib.Path(tempfile.mkdtemp())
os.environ["MOSSBOOK_CONFIG"] = str(folder / "none.toml")
os.chdir(folder)
path = folder / "a.db"
with Mossbook(path, settings={"model": "none"}) as book:
    book.remember("Kept"), book.recall("kept")
path.chmod(0o444), folder.chmod(0o555)
user = os.geteuid()
os.seteuid(user or 65534)  # root may write anything
with Mossbook(path, settings={"model": "none"}) as book:
    print(book.recall("kept")[0].memory.content)
    try:
        book.remember("After")
    except StoreError as error:
        print(error)
os.seteuid(user), folder.chmod(0o700), shutil.rmtree(folder)
"""
    found, refusal = python(script).splitlines()
    assert (found, "is read-only" in refusal) == ("Kept", True)


@posix_only
def test_a_full_disk_refuses_the_write_and_loses_nothing(open_book, store):
    script = """
import resource, sys
from mossbook import Mossbook, StoreError
with Mossbook(sys.argv[1], settings={"model": "none"}) as book:
    book.remember("Before")
    resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))
    try:
        book.remember("Too much " * 100_000)
    except StoreError as error:
        print(error)
"""
    assert "disk may be full" in python(script, store)
    book = open_book(settings=KEYWORDS)
    assert (contents(book.recall("")), all(finding.ok for finding in book.doctor())) == (["Before"], True)


def test_a_migration_backs_up_first_and_a_running_program_is_asked_to_restart(open_book, store, monkeypatch):
    running = open_book()
    running.remember("Kept through the upgrade")
    with monkeypatch.context() as later_version:
        later_version.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE later (a)"))
        assert contents(open_book().recall("upgrade")) == ["Kept through the upgrade"]
    assert execute(store, "SELECT number FROM migrations")[-1] == (len(schema.MIGRATIONS) + 1,)
    (backup,) = store.parent.glob("*.backup-format-*")
    assert open_book(backup).count() == 1
    with pytest.raises(StoreError, match="Restart this program"):
        running.remember("Written in the old format")


def test_a_failed_migration_leaves_the_store_as_it_was(open_book, store, monkeypatch):
    open_book().remember("Kept")
    with monkeypatch.context() as later_version:
        later_version.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "DELETE FROM texts; NOT SQL"))
        with pytest.raises(StoreError):
            open_book()
    assert contents(open_book().recall("kept")) == ["Kept"]


def test_pitfall_03_a_large_store_survives_migration_repair_export_and_import(
    open_book, tmp_path, monkeypatch
):
    total = 11_000
    open_book(settings=KEYWORDS).remember_many({"content": f"item{n}"} for n in range(total))
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE later (a)"))
    book, copy = open_book(settings=KEYWORDS), open_book(tmp_path / "copy.db", settings=KEYWORDS)
    assert all(finding.ok for finding in book.doctor(repair=True))
    with (tmp_path / "all.jsonl").open("w") as file:
        assert book.export_to(file) == total
    assert copy.import_from(tmp_path / "all.jsonl").added == copy.count() == total
    for each in (book, copy):
        assert [contents(each.recall(f"item{n}"))[0] for n in (0, total - 1)] == ["item0", f"item{total - 1}"]


@pytest.mark.parametrize(
    "damage",
    [
        "INSERT INTO words (words) VALUES ('delete-all')",
        "DELETE FROM frequencies",
        "DELETE FROM totals",
        "DELETE FROM tags",
        "DELETE FROM links",
        "DELETE FROM vectors",
    ],
)
def test_doctor_finds_and_repairs_a_damaged_index(book, store, damage):
    book.remember("Second", tags=["a"], related=[book.remember("First").memory.id])
    execute(store, damage)
    (wrong,) = (finding for finding in book.doctor() if not finding.ok)
    assert (wrong.subject, "--repair" in wrong.remedy) == ("indexes", True)
    assert all(finding.ok for finding in book.doctor(repair=True))
    assert contents(book.recall("second", tags="a")) == ["Second"]


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:-100], lambda data: b"junk" + data])
def test_the_vector_cache_is_disposable(open_book, store, spoil):
    with open_book() as book:
        book.remember_many({"content": f"Note item{n}"} for n in range(2_100))
        expected = contents(book.recall("note item7"))
    (cache,) = store.parent.glob("*.vectors-*")
    cache.write_bytes(spoil(cache.read_bytes()))
    assert contents(open_book().recall("note item7")) == expected


def test_a_cache_left_by_another_store_is_ignored(open_book, store):
    with open_book() as book:
        book.remember_many({"content": f"Note item{n}"} for n in range(2_100))
    store.unlink()
    book = open_book()
    book.remember("A fresh start")
    assert (contents(book.recall("fresh start")), book.recall("note item0")[0].strong) == (
        ["A fresh start"],
        False,
    )


@posix_only
def test_a_read_only_store_can_be_backed_up_and_restored_from():
    script = """
import os, pathlib, shutil, tempfile
from mossbook import Mossbook
from mossbook.backups import back_up, restore
from mossbook.workspace.settings import load_settings
shelf, desk = (pathlib.Path(tempfile.mkdtemp()) for _ in range(2))
with Mossbook(shelf / "m.db", settings={"model": "none"}) as book:
    book.remember("Kept")
frozen, live = (load_settings({"store": str(each / "m.db")}) for each in (shelf, desk))
(shelf / "m.db").chmod(0o444), shelf.chmod(0o555), desk.chmod(0o777), os.chdir(desk)
user = os.geteuid()
os.seteuid(user or 65534)  # root may write anything
back_up(frozen, desk / "copy.db"), restore(live, shelf / "m.db")
os.seteuid(user)
for name in ("copy.db", "m.db"):
    with Mossbook(desk / name) as book:
        print(book.count())
shelf.chmod(0o700), shutil.rmtree(shelf), shutil.rmtree(desk)
"""
    assert python(script).split() == ["1", "1"]


@posix_only
def test_waiting_for_the_lock_can_be_interrupted(store):
    script = """
import apsw, signal, sys
from mossbook import Mossbook
with Mossbook(sys.argv[1], settings={"model": "none", "lock_timeout": 1_000_000}) as book:
    holder = apsw.Connection(sys.argv[1])
    holder.execute("BEGIN IMMEDIATE")
    signal.signal(signal.SIGALRM, signal.default_int_handler), signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        book.remember("Never")
    except KeyboardInterrupt:
        holder.close()
        print(book.remember("After").created, book.count())
"""
    assert python(script, store).split() == ["True", "1"]


def test_a_large_store_finds_the_same_by_words_without_a_mask(open_book, monkeypatch):
    def found():
        book = open_book(settings={"model": "none"})
        asked = [
            ("deploy", {}),
            ("cache n7", {}),
            ("deploy", {"author": "ops"}),
            ("deploy", {"tags": ["rare"]}),
        ]
        return [[hit.memory.id for hit in book.recall(query, 5, **filters)] for query, filters in asked]

    book = open_book(settings={"model": "none"})
    notes = book.remember_many(
        {
            "content": f"Deploy the cache n{n}",
            "author": "ops" if n % 9 else "dev",
            "tags": ["rare"] * (n == 3),
        }
        for n in range(600)
    )
    book.archive(notes[-1].id, "Done")
    book.update(notes[7].id, "Warm the cache n7")
    masked = found()
    monkeypatch.setattr("mossbook.store.sqlite.search._MASKED_UP_TO", 0)
    assert found() == masked and (masked[1][0], masked[3]) == (notes[7].id, [notes[3].id])
