"""Writes the pair of the format that is not released yet: `python -m tests.promises.formats.write`.

It is the store of format 1, upgraded, with a space that holds what has been added since.
"""

import gzip
import subprocess
import tempfile
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path

from mossbook import Mossbook
from mossbook.exchange.native.export import FORMAT
from tests.support import WordEmbedder

HERE = Path(__file__).resolve().parent
RELEASED = 1


def add_code_memories(book):
    book.remember("Totals come from add_up() in billing/totals.py", paths=["billing/**"])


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
    with tempfile.TemporaryDirectory() as name:
        store, checkout = Path(name) / "store.db", Path(name) / "shop"
        store.write_bytes(gzip.decompress((HERE / "1.db.gz").read_bytes()))
        make_checkout(checkout)
        at = datetime(2025, 3, 20, 9, tzinfo=UTC)
        settings = {"state_folder": str(Path(name) / "state")}
        with (
            chdir(checkout),
            Mossbook(store, "shop", lambda: at, embedder=WordEmbedder(), settings=settings) as book,
        ):
            add_code_memories(book)
            with (HERE / f"{FORMAT}.jsonl").open("w", newline="\n") as file:
                book.export_to(file)
        (HERE / f"{FORMAT}.db.gz").write_bytes(gzip.compress(store.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
