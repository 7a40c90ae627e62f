"""A large ChatGPT export: the memory that importing it takes, and when it can first be searched."""

import json
import random
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.bench import SPACE, STORE, Bench
from benchmarks.errors import BenchmarkError
from benchmarks.processes import spawn
from benchmarks.results import MISSING, NOT_MEASURED, Result, Table, Target
from mossbook import Mossbook

MEGABYTES = 500
QUICK_MEGABYTES = 5
RESIDENT = Target("<", 500, " MB")
EXCHANGES = 6  # in a conversation
SENTENCES = {"user": 2, "tool": 30, "assistant": 12}
EMBEDDED = 2_000  # messages, before the run is stopped
LAST_WORD = "zygomorphic"  # said once, at the very end


def run(bench: Bench) -> Result:
    folder = bench.folder()
    export, store = folder / "conversations.json", folder / STORE
    written = _generate(
        export, bench.corpus.sentences, (QUICK_MEGABYTES if bench.quick else MEGABYTES) * 10**6
    )
    bench.say(f"importing: {written:,} messages with {bench.model.name}")
    with spawn([sys.executable, "-m", __name__, export, store, str(bench.count(EMBEDDED))]) as child:
        while "peak" not in (measured := child.receive()):
            pass
    if measured.get("stored") != written or not measured["searched"]:
        raise BenchmarkError(f"Of {written:,} messages, the import gave {measured}.")
    peak = measured["peak"]
    rows = [
        ["export", f"{export.stat().st_size / 1e6:,.0f} MB, {written:,} messages", MISSING, MISSING],
        ["peak resident memory", f"{peak:,.0f} MB" if peak else NOT_MEASURED, *RESIDENT.cells(peak)],
        ["until the last message is found by keyword", f"{measured['seconds']:,.0f} s", MISSING, MISSING],
        ["embedded by then", f"{measured['embedded']:,} messages", MISSING, MISSING],
    ]
    return Result([Table("Importing a ChatGPT export", ["measure", "result", "target", "met"], rows)])


def _generate(path: Path, sentences: list[str], size: int) -> int:
    """Returns how many messages should be imported. Tool output should not, and fills the file as it does."""
    chance = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for number in count():
            is_last = file.tell() >= size
            texts = [
                (role, " ".join(chance.choices(sentences, k=length)))
                for _ in range(EXCHANGES)
                for role, length in SENTENCES.items()
            ]
            texts += [("user", LAST_WORD)] if is_last else []
            file.write(("," if number else "[") + json.dumps(_conversation(number, texts)) + "]" * is_last)
            if is_last:
                break
    return (number + 1) * EXCHANGES * 2 + 1


def _conversation(number: int, texts: list[tuple[str, str]]) -> dict[str, Any]:
    started = 1_700_000_000 + number * 3_600
    ids = [f"{number:08x}-0000-4000-8000-{index:012x}" for index in range(len(texts))]
    mapping = {
        key: {
            "id": key,
            "parent": ids[index - 1] if index else None,
            "message": {
                "id": key,
                "author": {"role": role, "name": None, "metadata": {}},
                "create_time": started + index * 10.5,
                "content": {"content_type": "text", "parts": [text]},
                "status": "finished_successfully",
                "metadata": {"finish_details": {"type": "stop"}, "request_id": key},
                "recipient": "all",
            },
        }
        for index, (key, (role, text)) in enumerate(zip(ids, texts, strict=True))
    }
    return {"title": f"Chat {number}", "id": ids[0], "mapping": mapping, "current_node": ids[-1]}


class _Enough(Exception):
    """Embedding works in pages of a fixed size, so its first pages show what it needs."""


def _measure(export: str, store: str, enough: int) -> None:
    started = time.monotonic()
    measured: dict[str, Any] = {}

    def progress(done: int, total: int | None) -> None:
        if total is None:
            print(json.dumps({"read": done}), flush=True)
        elif not measured:
            with Mossbook(store, SPACE, settings={"model": "none"}) as reader:
                found = [hit.memory.content for hit in reader.recall(LAST_WORD, limit=1)]
                measured.update(searched=found == [LAST_WORD], stored=reader.count(), embedded=done)
            measured["seconds"] = time.monotonic() - started
        elif done >= enough:
            raise _Enough

    with Mossbook(store, SPACE) as book, suppress(_Enough):
        book.import_from(export, progress=progress)
    print(json.dumps({**measured, "peak": _peak_megabytes()}), flush=True)


def _peak_megabytes() -> float | None:
    """Mapped files included. None where the system has no /proc."""
    status = Path("/proc/self/status")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6 if status.exists() else None


if __name__ == "__main__":
    _measure(sys.argv[1], sys.argv[2], int(sys.argv[3]))
