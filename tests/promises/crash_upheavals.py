"""The crash trial's second half: the store is moved, replaced and damaged under running servers."""

import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from itertools import count, cycle, islice
from pathlib import Path

import anyio
import apsw
from click.testing import CliRunner

from mossbook import Mossbook
from mossbook.cli.app import app
from tests.support import contents, server_process

KEYWORDS = {"model": "none", "backups": 0}
VARIABLES = {"MOSSBOOK_MODEL": "none", "MOSSBOOK_BACKUPS": "0", "MOSSBOOK_SERVE_PAGES": "false"}
KINDS = ("move", "move with -shm", "replace", "delete", "remove the log", "damage, repair", "damage, restore")

_LIBRARY = f"""
import sys, mossbook
with mossbook.Mossbook(sys.argv[1], "trial", settings={KEYWORDS}) as book:
    for line in sys.stdin:
        try:
            print(int(book.remember(line.strip()).created), flush=True)
        except mossbook.StoreError:
            print(0, flush=True)
"""


class Upheavals:
    """A write must be in the file that was the store when it began, or in one that followed."""

    def __init__(self, store, seed=0):
        self.store, self.chance = store, random.Random(seed)
        self.backup = store.with_name("good.db")
        self.retired = []  # each file that the store was, in order
        self.acknowledged = []  # a text, and how many files had been retired when it was sent
        self.by_writer, self.refused = Counter(), 0
        self.stopping = threading.Event()

    def run(self, *, servers, libraries, upheavals):
        with Mossbook(self.store, "trial", settings=KEYWORDS) as book:
            book.remember_many({"content": f"Seed {n}"} for n in range(200))
        self._command("backup", self.backup)
        writers = [
            *(threading.Thread(target=anyio.run, args=(self._serve, f"s{n}")) for n in range(servers)),
            *(threading.Thread(target=self._embed, args=(f"l{n}",)) for n in range(libraries)),
        ]
        kinds = list(islice(cycle(KINDS), upheavals))
        for each in writers:
            each.start()
        try:
            for kind in kinds:
                self._await_writes(writers)
                self._upheave(kind)
            self._await_writes(writers)
        finally:
            self.stopping.set()
            for each in writers:
                each.join()
        return Counter(kinds)

    def verify(self):
        """Returns how many acknowledgements were checked."""
        last = {}
        for number, path in enumerate([*self.retired, self.store]):
            if ".damaged-" in path.name:
                lines = map(json.loads, self._command("export", "--store", path).splitlines())
                texts = [each["memory"]["content"] for each in lines if each["kind"] == "revision"]
            else:
                with Mossbook(path, "trial", settings=KEYWORDS) as book:
                    assert [each for each in book.doctor() if not each.ok] == []
                    pages = range(0, book.count(), 5_000)
                    texts = [text for at in pages for text in contents(book.recall("", 5_000, offset=at))]
            last |= dict.fromkeys(texts, number)
        assert [text for text, _ in self.acknowledged if text not in last] == [], "lost"
        assert [text for text, began in self.acknowledged if last[text] < began] == [], "falsely acknowledged"
        return len(self.acknowledged)

    def _upheave(self, kind):
        store, away = self.store, self.store.with_name(f"away{len(self.retired)}.db")
        if kind.startswith("move"):
            for suffix in ("", "-wal", "-shm")[: 2 + ("shm" in kind)]:
                with suppress(FileNotFoundError):
                    Path(f"{store}{suffix}").rename(f"{away}{suffix}")
            self.retired.append(away)
            self._command("restore", self.backup, "--yes")
            self.retired += list(set(store.parent.glob("*.before-restore-??????")) - set(self.retired))
        elif kind in ("replace", "delete"):
            for suffix in ("", "-wal"):  # only so that the trial can still look inside
                os.link(f"{store}{suffix}", f"{away}{suffix}")
            if kind == "replace":
                store.with_name("incoming").write_bytes(self.backup.read_bytes())
                store.with_name("incoming").chmod(0o600)
                store.with_name("incoming").replace(store)
            else:
                store.unlink()
            self.retired.append(away)
            if kind == "delete":
                self._command("remember", "A fresh start")
                self._command("restore", self.backup, "--yes")
                self.retired += list(set(store.parent.glob("*.before-restore-??????")) - set(self.retired))
        elif kind == "remove the log":
            for suffix in self.chance.choice([["-wal"], ["-shm"], ["-wal", "-shm"]]):
                Path(f"{store}{suffix}").unlink()
        else:
            self._damage()
            if "repair" in kind:  # which must carry every write over
                assert b"damaged file is kept" in self._command("doctor", "--repair", "--json")
            else:
                kept = Path(json.loads(self._command("restore", self.backup, "--yes", "--json"))["kept"])
                assert ".damaged-" in kept.name
                self.retired.append(kept)

    def _damage(self):
        """A page that no memory depends on alone, and that these writers do not write again."""
        table = self.chance.choice(["marks", "lessons", "models", "tombstones_by_time"])
        with closing(apsw.Connection(str(self.store))) as db:
            db.set_busy_timeout(20_000)
            page = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (table,)).get
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        with self.store.open("r+b") as file:
            file.seek((page - 1) * 4096)
            file.write(bytes(4096))

    def _command(self, *arguments):
        chosen = () if "--store" in arguments else ("--store", self.store)
        words = [*map(str, (*arguments, *chosen)), "--space", "trial"]
        done = CliRunner().invoke(app, words, env=VARIABLES, catch_exceptions=False)
        assert done.exit_code == 0, (arguments, done.output)
        return done.stdout_bytes

    def _await_writes(self, writers):
        """Every writer has to recover by itself."""
        before, deadline = self.by_writer.copy(), time.monotonic() + 120
        while sum(more >= 3 for more in (self.by_writer - before).values()) < len(writers):
            assert all(each.is_alive() for each in writers)
            assert time.monotonic() < deadline, "a writer never wrote again"
            time.sleep(0.02)

    def _texts(self, name):
        for number in count():
            if self.stopping.wait(0.02):
                return
            yield f"{name} wrote {number}", len(self.retired)

    def _note(self, name, text, began, is_stored):
        if is_stored:
            self.acknowledged.append((text, began))
            self.by_writer[name] += 1
        else:
            self.refused += 1

    async def _serve(self, name):
        async with server_process("--store", str(self.store), "--space", "trial", **VARIABLES) as agent:
            for text, began in self._texts(name):
                result = await agent.client.call_tool("store_chunk", {"content": text, "metadata": {}})
                self._note(name, text, began, not result.is_error)

    def _embed(self, name):
        command, pipe = [sys.executable, "-c", _LIBRARY, str(self.store)], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
            for text, began in self._texts(name):
                print(text, file=process.stdin, flush=True)
                self._note(name, text, began, json.loads(process.stdout.readline()))
