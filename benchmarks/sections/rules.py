"""Whether the prompt hook gives a coding task the rule that it needs, and keeps quiet when it needs none.

It reads `coding/rules.jsonl`, a suite whose questions also list the rules that are `fine` to give.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, NoReturn
from unittest.mock import patch
from uuid import uuid4

from benchmarks.bench import Bench
from benchmarks.errors import BenchmarkError
from benchmarks.peers import mem0
from benchmarks.peers.bm25 import BM25
from benchmarks.processes import PATIENCE
from benchmarks.results import NO_TARGET, NOT_MEASURED, Result, Table, Target
from benchmarks.sections.context import SMALL_TALK
from benchmarks.suites import Record, spread
from mossbook import Mossbook
from mossbook.book import workspace_of
from mossbook.core.event import PROMPT_TOKENS
from mossbook.core.ids import short_id
from mossbook.hooks.client import visit
from mossbook.hooks.host_input import parse
from mossbook.hooks.process import settings_for
from mossbook.operations.hooks import Handover
from mossbook.recall import gate
from mossbook.text.prompt_tags import entries, inert
from mossbook.text.token_budget import estimate_tokens

FILE = Path("coding", "rules.jsonl")
HOST = "claude-code"
ENOUGH, AIM = Target("≥", 0.7), Target("≥", 0.85)
BARS = (0.6, 0.7, 0.8, 0.9, 1.0)
OFF_TOPIC = 15  # of each recall suite, for each project
LONG_AGO = "2020-06-15"
RANKED = 30


class Task(NamedTuple):
    prompt: str
    evidence: frozenset[str]
    fine: frozenset[str]


class Project(NamedTuple):
    name: str
    rules: list[Record]
    tasks: list[Task]


class Outcome(NamedTuple):
    project: str
    task: Task
    given: dict[str, bool]  # each rule's key, and whether all of its text was given
    tokens: int


Ask = Callable[[str], tuple[dict[str, bool], int]]


def run(bench: Bench) -> Result:
    projects = _read(bench)
    own: list[Outcome] = []
    dated: list[Outcome] = []
    by_bar: dict[float, list[Outcome]] = {bar: [] for bar in (BARS[::3] if bench.quick else BARS)}
    strangers = [
        each.query for suite in bench.suites for each in spread(suite.questions, bench.count(OFF_TOPIC))
    ]
    strangers += [each.query for each in spread(SMALL_TALK, bench.count(OFF_TOPIC))]
    silent = []
    for project in projects:
        bench.say(f"rules: {project.name}")
        with _hooked(bench, project.rules) as ask:
            own += _outcomes(project, ask)
            silent += [not ask(each)[0] for each in strangers]
            last: list[Outcome] = []
            for bar in sorted(by_bar, reverse=True):  # a lower bar only ends a silence
                with patch.object(gate, "BAR", bar):
                    kept = [each for each in last if each.given]
                    rest = [each.task for each in last if not each.given] if last else project.tasks
                    last = kept + _outcomes(project._replace(tasks=rest), ask)
                by_bar[bar] += last
        with _hooked(bench, [each | {"occurred_at": LONG_AGO} for each in project.rules]) as ask:
            dated += _outcomes(project, ask)
    systems = {
        "Mossbook's hook": own,
        "the same, with each project left out of choosing the bar": _left_out(projects, by_bar),
        "the same, when every rule is old enough to be dated": dated,
        f"the same, with the bar at {min(by_bar)} and not {gate.BAR}": by_bar[min(by_bar)],
        "BM25": [each for one in projects for each in _outcomes(one, _filled(one, BM25(one.rules).search))],
    }
    with bench.peer() as peer:
        systems["mem0"] = []
        for project in projects if peer else ():
            assert peer
            peer.open(peer.filled(project.rules))
            systems["mem0"] += _outcomes(project, _filled(project, peer.search))
    columns = ["helped", "with the rule whole", "quiet", "rules given", "tokens"]
    judged = [
        ["helped", _shown(_helped(own)), ENOUGH.cell(_helped(own)), AIM.cell(_helped(own))],
        ["quiet", _shown(_quiet(own)), ENOUGH.cell(_quiet(own)), NO_TARGET],
        ["silent off topic", _shown(_mean(silent)), Target("≥", 0.9).cell(_mean(silent)), NO_TARGET],
    ]
    each_project = [
        [one.name, *_cells([each for each in own if each.project == one.name])] for one in projects
    ]
    return Result(
        [
            Table(
                f"Rules for a coding task, within {PROMPT_TOKENS} tokens",
                ["system", *columns],
                [[name, *_cells(outcomes)] for name, outcomes in systems.items()] if projects else [],
            ),
            Table(
                "The hook against its targets",
                ["measure", "share", "target", "aim"],
                judged,
            ),
            Table("The hook in each project", ["project", *columns], each_project),
        ],
        notes=[] if peer else [mem0.ABSENT],
    )


def hook_on(book: Mossbook, folder: Path) -> Callable[[str], str]:
    """What the hook does with a conversation's first prompt, on a model that is loaded, as in a server."""
    workspace = workspace_of(book)
    settings = settings_for({"store": workspace.store.location, "state-folder": str(folder)})

    def fail(cause: str) -> NoReturn:
        raise BenchmarkError(f"A hook failed: {cause}")

    def ask(prompt: str) -> str:
        event = {"hook_event_name": "UserPromptSubmit", "session_id": str(uuid4()), "cwd": str(folder)}
        call = parse(json.dumps(event | {"prompt": prompt}).encode(), HOST)
        return visit(
            replace(settings, prompt_seconds=PATIENCE), call, fail, lambda _: None, Handover(lender=workspace)
        )

    return ask


@contextmanager
def _hooked(bench: Bench, rules: list[Record]) -> Iterator[Ask]:
    with bench.book([]) as book:
        stored = {short_id(each.id): each for each in book.remember_many(rules)}
        hook = hook_on(book, bench.folder())

        def ask(prompt: str) -> tuple[dict[str, bool], int]:
            if (tokens := estimate_tokens(text := hook(prompt))) > PROMPT_TOKENS:
                raise BenchmarkError(f"The hook passed its budget: {text}")
            given = [(stored[key], "".join(each.split())) for key, each in entries(text).items()]
            return {
                str(rule.source): "".join(inert(rule.content).split()) in each for rule, each in given
            }, tokens

        yield ask


def _filled(project: Project, search: Callable[[str, int], Sequence[str]]) -> Ask:
    """As many of a peer's best as fit, with no wrapper and no ids to pay for."""
    costs = {each["source"]: estimate_tokens(f"- {each['content']}\n") for each in project.rules}

    def ask(prompt: str) -> tuple[dict[str, bool], int]:
        given, tokens = {}, 0
        for key in search(prompt, RANKED):
            if tokens + costs[key] <= PROMPT_TOKENS:
                given[key], tokens = True, tokens + costs[key]
        return given, tokens

    return ask


def _outcomes(project: Project, ask: Ask) -> list[Outcome]:
    return [Outcome(project.name, task, *ask(task.prompt)) for task in project.tasks]


def _left_out(projects: list[Project], by_bar: dict[float, list[Outcome]]) -> list[Outcome]:
    """Each project at the lowest bar that is quiet enough on the others."""
    found = []
    for project in projects:
        others = {
            bar: [each for each in all_ if each.project != project.name] for bar, all_ in by_bar.items()
        }
        bar = min((bar for bar in by_bar if (_quiet(others[bar]) or 0) >= ENOUGH.bound), default=max(by_bar))
        found += [each for each in by_bar[bar] if each.project == project.name]
    return found


def _helped(outcomes: list[Outcome], *, whole: bool = False) -> float | None:
    return _mean(
        any(key in each.task.evidence and (is_whole or not whole) for key, is_whole in each.given.items())
        for each in outcomes
        if each.task.evidence
    )


def _quiet(outcomes: list[Outcome]) -> float | None:
    return _mean(each.given.keys() <= each.task.fine for each in outcomes if not each.task.evidence)


def _cells(outcomes: list[Outcome]) -> list[str]:
    spoken = [each for each in outcomes if each.given]
    return [
        *map(_shown, (_helped(outcomes), _helped(outcomes, whole=True), _quiet(outcomes))),
        _shown(_mean(len(each.given) for each in spoken), 1),
        _shown(_mean(each.tokens for each in spoken), 0),
    ]


def _mean(values: Iterable[float]) -> float | None:
    return fmean(listed) if (listed := list(values)) else None


def _shown(value: float | None, digits: int = 3) -> str:
    return NOT_MEASURED if value is None else f"{value:.{digits}f}"


def _read(bench: Bench) -> list[Project]:
    path = bench.data / FILE
    raw = path.read_bytes() if path.is_file() else b""
    try:
        lines = [
            json.loads(each) for each in raw.decode(json.detect_encoding(raw)).split("\n") if each.strip()
        ]
        projects = [
            Project(
                line["name"],
                [{"content": each["content"], "source": each["key"]} for each in line["memories"]],
                [
                    Task(each["query"], frozenset(each["evidence"]), frozenset(each.get("fine", ())))
                    for each in line["questions"]
                ],
            )
            for line in lines
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise BenchmarkError(f"{path} gives {error!r}. docs/benchmarks.md shows the format.") from error
    return [each._replace(tasks=spread(each.tasks, 5)) for each in projects[:2]] if bench.quick else projects
