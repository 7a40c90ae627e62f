"""How long each page takes over loopback, beside one `recall`."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlsplit

from benchmarks.bench import SPACE, STORE, Bench, whole
from benchmarks.errors import BenchmarkError
from benchmarks.results import Result, Table, Target, verdict
from benchmarks.timing import medians, timed
from mossbook import Mossbook, operations
from mossbook.book import book_on, workspace_of

SIZE = 100_000
TARGET = Target("≤", 10, "×")
QUERY = "{query}"


def run(bench: Bench) -> Result:
    size = max((each for each in bench.sizes if each <= SIZE), default=min(bench.sizes))
    folder = bench.folder(copy_of=bench.filled(size))
    bench.say(f"pages: {size:,} memories")
    with Mossbook(
        folder / STORE, SPACE, embedder=bench.model, settings={"state_folder": str(folder)}
    ) as book:
        pages = _furnished(book, folder / "bank", bench.corpus.sentences)
        with _served(folder) as (connection, token):
            trials = {name: timed(partial(_fetch, connection, token, path)) for name, path in pages.items()}
            recall = timed(lambda query: whole(book.recall(query)))
            times = medians({"recall": recall, **trials}, bench.corpus.queries(1 + bench.count(30)), turn=10)
    ratios = {name: times[name] / times["recall"] for name in pages}
    rows = [
        [name, f"{times[name]:,.1f} ms", f"{ratio:.1f}×", verdict(TARGET if size == SIZE else None, ratio)]
        for name, ratio in ratios.items()
    ]
    table = Table(f"Median time of a page, at {size:,} memories", ["page", "time", "recalls", "target"], rows)
    return Result([table], [f"One `recall` took {times['recall']:,.1f} ms."])


def _furnished(book: Mossbook, bank: Path, sentences: list[str]) -> dict[str, str]:
    """Gives every page something to show, and returns their addresses."""
    filling = book.audit(limit=1)[0]
    memories = [hit.memory for hit in book.recall("", 25)]
    first = memories[0]
    for text in sentences[:3]:
        book.update(first.id, f"{first.content} {text}", related=[each.id for each in memories[1:6]])
    for each in memories[6:9]:
        book.remember(f"Not so: {each.content}", related=[{"id": each.id, "relation": "contradicts"}])
    retag = {"type": "UPDATE", "metadataUpdates": {"tags": ["tidied"]}, "reason": "Untidy"}
    proposal = book.garden.propose({"actions": [{**retag, "id": each.id} for each in memories[9:]]})
    words = [word for word in dict.fromkeys(" ".join(sentences[:200]).lower().split()) if word.isalpha()]
    terms = [book.knowledge.define(word, sentences[0]) for word in sorted(words, key=len)[-20:]]
    bank.mkdir()
    for number, text in enumerate(sentences[:10]):
        book.knowledge.add_skill(f"skill {number}", text)
        (bank / f"{number}.md").write_text(f"# Document {number}\n\n{text}\n", "utf-8")
        session = book.sessions.start(text).session
    book.bank.add(bank)
    agent = replace(workspace_of(book), origin="agent")
    for number, text in enumerate(sentences[10:50]):
        book_on(agent).remember(text, type=("log", "fact", "log", "preference")[number % 4])
    event = {"host": "codex", "session": session, "worktree": str(bank), "branch": None, "capture": False}
    for memory in memories[9:21]:
        prompt = [{"role": "user", "text": memory.content}]
        operations.hooks.handle_posted(agent, {**event, "moment": "prompt", "messages": prompt})
        operations.memories.mark_irrelevant(agent, first.id, memory.summary)
    return {
        "overview": "/",
        "latest": "/search",
        "search": f"/?q={QUERY}",
        "search, filtered": f"/?q={QUERY}&type=fact&tags=topic1",
        "memory": f"/memory/{first.id}",
        "edit": f"/memory/{first.id}/edit",
        "inbox": "/inbox",
        "plan": f"/inbox/{proposal.id}",
        "activity": "/activity",
        "activity, among bulk writes": f"/activity?before={filling.id}",
        "activity, filtered": "/activity?by=agent&since=7d&everywhere=on",
        "a bulk write": f"/activity/{filling.id}",
        "sessions": "/sessions",
        "session": f"/sessions/one?handle={session}",
        "not relevant": "/sessions/irrelevant",
        "timeline": "/timeline",
        "sync": "/sync",
        "health": "/health",
        "graph and glossary": "/graph",
        "graph, two steps": f"/graph?of={terms[0].memory.id}&depth=2",
        "decisions": "/decisions",
        "decisions on a theme": f"/decisions?q={QUERY}",
        "skills": "/skills",
        "bank": "/bank",
    }


@contextmanager
def _served(folder: Path) -> Iterator[tuple[HTTPConnection, str]]:
    command = [sys.executable, "-m", "mossbook", "web", "--port", "0", "--store", str(folder / STORE)]
    environment = os.environ | {"MOSSBOOK_STATE_FOLDER": str(folder)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as server:
        try:
            link = urlsplit(server.stdout.readline().strip() if server.stdout else "")
            if not link.port:
                raise BenchmarkError("`mossbook web` did not start.")
            with closing(HTTPConnection("127.0.0.1", link.port)) as connection:
                yield connection, link.query.removeprefix("token=")
        finally:
            server.terminate()


def _fetch(connection: HTTPConnection, token: str, path: str, query: str) -> None:
    connection.request("GET", path.replace(QUERY, quote(query)), headers={"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    html = response.read()
    if response.status != 200 or b"keywords only" in html:
        raise BenchmarkError(f"{path} failed or was degraded (status {response.status}).")
