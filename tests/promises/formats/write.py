"""Writes the pair of the format that is not released yet: `python -m tests.promises.formats.write`.

It is the store of format 1, upgraded, with a space that holds every kind of record and has met a second
machine. `test_formats.py` says what each must go on meaning.
"""

import gzip
import io
import os
import subprocess
import tempfile
from contextlib import chdir
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

from mossbook import Mossbook, operations
from mossbook.access import tokens
from mossbook.book import workspace_of
from mossbook.exchange.native.export import FORMAT
from mossbook.garden import news
from mossbook.recall import code
from tests.support import Clock, WordEmbedder

HERE = Path(__file__).resolve().parent
RELEASED = 2

SESSION = "ses_fixtureofone"
RULE = "From now on, always run the linter before a commit."
HABIT = "I prefer small pull requests with one subject each."
OFFER = {"text": "Refunds are paid within a fortnight.", "quote": "we pay refunds within a fortnight"}
STALE = "billing/totals.py is gone."
FIRST, LAST = (datetime(2025, 3, day, 9, tzinfo=UTC) for day in (20, 22))
FIX = {"kind": "fix", "key": "pytest", "text": "`pytest` fails here; `uv run pytest` works."}
NOTES = b'{"id": "n1", "text": "Invoices are numbered by year"}\n'


def adapters(book):
    """Imported here, since their libraries would cost every test process seconds."""
    from mossbook.adapters.anthropic import MemoryTool
    from mossbook.adapters.langgraph import MossbookStore

    return MemoryTool(book), MossbookStore(book)


def hook(book, moment, said=None, session=SESSION, **more):
    event = {"moment": moment, "host": "codex", "session": session, "worktree": "/shop", "branch": "main"}
    event |= {"capture": True, "learn": True, "messages": [{"role": "user", "text": said}] if said else []}
    return operations.hooks.handle_posted(replace(workspace_of(book), origin="agent"), event | more).text


def offer(book):
    operations.llm.take_from_member(
        workspace_of(book), {"session": SESSION, "host": "codex", "items": [OFFER]}
    )


def add_memories(book, clock):
    workspace = workspace_of(book)
    totals = book.remember("Totals come from add_up() in billing/totals.py", paths=["billing/**"]).memory
    code.report(workspace, {totals.id: [STALE]})
    book.pin(book.remember("Prices are kept in cents").memory.id)
    book.remember("The staging database listens on port 5433")
    clock.advance(days=1)
    book.remember("The staging database now listens on port 6432")
    one, other = (book.remember(f"We keep receipts for {each} years").memory.id for each in ("ten", "10"))
    book.recall("how long do we keep receipts?"), book.mark_relevant([other])
    merging = {"targetId": one, "mergeSourceIds": [other], "mergedText": "We keep receipts for ten years"}
    book.garden.apply([{"type": "MERGE", "reason": "They agree", **merging}])
    book.purge(book.remember("A mistake").memory.id)
    files, items = adapters(book)
    files.call({"command": "create", "path": "/memories/empty.md", "file_text": ""})
    items.put(("users", "42"), "visits", {"count": 3}, index=False)
    book.import_from(io.BytesIO(NOTES))
    book.garden.run()
    return totals


def add_conversation(book, clock, totals):
    workspace = workspace_of(book)
    operations.hooks.set_paused(workspace, True), clock.advance(minutes=5)
    operations.hooks.set_paused(workspace, False), clock.advance(minutes=5)
    hook(book, "start")
    for said in (RULE, HABIT, "Where do totals come from? Is it add_up() in billing/totals.py?"):
        hook(book, "prompt", said)
    hook(book, "reply", notes=[FIX], files=["billing/totals.py"])
    operations.memories.mark_irrelevant(workspace, totals.id, "What do the totals of the survey show?")
    news.keep(workspace, book.recall(tags=["fix"])[0].memory.id, 1)
    offer(book)
    book.garden.reject(next(each for each in book.garden.inbox() if "Refunds" in each.summary))
    tokens.revoke(workspace, tokens.create(workspace, "retired", spaces=["shop"], role="read")[0].name)


def meet(book, other, clock):
    """Both have imported one note, and then both edit one memory."""
    other.import_from(io.BytesIO(NOTES))
    edited = book.remember("The shop opens at nine").memory.id
    for each in (other, book, other):
        each.sync("../shared")
    for each, hour in ((book, "eight"), (other, "ten")):
        each.update(edited, f"The shop opens at {hour}"), clock.advance(minutes=1)
    other.sync(), book.sync()
    operations.sync.stop(workspace_of(book))


def make_checkout(folder):
    (folder / "billing").mkdir(parents=True)
    (folder / "billing" / "totals.py").write_text("def add_up(lines):\n    return sum(lines)\n")
    for command in (
        "init -q -b main",
        "remote add origin https://example.org/shop.git",
        "add billing",
        "-c user.name=test -c user.email=test@example.org commit -q -m start",
    ):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)


def main():
    assert FORMAT > RELEASED, "A released format's pair is never written again."
    with tempfile.TemporaryDirectory() as name, patch("platform.node", lambda: "laptop"):
        folder, clock = Path(name), Clock()
        os.environ.update(MOSSBOOK_CONFIG=str(folder / "none.toml"), MOSSBOOK_PROMPT_SECONDS="60")
        (folder / "one.db").write_bytes(gzip.decompress((HERE / "1.db.gz").read_bytes()))
        make_checkout(folder / "shop")
        clock.now = FIRST

        def opened(machine):
            settings = {"state_folder": str(folder / machine), "backups": 0}
            return Mossbook(
                folder / f"{machine}.db", "shop", clock, embedder=WordEmbedder(), settings=settings
            )

        with chdir(folder / "shop"), opened("one") as book, opened("other") as other:
            add_conversation(book, clock, add_memories(book, clock))
            meet(book, other, clock)
            with (HERE / f"{FORMAT}.jsonl").open("w", encoding="utf-8", newline="\n") as file:
                book.export_to(file)
        (HERE / f"{FORMAT}.db.gz").write_bytes(gzip.compress((folder / "one.db").read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
