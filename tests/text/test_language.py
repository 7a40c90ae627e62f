import pytest

from mossbook.text.language import is_small_talk


@pytest.mark.parametrize(
    "text",
    [
        *("continue", "Thanks, looks good!", "ok go ahead", "yes please", "LGTM 👍", "👍", "", "try again"),
        *("That’s great, thank you so much", "good morning", "how are you?", "that didn't work", "do it"),
        *("好的，谢谢", "続けてください", "danke, weiter"),
    ],
)
def test_steering_and_courtesies_are_small_talk(text):
    assert is_small_talk(text)


@pytest.mark.parametrize(
    "text",
    [
        *("continue the migration", "thanks, now deploy", "when do we ship?", "DEC-0054", "Kafka"),
        *("where do I work?", "好的，部署吧", "yes " * 100 + "to Postgres", "what do I like?", "who am I?"),
    ],
)
def test_a_prompt_with_a_subject_is_not(text):
    assert not is_small_talk(text)
