"""A large ChatGPT export: the memory that importing it takes, and when it can first be searched."""

import json
import os
import random
import sys
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import SPACE, STORE, Bench
from benchmarks.corpus import Floats
from benchmarks.errors import BenchmarkError
from benchmarks.processes import spawn
from benchmarks.results import NO_TARGET, NOT_MEASURED, Result, Table, Target
from mossbook import Mossbook
from mossbook.inference.loader import load_embedder

MEGABYTES = 500
QUICK_MEGABYTES = 0.2
RESIDENT = Target("<", 500, " MB")
EXCHANGES = 6  # in a conversation
SENTENCES = {"user": 2, "tool": 30, "assistant": 12}
REALLY_EMBEDDED = 2_000  # passages
LAST_WORD = "zygomorphic"  # said once, at the very end


def run(bench: Bench) -> Result:
    folder = bench.folder()
    export, store = folder / "conversations.json", folder / STORE
    written = _generate(
        export, bench.corpus.sentences, (QUICK_MEGABYTES if bench.quick else MEGABYTES) * 10**6
    )
    bench.say(f"importing: {written:,} messages with {bench.model.name}")
    command = [sys.executable, "-m", __name__, export, store, str(bench.count(REALLY_EMBEDDED))]
    with spawn(command, {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}) as child:
        while "peak" not in (measured := child.receive()):
            pass
    if measured.get("stored") != written or not measured["searched"]:
        raise BenchmarkError(f"Of {written:,} messages, the import gave {measured}.")
    peak = measured["peak"]
    rows = [
        ["export", f"{export.stat().st_size / 1e6:,.0f} MB, {written:,} messages", NO_TARGET],
        ["peak resident memory", f"{peak:,.0f} MB" if peak else NOT_MEASURED, RESIDENT.cell(peak)],
        ["until the last message is found by keyword", f"{measured['seconds']:,.0f} s", NO_TARGET],
        ["embedded by then", f"{measured['embedded']:,} messages", NO_TARGET],
    ]
    return Result([Table("Importing a ChatGPT export", ["measure", "result", "target"], rows)])


def _generate(path: Path, sentences: list[str], size: float) -> int:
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


class _Hurried:
    """The real model for the first passages and random vectors after, so that the run can reach its end."""

    def __init__(self, real: int) -> None:
        self._model, self._left = load_embedder("default", download=False), real
        self.name = self._model.name
        self._dimensions = len(self.embed_query("a"))

    def embed_query(self, text: str) -> Floats:
        return self._model.embed_query(text)

    def embed_documents(self, texts: Sequence[str]) -> Floats:
        left, self._left = self._left, self._left - len(texts)
        if left > 0:
            return self._model.embed_documents(texts)
        return np.random.default_rng(-left).standard_normal((len(texts), self._dimensions), np.float32)


def _measure(export: str, store: str, real: int) -> None:
    started = time.monotonic()
    measured: dict[str, Any] = {}

    def progress(done: int, total: int | None) -> None:
        print(json.dumps({"done": done}), flush=True)  # the parent gives up on a silent child
        if total is not None and not measured:
            with Mossbook(store, SPACE, settings={"model": "none"}) as reader:
                found = [hit.memory.content for hit in reader.recall(LAST_WORD, limit=1)]
                measured.update(searched=found == [LAST_WORD], stored=reader.count(), embedded=done)
            measured["seconds"] = time.monotonic() - started

    with Mossbook(store, SPACE, embedder=_Hurried(real)) as book:
        book.import_from(export, progress=progress)
    print(json.dumps({**measured, "peak": _peak_megabytes()}), flush=True)


def _peak_megabytes() -> float | None:
    """Mapped files included. None where the system has no /proc."""
    status = Path("/proc/self/status")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6 if status.exists() else None


if __name__ == "__main__":
    _measure(sys.argv[1], sys.argv[2], int(sys.argv[3]))
