"""What a prompt is given, beyond the strong matches for its own words."""

import pytest

from mossbook.recall.excerpts import opening
from mossbook.text.language import wants_answer
from tests.support import given_in

NOTES = [
    f"app/{name}.py holds load and show for the {name} of a request" for name in ("views", "store", "auth")
]
FIX = "OperationalError: database is locked means that the old worker still runs"
TRACE = "\n".join(
    [
        "Traceback (most recent call last):",
        *(
            f'  File "app/{name}.py", line 1, in show\n    load(request)'
            for name in ("views", "store", "auth")
        ),
        "sqlite3.OperationalError: database is locked",
    ]
)


def test_a_traceback_brings_the_memory_of_its_error_and_not_its_frames(host, book):
    fix, *_ = book.remember_many([FIX, *NOTES])
    injected = host().ask(f"what now?\n{TRACE}")
    assert FIX in injected and len(given_in(injected)) == 1
    assert book.context(TRACE).ids == [fix.id]


def test_each_request_gets_its_own_match_however_many_another_has(host, book):
    book.remember_many(f"Deploy the billing service to region {n} with script {n}" for n in range(30))
    book.remember_many(["Rotate the signing key with vault", "The changelog is written by towncrier"])
    injected = host().ask(
        "Deploy the billing service. Then rotate the signing key, and also update the changelog"
    )
    assert all(each in injected for each in ("region", "vault", "towncrier"))


def test_a_prompt_that_refers_back_is_read_with_the_work_in_hand(host, book, failures):
    claude = host()
    claude.ask("Rewrite the invoice exporter")
    claude.answer("The exporter is rewritten. Shall I migrate the ledger tables?")
    book.remember_many(["Invoice exporter tests need golden fixtures", "Migrate ledger tables only at night"])
    assert claude.ask("thanks") == host().ask("yes, go ahead") == ""
    assert "only at night" in claude.ask("yes, go ahead")
    assert "golden" not in host().ask("now write specs for it")
    assert "golden" in claude.ask("now write specs for it") and not failures()


def test_a_match_that_was_given_by_its_opening_is_given_whole_later(host, book):
    reason = "That was agreed after the outage, when nobody could say which of the copies was running there."
    reason += " It took a day to find out, and another to put it right."
    book.remember_many(
        f"Deploy the billing service to region {n} with script {n}. {reason}" for n in range(9)
    )
    claude = host()
    first = claude.ask("Deploy the billing service")
    lines = first.splitlines()[1:-2]
    assert all(each.endswith(reason) for each in lines[:2]) and lines[-1].endswith(". …")
    assert f"[{given_in(first)[-1]}]" in claude.ask("Deploy the billing service") + claude.ask(
        "Deploy billing"
    )


@pytest.mark.anyio
async def test_a_captured_match_is_named_though_it_is_not_given(host, connect, cli, monkeypatch):
    monkeypatch.setenv("MOSSBOOK_CAPTURE", "true")
    claude = host()
    claude.ask("The staging database listens on port 5433")
    claude.answer("Noted for later")
    assert "(captured)" in cli("context", "staging database port").stderr
    async with connect() as agent:
        assert "(captured)" in await agent.call("retrieve_context", query="staging database port")


def test_an_opening_ends_with_a_sentence_and_never_inside_code():
    rest = " That was agreed after the outage, when nobody could say which copy was running there." * 2
    first = "Only re-export to the top of the package, as in `from . import *. All`, what everyone needs."
    assert opening(first + rest) == f"{first} …"
    assert (
        opening(unbroken := "Deploy on Fridays " + "and on other days " * 20 + "unless it rains") == unbroken
    )


@pytest.mark.parametrize(
    ("prompt", "is_question"),
    [
        ("the import is slow, can you cut that down?", False),
        ("the import is slow. Could you tell me why?", True),
        ("the import is slow, is that new?", True),
    ],
)
def test_a_polite_request_is_no_question_wherever_it_stands(prompt, is_question):
    assert wants_answer(prompt) == is_question
