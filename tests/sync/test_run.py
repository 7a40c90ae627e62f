"""Machines that share one folder."""

import gzip
import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from mossbook import InvalidInput, Mossbook, NotFound
from mossbook.access import tokens
from mossbook.book import book_on, workspace_of
from mossbook.core.errors import Forbidden
from mossbook.mcp.service import Service
from mossbook.operations import admin
from mossbook.operations.memories import purge_piece
from mossbook.sync import files
from tests.exchange.native.test_export import exported
from tests.exchange.native.test_merge import FORMAT_1
from tests.support import Clock, bytes_beside, contents, ids_in
from tests.sync.replicas import status_of, text_in

PASSPHRASE = "correct horse battery stäple"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "carried"


@pytest.fixture
def machine(tmp_path, clock):
    with ExitStack() as books:

        def opened(name, space="shop", **settings):
            settings |= {"model": "none", "state_folder": str(tmp_path / name / "state")}
            store = tmp_path / name / "data" / "memory.db"
            return books.enter_context(Mossbook(store, space, clock, settings=settings))

        yield opened


@pytest.fixture
def pair(machine, folder):
    """They have met, and share one memory."""
    a, b = machine("a"), machine("b")
    a.remember("We deploy on Fridays")
    meet(folder, a, b)
    return a, b


def meet(folder, *books):
    for book in (*books, *books):
        report = book.sync(folder)
        assert (report.problems, report.waiting) == ([], [])


def held(book):
    return sorted(contents(book.recall("", 1_000, space="*", status="all")))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def written_by(book, folder):
    """The file that its next sync adds."""
    before = snapshot(folder)
    book.sync(folder)
    (path,) = snapshot(folder).keys() - before.keys()
    return path


def own_folder(book):
    status = status_of(book)
    return Path(status.folder, status.machines[0].id)


def test_changes_go_both_ways_and_each_writes_only_its_own_files(book, machine, folder, clock):
    other = machine("other", "default")
    memory = other.remember("We deploy on Fridays").memory
    other.recall("when do we deploy"), other.mark_relevant([memory.id])
    meet(folder, other, book)
    theirs = snapshot(own_folder(other))
    book.update(memory.id, tags=["deploy"])
    book.get(memory.id), book.remember("The till runs Linux")
    other.update(memory.id, "We deploy on Tuesdays"), other.get(memory.id)

    assert book.sync().sent == 2 and snapshot(own_folder(other)) == theirs
    before = clock.advance(hours=1)
    clock.advance(minutes=1)
    assert (other.sync().added, book.sync().updated, other.sync().added) == (1, 1, 0)

    for each in (book, other):
        found = each.history(memory.id)[-1]
        assert (found.content, found.tags, found.access_count, found.relevant_count) == (
            "We deploy on Tuesdays",
            ["deploy"],
            2,
            1,
        )
        assert exported(each).count("when do we deploy") == 1
    assert contents(other.recall("", as_of=before)) == ["We deploy on Tuesdays"]
    assert "We deploy on Fridays" in contents(book.recall("", as_of=before))
    idle = snapshot(folder)
    meet(folder, book, other)
    assert snapshot(folder) == idle

    other.purge(memory.id)
    meet(folder, other, book)
    assert held(book) == ["The till runs Linux"] and "deploy" not in text_in(folder)


def test_a_purge_reaches_every_machine_and_the_status_says_who_has_yet_to_confirm(
    pair, folder, clock, tmp_path
):
    a, b = pair
    secret = b.remember("The quokkaphone is in the drawer").memory
    other = b.remember("Phones are kept somewhere", context_notes="no more").memory
    b.update(other.id, tags=["phone"], reason="The quokkaphone is in the drawer")
    meet(folder, b, a)
    heard = clock.advance(minutes=1)
    b.recall("phones: the quokkaphone is in the drawer"), b.mark_relevant([other.id])
    b.update(secret.id, "The quokkaphone has moved")
    b.update(
        other.id,
        related=[{"id": secret.id, "reason": "As in: the quokkaphone is in the drawer"}],
        reason="See? The quokkaphone is in the drawer",
    )
    b.recall("where are phones kept"), b.mark_relevant([other.id])
    b.sessions.checkpoint("Move it", quick_resume="The quokkaphone is in the drawer")
    b.sync()

    a.purge(secret.id)
    assert [each.unconfirmed_purges for each in status_of(a).machines] == [[secret.id]] * 2
    a.sync()
    assert "phones:" not in exported(a)
    clock.advance(minutes=30)
    ours, theirs = status_of(a).machines
    assert (ours.unconfirmed_purges, theirs.unconfirmed_purges, theirs.last_heard) == ([], [secret.id], heard)

    assert b.sync().purged == 1
    meet(folder, a, b)
    assert [each.unconfirmed_purges for each in status_of(a).machines] == [[], []]
    assert "quokkaphone" not in text_in(folder) and "where are phones kept" in exported(a)
    assert [
        name for name in "ab" if b"quokkaphone" in bytes_beside(tmp_path / name / "data" / "memory.db")
    ] == []


def test_a_discarded_checkpoint_and_a_purged_piece_leave_every_machine(pair, folder):
    a, b = pair
    handle = a.sessions.checkpoint("Find the quokkaphone").session
    output = {"role": "tool", "content": "\n".join(f"wombat {n} was read" for n in range(400))}
    compressed = a.sessions.compress(
        [{"role": "user", "content": "Read"}, output, {"role": "user", "content": "Go on"}], 150
    )
    (pointer,) = ids_in(str(compressed.to_dict()), "blob")
    meet(folder, a, b)
    assert b.sessions.fetch(pointer)
    b.sessions.end(handle, discard=True)

    purge_piece(workspace_of(a), pointer)
    meet(folder, b, a)
    assert [
        word for word in ("quokkaphone", "wombat 7") if word in text_in(folder) + exported(a) + exported(b)
    ] == []


def test_what_is_left_out_never_travels(machine, folder):
    a, b = machine("a"), machine("b", "diary")
    moved = a.remember("The quokkaphone was here first", space="diary").memory
    a.remember("A passing wombat", type="trace"), a.remember("We deploy on Fridays")
    a.recall("an aardvark that deploys")
    _, token = tokens.create(workspace_of(a), "numbat", spaces="shop")
    b.remember("Dear diary")
    with pytest.raises(InvalidInput, match="Did you mean 'diary'"):
        a.sync(folder, exclude=["dairy"])

    a.sync(folder, exclude=["Diary"])
    assert [
        word for word in ("quokka", "diary", "wombat", "aardvark", "numbat", token) if word in text_in(folder)
    ] == []
    meet(folder, b, a)
    assert "Dear diary" not in held(a) and held(b) == ["Dear diary", "We deploy on Fridays"]

    machine("a", "diary").update(moved.id, "Now for all to see", space="shop")
    meet(folder, a, b)
    assert "quokka" not in text_in(folder) and b.get(moved.id).content == "Now for all to see"
    a.update(moved.id, "Private again", space="diary")
    machine("a", "diary").purge(moved.id)
    meet(folder, a, b)
    with pytest.raises(NotFound, match="purged"):
        b.get(moved.id)
    a.sync(exclude=[])
    assert "Dear diary" in held(a)
    with pytest.raises(Forbidden):
        book_on(tokens.authenticate(workspace_of(a), token)).sync(folder)


SPOILERS = {
    "missing": (lambda data: None, "waiting"),
    "empty": (lambda data: b"", "waiting"),
    "zeros": (lambda data: bytes(len(data)), "waiting"),
    "half": (lambda data: data[: len(data) // 2], "waiting"),
    "altered": (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "problems"),
    "foreign": (lambda data: b'{"kind": "mossbook", "format": 2}\n', "problems"),
    "newer": (lambda data: data.replace(b"sync 1 ", b"sync 9 ", 1), "problems"),
}


def test_a_bad_file_is_named_and_changes_nothing_and_the_rest_syncs(pair, folder):
    a, b = pair
    for name, (spoil, how) in SPOILERS.items():
        memory = a.remember(f"First, {name}").memory
        path = written_by(a, folder)
        a.update(memory.id, tags=["later"]), a.remember(f"Second, {name}")
        lost = a.remember(f"Third, {name}").memory
        a.sync()
        for bad in (path.with_name("manifest.mbs"), path):
            data = bad.read_bytes()
            bad.unlink() if spoil(data) is None else bad.write_bytes(spoil(data))
            before, report = held(b), b.sync()
            assert [str(bad) in each for each in getattr(report, how)] == [True], name
            assert held(b) == before if bad != path else b.get(lost.id)
            bad.write_bytes(data)
        meet(folder, b, a)
        assert (held(b), b.get(memory.id).tags, b.garden.inbox()) == (held(a), ["later"], [])


def test_a_machine_mends_its_own_files_and_names_those_of_nobody(pair, folder, machine):
    a, b = pair
    a.remember("The till runs Linux")
    path = written_by(a, folder)
    shutil.copy(path, own_folder(b) / "copy (conflict).mbs")
    shutil.copy(path, path.with_name("0123456789abcdef.mbs"))
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    (folder / "notes.txt").write_text("Mine")
    (folder / ".stfolder").mkdir()
    (folder / "machine-0123456789ab" / ".DS_Store").mkdir(parents=True)
    report = b.sync()
    assert (report.added, len(report.problems)) == (0, 1)
    assert "2 files" in report.notices[0] and "notes.txt" in report.notices[0]
    meet(folder, a, b)
    assert held(b) == held(a) and (folder / "notes.txt").exists() and not list(folder.rglob("copy*"))
    shutil.rmtree(folder)
    with pytest.raises(InvalidInput, match="Connect its drive"):
        a.sync()
    folder.mkdir()
    meet(folder, a, joiner := machine("c"))
    assert held(joiner) == held(a)


def test_the_folder_stays_small_and_any_machines_files_are_enough_to_join(pair, folder, machine, clock):
    a, b = pair
    a.remember_many({"content": f"Note {n} of {n**9}"} for n in range(150))
    began, sizes = clock.now, []
    for number in range(50):
        clock.advance(minutes=1)
        a.sessions.checkpoint("Port the parser", next=[f"Step {number}"])
        if number % 10 == 0:
            a.remember(f"Day {number}")
        a.sync()
        sizes.append(sum(map(len, snapshot(own_folder(a)).values())))
        if number in (0, 23, 49):
            b.sync()
    assert len(snapshot(own_folder(a))) <= 17 and max(sizes) < 4 * sizes[0]
    shutil.rmtree(own_folder(a))
    meet(folder, joiner := machine("c"), b)
    assert held(joiner) == held(b) == held(a) and "Step 49" in joiner.sessions.resume().text
    assert joiner.count(as_of=began) >= 1


def test_a_copied_or_restored_store_is_a_new_machine(pair, folder, machine, tmp_path):
    a, b = pair
    admin.back_up(workspace_of(a).settings, backup := tmp_path / "backup.db")
    shutil.copytree(tmp_path / "a" / "state", tmp_path / "c" / "state")
    (tmp_path / "c" / "data").mkdir()
    shutil.copy(backup, tmp_path / "c" / "data" / "memory.db")
    copy, (memory,) = machine("c"), a.recall("")
    for name, book in (("the original", a), ("the copy", copy)):
        book.remember(f"From {name}"), book.get(memory.memory.id)
    admin.keep_up(workspace_of(copy), tends=True)
    assert len(status_of(a).machines) == 2
    meet(folder, copy, a, b)
    assert (
        len(held(b)) == len(status_of(b).machines) == 3 and b.history(memory.memory.id)[-1].access_count == 2
    )

    a.remember("Only in the folder"), a.sync()
    former = own_folder(a)
    admin.restore(workspace_of(a).settings, backup)
    a.remember("After the restore")
    meet(folder, a, b, copy)
    assert held(a) == held(b) == held(copy) and len(held(a)) == 5
    assert not former.exists() and len(status_of(b).machines) == 3


def test_encryption(machine, folder, tmp_path, monkeypatch):
    a, b, c = map(machine, "abc")
    a.remember("The quokkaphone is in the drawer"), b.remember("The wombat is out")
    assert "--encrypt" in a.sync(folder).notices[0]
    assert a.sync(passphrase=PASSPHRASE).encrypted and text_in(folder) == ""
    before = snapshot(folder)
    for book, passphrase in ((b, None), (b, "wrong"), (a, "wrong"), (b, " ")):
        with pytest.raises(InvalidInput, match="passphrase"):
            book.sync(folder, passphrase=passphrase)
    assert (snapshot(folder), held(b)) == (before, ["The wombat is out"])
    monkeypatch.setenv("MOSSBOOK_SYNC_PASSPHRASE", PASSPHRASE.replace("ä", "a\u0308"))
    b.sync(folder)
    monkeypatch.delenv("MOSSBOOK_SYNC_PASSPHRASE")
    meet(folder, a, b)
    assert held(a) == held(b) and text_in(folder) == ""
    assert [path for path, data in snapshot(tmp_path).items() if b"battery" in data] == []

    # Neither a file that was altered under a fresh checksum is taken, nor a machine without the key.
    a.remember("The safe is open")
    path = written_by(a, folder)
    found = files.read(path)
    head, body = path.read_bytes().partition(b"\n")[0] + b"\n", found.body[:-1] + bytes([found.body[-1] ^ 1])
    path.write_bytes(head + files.hashlib.sha256(found.place.encode() + head + body).digest() + body)
    c.remember("Planted"), c.sync(tmp_path / "elsewhere")
    shutil.copytree(tmp_path / "elsewhere", folder, dirs_exist_ok=True)
    report = b.sync()
    assert report.added == 0 and sorted("altered" in each for each in report.problems) == [False, True]

    shutil.rmtree(tmp_path / "b" / "state")
    with pytest.raises(InvalidInput, match="is encrypted"):
        b.sync()


def test_a_newer_machine_loses_nothing(pair, folder, machine):
    a, b = pair
    memory = a.remember("The till runs Linux").memory
    path = written_by(a, folder)
    data = files.read(path).opened({}).replace(b'"memory":{', b'"memory":{"mood":"calm",')
    data = data.replace(b'"format":2', b'"format":3') + b'\n{"kind":"dream","of":"moss"}'
    path.write_bytes(files.sealed(path, data, files.PLAIN, {}))
    assert b.sync().problems == []
    b.update(memory.id, tags=["till"])
    b.sync()
    shutil.rmtree(path.parent)
    meet(folder, c := machine("c"))
    last = [line for line in map(json.loads, exported(c).splitlines()) if line["kind"] == "revision"][-1]
    assert (last["memory"]["mood"], last["memory"]["tags"], "mood" in last["lineage"]["sets"]) == (
        "calm",
        ["till"],
        False,
    )


def test_a_store_of_format_1_and_one_from_its_export_double_nothing(machine, folder, tmp_path):
    (tmp_path / "a" / "data").mkdir(parents=True)
    (tmp_path / "a" / "data" / "memory.db").write_bytes(
        gzip.decompress(FORMAT_1.with_suffix(".db.gz").read_bytes())
    )
    a, b = machine("a", "project"), machine("b", "project")
    b.import_from(FORMAT_1)
    for book in (a, b):
        book.learn([{"role": "user", "content": "From now on, always run the tests before you commit."}])
        book.garden.accept(*book.garden.inbox())
        book.garden.apply(
            {"actions": [{"type": "CREATE", "reason": "Gist", "newMemory": {"text": "Moss is slow"}}]}
        )
        book.garden.run()
    before, inbox = held(a), len(a.garden.inbox())
    meet(folder, a, b)
    assert held(a) == held(b) == before and len(a.garden.inbox()) == len(b.garden.inbox()) == inbox
    assert b.history("mem_zr45fjpt3xwv")[-1].relevant_count == 1


def test_two_machines_that_tidy_up_the_same_leave_one_of_each(pair, folder, clock):
    a, b = pair
    for book in pair:
        clock.advance(minutes=1)
        book.remember("The till runs Linux")
    a.remember("Bisect first, then read the diff", type="trace", tags=["novel-reasoning-pattern"])
    b.remember("Bisect first, then read the diff", type="trace", tags=["novel-reasoning-pattern"])
    meet(folder, a, b)
    assert a.garden.run().applied == b.garden.run().applied != []
    meet(folder, a, b)
    for book in pair:
        assert sorted(contents(book.recall(""))) == [
            "Bisect first, then read the diff",
            "The till runs Linux",
            "We deploy on Fridays",
        ]
        assert book.garden.inbox() == []


def checkout(path, branch, monkeypatch):
    (path / ".git").mkdir(parents=True, exist_ok=True)
    (path / ".git" / "HEAD").write_text(f"ref: refs/heads/{branch}\n")
    (path / ".git" / "config").write_text('[remote "origin"]\nurl = https://example.org/shop.git\n')
    monkeypatch.chdir(path)


def test_a_server_syncs_and_the_open_task_is_offered_in_the_other_checkout(
    machine, folder, tmp_path, monkeypatch
):
    checkout(tmp_path / "code" / "shop", "parser", monkeypatch)
    a = machine("a", None, sync_folder=str(folder))
    service = Service(lambda: workspace_of(a))
    service.workspace()
    a.sessions.checkpoint("Port the parser", next=["Lexer"])
    service.stop()

    checkout(tmp_path / "work" / "other-name", "main", monkeypatch)
    behind = Clock()
    behind.advance(days=-2)
    with Mossbook(
        tmp_path / "b.db", clock=behind, settings={"model": "none", "sync_folder": str(folder)}
    ) as b:
        admin.keep_up(workspace_of(b), tends=True)
        assert "Lexer" not in b.sessions.start().text
        checkout(tmp_path / "work" / "other-name", "parser", monkeypatch)
        started = b.sessions.start()
        assert "Next: Lexer" in started.text
        b.sessions.checkpoint(finished=True, session=started.session)
        admin.keep_up(workspace_of(b), tends=True)

    monkeypatch.chdir(tmp_path / "code" / "shop")
    a = machine("a", None)
    assert "Lexer" in a.sessions.start().text
    admin.keep_up(workspace_of(a), tends=True)
    assert "parser" not in a.sessions.start().text


@pytest.mark.sqlite_only
def test_the_command(cli, book, machine, folder, home, tmp_path):
    assert "mossbook sync FOLDER" in cli("sync", status=1).stderr
    assert "no folder" in cli("sync", folder / "deep" / "er", status=1).stderr
    cli("remember", "We deploy on Fridays"), cli("remember", "Dear diary", "--space", "diary")
    done = cli("sync", folder, "--encrypt", "--exclude", "diary", input=f"{PASSPHRASE}\r\n")
    saved = (home / "settings.toml").read_text()
    assert "sent 1 change" in done.stdout and "carried" in saved and "diary" in saved and "horse" not in saved

    other = machine("other", sync_exclude="none")
    admin.keep_up(workspace_of(other), tends=True)  # the settings file is not about this store
    assert len(json.loads(cli("sync", "--status", "--json").stdout)["machines"]) == 1
    assert other.sync(folder, passphrase=PASSPHRASE).added == 1
    cli("purge", book.recall("deploy")[0].memory.id, "--yes")
    cli("sync", "--include", "diary")
    status = cli("sync", "--status").stdout
    assert (status.count("last heard from"), status.count("has yet to confirm 1 purge")) == (2, 1)
    assert other.sync().purged == 1 and held(other) == ["Dear diary"]

    (own_folder(other) / "manifest.mbs").write_text("oops")
    assert "manifest.mbs" in cli("sync", status=1).stderr
    with Mossbook(settings={"model": "none"}) as running:
        cli("sync", "--off")
        running.remember("Not for the folder")
        before = snapshot(folder)
        admin.keep_up(workspace_of(running), tends=True)
    assert snapshot(folder) == before and "sync_folder" not in (home / "settings.toml").read_text()


@pytest.mark.sqlite_only
@pytest.mark.parametrize("name", ["Dropbox (Personal)", "Sync", "plain"])
def test_a_store_in_a_carried_folder_gets_a_warning(open_book, tmp_path, caplog, name):
    (tmp_path / "Sync" / ".stfolder").mkdir(parents=True)
    (tmp_path / ".dropbox").mkdir()
    book = open_book(tmp_path / name / "deep" / "memory.db", settings={"model": "none"})
    is_carried = name != "plain"
    assert ("mossbook sync FOLDER" in caplog.text, all(each.ok for each in book.doctor())) == (
        is_carried,
        not is_carried,
    )
    assert "Move it out" in book.sync(tmp_path / name).notices[-1]
