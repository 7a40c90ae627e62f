import pytest

from mossbook import NotFound
from mossbook.sessions.score import WEIGHTS, assess


def evenly(value):
    return assess(dict.fromkeys(WEIGHTS, value))


def conversation(steps=12):
    messages = [{"role": "user", "content": "Find out why the nightly import fails."}]
    for step in range(steps):
        output = "\n".join(f"row {step}-{row} was read and checked" for row in range(60))
        messages += [
            {"role": "assistant", "content": f"I am reading part {step} of the log."},
            {"role": "tool", "content": output},
        ]
    return [*messages, {"role": "assistant", "content": "The cause is a missing column."}]


@pytest.mark.parametrize(
    ("factor", "weight"),
    [("continuity", 0.35), ("retrieval", 0.25), ("preservation", 0.25), ("compression", 0.15)],
)
def test_each_factor_has_its_weight_and_is_clamped(factor, weight):
    nothing = dict.fromkeys(WEIGHTS, 0)
    assert assess(nothing | {factor: 1}).value == weight
    assert assess(nothing | {factor: 7}).value == weight
    assert assess({factor: -3}).value == pytest.approx(1 - weight)


@pytest.mark.parametrize(
    ("value", "status", "action"),
    [
        (0, "DEGRADED", "REBUILD_CONTEXT"),
        (0.299999, "DEGRADED", "REBUILD_CONTEXT"),
        (0.3, "PARTIAL", "VERIFY_CRITICAL"),
        (0.499999, "PARTIAL", "VERIFY_CRITICAL"),
        (0.5, "ACCEPTABLE", "PROCEED_CAREFUL"),
        (0.699999, "ACCEPTABLE", "PROCEED_CAREFUL"),
        (0.7, "GOOD", "PROCEED"),
        (1, "GOOD", "PROCEED"),
    ],
)
def test_the_bands_at_their_edges(value, status, action):
    score = evenly(value)
    assert (score.value, score.status, score.action) == (value, status, action)


def test_a_score_just_under_an_edge_does_not_read_as_the_edge():
    assert evenly(0.699).message.startswith("M(x) = 0.69: ACCEPTABLE")


def test_the_message_names_weak_factors_in_any_band_and_those_with_nothing_to_measure():
    score = assess({"continuity": 0.5, "compression": 0.49})
    assert score.status == "GOOD"
    assert "Low: compression 0.49. Nothing to measure: retrieval, preservation." in score.message


def test_with_nothing_to_do_the_score_is_one(book):
    score = book.sessions.score()
    assert (score.value, set(score.factors.values())) == (1, {None})


def test_continuity_is_nothing_until_saved_state_is_resumed(book):
    book.sessions.checkpoint("Port the parser", next=["Port the lexer"])
    assert book.sessions.score().value == 0.65
    assert book.sessions.resume().score == book.sessions.score().value == 1


def test_continuity_is_the_share_that_fitted(book):
    book.sessions.checkpoint("Port the parser", done=[f"Ported rule {n} of the grammar" for n in range(99)])
    resumed = book.sessions.resume(budget=300)
    assert book.sessions.score().factors["continuity"] == (1 + resumed.text.count("Ported rule")) / 100 < 0.5


def test_retrieval_is_the_share_of_this_sessions_searches_that_helped(book, clock):
    memory = book.remember("The parser is generated from grammar files").memory
    book.remember("Lunch is at noon")
    book.recall("an earlier search")
    clock.advance(minutes=1)
    handle = book.sessions.start().session
    for query in ("lunch", "noon", "weather", "parser grammar"):
        book.recall(query, limit=1)
    book.mark_relevant([memory.id])
    assert book.sessions.score(handle).factors["retrieval"] == 0.25


def test_compression_feeds_the_score(book):
    result = book.sessions.compress(conversation(), target_reduction=100_000)
    factors = book.sessions.score().factors
    assert factors["compression"] == (result.original_tokens - result.compressed_tokens) / 100_000 > 0
    assert factors["preservation"] == 1
    assert all(book.sessions.fetch(each) for each in result.persisted_items)


def test_a_window_saves_a_checkpoint_from_the_yellow_zone_on(book):
    green = book.sessions.compress(conversation(), window=1_000_000)
    assert (green.zone, book.sessions.list()) == ("green", [])
    yellow = book.sessions.compress(conversation(), window=int(green.original_tokens / 0.75))
    assert yellow.zone == "yellow"
    text = book.sessions.resume().text
    assert "Task: Find out why the nightly import fails." in text
    assert "missing column" in text


def test_an_unknown_session_has_no_score(book):
    with pytest.raises(NotFound, match="session list"):
        book.sessions.score("nobody")
