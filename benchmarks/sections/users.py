"""What a book for each end user costs, alone in a store and among many."""

import time
import tracemalloc
from collections.abc import Callable, Sequence
from statistics import median

from benchmarks import postgres
from benchmarks.bench import STORE, Bench, whole
from benchmarks.results import Result, Table
from benchmarks.suites import spread
from mossbook import Mossbook

USERS, MEMORIES, TRIALS = 1_000, 10, 40


def run(bench: Bench) -> Result:
    users = 3 if bench.quick else USERS
    rows = _measured(bench, "SQLite", str(bench.folder() / STORE), users)
    if postgres.SERVER:
        with postgres.new_database() as url:
            rows += _measured(bench, "PostgreSQL", url, users)
    columns = ["store", "users", "`for_user`", "memory a book", "`remember`", "`recall`", "`erase_user`"]
    notes = [
        f"Each user has {MEMORIES} memories. Times are medians that leave the model out, and in brackets is "
        "this process's CPU time. Memory is what Python allocates to hold a book for every user.",
        *([] if postgres.SERVER else [f"PostgreSQL was not measured. {postgres.ABSENT}"]),
    ]
    return Result([Table("A book for each user", columns, rows)], notes)


def _measured(bench: Bench, name: str, store: str, most: int) -> list[list[str]]:
    embedder, trials = bench.embedder(), bench.count(TRIALS)
    texts = spread(bench.corpus.sentences, bench.count(5 * TRIALS))
    embedder.embed_documents(texts)
    for each in texts[:trials]:
        embedder.embed_query(each)
    rows, names = [], list[str]()
    with Mossbook(store, embedder=embedder, settings={"judge": "none"}) as book:
        for size in (1, most):
            bench.say(f"users: {size:,} on {name}")
            for number in range(len(names), size):
                names.append(f"user-{number}")
                own = [texts[(number + each) % len(texts)] for each in range(MEMORIES)]
                book.for_user(names[-1]).remember_many([{"content": each} for each in own])
            # Each call makes its book, as a web request would.
            turns = [(names[each * 37 % size], texts[each % len(texts)]) for each in range(trials)]
            recall = _times(lambda user, text: whole(book.for_user(user).recall(text)), turns)
            added = [(f"new-{each // MEMORIES}", texts[each % len(texts)]) for each in range(trials)]
            remember = _times(lambda user, text: book.for_user(user).remember(text), added)
            erase = _times(book.erase_user, [(each,) for each in dict(added)])
            made = _times(book.for_user, [(each,) for each in names * (USERS // size)])
            rows.append([name, f"{size:,}", made, _bytes_each(book), remember, recall, erase])
    return rows


def _times(work: Callable[..., object], turns: Sequence[tuple[str, ...]]) -> str:
    waited, worked = [], []
    for arguments in turns:
        started, cpu = time.perf_counter(), time.process_time()
        work(*arguments)
        waited.append(time.perf_counter() - started)
        worked.append(time.process_time() - cpu)
    return "{} ms ({})".format(*(_milliseconds(median(each)) for each in (waited, worked)))


def _bytes_each(book: Mossbook) -> str:
    tracemalloc.start()
    books = [book.for_user(f"user-{number}") for number in range(USERS)]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return f"{held // len(books):,} B"


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{2 if seconds < 0.001 else 0}f}"
