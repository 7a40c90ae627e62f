from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mossbook import InvalidInput
from mossbook.knowledge import episodes

LOG = """\
# Decisions

[Date] [Chapter] [Decision] [Reasoning] [Result]
- [3 March 2025] [Chapter 2] [Use [square] brackets for glosses] [Clearer] [Liked]
[2025-03-01] [1] [Keep Śūnyatā] [No English word fits] #CRITICAL_DECISION
"""
LINES = [
    "[2025-03-01] [1] [Keep Śūnyatā] [No English word fits] [] #CRITICAL_DECISION",
    "[2025-03-03] [Chapter 2] [Use [square] brackets for glosses] [Clearer] [Liked]",
]


def said(decisions):
    return [each.decision for each in decisions]


def test_a_result_comes_later_and_order_is_kept(book):
    first = book.knowledge.decide("Use footnotes", chapter=1, reasoning="Endnotes go unread")
    book.knowledge.decide("Number the verses", chapter="Chapter 01")
    book.knowledge.decide("Set in Garamond", chapter=10, occurred_at="yesterday")
    done = book.knowledge.complete(first.memory.id, "Readers liked them")
    assert done.line == "[2025-03-12] [1] [Use footnotes] [Endnotes go unread] [Readers liked them]"
    assert said(book.knowledge.decisions()) == ["Set in Garamond", "Use footnotes", "Number the verses"]
    assert said(book.knowledge.decisions(chapter="ch. 1")) == ["Use footnotes", "Number the verses"]
    assert said(book.knowledge.decisions(limit=1)) == ["Number the verses"]
    with pytest.raises(InvalidInput, match="is a fact"):
        book.knowledge.complete(book.remember("A fact").memory.id, "Fine")


@pytest.mark.parametrize(
    "fields",
    [
        {"content": "Use footnotes", "extra": {"chapter": 3}},
        {"content": "Use footnotes", "tags": ["Chapter-3"]},
        {"content": "Chapter 3: use footnotes"},
        {"content": "[2025-01-02] [3] [Use footnotes] [They get read] []"},
    ],
)
def test_a_plain_memory_of_the_type_is_a_decision(book, fields):
    book.remember(type="decision", **fields)
    (decision,) = book.knowledge.decisions("footnotes", chapter=3)
    assert decision.decision.lower().endswith("use footnotes")


def test_a_theme_is_found_in_the_reasoning_and_under_a_terms_other_names(keyword_book):
    knowledge = keyword_book.knowledge
    knowledge.define("Sunyata", "no own-being", aliases=["voidness"])
    knowledge.decide("Italicise it", reasoning="Sunyata is a foreign word")
    knowledge.decide("Never write voidness")
    knowledge.decide("Number the verses")
    found = knowledge.decisions("śūnyatā")
    assert said(found) == ["Italicise it", "Never write voidness"]
    assert "keywords only" in found.notices[0]


def test_what_was_withdrawn_leaves_the_log_and_what_was_replaced_is_marked(book):
    book.archive(book.knowledge.decide("Use endnotes").memory.id, "a mistake")
    old = book.knowledge.decide("Use margin notes").memory.id
    book.knowledge.decide("Use footnotes", supersedes=[old])
    found = book.knowledge.decisions()
    assert said(found) == ["Use margin notes", "Use footnotes"]
    assert [each.line.endswith("#replaced") for each in found] == [True, False]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_log_is_read_however_it_was_saved(book, encoding, ending):
    assert book.knowledge.read_log(BytesIO(LOG.replace("\n", ending).encode(encoding))).added == 2
    assert [each.line for each in book.knowledge.decisions()] == LINES


def test_reading_a_log_again_adds_only_results(book, tmp_path):
    book.knowledge.read_log(BytesIO(LOG.encode()))
    (tmp_path / "log.md").write_text("\n".join(LINES).replace("[]", "[It held]"), encoding="utf-8")
    report = book.knowledge.read_log(tmp_path / "log.md")
    assert (report.added, report.completed, report.unchanged) == (0, 1, 1)
    assert book.knowledge.decisions()[0].result == "It held"
    assert book.knowledge.read_log(tmp_path / "log.md").change is None


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("We use footnotes", "0 fields"),
        ("[2025-03-01] [1] [Use footnotes]", "3 fields"),
        ("[2025-03-01] [1] [a] [b] [c] [d]", "6 fields"),
        ("[2025-03-01] [1] [Use [footnotes] [b] [c]", "column 18 is never closed"),
        ("[2025-03-01] [1] [a]] [b] [c]", "closes nothing"),
        ("[2025-03-01] [1] [a] because [b] [c]", "'because' stands outside"),
        ("[2025-03-01] [1] [] [b] [c]", "decision is empty"),
        ("[01/02/2025] [1] [a] [b] [c]", "01/02/2025"),
        ("[soon] [1] [a] [b] [c]", "soon"),
    ],
)
def test_a_malformed_line_is_named_and_nothing_is_stored(book, line, cause):
    with pytest.raises(InvalidInput, match=f"line 6: .*{cause}"):
        book.knowledge.read_log(BytesIO(f"{LOG}{line}".encode()))
    assert book.count() == 0


@given(st.lists(st.text("[]\\ a#\n", max_size=8), min_size=4, max_size=4))
def test_any_text_survives_a_log_line(parts):
    parts[1] += "x"
    read = episodes.parse(episodes.written(["2025-03-01", *parts]))
    assert list(read[1:5]) == [" ".join(each.split()) for each in parts]


def test_a_log_may_be_laid_out_as_markdown(book, tmp_path):
    file = tmp_path / "log.md"
    file.write_text("# Log\n```text\n[2025-03-01] [1] [One] [Why]\n```\n---\n- [2025-03-02] [2] [Two] []\n")
    book.knowledge.read_log(file)
    assert [each.decision for each in book.knowledge.decisions()] == ["One", "Two"]
