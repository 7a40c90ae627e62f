"""What lies between us and a model's server. The proxies are on loopback, and pass nothing on."""

import json
import socket
import sys
import traceback

import pytest

from mossbook.core.errors import ModelError
from mossbook.inference.llm import Prompt, Server
from mossbook.inference.loader import load_embedder

PASSWORD = "hunter" + "2xyz"


@pytest.fixture(params=["hub", "embedder", "llm"])
def failure(request, serve, empty_cache, monkeypatch):
    def ask(scheme="https"):
        url = f"{scheme}://models.invalid"
        monkeypatch.setenv("HF_ENDPOINT", url)
        with pytest.raises(ModelError) as caught:
            if request.param == "llm":
                Server("small", url, "").ask(Prompt("", "", {}))
            elif request.param == "embedder":
                load_embedder("small", download=False, url=url).embed_query("a")
            else:
                load_embedder("default", download=True)
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))
        return str(caught.value)

    monkeypatch.setitem(sys.modules, "socksio", None)
    return ask


def test_a_proxys_refusal_is_named(failure, serve, monkeypatch):
    status = 403
    proxy = serve(lambda _: (status, {}, b"Blocked"))
    monkeypatch.setenv("ALL_PROXY", proxy.replace("//", f"//ann:{PASSWORD}@"))
    assert f"the proxy {proxy} refused the connection: 403" in failure()
    assert f"the proxy {proxy}" in failure("http")
    status = 407
    assert f"the proxy {proxy} asks for a password" in failure()
    assert f"the proxy {proxy} asks for a password" in failure("http")


def test_a_proxy_that_cannot_be_used_is_named_unless_another_applies(failure, serve, monkeypatch):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{dead.getsockname()[1]}"
        for scheme, cause in (
            ("http", f"no connection through the proxy http://{address}"),
            ("socks", f"The proxy socks://{address} is not an http, https, socks5 or socks5h address"),
            ("socks5", f"The proxy socks5://{address} is a SOCKS proxy, which needs the package socksio"),
        ):
            monkeypatch.setenv("ALL_PROXY", f"{scheme}://ann:{PASSWORD}@{address}")
            assert cause in failure()
        monkeypatch.setenv("HTTPS_PROXY", proxy := serve(lambda _: (403, {}, b"")))
        assert f"the proxy {proxy} refused" in failure()


def test_a_chat_answer_may_be_in_blocks_or_an_error_with_http_200(serve):
    blocks = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Done"}]
    answers = [{"choices": [{"message": {"content": blocks}}]}, {"error": {"message": "Out of credit"}}]
    model = Server("small", serve(lambda _: (200, {}, json.dumps(answers.pop(0)).encode())), "")
    assert model.ask(Prompt("", "", {})) == "Done"
    with pytest.raises(ModelError, match="Out of credit"):
        model.ask(Prompt("", "", {}))
