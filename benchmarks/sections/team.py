"""A team on PostgreSQL: the round trips of a call, and two servers kept busy by 32 clients."""

import json
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from benchmarks import postgres, version
from benchmarks.bench import SPACE, Bench
from benchmarks.relay import Relay, relay
from benchmarks.results import MISSING, Result, Table, Target, verdict
from benchmarks.servers import Outcome, Step, call_tool, load, web_server

CLIENTS = 32
SECONDS, SCALING_SECONDS, WARM_UP_SECONDS = 20, 4, 3
MOST_MEMORIES = 10_000
WRITES_ONE_IN = 4
DELAY = 0.005
WARM_UP = 10  # calls
NONE = Target("≤", 0)
TRIPS, FASTER = Target("≤", 8), Target("≥", 2, "×")

_DIRECT, _POOLED = "direct", "behind PgBouncer"


@dataclass
class Load:
    outcomes: list[Outcome]
    seconds: float

    def times(self, tool: str = "") -> list[float]:
        return sorted(each.seconds for each in self.outcomes if tool in ("", each.tool) and not each.failed)

    @property
    def rate(self) -> float:
        return len(self.times()) / self.seconds


@dataclass
class Figures:
    trips: dict[str, list[int]] = field(default_factory=dict)
    mixed: dict[str, Load] = field(default_factory=dict)
    writing: dict[tuple[int, float], Load] = field(default_factory=dict)  # by spaces and delay
    lost: int = 0

    @property
    def outcomes(self) -> list[Outcome]:
        return [each for run in (*self.mixed.values(), *self.writing.values()) for each in run.outcomes]


def run(bench: Bench) -> Result:
    if not postgres.SERVER:
        return Result([], notes=[f"Not measured. {postgres.ABSENT}"])
    size = max((each for each in bench.sizes if each <= MOST_MEMORIES), default=1_000)
    now = _Trial(bench, None, size).figures()
    then = _Trial(bench, bench.earlier, size).figures() if bench.earlier else Figures()
    errors = Counter(each.text[:200] for each in now.outcomes if each.failed)
    faults = [
        [name, f"{number:,}", verdict(NONE, number)]
        for name, number in (("errors", errors.total()), ("acknowledged writes lost", now.lost))
    ]
    notes = [f"{number:,} times: {text}" for text, number in errors.most_common(3)]
    notes += [] if postgres.PGBOUNCER else [f"Not measured {_POOLED}. {postgres.NO_PGBOUNCER}"]
    notes += [] if bench.earlier else ["Give `--earlier` to measure a release beside this version."]
    tables = [_trips(now, then), _mixed(now, then, size, bench.count(CLIENTS)), _writing(now, then)]
    return Result([*tables, Table("Faults", ["fault", "count", "target"], faults)], notes=notes)


class _Trial:
    """One version, on a database of its own."""

    def __init__(self, bench: Bench, source: Path | None, size: int) -> None:
        self._bench, self._source, self._size = bench, source, size
        self._queries = bench.corpus.queries(500)
        self._figures = Figures()

    def figures(self) -> Figures:
        with ExitStack() as held:
            self._url = url = held.enter_context(postgres.new_database())
            self._call = held.enter_context(version.running(self._source))
            is_pooled = postgres.PGBOUNCER and not self._source
            routes = {_DIRECT: url} | (
                {_POOLED: held.enter_context(postgres.pooled(url))} if is_pooled else {}
            )
            self._fill()
            self._count_trips(routes)
            secrets = self._call(version.make_tokens, url, [SPACE] * self._bench.count(CLIENTS), "client")
            with relay(url) as far, self._servers(far.url, secrets[0]) as ports:
                self._load(ports, secrets, self._warming, WARM_UP_SECONDS)
                self._write_in_spaces(far, ports)
                if self._bench.quick:  # no more servers are started
                    self._figures.mixed[_DIRECT] = self._load(ports, secrets, self._mixed_step, SECONDS / 4)
            for name, route in () if self._bench.quick else routes.items():
                with self._servers(route, secrets[0]) as ports:
                    self._load(ports, secrets, self._warming, WARM_UP_SECONDS)
                    self._figures.mixed[name] = self._load(ports, secrets, self._mixed_step, SECONDS)
            written = {
                each.memory_id: each.arguments["content"] for each in self._figures.outcomes if each.memory_id
            }
            self._figures.lost = self._call(version.count_lost, url, written)
        return self._figures

    def _fill(self) -> None:
        """The graph is built last, which is quicker."""
        vectors, graphs = self._bench.vectors(self._size), []
        self._bench.say(f"team: filling a store for {self._source or 'this version'}")
        for batch in self._bench.corpus.batches(self._size):
            known = dict(zip(batch.texts, vectors[batch.start :], strict=False))
            for records in (batch.records[:1], batch.records[1:]):
                self._call(version.store, self._url, SPACE, records, known)
                graphs += postgres.drop_graphs(self._url)
        for statement in (*graphs, "VACUUM ANALYZE"):
            postgres.run(self._url, statement)

    def _count_trips(self, routes: dict[str, str]) -> None:
        count, trips = self._bench.count(50), self._figures.trips
        lines = Path(__file__).with_name("changes.jsonl").read_text(encoding="utf-8").splitlines()
        cases = [json.loads(each) for each in lines[:count]]
        for age in ("old", "new"):
            self._call(version.store, self._url, "facts", [{"content": each[age]} for each in cases], {})
        prompts = [each["prompt"] for each in cases]
        queries = list(islice(cycle(self._queries), WARM_UP + count))  # a small suite has fewer
        for name, route in routes.items():
            counted = self._counted(route, SPACE, [("recall", each) for each in queries])
            label = f"`recall` at {self._size:,}"
            trips[label if name == _DIRECT else f"{label}, {name}"] = counted[WARM_UP:]
            trips.setdefault(f"{label}, a process's second to fourth", counted[1:4])
        counted = self._counted(
            self._url, "facts", [("recall", each) for each in ["Anything new?", *prompts * 2]]
        )[1:]
        trips[f"`recall` among {2 * len(cases)} facts, many outdated, first asked"] = counted[: len(prompts)]
        trips["the same, asked again"] = counted[len(prompts) :]
        notes = [("remember", f"Noted: {each}") for each in queries]
        trips[f"`remember` at {self._size:,}"] = self._counted(self._url, SPACE, notes)[WARM_UP:]

    def _counted(self, url: str, space: str, calls: list[tuple[str, str]]) -> list[int]:
        counted = []
        with relay(url) as relayed:
            self._call(version.open_book, relayed.url, space)
            for call in calls:
                before = relayed.trips
                self._call(version.use_book, *call)
                counted.append(relayed.trips - before)
            self._call(version.close_book)
        return counted

    @contextmanager
    def _servers(self, url: str, secret: str) -> Iterator[list[int]]:
        variables = {"MOSSBOOK_STATE_FOLDER": str(self._bench.folder())}
        variables |= {"PYTHONPATH": str(self._source)} if self._source else {}
        with web_server(url, 0, variables) as one, web_server(url, 0, variables) as other:
            for server in (one, other):  # so that each has loaded its model
                with closing(HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
                    for turn in range(self._bench.count(WARM_UP)):
                        call_tool(connection, secret, "query", {"search_text": self._queries[turn]})
            yield [one.port, other.port]

    def _write_in_spaces(self, far: Relay, ports: list[int]) -> None:
        """Each run has new spaces, so that none finds more memories there than another."""
        counts = (1, 8) if self._bench.quick or self._source else (1, 2, 4, 8)
        for delay in (0, DELAY):
            for count in counts:
                name = f"run {len(self._figures.writing)}"
                # Neighbouring clients use different servers, so each space is written through both.
                spaces = [f"{name} {client // 2 % count}" for client in range(self._bench.count(CLIENTS))]
                secrets, far.delay = self._call(version.make_tokens, self._url, spaces, name), delay
                self._figures.writing[count, delay] = self._load(ports, secrets, self._write, SCALING_SECONDS)

    def _load(
        self, ports: list[int], secrets: list[str], step: Callable[[int, int], Step], seconds: float
    ) -> Load:
        self._bench.say(f"team: {len(secrets)} clients")
        started = time.perf_counter()
        with load(ports, secrets, step) as outcomes:
            time.sleep(seconds / (20 if self._bench.quick else 1))
        return Load(outcomes, time.perf_counter() - started)

    def _text(self, client: int, turn: int) -> str:
        return self._queries[(client * 97 + turn) % len(self._queries)]

    def _write(self, client: int, turn: int) -> Step:
        run = len(self._figures.mixed)
        return "store_chunk", {"content": f"Note {run}.{turn} of client {client}: {self._text(client, turn)}"}

    def _warming(self, client: int, turn: int) -> Step:
        """So that the servers have their connections, and have met none of the queries that are timed."""
        return "query", {"search_text": f"Is connection {client} ready for call {turn}?"}

    def _query(self, client: int, turn: int) -> Step:
        return "query", {"search_text": self._text(client, turn)}

    def _mixed_step(self, client: int, turn: int) -> Step:
        return (self._query if (client + turn) % WRITES_ONE_IN else self._write)(client, turn)


def _p95(rising: Sequence[float]) -> float:
    return rising[math.ceil(0.95 * len(rising)) - 1]


def _trips(now: Figures, then: Figures) -> Table:
    rows = [
        [
            *(name, f"{median(then.trips[name]):g}" if name in then.trips else MISSING),
            *(f"{median(counted):g}", f"{max(counted)}"),
            verdict(None if "remember" in name else TRIPS, median(counted)),
        ]
        for name, counted in now.trips.items()
    ]
    return Table("Round trips to PostgreSQL", ["call", "earlier", "median", "most", "target"], rows)


def _mixed(now: Figures, then: Figures, size: int, clients: int) -> Table:
    earlier, rows = then.mixed.get(_DIRECT), []
    for name, each in {**({"earlier": earlier} if earlier else {}), **now.mixed}.items():
        ratio = each.rate / earlier.rate if earlier and earlier.rate else None
        spreads = [
            f"{1000 * median(times):,.0f} ms, {1000 * _p95(times):,.0f} ms" if times else MISSING
            for times in map(each.times, ("query", "store_chunk"))
        ]
        rows.append(
            [
                *(name, f"{each.rate:.1f}", *spreads, MISSING if ratio is None else f"{ratio:.2f}×"),
                verdict(FASTER if name == _DIRECT else None, ratio),
            ]
        )
    columns = ["servers", "calls a second", "query: median, p95", "write: median, p95", "to the earlier"]
    return Table(f"Two servers and {clients} clients, from {size:,} memories", [*columns, "target"], rows)


def _writing(now: Figures, then: Figures) -> Table:
    runs = [(figures.writing, delay) for delay in (0, DELAY) for figures in (then, now)]
    rows = [
        [
            str(count),
            *(
                f"{each[count, delay].rate:.1f}" if (count, delay) in each else MISSING
                for each, delay in runs
            ),
        ]
        for count in sorted({count for count, _ in now.writing})
    ]
    far = f"{DELAY * 1000:g} ms away"
    return Table(
        "Writes a second, by the number of spaces",
        ["spaces", "earlier", "now", f"earlier, {far}", f"now, {far}"],
        rows,
    )
