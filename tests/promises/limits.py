"""Every limit that the docs state, with input past it. Run as a program, it tries them under a memory cap."""

import gc
import gzip
import io
import json
import math
import os
import shlex
import sys
import time
import zipfile
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from mossbook import Mossbook, MossbookError
from mossbook.bank.folders import register
from mossbook.book import workspace_of
from mossbook.core.ids import new_id
from mossbook.core.records import RecordKind
from mossbook.hooks.host_input import parse
from mossbook.inference.llm import Command, Prompt
from mossbook.mcp.catalogue import REFINE_TOOLS, TOOLS
from mossbook.operations.hooks import handle_posted
from mossbook.operations.shelves import Shelf
from mossbook.sessions import state_file
from mossbook.setup.host_file import HostFile, read_bytes
from mossbook.sync import files as sync_files
from mossbook.text import front_matter
from mossbook.workspace.settings import settings_in

MEMORY_BYTES = 800_000_000
CPU_SECONDS = 60  # for one refusal; most take milliseconds
FAR = 60_000_000
DEEP = 100_000
# Each of their sizes takes seconds, so only the larger is tried unless TEST_EVERY_SIZE is set.
DEAR = {
    "decisions",
    "files in a zip",
    "values in a record",
    "values in a line",
    "values in an event",
    "a gzip",
}


class Limit(NamedTuple):
    page: str
    what: str
    most: int
    exceed: Callable  # of the book and a size; it raises, or returns what was reported
    far: int | None = None
    named: str = ""  # how the message gives the limit, if not in digits

    @property
    def sizes(self):
        sizes = [self.most + 1, *filter(None, [self.far])]
        return sizes[-1:] if self.what in DEAR and not os.environ.get("TEST_EVERY_SIZE") else sizes


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def names(count):
    return [f"n{number}" for number in range(count)]


def saved(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name).absolute()


def sparse(name, size):
    with saved(name, "").open("r+b") as file:
        file.truncate(size)
    return Path(name).absolute()


def zipped(name, content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"a{name}", content)
    return packed.getvalue()


def zip_of_many(count):
    """One file, listed again and again."""
    one = zipped("", "")
    start, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
    listing = one[start:end] * count
    return one[:start] + listing + one[end : end + 12] + len(listing).to_bytes(4, "little") + one[end + 16 :]


def streamed(start, filling, size):
    """A file that is written in pieces, so that only the reader can run out of memory."""
    with Path("large.json").open("w") as file:
        file.write(start)
        file.writelines(repeat(filling * (1_000_000 // len(filling)), math.ceil(size / 1_000_000)))
    return "large.json"


def imported(book, source):
    return str(book.import_from(io.BytesIO(source) if isinstance(source, bytes) else source).problems[-1:])


def tool(book, name, **arguments):
    return next(each for each in (*TOOLS, *REFINE_TOOLS) if each.name == name).run(
        workspace_of(book), arguments
    )


def remembering(field):
    return lambda book, size: book.remember(**{"content": "Text", field: "a" * size})


def front(fence, text):
    return front_matter.split(f"{fence}\n{text}\n{fence}\n").problem


def compress(book, **message):
    return book.sessions.compress([{"role": "user", "content": "Hello", **message}], 10)


def in_bank(content):
    """A bank's index is apart from the store, but adding a bank is a change, so this has its own."""
    folder = saved("bank/note.md", content).parent if isinstance(content, str) else content.parent
    with Mossbook("with-bank.db") as book:
        book.bank.add(folder)
        return str(book.bank.check())


def many_banks(_, count):
    with Mossbook("many-banks.db") as book:
        for name in names(count - 1):  # adding one reads them all
            register(workspace_of(book), saved(f"{name}/note.md", "Text").parent)
        book.bank.add(saved("last/note.md", "Text").parent)


def many_proposals(_, count):
    with Mossbook("many-proposals.db") as book:
        book.garden.propose([CREATE])
        with workspace_of(book).writing() as (writer, spaces):  # filing one reads them all
            (first,) = writer.records(spaces.own, RecordKind.PROPOSAL)
            for _ in range(count - 2):
                writer.put_record(replace(first, key=new_id("prp")))
        book.garden.propose([CREATE | {"newMemory": {"text": "One more"}}])


def many_files(_, count):
    Path("many").mkdir()
    for name in names(count):
        os.mknod(f"many/{name}.md")
    with Mossbook("many-files.db") as book:
        return str(book.bank.add("many"))


def synced(fill):
    """What a store reports of another machine's manifest, which `fill` writes."""
    Path("shared/machine-0123456789ab").mkdir(parents=True, exist_ok=True)
    fill(Path("shared/machine-0123456789ab/manifest.mbs"))
    with Mossbook("syncing.db") as book:
        return str(book.sync("shared").problems)


def sealing(data):
    return lambda path: path.write_bytes(sync_files.sealed(path, data, sync_files.PLAIN, {}))


def posted(book, moment, **given):
    event = {"moment": moment, "host": "codex", "session": "s", "worktree": "/app"}
    return handle_posted(workspace_of(book), event | given)


def answered(_, size):
    program = shlex.join([sys.executable, "-S", "-c", f"print('a' * {size})"])
    return Command(program, Path("model")).ask(Prompt("", "", {}))


def said(count, size):
    return [{"role": "user", "content": "a" * size}] * count


def anthropic():
    return import_module("mossbook.adapters.anthropic")  # which takes seconds, so not at collection


def memory_file(book, size):
    with Shelf(workspace_of(book), "memory-tool").change() as shelf:
        anthropic().write(shelf, "/memories/a.md", "a" * size, "create")


def host_file(name, text):
    return HostFile(Path(name), text.encode())


def archives(depth):
    return zipped(".zip", archives(depth - 1)) if depth else zipped(".md", "Text")


CREATE = {"type": "CREATE", "reason": "Why", "newMemory": {"text": "Text"}}
LIMITS = [
    Limit("library", "content", 2_000_000, remembering("content"), FAR),
    *(Limit("library", each, 20_000, remembering(each), FAR) for each in ("summary", "context_notes")),
    *(
        Limit("library", each, 2_000, remembering(each), FAR)
        for each in ("tags", "author", "session", "source")
    ),
    Limit("library", "a space's name", 100, remembering("space"), FAR),
    Limit("library", "a reason", 20_000, lambda b, n: b.archive(b.recall()[0].memory.id, "a" * n), FAR),
    Limit("library", "a key", 2_000, lambda b, n: b.remember("Text", extra={"a" * n: 1}), FAR),
    Limit("library", "tags in a call", 1_000, lambda b, n: b.remember("Text", tags=["a"] * n), FAR // 10),
    Limit("library", "surface tags", 1_000, lambda b, n: b.remember("Text", surface_tags=names(n))),
    Limit("library", "ids", 1_000, lambda b, n: b.mark_relevant(names(n))),
    Limit("library", "links", 10_000, lambda b, n: b.remember("Text", related=names(n))),
    Limit("library", "extra", 200_000, lambda b, n: b.remember("Text", extra={"a": "a" * n}), FAR),
    Limit("library", "extra's levels", 32, lambda b, n: b.remember("Text", extra={"a": nested(n)}), DEEP),
    Limit("library", "a batch", 100_000, lambda b, n: b.remember_many(repeat({"content": "a"}, n)), 10**12),
    Limit("library", "a query", 200_000, lambda b, n: b.recall("a" * n), FAR),
    Limit("library", "a prompt", 200_000, lambda b, n: b.context("a" * n), FAR),
    Limit("library", "results", 10_000, lambda b, n: b.recall("a", n), 10**5000),
    Limit("library", "conditions", 100, lambda b, n: b.recall("a", tags=names(n))),
    Limit("library", "a budget", 1_000_000, lambda b, n: b.context("a", n), 10**5000),
    Limit("settings", "the file", 100_000, lambda b, n: settings_in(sparse("a.toml", n)), 10**10),
    Limit("settings", "dots", 200, lambda b, n: settings_in(saved("a.toml", "a." * n + "a = 1")), 40_000),
    Limit("mcp", "ids to read", 100, lambda b, n: tool(b, "get_chunks", ids=names(n))),
    Limit("mcp", "results of a tool", 100, lambda b, n: tool(b, "query", limit=n)),
    Limit("compression", "messages", 100_000, lambda b, n: b.sessions.compress([{}] * n, 10), FAR // 10),
    Limit("compression", "messages' size", 50_000_000, lambda b, n: compress(b, content="a" * n)),
    Limit(
        "compression",
        "repeated text",
        50_000_000,
        lambda b, n: compress(b, a=["a" * 10**6] * (n // 10**6)),
        10**10,
    ),
    Limit("compression", "messages' levels", 100, lambda b, n: compress(b, a=nested(n)), DEEP),
    Limit("garden", "actions", 10_000, lambda b, n: b.garden.apply([CREATE] * n), 1_000_000),
    Limit("garden", "a plan", 10_000_000, lambda b, n: b.garden.apply("[" * n), FAR),
    Limit("garden", "text to analyse", 20_000, lambda b, n: tool(b, "analyze_text", text="a" * n), FAR),
    Limit(
        "garden", "sentences", 100, lambda b, n: tool(b, "analyze_text", text=" is here. It ".join(names(n)))
    ),
    Limit("knowledge", "a term", 200, lambda b, n: b.knowledge.define("a" * n, "Text"), FAR),
    Limit("knowledge", "an alias", 200, lambda b, n: b.knowledge.define("A", "Text", aliases=["a" * n])),
    Limit("knowledge", "edges", 5, lambda b, n: b.knowledge.neighbours("Moss", n)),
    Limit("knowledge", "nodes", 1_000, lambda b, n: b.knowledge.neighbours("Moss", limit=n)),
    Limit("knowledge", "paths", 100, lambda b, n: b.knowledge.paths("Moss", "Moss", limit=n)),
    Limit("knowledge", "a log", 50_000_000, lambda b, n: b.knowledge.read_log(sparse("log", n)), 10**10),
    Limit(
        "knowledge",
        "decisions",
        100_000,
        lambda b, n: b.knowledge.read_log(saved("log", "[a]\n" * n)),
        12_000_000,
    ),
    Limit("sessions", "a task", 20_000, lambda b, n: b.sessions.checkpoint("a" * n), FAR),
    Limit(
        "sessions", "quick resume", 20_000, lambda b, n: b.sessions.checkpoint("A", quick_resume="a" * n), FAR
    ),
    Limit("sessions", "a list", 1_000, lambda b, n: b.sessions.checkpoint("A", done=names(n))),
    Limit("sessions", "an item", 2_000, lambda b, n: b.sessions.checkpoint("A", done=["a" * n]), FAR),
    Limit(
        "sessions",
        "counters",
        100,
        lambda b, n: b.sessions.checkpoint("A", counters=dict.fromkeys(names(n), 1)),
    ),
    Limit(
        "sessions",
        "the state file",
        5_000_000,
        lambda b, n: state_file.read(sparse("a/CURRENT_STATE.json", n).parent),
        10**10,
    ),
    Limit("hooks", "an event", 32_000_000, lambda b, n: parse(b"[" * n, None), FAR),
    Limit(
        "hooks",
        "values in an event",
        5_000_000,
        lambda b, n: parse(b"[" + b"{}," * (n // 2), None),
        20_000_000,
    ),
    Limit(
        "limits", "messages of an event", 1_000, lambda b, n: posted(b, "reply", messages=[{}] * n), FAR // 10
    ),
    Limit("limits", "files of an edit", 100, lambda b, n: posted(b, "edit", files=["a"] * n), 100_000),
    Limit("limits", "the path of an edit", 2_000, lambda b, n: posted(b, "edit", files=["a" * n]), 2_000_000),
    Limit("limits", "a glob", 2_000, lambda b, n: b.remember("Text", paths=["*" * n]), FAR),
    Limit("limits", "globs", 1_000, lambda b, n: b.remember("Text", paths=names(n))),
    Limit("library", "a path to look up", 2_000, lambda b, n: b.recall(path="a" * n), FAR),
    Limit("limits", "messages to learn from", 100_000, lambda b, n: b.learn(said(n, 1)), FAR // 10),
    Limit("limits", "their text", 50_000_000, lambda b, n: b.learn(said(n // 10**6 + 1, 10**6)), 10**10),
    Limit("limits", "an answer", 1_000_000, answered, FAR),
    Limit("limits", "a synced file", 512, lambda b, n: synced(lambda path: sparse(path, n * 2**20)), 10**4),
    Limit("limits", "its values", 5_000_000, lambda b, n: synced(sealing(b"[" + b"{}," * n + b"0]"))),
    Limit(
        "adapters", "a path", 1_000, lambda b, n: anthropic().checked_path("/memories/".ljust(n, "a")), FAR
    ),
    Limit("adapters", "a memory file", 2_000_000, memory_file, FAR),
    Limit("garden", "the inbox", 500, many_proposals),
    Limit("bank", "banks", 50, many_banks),
    Limit("bank", "files", 50_000, many_files),
    Limit("setup", "values", 5_000_000, lambda b, n: host_file("a.json", '{"a": [' + "{}," * n + "0]}")),
    Limit("setup", "YAML", 100_000, lambda b, n: host_file("a.yaml", "#" * n), FAR),
    Limit("setup", "TOML", 1_000_000, lambda b, n: host_file("a.toml", "#" * n), FAR),
    Limit("setup", "commented JSON", 1_000_000, lambda b, n: host_file("a.json", "{}" + "/" * n), FAR),
    Limit("setup", "a dotted key", 32, lambda b, n: host_file("a.toml", "a." * n + "a = 1"), 400_000),
    Limit(
        "sessions",
        "the state file's levels",
        32,
        lambda b, n: state_file.read(
            saved("a/CURRENT_STATE.json", '{"a": ' + "[" * n + "]" * n + "}").parent
        ),
        DEEP,
    ),
    Limit("setup", "a host's file", 100_000_000, lambda b, n: read_bytes(sparse("host.json", n)), 10**10),
    Limit(
        "importing", "a zip", 50_000_000, lambda b, n: imported(b, zipped(".md", b"a" * n)), named="400 times"
    ),
    Limit(
        "importing",
        "a gzip",
        50_000_000,
        lambda b, n: imported(b, gzip.compress(b'{"text": "') + gzip.compress(b"a" * 10**6) * (n // 10**6)),
        2 * 10**8,
        "400 times",
    ),
    Limit("importing", "archives in archives", 1, lambda b, n: imported(b, archives(n)), 50, "2 deep"),
    Limit("importing", "files in a zip", 200_000, lambda b, n: imported(b, zip_of_many(n)), 2_000_000),
    Limit("importing", "a line", 100_000_000, lambda b, n: imported(b, streamed('{"text": "', "a", n))),
    Limit(
        "importing", "a record", 100_000_000, lambda b, n: imported(b, streamed('[{"text": "', "a", n + 1))
    ),
    Limit(
        "importing",
        "values in a record",
        5_000_000,
        lambda b, n: imported(b, streamed('[{"text": [', "{},", 3 * n // 2)),
        60_000_000,
    ),
    Limit(
        "importing",
        "values in a line",
        5_000_000,
        lambda b, n: imported(b, streamed('{"text": [', "{},", 3 * n // 2)),
        60_000_000,
    ),
    Limit(
        "importing",
        "damaged records",
        1_000,
        lambda b, n: imported(b, b'[{"text": ""},' + b'{"text": ?},' * n),
        10**6,
    ),
    Limit("importing", "Markdown", 10_000_000, lambda b, n: imported(b, saved("a.md", "a" * n)), FAR),
    Limit(
        "importing",
        "one memory",
        2_000_000,
        lambda b, n: imported(b, b'{"text": "%s"}' % (b"a" * n)),
        FAR // 5,
    ),
    Limit("bank", "a file", 2_000_000, lambda b, n: in_bank(sparse("bank/note.md", n)), 10**10),
    Limit("bank", "sections", 5_000, lambda b, n: in_bank("# A\nb\n" * n)),
    Limit("bank", "front matter", 50_000, lambda b, n: front("---", "a: " + "a" * n), FAR // 5),
    Limit("bank", "levels of YAML", 20, lambda b, n: front("---", "a:\n" + "- " * n + "b"), 24_000),
    Limit("bank", "levels of TOML", 20, lambda b, n: front("+++", "c = 1\n" + "a." * n + "b = 1"), 24_000),
    Limit("bank", "a draft", 200_000, lambda b, n: b.bank.draft("a" * n, title="A"), FAR),
]


def state_of(book):
    book.export_to(exported := io.StringIO())
    return exported.getvalue().splitlines()[1:]


def outcome(limit, book, size):
    try:
        return f"reported: {limit.exceed(book, size)}"[:2000]
    except MossbookError as error:
        return f"refused: {error}"
    except Exception as error:  # noqa: BLE001 - the parent shows it
        return f"failed: {type(error).__name__}"


def main(wanted):
    import resource

    gc.set_threshold(20_000)  # as the command has it
    with Mossbook() as book:
        book.knowledge.define("Moss", "A small plant")
        book.bank.init("empty")
        before = state_of(book)
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        for limit in (each for each in LIMITS if not wanted or each.what in wanted):
            for size in limit.sizes:
                began = time.process_time()
                resource.setrlimit(resource.RLIMIT_CPU, (int(began) + CPU_SECONDS, resource.RLIM_INFINITY))
                told = outcome(limit, book, size)
                print(
                    json.dumps(
                        [limit.what, told, state_of(book) == before, round(time.process_time() - began, 1)]
                    ),
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:])
