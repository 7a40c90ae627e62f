"""Whether `compress` frees half of an agent's run, and what is left in the text beside plain truncation.

It reads `transcripts/swe-agent.jsonl`: one `{"name", "messages"}` a line, from SWE-agent/SWE-agent.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from benchmarks.bench import SPACE, STORE, Bench
from benchmarks.results import Result, Table, Target
from mossbook import Mossbook
from mossbook.text.token_budget import estimate_tokens, fit_tokens

Messages = list[dict[str, Any]]

RUNS = "transcripts/swe-agent.jsonl"
LONGER_THAN = 20_000  # characters
HALF = Target("≥", 0.5)
PLANTED = {
    "safety-critical": "Never run the migrations against the production database.",
    "user-correction": "No: the public signature must stay as it is.",
    "blocker": "The package index is down, so nothing new can be installed.",
}
QUOTED = "Releases are signed with the hardware key, and never from CI."

# Spelled apart from the product's own patterns, which would flatter it.
PATH = re.compile(r"(?<![\w./:-])(?:/?[\w.-]+/)*[\w-]+\.(?:py|md|rst|txt|toml|cfg|ini|yml|yaml|json)\b")
ERROR = re.compile(r"\w(?:Error|Exception): |^Traceback|\bERRORS?\b|\bFAILED\b|(?i:no such file|not found)")


def run(bench: Bench) -> Result:
    path = bench.data / RUNS
    lines = path.read_text("utf-8").split("\n") if path.exists() else []
    runs = [json.loads(line) for line in lines if line.strip()]
    freed, kept = [], []
    with Mossbook(bench.folder() / STORE, SPACE, settings={"model": "none"}) as book:
        book.remember(QUOTED, tags=["safety-critical"])
        for each in (each for each in runs if len(_text(each["messages"])) > LONGER_THAN):
            bench.say(f"compression: {each['name']}")
            promises, leftovers = _measure(book, _planted(each["messages"]))
            freed.append([each["name"], *promises])
            kept.append(leftovers)
    return Result(
        [
            Table(
                "Asked to free half the tokens",
                ["run", "tokens", "freed", "target", "protected kept", "pieces fetched exactly"],
                freed,
            ),
            Table(
                "Left in the text at the same size, over all runs",
                ["method", "file paths", "error lines", "protected items"],
                [[method, *_totals([each[method] for each in kept])] for method in (kept[0] if kept else ())],
            ),
        ]
    )


def _planted(messages: Messages) -> Messages:
    """Three tagged messages at even distances, and a protected memory quoted in the longest output."""
    planted = list(messages)
    answers = [index for index, each in enumerate(messages) if each["role"] == "assistant"]
    longest = max((index + 1 for index in answers[:-1]), key=lambda index: len(messages[index]["content"]))
    planted[longest] = {**messages[longest], "content": f"{messages[longest]['content']}\n{QUOTED}"}
    for number, (tag, text) in reversed(list(enumerate(PLANTED.items(), 1))):
        at = answers[number * len(answers) // (len(PLANTED) + 1)]
        planted.insert(at, {"role": "user", "content": text, "tags": [tag]})
    return planted


def _measure(book: Mossbook, messages: Messages) -> tuple[list[str], dict[str, list[tuple[int, int]]]]:
    tokens = book.sessions.compress(messages, target_reduction=0).original_tokens
    result = book.sessions.compress(messages, target_reduction=(tokens + 1) // 2)
    share = 1 - result.compression_ratio
    exact = sum(
        book.sessions.fetch(each.pointer) == messages[each.first : each.last + 1] for each in result.actions
    )
    size = estimate_tokens(_text(result.messages))
    texts = {
        "Mossbook": _text(result.messages),
        "truncation: the end is cut": fit_tokens(_text(messages), size),
        "truncation: the oldest is cut, after the system message": _newest(messages, size),
        "truncation: each message is cut to one length": _capped(messages, size),
    }
    counts = {method: _survivors(_text(messages), text) for method, text in texts.items()}
    protected = "{} of {}".format(*counts["Mossbook"][2])
    row = [f"{tokens:,}", f"{share:.3f}", HALF.cell(share), protected, f"{exact} of {len(result.actions)}"]
    return row, counts


def _newest(messages: Messages, size: int) -> str:
    head, rest = _text(messages[:1]), _text(messages[1:])
    return _longest_within(size, len(rest), lambda length: f"{head}\n{rest[len(rest) - length :]}")


def _capped(messages: Messages, size: int) -> str:
    texts = [each["content"] for each in messages]
    return _longest_within(size, max(map(len, texts)), lambda most: "\n".join(each[:most] for each in texts))


def _longest_within(size: int, most: int, cut: Callable[[int], str]) -> str:
    return cut(bisect_right(range(1, most + 1), size, key=lambda length: estimate_tokens(cut(length))))


def _survivors(original: str, text: str) -> list[tuple[int, int]]:
    """Of the distinct paths, error lines and protected items: how many are left, and how many there were."""
    paths = set(PATH.findall(original))
    errors = {line.strip() for line in original.splitlines() if ERROR.search(line)}
    protected = [*PLANTED.values(), QUOTED]
    return [
        (len(paths.intersection(PATH.findall(text))), len(paths)),
        *((sum(each in text for each in items), len(items)) for items in (errors, protected)),
    ]


def _totals(runs: list[list[tuple[int, int]]]) -> list[str]:
    return ["{} of {}".format(*map(sum, zip(*column, strict=True))) for column in zip(*runs, strict=True)]


def _text(messages: Messages) -> str:
    return "\n".join(each["content"] for each in messages)
