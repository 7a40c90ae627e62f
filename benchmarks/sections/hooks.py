"""How long a host waits for a start hook and a prompt hook, beside what no hook could avoid."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from uuid import uuid4

from benchmarks import startup
from benchmarks.bench import SPACE, STORE, Bench
from benchmarks.errors import BenchmarkError
from benchmarks.processes import PATIENCE, spawn
from benchmarks.results import Result, Table, Target, verdict
from benchmarks.timing import medians, timed
from mossbook import Mossbook
from mossbook.hooks.log import log_path

SIZE = 100_000
START_FACTOR, START_ALLOWANCE, PROMPT_FACTOR = 1.5, 100, 1.75
NEXT_STEP = "Write up the findings"


class Hooks:
    """Every call is a new conversation, so that nothing is passed over as seen."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Installed packages have their bytecode, which a checkout may have been told not to write.
        self.environment = {
            **{name: each for name, each in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
            "MOSSBOOK_PROMPT_SECONDS": str(PATIENCE),  # giving up would pass for speed
        }
        self.injections = 0

    def start(self, _query: str) -> None:
        if NEXT_STEP not in self.call("SessionStart", source="startup"):
            raise BenchmarkError("The start hook did not restore the checkpoint.")

    def prompt(self, query: str) -> None:
        self.injections += bool(self.call("UserPromptSubmit", prompt=query))

    def imports_alone(self, _query: str) -> None:
        subprocess.run([sys.executable, "-c", "import numpy, apsw"], env=self.environment, check=True)

    def seconds_for_model_alone(self, command: startup.Command, query: str) -> float:
        started = time.perf_counter()
        with spawn(command, self.environment) as child:
            child.send(query)
            child.receive()
            return time.perf_counter() - started

    def call(self, name: str, **fields: object) -> str:
        event = {"hook_event_name": name, "session_id": str(uuid4()), "cwd": str(Path.cwd()), **fields}
        options = ["--host", "claude-code", "--store", self.folder / STORE, "--state-folder", self.folder]
        done = subprocess.run(
            [sys.executable, "-m", "mossbook", "hook", *options],
            input=json.dumps(event).encode(),
            stdout=subprocess.PIPE,
            env=self.environment,
        )
        if (failures := log_path(str(self.folder))).exists():
            raise BenchmarkError(f"A hook failed: {failures.read_text()}")
        return done.stdout.decode()


def run(bench: Bench) -> Result:
    size = max((each for each in bench.sizes if each <= SIZE), default=min(bench.sizes))
    hooks = Hooks(bench.folder(copy_of=bench.filled(size)))
    bench.say(f"hooks: {size:,} memories")
    task, *queries = bench.corpus.queries(2 + bench.count(21))
    with Mossbook(hooks.folder / STORE, SPACE, embedder=bench.model) as book:
        book.remember_many({"content": f"Rule {n}: ask first", "tags": ["safety-critical"]} for n in range(5))
        book.sessions.checkpoint(task, next=[NEXT_STEP])
    bare = startup.bare_embedder()
    start = medians({"hook": timed(hooks.start), "floor": timed(hooks.imports_alone)}, queries)
    prompt = medians(
        {"hook": timed(hooks.prompt), "floor": lambda query: hooks.seconds_for_model_alone(bare, query)},
        queries,
    )
    rows = [
        _row("start", size, start, "`import numpy, apsw`", START_FACTOR * start["floor"] + START_ALLOWANCE),
        _row("prompt", size, prompt, "model alone", PROMPT_FACTOR * prompt["floor"]),
    ]
    columns = ["hook", "memories", "Mossbook", "compared with", "target", "met"]
    note = f"{hooks.injections} of the {len(queries)} prompts had strong matches to inject."
    return Result([Table("Median time from spawn to exit", columns, rows)], [note])


def _row(hook: str, size: int, times: dict[str, float], floor: str, bound: float) -> list[str]:
    target = Target("≤", round(bound, 1), " ms") if size == SIZE else None
    compared = f"{floor}: {times['floor']:,.1f} ms"
    return [hook, f"{size:,}", f"{times['hook']:,.1f} ms", compared, *verdict(target, times["hook"])]
