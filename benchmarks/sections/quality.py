"""Recall@k on every suite, beside the baseline and the peer, and on harder forms of the dialogues."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import product
from typing import Any

from benchmarks import chart
from benchmarks.bench import DEFAULT_K, K_BY_FAMILY, Bench, sources
from benchmarks.peers import mem0
from benchmarks.peers.bm25 import BM25
from benchmarks.results import NO_TARGET, NOT_MEASURED, Result, Scores, Table, Target
from benchmarks.suites import RULES, Record, Suite, in_one_store, without_fields
from mossbook.inference.loader import load_reranker

Search = Callable[[str, int], list[Any]]  # a query and k, to sources
System = Callable[[list[Record]], AbstractContextManager[Search]]

RULES_AT = (3, 10)

# By suite and model: the least that is acceptable, and the aim.
TARGETS = {
    ("locomo-a", "default"): (0.79, 0.85),
    ("docs", "default"): (0.74, 0.80),
    ("preferences-a", "default"): (0.92, 0.95),
    ("madial-en", "default"): (0.72, 0.76),
    ("madial-zh", "default"): (0.54, 0.60),
    ("madial-zh", "multilingual"): (0.66, 0.70),
}


def run(bench: Bench) -> Result:
    suites = [*bench.work_suites, *bench.suites]
    with bench.peer() as peer:
        systems = _systems(bench, peer)
        scores = {
            suite.name: {name: _score(bench, suite, name, system) for name, system in systems.items()}
            for suite in suites
        }
        rules = _rules(bench, systems)
    labels = [_label(bench, suite) for suite in suites]
    names = list(dict.fromkeys([*systems, "mem0"]))
    rows = [
        [label, *(str(row.get(name, NOT_MEASURED)) for name in names)]
        for label, row in zip(labels, scores.values(), strict=True)
    ]
    drawn: chart.Series = {
        name: [row[name].mean for row in scores.values()]
        for name in ("Mossbook", "mem0", "BM25")
        if name in systems
    }
    return Result(
        [
            Table("Tasks with a needed rule in the top k", ["suite", *names], rules),
            _against_targets(bench, suites, {name: row["Mossbook"] for name, row in scores.items()}),
            Table("Recall@k beside others", ["suite", *names], rows),
            _harder_cases(bench),
        ],
        notes=[] if peer else [mem0.ABSENT],
        panel=chart.bars("Recall@k, higher is better", labels, drawn),
    )


def _systems(bench: Bench, peer: mem0.Mem0 | None) -> dict[str, System]:
    systems: dict[str, System] = {"Mossbook": partial(_mossbook, bench)}
    if bench.reranker:
        load_reranker("default", download=True)
        systems["with reranker"] = partial(_mossbook, bench, settings={"reranker": "default"})
    systems["classic ranking"] = partial(_mossbook, bench, ranking="classic")
    systems["BM25"] = _bm25
    if peer:
        systems["mem0"] = partial(_mem0, peer)
    return systems


@contextmanager
def _mossbook(
    bench: Bench, memories: list[Record], settings: Mapping[str, Any] | None = None, **options: Any
) -> Iterator[Search]:
    with bench.book(memories, settings) as book:
        yield partial(sources, book, **options)


def _bm25(memories: list[Record]) -> AbstractContextManager[Search]:
    return nullcontext(BM25(memories).search)


def _mem0(peer: mem0.Mem0, memories: list[Record]) -> AbstractContextManager[Search]:
    peer.open(peer.filled(memories))
    return nullcontext(peer.search)


def _score(bench: Bench, suite: Suite, name: str, system: System) -> Scores:
    bench.say(f"quality: {suite.name}, {name}")
    scores, k = Scores(), bench.k_for(suite)
    for store in suite.stores:
        with system(store.memories) as search:
            for question in store.questions:
                scores.append(question.recall(search(question.query, k)[:k]))
    return scores


def _label(bench: Bench, suite: Suite) -> str:
    return f"{suite.name} @{bench.k_for(suite)}"


def _rules(bench: Bench, systems: Mapping[str, System]) -> list[list[str]]:
    """One needed rule is enough here, as it is for the prompt hook."""
    rows = []
    for suite in (each for each in bench.work_suites if each.name == RULES.stem):
        scores = {k: {name: Scores() for name in systems} for k in RULES_AT}
        for (name, system), store in product(systems.items(), suite.stores):
            with system(store.memories) as search:
                for question, k in product(store.questions, RULES_AT):
                    scores[k][name].append(question.recall(search(question.query, k)[:k]) > 0)
        absent = [NOT_MEASURED] * ("mem0" not in systems)
        rows += [[f"{suite.name} @{k}", *map(str, row.values()), *absent] for k, row in scores.items()]
    return rows


def _against_targets(bench: Bench, suites: list[Suite], defaults: Mapping[str, Scores]) -> Table:
    rows = []
    for suite in suites:
        rows.append(_target_row(bench, suite, "default", defaults[suite.name]))
        if not suite.is_latin:
            system = partial(_mossbook, bench, settings={"model": "multilingual"})
            rows.append(
                _target_row(bench, suite, "multilingual", _score(bench, suite, "multilingual", system))
            )
    columns = ["suite", "model", "questions", "recall", "target", "aim"]
    return Table("Recall@k against its targets", columns, rows)


def _target_row(bench: Bench, suite: Suite, model: str, scores: Scores) -> list[str]:
    applies = not bench.quick and bench.k_for(suite) == K_BY_FAMILY.get(suite.family, DEFAULT_K)
    bounds = TARGETS.get((suite.name, model)) if applies else None
    judged = [Target("≥", bound).cell(scores.mean) for bound in bounds] if bounds else [NO_TARGET] * 2
    return [_label(bench, suite), model, str(len(scores)), str(scores), *judged]


def _harder_cases(bench: Bench) -> Table:
    """For the suites whose memories come in sessions."""
    rows = []
    for suite in bench.suites:
        if any("session" in memory for memory in suite.memories):
            cases = {"without sessions and authors": without_fields(suite, "session", "author")}
            if len(suite.stores) > 1:
                cases[f"all {len(suite.stores)} stores in one"] = in_one_store(suite)
            for case, harder in cases.items():
                scores = [
                    _score(bench, harder, case, system) for system in (partial(_mossbook, bench), _bm25)
                ]
                rows.append([_label(bench, suite), case, *map(str, scores)])
    return Table("Harder cases", ["suite", "case", "Mossbook", "BM25"], rows)
