import random
import string
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from mossbook import Link
from mossbook.core.memory import changed
from mossbook.journal.write import draft
from mossbook.recall.index import UNINDEXED, index_entry
from mossbook.text import analyser

NOW = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("letters", "word"),
    [
        ("".join(map(chr, range(0x4E00, 0x4F00))), "鸚鵡"),
        ("".join(map(chr, range(0x3041, 0x3097))), "カモノハシ"),
        ("".join(map(chr, range(0xAC00, 0xAD00))), "토끼"),
        ("".join(map(chr, range(0x0E01, 0x0E2F))), "ม้าน้ำ" * 30),
    ],
    ids=["Chinese", "Japanese", "Korean", "Thai"],
)
def test_a_long_text_without_spaces_has_few_keywords_and_is_found_by_its_end(
    keyword_book, monkeypatch, letters, word
):
    monkeypatch.setattr(analyser, "MOST_DERIVED", 500)
    text = "".join(random.Random(0).choices(letters, k=60_000))
    _, long = keyword_book.remember_many([text[:100], text + word])

    entry = index_entry(long)

    assert len(entry.keywords) // 8 < 500 + len(letters) + 400  # and those of its summary
    assert entry.length >= 2 * len(text)
    assert keyword_book.recall(word[:6])[0].memory.id == long.id


def test_past_the_limit_a_run_of_compounds_keeps_its_words_and_not_their_parts(monkeypatch):
    monkeypatch.setattr(analyser, "MOST_DERIVED", 100)
    noise = "".join(random.Random(0).choices(string.ascii_letters + "+", k=20_000))

    counts, _ = analyser.counted_keywords(f"firstName+{noise}+src/lastQuokka.py")

    assert len(counts) < len(set(analyser.keywords(noise))) / 4
    assert {"first", "firstnam", "src/lastquokka.py", "lastquokka"} <= counts.keys()


def test_the_fields_for_which_an_entry_is_kept_do_not_bear_on_it():
    memory = draft({"content": "Otter: an animal, see [[Stoat]]", "type": "term"}, "person", NOW).memory
    texts = dict.fromkeys(("status", "superseded_by", "source_key", "space"), "heron")
    others = {"related": [Link("heron", "heron")], "importance": 0.1, "confidence": 0.1, "expires": NOW}
    assert {*texts, *others} == UNINDEXED

    other = changed(memory, **texts, **others)

    assert other == replace(memory, **texts, **others) and type(other) is type(memory)
    one, two = map(index_entry, (memory, other))
    assert (one.keywords, one.length, one.traits) == (two.keywords, two.length, two.traits)
