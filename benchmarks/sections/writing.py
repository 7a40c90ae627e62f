"""The CPU time of a large import, its undo and very long memories, beside an earlier checkout's."""

import base64
import csv
import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import mossbook
from benchmarks import writer
from benchmarks.bench import STORE, Bench
from benchmarks.errors import BenchmarkError
from benchmarks.processes import Child, spawn
from benchmarks.results import MISSING, NO_TARGET, NOT_MEASURED, Result, Table, Target

ROWS, QUICK_ROWS = 50_000, 200
CHARACTERS, QUICK_CHARACTERS = 2_000_000, 2_000
FASTER = Target("≥", 3, "×")
BESIDE_ENGLISH = Target("≤", 2, "×")
# Characters at random make more distinct pairs than any real text does.
SCRIPTS = {
    "Chinese": [*map(chr, range(0x4E00, 0x4E00 + 3_000)), *"，。" * 100],
    "Japanese": [
        *map(chr, [*range(0x3041, 0x3097), *range(0x30A1, 0x30FB)] * 6),
        *map(chr, range(0x4E00, 0x5200)),
    ],
    "Thai": [*map(chr, range(0x0E01, 0x0E3A)), " "],
}


def run(bench: Bench) -> Result:
    notes = [] if bench.earlier else ["Give `--earlier` the folder of another checkout to compare with it."]
    return Result([_import_and_undo(bench), _long_memories(bench)], notes)


@contextmanager
def _writer(bench: Bench, earlier: Path | None = None) -> Iterator[Child]:
    source = earlier or Path(mossbook.__file__).parents[1]
    command = [sys.executable, "-P", writer.__file__, bench.folder() / STORE]
    with spawn(command, {**os.environ, "PYTHONPATH": str(source)}) as child:
        if not Path(child.receive()).is_relative_to(source):
            raise BenchmarkError(f"Another Mossbook was imported in place of that in {source}.")
        yield child


def _import_and_undo(bench: Bench) -> Table:
    count = QUICK_ROWS if bench.quick else ROWS
    table = bench.folder() / "notes.csv"
    with table.open("w", encoding="utf-8", newline="") as file:
        lines = csv.writer(file)
        lines.writerow(["text", "date", "tags", "author"])
        for record in (each for batch in bench.corpus.batches(count) for each in batch.records):
            tags = ",".join(record.get("tags", ()))
            lines.writerow([record["content"], record["occurred_at"], tags, record["author"]])
    bench.say(f"writing: importing {count:,} rows, and undoing that")
    with ExitStack() as stack:
        checkouts = [None, bench.earlier] if bench.earlier else [None]
        children = [stack.enter_context(_writer(bench, each)) for each in checkouts]
        imported = _at_once(children, "import_from", [str(table)] * len(children), count)
        undone = _at_once(children, "undo", [each["group"] for each in imported], 0)
    rows = []
    for measure, (ours, *theirs) in (("import", imported), ("its undo", undone)):
        ratio = theirs[0]["seconds"] / max(ours["seconds"], 1e-3) if theirs else None
        compared = [f"{theirs[0]['seconds']:.1f} s", f"{ratio:.2f}×"] if theirs else [NOT_MEASURED, MISSING]
        rows.append([measure, f"{ours['seconds']:.1f} s", *compared, FASTER.cell(ratio)])
    columns = ["measure", "Mossbook", "earlier checkout", "speed-up", "target"]
    return Table(f"CPU time for a table of {count:,} rows, by keywords only", columns, rows)


def _at_once(children: list[Child], call: str, given: list[str], memories: int) -> list[Any]:
    for child, each in zip(children, given, strict=True):
        child.send([call, each])
    answers = [child.receive() for child in children]
    if any(each["memories"] != memories for each in answers):
        raise BenchmarkError(f"`{call}` should have left {memories:,} memories, and gave {answers}.")
    return answers


def _long_memories(bench: Bench) -> Table:
    size, chance = QUICK_CHARACTERS if bench.quick else CHARACTERS, random.Random(0)
    texts = {"English": " ".join(chance.choices(bench.corpus.sentences, k=size // 20))}
    texts |= {name: "".join(chance.choices(letters, k=size)) for name, letters in SCRIPTS.items()}
    texts["base64"] = base64.b64encode(chance.randbytes(size)).decode()
    bench.say(f"writing: memories of {size:,} characters")
    file, seconds = bench.folder() / "long.txt", {}
    with _writer(bench) as child:
        for count, (name, text) in enumerate(texts.items(), 1):
            file.write_text(text[:size], encoding="utf-8")
            seconds[name] = _at_once([child], "remember", [str(file)], count)[0]["seconds"]
    english = max(seconds.pop("English"), 1e-3)
    rows = [["English", f"{english:.1f} s", MISSING, NO_TARGET]]
    rows += [
        [name, f"{each:.1f} s", f"{each / english:.2f}×", BESIDE_ENGLISH.cell(each / english)]
        for name, each in seconds.items()
    ]
    columns = ["text", "Mossbook", "beside English", "target"]
    return Table(f"CPU time for one memory of {size:,} characters, by keywords only", columns, rows)
