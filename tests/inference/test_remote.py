import json
import socket
import traceback

import numpy as np
import pytest

from mossbook.core.errors import ModelError
from mossbook.inference.loader import load_embedder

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
