import json

import anyio
import httpx2
import jsonschema
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from mossbook.web.app import ROUTES
from tests.support import Agent, contents, fake_key


@pytest.fixture
def api(site):
    return site.client(site.token)


def test_the_description_names_exactly_the_routes(api):
    paths = api.get("/openapi.json").json()["paths"]
    described = {(method.upper(), path) for path in paths for method in paths[path] if method != "parameters"}
    assert described == {(min(each.methods), each.path) for each in ROUTES if each.path.startswith("/api/")}


def closed(schema):
    """The same schema, refusing any field that it does not name."""
    if not isinstance(schema, dict):
        return schema
    inner = {name: closed(each) for name, each in schema.items()}
    return inner | ({"additionalProperties": False} if "properties" in schema else {})


def test_every_operation_does_what_the_description_says(api, book):
    description = api.get("/openapi.json").json()

    def call(method, path, body=None, id="", **query):
        operation = description["paths"][path][method]
        answer = api.request(method, path.format(id=id), json=body, params=query)
        assert answer.status_code == 200, answer.text
        assert set(query) <= {each["name"] for each in operation["parameters"]}
        for value, part in (
            (body, operation.get("requestBody")),
            (answer.json(), operation["responses"]["200"]),
        ):
            schema = part["content"]["application/json"]["schema"] if part else {}
            jsonschema.validate(value, closed({**schema, "components": description["components"]}))
        return answer.json()

    memory = call("post", "/api/memories", {"content": "We deploy on Fridays.", "tags": ["a", "b"]})["memory"]
    book.remember("We deploy with care.", tags=["a"])
    assert set(memory) == set(description["components"]["schemas"]["Memory"]["properties"])
    assert (
        call("post", "/api/memories", {"content": memory["content"], "tags": ["a", "b"]})["created"] is False
    )
    (hit,) = call("get", "/api/memories", q="deploy", tags=["a", "b"])["hits"]
    assert (hit["memory"]["id"], memory["origin"]) == (memory["id"], "agent")
    assert memory["id"] in call("post", "/api/context", {"prompt": "We deploy on Fridays?"})["ids"]
    call(
        "patch", "/api/memories/{id}", {"status": "archived", "version": 1, "reason": "old"}, id=memory["id"]
    )
    assert call("get", "/api/memories/{id}", id=memory["id"])["status"] == "archived"
    (latest,) = call("get", "/api/changes", limit=1)["changes"]
    assert (latest["reason"], len(call("get", "/api/changes", before=latest["id"])["changes"])) == ("old", 2)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "named"),
    [
        ("POST", "/api/memories", b"{", 400, "not valid JSON"),
        ("POST", "/api/memories", b"[]", 400, "JSON object"),
        ("POST", "/api/memories", b"[" * 100_000, 400, "nested"),
        ("POST", "/api/memories", b'{"content": "\\ud800"}', 400, "surrogate"),
        ("POST", "/api/memories", b'{"content": "a", "tag": "b"}', 400, "tags"),
        ("POST", "/api/context", b"{}", 400, "prompt"),
        ("PATCH", "/api/memories/ID", b"{}", 400, "nothing to change"),
        ("PATCH", "/api/memories/ID", b'{"content": "New.", "version": 7}', 409, "version 1"),
        ("GET", "/api/memories?typ=fact", b"", 400, "type"),
        ("GET", "/api/memories?limit=0", b"", 400, "limit"),
        ("GET", "/api/memories?space=%00", b"", 400, "NUL"),
        ("GET", "/api/memories/mem_aaaaaaaaaaaa", b"", 404, "no memory"),
        ("DELETE", "/api/memories/ID", b"", 405, "method"),
        ("GET", "/api/nothing", b"", 404, "nothing at"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_requests_are_named_and_change_nothing(api, book, method, path, body, status, named):
    memory = book.remember("Old.").memory
    answer = api.request(method, path.replace("ID", memory.id), content=body)
    assert (answer.status_code, named in answer.json()["error"], len(book.audit())) == (status, True, 1)


def test_secrets_are_removed_and_the_reply_says_so(api):
    stored = api.post("/api/memories", json={"content": f"Use {fake_key()}"})
    assert (fake_key() in stored.text, len(stored.json()["notices"])) == (False, 1)


def test_a_request_names_its_space_or_its_repository(api):
    def stored(path="/api/memories", **headers):
        sent = {f"X-Mossbook-{name}": value.encode() for name, value in headers.items()}
        return api.post(path, json={"content": "Here."}, headers=sent).json()

    app, namesake = (json.dumps({"name": "app", "aliases": [f"remote:{each}/app"]}) for each in "ab")
    answers = [stored(), stored("/api/memories?space=shop"), stored(Space="Küche")]
    answers += [stored(Project=each) for each in (app, namesake, app)]
    assert [each["memory"]["space"] for each in answers] == [
        "default",
        "shop",
        "Küche",
        "app",
        "app-2",
        "app",
    ]
    for bad in ("{", "[]", '{"name": "app"}', '{"name": "app", "aliases": ["name:shop"]}'):
        assert "X-Mossbook-Project" in stored(Project=bad)["error"]


def test_a_space_that_the_token_does_not_cover_is_not_taken_for_an_empty_one(site):
    member = site.client(site.new_token(spaces=["shop"]))
    for method, path in (("GET", "/api/memories"), ("GET", "/api/changes"), ("POST", "/mcp"), ("GET", "/")):
        answer = member.request(method, path, params={"space": "shpo"})
        assert (answer.status_code, "It covers: shop" in answer.text) == (403, True), path
    assert [
        member.get("/api/memories", params={"space": each}).status_code for each in ("shop", "global")
    ] == [200, 200]


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_concurrent_mcp_clients_each_act_as_their_own_token(site, open_book, mode):
    async def work(name):
        headers = {"Authorization": f"Bearer {site.new_token(name, [name])}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, verify=False, timeout=60) as http,
            Client(streamable_http_client(f"{site.url}/mcp", http_client=http), mode=mode) as client,
        ):
            ids = [await Agent(client).store(f"{name} {number}") for number in range(4)]
            assert f"({site.url}/memory/{ids[0]})" in await Agent(client).call("get_chunks", ids=ids[:1])

    async with anyio.create_task_group() as group:
        for name in ("red", "blue"):
            group.start_soon(work, name)
    for name in ("red", "blue"):
        book = open_book(space=name)
        assert sorted(contents(book.recall())) == [f"{name} {number}" for number in range(4)]
        assert {(each.principal, each.origin) for each in book.audit()} == {(name, "agent")}


def test_a_short_id_opens_the_page_and_the_route(api, person, book):
    memory = book.remember("We deploy on Fridays").memory
    assert api.get(f"/api/memories/{memory.id[4:10]}").json()["id"] == memory.id
    assert "We deploy on Fridays" in person.open(f"/memory/{memory.id[4:10]}").text
