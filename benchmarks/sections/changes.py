"""Whether an agent learns that a fact has changed, and how often what still holds is doubted.

It reads `coding/changes.jsonl`, which has the form of the second set, `changes.jsonl` beside this file.
The code notes are the first lines of httpx's docstrings.
"""

import ast
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import SPACE, STORE, Bench
from benchmarks.errors import BenchmarkError
from benchmarks.results import MISSING, Result, Table, Target
from benchmarks.suites import spread
from mossbook import Context, Mossbook
from mossbook.book import workspace_of
from mossbook.core.files import read_text
from mossbook.core.ids import short_id
from mossbook.events.prompt import BUDGET, MOST
from mossbook.recall.context import find_context, pack
from mossbook.text.prompt_tags import entries

FILE_BYTES = 50_000_000
SECOND_SET = Path(__file__).with_name("changes.jsonl")
TARGETS = {
    "old shown at the write": Target("≥", 90, "%"),
    "agent misled": Target("≤", 15, "%"),
    "compatible lost": Target("≤", 0, "%"),
    "compatible marked": Target("≤", 30, "%"),
}
NOTES, NOTES_NAME = 60, "one-line code notes"
START = datetime(2024, 1, 1, tzinfo=UTC)


class Change(NamedTuple):
    replaces: bool
    old: str
    new: str
    prompt: str


def run(bench: Bench) -> Result:
    rows = []
    for name, path in (("tuned on", bench.data / "coding/changes.jsonl"), ("second", SECOND_SET)):
        for model in ("default", "none") if path.exists() else ():
            bench.say(f"changes: {name}, model {model}")
            changes = spread(_read(path), 4) if bench.quick else _read(path)
            for measure, outcomes in _measure(bench, changes, model).items():
                share = 100 * sum(outcomes) / max(1, len(outcomes))
                figure = f"{sum(outcomes)} of {len(outcomes)} ({share:.0f}%)"
                rows.append([name, model, measure, figure, TARGETS[measure].cell(share)])
    lasting = {NOTES_NAME: _code_notes()[: bench.count(NOTES)]} | _rules(bench)
    return Result(
        [
            Table("Changed facts", ["set", "model", "measure", "pairs", "target"], rows),
            Table(
                "False alarms among memories that all hold, stored a day apart",
                ["store", "memories", "likely pairs in the inbox", "contradictions in a plan"],
                [
                    [name, str(len(texts)), *_alarms(bench, texts, plans=name == NOTES_NAME)]
                    for name, texts in lasting.items()
                ],
            ),
        ]
    )


def _read(path: Path) -> list[Change]:
    try:
        lines = [json.loads(each) for each in read_text(path, limit=FILE_BYTES).split("\n") if each.strip()]
        return [
            Change(each["label"] == "replaces", each["old"], each["new"], each["prompt"]) for each in lines
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise BenchmarkError(f"{path} needs label, old, new and prompt on each line: {error!r}.") from error


@contextmanager
def _book(bench: Bench, model: str) -> Iterator[Mossbook]:
    folder, embedder = bench.folder(), None if model == "none" else bench.embedder()
    settings = {"model": model, "state_folder": str(folder)}
    with Mossbook(folder / STORE, SPACE, embedder=embedder, settings=settings) as book:
        yield book


def _measure(bench: Bench, changes: Sequence[Change], model: str) -> dict[str, list[bool]]:
    """The prompts go to a store that was filled in bulk, where no write has looked for pairs."""
    olds = [{"content": each.old, "occurred_at": START} for each in changes]
    later = START + timedelta(days=30)
    outcomes: dict[str, list[bool]] = {name: [] for name in TARGETS}
    with _book(bench, model) as book:
        book.remember_many(olds)
        for each in changes:
            shown = [memory.content for memory in book.remember(each.new, occurred_at=later).similar]
            outcomes["old shown at the write"] += [each.old in shown] * each.replaces
    with _book(bench, model) as book:
        old_ids = [each.id for each in book.remember_many(olds)]
        before = [_given(book, each.prompt).ids for each in changes]
        news = book.remember_many({"content": each.new, "occurred_at": later} for each in changes)
        for each, old, new, had in zip(changes, old_ids, news, before, strict=True):
            context = _given(book, each.prompt)
            if each.replaces:
                outcomes["agent misled"].append(_misleads(context, old, new.id))
            else:
                outcomes["compatible lost"].append(old in had and old not in context.ids)
                hits = book.recall(each.old)
                outcomes["compatible marked"].append(any(hit.newer for hit in hits if hit.memory.id == old))
    return outcomes


def _given(book: Mossbook, prompt: str) -> Context:
    """What the prompt hook chooses, weaker matches included."""
    found = find_context(workspace_of(book), prompt, {}, unasked=True)
    return pack(workspace_of(book), found, budget=BUDGET, most=MOST)


def _misleads(context: Context, old: str, new: str) -> bool:
    """It has the old memory without the new one, or has it first and unmarked."""
    if old not in context.ids or new not in context.ids:
        return old in context.ids
    label = entries(context.text)[short_id(old)].partition("] ")[0]
    return context.ids.index(old) < context.ids.index(new) and "possibly replaced by" not in label


def _code_notes() -> list[str]:
    """From the docstrings of a library that is installed anyway, and has many functions that read alike."""
    spec = find_spec("httpx") or find_spec("click")
    assert spec
    assert spec.origin
    notes = [
        f"{node.name} in {spec.name}/{path.name}: {text.splitlines()[0]}"
        for path in sorted(Path(spec.origin).parent.glob("*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef) and (text := ast.get_docstring(node))
    ]
    return list(dict.fromkeys(notes))


def _rules(bench: Bench) -> dict[str, list[str]]:
    path = bench.data / "coding/rules.jsonl"
    lines = read_text(path, limit=FILE_BYTES).split("\n") if path.exists() else []
    stores = [json.loads(each) for each in lines if each.strip()][: 1 if bench.quick else None]
    return {f"rules of {store['name']}": [each["content"] for each in store["memories"]] for store in stores}


def _alarms(bench: Bench, texts: Sequence[str], *, plans: bool) -> list[str]:
    with _book(bench, "default") as book:
        for day, text in enumerate(texts):
            book.remember(text, occurred_at=START + timedelta(days=day))
        likely = book.garden.conflicts()
        if not plans:
            return [str(len(likely)), MISSING]
        plan = book.garden.plan("consolidation", 1_000)
        if not plan.coverage or plan.coverage.examined < plan.coverage.total:
            raise BenchmarkError(f"A plan was degraded, so it cannot be measured. {plan.notices}")
        return [str(len(likely)), str(sum("contradictsIds" in each.metadata for each in plan.actions))]
