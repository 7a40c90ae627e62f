from mossbook.text import markdown
from mossbook.text.markdown import Link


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
        Link("Note", "Part", wiki=True),
        Link("a b.png", embed=True, line=2),
        Link("x.md", "y", line=2),
    ]


def test_hashtags_are_not_numbers_colours_or_code():
    (section,) = markdown.sections("#api and #team/web, not #12, #ff00aa, a#b, `#code` or \\#escaped")
    assert section.hashtags == ["api", "team/web"]
