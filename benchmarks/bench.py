"""What every section is given: the options, the data, the models and the stores."""

import multiprocessing
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from benchmarks.corpus import Corpus, Floats
from benchmarks.embedders import Memoised
from benchmarks.errors import BenchmarkError
from benchmarks.kept import kept
from benchmarks.peers import mem0
from benchmarks.suites import Record, Suite, load_suites, shortened, work_suites
from mossbook import Context, Embedder, Hits, Mossbook
from mossbook.inference.loader import load_embedder

Answer = TypeVar("Answer", Hits, Context)

SPACE = "bench"
STORE = "store.db"
SYNTHETIC_FROM = 100_000  # smaller stores are embedded by the real model
VECTORS_KEPT_UP_TO = 100_000
K_BY_FAMILY = {"docs": 3, "preferences": 3, "rules": 3, "assistant": 3, "channel": 1}
DEFAULT_K = 10


@dataclass(kw_only=True)
class Bench:
    data: Path
    work: Path  # kept between runs
    scratch: Path  # removed after this one
    sizes: Sequence[int]
    k: int | None = None
    quick: bool = False
    reranker: bool = False
    earlier: Path | None = None  # holds another version's package `mossbook`
    _embedders: dict[str, Memoised] = field(default_factory=dict, init=False)
    _filling: dict[int, BaseProcess] = field(default_factory=dict, init=False)
    _started: float = field(default_factory=time.monotonic)

    def say(self, progress: str) -> None:
        print(f"[{time.monotonic() - self._started:4.0f} s] {progress}", file=sys.stderr, flush=True)

    def count(self, full: int) -> int:
        """How many trials to make."""
        return max(1, full // 10) if self.quick else full

    def k_for(self, suite: Suite) -> int:
        return self.k or K_BY_FAMILY.get(suite.family, DEFAULT_K)

    @cached_property
    def suites(self) -> list[Suite]:
        return self._sampled(load_suites(self.data))

    @cached_property
    def work_suites(self) -> list[Suite]:
        return self._sampled(work_suites(self.data))

    def _sampled(self, suites: list[Suite]) -> list[Suite]:
        return (
            [shortened(each, stores=5, questions=10, memories=20) for each in suites]
            if self.quick
            else suites
        )

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(load_suites(self.data))

    @cached_property
    def model(self) -> Embedder:
        """The default model as it is, for timing."""
        return load_embedder("default", download=True)

    def embedder(self, model: str = "default") -> Memoised:
        if model not in self._embedders:
            loaded = self.model if model == "default" else load_embedder(model, download=True)
            self._embedders[model] = Memoised(loaded)
        return self._embedders[model]

    @contextmanager
    def peer(self) -> Iterator[mem0.Mem0 | None]:
        """None when mem0 is not installed; the section then reports `mem0.ABSENT`."""
        if mem0.is_installed(self.work):
            with mem0.running(self.work) as peer:
                yield peer
        else:
            yield None

    def folder(self, copy_of: Path | None = None) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        if copy_of:
            shutil.copytree(copy_of, folder, dirs_exist_ok=True)
        return folder

    @contextmanager
    def book(
        self, memories: Sequence[Record], settings: Mapping[str, Any] | None = None
    ) -> Iterator[Mossbook]:
        """A new store that holds these memories. Not for timing: nothing is embedded twice."""
        embedder = self.embedder((settings or {}).get("model", "default"))
        folder = self.folder()
        with Mossbook(folder / STORE, SPACE, embedder=embedder, settings=settings) as book:
            book.remember_many(memories)
            yield book
        shutil.rmtree(folder)

    def filled(self, size: int) -> Path:
        """The kept folder of a store of the corpus's memories."""
        if filling := self._filling.get(size):
            filling.join()  # if it failed, the store is filled here and the error shows
        recipe = [self.model.name, next(self.corpus.batches(size)).records[:100]]
        return kept(self.work / "stores", str(size), recipe, lambda folder: self._fill(folder, size))

    @contextmanager
    def filling(self, size: int) -> Iterator[None]:
        """Fills a store on another core meanwhile. `filled(size)` waits for it."""
        process = multiprocessing.get_context("spawn").Process(target=replace(self).filled, args=(size,))
        process.start()
        self._filling[size] = process
        try:
            yield
        finally:
            process.terminate()
            process.join()

    def vectors(self, size: int) -> Floats:
        """The float32 vectors that went into `filled(size)`."""
        vectors: Floats = np.load(self.filled(size) / "vectors.npy")
        return vectors

    def _fill(self, folder: Path, size: int) -> None:
        embedder = Memoised(self.model)
        saved = []
        with Mossbook(folder / STORE, SPACE, embedder=embedder) as book:
            for batch in self.corpus.batches(size):
                if batch.start % 100_000 == 0:
                    self.say(f"filling a store: {batch.start:,} of {size:,}")
                if size >= SYNTHETIC_FROM:
                    vectors = batch.vectors(self.embedder().embed_documents(self.corpus.sentences))
                else:
                    vectors = self.model.embed_documents(batch.texts)
                embedder.documents = dict(zip(batch.texts, vectors, strict=True))
                book.remember_many(batch.records)
                if len(embedder.documents) > 1.1 * len(vectors) + 100:
                    raise BenchmarkError("Mossbook embeds more than the content. Update `Bench._fill`.")
                saved += [vectors] if size <= VECTORS_KEPT_UP_TO else []
            if book.count() != size:
                raise BenchmarkError(f"The store holds {book.count():,} of the {size:,} memories given.")
        if saved:
            np.save(folder / "vectors.npy", np.concatenate(saved))


@contextmanager
def without_personal_settings(scratch: Path) -> Iterator[None]:
    """For this process and its children."""
    personal = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("MOSSBOOK_")}
    ours = {"MOSSBOOK_CONFIG": str(scratch / "absent.toml"), "MOSSBOOK_SPACE": SPACE}
    with socket.create_server(
        ("127.0.0.1", 0)
    ) as free:  # stdio servers serve pages, but not on the real port
        ours["MOSSBOOK_BASE_URL"] = f"http://localhost:{free.getsockname()[1]}"
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
            del os.environ[name]
        os.environ.update(personal)


def whole(answer: Answer) -> Answer:
    """A search that fell back to keywords is faster and worse, and must not pass for a real one."""
    if answer.notices:
        raise BenchmarkError(f"A search was degraded, so it cannot be measured. {' '.join(answer.notices)}")
    return answer


def sources(book: Mossbook, query: str, limit: int, **options: Any) -> list[str | None]:
    return [hit.memory.source for hit in whole(book.recall(query, limit=limit, **options))]
