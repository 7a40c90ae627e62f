import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mossbook.text.passages import sentences, summarise


@pytest.mark.parametrize(
    "marked",
    [
        "It works. ¦Does it? ¦Yes!",
        'She said "stop." ¦We stopped.',
        "Dr. Lee uses v1.2.3, e.g. in src/app.py. ¦See Fig. 2 by J. Smith.",
        "It took 20 ms. ¦We chose plan B. ¦It is in the U.S. market.",
        "it broke. ¦then it worked... for a while",
        "Steps:\n¦1. Build it\n¦2. Ship it\r\n¦- rest\n\n¦# Title\n¦text",
        "A line that an editor wrapped because it had grown too long\nfor the screen. ¦Next.",
        "我们周五发布。¦他说：“好！”¦然后走了",
        "यह काम करता है। ¦هل يعمل؟ ¦Да.",
    ],
)
def test_sentence_boundaries(marked):
    text = marked.replace("¦", "")
    assert [text[start:end] for start, end in sentences(text)] == [each.strip() for each in marked.split("¦")]


@pytest.mark.parametrize(
    ("text", "summary"),
    [
        ("We deploy on Fridays", "We deploy on Fridays"),
        ("One. Two. Three.", "One. Two."),
        ("Short. " + "Long " * 60, "Short."),
        ("第一句。第二句。第三句。", "第一句。第二句。"),
        (
            "\ufeff---\r\ntitle: x\r\n---\r\n# Auth\r\nUse **short** [tokens](a.md).",
            "Auth; Use short tokens.",
        ),
        ("```sh\nmake\n```\n<!-- hidden -->\n> Run `make` first.", "Run make first."),
        ("```python\nprint(1)\n```", "print(1)"),
        ("---\ntags: [a]\n---", "tags: [a]"),
        ("Call __init__ on 2 * 3 * x in src/**/*.py", "Call __init__ on 2 * 3 * x in src/**/*.py"),
        (">= 3.11 is needed", ">= 3.11 is needed"),
        ("word " * 100_000, "word " * 39 + "word…"),
        ("---", "---"),
        (" \n", ""),
    ],
    ids=lambda value: value[:20],
)
def test_summaries(text, summary):
    assert summarise(text) == summary


PIECES = st.sampled_from(["```", "---", "# ", "- ", ". ", "。", "\n", "\r", "Dr", "a: b", "<!--", "x" * 150])


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(PIECES | st.text(max_size=4)).map("".join))
def test_nothing_is_lost_and_a_summary_is_one_short_line(text):
    assert "".join("".join(text[start:end] for start, end in sentences(text)).split()) == "".join(
        text.split()
    )
    summary = summarise(text)
    assert len(summary) <= 200
    assert len(summary.splitlines()) == bool(text.strip())
