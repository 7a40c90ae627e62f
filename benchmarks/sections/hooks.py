"""How long a host waits for each hook, by itself and beside a server, against what no hook could avoid."""

import json
import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from uuid import uuid4

from benchmarks import startup
from benchmarks.bench import SPACE, STORE, Bench
from benchmarks.errors import BenchmarkError
from benchmarks.processes import PATIENCE, spawn
from benchmarks.results import NOT_MEASURED, Result, Table, Target, verdict
from benchmarks.timing import medians, timed
from mossbook import Mossbook
from mossbook.hooks import consent, warm
from mossbook.hooks.log import log_path
from mossbook.workspace.settings import Settings

SIZE = 100_000
START_FACTOR, START_ALLOWANCE = 1.5, 100
NEXT_STEP = "Write up the findings"

BARE, LIBRARIES, MODEL = "`import json, socket`", "`import numpy, apsw`", "model alone"
# Each hook, what it is compared with, and the most that their ratio may be.
ROWS = [
    ("prompt, warm", "prompt, cold", 0.2),
    ("prompt, warm", BARE, None),
    ("edit with nothing to say, warm", BARE, 2.0),
    ("edit with nothing to say, cold", BARE, 2.0),
    ("prompt, cold", MODEL, 1.4),
    ("start, warm", "start, cold", None),
    ("start, cold", LIBRARIES, None),
]


class Hooks:
    """Those of one state folder. A start or a prompt is a new conversation, which has seen nothing."""

    def __init__(self, store: Path, state: Path) -> None:
        self.store, self.state = store, state
        # Installed packages have their bytecode, which a checkout may have been told not to write.
        self.environment = {
            **{name: each for name, each in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
            "MOSSBOOK_PROMPT_SECONDS": str(PATIENCE),  # giving up would pass for speed
            "MOSSBOOK_STATE_FOLDER": str(state),
        }
        self.conversation = ""
        self.injected: dict[str, set[str]] = {}
        consent.note_told(Settings(state_folder=str(state)))  # as `setup` does

    def start(self, _query: str) -> None:
        self.conversation = str(uuid4())
        if NEXT_STEP not in self.call("SessionStart", source="startup"):
            raise BenchmarkError("The start hook did not restore the checkpoint.")

    def prompt(self, query: str) -> None:
        self.conversation = str(uuid4())
        self.injected[query] = set(re.findall(r"\\n\[(\w+)", self.call("UserPromptSubmit", prompt=query)))

    def edit(self, _query: str) -> None:
        if self.call("PreToolUse", tool_name="Edit", tool_input={"file_path": "src/unheard_of.py"}):
            raise BenchmarkError("The edit hook had something to say.")

    def python(self, program: str, _query: str) -> None:
        subprocess.run([sys.executable, "-c", program], env=self.environment, check=True)

    def seconds_for_model_alone(self, command: startup.Command, query: str) -> float:
        started = time.perf_counter()
        with spawn(command, self.environment) as child:
            child.send(query)
            child.receive()
            return time.perf_counter() - started

    def call(self, name: str, **fields: object) -> str:
        event = {"hook_event_name": name, "session_id": self.conversation, "cwd": str(Path.cwd()), **fields}
        options = ["--host", "claude-code", "--store", self.store, "--state-folder", self.state]
        done = subprocess.run(
            [sys.executable, "-P", "-m", "mossbook", "hook", *options],
            input=json.dumps(event).encode(),
            stdout=subprocess.PIPE,
            env=self.environment,
        )
        if (failures := log_path(str(self.state))).exists():
            raise BenchmarkError(f"A hook failed: {failures.read_text()}")
        return done.stdout.decode()

    def wait_for_server(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while not warm.addresses(str(self.state)):
            if time.monotonic() > deadline:
                raise BenchmarkError("The server does not offer to do the work of hooks.")
            time.sleep(0.05)


def run(bench: Bench) -> Result:
    size = max((each for each in bench.sizes if each <= SIZE), default=min(bench.sizes))
    folder = bench.folder(copy_of=bench.filled(size))
    cold, beside = (Hooks(folder / STORE, folder / name) for name in ("cold", "warm"))
    bench.say(f"hooks: {size:,} memories")
    task, *queries = bench.corpus.queries(2 + bench.count(21) - bench.quick)
    with Mossbook(folder / STORE, SPACE, embedder=bench.model) as book:
        book.remember_many({"content": f"Rule {n}: ask first", "tags": ["safety-critical"]} for n in range(5))
        book.remember("Migrations are never edited", paths=["db/**/*.sql"])
        book.sessions.checkpoint(task, next=[NEXT_STEP])
    with startup.connected(startup.server(folder / STORE), beside.environment) as server:
        startup.query(server, task)
        beside.wait_for_server()
        starts = {
            "start, cold": timed(cold.start),
            "start, warm": timed(beside.start),
            LIBRARIES: timed(partial(cold.python, "import numpy, apsw")),
        }
        prompts = {  # an edit is in the conversation of the latest prompt
            "prompt, cold": timed(cold.prompt),
            "edit with nothing to say, cold": timed(cold.edit),
            MODEL: partial(cold.seconds_for_model_alone, startup.bare_embedder()),
            "prompt, warm": timed(beside.prompt),
            "edit with nothing to say, warm": timed(beside.edit),
            BARE: timed(partial(cold.python, "import json, socket")),
        }
        times = medians(starts, queries) | medians(prompts, queries)
        megabytes = server.resident_megabytes()
    rows = [_row(size, times, *each) for each in ROWS]
    columns = ["hook", "memories", "Mossbook", "compared with", "ratio", "target"]
    same = sum(given == beside.injected[each] for each, given in cold.injected.items())
    held = NOT_MEASURED if megabytes is None else f"{megabytes:,.0f} MB"
    notes = [
        f"{sum(map(bool, cold.injected.values()))} of the {len(cold.injected)} prompts were answered. "
        f"{same} were given the same memories warm and cold. The server's memory afterwards: {held}."
    ]
    return Result([Table("Median time from spawn to exit", columns, rows)], notes)


def _row(size: int, times: dict[str, float], hook: str, floor: str, most: float | None) -> list[str]:
    if floor == LIBRARIES:
        most = round(START_FACTOR + START_ALLOWANCE / times[floor], 2)
    ratio, target = times[hook] / times[floor], Target("≤", most, "×") if most and size == SIZE else None
    compared = f"{floor}: {times[floor]:,.1f} ms"
    return [hook, f"{size:,}", f"{times[hook]:,.1f} ms", compared, f"{ratio:.2f}×", verdict(target, ratio)]
