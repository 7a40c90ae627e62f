"""Whether `context` speaks when it should and keeps quiet when it should."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.bench import Bench, whole
from benchmarks.results import Result, Scores, Table, Target, verdict
from benchmarks.suites import Question, Suite, spread
from mossbook import Mossbook

MOSTLY = Target("≥", 0.9)
ON_TOPIC_TARGETS = {"docs": MOSTLY, "locomo-a": MOSTLY}
FROM_EACH_OTHER_SUITE = 100
WITHOUT_EVIDENCE = 100  # of each suite
SMALL_TALK = [
    Question(line, frozenset())
    for line in Path(__file__).with_name("small_talk.txt").read_text("utf-8").splitlines()
]


def run(bench: Bench) -> Result:
    spoke, quiet = [], []
    for suite in bench.suites:
        bench.say(f"context: {suite.name}")
        scores = _measure(bench, suite)
        judged = verdict(ON_TOPIC_TARGETS.get(suite.name), scores["not empty"].mean)
        spoke.append(
            [suite.name, str(scores["not empty"]), judged, str(scores["evidence"]), str(scores["removed"])]
        )
        both = [str(scores[name]) for name in ("other suites", "small talk", "off topic")]
        quiet.append([suite.name, *both, MOSTLY.cell(scores["off topic"].mean)])
    return Result(
        [
            Table(
                "On-topic prompts",
                [
                    "store",
                    "not empty",
                    "target",
                    "evidence included",
                    "empty once evidence is removed",
                ],
                spoke,
            ),
            Table(
                "Off-topic prompts that get an empty context",
                ["store", "other suites' questions", "small talk", "both", "target"],
                quiet,
            ),
        ]
    )


def _measure(bench: Bench, suite: Suite) -> dict[str, Scores]:
    scores: dict[str, Scores] = defaultdict(Scores)
    others = [each for each in bench.suites if each.family != suite.family]
    foreign = [question for each in others for question in spread(each.questions, FROM_EACH_OTHER_SUITE)]
    off_topic = {"other suites": foreign, "small talk": SMALL_TALK}
    for index, store in enumerate(suite.stores):
        with bench.book([]) as book:
            ids = {memory.source: memory.id for memory in book.remember_many(store.memories)}
            for question in store.questions:
                context = whole(book.context(question.query))
                found = [source for source in question.evidence if ids[source] in context.ids]
                scores["not empty"].append(bool(context.text))
                scores["evidence"].append(question.recall(found))
            for kind, asked in off_topic.items():
                for question in asked[index :: len(suite.stores)]:
                    empty = not whole(book.context(question.query)).text
                    scores[kind].append(empty)
                    scores["off topic"].append(empty)
            for question in spread(store.questions, max(1, WITHOUT_EVIDENCE // len(suite.stores))):
                evidence = [ids[source] for source in sorted(question.evidence)]
                scores["removed"].append(_is_empty_without(book, question.query, evidence))
    return scores


def _is_empty_without(book: Mossbook, prompt: str, ids: Sequence[str]) -> bool:
    for each in ids:
        book.archive(each, "evidence removed")
    empty = not whole(book.context(prompt)).text
    for each in ids:
        book.unarchive(each)
    return empty
