import json
import re

import pytest

from tests.sessions.test_score import conversation


def test_a_session_from_the_command_line(cli):
    assert "nothing to resume" in cli("session", "start").stderr
    cli(
        "session",
        "checkpoint",
        "Port the parser",
        "--next",
        "Lexer",
        "--blocker",
        "CI",
        "--counter",
        "rules=3",
    )
    cli("session", "checkpoint", "--blocker", "")
    resumed = cli("session", "resume")
    assert "Next: Lexer\nCounters: rules 3" in resumed.stdout and "GOOD" in resumed.stderr
    assert json.loads(cli("session", "resume", "--json").stdout)["M_x_initial"] == 1
    assert re.search(r"retrieval +nothing to measure", cli("session", "score").stdout)
    assert "Still open: Port the parser" in cli("session", "end").stdout
    assert re.search(r"ses_\w+ .* ended +Port the parser", cli("session", "list").stdout)


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        lambda each: json.dumps({"messages": each}),
        lambda each: "\r\n\r\n".join(map(json.dumps, each)),
    ],
)
def test_compress_and_fetch(cli, home, spell):
    messages = conversation()
    (home / "run.json").write_text(spell(messages), encoding="utf-16")
    report = json.loads(cli("session", "compress", "run.json", "--target-reduction", 2000, "--json").stdout)
    assert report["original_tokens"] - report["compressed_tokens"] >= 2000
    piped = cli("session", "compress", "--target-reduction", 2000, input=spell(messages))
    assert json.loads(piped.stdout) == report["messages"]
    fetched = cli("session", "fetch", report["persisted_items"][0]).stdout
    assert fetched in [each["content"] for each in messages]


def test_compress_says_what_is_wrong(cli):
    assert "--target-reduction or --window" in cli("session", "compress", input="[]", status=2).stderr
    assert "line 1 column 2" in cli("session", "compress", "--window", 9, input="[oops", status=1).stderr
    assert "empty" in cli("session", "compress", "--window", 9, input="\n", status=1).stderr


@pytest.mark.anyio
async def test_an_agent_saves_and_another_resumes(connect):
    async with connect() as agent:
        assert "nothing to resume" in await agent.call("retrieve_context", scope="session")
        assert "Give the task" in await agent.call("checkpoint", next=["Lexer"], fails=True)
        await agent.call(
            "checkpoint",
            task="Port the parser",
            next='["Lexer"]',
            done="Grammar",
            counters='{"rules": 3}',
            blockers=None,
        )
    async with connect() as agent:
        text = await agent.call("retrieve_context", scope="session")
        assert "Next: Lexer\nDone: Grammar\nCounters: rules 3" in text and "M(x) = 1.00" in text
        assert "Finished: Port the parser" in await agent.call("checkpoint", task="", finished=True)
        assert "nothing to resume" in await agent.call("retrieve_context", scope="session")


@pytest.mark.anyio
async def test_the_bank_scope_gives_sections_only(book, connect, home):
    (home / "notes").mkdir()
    (home / "notes" / "auth.md").write_text("# Access tokens\n\nAccess tokens expire after an hour.\n")
    book.bank.add(home / "notes")
    book.remember("Access tokens expire too often")
    async with connect() as agent:
        text = await agent.call("retrieve_context", query="access tokens expire", scope="bank")
    assert "after an hour" in text and "too often" not in text
