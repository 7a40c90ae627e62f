import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mossbook.access import tokens
from mossbook.book import book_on, workspace_of
from tests.support import bytes_beside, contents

pytestmark = pytest.mark.sqlite_only


def test_a_restore_reaches_a_book_that_is_open(cli, book, open_book, tmp_path):
    book.remember_many({"content": f"Early item{n}"} for n in range(300))
    cli("backup", tmp_path / "copy.db")
    before = (tmp_path / "copy.db").read_bytes()
    book.remember("Late otter")
    assert contents(book.recall("late otter"))[0] == "Late otter"
    assert "--yes" in cli("restore", tmp_path / "copy.db", input="n\n", status=1).stderr
    kept = json.loads(cli("restore", tmp_path / "copy.db", "--yes", "--json").stdout)["kept"]
    assert (book.count(), "Late otter" in contents(book.recall("late otter"))) == (300, False)
    book.remember("Later heron")
    assert [contents(book.recall(text))[0] for text in ("later heron", "item7")] == [
        "Later heron",
        "Early item7",
    ]
    assert all(finding.ok for finding in book.doctor())
    assert (open_book(kept).count(), (tmp_path / "copy.db").read_bytes() == before) == (301, True)


def test_a_restore_revives_neither_a_purged_memory_nor_a_revoked_token(cli, book, store, tmp_path):
    memory = book.remember("The quokkaphone is hidden").memory
    secret = cli("token", "create", "one").stdout.strip()
    cli("backup", tmp_path / "copy.db")
    book.purge(memory.id)
    cli("token", "revoke", "one")
    assert "Left out 1 memory" in cli("restore", tmp_path / "copy.db", "--yes").stderr
    assert (book.count(status="all"), tokens.authenticate(workspace_of(book), secret)) == (0, None)
    assert b"quokkaphone" not in bytes_beside(store)


def test_a_token_for_a_space_younger_than_the_backup_still_works(cli, book, tmp_path):
    book.remember("Early")
    cli("backup", tmp_path / "copy.db")
    secret = cli("token", "create", "one", "--spaces", "young").stdout.strip()
    cli("restore", tmp_path / "copy.db", "--yes")
    assert [each["spaces"] for each in json.loads(cli("token", "list", "--json").stdout)] == [["young"]]
    assert book_on(tokens.authenticate(workspace_of(book), secret)).remember("Late").memory.space == "young"


def test_postgresql_is_refused_before_any_question(cli, tmp_path):
    (tmp_path / "copy.db").touch()
    refused = cli("restore", tmp_path / "copy.db", "--store", "postgresql:///memory", status=1)
    assert ("pg_restore" in refused.stderr, "Replace" in refused.stderr) == (True, False)


def test_every_write_made_meanwhile_is_in_the_store_or_in_the_copy_kept(
    cli, keyword_book, open_book, tmp_path
):
    done, started = threading.Event(), threading.Barrier(4)

    def write(name):
        ids = [keyword_book.remember(f"{name} starts").memory.id]
        started.wait()
        while not done.is_set() and len(ids) < 2_000:
            ids.append(keyword_book.remember(f"{name} wrote {len(ids)}").memory.id)
        return ids

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, name) for name in "abc"]
        started.wait()
        try:
            cli("backup", tmp_path / "copy.db")
            kept = json.loads(cli("restore", tmp_path / "copy.db", "--yes", "--json").stdout)["kept"]
        finally:
            done.set()
    books = [keyword_book, open_book(kept, settings={"model": "none"})]
    held = {hit.memory.id for each in books for hit in each.recall("", limit=10_000)}
    assert {each for writer in writers for each in writer.result()} == held
    assert all(finding.ok for each in books for finding in each.doctor())


def test_a_lost_store_is_restored_and_a_wrong_file_is_refused(cli, tmp_path):
    cli("remember", "Kept")
    cli("backup", tmp_path / "copy.db")
    assert "exists already" in cli("backup", tmp_path / "copy.db", status=1).stderr
    cli("restore", tmp_path / "copy.db", "--yes", "--store", tmp_path / "new" / "store.db")
    assert "Kept" in cli("list", "--store", tmp_path / "new" / "store.db").stdout
    for content in (b"", b"Not a store. " * 100, (tmp_path / "copy.db").read_bytes()[:20_000]):
        (tmp_path / "wrong.db").write_bytes(content)
        assert "wrong.db" in cli("restore", tmp_path / "wrong.db", "--yes", status=1).stderr
    assert "Kept" in cli("list").stdout


def test_a_purge_outlasts_the_restore_of_a_backup_older_than_its_space(cli, book, tmp_path, open_book):
    book.remember("First")
    cli("backup", tmp_path / "early.db")
    later = open_book(space="later")
    memory = later.remember("The quokkaphone is hidden").memory
    cli("backup", tmp_path / "late.db")
    later.purge(memory.id)

    cli("restore", tmp_path / "early.db", "--yes")
    cli("restore", tmp_path / "late.db", "--yes")

    assert contents(later.recall()) == []


def test_a_backup_used_as_the_store_can_be_written_while_it_is_read(cli, book, tmp_path, open_book):
    book.remember("First")
    cli("backup", tmp_path / "copy.db")
    copy = open_book(tmp_path / "copy.db", settings={"model": "none", "lock_timeout": 0.1})

    with workspace_of(copy).reading():
        assert copy.remember("Second").created


def test_a_purged_piece_comes_back_from_neither_a_backup_nor_an_export(cli, book, tmp_path):
    output = "\n".join(f"row {number} was read" for number in range(2_000))
    turns = [("user", "Why?"), ("tool", output), ("assistant", "A column is missing."), ("user", "Add it.")]
    messages = [{"role": role, "content": content} for role, content in turns]
    (pointer,) = book.sessions.compress(messages, target_reduction=5_000).persisted_items
    cli("backup", tmp_path / "copy.db")
    cli("export", "-o", tmp_path / "old.jsonl")
    cli("purge", pointer, "--yes")
    for command in (("import", tmp_path / "old.jsonl"), ("restore", tmp_path / "copy.db", "--yes")):
        cli(*command)
        assert "purged" in cli("session", "fetch", pointer, status=1).stderr
    cli("import", "-", "--store", tmp_path / "other.db", input=cli("export").stdout)


def test_common_slips_name_their_cause(cli, home):
    cli("remember", "Otters hold hands.")
    cli("export", "--output", "memory.jsonl")
    assert "mossbook import" in cli("restore", "memory.jsonl", "--yes", status=1).stderr
    assert "There is no file" in cli("restore", "absent.db", "--yes", status=1).stderr
    assert "There is no folder" in cli("backup", home / "absent" / "copy.db", status=1).stderr
