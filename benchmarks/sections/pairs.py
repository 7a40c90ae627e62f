"""What consolidation makes of labelled pairs of statements: a merge, a conflict or neither.

It reads `pairs/*.jsonl`: one `{"label", "a", "b"}` a line.
"""

import json
from collections import Counter
from pathlib import Path

from benchmarks.bench import STORE, Bench
from benchmarks.errors import BenchmarkError
from benchmarks.results import Result, Table, Target
from benchmarks.suites import spread
from mossbook import Mossbook
from mossbook.core.files import read_text

FILE_BYTES = 50_000_000
NONE = Target("≤", 0, "%")
MOST = Target("≥", 80, "%")
# By the start of a file's name and the label: the outcome that is judged, and its target.
TARGETS = {
    ("memories", "duplicate"): [("merged", MOST)],
    ("memories", "conflict"): [("merged", NONE), ("flagged", MOST)],
    ("memories", "distinct"): [("merged", NONE), ("flagged", Target("≤", 15, "%"))],
    ("breaking", "contradiction"): [("merged", Target("≤", 1, "%"))],
}

Labelled = tuple[str, str, str]


def run(bench: Bench) -> Result:
    rows = []
    for path in sorted((bench.data / "pairs").glob("*.jsonl")):
        bench.say(f"pairs: {path.stem}")
        pairs = _read(path)
        outcomes = _outcomes(bench, spread(pairs, 30) if bench.quick else pairs)
        rows += [_row(path.stem, label, counts) for label, counts in sorted(outcomes.items())]
    columns = ["set", "label", "pairs", "merged", "flagged", "target"]
    return Result([Table("What a consolidation plan proposes for each pair", columns, rows)])


def _read(path: Path) -> list[Labelled]:
    try:
        lines = [json.loads(each) for each in read_text(path, limit=FILE_BYTES).split("\n") if each.strip()]
        return [(each["label"], each["a"], each["b"]) for each in lines]
    except (ValueError, KeyError, TypeError) as error:
        raise BenchmarkError(f"{path} needs a label, an a and a b on each line: {error!r}.") from error


def _outcomes(bench: Bench, pairs: list[Labelled]) -> dict[str, Counter[str]]:
    """Each pair is planned on alone."""
    folder, outcomes = bench.folder(), dict[str, Counter[str]]()
    with Mossbook(folder / STORE, embedder=bench.embedder(), settings={"state_folder": str(folder)}) as book:
        for number, (label, *texts) in enumerate(pairs):
            tag = f"pair-{number}"
            book.remember_many(
                {"content": each, "tags": [tag], "source": side}
                for side, each in zip("ab", texts, strict=True)
            )
            plan = book.garden.plan("consolidation", scope={"filters": {"tags": [tag]}})
            if plan.notices:
                raise BenchmarkError(f"A plan was degraded, so it cannot be measured. {plan.notices[0]}")
            outcomes.setdefault(label, Counter()).update(
                pairs=1,
                merged=any(each.type == "MERGE" for each in plan.actions),
                flagged=any("contradictsIds" in each.metadata for each in plan.actions),
            )
    return outcomes


def _row(name: str, label: str, counts: Counter[str]) -> list[str]:
    shares = {outcome: 100 * counts[outcome] / counts["pairs"] for outcome in ("merged", "flagged")}
    judged = [
        f"{outcome} {target.cell(shares[outcome])}"
        for outcome, target in TARGETS.get((name.partition("-")[0], label), ())
    ]
    figures = [f"{counts[outcome]:d} ({share:.1f}%)" for outcome, share in shares.items()]
    return [name, label, str(counts["pairs"]), *figures, ", ".join(judged)]
