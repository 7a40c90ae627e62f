"""The library and the commands on a member's machine, beside the same on a store of one's own."""

import asyncio
import inspect
import json
import os
import re
import socket
from datetime import UTC, date, datetime
from functools import reduce
from pathlib import Path

import pytest

from mossbook import AsyncMossbook, InvalidInput, Link, Mossbook, MossbookError, NotFound, StoreError
from mossbook.adapters.langgraph import MossbookStore
from mossbook.operations import calls
from mossbook.remote import wire
from mossbook.remote.client import Connection
from mossbook.web import app
from mossbook.workspace.models import Models
from mossbook.workspace.settings import load_any_settings
from tests.support import WordEmbedder, contents, fake_key, ids_in

ASKED = "roll back a failed release"


@pytest.fixture
def member(checkout):
    with Mossbook() as book:
        yield book


def without_ids(text):
    """Each id becomes its number in order of appearance."""
    for number, each in enumerate(dict.fromkeys(re.findall(r"(?:mem|chg|spc)_([a-z2-7]{12})", text))):
        text = text.replace(each, f"#{number}").replace(each[:6], f"#{number}")
    return text


def told(book):
    """What each of many calls returned or raised."""
    said = []

    def do(method, *arguments, **options):
        try:
            result = method(*arguments, **options)
        except MossbookError as error:
            result = error
        said.append(f"{result!r} {getattr(result, 'notices', '')}")
        return result

    extra = {"$": "date", "is": [1.5, None, {"é": "😀"}]}
    old = do(
        book.remember, "We deploy on Fridays", tags={"b", "a"}, occurred_at=date(2024, 1, 2), extra=extra
    )
    old, midnight = old.memory, datetime(2024, 6, 1, tzinfo=UTC)
    new = do(book.remember, "We deploy on Tuesdays", supersedes=iter([old.id]), occurred_at=midnight).memory
    other = do(
        book.remember, f"The key is {fake_key()}", related=Link(new.id, "why"), expires="in 3 days"
    ).memory
    do(book.recall, "when do we deploy?")
    do(book.recall, "deploy", 1, offset=1, status=(each for each in ["all"]), ranking="classic", min_score=0)
    do(book.context, "We deploy on which day?", 300, True, since=datetime(2020, 1, 1))  # noqa: DTZ001
    do(book.count, tags="a", status="all")
    do(book.get, new.id[:10])
    do(book.update, new.id, "We deploy on Mondays", version=1, reason="moved")
    do(book.update, new.id, "Stale", version=1)
    do(book.archive, [new], "as it was read")
    chosen = do(book.archive, {"query": "deploy"}, "why", dry_run=True)
    do(book.update, chosen, add_tags=["c"], importance="high")
    do(book.archive, book.recall("deploy Mondays", 1), "over")
    do(book.unarchive, [new.id, other.id])
    do(book.pin, new.id)
    do(book.profile)
    do(book.mark_relevant, [new.id])
    do(book.history, new.id)
    do(book.undo, book.audit(limit=1)[0].id)
    do(book.get, "mem_aaaaaaaaaaaa")
    do(book.archive, {}, "why")
    do(book.archive, new.id, "")
    for wrong in ("", None, "a\0", "\udc80", "x" * 2_000_001):
        do(book.remember, wrong)
    for wrong in (
        {"typ": "fact"},
        {"importance": float("nan")},
        {"extra": {1: 2}},
        {"expires": "01/02/2024"},
    ):
        do(book.remember, "Text", **wrong)
    for wrong in ({"limit": 0}, {"tag": "a"}, {"query": 5}, {"since": "never"}, {"ranking": "best"}):
        do(book.recall, **wrong)
    return without_ids("\n".join(said)).splitlines()


def test_the_library_gives_the_same_results_and_errors(checkout, member, team, home, clock):
    (checkout / "memory_bank" / "releases.md").unlink()
    (checkout / "memory_bank").rmdir()
    settings = {
        "principal": "ann",
        "judge": "none",
        "model": "default",
        "base_url": team.site.address.base_url,
    }
    with Mossbook(home / "own.db", "app", clock, embedder=WordEmbedder(), settings=settings) as own:
        numbers = re.compile(r"(?<=\d\.\d\d)\d+|tokens=\d+")  # vectors are rounded, and ids differ in tokens
        for there, here in zip(told(member), told(own), strict=True):
            assert numbers.sub("", there) == numbers.sub("", here)
    for wrong in (object(), b"bytes", 10**5_000, reduce(lambda inner, _: [inner], range(5_000), [])):
        with pytest.raises(InvalidInput, match="author"):
            member.remember("Text", author=wrong)
    memory = member.recall()[0].memory
    for name, wrong in (("tags", memory), ("extra", {"about": memory})):
        with pytest.raises(InvalidInput, match=name):
            member.remember("Text", **{name: wrong})
    with pytest.raises(InvalidInput, match="limit"):
        member.remember("Endless", tags=iter(lambda: "tag", None))


@pytest.mark.sqlite_only
def test_the_commands_print_the_same(checkout, cli, home, team, monkeypatch):
    def printed(*store):
        said = []

        def run(*arguments, status=0):
            said.append(cli(*store, *arguments, status=status).output)
            return said[-1]

        run("list")
        (first,) = ids_in(
            run("remember", "We deploy on Fridays", "--tag", "ops", "--occurred-at", "2024-01-02")
        )
        run(
            "remember", "The fridge is on the second floor", "--related", first, "--occurred-at", "2024-01-01"
        )
        run("recall", "deploy", "Fridays", "-n", 1)
        run("recall", first, "-n", 1)
        run("recall", "deploy", "--type", "goal")
        run("context", "We deploy on Fridays?")
        run("list", "-n", 1)
        run("edit", first, "--content", "We deploy on Mondays", "--reason", "moved")
        run("edit", first, "--content", "Late", "--version", 1, status=1)
        run("show", first)
        run("show", first, "--history")
        run("undo", ids_in(run("edit", "--where", "tag=ops", "--add-tag", "weekly", "--yes"), "chg")[0])
        run("archive", "--where", "tag=ops", "--dry-run")
        run("archive", first)
        run("context", "We deploy on Mondays?")
        run("unarchive", first)
        run("show", "mem_aaaaaaaaaaaa", status=1)
        text = re.sub(
            r"\d{4}-\d\d-\d\d \d\d:\d\d|http://[\w.:]+|the team's server|\S+own\.db", "", "".join(said)
        )
        return re.sub(" +", " ", without_ids(text))

    monkeypatch.setattr(Models, "keywords_only", True)  # on the server too
    there = printed()
    cli("--store", home / "own.db", "remember", "Makes the store", "--space", "elsewhere")
    assert there == printed("--store", home / "own.db")
    assert json.loads(cli("list", "--json").stdout)[0]["origin"] == "person"
    monkeypatch.setattr("click.edit", lambda filename: open(filename, "w").close())  # noqa: PTH123
    monkeypatch.setenv("EDITOR", "any")
    assert "content is empty" in cli("edit", ids_in(cli("list").stdout)[0], status=1).output


@pytest.mark.sqlite_only
def test_the_bank_is_searched_on_the_members_machine(member, book, home, caplog):
    memory = member.remember("To roll back a failed release, tell the on-call engineer").memory
    member.remember("The release notes are in the wiki")
    hits = member.recall(ASKED, 2)
    assert [each.memory.origin for each in hits] == ["person", "bank"]
    assert contents(member.recall(ASKED, 2, offset=2)) == ["The release notes are in the wiki"]
    assert contents(member.recall("amber lever", 1)) == contents(member.recall(type="section"))
    section = hits[1].memory
    assert member.get(section.id).content == section.content
    with pytest.raises(InvalidInput, match="file in the bank"):
        member.update(section.id, "Changed")
    context = member.context(ASKED, 400, with_prompt=True)
    assert {memory.id, section.id} <= {*context.ids} and context.tokens <= 400
    assert context.text.count("<knowledge_base_context>") == 1 and context.text.endswith("</user_prompt>")
    with pytest.raises(NotFound, match="mem_aaaaaaaaaaaa"):
        member.mark_relevant([section.id, "mem_aaaaaaaaaaaa"])
    assert member.mark_relevant(iter([memory.id, section.id])) == [memory.id, section.id]
    assert not book.find("amber lever")
    (home / "blocked").write_text("A file, where the bank's index needs a folder")
    with Mossbook(settings={"state_folder": str(home / "blocked")}) as unindexed:
        assert unindexed.recall(ASKED)[0].memory.id == memory.id
    assert "bank was not searched" in caplog.text


@pytest.mark.sqlite_only
def test_what_cannot_work_there_is_refused(member, team, cli, token, clock, repository, monkeypatch, book):
    for attempt in (
        *(member.doctor, member.spaces, lambda: member.sessions, lambda: member.remember_many([])),
        *(lambda: member.for_user("1"), lambda: member.purge("abc"), lambda: MossbookStore(member)),
        lambda: Mossbook(clock=clock),
    ):
        with pytest.raises(InvalidInput, match=f"on the server {team.url}"):
            attempt()
    for command in (["export"], ["purge", "abc"], ["find", "text"], ["garden", "health"]):
        assert "needs a store" in cli(*command, status=1).output
    with Mossbook(space="global") as personal:
        assert personal.remember("I prefer tabs").memory.space == "global"
    with Mossbook(settings={"token": token("ci", "app", role="read")}) as reader:
        assert reader.count() == 0
        with pytest.raises(MossbookError, match="needs the role write"):
            reader.remember("Text")
    with team.stopped(), pytest.raises(StoreError, match="cannot be reached|did not answer"):  # noqa: RUF043
        member.recall("tabs")

    async def count():
        async with AsyncMossbook() as opened:
            return await opened.count()

    assert asyncio.run(count()) == 1
    member.close()
    with pytest.raises(StoreError, match="closed"):
        member.count()
    monkeypatch.chdir(repository("private", "me/private"))
    monkeypatch.setattr(wire, "answer", None)  # nothing that is said there may arrive
    assert "does not cover this project" in cli("remember", "A private matter", status=1).output


@pytest.mark.sqlite_only
def test_other_versions_of_the_server(member, team, cli, checkout, monkeypatch):
    with pytest.raises(NotFound):  # which is a 404 too
        member.get("abc")
    memory = member.remember("We deploy on Fridays").memory
    reply = {"result": wire._encoded(memory, None), "added_later": 1}
    reply["result"]["is"]["added_later"] = {"$": "unheard of"}
    assert wire.result(reply) == memory
    connection = Connection(load_any_settings(), checkout)
    for later in ({"call": "tags"}, {"call": "count", "arguments": {"filters": {}, "roughly": True}}):
        with pytest.raises(InvalidInput, match="older Mossbook"):
            connection.ask("POST", "/member/call", later)
    connection.close()
    released = [each for each in app.ROUTES if each.path not in ("/member/call", "/member/profile")]
    with team.stopped():
        monkeypatch.setattr(app, "ROUTES", released)
    for command in (["remember", "Text"], ["list"], ["profile"]):
        assert "runs an older Mossbook" in cli(*command, status=1).output


def test_calls_keep_the_names_that_members_send():
    sent = """space; where; count filters; profile budget; get id; peek id; history id; describe id
        recall query filters limit offset ranking recency_weight min_score exact; named_in query
        context prompt filters budget limit with_prompt; verdict query filters weak; passed_over prompt
        audit since before limit; choose which; remember fields; update id fields reason version
        archive id reason; unarchive id; set_pinned id pinned; mark_relevant ids session; undo change_id
        update_all memories fields add_tags remove_tags reason dry_run
        archive_all memories reason dry_run; unarchive_all memories dry_run"""
    served = calls.READS | calls.WRITES
    for name, *arguments in map(str.split, re.split("[;\n]", sent)):
        inspect.signature(served.pop(name)).bind(None, **dict.fromkeys(arguments))
    assert served == {}, "Add the new call above."


@pytest.mark.parametrize(
    ("name", "value"), [("ALL_PROXY", "socks://127.0.0.1:1"), ("SSL_CERT_FILE", "absent")]
)
def test_a_variable_that_stops_the_connection_is_named(monkeypatch, name, value):
    monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidInput, match=name):
        Mossbook(settings={"server": "https://127.0.0.1:1", "token": "mbk_none"})


def test_only_the_proxy_that_leads_to_the_server_counts_and_it_is_named(monkeypatch):
    for name in [each for each in os.environ if each.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{dead.getsockname()[1]}"

        def failure():
            settings = {"server": f"https://{address}", "token": "mbk_none"}
            with (
                pytest.raises(StoreError, match="cannot be reached") as caught,
                Mossbook(settings=settings) as book,
            ):
                book.count()
            return str(caught.value)

        monkeypatch.setenv("ALL_PROXY", f"socks://{address}")
        monkeypatch.setenv("NO_PROXY", "fd00::/8,127.0.0.1")
        assert "proxy" not in failure()
        monkeypatch.setenv("NO_PROXY", "fd00::/8")
        monkeypatch.setenv("HTTPS_PROXY", f"http://ann:hidden@{address}")
        assert f"no connection through the proxy http://{address}" in failure()


def test_an_absolute_path_is_read_against_the_members_checkout(member):
    memory = member.remember("Totals are in cents", paths=[str(Path("billing/totals.py").resolve())]).memory
    assert [hit.memory.id for hit in member.recall(path="billing")] == [memory.id]
