"""What a path through the term graph costs, beside a search of the same store."""

import random
from pathlib import Path

from benchmarks.bench import SPACE, STORE, Bench, whole
from benchmarks.errors import BenchmarkError
from benchmarks.kept import kept
from benchmarks.results import MISSING, Result, Table, Target, verdict
from benchmarks.timing import Trial, medians, timed
from mossbook import Mossbook

TERMS = 10_000
EDGES_OF_A_TERM = 5
PATH = Target("≤", 3, "×")

Item = tuple[str, str, str]  # a query, and two terms


def run(bench: Bench) -> Result:
    size, chance = max(20, min(TERMS, max(bench.sizes))), random.Random(0)
    recipe = [bench.model.name, _terms(bench, size)[:100]]
    folder = kept(bench.work / "stores", f"terms-{size}", recipe, lambda into: _fill(bench, into, size))
    queries = bench.corpus.queries(1 + bench.count(200))
    items = [(query, _name(chance.randrange(size)), _name(chance.randrange(size))) for query in queries]
    bench.say(f"knowledge: paths among {size:,} terms")
    with Mossbook(folder / STORE, SPACE) as book:
        trials: dict[str, Trial[Item]] = {
            "`recall`": timed(lambda item: whole(book.recall(item[0]))),
            "`knowledge.paths`": timed(lambda item: _path(book, item[1], item[2])),
            "`knowledge.term`": timed(lambda item: book.knowledge.term(item[1])),
        }
        times = medians(trials, items, turn=20)
    rows = []
    for name, time in times.items():
        ratio, target = time / times["`recall`"], PATH if "paths" in name else None
        rows.append(
            [
                name,
                f"{time:,.1f} ms",
                MISSING if name == "`recall`" else f"{ratio:.2f}×",
                verdict(target, ratio),
            ]
        )
    title = f"Median times, with {size:,} terms and {size * EDGES_OF_A_TERM:,} edges"
    return Result([Table(title, ["measure", "time", "to `recall`", "target"], rows)])


def _name(number: int) -> str:
    return f"term{number}"


def _terms(bench: Bench, size: int) -> list[dict[str, str]]:
    """Each is defined by a sentence of the corpus, and links to others at random."""
    chance, sentences, found = random.Random(0), bench.corpus.sentences, []
    for number in range(size):
        others = [(number + step) % size for step in chance.sample(range(1, size), EDGES_OF_A_TERM)]
        links = " ".join(f"[[{_name(each)}]]" for each in others)
        definition = " ".join(
            word for word in sentences[number % len(sentences)].split()[:20] if word.isalpha()
        )
        found.append({"content": f"{_name(number)}: {definition} {links}", "type": "term"})
    return found


def _fill(bench: Bench, folder: Path, size: int) -> None:
    bench.say(f"knowledge: defining {size:,} terms")
    with Mossbook(folder / STORE, SPACE) as book:
        edges = sum(len(each.related) for each in book.remember_many(_terms(bench, size)))
    if edges != size * EDGES_OF_A_TERM:
        raise BenchmarkError(f"The graph has {edges:,} edges, not {size * EDGES_OF_A_TERM:,}.")


def _path(book: Mossbook, start: str, end: str) -> None:
    if not book.knowledge.paths(start, end):
        raise BenchmarkError(f"No path joins {start} and {end}, so the time would mean nothing.")
