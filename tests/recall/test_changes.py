import json
from pathlib import Path

import pytest

import benchmarks
from mossbook import Conflict
from mossbook.access import tokens
from mossbook.book import book_on, workspace_of
from mossbook.text.changes import evidence, may_replace
from tests.garden.actions import plan, update
from tests.support import contents, ids_in, short

OLD, NEW = "CI runs on CircleCI.", "CI moved to GitHub Actions."


@pytest.fixture
def changed(keyword_book, clock):
    """Stored in bulk, so that no write has looked for the pair."""
    (old,) = keyword_book.remember_many([OLD])
    clock.advance(days=30)
    (new,) = keyword_book.remember_many([{"content": NEW, "tags": ["later"]}])
    return old, new


def marked(book, query, **filters):
    return {hit.memory.id: hit.newer for hit in book.recall(query, **filters) if hit.newer}


@pytest.mark.parametrize(
    ("old", "new", "is_change"),
    [
        ("We run the export on Thursdays.", "We no longer run the export on Thursdays.", True),
        ("The cache listens on port 6379.", "The cache listens on port 6380.", True),
        ("Indent with tabs.", "Use spaces instead of tabs.", True),
        ("Dana leads the platform team.", "Lee now leads the platform team.", True),
        ("Bundle the client with webpack.", "Vite has replaced webpack.", True),
        ("The shop runs on Linux.", "The shop now also runs on BSD.", False),
        ("The wiki needs a login.", "The blog no longer needs a login.", False),
        ("We use Redis for caching.", "We no longer use Redis for queues.", False),
        ("CI runs on GitHub Actions.", "CI moved from CircleCI to GitHub Actions.", False),
        ("CI runs on CircleCI.", "We might move CI to Buildkite.", False),
        ("Mia went skating and felt proud.", "Mia went to the zoo and no longer felt proud.", False),
        ("Ticket 101 is about login.", "Ticket 102 is about login.", False),
        ("Do not commit build output.", "Build output must never be committed.", False),
        ("get in web/api.py: Sends a GET request.", "put in web/api.py: Sends a PUT request.", False),
    ],
)
def test_a_write_is_shown_what_it_may_replace_and_retires_nothing(keyword_book, clock, old, new, is_change):
    first = keyword_book.remember(old).memory
    clock.advance(days=1)
    stored = keyword_book.remember(new)
    assert stored.may_replace == [first.id] * is_change
    assert not is_change or stored.similar[0].id == first.id
    assert marked(keyword_book, old) == ({first.id: [stored.memory.id]} if is_change else {})
    assert keyword_book.count() == 2


def test_the_newer_comes_first_though_the_query_does_not_match_it(keyword_book, changed):
    old, new = changed
    hits = keyword_book.recall("CircleCI")
    assert [(hit.memory.id, hit.newer) for hit in hits] == [(new.id, []), (old.id, [new.id])]
    assert [contents(keyword_book.recall("CircleCI", 1, offset=each)) for each in (0, 1)] == [[NEW], [OLD]]
    context = keyword_book.context(OLD)
    assert context.ids == [new.id, old.id]
    assert f"possibly replaced by {short(new.id)[0]}]" in context.text


def test_the_old_is_never_given_without_the_newer_whatever_the_budget(keyword_book, changed):
    old, new = changed
    assert keyword_book.context(OLD, limit=1).ids == [new.id]
    given = {budget: keyword_book.context(OLD, budget) for budget in range(0, 300, 10)}
    assert {tuple(each.ids) for each in given.values()} == {(), (new.id,), (new.id, old.id)}
    assert all(each.tokens <= budget for budget, each in given.items())


def test_with_the_real_model_a_retraction_outranks_what_it_retracts(real_book, clock):
    real_book.remember("We run the export on Thursdays.")
    clock.advance(days=9)
    new = real_book.remember("We no longer run the export on Thursdays.").memory
    assert real_book.context("when do we run the export?").ids[0] == new.id


def test_a_fact_that_changed_twice_leads_with_the_latest(keyword_book, changed, clock):
    clock.advance(days=30)
    keyword_book.remember_many(["CI moved to Buildkite."])
    assert contents(keyword_book.recall("CircleCI")) == ["CI moved to Buildkite.", NEW, OLD]


def test_of_two_from_one_import_the_one_that_tells_of_a_change_is_the_newer(keyword_book):
    new, old = keyword_book.remember_many([NEW, OLD])
    assert marked(keyword_book, "CI") == {old.id: [new.id]}


@pytest.mark.parametrize("fields", [{"type": "log"}, {"type": "message"}, {"epistemic": "speculative"}])
def test_events_and_guesses_change_nothing(keyword_book, clock, fields):
    keyword_book.remember(OLD)
    clock.advance(days=1)
    assert keyword_book.remember(NEW, **fields).may_replace == []
    assert marked(keyword_book, "CI") == {}


def test_the_newer_must_pass_the_filters_even_once_the_pair_is_known(keyword_book, changed):
    old, _ = changed
    assert marked(keyword_book, "CI")
    for filters in ({"until": old.occurred_at.date().isoformat()}, {"as_of": old.created_at}):
        assert [(hit.memory.id, hit.newer) for hit in keyword_book.recall("CI", **filters)] == [(old.id, [])]


def test_another_projects_change_marks_nothing(open_book, clock):
    here, there = (open_book(space=name, settings={"model": "none"}) for name in ("here", "there"))
    here.remember(OLD)
    clock.advance(days=1)
    there.remember(NEW)
    assert marked(here, "CI", space="*") == {}


def test_resuming_brings_the_newer_along(keyword_book, changed):
    old, new = changed
    resumed = keyword_book.sessions.resume("CircleCI runs")
    assert resumed.ids == [new.id, old.id]
    assert f"possibly replaced by {short(new.id)[0]}]" in resumed.text


def test_both_hold_sticks_until_it_is_undone(keyword_book, changed):
    old, new = changed
    (conflict,) = keyword_book.garden.conflicts()
    assert (conflict.earlier.id, conflict.later.id, conflict.suspected) == (old.id, new.id, True)
    change = keyword_book.garden.settle(old.id, new.id, keep="both")
    keyword_book.garden.run()
    assert (marked(keyword_book, "CI"), keyword_book.garden.conflicts()) == ({}, [])
    with pytest.raises(Conflict):
        keyword_book.garden.settle(old.id, new.id, keep=new.id)
    keyword_book.undo(change.id)
    assert marked(keyword_book, "CI") == {old.id: [new.id]}


def test_an_edit_that_ends_the_difference_ends_the_mark(keyword_book, changed):
    assert marked(keyword_book, "CI")
    keyword_book.update(changed[1].id, content="Lunch is at noon.")
    assert (marked(keyword_book, "CI"), keyword_book.garden.conflicts()) == ({}, [])


def test_a_flag_that_waits_in_the_inbox_marks_and_is_a_concern(keyword_book, clock):
    old = keyword_book.remember("Invoices are sent by post.").memory
    clock.advance(days=1)
    new = keyword_book.remember("Customers download their bills.").memory
    flag = {"type": "UPDATE", "reason": "x", "id": new.id, "metadataUpdates": {"contradictsIds": [old.id]}}
    proposal = keyword_book.garden.propose({"actions": [flag]})
    assert keyword_book.context(old.content).ids == [new.id, old.id]
    assert [each.ids for each in keyword_book.garden.health().concerns if each.kind == "conflict"] == [
        [old.id, new.id]
    ]
    keyword_book.garden.reject(proposal)
    assert marked(keyword_book, "invoices") == {}


def test_settling_archives_the_losers_copies_and_doubts_its_paraphrases(keyword_book, clock):
    old, copy, paraphrase = keyword_book.remember_many(
        ["The backups run on Sundays.", "Backups run on Sundays", "Backups always run on Sundays."]
    )
    clock.advance(days=1)
    new = keyword_book.remember("The backups run on Fridays.").memory
    change = keyword_book.garden.settle(old.id, new.id, keep=new.id)
    assert keyword_book.get(copy.id).superseded_by == new.id
    assert marked(keyword_book, "backups") == {paraphrase.id: [new.id]}
    keyword_book.undo(change.id)
    assert keyword_book.count() == 4


def test_unarchiving_a_replaced_memory_warns(cli):
    (old,) = ids_in(cli("remember", OLD).output)
    told = cli("remember", NEW).output
    new = ids_in(told)[0]
    assert f"mossbook garden settle {old} {new} --keep {new}" in told
    assert new in cli("show", old).output
    cli("garden", "settle", old, new, "--keep", new)
    assert f"had been replaced by {new}" in cli("unarchive", old).output


@pytest.mark.parametrize("tie", ["link", "session", "summary"])
def test_pitfall_30_the_source_of_a_superseded_fact_is_marked(keyword_book, clock, tie):
    book, text = keyword_book, "By the way, my dentist is Dr Okafor on Mill Lane."
    if tie == "summary":
        fact = book.remember("The dentist is Dr Okafor.").memory
        source = book.remember(
            text, type="summary", related=[{"id": fact.id, "relation": "derived_from"}]
        ).memory
    else:
        source = book.remember(text, type="message", session="chat").memory
        tied = (
            {"related": [{"id": source.id, "relation": "derived_from"}]}
            if tie == "link"
            else {"session": "chat"}
        )
        fact = book.remember("The dentist is Dr Okafor.", **tied).memory
    assert marked(book, "Okafor") == {}
    clock.advance(days=1)
    second = book.remember("Teeth: see Dr Brandt.", supersedes=[fact.id]).memory
    third = book.remember("Teeth: see Dr Silva.", supersedes=[second.id]).memory
    assert marked(book, "Okafor") == {source.id: [third.id]}
    assert book.context(text).ids == [third.id, source.id]


@pytest.mark.anyio
async def test_an_agent_settles_it_in_one_call_after_the_fact(connect, keyword_book, clock):
    async with connect(settings={"model": "none"}) as agent:
        old = await agent.store(OLD)
        clock.advance(days=1)
        told = await agent.call("store_chunk", content=NEW)
        new = ids_in(told)[0]
        assert f"replaced_by {new}" in told
        assert f"LIKELY REPLACED | {OLD}" in told
        for tool, arguments in (("query", {"search_text": "CircleCI"}), ("get_chunks", {"ids": [old]})):
            assert f"POSSIBLY REPLACED by {new}" in await agent.call(tool, **arguments)
        assert "cannot replace" in await agent.call(
            "mark_obsolete", id=old, reason="x", replaced_by=old, fails=True
        )
        keyword_book.garden.propose(plan(update(new, contradictsIds=[old])))
        assert old in await agent.call("mark_obsolete", id=old, reason="moved", replaced_by=new)
        assert keyword_book.garden.inbox() == []  # nobody is asked about what is settled
        assert "already" in await agent.call("mark_obsolete", id=old, reason="moved", replaced_by=new)
        assert f"superseded by {new}" in await agent.call("get_chunks", ids=[old])


def test_notes_on_different_symbols_are_no_contradiction(real_book):
    verbs = ("get", "post", "put", "delete")
    real_book.remember_many(
        f"{verb} in web/{file}.py: Sends a {verb.upper()} request."
        for verb in verbs
        for file in ("api", "client")
    )
    assert not [each for each in real_book.garden.plan().actions if "contradictsIds" in each.metadata]


def test_a_token_learns_nothing_of_a_newer_memory_in_a_space_that_it_cannot_read(keyword_book, clock):
    owner = workspace_of(keyword_book)
    old = keyword_book.remember(OLD).memory
    clock.advance(days=1)
    new = keyword_book.remember(NEW, space="global").memory
    assert marked(keyword_book, "CI") == {old.id: [new.id]}
    holder = book_on(tokens.authenticate(owner, tokens.create(owner, "ann", spaces="default")[1]))
    assert [(hit.memory.id, hit.newer) for hit in holder.recall("CI")] == [(old.id, [])]
    assert holder.garden.conflicts() == []


def test_the_first_look_at_a_pair_turns_away_only_what_has_no_evidence():
    labelled = Path(benchmarks.__file__).parent / "sections" / "changes.jsonl"
    rows = list(map(json.loads, labelled.read_text(encoding="utf-8").splitlines()))
    pairs = [(row[one], row[other]) for row in rows for one, other in (("old", "new"), ("new", "old"))]
    pairs += [("We don't ship logs, traces, metrics, dumps or keys", "We ship logs, traces, metrics, dumps")]

    turned_away = [pair for pair in pairs if not may_replace(*pair)]

    assert turned_away and [pair for pair in turned_away if evidence(*pair, 1.0)] == []
