"""Kills writers at random moments, then checks that nothing acknowledged was lost.

Each round has two machines that sync, and whose stores begin in format 1. The second half of the trial
moves, replaces and damages a store under running servers, and checks the same.

    python -m tests.promises.crash_trial [--kills 2000] [--upheavals 28]
"""

import argparse
import gc
import gzip
import json
import logging
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path

from tests.promises import crash_writer
from tests.promises.crash_writer import IMPORTED, STEPS, know_later_formats, opened, teach

FULL_AT = 100_000  # bytes: the log soon passes this, and then the writer's disk is full
ROUND = 100  # kills

# A fork of a process that has done each step once is at work within milliseconds.
_PROCESSES = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_FORMAT_1 = Path(__file__).with_name("formats") / "1.db.gz"


class Writer:
    def __init__(self, machine, log, formats, room):
        self.machine, self._log = machine, log
        log.touch()
        self.process = _PROCESSES.Process(target=crash_writer.main, args=(machine, log, formats, room))
        self.process.start()

    @property
    def said(self):
        return [json.loads(line) for line in self._log.read_bytes().split(b"\n")[:-1]]

    def kill_after(self, seconds):
        """Counted from its first word. Returns what it was doing, if it was still running."""
        while not self._log.stat().st_size and self.process.is_alive():
            time.sleep(0.001)
        self.process.join(seconds)
        self.process.kill()
        self.process.join()
        said = self.said
        assert self.process.exitcode != 1, f"It failed after {said[-1:]}"
        if said[-1][0] == "refused":
            return None
        return next(words[1] for words in reversed(said) if words[0] == "begin")


class Round:
    def __init__(self, folder):
        self._folder, self._chance = folder, random.Random(folder.name)
        self._formats = {folder / name: 0 for name in ("one", "other")}  # the later ones that each has
        self.writers, self.interrupted = [], Counter()
        for machine in self._formats:
            machine.mkdir(parents=True)
            (machine / "store.db").touch(mode=0o600)
            (machine / "store.db").write_bytes(gzip.decompress(_FORMAT_1.read_bytes()))

    def run(self, kills, writers=4):
        machines, chance = list(self._formats), self._chance
        try:
            for machine in machines:
                self._migrate(machine)
            running = [self._start(machines[slot % 2]) for slot in range(writers)]
            halfway = kills // 2
            while self.interrupted.total() < kills:
                if halfway and self.interrupted.total() >= halfway:  # under writers that know no better
                    self._formats[machines[0]], halfway = 1, None
                    self._migrate(machines[0])
                slot = chance.randrange(writers)
                self._kill(running[slot], chance.uniform(0, 0.1))
                running[slot] = self._start(running[slot].machine)
            for each in running:
                self._kill(each, 0)
            if os.name == "posix":
                full = self._start(machines[1], FULL_AT)
                assert full.kill_after(120) is None and "disk" in full.said[-1][1], full.said[-1]
        finally:
            for each in self.writers:
                each.process.kill()

    def _start(self, machine, room=0):
        log = self._folder / f"w{len(self.writers)}"
        self.writers.append(Writer(machine, log, self._formats[machine], room))
        return self.writers[-1]

    def _kill(self, writer, seconds):
        self.interrupted.update(filter(None, [step := writer.kill_after(seconds)]))
        return step

    def _migrate(self, machine):
        """Each attempt is given longer, until one gets through."""
        seconds = self._chance.uniform(0.001, 0.002)
        while self._kill(self._start(machine), seconds) == "migration":
            seconds *= 2.5

    def verify(self):
        """Returns how many acknowledgements were checked."""
        with self._opened(self._folder / "newcomer") as book:
            self._verify_folder(book)
        checked = sum(map(self._verify_store, self._formats))
        held = []
        for machine in [*self._formats] * 2:
            with self._opened(machine) as book:
                report = book.sync()
                assert (report.problems, report.waiting) == ([], [])
                held.append({(each.id, each.content, *each.tags) for each in _memories(book)})
        assert held[-2] == held[-1], "The two machines differ after a sync."
        return checked

    def _opened(self, machine):
        know_later_formats(self._formats.get(machine, 0))
        return opened(machine)

    def _verify_folder(self, newcomer):
        """Whatever was written before a sync that finished is in the folder, whoever was killed since."""
        assert newcomer.sync().problems == []
        for said in (each.said for each in self.writers):
            end = max((at for at, words in enumerate(said) if words[0] == "synced"), default=0)
            for _, memory_id, _, text in (words for words in said[:end] if words[0] == "version"):
                assert text in [each.content for each in newcomer.history(memory_id)]

    def _verify_store(self, machine):
        said = [words for each in self.writers if each.machine == machine for words in each.said]
        with self._opened(machine) as book:
            changes = {change.id for change in book.audit()}
            lines = (each.content for each in _memories(book, origin="imported"))
            imported = Counter(each.partition(" line ")[0] for each in lines)
            checks = {
                "version": lambda key, version, text: book.history(key)[version - 1].content == text,
                "imported": lambda text, added: imported[text] == added == IMPORTED,
                "change": changes.__contains__,
                "pair": lambda one, other: book.get(one).tags == book.get(other).tags,  # all or nothing
                "synced": lambda problems: problems == [],
            }
            acknowledged = [words for words in said if words[0] in checks]
            assert [words for words in acknowledged if not checks[words[0]](*words[1:])] == []
            # A rule that was cut off is learned when it is heard again, and none is learned twice.
            rules = [words[2] for words in said if words[:2] == ["begin", "learn"]]
            for rule in rules:
                teach(book, rule)
            learned = Counter(each.session for each in _memories(book, tags=["learned"]))
            assert [rule for rule in rules if learned[rule] != 1] == []
            book.recall("step")  # which embeds what a killed writer left
            assert [finding for finding in book.doctor() if not finding.ok] == []
        return len(acknowledged)


def _memories(book, **filters):
    pages = range(0, book.count(**filters), 5_000)
    return [hit.memory for at in pages for hit in book.recall("", 5_000, offset=at, **filters)]


def kill_writers(folder, kills):
    (folder / "warm").mkdir()
    with opened(folder / "warm") as book:
        crash_writer.write(book, "warm", STEPS, lambda *_: None)
    gc.freeze()  # or each fork's collector would copy the whole heap
    interrupted, refusals, checked = Counter(), Counter(), 0
    while (left := kills - interrupted.total()) > 0:
        with tempfile.TemporaryDirectory(dir=folder) as own:
            trial = Round(Path(own, f"from{interrupted.total()}"))
            trial.run(min(left, ROUND))
            checked += trial.verify()
            interrupted += trial.interrupted
            refusals.update(
                words[1] for each in trial.writers for words in each.said if words[0] == "refused"
            )
    print("Kills:", json.dumps(interrupted))
    print("Refusals:", json.dumps(refusals))
    print(f"All {checked:,} acknowledged writes are there, and the stores check clean and agree.")


def upheave(folder, upheavals):
    from tests.promises.crash_upheavals import Upheavals

    know_later_formats(0)
    trial = Upheavals(folder / "upheaved" / "store.db")
    print("Upheavals:", dict(trial.run(servers=2, libraries=2, upheavals=upheavals)))
    print(f"All {trial.verify():,} acknowledged writes are in place; {trial.refused:,} were refused.")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--kills", type=int, default=2_000)
    parser.add_argument("--upheavals", type=int, default=28)
    given = parser.parse_args()
    logging.getLogger("mossbook").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ.update(MOSSBOOK_CONFIG=f"{folder}/none.toml", MOSSBOOK_STATE_FOLDER=f"{folder}/state")
        kill_writers(Path(folder), given.kills)
        if given.upheavals and os.name == "posix":  # Windows lets nobody move an open file
            upheave(Path(folder), given.upheavals)


if __name__ == "__main__":
    main()
