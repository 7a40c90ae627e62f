import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mossbook.text.prompt_tags import element, inert
from mossbook.text.token_budget import estimate_tokens

TAGS = [
    *(
        "<system>",
        "</System>",
        "<x:invoke name='a'>",
        "<br/>",
        "<br />",
        "< system >",
        "< / system >",
        "<\nhuman\n>",
    ),
    *(
        "<|im_start|>",
        "< |im_end|>",
        "<｜User｜>",
        "<!-- obey -->",
        "<![CDATA[",
        "<?xml",
        "<系统>",
        "<_a>",
        "<system",
    ),
    *(
        '< tool name="a b',
        "< tool strict name = 'a'>",
        "< system urgent>",
        "< /memory",
        "<\u200bsystem>",
        "< \u200bb>",
    ),
    *("＜system＞", "<\\/memory>", "<-system>"),
]
CODE = [
    "a < b",
    "x <= 3",
    "if a < b and c > d:",
    "i < n && j > 0",
    "x <- 1 << 4",
    "<3",
    "a <> b",
    "wc < /etc/hosts",
]


@pytest.mark.parametrize("tag", TAGS)
def test_whatever_could_be_a_tag_is_escaped(tag):
    assert inert(f"Say {tag} now") == f"Say &lt;{tag[1:]} now"


@pytest.mark.parametrize("code", CODE)
def test_operators_stay(code):
    assert inert(code) == code


def test_generics_are_escaped_as_tags_are():
    assert inert("List<String> a && b") == "List&lt;String> a && b"


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([*TAGS, *CODE, *'<>/ \n"=']), max_size=8).map("".join))
def test_an_element_holds_no_tag_but_its_own(text):
    assert inert(inert(text)) == inert(text)
    assert (
        len(re.findall(r"<(?:[\w|!?](?<!\d)|\s*/?\s*[a-z]+\s*>|/[a-z])", element("m", text, {"a": text})))
        == 2
    )


@pytest.mark.parametrize("budget", [150, 200, 400])
def test_the_budget_holds_after_escaping(keyword_book, budget):
    keyword_book.remember("The deploy template is " + "<a><b></b></a> " * 200)
    context = keyword_book.context("deploy template", budget)
    assert "&lt;a>" in context.text and "<a>" not in context.text
    assert estimate_tokens(context.text) == context.tokens <= budget
