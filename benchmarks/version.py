"""One version of Mossbook in a process of its own. These functions use only what every release has."""

import multiprocessing
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

Caller = Callable[..., Any]  # takes one of the functions below, and its arguments

_books: list[Any] = []


@contextmanager
def running(source: Path | None) -> Iterator[Caller]:
    """The package `mossbook` in that folder, or else this one, which needs no other process."""
    if source is None:
        yield lambda function, *arguments: function(*arguments)
        return
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prefer, (str(source),)) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def _prefer(source: str) -> None:
    assert "mossbook" not in sys.modules
    sys.path.insert(0, source)


@cache
def _model() -> Any:
    from mossbook import Mossbook
    from mossbook.book import workspace_of

    with tempfile.TemporaryDirectory() as folder, Mossbook(Path(folder, "unused.db")) as book:
        return workspace_of(book).models.embedder(download=True)


class _Known:
    def __init__(self, vectors: dict[str, Any]) -> None:
        self.name, self.embed_query, self._vectors = _model().name, _model().embed_query, vectors

    def embed_documents(self, texts: Sequence[str]) -> list[Any]:
        return [
            self._vectors[each] if each in self._vectors else _model().embed_documents([each])[0]
            for each in texts
        ]


def store(url: str, space: str, records: list[dict[str, Any]], vectors: dict[str, Any]) -> None:
    from mossbook import Mossbook

    with Mossbook(url, space, embedder=_Known(vectors)) as book:
        book.remember_many(records)


def make_tokens(url: str, spaces: Sequence[str], name: str) -> list[str]:
    """One for each item."""
    from mossbook import Mossbook
    from mossbook.access import tokens
    from mossbook.book import workspace_of

    with Mossbook(url, spaces[0], settings={"model": "none"}) as book:
        return [
            tokens.create(workspace_of(book), f"{name} {number}", spaces=[space])[1]
            for number, space in enumerate(spaces)
        ]


def count_lost(url: str, contents: dict[str, str]) -> int:
    """Of these texts, by id, how many the store does not hold."""
    from mossbook import Mossbook, MossbookError

    def is_stored(memory_id: str) -> bool:
        try:
            return bool(book.get(memory_id).content == contents[memory_id])
        except MossbookError:
            return False

    with Mossbook(url, settings={"model": "none"}) as book:
        return sum(not is_stored(each) for each in contents)


def open_book(url: str, space: str) -> None:
    from mossbook import Mossbook

    _books.append(Mossbook(url, space, embedder=_model()))


def use_book(method: str, text: str) -> None:
    if notices := getattr(_books[-1], method)(text).notices:
        raise RuntimeError(f"A call was degraded, so it cannot be measured. {notices}")


def close_book() -> None:
    _books.pop().close()
