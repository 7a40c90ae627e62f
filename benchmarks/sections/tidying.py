"""What consolidation does to a store salted with duplicates, and what finding its candidates costs."""

import time
from statistics import fmean

from benchmarks.bench import SPACE, STORE, SYNTHETIC_FROM, VECTORS_KEPT_UP_TO, Bench, sources
from benchmarks.errors import BenchmarkError
from benchmarks.results import MISSING, Result, Table, Target, verdict
from benchmarks.suites import Record, Store, Suite, spread
from mossbook import Mossbook
from mossbook.book import workspace_of
from mossbook.garden.compare.pairs import DUPLICATE, EXACT_UP_TO, candidates, nearest_rows
from mossbook.garden.compare.rules import is_claim
from mossbook.garden.survey import Scope, Survey

NO_LOSS = Target("≥", 0)
QUICKER = Target("<", 1, "×")
SALTED = 3  # one memory in so many
STORES = 10  # of a suite
ROUNDS = 20
EMBEDDED_SAMPLE = 2_000
COPY = " copy"


def run(bench: Bench) -> Result:
    notes = [suite for suite in bench.suites if all(each.get("type") != "message" for each in suite.memories)]
    salted = [
        "suite",
        "memories: clean, salted, after",
        "recall clean",
        "salted",
        "after",
        "change",
        "target",
    ]
    timed = [
        "memories",
        "compared",
        "pairs",
        "finding, s",
        "embedding, s",
        "ratio",
        "target",
        "close pairs kept",
    ]
    sizes = [size for size in bench.sizes if size <= VECTORS_KEPT_UP_TO]
    return Result(
        [
            Table(
                "Recall@k before and after consolidation", salted, [_salted(bench, each) for each in notes]
            ),
            Table("Finding candidates", timed, [_finding(bench, size) for size in sizes]),
        ]
    )


def _salted(bench: Bench, suite: Suite) -> list[str]:
    bench.say(f"tidying: {suite.name}")
    k, sizes, recalls = bench.k_for(suite), [0, 0, 0], [list[float]() for _ in range(3)]
    for store in spread(suite.stores, STORES):
        with bench.book(store.memories, {"state_folder": str(bench.folder())}) as book:
            for stage, step in enumerate((_leave, _salt, _consolidate)):
                step(book, store)
                sizes[stage] += book.count()
                for question in store.questions:
                    found = [each and each.split(COPY)[0] for each in sources(book, question.query, k)]
                    recalls[stage].append(question.recall(found))
    clean, salted, after = map(fmean, recalls)
    change = round(after - salted, 9)
    figures = [f"{each:.3f}" for each in (clean, salted, after)]
    return [
        f"{suite.name} @{k}",
        ", ".join(f"{each:,}" for each in sizes),
        *figures,
        f"{change:+.3f}",
        NO_LOSS.cell(change),
    ]


def _leave(_book: Mossbook, _store: Store) -> None:
    pass


def _salt(book: Mossbook, store: Store) -> None:
    book.remember_many(copy for memory in store.memories[::SALTED] for copy in _copies(memory))


def _copies(memory: Record) -> list[Record]:
    """One in the same words, and one that only the judge can match."""
    texts = (memory["content"], f"Note that {memory['content']}")
    return [
        memory | {"content": text, "source": f"{memory['source']}{COPY} {n}"} for n, text in enumerate(texts)
    ]


def _consolidate(book: Mossbook, _: Store) -> None:
    """Everything is accepted, summaries and flags too, until nothing is left to propose."""
    for _round in range(ROUNDS):
        plan = book.garden.plan("consolidation", budget=1_000)
        if plan.coverage is None or (plan.coverage.total and not plan.coverage.examined):
            raise BenchmarkError(f"A plan was degraded, so it cannot be measured. {' '.join(plan.notices)}")
        if not plan.actions and not plan.notices:
            return
        book.garden.apply(plan)


def _finding(bench: Bench, size: int) -> list[str]:
    bench.say(f"tidying: candidates among {size:,}")
    with Mossbook(bench.filled(size) / STORE, SPACE, embedder=bench.model) as book:
        started = time.perf_counter()
        survey = Survey(workspace_of(book), Scope())
        pairs, _ = candidates(survey, survey.live)
        finding = time.perf_counter() - started
    sample = spread([each.content for each in survey.live], bench.count(EMBEDDED_SAMPLE))
    started = time.perf_counter()
    bench.model.embed_documents(sample)
    embedding = (time.perf_counter() - started) * size / len(sample)
    compared = sum(map(is_claim, survey.live))
    figures = [f"{each:,}" for each in (size, compared, len(pairs))]
    figures += [f"{finding:.1f}", f"{embedding:.1f}", f"{finding / embedding:.2f}×"]
    target = QUICKER if size < SYNTHETIC_FROM else None
    return [*figures, verdict(target, finding / embedding), _kept(bench, size, compared)]


def _kept(bench: Bench, size: int, compared: int) -> str:
    """Of the pairs close enough to be duplicates, the share that clustering still finds."""
    if compared <= EXACT_UP_TO:
        return MISSING
    vectors = bench.vectors(size)[:compared]
    exact, found = (nearest_rows(vectors, DUPLICATE, limit).keys() for limit in (compared, EXACT_UP_TO))
    return f"{len(exact & found) / len(exact):.1%}" if exact else MISSING
