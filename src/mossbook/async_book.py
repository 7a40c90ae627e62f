"""`AsyncMossbook`: each method of `Mossbook`, run in a thread. None of them is named here."""

import asyncio
import contextvars
import functools
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self, TypeVar

from mossbook.book import Mossbook
from mossbook.core.errors import InvalidInput, StoreError

if TYPE_CHECKING:
    from mossbook.awaitable import Methods
else:
    Methods = object

T = TypeVar("T")

_THREADS = 8  # each may take two of PostgreSQL's 16 connections


class _Workers:
    """Threads of our own: calls that wait for a lock must not fill the loop's, which also looks up names."""

    def __init__(self, open_book: Callable[[], Mossbook]) -> None:
        self._open_book = open_book
        self._book: Mossbook | None = None
        self._opening = threading.Lock()
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="mossbook")
        self._is_closed = False

    def book(self) -> Mossbook:
        with self._opening:
            if self._book is None:
                if self._is_closed:
                    raise _closed()
                self._book = self._open_book()
            return self._book

    async def run(self, work: Callable[[], T]) -> T:
        """Cancelled while it waits its turn, it never starts. Once started, it runs to its end."""
        try:
            queued = self._threads.submit(contextvars.copy_context().run, work)
        except RuntimeError:
            raise _closed() from None
        return await asyncio.wrap_future(queued)

    def close(self) -> asyncio.Future[None]:
        """It goes on if whoever waits for it is cancelled."""

        def finish() -> None:
            self._threads.shutdown()
            with self._opening:
                self._is_closed = True
                if self._book:
                    self._book.close()

        self._threads.shutdown(wait=False)
        return asyncio.shield(asyncio.get_running_loop().run_in_executor(None, finish))


def _closed() -> StoreError:
    return StoreError("The book was closed. Open it again.")


class AsyncMossbook(Methods):
    """`Mossbook` for asyncio, with the same arguments, methods, results and errors.

    The store is opened by `async with`, or else by the first call. Cancelling a call that has begun does
    not stop it, so a write is made whole or not at all. `close` waits for the calls under way.
    """

    if not TYPE_CHECKING:

        @functools.wraps(Mossbook.__init__, assigned=())
        def __init__(self, *arguments, **options):
            inspect.signature(Mossbook).bind(*arguments, **options)  # a misspelling fails here and now
            self._workers = _Workers(functools.partial(Mossbook, *arguments, **options))

    _workers: _Workers
    _user: Mossbook | None = None  # in a user's book, whose threads and store are another's

    async def __aenter__(self) -> Self:
        try:
            await in_thread(self, lambda _: None)
        except BaseException:
            if not self._user:  # `__aexit__` will not be called
                self._workers.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if not self._user:
            await self._workers.close()


def blocking(book: AsyncMossbook) -> Mossbook:
    """For our own adapters. It may open the store, so it is not for the loop's thread."""
    return book._user or book._workers.book()


async def in_thread(book: AsyncMossbook | Mossbook, work: Callable[[Mossbook], T]) -> T:
    """Run something on either kind of book, away from the loop."""
    if isinstance(book, Mossbook):
        return await asyncio.to_thread(work, book)
    return await book._workers.run(lambda: work(blocking(book)))


def _awaitable(path: str) -> Callable[..., Coroutine[Any, Any, Any]]:
    """A method of the book, or with a dot in its name, of one of its parts."""

    async def method(self: AsyncMossbook, /, *arguments: Any, **options: Any) -> Any:
        for name, value in options.items():
            if inspect.iscoroutinefunction(value):
                raise InvalidInput(f"{name} is called in a worker thread. Give a function that is not async.")
        result = await in_thread(self, lambda book: attrgetter(path)(book)(*arguments, **options))
        if not isinstance(result, Mossbook):
            return result
        view = AsyncMossbook.__new__(AsyncMossbook)
        view._workers, view._user = self._workers, result
        return view

    return method


class _Part:
    """Such as `book.sessions`. Its class is slow to import, so that too is left to a thread."""

    def __init__(self, book: AsyncMossbook, name: str) -> None:
        self._book, self._name = book, name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _awaitable(f"{self._name}.{name}").__get__(self._book)


def _counterpart(name: str, member: Any) -> object:
    if isinstance(member, functools.cached_property):
        return property(lambda self: _Part(self, name), doc=member.__doc__)
    if isinstance(member, property):
        return property(lambda self: in_thread(self, attrgetter(name)), doc=member.__doc__)
    return functools.wraps(member)(_awaitable(name))


for _name, _member in vars(Mossbook).items():
    if not _name.startswith("_") and _name not in vars(AsyncMossbook):
        setattr(AsyncMossbook, _name, _counterpart(_name, _member))
