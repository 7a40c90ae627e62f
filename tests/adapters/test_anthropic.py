import asyncio
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

from mossbook import AsyncMossbook, InvalidInput
from tests.support import bytes_beside, fake_key

NOTE = "/memories/a/note.md"
COMMANDS = [
    {"command": "create", "path": NOTE, "file_text": ""},
    {"command": "view", "path": NOTE},
    {"command": "insert", "path": NOTE, "insert_line": 0, "insert_text": "  one\r\ntwo\n"},
    {"command": "insert", "path": NOTE, "insert_line": 2, "insert_text": "três"},
    {"command": "str_replace", "path": NOTE, "old_str": "two", "new_str": "2\n2½"},
    {"command": "view", "path": NOTE, "view_range": [2, -1]},
    {"command": "rename", "old_path": "/memories/a", "new_path": "/memories/b"},
    {"command": "view", "path": "/memories/b/note.md"},
    {"command": "delete", "path": "/memories/b"},
]


@pytest.fixture(scope="module")
def sdk():
    """Imported here, since it takes seconds that collecting the tests should not."""
    import anthropic
    from anthropic.lib.tools import ToolError
    from anthropic.tools import memory

    from mossbook.adapters import anthropic as ours

    return SimpleNamespace(**(vars(anthropic) | vars(memory) | vars(ours) | {"ToolError": ToolError}))


@pytest.fixture
def run(sdk, book):
    return lambda command, **given: sdk.MemoryTool(book).call({"command": command, **given})


def test_it_answers_as_the_sdks_own_tool_does(sdk, book, tmp_path):
    ours, theirs = sdk.MemoryTool(book), sdk.BetaLocalFilesystemMemoryTool(str(tmp_path))
    for command in COMMANDS:
        assert ours.call(command) == theirs.call(command)
    assert book.count() == 0


def test_a_folder_lists_two_levels_without_hidden_items(run):
    assert run("view", path="/memories").splitlines()[1:] == ["0B\t/memories"]
    for path in ("a/b/deep.md", "a/x.md", "a.md", ".hidden"):
        run("create", path=f"/memories/{path}", file_text="x" * 768)
    assert run("view", path="/memories/").splitlines()[1:] == [
        "3K\t/memories",
        "1.5K\t/memories/a/",
        "768B\t/memories/a/b/",
        "768B\t/memories/a/x.md",
        "768B\t/memories/a.md",
    ]


@pytest.mark.parametrize(
    ("command", "given", "message"),
    [
        ("view", {"path": "/memories/none"}, "does not exist"),
        ("view", {"path": NOTE, "view_range": [9, 10]}, "view_range"),
        ("view", {}, "path is empty"),
        *(
            ("create", {"path": path, "file_text": "x"}, "outside /memories")
            for path in ("/memories/../x", "/memories/%2e%2e/x", "/memories2/x", "memories/x")
        ),
        ("create", {"path": "/memories/a", "file_text": "x"}, "is a directory"),
        ("create", {"path": f"{NOTE}/x", "file_text": "x"}, "is a file"),
        ("create", {"path": NOTE}, "file_text must be text"),
        ("str_replace", {"path": NOTE, "old_str": "x", "new_str": "y"}, "in lines: 1, 2"),
        ("str_replace", {"path": NOTE, "old_str": "z", "new_str": "y"}, "did not appear verbatim"),
        ("insert", {"path": NOTE, "insert_line": 3, "insert_text": "y"}, r"\[0, 2\]"),
        ("delete", {"path": "/memories/"}, "cannot be deleted"),
        ("rename", {"old_path": NOTE, "new_path": "/memories/a"}, "already exists"),
        ("rename", {"old_path": "/memories/a", "new_path": "/memories/a/b"}, "is inside"),
        ("chmod", {}, "Unknown command"),
    ],
)
def test_a_mistake_is_a_tool_error_and_changes_nothing(sdk, run, book, command, given, message):
    run("create", path=NOTE, file_text="x\nx\n")
    with pytest.raises(sdk.ToolError, match=message):
        run(command, **given)
    assert len(book.audit()) == 1


def test_a_file_has_history_is_found_and_follows_an_undo(sdk, run, book):
    run("create", path=NOTE, file_text="Deploy on Fridays")
    run("rename", old_path=NOTE, new_path="/memories/ship.md")
    run("str_replace", path="/memories/ship.md", old_str=" on Fridays")
    assert [each.reason for each in sdk.MemoryTool(book).history("/memories/ship.md")] == [
        "create",
        "rename",
        "str_replace",
    ]
    assert [(hit.memory.source, hit.memory.content) for hit in book.recall("deploy")] == [
        ("/memories/ship.md", "Deploy")
    ]
    book.undo(book.audit()[0].id)
    assert run("view", path="/memories/ship.md").endswith("Deploy on Fridays")


def test_tidying_leaves_a_file_and_a_purge_erases_it(run, book, store):
    assert "redacted" in run("create", path=NOTE, file_text=f"Marmalade {fake_key()}")
    memory = book.recall()[0].memory
    book.archive(memory.id, "stale")
    assert "Marmalade [REDACTED" in run("view", path=NOTE) and fake_key().encode() not in bytes_beside(store)
    book.purge(memory.id)
    assert "note.md" not in run("view", path="/memories") and b"Marmalade" not in bytes_beside(store)


def test_a_long_file_is_shown_in_pages(run):
    run("create", path=NOTE, file_text="\n".join(["x" * 93] * 200))
    assert run("view", path=NOTE).endswith("view_range [161, 200].)")


def test_the_async_tool_answers_as_the_sdks_own_does(sdk, book, tmp_path):
    async def main():
        ours, theirs = sdk.AsyncMemoryTool(book), sdk.BetaAsyncLocalFilesystemMemoryTool(str(tmp_path))
        assert ours.to_dict() == theirs.to_dict()
        for command in COMMANDS:
            assert await ours.call(command) == await theirs.call(command)
        await ours.call(COMMANDS[0])
        await asyncio.gather(*(ours.call({**COMMANDS[2], "insert_text": "line"}) for _ in range(5)))
        assert (await ours.history(NOTE))[-1].content == "line\n" * 5
        await ours.clear_all_memory()

    asyncio.run(main())
    assert book.count() == 0


def test_an_unknown_argument_is_refused_and_not_passed_over(sdk, run):
    run("create", path=NOTE, file_text="Deploy on Fridays")
    with pytest.raises(sdk.ToolError, match="Did you mean 'new_str'"):
        run("str_replace", path=NOTE, old_str="Fridays", new_string="Mondays")
    with pytest.raises(sdk.ToolError, match="Unknown command"):
        run(["view"])
    assert run("view", path=NOTE, old_str=None).endswith("Deploy on Fridays")
    with pytest.raises(InvalidInput, match="AsyncMemoryTool"):
        sdk.MemoryTool(AsyncMossbook())


@pytest.mark.parametrize("is_async", [False, True])
def test_the_sdks_tool_runner_drives_it(sdk, book, store, is_async):
    commands = [{"command": "create", "path": path, "file_text": "From the model"} for path in (NOTE, "/etc")]
    replies = [
        [{"type": "tool_use", "id": each["path"], "name": "memory", "input": each} for each in commands],
        [{"type": "text", "text": "Ok"}],
    ]
    requests = []

    def answer(request):
        requests.append(json.loads(request.content))
        stop = "tool_use" if len(requests) == 1 else "end_turn"
        return httpx2.Response(
            200, json={"role": "assistant", "content": replies.pop(0), "stop_reason": stop, "usage": {}}
        )

    transport, address = httpx2.MockTransport(answer), {"api_key": "none", "base_url": "http://127.0.0.1"}
    asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Remember"}]}

    async def main():
        async with (
            sdk.AsyncAnthropic(**address, http_client=httpx2.AsyncClient(transport=transport)) as client,
            AsyncMossbook(store, settings={"model": "none"}) as opened,
        ):
            await client.beta.messages.tool_runner(**asked, tools=[sdk.AsyncMemoryTool(opened)]).until_done()

    if is_async:
        asyncio.run(main())
    else:
        with sdk.Anthropic(**address, http_client=httpx2.Client(transport=transport)) as client:
            client.beta.messages.tool_runner(**asked, tools=[sdk.MemoryTool(book)]).until_done()
    assert requests[0]["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    made, refused = requests[1]["messages"][-1]["content"]
    assert "created successfully" in made["content"] and book.count() == 1
    assert refused["is_error"] and "outside /memories" in refused["content"]


def test_the_example_runs(capsys, monkeypatch):
    monkeypatch.setenv("MOSSBOOK_MODEL", "none")
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "anthropic_memory_tool.py"))
    assert "Found in: /memories/release.md" in capsys.readouterr().out
