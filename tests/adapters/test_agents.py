"""The examples for agent frameworks, on the real libraries. Those are slow to import, so only a test does."""

import runpy
import socket
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("example", ["openai_agents.py", "pydantic_ai_agent.py"])
def test_an_agent_is_given_its_own_users_memories_and_nothing_is_sent(example, capsys, monkeypatch):
    monkeypatch.setenv("MOSSBOOK_MODEL", "none")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    looked_up = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: looked_up.append(host) or [])
    runpy.run_path(str(EXAMPLES / example), run_name="__main__")
    assert capsys.readouterr().out.splitlines() == [
        "user-1 in the instructions: True",
        "user-1 from the tool: True",
        "user-2 in the instructions: False",
        "user-2 from the tool: False",
    ]
    assert looked_up == []
