"""Two servers on one PostgreSQL store, kept busy by 32 clients."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPConnection
from statistics import median

from benchmarks import postgres
from benchmarks.bench import SPACE, Bench
from benchmarks.results import Result, Table, Target, verdict
from benchmarks.sections.postgresql import fill
from benchmarks.servers import Outcome, Step, call_tool, load, web_server
from mossbook import Mossbook, MossbookError
from mossbook.access import tokens
from mossbook.book import workspace_of

CLIENTS = 32
SECONDS = 60
MOST_MEMORIES = 10_000
WRITES_ONE_IN = 4
NONE = Target("≤", 0)


def run(bench: Bench) -> Result:
    if not postgres.SERVER:
        return Result([], notes=[f"Not measured. {postgres.ABSENT}"])
    size = max((each for each in bench.sizes if each <= MOST_MEMORIES), default=1_000)
    with postgres.new_database() as url:
        fill(bench, url, size)
        with Mossbook(url, SPACE, settings={"model": "none"}) as book:
            secrets = [
                tokens.create(workspace_of(book), f"client {each}", spaces=[SPACE])[1]
                for each in range(CLIENTS)
            ]
            outcomes, seconds = _under_load(bench, url, secrets)
            lost = sum(not _is_stored(book, each) for each in outcomes if each.memory_id)
    errors = Counter(each.text[:200] for each in outcomes if each.failed)
    faults = [
        [name, f"{number:,}", *verdict(NONE, number)]
        for name, number in (("errors", errors.total()), ("acknowledged writes lost", lost))
    ]
    title = f"Two servers and {CLIENTS} clients for {seconds:.0f} s, from {size:,} memories"
    return Result(
        [
            Table(title, ["tool", "calls", "a second", "median", "p95"], _rows(outcomes, seconds)),
            Table("Faults", ["fault", "count", "target", "met"], faults),
        ],
        notes=[f"{number:,} times: {text}" for text, number in errors.most_common(3)],
    )


def _under_load(bench: Bench, url: str, secrets: list[str]) -> tuple[list[Outcome], float]:
    queries = bench.corpus.queries(500)

    def step(client: int, turn: int) -> Step:
        text = queries[(client * 97 + turn) % len(queries)]
        if (client + turn) % WRITES_ONE_IN:
            return "query", {"search_text": text}
        return "store_chunk", {"content": f"Note {turn} of client {client}: {text}"}

    variables = {"MOSSBOOK_STATE_FOLDER": str(bench.folder())}
    with web_server(url, 0, variables) as one, web_server(url, 0, variables) as other:
        for server in (one, other):  # so that each has loaded its model
            with closing(HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
                call_tool(connection, secrets[0], *step(0, 1))
        bench.say(f"team: {CLIENTS} clients")
        started = time.perf_counter()
        with load([one.port, other.port], secrets, step) as outcomes:
            time.sleep(bench.count(SECONDS))
        return outcomes, time.perf_counter() - started


def _is_stored(book: Mossbook, write: Outcome) -> bool:
    try:
        return bool(book.get(write.memory_id or "").content == write.arguments["content"])
    except MossbookError:
        return False


def _rows(outcomes: Sequence[Outcome], seconds: float) -> list[list[str]]:
    rows = []
    for name in ("query", "store_chunk", "both"):
        times = sorted(
            1000 * each.seconds for each in outcomes if name in (each.tool, "both") and not each.failed
        )
        if times:
            spread = (median(times), times[math.ceil(0.95 * len(times)) - 1])
            rows.append(
                [
                    name,
                    f"{len(times):,}",
                    f"{len(times) / seconds:.1f}",
                    *(f"{each:,.0f} ms" for each in spread),
                ]
            )
    return rows
