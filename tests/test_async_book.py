import asyncio
import inspect
import threading

import pytest

from mossbook import AsyncMossbook, InvalidInput, Mossbook, NotFound, StoreError
from tests import async_stub
from tests.support import WordEmbedder, contents

pytestmark = pytest.mark.anyio


class Gated(WordEmbedder):
    """Holds each write, after its commit, until the test lets it go."""

    def __init__(self):
        super().__init__()
        self.arrived, self.open = threading.Semaphore(0), threading.Event()

    def embed_documents(self, texts):
        self.arrived.release()
        assert self.open.wait(60)
        return super().embed_documents(texts)


def test_every_public_name_is_there_with_its_signature():
    for name, member in vars(Mossbook).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            twin = getattr(AsyncMossbook, name)
            assert inspect.iscoroutinefunction(twin), name
            assert inspect.signature(twin).parameters.keys() == inspect.signature(member).parameters.keys()
    public = [{name for name in dir(each) if not name.startswith("_")} for each in (Mossbook, AsyncMossbook)]
    assert public[0] == public[1]


def test_the_stub_is_up_to_date():
    written = async_stub.signatures(async_stub.STUB.read_text(encoding="utf-8"))
    assert written == async_stub.signatures(async_stub.stub()), "Run: python -m tests.async_stub"


async def test_results_and_errors_are_the_librarys(store, book, clock):
    async with AsyncMossbook(store, clock=clock, embedder=WordEmbedder()) as opened:
        memory = (await opened.remember("We deploy on Fridays", tags=["deploy"])).memory
        assert book.get(memory.id) == memory and await opened.space == book.space
        await opened.sessions.checkpoint("Ship the release")
        assert "Ship the release" in (await opened.sessions.resume()).text
        with pytest.raises(NotFound):
            await opened.get("mem_aaaaaaaaaaaa")
        with pytest.raises(InvalidInput, match="not async"):
            await opened.remember_many([{"content": "Text"}], progress=asyncio.sleep)
        async with await opened.for_user("1") as user:
            await user.remember("I prefer tabs")
        assert contents(await user.recall()) == ["I prefer tabs"] and await opened.count() == 1
    for closed in (opened, user):
        with pytest.raises(StoreError, match="closed"):
            await closed.count()
    await opened.close()


async def test_the_loops_thread_neither_opens_nor_reads_the_store(tmp_path, clock):
    threads = set()

    def noting():
        threads.add(threading.current_thread())
        return clock()

    opened = AsyncMossbook(tmp_path / "new.db", clock=noting, embedder=WordEmbedder())
    assert not (tmp_path / "new.db").exists()
    await opened.remember("Opened by its first call")
    await opened.garden.tags()
    await opened.close()
    assert threads and threading.current_thread() not in threads


async def test_a_bad_argument_fails_at_once_and_a_bad_store_on_entering(tmp_path):
    with pytest.raises(TypeError, match="spcae"):
        AsyncMossbook(spcae="shop")
    with pytest.raises(StoreError, match="folder"):
        async with AsyncMossbook(tmp_path):
            pass


async def test_many_calls_at_once_lose_nothing(store):
    opened = AsyncMossbook(store, embedder=WordEmbedder())  # the first calls race to open it

    async def work(number):
        user = await opened.for_user(f"user-{number % 5}")
        stored = await user.remember(f"Ticket {number} is open")
        assert stored.memory.id in [each.memory.id for each in await user.recall(f"Ticket {number}")]
        return await opened.remember("Everyone repeats this")

    repeats = await asyncio.gather(*map(work, range(25)))
    assert sum(each.created for each in repeats) == 1
    assert [await (await opened.for_user(f"user-{each}")).count() for each in range(5)] == [5] * 5
    await opened.close()


async def test_a_cancelled_call_is_made_whole_or_never_and_closing_waits_for_it(store, book):
    gated = Gated()
    opened = AsyncMossbook(store, embedder=gated)
    pairs = [[{"content": f"{side} {number}"} for side in ("Left", "Right")] for number in range(12)]
    tasks = [asyncio.create_task(opened.remember_many(each)) for each in pairs]
    for _ in range(8):  # the loop runs while every thread is held
        assert await asyncio.to_thread(gated.arrived.acquire, timeout=60)
    closing = asyncio.create_task(opened.close())
    await asyncio.sleep(0)
    for each in (*tasks, closing):
        each.cancel()
    ended = await asyncio.gather(*tasks, closing, return_exceptions=True)
    assert all(isinstance(each, asyncio.CancelledError) for each in ended)
    gated.open.set()
    await opened.close()
    begun = sorted(each["content"] for pair in pairs[:8] for each in pair)
    assert sorted(contents(book.recall(limit=100))) == begun
    assert all(each.ok for each in book.doctor() if each.subject == "vectors")
