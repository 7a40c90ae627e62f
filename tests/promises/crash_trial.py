"""Kills writers at random moments, then checks that nothing acknowledged was lost.

Then it moves, replaces and damages a store under running servers, and checks the same.

The full trial: python -m tests.promises.crash_trial
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from mossbook import Mossbook
from mossbook.store.sqlite import schema
from tests.promises.crash_upheavals import Upheavals
from tests.promises.crash_writer import IMPORTED, with_later_formats

FULL_AT = 100_000  # bytes: the log soon passes this, and then the writer's disk is full


class Writer:
    def __init__(self, store, name, formats, room=0):
        script = Path(__file__).with_name("crash_writer.py")
        self.process = subprocess.Popen(
            [sys.executable, "-P", script, store, name, str(formats), str(room)], stdout=subprocess.PIPE
        )
        self.said, self.migrates = [], False
        self.begun = threading.Event()
        self.listener = threading.Thread(target=self._listen)
        self.listener.start()

    def _listen(self):
        with self.process:
            for line in self.process.stdout:
                self.said += [json.loads(line)] if line.endswith(b"\n") else []
                self.begun.set()
        self.begun.set()

    def end(self, *, kill=True):
        """What it was doing, if it was still running."""
        was_running = kill and self.process.poll() is None
        if kill:
            self.process.kill()
        self.listener.join()
        assert was_running or self.said[-1][0] == "refused", self.said[-1:]
        step = next((words[1] for words in reversed(self.said) if words[0] == "begin"), "start")
        return ("migration" if step == "open" and self.migrates else step) if was_running else None


def run(store, *, writers, kills, migrations, seed=0):
    """Returns the kills by what they interrupted, what the writers said, and the formats added."""
    chance, everyone, interrupted, formats = random.Random(seed), [], Counter(), 0

    def start(room=0):
        everyone.append(Writer(str(store), f"w{len(everyone)}", formats, room))
        return everyone[-1]

    running = [start() for _ in range(writers)]
    try:
        while interrupted.total() < kills:
            slot = chance.randrange(writers)
            running[slot].begun.wait()
            time.sleep(chance.uniform(0, 0.3))
            interrupted.update(filter(None, [running[slot].end()]))
            if formats < migrations and interrupted.total() >= kills * (formats + 1) / (migrations + 1):
                formats += 1
                migrator = start()
                migrator.migrates = True
                migrator.begun.wait()
                time.sleep(chance.uniform(0.02, 0.12))
                interrupted.update(filter(None, [migrator.end()]))
            running[slot] = start()
        if os.name == "posix":
            start(FULL_AT).end(kill=False)
    finally:
        for writer in everyone:
            writer.process.kill()
            writer.listener.join()
    return interrupted, [words for writer in everyone for words in writer.said], formats


def verify(store, said, formats):
    """Returns how many acknowledgements were checked."""
    with (
        patch.object(schema, "MIGRATIONS", with_later_formats(formats)),
        Mossbook(store, "trial", settings={"model": "none"}) as book,
    ):
        assert [finding for finding in book.doctor() if not finding.ok] == []
        changes, imported = {change.id for change in book.audit()}, Counter()
        for offset in range(0, book.count(origin="imported"), 5_000):
            page = book.recall("", 5_000, offset=offset, origin="imported")
            imported.update(hit.memory.content.partition(" line ")[0] for hit in page)
        checks = {
            "version": lambda memory_id, version, text: book.history(memory_id)[version - 1].content == text,
            "imported": lambda text, added: imported[text] == added == IMPORTED,
            "change": changes.__contains__,
            "pair": lambda one, other: book.get(one).tags == book.get(other).tags,  # a plan is all or nothing
        }
        acknowledged = [words for words in said if words[0] in checks]
        assert [words for words in acknowledged if not checks[words[0]](*words[1:])] == []
    return len(acknowledged)


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(MOSSBOOK_CONFIG=f"{folder}/none.toml", MOSSBOOK_STATE_FOLDER=f"{folder}/state")
        store = Path(folder, "store.db")
        interrupted, said, formats = run(store, writers=8, kills=200, migrations=8)
        print("Kills:", dict(interrupted))
        print(
            "Refusals:",
            dict(Counter(words[1].replace(str(store), "STORE") for words in said if words[0] == "refused")),
        )
        print(
            f"All {verify(store, said, formats):,} acknowledged writes are there, and the store checks clean."
        )
        if os.name == "posix":  # Windows lets nobody move an open file
            trial = Upheavals(Path(folder, "upheaved", "store.db"))
            print("Upheavals:", dict(trial.run(servers=2, libraries=2, upheavals=28)))
            print(f"All {trial.verify():,} acknowledged writes are in place; {trial.refused:,} were refused.")


if __name__ == "__main__":
    main()
