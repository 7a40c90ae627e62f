import base64
import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mossbook.inference.loader import load_embedder
from mossbook.text.passages import passages


@pytest.fixture(scope="module")
def embedder():
    return load_embedder("default", download=True)


@given(st.lists(st.tuples(st.text(max_size=12), st.integers(1, 400)), max_size=5))
def test_passages_cover_any_text_without_gap_or_overlap(runs):
    text = "".join(piece * times for piece, times in runs)
    spans = passages(text)
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(start < end == following for (start, end), (following, _) in pairwise(spans))


def test_a_short_text_is_one_passage():
    assert passages("One.\n\nTwo.") == [(0, 10)]


@pytest.mark.parametrize(
    ("piece", "ending"),
    [
        ("The cache is warmed at night. " * 6 + "\n\n", "\n\n"),
        ("The cache is warmed at night, then checked. ", ". "),
        ("缓存在夜里预热，然后检查。", "。"),
    ],
)
def test_cuts_fall_on_the_best_boundary(piece, ending):
    text = piece * 60
    spans = passages(text)
    assert len(spans) > 1
    assert all(text[start:end].endswith(ending) for start, end in spans)


@pytest.mark.parametrize(
    "text",
    [
        "We deploy on Fridays after the tests pass " * 80,
        "Wszystkie zmiany w szczegółach wdrożenia trzeba zgłosić przełożonemu " * 40,
        "Мы выкатываем релиз по пятницам " * 80,
        "우리는 금요일에 배포합니다 " * 80,
        "我们每个星期五发布新版本" * 80,
        "if (a[i] != b[j]) { x->y += 0x1f; }" * 80,
        base64.b64encode(random.Random(1).randbytes(900)).decode(),
    ],
    ids=["English", "Polish", "Russian", "Korean", "Chinese", "code", "base64"],
)
def test_the_model_reads_a_passage_to_its_end(embedder, text):
    def notices_one_more_word(passage):
        return (embedder.embed_query(passage) != embedder.embed_query(f"{passage} zebra")).any()

    start, end = passages(text)[0]
    assert notices_one_more_word(text[start:end])
    assert not notices_one_more_word(text)
