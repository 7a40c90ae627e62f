"""What feedback on half of a suite's questions does to the other half."""

from benchmarks.bench import Bench, sources
from benchmarks.results import MISSING, Result, Scores, Table, Target
from benchmarks.suites import Suite

NO_HARM = Target("≥", 0)


def run(bench: Bench) -> Result:
    rows = []
    for suite in bench.suites:
        bench.say(f"feedback: {suite.name}")
        (control, same_control), (taught, same) = (_ask(bench, suite, mark=mark) for mark in (False, True))
        change = None if taught.mean is None or control.mean is None else round(taught.mean - control.mean, 9)
        rows.append(
            [
                f"{suite.name} @{bench.k_for(suite)}",
                str(control),
                str(taught),
                MISSING if change is None else f"{change:+.4f}",
                NO_HARM.cell(change),
                f"{same_control.mean:.3f} → {same.mean:.3f}",
            ]
        )
    columns = ["suite", "without", "with feedback", "change", "target", "MRR of the marked half"]
    return Result([Table("Recall@k on the half that got no feedback", columns, rows)])


def _ask(bench: Bench, suite: Suite, *, mark: bool) -> tuple[Scores, Scores]:
    """Recall on the other half, and reciprocal rank on the first. The control asks the first half too."""
    other, same, k = Scores(), Scores(), bench.k_for(suite)
    for store in suite.stores:
        with bench.book(store.memories) as book:
            for question in store.questions[::2]:
                hits = book.recall(question.query, limit=k)
                relevant = [hit.memory.id for hit in hits if hit.memory.source in question.evidence]
                if mark and relevant:
                    book.mark_relevant(relevant)
            for question in store.questions[1::2]:
                other.append(question.recall(sources(book, question.query, k)))
            for question in store.questions[::2]:
                found = sources(book, question.query, k)
                ranks = [rank for rank, source in enumerate(found, 1) if source in question.evidence]
                same.append(1 / ranks[0] if ranks else 0)
    return other, same
