"""Every tool and route, called with a token for another space."""

import io
import json
import re
from dataclasses import replace

import pytest

from mossbook.book import book_on, workspace_of
from mossbook.core.ids import new_id
from mossbook.core.space import ROLES
from mossbook.mcp.catalogue import REFINE_TOOLS
from mossbook.mcp.server import build_server
from mossbook.mcp.service import Service
from mossbook.web import auth
from mossbook.web.app import build_app
from mossbook.web.pages.request import csrf_token
from tests.garden.actions import plan, update
from tests.support import ids_in
from tests.team import probes
from tests.web.served import local_client

HIDDEN, ON_DISK = "quokka", "wombat"  # words that only the first space holds, and only the server's files

_NAMED = re.compile(r"<(\w+)>")
_USE = re.compile(r"""(retrieved|accessCount|_count"?:|sleepCycles) \d+""")


class Holder:
    def __init__(self, team, secret, **headers):
        self._csrf = csrf_token(secret)
        headers = {"Accept": "application/json", "Authorization": f"Bearer {secret}".strip(), **headers}
        self._client = local_client(team.url, headers=headers)

    def close(self):
        self._client.close()

    def ask(self, kind, name, given, names):
        """The status, and all that came with it."""
        given = json.loads(_NAMED.sub(lambda found: json.dumps(names[found[1]])[1:-1], json.dumps(given)))
        self._client.cookies.clear()
        response = self._route(name, given) if kind == "route" else self._mcp(kind, name, given)
        assert response.status_code < 500, (name, given, response.text)
        return f"{response.status_code} {response.headers.get('location', '')} {response.text}"

    def _mcp(self, kind, name, given):
        call = {"name": name, "arguments": given}
        if kind == "refine":
            return self._client.post("/member/refine", json=call)
        method, params = ("tools/call", call) if kind == "tool" else (name, given)
        return self._client.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    def _route(self, name, given):
        method, pattern = name.split()
        path = re.sub(r"\{(\w+)\}", lambda found: given.pop(found[1]), pattern)
        if method == "GET":
            return self._client.get(path, params=given)
        if path.startswith(("/api/", "/member/")):
            return self._client.request(method, path, json=given)
        return self._client.post(path, data={**given, "csrf": self._csrf})


def furnish(book, word):
    """Something of every kind, and the names by which each may be asked for, the likeliest first."""
    rival = book.remember(f"The harbour fee is ten {word}", tags=[word], session=f"{word}-work").memory
    disputed = [{"id": rival.id, "reason": word, "relation": "contradicts"}]
    memory = book.remember(f"The harbour fee is twelve {word}", related=disputed).memory
    old = book.remember(f"The harbour master was {word}").memory
    new = book.remember(f"The harbour master is {word}", supersedes=[old.id]).memory
    book.update(new.id, content=f"The harbour master is now {word}")
    purged = book.remember(f"A harbour mistake of {word}").memory
    book.purge(purged.id)
    book.knowledge.define(f"{word}pier", f"The harbour's {word} pier")
    book.knowledge.add_skill(f"moor-{word}", f"Moor in the harbour by the {word}", verified=True)
    book.knowledge.decide(f"Dredge the harbour for {word}")
    book.sessions.checkpoint(f"Survey the harbour {word}", next=[word], session=f"{word}-work")
    book.sessions.checkpoint(f"Paint the {word} buoy", next=[word], session=probes.HANDLE)
    turns = [{"role": role, "content": f"Harbour {word} log. " * 200} for role in ("user", "assistant") * 6]
    pointers = ids_in(json.dumps(book.sessions.compress(turns, target_reduction=2_000).messages), "blob")
    book.recall(f"where is the lost {word}?")
    proposal = book.garden.propose(plan(update(rival.id, importance="high"), summary=word))
    book.remember(f"The harbour light is {word}")
    change = book.audit()[0].id
    return {
        "mem": [memory.id, old.id, purged.id, new.id[:11]],
        "rival": [rival.id],
        "change": [change, change[:11]],
        "proposal": [proposal.id, proposal.id[:11]],
        "blob": pointers[:1],
        "space": [book.space, workspace_of(book).spaces().current.id],
        "session": [f"{word}-work"],
        "term": [f"{word}pier"],
        "skill": [f"moor-{word}"],
    }


def made_up(name):
    kind, is_id, _ = name.partition("_")
    return new_id(kind)[: len(name)] if is_id else name[:-3] + "zzz"


def held_by(book, folder):
    """All that a space holds, and every file of the server's checkout."""
    written = io.StringIO()
    book.export_to(written, only=[book.space])
    return set(written.getvalue().splitlines()[1:-1]) | files_in(folder)


def files_in(folder):
    return {(each, each.read_bytes()) for each in folder.rglob("*") if each.is_file()}


@pytest.fixture
def holder(team):
    made = []

    def holding(secret, **headers):
        made.append(Holder(team, secret, **headers))
        return made[-1]

    yield holding
    for each in made:
        each.close()


@pytest.fixture
def first(team, open_book, monkeypatch):
    """The space of the checkout that the server runs in, which has a bank and a state file."""
    (team.folder / "memory_bank").mkdir()
    (team.folder / "memory_bank" / "harbour.md").write_text(f"# Harbour\n\nThe harbour has a {ON_DISK}.\n")
    (team.folder / "CURRENT_STATE.json").write_text(json.dumps({"task": f"Feed the harbour {ON_DISK}"}))
    monkeypatch.chdir(team.folder)
    return open_book()


@pytest.fixture
def second(open_book):
    return open_book(space="second", settings={"principal": "bob", "model": "none"})


@pytest.fixture
def usual(team):
    return {"folder": str(team.folder), "token": "mbk_none", "document": "0" * 16}


def likeliest(names):
    return {kind: each[0] for kind, each in names.items()}


def test_no_tool_or_route_is_left_out(team, holder, token):
    app = build_app(team.site)
    while not hasattr(app, "routes"):
        app = app._app
    served = {
        f"{method} {route.path}"
        for route in app.routes
        if route.path not in probes.TOOL_ROUTES
        for method in route.methods - {"HEAD"}
    }
    assert served == set(probes.ROUTES)
    listed = holder(token("bob", "second")).ask("method", "tools/list", {}, {})
    assert {each["name"] for each in json.loads(listed[4:])["result"]["tools"]} == set(probes.TOOLS)
    assert {each.name for each in REFINE_TOOLS} == set(probes.REFINE_TOOLS)
    answered = {each for each in build_server(Service(None))._request_handlers if "/" in each}
    assert answered - {"tools/list", "tools/call", "server/discover"} == set(probes.METHODS)


def test_a_token_for_another_space_learns_nothing(team, second, first, holder, token, usual):
    own, theirs = likeliest(furnish(second, "otter")), furnish(first, HIDDEN)
    bob = holder(token("bob", "second", role="admin"))
    personal = first.remember(f"I like the harbour {HIDDEN}", space="global").memory
    (section,) = first.recall(ON_DISK, type="section")
    theirs["mem"] += [personal.id, section.memory.id]
    ties = tied_across(first, own, theirs)
    known = [each for kind, names in theirs.items() for each in names if kind != "space"] + theirs["space"][
        1:
    ]
    secrets = [HIDDEN, ON_DISK, str(team.folder.parent), *known]
    before, mine = held_by(first, team.folder), {**usual, **own, "own": own["mem"], "folder": "/second"}

    for kind, name, _, calls in probes.EVERYTHING:
        for given in calls:
            for slot in set(_NAMED.findall(json.dumps(given))) & set(theirs):
                for real in theirs[slot]:
                    answers = [
                        settled(bob.ask(kind, name, given, {**mine, slot: each}), each)
                        for each in (made_up(real), real)
                    ]
                    assert answers[0] == answers[1], (name, given, real)
            for tie in [*ties, {}] if _NAMED.search(json.dumps(given)) else [{}]:
                answer = bob.ask(kind, name, given, {**mine, **tie})
                assert not [each for each in secrets if each in answer], (name, given, answer)
    # Purging the memory that was moved erased its earlier version too.
    assert held_by(first, team.folder) == {each for each in before if "crane" not in each}


def tied_across(first, own, theirs):
    """What someone who sees both spaces can do: link each way, move a memory, and change both at once."""
    second = book_on(replace(workspace_of(first), home="second"))
    relations = ("contradicts", "derived_from", None)
    links = [{"id": theirs["rival"][0], "reason": HIDDEN, "relation": each} for each in relations]
    bridge = second.remember("The harbour bridge is shut", related=links).memory
    second.update(bridge.id, content="The harbour bridge is open", reason=f"as {theirs['rival'][0]} says")
    back = [{"id": each, "reason": HIDDEN, "relation": "contradicts"} for each in (bridge.id, own["mem"])]
    first.remember(f"The harbour bridge is {HIDDEN}", related=back)
    moved = first.remember(f"The harbour crane is {HIDDEN}").memory
    first.update(moved.id, content="The harbour crane is blue", space="second", reason="to share it")
    moving = second.audit()[0].id
    both = first.remember_many(
        [
            {"content": f"The harbour tug is {HIDDEN}"},
            {"content": "I like the harbour tug", "space": "second"},
        ]
    )
    theirs["mem"].append(both[0].id)
    return [
        {"mem": bridge.id},
        {"mem": moved.id, "change": moving},
        {"mem": both[1].id, "change": second.audit()[0].id},
    ]


def settled(answer, name):
    return _USE.sub(r"\1", answer.replace(name, "NAME"))


def test_a_purge_leaves_what_another_space_has_learned(team, second, first, holder, token):
    fee = first.remember("The harbour fee is ten").memory
    first.recall("harbour fee for a tug")
    first.mark_relevant([fee.id])
    before, doomed = held_by(first, team.folder), second.remember("Our tug is late").memory
    assert any("for a tug" in each for each in before)
    bob = holder(token("bob", "second", role="admin"))
    assert bob.ask("route", "POST /memory/{id}/purge", {"id": doomed.id}, {}).startswith("303")
    assert held_by(first, team.folder) == before


def test_naming_another_space_is_like_naming_none(team, first, holder, token, usual):
    theirs = furnish(first, HIDDEN)
    secret, names = token("bob", "second", role="admin"), {**usual, **likeliest(theirs)}
    names["own"] = names["mem"]
    before = held_by(first, team.folder)

    def project(name):
        return json.dumps({"name": name, "aliases": [f"remote:example.com/team/{name}"]})

    for header, spell in (("X-Mossbook-Space", str), ("X-Mossbook-Project", project)):
        holders = {each: holder(secret, **{header: spell(each)}) for each in ("first", "firsk")}
        for kind, name, _, (given, *_) in probes.EVERYTHING:
            answers = {
                each.ask(kind, name, given, names).replace("firsk", "first") for each in holders.values()
            }
            assert len({re.sub(r"ses_\w+", "", each) for each in answers}) == 1, (name, answers)
    assert held_by(first, team.folder) ^ before == set()


def test_what_a_holder_sees_does_not_move_when_another_space_fills(second, first, holder, token, usual):
    names = {**usual, **likeliest(furnish(second, "otter"))}
    bob = holder(token("bob", "second"))
    pages = [
        (name, given)
        for name, (_, *calls) in probes.ROUTES.items()
        for given in calls
        if name.startswith("GET") and not name.startswith("GET /api/memories")  # those count their own use
    ]
    before = [bob.ask("route", *each, names) for each in pages]
    furnish(first, HIDDEN)
    first.remember(
        f"The harbour {HIDDEN}", related=[{"id": names["mem"], "reason": "", "relation": "contradicts"}]
    )
    first.remember(f"I like the harbour {HIDDEN}", space="global")
    for page, earlier in zip(pages, before, strict=True):
        assert bob.ask("route", *page, names) == earlier, page


def test_a_member_sees_the_space_but_not_the_servers_files_or_anothers_global(
    team, first, holder, token, usual
):
    theirs = likeliest(furnish(first, HIDDEN))
    personal = first.remember("I like the harbour numbat", space="global").memory
    first.remember("The harbour is liked", related=[{"id": personal.id, "reason": "numbat"}])
    first.garden.propose(plan(update(personal.id, importance="high"), summary="numbat"))
    first.garden.propose(document={"title": "Zoo", "content": "Zoo.", "reason": "why", "path": "harbour.md"})
    first.sessions.checkpoint("Find the harbour numbat", session="private")
    (team.folder / "CURRENT_STATE.json").write_text(json.dumps({"task": f"Feed the harbour {ON_DISK}"}))
    first.recall("harbour liking")
    owner = holder(auth.owner_token(team.site.settings))
    (document,) = set(re.findall(r"/bank/(\w{16})", owner.ask("route", "GET /bank", {}, {})))
    assert ON_DISK in owner.ask("route", "GET /bank/{key}", {"key": document}, {})
    names, files = (
        {**usual, **theirs, "own": theirs["rival"], "document": document},
        files_in(team.folder),
    )
    place = json.dumps({"worktree": str(team.folder), "branch": "main"})
    ann = holder(token("ann", "*", role="admin"), **{"X-Mossbook-Place": place})
    telling = set()
    for kind, name, _, calls in probes.EVERYTHING:
        for given in calls:
            answer = ann.ask(kind, name, given, names)
            assert not [each for each in (ON_DISK, "numbat", personal.id) if each in answer], (name, answer)
            telling |= {name} if HIDDEN in answer else set()
    assert files_in(team.folder) == files
    assert telling >= {
        "query",
        "get_chunks",
        "prompts/get",
        "GET /inbox",
        "GET /activity/{id}",
        "GET /skills",
    }


def test_each_tool_and_route_needs_its_role(team, second, holder, token, usual):
    names = {**usual, **likeliest(furnish(second, "otter"))}
    names["own"] = names["rival"]
    holders = {role: holder(token(role, "second", role=role, principal="bob")) for role in ROLES}
    nobody = holder("")
    for kind, name, needed, (given, *_) in probes.EVERYTHING:
        if needed is None:
            assert "otter" not in nobody.ask(kind, name, given, names)
            continue
        assert nobody.ask(kind, name, given, names).startswith("401"), name
        for role in ROLES[: ROLES.index(needed)]:
            changes = second.audit(limit=1)
            assert "needs the role" in holders[role].ask(kind, name, given, names), (name, role)
            assert second.audit(limit=1) == changes
        answer = holders[needed].ask(kind, name, given, names)
        assert "needs the role" not in answer and not answer.startswith(("401", "403")), (name, answer)
