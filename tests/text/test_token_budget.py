import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mossbook.text.token_budget import estimate_tokens, fit_tokens

# Each count is that of SmolLM2's tokenizer.
COUNTED = [
    ("We deploy on Tuesdays, after the release manager has signed off the changelog.", 19),
    ("The cat sat on the mat and the dog ran to the red car. " * 9, 136),
    ("def total(rows):\n    return sum(row.price * row.count for row in rows if row.paid)\n", 26),
    ('{"id": 4812, "tags": ["deploy", "ci"], "done": false}', 23),
    ("9fceb02d0ae598e95dc970b74767f19372d61af8", 36),
    ("我们每周二发布新版本，发布前需要通过全部测试。", 42),
    ("Мы выпускаем новую версию по вторникам.", 28),
    ("🎉🚀👍🏽🔥", 15),
    ("\n" * 300, 75),
]
TEXT = st.text("aeitkA0 \n.=(é我\ud800", max_size=60) | st.text()


@pytest.mark.parametrize(("text", "count"), COUNTED, ids=range(len(COUNTED)))
def test_estimates_err_high_but_not_wastefully(text, count):
    assert count <= estimate_tokens(text) <= 1.6 * count


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(TEXT, TEXT)
def test_estimates_add_up(first, second):
    whole = estimate_tokens(first + second)
    assert estimate_tokens(first) <= whole <= estimate_tokens(first) + estimate_tokens(second)


def test_a_rule_is_cheap():
    assert estimate_tokens("-" * 80) < 20


def test_a_cut_keeps_every_whole_word_that_fits():
    text = "remember everything important about yesterday's deployment"
    kept = "remember everything important…"
    assert fit_tokens(text, estimate_tokens(kept)) == kept
    assert fit_tokens(text, estimate_tokens(text)) == text


def test_text_without_spaces_is_cut_anywhere():
    assert fit_tokens("我" * 100, estimate_tokens("我" * 10 + "…")) == "我" * 10 + "…"


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(TEXT, st.integers(0, 40))
def test_what_is_kept_is_a_start_within_the_budget(text, budget):
    kept = fit_tokens(text, budget)
    assert estimate_tokens(kept) <= budget
    if estimate_tokens(text) <= budget:
        assert kept == text
    else:
        assert not kept or (kept.endswith("…") and text.startswith(kept[:-1]))
