"""One writer of the crash trial. It says what it begins, and then what the store acknowledged."""

import io
import json
import random
from itertools import count
from string import ascii_lowercase

from mossbook import Mossbook, StoreError
from mossbook.store.sqlite import schema
from tests.support import WordEmbedder

IMPORTED = 20
STEPS = ("remember", "update", "import", "apply", "learn", "sync")

_REAL = schema.MIGRATIONS


def know_later_formats(extra):
    """The migrations of imaginary later versions, each with enough work in it to be interrupted."""
    later = (
        f"CREATE TABLE later{n} AS"
        " WITH RECURSIVE c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c LIMIT 50000)"
        f" SELECT n FROM c; DELETE FROM later{n}"
        for n in range(extra)
    )
    schema.MIGRATIONS = (*_REAL, *later)


def opened(machine):
    """A machine is a folder with a store and a state of its own. Those side by side sync."""
    settings = {"lock_timeout": 120, "state_folder": str(machine / "state")}
    settings["sync_folder"] = str(machine.with_name("shared"))
    return Mossbook(machine / "store.db", "trial", embedder=WordEmbedder(), settings=settings)


def teach(book, rule):
    return book.learn([{"role": "user", "content": rule}], session=rule).stored


def write(book, name, steps, say):
    pair = [each.id for each in book.remember_many({"content": f"{name} pair {side}"} for side in "ab")]
    say("pair", *pair)
    for number, step in enumerate(steps):
        text = f"{name} step {number}"
        if step == "learn":  # in words of its own, or it would be taken for an earlier rule
            words = ("".join(random.Random(text + each).choices(ascii_lowercase, k=9)) for each in "ab")
            text = "From now on, always run {} before {}.".format(*words)
        say("begin", step, text)
        if step == "remember":
            say("version", book.remember(text).memory.id, 1, text)
        elif step == "update":
            memory = book.update(pair[0], text)
            say("version", memory.id, memory.version, text)
        elif step == "import":
            lines = "\n".join(json.dumps({"text": f"{text} line {n}"}) for n in range(IMPORTED))
            say("imported", text, book.import_from(io.BytesIO(lines.encode())).added)
        elif step == "learn":
            (memory,) = teach(book, text)
            say("version", memory.id, 1, memory.content)
        elif step == "sync":
            say("synced", book.sync().problems)
        else:
            tags = {"tags": [f"plan-{number}"]}
            actions = [
                {"type": "UPDATE", "id": each, "metadataUpdates": tags, "reason": "trial"} for each in pair
            ]
            say("change", book.garden.apply({"actions": actions}).id)


def main(machine, log, extra, room):
    """With `room`, its disk is full at that many bytes."""
    with log.open("ab", buffering=0) as file:

        def say(*words):
            file.write(f"{json.dumps(words)}\n".encode())

        def announced(*arguments, upgrade=schema.upgrade):
            say("begin", "migration")
            upgrade(*arguments)
            say("begin", "open")

        know_later_formats(extra)
        schema.upgrade, chance = announced, random.Random(log.name)
        try:
            with opened(machine) as book:
                say("begin", "remember")
                if room:
                    import resource

                    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
                write(book, log.name, (chance.choice(STEPS) for _ in count()), say)
        except StoreError as error:
            say("refused", str(error).replace(str(machine.parent), ""))
