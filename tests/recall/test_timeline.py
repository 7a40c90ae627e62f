import pytest


@pytest.mark.parametrize(
    "question",
    [
        "what did we fix yesterday?",
        "whatd we do yesterday",
        "What’d we build yesterday?",
        "which bugs did we fix yesterday",
        "what happened yesterday?",
    ],
)
def test_a_question_about_past_work_gets_that_days_logs(book, question):
    book.remember("Moved the queue to Redis", type="log", occurred_at="yesterday")
    book.remember("Set up the project", type="log", occurred_at="9 days ago")
    text = book.context(question).text
    assert "timeline" in text and "Moved the queue" in text and "Set up" not in text


def test_what_happened_finds_other_memories_when_the_day_has_no_log(book):
    book.remember("The office flooded", occurred_at="yesterday")
    book.remember("Set up the project", type="log", occurred_at="9 days ago")
    assert "flooded" in book.context("what happened yesterday?").text
    assert "timeline" not in book.context("what happened?").text
