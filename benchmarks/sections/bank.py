"""The memory bank: how well sections are found, what `context` spends, and what a check costs."""

import os
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.bench import SPACE, STORE, Bench, sources, whole
from benchmarks.errors import BenchmarkError
from benchmarks.results import MISSING, Result, Scores, Table, Target
from benchmarks.suites import Store, Suite
from benchmarks.timing import medians, timed
from mossbook import Memory
from mossbook.bank.drafts import slug
from mossbook.bank.index import CHECK_SECONDS
from mossbook.book import book_on
from mossbook.operations.workspaces import open_full_workspace
from mossbook.text.markdown import sections
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.settings import load_settings

K = 3
FILES, FILES_IN_A_FOLDER = 5_000, 50
ROUNDS = 40
RECALL_LOST = Target("≤", 0.02)
SHARE_OF_TOKENS = Target("<", 0.333)
TIMES_A_STAT = Target("≤", 2, "×")

Keys = dict[tuple[str, int], str]  # a page and a line of it -> the memory that the line came from


def run(bench: Bench) -> Result:
    recall, tokens = [], []
    for suite in filter(_has_pages, bench.suites):
        bench.say(f"bank: {suite.name}")
        scores, spent, drawn_on = _measure(bench, suite)
        lost = round((scores["memories"].mean or 0) - (scores["sections"].mean or 0), 9)  # float error
        recall.append(
            [
                suite.name,
                str(scores["memories"]),
                str(scores["sections"]),
                f"{lost:.3f}",
                RECALL_LOST.cell(lost),
            ]
        )
        share, asked = spent / drawn_on if drawn_on else None, len(suite.questions)
        figures = [f"{spent / asked:,.0f}", f"{drawn_on / asked:,.0f}", f"{share:.3f}" if share else MISSING]
        tokens.append([suite.name, *figures, SHARE_OF_TOKENS.cell(share), str(scores["evidence"])])
    return Result(
        [
            Table(
                f"Recall@{K}",
                ["suite", "as memories", "as Markdown pages", "lost", "target"],
                recall,
            ),
            Table(
                "Tokens for one prompt, on average",
                [
                    "suite",
                    "`context`",
                    "the documents that it draws on",
                    "share",
                    "target",
                    "evidence included",
                ],
                tokens,
            ),
            _checking(bench),
        ]
    )


def _has_pages(suite: Suite) -> bool:
    """Its keys are of the form `page#section`."""
    return all("#" in each["source"] for each in suite.memories)


def _measure(bench: Bench, suite: Suite) -> tuple[dict[str, Scores], int, int]:
    scores: dict[str, Scores] = defaultdict(Scores)
    spent = drawn_on = 0
    for store in suite.stores:
        with bench.book(store.memories) as book:
            for question in store.questions:
                scores["memories"].append(question.recall(sources(book, question.query, K)))
        folder = bench.folder()
        keys = _write_pages(store, folder)
        with bench.book([], {"state_folder": str(bench.folder())}) as book:
            book.bank.add(folder)
            for question in store.questions:
                found = [_key(hit.memory, keys) for hit in whole(book.recall(question.query, limit=K))]
                scores["sections"].append(question.recall(found))
                context = whole(book.context(question.query))
                given = [book.get(each) for each in context.ids]
                scores["evidence"].append(question.recall([_key(each, keys) for each in given]))
                spent += estimate_tokens(context.text)
                files = {Path(each.extra["file"]) for each in given}
                drawn_on += sum(estimate_tokens(file.read_text("utf-8")) for file in files)
    return scores, spent, drawn_on


def _write_pages(store: Store, folder: Path) -> Keys:
    """A page for each key before the `#`. A memory's first line becomes its heading."""
    pages: dict[str, list[str]] = defaultdict(list)
    keys: Keys = {}
    for memory in store.memories:
        page = "/".join(slug(part) for part in memory["source"].partition("#")[0].split("/") if part) + ".md"
        heading, _, text = memory["content"].strip().partition("\n")
        lines = [f"## {heading}", "", *_as_one_section(text.strip()).split("\n"), ""]
        keys[page, len(pages[page]) + 1] = memory["source"]
        pages[page] += lines
    for page, lines in pages.items():
        (folder / page).parent.mkdir(parents=True, exist_ok=True)
        (folder / page).write_text("\n".join(lines), "utf-8")
    return keys


def _as_one_section(text: str) -> str:
    """The suite's text is not Markdown. What would pass for a heading or an open fence is escaped."""
    parsed = sections(f"# Before\n\n{text}\n\n# After")
    if [each.headings for each in parsed] == [("Before",), ("After",)]:
        return text
    marks = ("#", "`", "~", "=", "--", "<")
    return "\n".join(
        f"\\{line.lstrip()}" if line.lstrip().startswith(marks) or line.strip() == "-" else line
        for line in text.split("\n")
    )


def _key(section: Memory, keys: Keys) -> str:
    place = (section.source or "", section.extra["lines"][0])
    if place not in keys:
        raise BenchmarkError(f"Line {place[1]} of {place[0]} starts a section that the suite does not have.")
    return keys[place]


def _checking(bench: Bench) -> Table:
    count = bench.count(FILES)
    bench.say(f"bank: checking {count:,} files")
    folder, state = bench.folder(), bench.folder()
    paths = [str(folder / f"topic-{n // FILES_IN_A_FOLDER}" / f"note-{n}.md") for n in range(count)]
    for number, path in enumerate(map(Path, paths)):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"# Note {number}\n\nWhat there is to know about item {number}.\n", "utf-8")
    taken = _time_checks(folder, state, paths, bench.count(ROUNDS))
    ratio = taken["check"] / taken["stat"]
    figures = [f"{taken['stat']:.1f}", f"{taken['check']:.1f}", f"{ratio:.2f}×"]
    return Table(
        "Checking an unchanged bank: median milliseconds",
        ["files", "a `stat` of each", "a check", "ratio", "target", "a query between checks pays"],
        [[f"{count:,}", *figures, TIMES_A_STAT.cell(ratio), f"{taken['between']:.2f}"]],
    )


def _time_checks(folder: Path, state: Path, paths: list[str], rounds: int) -> dict[str, float]:
    settings = load_settings(
        {"store": str(state / STORE), "space": SPACE, "model": "none", "state_folder": str(state)}
    )
    ahead = timedelta()
    workspace = open_full_workspace(settings, clock=lambda: datetime.now(UTC) + ahead)

    def check(_: int) -> None:
        nonlocal ahead
        ahead += timedelta(seconds=CHECK_SECONDS)  # so that one is due
        workspace.bank_index()

    def stat(_: int) -> None:
        for path in paths:
            os.stat(path)  # noqa: PTH116 - the bare call is the yardstick

    with book_on(workspace) as book:
        book.bank.add(folder)
        trials = {
            "stat": timed(stat),
            "check": timed(check),
            "between": timed(lambda _: workspace.bank_index()),
        }
        return medians(trials, range(rounds + 1))
