import io
import json

import pytest

from mossbook import InvalidInput, MossbookError, NotFound
from mossbook.access import tokens
from mossbook.book import book_on, workspace_of
from mossbook.core.errors import Forbidden
from tests.support import bytes_beside, contents


@pytest.fixture
def holder(book):
    """A book as the holder of a new token sees it."""

    def held(name, spaces="open", **options):
        _, secret = tokens.create(workspace_of(book), name, spaces=spaces, **options)
        return book_on(tokens.authenticate(workspace_of(book), secret))

    return held


def exported(book):
    file = io.StringIO()
    book.export_to(file)
    return file.getvalue()


def test_a_token_works_until_it_is_revoked_or_expires(cli, book, clock):
    secrets = [
        cli("token", "create", name, "--expires", "2999-01-01").stdout.strip() for name in ("one", "two")
    ]
    assert all(tokens.authenticate(workspace_of(book), each) for each in secrets)
    forged = secrets[0][:-1] + ("0" if secrets[0][-1] != "0" else "1")
    assert not any(tokens.authenticate(workspace_of(book), each) for each in ("", "mbk_", forged, "\0"))
    cli("token", "revoke", "one")
    assert [bool(tokens.authenticate(workspace_of(book), each)) for each in secrets] == [False, True]
    clock.advance(days=365 * 1_000)
    assert tokens.authenticate(workspace_of(book), secrets[1]) is None
    listed = json.loads(cli("token", "list", "--json").stdout)
    assert [(each["name"], each["spaces"], bool(each["revoked_at"])) for each in listed] == [
        ("one", ["default"], True),
        ("two", ["default"], False),
    ]


def test_a_misspelt_space_is_pointed_out(cli, open_book):
    open_book(space="shop").remember("Open on Sundays")
    assert (
        "in shop, shpo (a new space)."
        in cli("token", "create", "one", "--spaces", "shop", "--spaces", "shpo").stderr
    )


def test_the_owner_keeps_their_own_memories_with_a_token_for_local(holder, book):
    book.remember("I prefer tabs", space="global")
    assert [holder("laptop", principal="local").count(), holder("another").count()] == [1, 0]


@pytest.mark.sqlite_only
def test_a_secret_is_never_stored_even_in_a_memory(book, store):
    _, secret = tokens.create(workspace_of(book), "one", spaces="*")
    book.remember(f"The server takes {secret} for now")
    assert secret[16:].encode() not in bytes_beside(store)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "taken"}, "already a token"),
        ({"name": "a\nb"}, "name must be"),
        ({"role": "root"}, "Valid: read, write, admin"),
        ({"spaces": []}, "Name the spaces"),
        ({"expires": "2001-01-01"}, "in the past"),
    ],
)
def test_a_bad_token_is_refused(book, options, message):
    tokens.create(workspace_of(book), "taken", spaces="*")
    with pytest.raises(InvalidInput, match=message):
        tokens.create(workspace_of(book), **{"name": "new", "spaces": "a", **options})


def test_roles(holder):
    reader, writer, admin = (holder(role, role=role) for role in ("read", "write", "admin"))
    memory = writer.remember("The cache is Redis").memory
    assert (contents(reader.recall("cache")), reader.audit()[0].principal) == ([memory.content], "write")
    for act in (
        lambda: reader.remember("No"),
        lambda: reader.archive(memory.id, "no"),
        lambda: reader.undo(reader.audit()[0].id),
        lambda: writer.purge(memory.id),
        lambda: admin.rename_space("open", "mine"),
        lambda: admin.import_from(io.BytesIO(exported(admin).encode())),
        lambda: tokens.create(workspace_of(admin), "more", spaces="*"),
    ):
        with pytest.raises(Forbidden):
            act()
    assert admin.purge(memory.id).ids == [memory.id]


def test_global_memories_are_each_persons_own_and_move_with_the_store(holder, book, open_book, tmp_path):
    laptop, desktop = (holder(name, "*", principal="one", role="admin") for name in ("laptop", "desktop"))
    memory = laptop.remember("I prefer tabs", space="global").memory
    assert (desktop.get(memory.id).content, desktop.audit()[0].principal) == ("I prefer tabs", "one (laptop)")
    for other in (holder("two", "*", role="admin"), book):
        assert (other.recall("tabs", space="*"), other.audit()) == ([], [])
        with pytest.raises(NotFound):
            other.get(memory.id)
    open_book(tmp_path / "moved.db").import_from(io.BytesIO(exported(book).encode()))
    assert open_book(tmp_path / "moved.db", settings={"principal": "one"}).count() == 1
    assert open_book(tmp_path / "moved.db").count() == 0


def test_another_space_leaves_no_trace_and_its_links_survive_an_edit(holder, open_book):
    member, closed, opened = (
        holder("member", role="admin"),
        open_book(space="closed"),
        open_book(space="open"),
    )
    secret = closed.remember("The merger is in May").memory
    change = closed.audit()[0].id
    shared = opened.remember("Plans", related=[{"id": secret.id, "relation": "contradicts"}]).memory
    opened.update(shared.id, tags=["a"], reason=f"see {secret.id}")
    closed.update(secret.id, related=[shared.id])
    seen = [member.get(shared.id), member.history(shared.id), member.recall("merger plans", space="*")]
    seen += [
        member.context("plans"),
        member.audit(),
        member.spaces(),
        member.update(shared.id, "New plans"),
        exported(member),
    ]
    assert not any(trace in str(seen) for trace in (secret.id, "merger", "closed"))
    assert opened.get(shared.id).disputed_by == [secret.id]

    def refusals(memory_id, change_id, space):
        for act in (
            lambda: member.get(memory_id),
            lambda: member.get(memory_id[:10]),
            lambda: member.history(memory_id),
            lambda: member.update(memory_id, "x"),
            lambda: member.purge(memory_id),
            lambda: member.mark_relevant([memory_id]),
            lambda: member.remember("x", related=[memory_id]),
            lambda: member.remember("x", supersedes=[memory_id]),
            lambda: member.undo(change_id),
            lambda: member.recall("x", space=space),
            lambda: member.remember("x", space=space),
            lambda: member.update(shared.id, space=space),
        ):
            with pytest.raises(MossbookError) as error:
                act()
            yield (
                str(error.value)
                .replace(memory_id, "")
                .replace(memory_id[:10], "")
                .replace(change_id, "")
                .replace(space, "")
            )

    real, made_up = (
        refusals(secret.id, change, "closed"),
        refusals("mem_aaaaaaaaaaaa", "chg_aaaaaaaaaaaa", "absent"),
    )
    assert list(real) == list(made_up)


@pytest.mark.parametrize("after", [".", "_old", "を参照"])
def test_a_reason_hides_an_id_from_another_space_whatever_follows_it(book, open_book, holder, after):
    hidden = book.remember("The launch is in March").memory.id
    shared = open_book(space="open")
    memory = shared.remember("We ship in spring").memory
    shared.update(memory.id, "We ship soon", reason=f"See {hidden}{after}")
    guest = holder("guest")
    reasons = [guest.history(memory.id)[-1].reason, guest.audit()[0].reason]
    assert reasons == [f"See another memory{after}"] * 2


def test_a_short_id_tells_a_token_nothing_of_its_twin_in_another_space(holder, book, monkeypatch):
    waiting = ["mem_abcdefaaaaaa", "mem_abcdefbbbbbb"]
    monkeypatch.setattr("mossbook.journal.write.new_id", lambda _: waiting.pop())
    book.remember("A closed matter", space="closed")
    shared = book.remember("An open matter", space="open").memory
    assert holder("ann").get("[ref:abcdef]").id == shared.id
    with pytest.raises(InvalidInput, match="several ids"):
        book.get("abcdef")
