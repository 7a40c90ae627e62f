"""A caller's code, which mypy checks and nothing runs. An `ignore` that is not needed fails that check."""

from typing import assert_type

from mossbook import AsyncMossbook, Hits, Memory, Mossbook


async def right_and_wrong(book: AsyncMossbook, plain: Mossbook) -> None:
    async with AsyncMossbook("notes.db", space="shop") as opened:
        assert_type(await opened.for_user("1"), AsyncMossbook)
    assert_type(await book.recall("deploy", tags=["ops"]), Hits)
    assert_type(await book.archive("abc", "why"), Memory)
    assert_type(await book.archive(["abc"], "why"), list[Memory])
    assert_type(await book.space, str)
    assert_type((await book.sessions.resume()).text, str)
    assert_type(plain.for_user("1"), Mossbook)

    AsyncMossbook(spcae="shop")  # type: ignore[call-arg]
    await book.remembre("Text")  # type: ignore[attr-defined]
    await book.remember("Text", tgas=["ops"])  # type: ignore[call-arg]
    await book.recall("deploy", limit="ten")  # type: ignore[arg-type]
    await book.sessions.checkpoint(nxet=["Ship"])  # type: ignore[call-arg]
    book.count()  # type: ignore[unused-coroutine]
