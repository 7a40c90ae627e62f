"""Three machines, each with its own store, clock and copy of the folder, and a carrier that does its worst.

`python -m tests.sync.replicas SEEDS [STEPS] [FIRST_SEED]` runs more of it than the tests do.
"""

import io
import logging
import os
import random
import shutil
import sys
import tempfile
import zlib
from collections import Counter
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

from mossbook import Conflict, InvalidInput, Mossbook, NotFound
from mossbook.book import workspace_of
from mossbook.core.ids import MEMORY_ID
from mossbook.core.memory import REVISED_FIELDS, STATUSES, Selection
from mossbook.core.records import RecordKind
from mossbook.operations import admin, sync
from mossbook.store.protocol import walk
from mossbook.sync import folder as sync_folder
from mossbook.workspace.workspace import find
from tests.support import Clock, bytes_beside

TAGS, SPACES = ("red", "green", "blue", "grey"), ("one", "two", "three")


class Killed(BaseException):
    pass


def status_of(book):
    return sync.status(workspace_of(book), None)


def text_in(folder):
    """All that a folder's files hold, if they are not encrypted."""
    found = b""
    for path in folder.rglob("*.mbs"):
        with suppress(zlib.error):
            found += zlib.decompress(path.read_bytes().partition(b"\n")[2][32:])
    return found.decode()


class Replica:
    def __init__(self, home):
        self.home, self.folder, self.clock = home, home / "folder", Clock()
        self.store = home / "data" / "memory.db"
        self.folder.mkdir(parents=True)
        self.own = set()  # its folders in the folder
        self.book = None
        self.open()

    def open(self):
        if self.book:
            self.book.close()
        settings = {"model": "none", "state_folder": str(self.home / "state")}
        self.book = Mossbook(self.store, "one", self.clock, settings=settings)

    def sync(self):
        before = set(self.folder.iterdir())
        try:
            return self.book.sync(self.folder)
        finally:
            self.own |= {each.name for each in self.folder.iterdir() if each not in before}

    def memories(self):
        with workspace_of(self.book).reading() as (reader, spaces):
            return [
                each.memory for each in walk(reader, Selection(spaces=spaces.reachable, statuses=STATUSES))
            ]


class Trial:
    def __init__(self, home, seed):
        self.random, self.done = random.Random(seed), Counter()
        self.replicas = [Replica(home / name) for name in "abc"]
        self.texts = {}  # every acknowledged text, with the memory that it was given to
        self.purged, self.purged_keys, self.keys = set(), set(), {}
        self.gone = {each: set() for each in self.replicas}  # the texts that each has purged itself
        for each in self.replicas:
            each.book.remember_many(
                {"content": f"About {space}", "space": space, "source_key": space} for space in SPACES
            )

    def run(self, steps):
        weights = {
            self.remember: 6,
            self.import_row: 4,
            self.edit: 14,
            self.undo: 4,
            self.merge: 2,
            self.purge: 2,
            self.alter_space: 1,
            self.checkpoint: 3,
            self.decide: 2,
            self.read: 2,
            self.skew: 2,
            self.sync: 8,
            self.kill: 4,
            self.carry: 10,
            self.meet: 5,
            self.restore: 1,
            self.exchange: 1,
        }
        exchanges = (self.sync, self.kill, self.exchange, self.meet, self.restore)
        try:
            for action in self.random.choices(list(weights), list(weights.values()), k=steps):
                replica = self.random.choice(self.replicas)
                replica.clock.advance(seconds=self.random.choice((0, 1, 60)))
                refusals = () if action in exchanges else (Conflict, InvalidInput, NotFound)
                with suppress(*refusals):
                    action(replica)
                    self.done[action.__name__] += 1
                if action in exchanges and self.gone[replica]:
                    assert not self.gone[replica] & {each.content for each in replica.memories()}
            self.settle()
            self.check()
        finally:
            for each in self.replicas:
                each.book.close()

    def text(self):
        return f"Text number {self.random.getrandbits(48):015}"

    def pick(self, replica, fits=lambda memory: True):
        """Mostly one of the oldest, so that the three often work on the same."""
        found = [each for each in replica.memories() if each.source_key not in SPACES and fits(each)]
        if not found:
            raise NotFound
        found.sort(key=lambda each: (each.created_at, each.content))
        return self.random.choice(found[: self.random.choice((2, 3, 1_000))])

    @contextmanager
    def within(self, replica, memory):
        settings = {"model": "none", "state_folder": str(replica.home / "state")}
        if memory.space in (replica.book.space, "global"):
            yield replica.book
        else:
            with Mossbook(replica.store, memory.space, replica.clock, settings=settings) as book:
                yield book

    def remember(self, replica):
        memory = replica.book.remember(
            self.text(), space=self.random.choice((*SPACES, "one", "global"))
        ).memory
        self.texts[memory.content] = memory.id

    def import_row(self, replica):
        row = f"Row number {self.random.randrange(6)} of the table"
        if replica.book.import_from(io.BytesIO(f"text\n{row}\n".encode()), format="csv").added:
            for each in replica.memories():
                if each.content == row:
                    self.keys[each.id] = row

    def edit(self, replica):
        memory, choose = self.pick(replica), self.random.choice
        fields = choose(
            [
                *[{"content": self.text()}] * 3,
                {"tags": self.random.sample(TAGS, 2)},
                {"importance": choose((0.2, 0.5, 0.8))},
                {"summary": choose(TAGS)},
                {"status": choose(("active", "archived"))},
                {"extra": {choose(TAGS): choose((1, 2, None))}},
                {"related": [self.pick(replica).id]},
                {"space": choose((*SPACES, "global"))},
                {"source_key": choose((None, f"key {self.text()}"))},
            ]
        )
        with self.within(replica, memory) as book:
            book.update(memory.id, **fields)
        if "content" in fields:
            self.texts[fields["content"]] = memory.id

    def undo(self, replica):
        change = self.random.choice(replica.book.audit(limit=6))
        with workspace_of(replica.book).store.reading() as reader:
            is_fixture = any(each.memory.source_key in SPACES for each in reader.revisions_of(change.id))
        if not is_fixture:
            replica.book.undo(change.id)

    def merge(self, replica):
        target = self.pick(replica, lambda each: each.status == "active")
        source = self.pick(
            replica, lambda each: (each.space, each.status) == (target.space, "active") and each != target
        )
        action = {"type": "MERGE", "targetId": target.id, "mergeSourceIds": [source.id], "reason": "The same"}
        with self.within(replica, target) as book:
            book.garden.apply({"actions": [action]})

    def purge(self, replica):
        memory = self.pick(replica)
        with self.within(replica, memory) as book:
            versions = book.history(memory.id)
            book.purge(memory.id)
        self.purged.add(memory.id)
        rows = {each.content for each in versions if each.content.startswith("Row")}
        self.purged_keys |= rows
        self.gone[replica] |= {each.content for each in versions} - rows

    def alter_space(self, replica):
        if self.random.random() < 0.6:
            replica.book.rename_space(self.random.choice(SPACES), self.text())
        else:
            replica.book.merge_spaces("three", "two")

    def checkpoint(self, replica):
        session = self.random.choice(TAGS)
        if self.random.random() < 0.2:
            replica.book.sessions.end(session, discard=True)
        else:
            finished = self.random.random() < 0.3
            replica.book.sessions.checkpoint(
                f"Task {session}", next=[self.text()], finished=finished, session=session
            )

    def decide(self, replica):
        for proposal in replica.book.garden.inbox()[:1]:
            self.random.choice((replica.book.garden.accept, replica.book.garden.reject))(proposal)

    def read(self, replica):
        memory = self.pick(replica)
        replica.book.get(memory.id)

    def skew(self, replica):
        replica.clock.advance(days=self.random.choice((-400, -1, 1, 400)))

    def exchange(self, replica):
        self.random.choice(self.replicas).book.export_to(file := io.StringIO())
        assert replica.book.import_from(io.BytesIO(file.getvalue().encode())).problems == []

    def sync(self, replica):
        report = replica.sync()
        assert report.problems == []
        self.done["clashes"] += report.clashes

    def meet(self, replica):
        other = self.random.choice([each for each in self.replicas if each is not replica])
        self.sync(other)
        self.carry(other, replica, 1)
        self.sync(replica)

    def restore(self, replica):
        """Take a backup, or go back to it. What is lost so is in the folder."""
        settings, backup = workspace_of(replica.book).settings, replica.home / "backup.db"
        if not backup.exists():
            return admin.back_up(settings, backup)
        self.sync(replica)
        admin.restore(settings, backup)
        backup.unlink()
        self.done["restored"] += 1
        return self.sync(replica)

    def kill(self, replica):
        """At a random one of its commits, writes and deletions. Half a draft is left behind."""
        left, store = [self.random.randrange(7)], workspace_of(replica.book).store
        commit, write, unlink = store._commit, sync_folder.write_atomically, Path.unlink

        def mortal(function):
            def call(*arguments, **options):
                left[0] -= 1
                if left[0] < 0:
                    if function is write:
                        path, data = arguments
                        path.with_name(f".{path.name}.0123456789ab.tmp").write_bytes(data[: len(data) // 2])
                    raise Killed
                return function(*arguments, **options)

            return call

        try:
            with (
                patch.object(store, "_commit", mortal(commit)),
                patch.object(sync_folder, "write_atomically", mortal(write)),
                patch.object(Path, "unlink", mortal(unlink)),
            ):
                replica.sync()
        except Killed:
            self.done["killed midway"] += 1
            replica.open()

    def carry(self, source, target=None, care=None):
        """Some of one machine's files to one other, so the three are seldom all in touch."""
        target = target or self.random.choice([each for each in self.replicas if each is not source])
        care = care or self.random.choice((0.5, 0.8, 1))
        for name in source.own:
            here, there = source.folder / name, target.folder / name
            there.mkdir(exist_ok=True)
            paths = sorted(here.iterdir(), key=lambda each: each.stat().st_mtime_ns) if here.is_dir() else []
            for path in paths:
                data = path.read_bytes()
                if self.random.random() < care:
                    (there / path.name).write_bytes(data)
                elif self.random.random() < 0.5:
                    (there / path.name).write_bytes(data[: self.random.choice((0, len(data) // 2))])
            for path in there.iterdir():
                if care == 1 and path not in {there / each.name for each in paths}:
                    path.unlink()

    def settle(self):
        for _ in range(12):
            before = [sorted(each.folder.rglob("*")) for each in self.replicas]
            for source in self.replicas:
                self.sync(source)
                for target in self.replicas:
                    if target is not source:
                        self.carry(source, target, 1)
            if before == [sorted(each.folder.rglob("*")) for each in self.replicas]:
                return
        raise AssertionError("They never stop writing.")

    def check(self):
        first = self.replicas[0]
        joiner = Replica(first.home.parent / "d")
        self.replicas.append(joiner)
        own = status_of(first.book).machines[0].id
        shutil.copytree(first.folder / own, joiner.folder / own)
        assert (joiner.sync().waiting, first.sync().waiting) == ([], [])
        views = [self.view(each, first) for each in self.replicas]
        for view in views[1:]:
            for name, part in view.items():
                assert part == views[0][name], (name, _difference(part, views[0][name]))
        gone = set().union(*self.gone.values())
        for replica in self.replicas:
            assert [each for each in replica.book.doctor() if not each.ok] == []
            kept = {
                version.content for each in replica.memories() for version in replica.book.history(each.id)
            }
            held = bytes_beside(replica.store).decode(errors="ignore") + text_in(replica.folder)
            assert [each for each in gone if each in held] == []
            for memory_id in self.purged:
                assert self.known_as(replica, memory_id) is None
            for text, memory_id in self.texts.items():
                assert text in kept or self.was_purged(replica, memory_id), text
        assert not any(each.unconfirmed_purges for each in status_of(first.book).machines)

    def was_purged(self, replica, memory_id):
        """By someone's wish: itself, or as another machine's copy of the same row."""
        return self.known_as(replica, memory_id) is None and (
            memory_id in self.purged or self.keys.get(memory_id) in self.purged_keys
        )

    def known_as(self, replica, memory_id):
        with suppress(NotFound), workspace_of(replica.book).reading() as (reader, spaces):
            return find(reader, spaces, memory_id).memory.id

    def view(self, replica, first):
        """With ids as the first knows them."""

        known_as = cache(partial(self.known_as, first))

        def worded(value):
            return MEMORY_ID.sub(lambda found: known_as(found[0]) or "purged", str(value))

        names = [name for name in REVISED_FIELDS if name not in ("version", "updated_at")]
        with workspace_of(replica.book).reading() as (reader, spaces):
            checkpoints = list(reader.records(spaces.reachable, RecordKind.CHECKPOINT))
            proposals = list(reader.records(spaces.reachable, RecordKind.PROPOSAL))
            uses = {worded(each.id): each.values["access_count"] for each in reader.usage(spaces.reachable)}
        return {
            "memories": {
                (worded(each.id), name): worded(getattr(each, name))
                for each in replica.memories()
                for name in names
            },
            "checkpoints": {each.key: (each.value["next"], each.value["finished"]) for each in checkpoints},
            "inbox": {each.key: worded(each.value["actions"]) for each in proposals},
            "uses": {key: count for key, count in uses.items() if count},
        }


def _difference(one, other):
    return {key: (one.get(key), other.get(key)) for key in {*one, *other} if one.get(key) != other.get(key)}


def run(home, seed, steps):
    """Ids and file names come from the seed too, so a failure can be run again."""
    with patch("os.urandom", random.Random(f"ids {seed}").randbytes):
        trial = Trial(home, seed)
        trial.run(steps)
    return trial.done


def main(seeds, steps=200, first=0):
    logging.disable(logging.WARNING)
    done, failed = Counter(), []
    for seed in range(first, first + seeds):
        with tempfile.TemporaryDirectory() as name:
            os.environ["MOSSBOOK_CONFIG"] = str(Path(name) / "settings.toml")
            try:
                done += run(Path(name), seed, steps)
            except AssertionError as error:
                failed.append(seed)
                print(f"Seed {seed}: {error!r:.1500}")
                if seeds == 1:
                    raise
    print(f"{seeds} seeds of {steps} steps, {len(failed)} failed. {dict(done)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
