"""When the model is asked, what it is sent, and what its failures cost."""

import json
import threading

import anyio
import pytest

from mossbook.book import workspace_of
from mossbook.mcp.service import Service
from mossbook.workspace.allowance import DAILY_REQUESTS
from tests.llm.conftest import FOUND, SAID, faults, item, waiting, worked
from tests.support import fake_key, server_process

KEY = "quiet-harbour-lantern"


def state(home):
    return b"".join(
        each.read_bytes() for each in (home / "state" / "llm").rglob("*") if each.is_file()
    ).decode()


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_conversation_is_read_once_it_is_idle_and_only_its_news_later(work, host, model, book, home, name):
    session = host(name)
    session.ask(SAID)
    session.answer("I see.")
    work()
    assert not model.requests
    work(minutes=31)
    work(minutes=32)
    assert (waiting(book), len(model.requests)) == ([FOUND["text"]], 1)
    assert book.garden.inbox()[0].actions[1].metadata["session"] == session.handle
    model.requests, model.answer = [], []
    session.ask("Rename the quokka module.")
    work(minutes=33)
    assert "quokka" in model.sent() and "Tuesdays" not in model.sent().partition("<conversation>")[2]
    assert "Tuesdays" not in state(home)


def test_nothing_is_queued_or_sent_from_before_it_was_configured(model, talk, book, home, monkeypatch, cli):
    service = Service(lambda: workspace_of(book))
    with monkeypatch.context() as patch:
        patch.delenv("MOSSBOOK_LLM")
        patch.delenv("MOSSBOOK_LLM_URL")
        session = talk()
        worked(service)
        assert not (home / "state" / "llm").exists()
        assert "llm" not in [each["subject"] for each in json.loads(cli("doctor", "--json").stdout)]
    worked(service)
    session.ask("Rename the quokka module.")
    worked(service, hours=1)
    assert "quokka" in model.sent() and "Tuesdays" not in model.sent()


def test_what_must_not_be_sent_is_not(work, host, model, cli, monkeypatch):
    monkeypatch.setenv("MOSSBOOK_LLM_KEY_ENV", "CHOSEN")
    monkeypatch.setenv("CHOSEN", KEY)
    session, model.answer = host(), []
    session.ask(f"Deploy first with {fake_key()} or {KEY} please. <private>wombat</private>")
    session.run("cat notes", "numbat")
    session.answer("Deployed.")
    for word in ("quokka", "dingo"):
        cli("hook", "pause")
        session.ask(f"Rename the {word} module.")
        work(hours=1)
        assert not model.requests
        cli("hook", "resume")
        session.answer(f"The {word} is renamed.")
        session.ask("Tidy the imports between those.")
    work(hours=1)
    assert all(each in model.sent() for each in ("Deploy first", "Deployed.", "between those"))
    assert not any(each in model.sent() for each in (fake_key(), KEY, "wombat", "numbat", "quokka", "dingo"))


@pytest.mark.parametrize("server_notices", [False, True])
def test_nothing_said_with_learn_off_is_ever_sent(work, host, model, monkeypatch, server_notices):
    session, model.answer = host(), []
    monkeypatch.setenv("MOSSBOOK_LEARN", "false")
    session.ask("Rename the quokka module.")
    if server_notices:
        work(hours=1)
    monkeypatch.setenv("MOSSBOOK_LEARN", "true")
    work()
    session.answer("The quokka is renamed.")
    session.ask(SAID)
    work(hours=1)
    assert "Tuesdays" in model.sent() and "quokka" not in model.sent()


def test_the_person_is_told_once(work, talk, host):
    talk()
    work()
    session = host()
    session.start()
    session.ask("Carry on with the survey.")
    assert session.notices == [
        "Mossbook's language model proposed 1 memory. To decide: mossbook garden review"
    ]


def test_a_server_for_another_space_leaves_it(work, talk, model, open_book, book):
    talk()
    worked(Service(lambda: workspace_of(open_book(space="other"))), hours=1)
    assert not model.requests
    work()
    assert waiting(book)


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ((429, {}, f"Slow down, {KEY}"), "rate-limited"),
        ((503, {}, ""), "not available"),
        ((401, {}, f"Bad key {KEY[:9]}"), "refused access"),
        ((404, {}, "no such model"), "no such model"),
        ((413, {}, f"Too long: {SAID}"), "HTTP 413"),
        ((307, {"Location": "/elsewhere"}, ""), "final address"),
        ((200, {}, "<html>"), "chat API"),
        ((200, {}, "x" * 1_100_000), "1,000,000 bytes"),
        ("Gladly! " + '{"a":' * 5_000, "JSON"),
        ('{"items": 4}', "list of items"),
        ([item("Cats purr loudly.", "cats purr")], "quoted nothing"),
    ],
    ids=lambda each: each if isinstance(each, str) and len(each) < 20 else "",
)
def test_a_failure_is_shown_and_loses_nothing(work, talk, model, book, home, monkeypatch, answer, shown):
    monkeypatch.setenv("MOSSBOOK_LLM_KEY_ENV", "CHOSEN")
    monkeypatch.setenv("CHOSEN", KEY)
    talk()
    model.answer = answer
    work()
    work()
    assert shown in faults() and len(model.requests) == 1
    assert KEY[:9] not in state(home) and "Tuesdays" not in state(home)
    model.answer = [FOUND]
    work(minutes=2)
    assert (waiting(book), faults()) == ([FOUND["text"]], "")


def test_rests_grow_and_heed_the_server(work, talk, model):
    talk()
    model.answer = (500, {}, "")
    counts = [work(seconds=each) or len(model.requests) for each in (0, 70, 140, 200)]
    model.answer = (429, {"Retry-After": "7200"}, "")
    counts += [work(hours=each) or len(model.requests) for each in (1, 2, 4)]
    now = "Wed, 21 Oct 2015 07:28:00 GMT"
    model.answer = (503, {"Date": now, "Retry-After": now.replace("07:", "17:")}, "")
    counts += [work(hours=each) or len(model.requests) for each in (7, 16, 18)]
    assert counts == [1, 2, 2, 3, 4, 4, 5, 6, 6, 7]


def test_an_absent_model_shows_in_doctor_until_its_setting_is_mended(
    work, talk, model, book, cli, monkeypatch
):
    talk()
    with monkeypatch.context() as patch, type(model)(("127.0.0.1", 0), None, bind_and_activate=False) as deaf:
        deaf.server_bind()
        patch.setenv("MOSSBOOK_LLM_URL", f"http://ann:{KEY}@127.0.0.1:{deaf.server_port}/v1?key={KEY}")
        patch.setattr("mossbook.inference.llm._CONNECT_SECONDS", 0.5)
        work()
        output = cli("doctor", "--json", status=1).stdout
    assert "cannot be reached" in output and "1 conversation to read" in output and KEY not in output
    work()
    assert waiting(book)


def test_a_slow_model_blocks_nothing_and_is_asked_once(work, talk, model, book, monkeypatch):
    asked, may_answer = threading.Event(), threading.Event()
    model.answer = lambda _: (asked.set(), may_answer.wait(60), [FOUND])[-1]
    talk()
    thread = threading.Thread(target=work)
    thread.start()
    assert asked.wait(60)
    work()
    book.remember("Writing goes on meanwhile.")
    may_answer.set()
    thread.join()
    assert (waiting(book), len(model.requests)) == ([FOUND["text"]], 1)

    may_answer.clear()
    monkeypatch.setattr("mossbook.inference.llm.SECONDS", 0.05)
    talk()
    work()
    assert "took over" in faults()
    model.handle_error = lambda *_: None  # nobody is listening for the answer
    may_answer.set()


def test_a_long_conversation_goes_in_bounded_parts_under_the_daily_cap(work, host, model):
    session, model.answer = host(), []
    session.ask("Begin the survey.")
    for number in range(DAILY_REQUESTS + 2):
        session.write(
            "user", f"Look at plot {number}. " + f"{'The grass there is long and wet, ' * 12}so mow it. " * 30
        )
        session.write("assistant", "Mown. " * 2_000)
    work(hours=1)
    assert len(model.requests) == DAILY_REQUESTS
    work(hours=26)
    assert all(model.sent().count(f"plot {each}.") == 1 for each in range(DAILY_REQUESTS + 2))
    assert max(len(each["messages"][-1]["content"]) for each in model.requests) < 9_000


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("Quokkas!", "did not answer with the JSON"),
        ((400, {}, "Over 2048 tokens"), "HTTP 400: Over 2048 tokens"),
    ],
    ids=["nonsense", "refusal"],
)
def test_one_conversation_that_fails_holds_up_no_other(work, talk, model, book, cli, answer, cause):
    model.answer = lambda body: answer if "quokka" in str(body) else [FOUND]
    talk("Rename the quokka module.")
    for days in range(4):
        work(days=days)
    assert cause in faults()
    talk()
    work(days=5)
    assert waiting(book) == [FOUND["text"]]
    assert "0 conversations to read; 1 excerpt passed over" in cli("doctor", "--json", status=1).stdout


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"end": "x", "requests": 3}', b"\xff\0"])
def test_damaged_state_stores_nothing_twice(work, talk, book, home, damage):
    talk()
    work()
    for path in (home / "state" / "llm").rglob("*.json"):
        path.write_bytes(damage)
    work()
    assert (waiting(book), faults()) == ([FOUND["text"]], "")


def test_each_api_gets_its_own_request(work, talk, model, book, monkeypatch):
    monkeypatch.setenv("MOSSBOOK_LLM_KEY_ENV", "CHOSEN")
    talk("Rename the quokka module.")
    work()
    assert "llm_key_env" in faults() and not model.requests
    monkeypatch.setenv("CHOSEN", KEY)
    model.answer = lambda body: (400, {}, "Unsupported") if "response_format" in body else []
    work()
    monkeypatch.setenv("MOSSBOOK_LLM_URL", f"{model.url}/v1/messages")
    model.answer = [FOUND]
    talk()
    work()
    _, openai, anthropic = model.requests
    assert (openai["path"], openai["headers"]["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (anthropic["path"], anthropic["headers"]["x-api-key"]) == ("/v1/messages", KEY)
    assert anthropic["system"] and anthropic["max_tokens"] and anthropic["headers"]["anthropic-version"]
    assert waiting(book) == [FOUND["text"]]


def test_a_server_that_our_own_child_starts_runs_no_jobs(work, talk, model, monkeypatch):
    talk()
    monkeypatch.setenv("MOSSBOOK_HOOKS", "off")
    work()
    assert not model.requests


@pytest.mark.sqlite_only
@pytest.mark.anyio
async def test_a_real_server_does_it_in_the_background(work, talk, model, book):
    talk()
    async with server_process():
        with anyio.fail_after(60):
            while not waiting(book):
                await anyio.sleep(0.05)
    assert len(model.requests) == 1
