import sys

import pytest


@pytest.fixture
def surface():
    from tests.promises import surface  # with the adapters' libraries, which would slow collection

    return surface


def test_the_public_surface_is_recorded_and_every_promise_is_kept(surface):
    """A line that goes, or loses a name, breaks somebody's program."""
    now, recorded = set(surface.promises().splitlines()), set(surface.recorded())
    assert surface.unrecorded() == []
    assert [old for old in recorded - now if not any(surface.is_kept(old, line) for line in now)] == []


@pytest.mark.parametrize(
    ("promised", "line", "kept"),
    [
        ("python B.f(id, *, a=1)", "python B.f(id, *, a=1, b=2)", True),
        ("python B.f(id)", "python B.f(id, *, b=2)", True),
        ("python B.f(id, *, a=1)", "python B.f(id, *, b=2)", False),
        ("python B.f(id, *, a=1)", "python B.f(id, *, a=2)", False),
        ("python B.f(id, a=1)", "python B.f(id, b=2, a=1)", False),
        ("python B.f(id)", "python B.f(id, reason)", False),
        ("python R: a, c", "python R: a, b, c", True),
        ("python R: a, c", "python S: a, c", False),
        ("cli m purge ID --yes", "cli m purge ID --copies --yes", True),
        ("cli m purge ID --yes", "cli m purge ID WHY --yes", False),
        ("tool t(a: string)", "tool t(a: string, b: array)", True),
        ("tool t(a: string)", "tool t(a: string, b!: array)", False),
        ("tool t(a: object(b: string x y))", "tool t(a: object(b: string x), b: string y)", False),
        ("setting model", "setting model_url", False),
    ],
)
def test_only_an_addition_keeps_a_promise(surface, promised, line, kept):
    assert surface.is_kept(promised, line) == kept


def test_the_command_line_reference_is_current(surface):
    assert surface.cli_page() == surface.CLI_PAGE.read_text(encoding="utf-8")


@pytest.mark.anyio
@pytest.mark.sqlite_only
async def test_a_server_whose_files_were_replaced_asks_for_a_restart(connect, monkeypatch):
    async with connect() as agent:
        monkeypatch.setitem(sys.modules, "mossbook.checkout.names", None)  # which a write imports late
        assert "restart" in await agent.call("store_chunk", content="See app.py", metadata={}, fails=True)
