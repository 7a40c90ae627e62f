import json

import pytest

from mossbook import Mossbook
from mossbook.text.secrets import without_private
from tests.exchange.samples import SAMPLES, claude_line, codex_line, lines, memories, texts, write

WORDS = {  # one in each sample's text
    "chatgpt": "ferns grow",
    "claude-ai": "a plant",
    "claude-code": "Rename",
    "codex": "a test",
    "mcp-memory": "Runs in",
    "gemini": "cache",
    "cursor": "lazily",
    "specstory": "cached",
    "aider": "politely",
    "letta": "billing",
    "cursor-rules": "camelCase",
    "mem0": "Prefers",
    "basic-memory": "slowly",
    "claude-memory": "real",
    "markdown": "British",
    "csv": "closes",
    "jsonl": "closes",
}


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a<PRIVATE>x\r\ny</Private >b<private>z</private>c", "abc"),
        ("a<private>x<private>y</private>z</private>b", "ab"),
        ("a <private why='b'>x<private>y</private>z", "a"),
        ("x</private> a", "a"),
        ("a<private>x</private>b</private>c", "abc"),
        *((each, each) for each in (" <private key> ", "<private-key>a</private-key>", "private <b>")),
    ],
)
def test_what_is_left_out(text, kept):
    assert without_private(text) == kept


@pytest.mark.parametrize("name", SAMPLES)
def test_no_importer_keeps_private_text(keyword_book, tmp_path, name):
    file, text, expected = SAMPLES[name]
    marked = text.replace(WORDS[name], f"{WORDS[name]}<Private>quokka</Private>")
    assert marked != text
    path = write(tmp_path / "in" / file, marked)
    keyword_book.import_from(path)
    assert texts(keyword_book) == expected
    assert keyword_book.import_from(path).added == 0


def test_a_private_part_may_span_the_sections_of_a_note(keyword_book, tmp_path):
    note = "- One\n<private>\n- quokka\n# quokka\nquokka\n# More\n</private>\n- Two\n"
    report = keyword_book.import_from(write(tmp_path / "CLAUDE.md", note))
    assert texts(keyword_book) == ["One", "Two"] and "<private>" in report.notices[0]


def test_every_field_of_a_row_is_cleaned(keyword_book, tmp_path):
    hidden = "<private>quokka, quokka, quokka</private>"
    rows = [
        {"text": "Kept", "tags": f"a,{hidden}", "summary": hidden, "more": {"b": [hidden]}},
        {"text": hidden},
    ]
    report = keyword_book.import_from(write(tmp_path / "rows.jsonl", lines(*rows)))
    assert (report.added, report.problems) == (1, [])
    assert "quokka" not in json.dumps([each.to_dict() for each in memories(keyword_book)])


def test_a_private_part_may_span_blocks_or_be_a_whole_prompt(keyword_book, tmp_path):
    blocks = [{"type": "input_text", "text": each} for each in ("<private>", "quokka", "</private>", "Ask")]
    codex = lines(codex_line("response_item", 0, type="message", role="user", content=blocks))
    said = [("user", "First"), ("assistant", "One"), ("user", "<private>quokka"), ("assistant", "Two")]
    claude = lines(*(claude_line(role, text, second) for second, (role, text) in enumerate(said)))
    for name, text in (("a.jsonl", codex), ("b.jsonl", claude)):
        keyword_book.import_from(write(tmp_path / name, text))
    assert texts(keyword_book) == ["Ask", "First", "One", "Two"]


def test_our_own_export_comes_back_whole(keyword_book, tmp_path):
    text = "Wrap it in <private>these</private> tags"
    keyword_book.remember(text)
    with (tmp_path / "all.jsonl").open("w", encoding="utf-8") as file:
        keyword_book.export_to(file)
    with Mossbook(tmp_path / "other.db", settings={"model": "none"}) as other:
        other.import_from(tmp_path / "all.jsonl")
        assert texts(other) == [text]
