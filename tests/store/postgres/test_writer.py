import io
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks import postgres
from mossbook.book import workspace_of
from mossbook.core.errors import StoreError
from mossbook.core.records import Record
from mossbook.journal.edit import editing
from tests.support import contents

pytestmark = pytest.mark.postgres_only

SCRIPT = Path(__file__).parents[3] / "scripts" / "postgres"
STALLS_MID_WRITE = """
import sys
from mossbook import Mossbook
from mossbook.book import workspace_of
from mossbook.journal.edit import editing
from mossbook.journal.write import MemoryBatch, draft
book = Mossbook(sys.argv[1], settings={"model": "none"})
book.remember("Acknowledged")
with editing(workspace_of(book), "remember") as edit:
    MemoryBatch(edit).add(draft({"content": "Half written", "tags": ["half"]}, "person", edit.now))
    edit.commit()
    print("stalled", flush=True)
    sys.stdin.read()
"""


def exported(book):
    file = io.StringIO()
    book.export_to(file)
    return file.getvalue()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_store_moves_both_ways_with_its_history(open_book, clock, tmp_path):
    first = open_book(tmp_path / "first.db", "app")
    old = first.remember(
        "We deploy on Fridays", tags=["Deploy"], extra={"n": [1, 2.5, None], "é": "☃"}
    ).memory
    before = clock.advance(days=1)
    clock.advance(days=1)
    new = first.remember("We deploy on Tuesdays", supersedes=[old.id], importance=0.1 + 0.2).memory
    first.remember(
        "Tab\tnew\nline \\N back\\slash 🌿", space="global", related=[{"id": new.id, "reason": "why"}]
    )
    first.remember_many([{"content": f"Turn {n}", "type": "message", "session": "s"} for n in range(3)])
    first.remember("Scratch", type="trace")
    first.update(new.id, summary="Tuesdays", reason="shorter")
    first.undo(first.audit()[0].id)
    first.recall("when do we deploy")
    first.mark_relevant([new.id])
    for text in ("Gone for good", "Gone as well"):
        first.purge(first.remember(text, source_key=text).memory.id)
    first.rename_space("app", "shop")
    with workspace_of(first).writing() as (writer, spaces):
        for key in "ba":
            writer.put_record(
                Record(space_id=spaces.own[0], kind="note", key=key, value=["\0"], updated_at=before)
            )

    original = exported(first)
    for book in (open_book(space="shop"), open_book(tmp_path / "last.db", "shop")):
        assert not book.import_from(io.BytesIO(exported(first).encode())).problems
        assert exported(book) == original
        assert book.history(new.id) == first.history(new.id)
        assert all(finding.ok for finding in book.doctor())
        first = book
    assert contents(open_book(space="shop").recall("deploy", as_of=before)) == ["We deploy on Fridays"]


def test_a_reader_of_the_journal_misses_nothing_among_eight_writers(open_book):
    reader, writers = open_book(), [open_book() for _ in range(8)]

    def write(number):
        for turn in range(10):
            writers[number].remember(f"Writer {number} wrote {turn}")
            writers[number].recall("wrote")

    views = []
    with ThreadPoolExecutor(8) as pool:
        work = [pool.submit(write, number) for number in range(8)]
        until(
            lambda: (
                views.append([each.id for each in reversed(reader.audit())]) or all(f.done() for f in work)
            )
        )
        assert [each.exception() for each in work] == [None] * 8
    journal = [each.id for each in reversed(reader.audit())]
    assert len(journal) == 80
    assert all(view == journal[: len(view)] for view in views)
    assert all(finding.ok for finding in reader.doctor(repair=True))


def test_a_writer_killed_mid_write_leaves_nothing_and_frees_the_lock(store, open_book):
    command = [sys.executable, "-c", STALLS_MID_WRITE, store]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        assert writer.stdout.readline() == "stalled\n"
        impatient = open_book(settings={"model": "none", "lock_timeout": 0.05})
        with pytest.raises(StoreError, match="locked by another process"):
            impatient.remember("Has to wait")
        writer.kill()
    book = open_book(settings={"model": "none"})
    book.remember("Afterwards")
    assert sorted(contents(book.recall(""))) == ["Acknowledged", "Afterwards"]
    assert len(book.audit()) == 2
    assert all(finding.ok for finding in book.doctor())


def test_searches_are_counted_beside_a_long_write_but_not_beside_a_purge(book, open_book):
    kept, doomed = book.remember_many([{"content": "We deploy on Fridays"}, {"content": "Unrelated"}])
    with editing(workspace_of(open_book()), "purge") as edit:
        assert book.recall("deploy")[0].memory.retrieved_count == 0
        edit.writer.erase([doomed.id])
        assert book.recall("deploy")[0].memory.retrieved_count == 1
    assert book.get(kept.id).retrieved_count == 1


def test_a_write_that_swallowed_a_failure_is_not_acknowledged(book):
    book.remember("We deploy on Fridays")
    with pytest.raises(StoreError, match="kept none of it"), workspace_of(book).writing() as (writer, _):
        writer.first_mark("mem_aaaaaaaaaaaa", "today")
        with pytest.raises(StoreError):
            writer.revisions([2**70])


def test_purged_text_leaves_the_tables_files_once_no_reader_holds_it(store, open_book):
    book = open_book(settings={"model": "none", "lock_timeout": 0.2})
    book.remember_many([{"content": f"Filler {number}"} for number in range(5)])
    memory = book.remember("The code is xyzzyplugh", tags=["xyzzyplugh"], author="xyzzyplugh").memory
    book.recall("xyzzyplugh")
    book.mark_relevant([memory.id])
    postgres.run(store, "ANALYZE")
    with workspace_of(open_book()).reading():
        assert book.purge(memory.id).pending
        assert [finding.subject for finding in book.doctor() if not finding.ok] == ["purge"]
        assert b"xyzzyplugh" in postgres.stored_bytes(store)
    assert all(finding.ok for finding in open_book().doctor(repair=True))
    assert b"xyzzyplugh" not in postgres.stored_bytes(store)


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM frequencies",
        "UPDATE frequencies SET keys = '{}'",
        "DELETE FROM tags",
        "DELETE FROM links",
        "DELETE FROM vectors",
        "DROP INDEX vectors_of_model_1",
    ],
)
def test_doctor_finds_and_repairs_a_damaged_index(book, store, damage):
    first = book.remember("We deploy on Fridays", tags=["deploy"]).memory
    book.remember("Releases need a review", related=[first.id])
    postgres.run(store, f"SET search_path = mossbook; {damage}")
    assert [finding.subject for finding in book.doctor() if not finding.ok] == ["indexes"]
    assert all(finding.ok for finding in book.doctor(repair=True))
    assert contents(book.recall("Fridays", tags=["deploy"])) == [first.content]


def test_the_tables_work_when_partitioned_by_space(store, open_book):
    open_book().close()
    tables = """SELECT table_name FROM information_schema.columns
        WHERE table_schema = 'mossbook' AND column_name = 'space'"""
    for (table,) in postgres.run(store, tables):
        postgres.run(
            store,
            f"""SET search_path = mossbook; ALTER TABLE {table} RENAME TO former_{table};
            CREATE TABLE {table} (LIKE former_{table} INCLUDING ALL) PARTITION BY HASH (space);
            CREATE TABLE {table}_0 PARTITION OF {table} FOR VALUES WITH (MODULUS 2, REMAINDER 0);
            CREATE TABLE {table}_1 PARTITION OF {table} FOR VALUES WITH (MODULUS 2, REMAINDER 1)""",
        )
    book = open_book()
    memory = book.remember("We deploy on Fridays", tags=["deploy"]).memory
    book.update(memory.id, space="global")
    assert contents(book.recall("when do we deploy", tags=["deploy"])) == [memory.content]
    book.mark_relevant([memory.id])
    assert not book.purge(memory.id).pending
    assert all(finding.ok for finding in book.doctor())


@pytest.fixture
def cluster():
    """Runs a command of `scripts/postgres` on a cluster of this test's own."""
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)  # the server may run as another user

        def command(name):
            done = subprocess.run([SCRIPT, name, f"{parent}/cluster"], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout.strip()

        yield command
        command("stop")


def test_every_acknowledged_write_survives_a_crash_under_load_and_service_resumes(cluster, open_book, caplog):
    url = cluster("start")
    servers = [open_book(url), open_book(url)]
    acknowledged, errors, stop = [], [], threading.Event()

    def work(number):
        book, turn = servers[number % 2], 0
        while not stop.is_set():
            turn += 1
            try:
                acknowledged.append((number, book.remember(f"Client {number} wrote {turn}").memory.id))
                book.recall("wrote")
            except StoreError as error:
                errors.append(str(error))

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(work, number) for number in range(8)]
        try:
            until(lambda: len(acknowledged) >= 20)
            cluster("crash")
            until(lambda: any("cannot be reached" in each for each in errors))
            before = len(acknowledged)
            cluster("start")
            until(lambda: len({number for number, _ in acknowledged[before:]}) == 8)
        finally:
            stop.set()
    assert [client.exception() for client in clients] == [None] * 8
    assert {each for _, each in acknowledged} <= {
        hit.memory.id for hit in servers[0].recall("", limit=10_000)
    }
    assert all(finding.ok for finding in servers[1].doctor() if finding.subject != "vectors")
    assert url.partition("@")[0].rpartition(":")[2] not in "".join(errors) + caplog.text

    cluster("crash")
    cluster("start")
    assert servers[0].remember("After a restart while idle, the first call works").created
    for server in servers:
        server.close()
