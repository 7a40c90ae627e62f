"""A fact holds from when it occurred until its successor did, or it expires."""

import pytest

from tests.support import contents

PARIS, ROME, OSLO = (f"Anna lives in {city}" for city in ("Paris", "Rome", "Oslo"))


@pytest.fixture
def moves(book):
    ids = []
    for text, since in ((PARIS, "2020-03-01"), (ROME, "2023-05-01"), (OSLO, "2025-02-20")):
        ids.append(book.remember(text, occurred_at=since, supersedes=ids[-1:]).memory.id)
    return ids


@pytest.mark.parametrize(
    ("at", "held"),
    [("2019-01-01", []), ("2023-04-30", [PARIS]), ("2023-05-01", [ROME]), ("2024-12-31T10:00Z", [ROME])],
)
def test_valid_at_gives_what_held(book, moves, at, held):
    assert contents(book.recall("where Anna lives", valid_at=at)) == held
    assert (contents(book.recall(valid_at=at, status="all")), book.count(valid_at=at)) == (held, len(held))


def test_what_expired_held_until_then_and_what_was_archived_never_did(book):
    book.remember("The freeze is on", occurred_at="2024-01-01", expires="2024-02-01")
    book.archive(book.remember("The freeze is a myth", occurred_at="2024-01-01").memory.id, "wrong")
    assert contents(book.recall("freeze", valid_at="2024-01-31")) == ["The freeze is on"]
    assert contents(book.recall("was there a freeze in January 2024?")) == ["The freeze is on"]
    assert book.recall("freeze", valid_at="2024-02-01") == []


@pytest.mark.parametrize(
    ("query", "held"),
    [
        ("Where did Anna live in 2021?", {PARIS}),
        ("Anna lives in 2021", {PARIS}),
        ("where did Anna live in 2023", {PARIS, ROME}),
        ("Where did Anna live last year?", {ROME}),
        ("Where does Anna live?", {OSLO}),
        ("Where did Anna live this year?", {OSLO}),
        ("Anna left in 2021. Where is she living now?", {OSLO}),
        ("Where does Anna live since the move in 2021?", {OSLO}),
        ("Update the address where Anna lives, which was entered in 2021", {OSLO}),
    ],
)
def test_only_a_question_about_the_past_gets_the_past(book, moves, query, held):
    assert set(contents(book.recall(query))) == held


@pytest.mark.anyio
async def test_what_held_is_given_with_its_dates(book, moves, connect, cli):
    asked = "Where did Anna live in 2021?"
    assert f"2020-03-01, until 2023-05-01, replaced by {moves[1][4:10]}]" in book.context(asked).text
    assert "2020-03-01 to 2023-05-01" in cli("recall", "Anna", "--valid-at", "2021-01-01").stdout
    async with connect() as agent:
        assert "held until 2023-05-01" in await agent.call("query", search_text=asked)


def test_correcting_the_successors_date_moves_the_boundary(book, moves):
    assert contents(book.recall("Anna", valid_at="2022-06-01")) == [PARIS]
    book.update(moves[1], occurred_at="2022-01-01")
    assert contents(book.recall("Anna", valid_at="2022-06-01")) == [ROME]


def test_the_decision_log_shows_what_replaced_a_decision_but_no_merged_twin(book, cli):
    old = book.knowledge.decide("Use CircleCI").memory
    new = book.remember("Use GitHub Actions", type="decision", supersedes=[old.id]).memory
    for tag in "ab":
        book.knowledge.decide("Squash every pull request", tags=[tag])
    book.garden.run()
    assert [
        (each.decision, each.replaced_by and each.replaced_by.id) for each in book.knowledge.decisions()
    ] == [
        ("Use CircleCI", new.id),
        ("Use GitHub Actions", None),
        ("Squash every pull request", None),
    ]
    assert f"replaced by {new.id}: Use GitHub Actions" in cli("knowledge", "decisions").stdout
