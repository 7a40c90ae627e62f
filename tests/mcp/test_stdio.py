"""`mossbook mcp` as a process."""

import json
import os
import socket
import subprocess
import sys

import pytest

from tests.support import ids_in, run_mossbook, server_process

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_whole_turn_on_the_real_model_which_a_second_process_sees(mode, real_book):
    real_book.doctor()  # downloads the model, which a server does not wait for
    async with server_process(mode=mode) as agent:
        assert (agent.client.protocol_version >= "2026") == (mode == "auto")
        allergy = await agent.store(
            "The client is allergic to peanuts. Her chef knows. Carry the pen.", tags=["health"]
        )
        office = await agent.store("The office wifi is on channel 11")
        found = await agent.call("query", search_text="which foods are dangerous for her?")
        assert (ids_in(found)[0], "keywords only" in found, "Carry the pen" in found) == (
            allergy,
            False,
            False,
        )
        fetched = await agent.call("get_chunks", ids=[allergy])
        assert "Carry the pen" in fetched
        assert f"[ref:{allergy}](http://localhost:8010/memory/{allergy})" in fetched
        await agent.call("mark_relevant_chunks", ids=[allergy])
        await agent.call(
            "update_chunk", id=allergy, content="The client is allergic to peanuts and sesame", version=1
        )
        await agent.call("mark_obsolete", id=office, reason="we moved")
        log = (await agent.call("get_audit_log")).splitlines()
        assert [line.split(" | ")[2] for line in log] == [
            f"{each} by agent" for each in ("archive", "update", "remember", "remember")
        ]
        (hit,) = json.loads(run_mossbook("recall", "what can't she eat?", "--json").stdout)
    seen = {
        name: hit["memory"][name]
        for name in ("id", "version", "origin", "retrieved_count", "relevant_count", "access_count")
    }
    assert list(seen.values()) == [allergy, 2, "agent", 1, 1, 1]


async def test_pitfall_16_it_answers_and_stores_while_the_download_hangs(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        address = f"http://127.0.0.1:{silent_hub.getsockname()[1]}"
        async with server_process(
            HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=address
        ) as agent:
            assert (await agent.client.list_tools()).tools
            silent_hub.settimeout(60)
            with silent_hub.accept()[0]:
                stored = await agent.call("store_chunk", content="The backup runs at midnight")
                found = await agent.call("query", search_text="backup")
    assert ("still being downloaded" in stored, "keywords only" in found, ids_in(found)) == (
        True,
        True,
        ids_in(stored),
    )


@pytest.mark.parametrize(
    ("offline", "said"), [("false", "being downloaded now"), ("true", "Run `mossbook garden run`")]
)
async def test_a_missing_judge_says_how_it_arrives(real_book, offline, said):
    for text in ("Backups are kept for 30 days.", "We retain backups for 30 days."):
        real_book.remember(text)
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        async with server_process(
            MOSSBOOK_JUDGE="absent/judge",
            MOSSBOOK_OFFLINE=offline,
            HF_ENDPOINT=f"http://127.0.0.1:{silent_hub.getsockname()[1]}",
        ) as agent:
            assert said in await agent.call("consolidate_memory", operation="consolidation")


async def test_a_broken_store_fails_each_call_with_the_reason(tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    async with server_process("--store", str(tmp_path / "notes.txt")) as agent:
        assert "is not a Mossbook store" in await agent.call("query", search_text="x", fails=True)


@pytest.mark.parametrize("version", ["2024-11-05", "2025-06-18"])
def test_pitfall_17_and_18_stdout_is_protocol_only_and_utf8_in_any_locale(version):
    hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    calls = [
        ("initialize", hello),
        ("tools/call", {"name": "store_chunk", "arguments": {"content": "Müller says 你好"}}),
        ("tools/call", {"name": "query", "arguments": {"search_text": "你好"}}),
    ]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1252"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    replies = []
    with subprocess.Popen(
        [sys.executable, "-m", "mossbook", "mcp"], env=os.environ | locale, **pipes
    ) as server:
        for number, (method, params) in enumerate(calls):
            messages = [{"id": number, "method": method, "params": params}]
            messages[:0] = [{"method": "notifications/initialized"}] * (number == 1)
            server.stdin.writelines(
                json.dumps({"jsonrpc": "2.0", **each}, ensure_ascii=False).encode() + b"\n"
                for each in messages
            )
            server.stdin.flush()
            replies.append(json.loads(server.stdout.readline())["result"])
        server.stdin.close()
        assert (server.stdout.read(), server.wait(60)) == (b"", 0)
    assert replies[0]["protocolVersion"] == version
    assert "Müller says 你好" in replies[2]["content"][0]["text"]
