"""What the start hook gives of a person's corrections and preferences, and how much of it is their text."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.bench import SPACE, STORE, Bench
from benchmarks.results import Result, Table, Target, verdict
from benchmarks.sections.hooks import Hooks
from mossbook import Mossbook
from mossbook.book import book_on
from mossbook.text.token_budget import estimate_tokens

# Who stored them, whether a task is open, and how many sets of the corrections there are.
CASES = (("agent", True, 1), ("person", True, 1), ("person", False, 1), ("agent", True, 2))
_STEPS = [f"Move the table number {number} and switch its readers" for number in range(12)]


def run(bench: Bench) -> Result:
    parts = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").split("# ")[1:]
    corrections, preferences = (part.splitlines()[1:] for part in parts)
    rows = []
    for origin, has_task, sets in CASES[: bench.count(len(CASES))]:
        stored = [f"{prefix}{each}" for prefix in ("", "In the old service: ")[:sets] for each in corrections]
        answer = _started(bench, origin, has_task, stored, preferences)
        block = answer["hookSpecificOutput"]["additionalContext"]
        whole = [[each for each in texts if f"] {each}\n" in block] for texts in (stored, preferences)]
        arrived = sum(map(len, whole)) / (len(stored) + len(preferences))
        rows.append(
            [
                origin,
                ("given" if _STEPS[-4] in block else "lost") if has_task else "none",
                f"{len(whole[0])} of {len(stored)}",
                f"{len(whole[1])} of {len(preferences)}",
                f"{estimate_tokens(block):,}",
                f"{sum(len(each) for texts in whole for each in texts) / len(block):.0%}",
                "yes" if "outgrown" in answer.get("systemMessage", "") else "no",
                verdict(Target("≥", 1) if sets == 1 else None, arrived),
            ]
        )
    columns = ["stored by", "open task", "corrections whole", "preferences whole", "tokens", "memory text"]
    return Result([Table("At a start", [*columns, "person warned", "target"], rows)])


def _started(
    bench: Bench, origin: str, has_task: bool, corrections: list[str], preferences: list[str]
) -> dict[str, Any]:
    folder = bench.folder()
    hooks = Hooks(folder / STORE, folder)
    hooks.conversation = "new"
    with Mossbook(hooks.store, SPACE, settings={"model": "none"}) as opened:
        book = book_on(replace(opened._workspace, origin=origin))
        book.remember_many(
            {"content": each, "tags": ["preference"], "space": "global"} for each in preferences
        )
        book.remember_many({"content": each, "tags": ["user-correction"]} for each in corrections)
        if has_task:
            book.sessions.checkpoint("Move billing to Postgres", done=_STEPS[:-4], next=_STEPS[-4:])
    answer: dict[str, Any] = json.loads(hooks.call("SessionStart", source="startup"))
    return answer
