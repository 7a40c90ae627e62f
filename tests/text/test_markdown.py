import cProfile
import pstats

import pytest

from mossbook.text import markdown
from mossbook.text.markdown import MarkdownLink


def test_sections_follow_the_parser_not_the_look_of_a_line():
    text = (
        "Intro\n\n# The *API* {#api}\n\n~~~\n# code\n~~~\n> # quoted\n\n### Deep\n\nSetext\n------\nEnd\n\n"
    )
    assert [
        (each.headings, each.first_line, each.last_line, each.text) for each in markdown.sections(text)
    ] == [
        ((), 1, 1, "Intro"),
        (("The API",), 3, 8, "~~~\n# code\n~~~\n> # quoted"),
        (("The API", "Deep"), 10, 10, ""),
        (("The API", "Setext"), 12, 14, "End"),
    ]


def test_links_are_read_outside_code_with_their_lines():
    text = "[[Note#Part|label]] `[[no]]` \\[[no]]\n![i](a%20b.png) [r]\n\n    [[no]]\n\n[r]: x.md#y"
    assert markdown.links(text) == [
        MarkdownLink("Note", "Part", wiki=True),
        MarkdownLink("a b.png", embed=True, line=2),
        MarkdownLink("x.md", "y", line=2),
    ]


def test_hashtags_are_not_numbers_colours_or_code():
    (section,) = markdown.sections("#api and #team/web, not #12, #ff00aa, a#b, `#code` or \\#escaped")
    assert section.hashtags == ["api", "team/web"]


def calls_to_read(text):
    with cProfile.Profile() as profile:
        markdown.sections(text)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("unit", ["![", "![a", "[\n", "![\\]", "> # a\nb\n", "> > # a\n> b\n"])
def test_no_markup_costs_much_more_to_read_than_a_plain_list(unit):
    ordinary = calls_to_read("- a\n" * 2_500)
    assert calls_to_read(unit * (10_000 // len(unit))) < 1.5 * ordinary


def test_a_thicket_of_brackets_hides_only_the_links_of_its_own_paragraph():
    (section,) = markdown.sections("[a](a.md) " + "![" * 500 + " #tag\n\n[0, 1) [![b](b.png)](c.md)")
    assert ([each.target for each in section.links], section.hashtags) == (["c.md", "b.png"], ["tag"])


def test_unmarked_lines_continue_a_quotation():
    (section,) = markdown.sections("> See [the\nnotes](a.md)\n===\n")
    assert (section.headings, section.links) == ((), [MarkdownLink("a.md")])
