"""Adding a memory, and reading one."""

import re
from html import unescape

from hypothesis import given
from hypothesis import strategies as st

from mossbook.web.pages.prose import verbatim
from tests.support import ids_in

PLAIN = (
    "Edit src/__init__.py, then rm -rf build/*/out/* and **/dist/**; 2*3*4 is 24",
    "C:\\new\\_x &amp; ~~y~~ <b>z</b> [a](https://example.org/a_b) `c` **d**",
    "# no heading\n7. seven\n7. again\n> a | b -- c **/*.py\n    indented\n---\n```\nx\n```",
)


def test_an_empty_store_invites_a_memory_and_takes_it(person, book):
    assert "Add the first memory" in person.open("/").text
    form = person.open("/memories/new")
    refused = form.press("Save", content="We ship on Fridays.", expires="whenever")
    assert (refused.status, "We ship on Fridays." in refused.text, book.count()) == (400, True, 0)
    saved = refused.press("Save", expires="", tags="deploy, release\r\nops", paths="a.py, src/*.{c,h}")
    (memory,) = (hit.memory for hit in book.recall())
    assert (memory.tags, memory.paths) == (["deploy", "release", "ops"], ["a.py", "src/*.{c,h}"])
    assert (memory.origin, memory.type, saved.url.path) == ("person", "fact", f"/memory/{memory.id}")
    saved.press("Undo")
    assert book.count() == 0
    assert form.press("Save", content=" ").status == 400
    said = [form.press("Save", content="I like tea.", space="global").text for _ in range(2)]
    assert ("remembered already" in said[1], book.count(space="global")) == (True, 1)


def test_commas_part_new_tags_but_not_one_that_has_them(person, book):
    stored = book.remember("Tagged.", tags=["Smith, J."])
    memory = stored.memory
    assert "is one tag" in stored.notices[0]
    person.open(f"/memory/{memory.id}/edit").press("Save", tags="Smith, J.\r\ndeploy,release")
    assert book.get(memory.id).tags == ["Smith, J.", "deploy", "release"]


def test_every_character_is_on_the_page_and_in_the_hit(person, book):
    for text in PLAIN:
        memory = book.remember(text).memory
        article = re.search("<article.*</article>", person.open(f"/memory/{memory.id}").html, re.DOTALL)[0]
        assert unescape(re.sub("<[^>]*>", "", article)) == text
        assert " ".join(text.split()) in person.open("/", type="fact").text
    assert len(ids_in(person.open("/", type="fact").html)) == len(PLAIN)


@given(st.lists(st.sampled_from([*"a *_`\n<&\\.", "**", "```", "https://x.example/", "mem_" + "a" * 12])))
def test_no_text_loses_a_character(pieces):
    assert unescape(re.sub("<[^>]*>", "", verbatim("".join(pieces)))) == "".join(pieces)
