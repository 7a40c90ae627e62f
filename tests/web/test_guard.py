import json
import logging
import os
import re
from http.client import HTTPConnection
from pathlib import Path

import pytest

from mossbook.web.app import ROUTES
from mossbook.web.middleware import BODY_BYTES, JsonLines
from tests.web.served import Person

OPEN = {"/healthz", "/readyz", "/static/{name}"}
ADDRESSES = [(min(route.methods), route.path) for route in ROUTES] + [("POST", "/mcp")]


def filled(path, memory_id):
    return re.sub(r"\{\w+\}", memory_id, path.replace("{name}", "base.css"))


def test_pitfall_27_every_route_checks_the_token_the_host_and_the_origin(site, book):
    memory = book.remember("The vault code is tangerine.").memory
    stranger, guesser, owner = site.client(), site.client("mbo_" + "0" * 40), site.client(site.token)
    for method, path in ADDRESSES:
        address = filled(path, memory.id)
        answers = [each.request(method, address) for each in (stranger, guesser)]
        assert [each.status_code for each in answers] == [200 if path in OPEN else 401] * 2, path
        assert all("tangerine" not in each.text for each in answers)
        for host in ("evil.example", f"localhost.evil.example:{site.port}", "localhost@evil.example"):
            assert owner.request(method, address, headers={"Host": host}).status_code == 421, path
        for origin in ("https://evil.example", "null", f"http://localhost:{site.port + 1}"):
            assert owner.request(method, address, headers={"Origin": origin}).status_code == 403, path
    assert len(book.audit()) == 1


@pytest.mark.parametrize(
    "path",
    [
        "/static/../app.py",
        "/static/..%2Fapp.py",
        "/static/%2E%2E",
        "/bank/..%2F..%2Fsettings.toml",
        "/bank/x",
    ],
)
def test_pitfall_27_no_address_names_a_file(site, path):
    connection = HTTPConnection("127.0.0.1", site.port)  # it sends the path as it is
    connection.request("GET", path, headers={"Authorization": f"Bearer {site.token}"})
    assert connection.getresponse().status == 404
    connection.close()


def test_the_link_sets_a_lasting_cookie_that_scripts_cannot_read(site):
    answer = site.client().get(site.link)
    cookie = answer.headers["set-cookie"]
    assert (answer.status_code, answer.headers["location"]) == (303, "/")
    assert all(each in cookie for each in ("HttpOnly", "SameSite=lax", "Max-Age=34560000"))


def test_a_page_without_the_cookie_says_how_to_get_one_and_returns_there(site, book):
    memory = book.remember("Tabs, not spaces.").memory
    refused = Person(site.client(follow_redirects=True)).open(f"/memory/{memory.id}", 401)
    assert "mossbook web --link" in refused.text
    assert "Tabs, not spaces." in refused.press("Sign in", token=site.link).text


def test_a_person_who_brings_no_token_is_shown_the_form_and_no_advice_for_programs(site):
    for answer in (site.client().get("/sign-in"), site.client().post("/sign-in", data={"token": " "})):
        assert ("mossbook web --link" in answer.text, "Bearer" in answer.text) == (True, False)


@pytest.mark.parametrize(
    "target", ["//evil.example", "https://evil.example", "/\\evil.example", "/\t/evil.example"]
)
def test_signing_in_never_leads_elsewhere(site, target):
    answer = site.client().post("/sign-in", data={"token": site.token, "next": target})
    assert answer.headers["location"] == "/"


def test_signing_out_and_deleting_the_key_both_end_access(site, home):
    person = site.person()
    assert person.open("/").press("Sign out").status == 401
    person, key = site.person(), home / "state" / "web.key"
    assert os.name == "nt" or key.stat().st_mode & 0o077 == 0
    key.unlink()
    assert "out of date" in person.open("/", 401).text


def test_the_link_of_one_store_does_not_open_another(site, serve, home):
    other = serve(settings={"store": str(home / "other.db")})
    refused = other.client().get("/sign-in", params={"token": site.token})
    assert (refused.status_code, "another store" in refused.text) == (401, True)
    browser = site.person().client
    assert "signed in to a different store" in browser.get(other.url).text
    browser.get(other.link)
    assert [browser.get(each.url).status_code for each in (site, other)] == [200, 200]


def test_every_form_needs_its_csrf_token(site, person, book):
    memory = book.remember("Keep me.").memory
    theirs = dict(site.person(site.new_token()).open("/").buttons[-1][2]["fields"])["csrf"]
    forms = [
        path for method, path in ADDRESSES if method == "POST" and not re.match("/(api|mcp|member)", path)
    ]
    assert len(forms) >= 12
    for path in forms:
        for sent in ({}, {"csrf": "é"}, {"csrf": theirs}):
            assert person.client.post(filled(path, memory.id), data=sent).status_code == 403, path
    assert book.get(memory.id).version == 1


def test_the_cookie_does_not_work_where_there_is_no_csrf_token(person):
    assert [person.client.post(path, json={}).status_code for path in ("/api/memories", "/mcp")] == [401, 401]


def test_even_refusals_forbid_outside_and_inline_content(site, person):
    for answer in (person.client.get("/"), site.client().get("/"), person.client.get("/nowhere")):
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and answer.headers["cache-control"] == "no-store"


@pytest.mark.parametrize("path", ["/api/memories", "/mcp", "/inbox"])
def test_size_is_limited_whether_or_not_it_is_declared(site, path):
    headers = {"Authorization": f"Bearer {site.token}", "Content-Type": "application/json"}
    for body, more in ((None, {"Content-Length": BODY_BYTES + 1}), (iter([b" " * (BODY_BYTES + 1)]), {})):
        connection = HTTPConnection("127.0.0.1", site.port)
        connection.request("POST", path, body, headers | more)
        assert connection.getresponse().status == 413
        connection.close()


def test_each_token_has_its_own_rate_limit(serve, clock):
    site = serve(settings={"requests_per_minute": 3})
    busy, quiet = site.client(site.new_token("busy")), site.client(site.new_token("quiet"))
    assert [busy.get(path).status_code for path in ("/", "/api/changes", "/inbox", "/")] == [
        200,
        200,
        200,
        429,
    ]
    assert (busy.post("/mcp").headers["retry-after"], quiet.get("/").status_code) == ("20", 200)
    clock.advance(seconds=20)
    assert [busy.get("/").status_code for _ in range(2)] == [200, 429]


def test_a_shared_server_takes_its_own_names_and_not_the_owners_token(serve):
    base_url = "https://memory.example"
    site = serve(claimed_bind="192.0.2.1", hosts=["inside.example"], settings={"base_url": base_url})
    token = site.new_token()
    assert site.client(site.token).get("/").status_code == 401
    statuses = [
        site.client(token).get("/", headers={"Host": host, "Origin": base_url}).status_code
        for host in ("memory.example", "INSIDE.example:8010", "other.example")
    ]
    assert statuses == [200, 200, 421]
    signed_in = site.client().get("/sign-in", params={"token": token}, headers={"Host": "memory.example"})
    assert "Secure" in signed_in.headers["set-cookie"]


def test_a_form_from_one_server_works_on_another(serve, book, home):
    memory = book.remember("Stateless.").memory
    one, other = (
        serve(hosts=["team.example"], settings={"state_folder": str(home / name)})
        for name in ("one", "other")
    )
    page = one.person(one.new_token()).open(f"/memory/{memory.id}")
    page.client.base_url = other.url
    assert "Archived." in page.press("Archive").text


@pytest.mark.sqlite_only
def test_a_broken_store_is_alive_but_not_ready_and_says_why_only_when_asked_with_a_token(serve, store):
    store.parent.mkdir(exist_ok=True)
    Path(store).write_text("not a database" * 100)
    site = serve()
    answers = [site.client().get(path) for path in ("/healthz", "/readyz")]
    assert [(each.status_code, each.json()["status"]) for each in answers] == [
        (200, "ok"),
        (503, "unavailable"),
    ]
    answer = site.client(site.token).get("/")
    assert (answer.status_code, store.name in answer.text) == (503, True)
    stranger = site.client("mbk_" + "a" * 60).get("/")
    assert (stranger.status_code, store.name in stranger.text) == (503, False)
    store.unlink()
    assert site.client().get("/readyz").status_code == 200


def test_logs_keep_neither_an_errors_message_nor_another_librarys():
    secret = "tangerine"
    try:
        raise ValueError(secret)
    except ValueError as error:
        record = logging.LogRecord(
            "mcp.server", 40, "", 7, f"bad {secret}", (), (ValueError, error, error.__traceback__)
        )
    line = JsonLines().format(record)
    assert (secret in line, json.loads(line)["error"]) == (False, "ValueError")
