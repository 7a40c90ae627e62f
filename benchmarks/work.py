"""The fixes and logs in the data folder's transcripts. `python -m benchmarks.work DATA` prints each one."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.results import Table
from mossbook.learning.work import advance, log_text
from mossbook.transcripts import Turn, read_transcript
from mossbook.transcripts.messages import read_messages

_FENCED = re.compile(r"```\n((?:(?!```).)*)\n```\s*$", re.S)


def conversations(data: Path) -> dict[str, list[list[Turn]]]:
    folder = data / "transcripts"
    found = {
        host: [list(read_transcript(path)) for path in sorted((folder / host).glob("*.jsonl"))]
        for host in ("claude-code", "codex")
    }
    path = folder / "swe-agent.jsonl"
    runs = [json.loads(line)["messages"] for line in path.read_bytes().splitlines()] if path.exists() else []
    found["swe-agent, as published"] = list(map(read_messages, runs))
    fenced = [run for run in runs if all(each["role"] != "tool" for each in run)]
    found["swe-agent, fenced commands as calls"] = [read_messages(list(_with_calls(run))) for run in fenced]
    return {name: each for name, each in found.items() if each}


def _with_calls(run: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """These runs end each reply with a command, and send its output as the user."""
    command = None
    for message in run:
        if command and message["role"] == "user":
            yield {**message, "role": "tool"}
            continue
        command = _FENCED.search(message["content"]) if message["role"] == "assistant" else None
        if command and command[1] != "submit":
            yield {**message, "function_call": {"name": "bash", "arguments": {"command": command[1]}}}
        else:
            yield message


def table(data: Path) -> Table:
    rows = []
    for name, each in conversations(data).items():
        actions = [action for turns in each for turn in turns for action in turn.actions]
        drawn = [advance(None, turns) for turns in each]
        counts = [
            len(each),
            sum(bool(action.command) for action in actions),
            sum(action.status == "failed" for action in actions),
            sum(len(one.fixes) for one in drawn),
            sum(len(one.logs) for one in drawn),
        ]
        rows.append([name, *map(str, counts)])
    columns = ["source", "conversations", "commands", "marked as failed", "fixes", "logs"]
    return Table("Fixes and logs drawn from transcripts", columns, rows)


if __name__ == "__main__":
    for source, listed in conversations(Path(sys.argv[1])).items():
        for conversation in listed:
            _, logs, fixes = advance(None, conversation)
            for text in [*map(log_text, logs), *(fix["text"] for fix in fixes)]:
                print(f"[{source}]\n{text}\n")
    print(table(Path(sys.argv[1])).markdown())
