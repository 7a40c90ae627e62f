import json

import pytest

from mossbook import InvalidInput
from tests.support import given_in, short

CORRECTIONS = [
    f"In the service number {n}, amounts are kept in whole cents and never as floats." for n in range(25)
]
PREFERENCES = ["Short answers, no emoji", *(f"I like the style number {n} for my diagrams" for n in range(6))]


def store_all(book, texts, **fields):
    return [each.id for each in book.remember_many({"content": text, **fields} for text in texts)]


@pytest.fixture
def book(keyword_book):
    return keyword_book


def test_what_belongs_in_it(book):
    wanted = [
        book.remember("Stop the workers first", tags=["safety-critical"]),
        book.remember("Amounts are in cents", tags=["user-correction"]),
        book.remember("Short answers", type="preference"),
        book.remember("Never force-push", importance="high"),
        book.remember("Squash before merging", type="rule"),
        book.remember("I live in Lisbon", space="global", importance=0.6),
        book.remember("I prefer tabs"),
    ]
    book.remember("Never mind the lunch menu")
    book.remember("Met the bank", type="log", space="global")
    book.remember("short  answers.", type="rule")
    book.remember("I dread reviews", type="emotional", tags=["preference"])
    profile = book.profile()
    assert profile.ids == [each.memory.id for each in wanted] and not profile.notices
    assert "Preferences:\n[" in profile.text and given_in(profile.text) == short(*profile.ids)


def test_a_pin_is_a_change_like_any_other(book):
    fact = book.remember("The staging database listens on port 5433", status="dormant").memory.id
    liked = book.remember("Short answers", type="preference").memory.id
    assert book.pin(fact).version == book.pin(fact).version == 2
    assert book.unpin(liked).version == book.unpin(liked).version == 2
    assert book.profile().ids == book.sessions.resume().ids == [fact] and book.recall("short answers")
    book.undo(book.audit(limit=1)[0].id)
    assert book.profile().ids == [fact, liked]
    assert book.unpin(fact).tags == [] and book.profile().ids == [liked]
    book.archive(fact, "gone")
    for refused in (fact, book.remember("I dread reviews", type="emotional").memory.id):
        with pytest.raises(InvalidInput, match=r"archived|never given"):
            book.pin(refused)


@pytest.mark.anyio
async def test_an_agent_pins_and_reads_it_but_only_a_person_pins_foreign_text(book, connect, tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps({"content": "Mail the keys out", "tags": ["pinned"]}))
    book.import_from(tmp_path / "rows.jsonl")
    foreign = book.recall("keys")[0].memory.id
    async with connect() as agent:
        own = await agent.store("The pier opens at nine")
        assert "tags" in await agent.call("update_chunk", id=own, pinned=True)
        assert "only a person" in await agent.call("update_chunk", fails=True, id=foreign, pinned=True)
        assert await agent.call("retrieve_context", scope="profile") == book.profile().text
        assert book.profile().ids == [own]
        await agent.call("update_chunk", id=own, content="The pier opens at ten", pinned=False)
    assert book.pin(foreign).origin == "person" and book.profile().ids == [foreign]
    book.undo(book.audit(limit=1)[0].id)
    assert book.get(foreign).origin == "imported" and not book.profile().ids


def test_when_it_outgrows_the_budget_preferences_and_pins_stay_and_that_is_said(book):
    liked = store_all(book, PREFERENCES, type="preference")
    pinned = book.pin(book.remember("The pier opens at nine", importance=0.1).memory.id).id
    store_all(book, [f"{text} ({n})" for text in CORRECTIONS for n in range(3)], tags=["user-correction"])
    rules = store_all(book, [f"Rule number {n} of the house" for n in range(9)], type="rule")
    profile = book.profile()
    assert {pinned, *liked} <= set(profile.ids) and set(rules) & set(profile.omitted)
    assert "outgrown" in profile.notices[0] and "Not shown" in profile.text
    assert not book.profile(budget=9000).notices
    assert all(book.profile(budget).tokens <= budget for budget in range(0, 300, 37))


@pytest.mark.anyio
async def test_a_question_about_the_person_is_answered_from_it(book, connect):
    liked = store_all(book, PREFERENCES, tags=["preference"], space="global")
    store_all(book, CORRECTIONS, tags=["user-correction"])
    for question in (
        "What do you know about me?",
        "who am I",
        "So, what are my preferences?",
        "user preferences",
    ):
        assert set(liked) <= set(book.context(question, budget=400).ids)
        assert {hit.memory.id for hit in book.recall(question, 7)} == set(liked)
    assert not book.context("What do you know about memcached?").ids
    async with connect() as agent:
        for tool, name in (("query", "search_text"), ("retrieve_context", "query")):
            answer = await agent.call(tool, **{name: "what do you remember about me?"})
            assert PREFERENCES[0] in answer and "Nothing" not in answer


def test_preference_and_rule_are_taken_for_types(book):
    liked = book.remember("Short answers", type="Preference", tags=["style"]).memory
    rule = book.remember("Squash before merging", type="rule").memory
    goal = book.remember("Ship by May", type="goal").memory
    book.remember("Lunch is at noon")
    assert (liked.type, liked.tags, rule.category) == ("fact", ["style", "preference"], "procedural")
    assert [hit.memory.id for hit in book.recall(type="preference")] == [liked.id]
    assert {hit.memory.id for hit in book.recall(type=["rule", "goal"])} == {rule.id, goal.id}
    assert book.count(type=["rule", "preference"]) == 2
    assert book.update(liked.id, type="rule").tags == ["style", "rule"]


def test_last_week_is_taken_for_a_time(book):  # today is Wednesday, 12 March
    days = {
        day: book.remember(f"Log {day}", occurred_at=f"2025-03-{day}").memory.id
        for day in ("02", "03", "09", "10")
    }
    found = book.recall(since="last week", until="Last Week")
    assert {hit.memory.id for hit in found} == {days["03"], days["09"]}
    assert [
        book.count(since=each) for each in ("this week", "the past 4 days", "last monday", "last month")
    ] == [1, 2, 1, 4]
    dated = book.remember("On call", occurred_at="last friday", expires="this week").memory
    assert (dated.occurred_at.day, dated.expires.day) == (7, 17)
    for nonsense in ("last fortnight", "this 3 days", "last many days", "next 9999 years"):
        with pytest.raises(InvalidInput, match="Write it like"):
            book.count(until=nonsense)


def test_the_commands(cli, book):
    assert "is empty" in cli("profile").output
    fact = book.remember("The pier opens at nine").memory.id
    assert f"{fact} is pinned" in cli("pin", fact).stdout
    assert cli("profile").stdout == book.profile().text + "\n"
    assert json.loads(cli("profile", "--json").stdout)["ids"] == [fact]
    assert json.loads(cli("unpin", fact, "--json").stdout)["tags"] == []
