"""Recall suites: stores of memories, with questions whose evidence is known."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.errors import BenchmarkError

Record = dict[str, Any]  # the arguments of `remember`
T = TypeVar("T")

FIELDS = ("type", "author", "session", "occurred_at")
RULES = Path("coding", "rules.jsonl")
DIALOGUES = Path(__file__).with_name("dialogues")

_TURN = re.compile(r"(?P<author>\w+)(?: \[(?P<key>\w+)\])?: (?P<content>.+)")


@dataclass(frozen=True, slots=True)
class Question:
    query: str
    evidence: frozenset[str]  # the `source` of each memory that answers it

    def recall(self, found: Sequence[str | None]) -> float:
        return len(self.evidence.intersection(found)) / len(self.evidence)


@dataclass(frozen=True, slots=True)
class Store:
    memories: list[Record]
    questions: list[Question]


@dataclass(frozen=True, slots=True)
class Suite:
    name: str
    stores: list[Store]

    @property
    def family(self) -> str:
        """Suites such as `x-en` and `x-zh` share their subjects."""
        return self.name.partition("-")[0]

    @property
    def memories(self) -> list[Record]:
        return [memory for store in self.stores for memory in store.memories]

    @property
    def questions(self) -> list[Question]:
        return [question for store in self.stores for question in store.questions]

    @property
    def is_latin(self) -> bool:
        letters = [each for memory in self.memories for each in memory["content"][:200] if each.isalpha()]
        return sum(letter <= "ɏ" for letter in letters) * 2 >= len(letters)


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items in their order, drawn evenly but in no step with any pattern among them."""
    golden = 0.6180339887498949
    chosen = sorted(range(len(items)), key=lambda index: index * golden % 1)[:count]
    return [items[index] for index in sorted(chosen)]


def load_suites(data: Path) -> list[Suite]:
    folder = data / "recall" if (data / "recall").is_dir() else data
    paths = sorted(path for path in folder.glob("*") if path.suffix.lower() == ".jsonl")
    if not paths:
        raise BenchmarkError(f"No suite in {folder}. Give --data a folder that holds recall/*.jsonl.")
    return [_read_suite(path) for path in paths]


def work_suites(data: Path) -> list[Suite]:
    """Suites that only ranking is measured on: the rules of coding projects, if given, and our dialogues."""
    rules = [_read_suite(data / RULES, answerable_only=True)] if (data / RULES).is_file() else []
    return rules + [_read_dialogues(path) for path in sorted(DIALOGUES.glob("*.txt"))]


def _read_dialogues(path: Path) -> Suite:
    stores: list[dict[str, Any]] = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines()):
        mark, _, rest = line.partition(" ")
        if mark == "=":
            stores.append({"memories": [], "questions": []})
        elif mark == "@":
            session = {"type": "message", "session": rest, "occurred_at": f"{rest}T12:00:00Z"}
        elif mark == "?":
            keys, _, query = rest.partition(": ")
            stores[-1]["questions"].append({"query": query, "evidence": keys.split()})
        elif turn := _TURN.fullmatch(line):
            stores[-1]["memories"].append(session | turn.groupdict(str(number)))
        elif mark != "#":
            raise BenchmarkError(f"Line {number + 1} of {path} is neither a turn nor marked with = @ ? or #.")
    return Suite(path.stem, list(map(_store, stores)))


def _read_suite(path: Path, *, answerable_only: bool = False) -> Suite:
    raw, stores, number = path.read_bytes(), [], 1
    try:
        text = raw.decode(json.detect_encoding(raw)).replace("\r\n", "\n").replace("\r", "\n")
        lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
        if not lines:
            raise ValueError("it is empty")
        for number in lines:
            line = json.loads(lines[number])
            if answerable_only:
                line["questions"] = [each for each in line["questions"] if each["evidence"]]
            stores.append(_store(line))
    except (ValueError, KeyError, TypeError) as error:
        raise BenchmarkError(
            f"{path} is not a suite: line {number} gives {error!r}. docs/benchmarks.md shows the format."
        ) from error
    return Suite(path.stem, stores)


def _store(line: dict[str, Any]) -> Store:
    memories = [
        {"content": each["content"], "source": str(each["key"])}
        | {name: each[name] for name in FIELDS if name in each}
        for each in line["memories"]
    ]
    questions = [Question(each["query"], frozenset(map(str, each["evidence"]))) for each in line["questions"]]
    keys = {memory["source"] for memory in memories}
    if len(keys) < len(memories) or not questions:
        raise ValueError("each store needs distinct keys and at least one question")
    texts = [each["content"] for each in memories] + [each.query for each in questions]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise ValueError("each content and query must be some text")
    for question in questions:
        if not question.evidence or not question.evidence <= keys:
            raise ValueError(f"the evidence for {question.query[:60]!r} is not among the memories")
    return Store(memories, questions)


def shortened(suite: Suite, *, stores: int, questions: int, memories: int) -> Suite:
    """A sample for trial runs. It keeps the evidence of the questions that it keeps."""

    def cut(store: Store) -> Store:
        asked = store.questions[:questions]
        needed = {key for question in asked for key in question.evidence}
        kept = [each for i, each in enumerate(store.memories) if i < memories or each["source"] in needed]
        return Store(kept, asked)

    return replace(suite, stores=[cut(store) for store in suite.stores[:stores]])


def without_fields(suite: Suite, *names: str) -> Suite:
    def bare(memory: Record) -> Record:
        return {name: value for name, value in memory.items() if name not in names}

    return replace(
        suite, stores=[replace(each, memories=list(map(bare, each.memories))) for each in suite.stores]
    )


def in_one_store(suite: Suite) -> Suite:
    """Keys and sessions are prefixed, since each store numbers its own."""
    memories: list[Record] = []
    questions: list[Question] = []
    for index, store in enumerate(suite.stores):
        memories += [
            each | {name: f"{index}/{each[name]}" for name in ("source", "session") if name in each}
            for each in store.memories
        ]
        questions += [
            replace(each, evidence=frozenset(f"{index}/{key}" for key in each.evidence))
            for each in store.questions
        ]
    return replace(suite, stores=[Store(memories, questions)])
