import json
import socket
import time
import traceback
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from mossbook.book import workspace_of
from mossbook.core.errors import ModelError
from mossbook.inference.loader import load_embedder
from mossbook.operations.admin import keep_up

KEY = "made-up-key-0123456789"


def connect(url, model="some-model", key=KEY):
    return load_embedder(model, download=False, url=url, api_key=key)


def lengths(request):
    """Embeds each text as (its length, 1), and answers in reverse order."""
    texts = json.loads(request.body)["input"]
    data = [{"index": index, "embedding": [len(text), 1]} for index, text in enumerate(texts)]
    return 200, {}, json.dumps({"data": data[::-1]}).encode()


def recorded(requests, answer=lengths):
    return lambda request: requests.append(request) or answer(request)


def failure(action):
    with pytest.raises(ModelError) as caught:
        action()
    assert KEY[:12] not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/embeddings"])
def test_batches_come_back_in_order_as_unit_vectors(serve, path):
    requests = []
    vectors = connect(serve(recorded(requests)) + path).embed_documents(["x" * n for n in range(1, 71)])
    assert vectors.dtype == np.float32
    assert vectors[:, 0] / vectors[:, 1] == pytest.approx(np.arange(1, 71))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    sent = [(each.path, each.headers["Authorization"], json.loads(each.body)["model"]) for each in requests]
    assert sent == [("/v1/embeddings", f"Bearer {KEY}", "some-model")] * 3


def test_text_is_prefixed_bounded_valid_and_never_empty(serve):
    requests = []
    url = serve(recorded(requests))
    assert connect(url, "intfloat/e5-base", None).embed_query("a\ud800").shape == (2,)
    connect(url).embed_documents(["", "x" * 100_000])
    assert [json.loads(each.body)["input"] for each in requests] == [["query: a?"], [" ", "x" * 4096]]
    assert "Authorization" not in requests[0].headers


def test_a_busy_server_gets_three_attempts(serve):
    statuses = [429, 503, 200, 500, 500, 500, 200]
    model = connect(serve(lambda request: (statuses.pop(0), {"Retry-After": "0"}, lengths(request)[2])))
    assert model.embed_query("a").shape == (2,)
    assert "HTTP 500" in failure(lambda: model.embed_query("a"))
    assert statuses == [200]


def test_a_redirect_is_not_followed(serve):
    requests = []
    elsewhere = serve(recorded(requests))
    model = connect(serve(lambda _: (307, {"Location": elsewhere}, b"")))
    assert "redirects" in failure(lambda: model.embed_query("a"))
    assert not requests


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (401, f"bad key {KEY[:14]}***", "model_key_env"),
        (400, f"no such model for {KEY}", "no such model"),
        (200, "<html>", "one vector for each"),
        (200, '{"data": []}', "one vector for each"),
        (200, '{"data": [{"index": 0, "embedding": [0, 0]}]}', "one vector for each"),
        (200, '{"data": [{"index": 0, "embedding": []}]}', "one vector for each"),
        (200, '{"data": [{"index": 0, "embedding": [NaN, 1]}]}', "one vector for each"),
        (200, '{"data": [{"index": 0, "embedding": "AAAA"}]}', "one vector for each"),
    ],
)
def test_a_bad_answer_is_explained_without_the_key(serve, status, body, cause):
    model = connect(serve(lambda _: (status, {}, body.encode())))
    assert cause in failure(lambda: model.embed_query("a"))


def test_a_change_of_dimensions_is_refused(serve):
    answers = [{"data": [{"index": 0, "embedding": [1] * width}]} for width in (2, 3)]
    model = connect(serve(lambda _: (200, {}, json.dumps(answers.pop(0)).encode())))
    model.embed_query("a")
    assert "from 2 to 3" in failure(lambda: model.embed_query("a"))


def test_a_server_that_is_down_is_named_without_the_secrets_in_its_address():
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{dead.getsockname()[1]}/v1"
        model = connect(f"http://me:{KEY}@{address}?key={KEY}")
        assert address in failure(lambda: model.embed_query("a"))
    assert model.name == connect(f"http://{address}/").name != connect(f"http://{address}", "another").name


def test_bad_settings_are_refused_at_once(serve):
    url = serve(lengths)
    assert "http or https" in failure(lambda: connect(url.removeprefix("http://")))
    assert "server's name" in failure(lambda: connect(url, "default"))
    assert "model_key_env" in failure(lambda: connect(url, key=f"{KEY}\nX-Other: 1"))


@pytest.mark.parametrize(
    "indexes", [[None, 1, 2], [2, 1, None], [None, None, None]], ids=["Google", "reversed", "in order"]
)
def test_an_index_may_be_left_out(serve, indexes):
    places = [0, 1, 2] if indexes[0] is None else [2, 1, 0]
    data = [
        {"embedding": [place + 1, 1]} | ({} if index is None else {"index": index})
        for place, index in zip(places, indexes, strict=True)
    ]
    vectors = connect(serve(lambda _: (200, {}, json.dumps({"data": data}).encode()))).embed_documents("abc")
    assert vectors[:, 0] / vectors[:, 1] == pytest.approx([1, 2, 3])


@pytest.fixture
def provider(serve):
    """`refuse(texts)` may give an answer in place of the vectors. `taken` has the texts that got one."""
    state = SimpleNamespace(sizes=[], taken=[], refuse=lambda texts: None)

    def answer(request):
        state.sizes.append(len(texts := json.loads(request.body)["input"]))
        return state.refuse(texts) or state.taken.extend(texts) or lengths(request)

    state.url = serve(answer)
    return state


@pytest.fixture
def served(provider, open_book):
    """Opens a book as a new process would."""
    return lambda: open_book(settings={"model": "some-model", "model_url": provider.url})


def error(status, message, **headers):
    return status, headers, json.dumps({"error": {"message": message}}).encode()


def notes(book, count):
    book.remember_many([f"Note {n} on the billing service" for n in range(count)])


def faults(findings):
    return [f"{each.detail}. {each.remedy}" for each in findings if not each.ok]


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "batch size is invalid, it should not be larger than 10"),
        error(413, "input batch size 32 > maximum allowed batch size 10"),
        error(422, "una petición demasiado grande"),
        error(429, "Request too large on tokens per min"),
        error(500, "input is too large to process. increase the physical batch size"),
        error(200, "over the limit"),
    ],
    ids=lambda refusal: refusal[0],
)
def test_a_limit_on_texts_or_on_tokens_is_found_and_remembered(provider, refusal):
    model, sizes = connect(provider.url), range(100, 140)
    provider.refuse = lambda texts: (len(texts) > 10 or len("".join(texts)) > 2_000) and refusal
    vectors = model.embed_documents(["x" * n for n in sizes])
    assert vectors[:, 0] / vectors[:, 1] == pytest.approx(sizes)
    model.embed_queries(list("abcdefghijkl"))
    model.embed_documents([letter * 900 for letter in "abcd"])
    assert provider.sizes == [32, 16, 8, 8, 8, 8, 8, 8, 4, 4, 2, 2]


@pytest.mark.parametrize("status", [403, 409, 424, 429, 500, 503, None])
def test_a_limit_is_found_whatever_the_server_says(provider, slept, status):
    provider.refuse = lambda texts: len(texts) > 3 and (error(status, "no") if status else "hangs up")
    sizes = range(100, 140)
    vectors = connect(provider.url).embed_documents(["x" * n for n in sizes])
    assert vectors[:, 0] / vectors[:, 1] == pytest.approx(sizes)
    assert sum(slept) < 2


@pytest.mark.parametrize("status", [429, 503])
def test_a_server_that_fails_for_a_while_has_no_text_cut_or_given_up(provider, slept, status):
    model, texts = connect(provider.url), ["x" * 500, "y" * 600]
    # Out of tokens, it still takes a very short text. Out of order, it does so for a last time.
    lasts = 99 if status == 429 else 1
    provider.refuse = lambda texts: (
        (len(texts[0]) > 200 or len(provider.taken) >= lasts) and error(status, "no")
    )
    assert f"HTTP {status}" in failure(lambda: model.embed_documents(texts))
    provider.refuse = lambda _: None
    time.sleep(20)
    vectors = model.embed_documents(texts)
    assert vectors[:, 0] / vectors[:, 1] == pytest.approx([500, 600])


def test_a_request_that_no_wait_makes_room_for_is_made_smaller(provider, served, keyword_book, slept):
    notes(keyword_book, 40)
    provider.refuse = lambda texts: len(texts) > 2 and error(429, "token rate", **{"Retry-After": "60"})
    assert faults(served().doctor(repair=True)) == []
    assert provider.sizes[:4] == [32, 32, 4, 1]


def test_requests_grow_again_after_a_limit_that_has_passed(provider):
    model = connect(provider.url)
    provider.refuse = lambda texts: len(provider.sizes) == 1 and error(400, "too many tokens")
    model.embed_documents([str(n) for n in range(832)])
    assert provider.sizes == [32, *[16] * 50, 32]


def test_a_text_over_the_models_length_is_cut_and_slows_no_other(provider):
    provider.refuse = lambda texts: (
        max(map(len, texts)) > 600 and error(413, "must have less than 512 tokens")
    )
    model = connect(provider.url)
    vectors = model.embed_documents(["a", "b" * 2_000, *map(str, range(100, 132))])
    assert vectors[:3, 0] / vectors[:3, 1] == pytest.approx([1, 500, 3])
    assert provider.sizes[-1] == 32
    assert model.embed_query("c" * 1_000) == pytest.approx(vectors[1])


def test_a_server_that_takes_no_encoding_format_is_sent_none(serve):
    def voyage(request):
        refusal = error(
            400, "Value 'float' supplied for 'encoding_format' is not valid: accepted is 'base64'"
        )
        return refusal if b"encoding_format" in request.body else lengths(request)

    assert connect(serve(voyage)).embed_query("a").shape == (2,)


DATE = "Wed, 21 Oct 2015 07:28:00 GMT"


@pytest.mark.parametrize(
    ("status", "headers", "body"),
    [
        (429, {"Retry-After": "30"}, b""),
        (503, {"Retry-After": "30.0"}, b""),
        (429, {"Retry-After": DATE.replace(":00 ", ":30 "), "Date": DATE}, b""),
        (429, {"retry-after-ms": "30000"}, b""),
        (429, {}, b'[{"error": {"details": [{"retryDelay": "30s"}]}}]'),
    ],
)
def test_a_wait_is_kept_to_without_waiting(provider, slept, status, headers, body):
    model = connect(provider.url)
    provider.refuse = lambda _: not slept and (status, headers, body)
    assert f"HTTP {status}" in failure(lambda: model.embed_query("a"))
    time.sleep(20)
    assert "is not asked again before" in failure(lambda: model.embed_query("a"))
    time.sleep(10)
    model.embed_query("a")
    assert (slept, provider.sizes) == ([20, 10], [1, 1])


@pytest.mark.parametrize("asked", ["soon", "-5", "nan", "1e999", "²", "Wed, 99 Oct 99999999999 07:28:00 GMT"])
def test_a_wait_that_makes_no_sense_is_a_short_one(provider, slept, asked):
    model = connect(provider.url)
    provider.refuse = lambda _: sum(slept) < 20 and (429, {"Retry-After": asked}, b"")
    failure(lambda: model.embed_query("a"))
    time.sleep(20)
    model.embed_query("a")
    assert slept == [0.25, 1, 20]


def test_a_search_does_not_wait_and_other_processes_keep_to_the_wait(provider, served, keyword_book, slept):
    keyword_book.remember("We deploy on Fridays")
    provider.refuse = lambda _: error(429, "slow down", **{"Retry-After": "30"})

    found = [served().recall("deploy") for _ in range(2)]
    stored = served().remember("Lunch is at noon")

    assert [(len(each), "is not asked again" in each.notices[0]) for each in found] == [(1, True)] * 2
    assert "is not asked again" in stored.notices[0] and "is not asked again" in faults(served().doctor())[0]
    assert (slept, provider.sizes) == ([], [1])


def once_in_30_seconds(provider):
    last = [0.0]

    def refuse(_):
        if time.time() - last[0] < 29:
            return error(429, "slow down", **{"Retry-After": "30"})
        last[0] = time.time()
        return None

    provider.refuse = lambda texts: texts != ["a check-up"] and refuse(texts)


def test_a_repair_waits_as_it_is_asked_and_pays_for_no_text_twice(provider, served, keyword_book, slept):
    notes(keyword_book, 40)
    keyword_book.remember(" ".join(f"Line {n} of the runbook." for n in range(4_000)))  # of many requests
    once_in_30_seconds(provider)

    assert faults(served().doctor(repair=True)) == []

    assert len(slept) > 3 and slept == pytest.approx([30] * len(slept), abs=5)
    assert len(provider.taken) == len(set(provider.taken))


def test_what_a_server_got_before_it_had_to_wait_is_stored(provider, served, keyword_book, slept):
    notes(keyword_book, 70)
    once_in_30_seconds(provider)
    for _ in range(6):
        with suppress(ModelError):
            keep_up(workspace_of(served()), tends=False)  # each session is short
        time.sleep(16)
    assert (provider.sizes, slept) == ([32, 32, 32, 6, 6], [16] * 6)
    assert faults(served().doctor()) == []


def test_a_repair_gives_up_on_a_server_that_stays_busy(provider, served, keyword_book, slept):
    notes(keyword_book, 1)
    provider.refuse = lambda _: error(429, "You exceeded your quota", **{"Retry-After": "30"})
    [fault] = faults(served().doctor(repair=True))
    assert "exceeded your quota" in fault and "--repair" not in fault
    assert len(provider.sizes) == 4


def test_doctor_gives_the_cause_when_only_memories_fail(provider, served, keyword_book):
    notes(keyword_book, 3)
    assert faults(served().doctor()) == ["not embedded yet: 3 memories. Run `mossbook doctor --repair`."]
    provider.refuse = lambda texts: len(texts) > 1 and error(402, "Out of credit")
    for repair in (False, True):
        [fault] = faults(served().doctor(repair=repair))
        assert "3 memories" in fault and "Out of credit" in fault and "--repair" not in fault


@pytest.mark.parametrize("status", [400, 500])
def test_a_memory_that_is_refused_is_named_and_holds_up_no_other(
    provider, served, keyword_book, clock, slept, status
):
    keyword_book.remember_many([f"Note {n}. {'Billing runs at night. ' * 30}" for n in range(40)])
    clock.advance(days=1)
    refused = keyword_book.remember("Kill the orphaned children of the worker").memory
    provider.refuse = lambda texts: "Kill" in "".join(texts) and error(status, "Inappropriate content")
    book = served()

    [fault] = faults(book.doctor(repair=True))
    assert fault.startswith("not embedded yet: 1 memory") and "Inappropriate" in fault and refused.id in fault

    provider.sizes.clear()
    assert refused.id in failure(lambda: keep_up(workspace_of(book), tends=False))
    assert provider.sizes == []


@pytest.mark.sqlite_only
def test_a_server_rests_ever_longer_after_failures_and_still_backs_up(
    provider, served, keyword_book, slept, store
):
    notes(keyword_book, 1)
    provider.refuse = lambda _: error(401, "no such key")
    workspace = workspace_of(served())
    failure(lambda: keep_up(workspace, tends=True))
    assert any(store.parent.glob("*backup*"))
    for _ in range(30):
        time.sleep(20)
        with suppress(ModelError):
            keep_up(workspace, tends=False)
    assert len(provider.sizes) == 5
