"""A relay and a server of different versions. Those of 0.1 exchange no facts, only wording."""

import re

import pytest

from mossbook.mcp.tool import FACTS_KEY
from mossbook.team.relay import Relay
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.settings import load_any_settings

pytestmark = pytest.mark.sqlite_only

ASKED = "roll back a failed release"
CALLS = [
    ("query", {"search_text": "amber lever", "limit": 1}),
    ("query", {"search_text": ASKED, "limit": 1}),
    ("retrieve_context", {"query": "amber lever"}),
    ("retrieve_context", {"query": "amber lever", "scope": "semantic"}),
    ("retrieve_context", {"query": ASKED, "depth": 1}),
    *(("retrieve_context", {"query": ASKED, "budget": each}) for each in (0, 110, 160, 1500)),
]


@pytest.fixture
def relay(checkout, open_book):
    book = open_book(space="app")
    book.remember("To roll back a failed release, tell the on-call engineer")
    book.knowledge.set_owner("semantic", "Ann")
    opened = Relay(load_any_settings, checkout, "memory")
    yield opened
    opened.close()


def answers(relay, alter=lambda result: result):
    relay.request = lambda *message: alter(Relay.request(relay, *message))
    return [re.sub(r"retrieved \d+", "", relay.call(*each)) for each in CALLS]


def test_a_server_that_sends_no_facts_gets_the_same_answers(relay):
    expected = answers(relay)
    assert "bank:" in expected[0] and "on-call" in expected[1]
    assert "amber lever" in expected[3] and "is Ann" in expected[3] and "Nothing" not in expected[3]
    assert answers(relay, lambda result: {"content": result["content"]}) == expected
    assert answers(relay, lambda result: result | {"_meta": {FACTS_KEY: {"tokens": "many"}}}) == expected


def test_given_facts_the_relay_reads_no_wording(relay):
    def reworded(result):
        text = result["content"][0]["text"].replace("Nothing", "Naught").replace("\n[", "\n(")
        result["_meta"][FACTS_KEY]["added_later"] = 1
        return result | {"content": [{"type": "text", "text": text}]}

    only_bank, _, context, _, one, *_ = answers(relay, reworded)
    assert "bank:" in only_bank and "Naught" not in only_bank + context
    assert "on-call" in one and "amber lever" not in one


def test_the_server_keeps_the_wording_that_an_old_relay_matches(relay):
    def served(name, **arguments):
        result = relay.request("tools/call", {"name": name, "arguments": arguments})
        assert "structuredContent" not in result
        return result["content"][0]["text"], result["_meta"][FACTS_KEY]

    for filters in ({}, {"type": ["goal"]}):  # a weak match, and none
        text, facts = served("query", search_text="amber lever", filters=filters)
        assert "Nothing matches" in text.partition("\nmem_")[0] and not facts["matched"]
    text, facts = served("retrieve_context", query="amber lever")
    assert re.fullmatch("Nothing relevant is stored.*", text) and not facts["matched"]
    text, facts = served("retrieve_context", query=ASKED)
    assert text.startswith("<knowledge_base_context>\n") and text.endswith("</knowledge_base_context>")
    assert (text.count("\n["), estimate_tokens(text)) == (facts["memories"], facts["tokens"])
