"""What puts one memory above another."""

import math
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mossbook.book import book_on

OTHERS = [
    "Secrets are kept in Vault",
    "The frontend uses React with TypeScript",
    "Stand-up is at half past nine",
    "Money is held as whole cents",
]
PIECES = ["when", "the", "Vault", "v1.2", "today", "部署", "deploy " * 50]


def contents(hits):
    return [hit.memory.content for hit in hits]


def found(hits, content):
    return next(hit for hit in hits if hit.memory.content == content)


def conversation(*turns, kind="message"):
    return [{"content": turn, "type": kind, "session": "chat"} for turn in turns]


@pytest.fixture(params=["keyword_book", "real_book"])
def either_book(request):
    return request.getfixturevalue(request.param)


def test_shares_add_up_to_scores_that_descend(either_book):
    either_book.remember_many(conversation("When do we deploy?", "Every Friday, I think", "Thanks"))
    either_book.remember_many(["We deploy on Fridays", "We deploy on Tuesdays", *OTHERS])
    hits = either_book.recall("When did we deploy v1.2 to Heroku last week?")
    assert len(hits) > 3
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(hit.score == pytest.approx(sum(hit.why.values())) and all(hit.why.values()) for hit in hits)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES) | st.text("a1._-/' É中?", max_size=6), max_size=8))
def test_any_query_gives_finite_scores_in_order(either_book, pieces):
    if not either_book.count():
        either_book.remember_many([*conversation("?", "the", "Deploy v1.2?", "部署"), "it is", *OTHERS])
    scores = [hit.score for hit in either_book.recall(" ".join(pieces))]
    assert all(map(math.isfinite, scores)) and scores == sorted(scores, reverse=True)


def test_meaning_finds_what_shares_no_word(real_book):
    real_book.remember_many(["We deploy on Fridays", *OTHERS])
    best = real_book.recall("when do we ship?")[0]
    assert best.memory.content == "We deploy on Fridays"
    assert "words" not in best.why


def test_many_like_memories_do_not_lose_to_an_unlike_one(real_book):
    real_book.remember_many([*(f"Invoice {number} was paid late" for number in range(120)), *OTHERS])
    assert all("Invoice" in content for content in contents(real_book.recall("overdue bills")))


def test_a_long_memory_is_found_by_its_last_passage(real_book):
    long = "The meeting went over the budget again. " * 100 + "\n\nMy dog is afraid of thunderstorms. " * 12
    real_book.remember_many([long, *OTHERS])
    assert contents(real_book.recall("puppy scared by lightning"))[0] == long


@pytest.mark.parametrize("days", [("Fridays", "Tuesdays"), ("Tuesdays", "Fridays")])
def test_the_later_of_two_statements_comes_first(either_book, days):
    earlier, later = f"We deploy on {days[0]}", f"We now deploy on {days[1]}, after lunch"
    either_book.remember_many([earlier, later, *OTHERS])
    assert contents(either_book.recall("which day do we deploy?"))[:2] == [later, earlier]


def test_later_means_when_it_happened_not_when_it_was_stored(either_book):
    either_book.remember("We deploy on Tuesdays", occurred_at="2021-06-02")
    either_book.remember("We deploy on Fridays", occurred_at="2021-06-01")
    assert contents(either_book.recall("deploy")) == ["We deploy on Tuesdays", "We deploy on Fridays"]


def test_a_later_statement_about_something_else_does_not_overtake(either_book):
    either_book.remember_many(["The staging database is on port 5433", "The test database is on port 5434"])
    assert "5433" in contents(either_book.recall("staging database port"))[0]


@pytest.mark.parametrize("query", ["where did we deploy in May 2024?", "where did we deploy 10 months ago?"])
def test_a_date_in_the_query_prefers_that_time_to_a_later_one(either_book, query):
    either_book.remember("We deploy to Heroku", occurred_at="2024-05-12")
    either_book.remember("We deploy to Render", occurred_at="2025-01-10")
    best = either_book.recall(query)[0]
    assert best.memory.content == "We deploy to Heroku" and best.why["date"] > 0
    assert best.newer and "Heroku" in either_book.context(query).text.splitlines()[1]


def test_a_date_alone_finds_what_happened_then(keyword_book, clock):
    keyword_book.remember("Rotated the signing key", occurred_at="2024-01-01")
    keyword_book.remember("Fixed the importer")
    clock.advance(days=1)
    hits = keyword_book.recall("what happened yesterday?")
    assert [(hit.memory.content, hit.strong) for hit in hits] == [("Fixed the importer", True)]


def test_naming_an_author_prefers_their_memories(either_book):
    either_book.remember("The cache should expire hourly", author="Priya Rao")
    either_book.remember("I think the cache should never expire", author="Tom")
    assert either_book.recall("what does Priya think about the cache?")[0].memory.author == "Priya Rao"


def test_a_role_is_not_a_named_author(book):
    book.remember("The table is too wide", author="user")
    assert "author" not in book.recall("user table")[0].why


def test_a_reply_is_found_through_its_question(keyword_book):
    keyword_book.remember_many(OTHERS)
    keyword_book.remember_many(
        conversation("Which region hosts the backups?", "Frankfurt", "Good", "Lunch?", "Yes", "Noodles")
    )
    hits = keyword_book.recall("backup region")
    assert found(hits, "Frankfurt").strong
    assert found(hits, "Frankfurt").why["neighbours"] > found(hits, "Good").why["neighbours"]
    assert "Noodles" not in contents(hits)


def test_facts_of_one_session_hardly_lift_each_other(book):
    book.remember_many(conversation("Backups are kept in Frankfurt", *OTHERS, kind="fact"))
    best, *rest = book.recall("where are backups kept?")
    assert max(hit.why.get("neighbours", 0) for hit in rest) < best.score / 20


def test_asking_when_prefers_the_message_that_says(book):
    dated = "I joined the gym last week"
    book.remember_many({"content": each, "type": "message"} for each in (dated, "I joined the gym, at last"))
    best = book.recall("When did I join the gym?")[0]
    assert best.memory.content == dated and best.why["when"] > 0


def test_a_surface_tag_lifts_a_memory_and_makes_it_strong(real_book):
    real_book.remember("Ask Priya first", surface_tags=["changing how invoices are calculated"])
    real_book.remember_many(["Ask Tom first", *OTHERS])
    hits = real_book.recall("modify the billing calculation")
    assert (hits[0].memory.content, hits[0].strong) == ("Ask Priya first", True)
    assert hits[0].why["surface_tags"] > 0


def test_importance_breaks_a_tie(keyword_book):
    keyword_book.remember("Backups run hourly", importance="high")
    keyword_book.remember("Backups need encryption", importance="low")
    assert contents(keyword_book.recall("backups"))[0] == "Backups run hourly"


def test_importance_and_recency_do_not_outweigh_relevance(either_book):
    either_book.remember("Backups are encrypted with age", importance=0, occurred_at="2015-01-01")
    either_book.remember("Backups run hourly", importance=1)
    assert contents(either_book.recall("are backups encrypted?"))[0] == "Backups are encrypted with age"


def test_what_was_captured_ranks_below_what_was_stored_on_purpose(book):
    book.remember("We deploy on Fridays")
    book_on(replace(book._workspace, origin="captured")).remember("We deploy on Mondays")
    hits = book.recall("when do we deploy?")
    assert [hit.memory.origin for hit in hits] == ["person", "captured"]
    assert hits[1].why["captured"] < 0


def test_feedback_helps_like_queries_and_no_others(real_book):
    wanted = real_book.remember("Run make doctor and read its last line").memory
    real_book.remember_many(["The build uses Bazel", "Builds are cached for a week", *OTHERS])
    assert real_book.recall("why is my build broken?")[0].memory.id != wanted.id
    real_book.mark_relevant([wanted.id])
    assert real_book.recall("why is the build broken")[0].memory.id == wanted.id
    assert "feedback" not in found(real_book.recall("what is the frontend made with?"), wanted.content).why


def test_a_memory_that_has_no_vector_yet_competes_by_its_words(open_book):
    book = open_book(embedder=None)
    book.remember_many(["Backups run hourly", "The region has three zones", *OTHERS])
    # A search embeds a small backlog itself, but leaves a text as long as this for later.
    waiting = "Backups are kept in the Frankfurt region" + " " * 100_000 + "."
    open_book(settings={"model": "none"}).remember(waiting)
    best = book.recall("backup region")[0]
    assert (best.memory.content, best.strong) == (waiting, True)
    assert "meaning" not in best.why


def test_an_english_model_counts_for_little_in_a_script_that_it_cannot_read(real_book):
    real_book.remember_many(["我们的数据库每天晚上备份", "我们的前端每天都在改", "他们明天去北京出差"])
    best = real_book.recall("数据库什么时候备份")[0]
    assert best.memory.content == "我们的数据库每天晚上备份"
    assert best.why["words"] > 2 * best.why["meaning"]
    assert not any(hit.strong for hit in real_book.recall("我的猫不吃东西怎么办"))


@pytest.mark.parametrize(
    "mention",
    [
        "I looked at the staging database yesterday",
        "We talked about the staging database last week",
        "I restarted the staging database on Monday",
        "Did you check the staging database?",
        "Thanks, I'll try the staging database tomorrow",
    ],
)
def test_a_message_that_states_a_fact_beats_one_that_mentions_its_subject(either_book, mention):
    fact = "The staging database listens on port 5433"
    for order, turns in {"before": (mention, fact), "after": (fact, mention)}.items():
        either_book.remember_many({"content": turn, "type": "message", "session": order} for turn in turns)
        assert contents(either_book.recall("staging database", session=order)) == [fact, mention]


def test_a_message_is_found_by_its_own_words(either_book):
    turns = ("The staging database listens on port 5433", "The test database listens on port 5434 at night")
    either_book.remember_many({"content": turn, "type": "message"} for turn in turns)
    assert [contents(either_book.recall(turn))[0] for turn in turns] == list(turns)


def test_long_replies_stand_below_the_person_unless_they_are_asked_for(real_book):
    statement = "Mine is a 2016 Corolla, by the way"
    replies = [
        f"When you drive a car, {advice}. Whatever make or model of car you drive, the owner's manual gives "
        "the right intervals, a trusted garage can explain each item on the invoice, and keeping receipts in "
        "a folder helps the resale value. Regular care makes a vehicle safer, cheaper to run, more pleasant "
        "on long journeys and far less likely to strand its driver on a cold winter morning."
        for advice in ("change the oil yearly", "rotate the tyres", "test the battery", "top up the coolant")
    ]
    turns = [*(("assistant", reply) for reply in replies), ("user", statement)]
    real_book.remember_many({"content": text, "author": author, "type": "message"} for author, text in turns)
    first, second, *_ = real_book.recall("What car do I drive?")
    assert first.memory.content == statement and second.why["assistant"] < 0
    best = real_book.recall("What did you tell me about my car's battery?")[0]
    assert best.memory.content == replies[2] and "assistant" not in best.why
