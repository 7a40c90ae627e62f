"""One writer of the crash trial. It says what it begins, and then what the store acknowledged."""

import io
import json
import random
import sys
from itertools import count

from mossbook import Mossbook, StoreError
from mossbook.store.sqlite import schema

IMPORTED = 40


def with_later_formats(extra):
    """The migrations of imaginary later versions, each with enough work in it to be interrupted."""
    later = (
        f"CREATE TABLE later{n} AS"
        " WITH RECURSIVE c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c LIMIT 300000)"
        f" SELECT n FROM c; DELETE FROM later{n}"
        for n in range(extra)
    )
    return (*schema.MIGRATIONS, *later)


def say(*words):
    print(json.dumps(words), flush=True)


def write(book, name):
    chance = random.Random(name)
    pair = [each.id for each in book.remember_many({"content": f"{name} pair {side}"} for side in "ab")]
    say("pair", *pair)
    for number in count():
        step, text = chance.choice(("remember", "update", "import", "apply")), f"{name} step {number}"
        say("begin", step)
        if step == "remember":
            say("version", book.remember(text).memory.id, 1, text)
        elif step == "update":
            memory = book.update(pair[0], text)
            say("version", memory.id, memory.version, text)
        elif step == "import":
            lines = "\n".join(json.dumps({"text": f"{text} line {n}"}) for n in range(IMPORTED))
            say("imported", text, book.import_from(io.BytesIO(lines.encode())).added)
        else:
            tags = {"tags": [f"plan-{number}"]}
            actions = [
                {"type": "UPDATE", "id": each, "metadataUpdates": tags, "reason": "trial"} for each in pair
            ]
            say("change", book.garden.apply({"actions": actions}).id)


def main(store, name, extra, room):
    schema.MIGRATIONS = with_later_formats(int(extra))
    say("begin", "open")
    try:
        with Mossbook(store, "trial", settings={"model": "none", "lock_timeout": 120}) as book:
            if int(room):
                import resource

                resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), int(room)))
            write(book, name)
    except StoreError as error:
        say("refused", str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
