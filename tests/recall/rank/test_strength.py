"""Which matches are good enough to be injected unasked."""

import pytest

PROJECT = [
    "We deploy on Fridays",
    "All timestamps are stored in UTC",
    "Use pnpm, not npm or yarn",
    "Continue the import from the last good batch if it fails",
    "Backups are taken hourly and kept for 30 days",
]
OFF_TOPIC = [
    "what is the capital of Australia?",
    "write a haiku about autumn",
    "how do I boil an egg",
    "explain quantum entanglement",
    "今天天气怎么样",
]


def strong(book, query):
    return [hit.memory.content for hit in book.recall(query) if hit.strong]


def filler(count):
    return [f"Ticket {number} was closed by the triage rota" for number in range(count)]


@pytest.mark.parametrize("memories", [PROJECT[:1], PROJECT, PROJECT + filler(300)], ids=len)
def test_a_paraphrase_is_strong_and_another_subject_is_not(real_book, memories):
    real_book.remember_many(memories)
    assert strong(real_book, "when do we ship?") == ["We deploy on Fridays"]
    assert [strong(real_book, prompt) for prompt in OFF_TOPIC] == [[]] * len(OFF_TOPIC)


@pytest.mark.parametrize("memories", [PROJECT[:1], PROJECT, PROJECT + filler(2000)], ids=len)
def test_with_keywords_only_one_stray_word_is_not_strong(keyword_book, memories):
    keyword_book.remember_many(memories)
    assert strong(keyword_book, "when do we deploy?") == ["We deploy on Fridays"]
    stray = keyword_book.recall("which museums in Lisbon open late for children on Fridays?")
    assert [hit.strong for hit in stray] == [False]


@pytest.mark.parametrize("prompt", ["continue", "thanks, looks good", "ok, try again"])
def test_pitfall_12_small_talk_is_never_strong(real_book, prompt):
    real_book.remember_many([*PROJECT, "Thanks, looks good. Try again and continue."])
    assert real_book.recall(prompt)
    assert real_book.context(prompt).text == ""


def test_a_better_match_does_not_weaken_a_good_one(real_book):
    real_book.remember_many(PROJECT)
    real_book.remember("We ship when the tests pass")
    assert set(strong(real_book, "when do we ship?")) == {
        "We ship when the tests pass",
        "We deploy on Fridays",
    }
