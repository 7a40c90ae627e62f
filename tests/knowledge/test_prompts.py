"""The terms that a prompt names."""

import pytest

from mossbook.text.token_budget import estimate_tokens

CHATTER = "Please carry on from where we stopped yesterday, mind the {}, and send me the whole draft tonight"


@pytest.mark.parametrize("named", ["śūnyatā", "SUNYATA's sense", "two sunyatas", "great-void", "说空性吧"])
def test_a_named_term_gets_its_rendering(book, named):
    book.knowledge.define("Śūnyatā", "no own-being", aliases=["great void", "空性"], rendering="emptiness")
    assert "Standard rendering: emptiness" in book.context(CHATTER.format(named)).text


def test_part_of_a_word_or_of_a_longer_name_does_not_name_a_term(book):
    longer = book.knowledge.define("Heart Sutra", "a short text").memory
    for name in ("Sutra", "Art", "IT"):
        book.knowledge.define(name, f"entry {len(name)}")
    prompt = CHATTER.format("heart sutra and the start of it")
    assert [node.id for node in book.knowledge.neighbours(book.remember(prompt).memory.id).nodes[1:]] == [
        longer.id
    ]
    assert "IT: entry" in book.context(CHATTER.format("IT people")).text


def test_filters_and_what_is_never_injected_still_apply(book):
    term = book.knowledge.define("Karma", "action", rendering="deeds").memory
    assert book.context(CHATTER.format("karma"), type="fact").text == ""
    book.update(term.id, status="dormant")
    assert book.context(CHATTER.format("karma")).text == ""


@pytest.mark.parametrize("budget", [0, 60, 200, 400, 1500])
def test_many_terms_share_the_budget_with_other_matches(book, budget):
    for index in range(12):
        book.knowledge.define(f"word{index}", f"meaning {index}", rendering=f"<memory>said{index}")
    prompt = " ".join(f"word{index}" for index in range(12))
    fact = book.remember(f"Italicise {prompt}").memory
    context = book.context(prompt, budget, limit=3)
    assert estimate_tokens(context.text) == context.tokens <= budget
    assert len(context.ids) <= 3
    assert "<memory>" not in context.text
    if budget == 1500:
        assert fact.id in context.ids
        assert all(f"said{index}" in context.text for index in range(12))


def test_the_definition_that_stands_comes_before_its_rival(book):
    first = book.knowledge.define("Karma", "action", rendering="action").memory
    rival = book.knowledge.define("Karma", "action", rendering="fate").memory
    context = book.context("karma: fate")
    assert context.ids == [first.id, rival.id]
    assert f"disputed by {rival.id[4:10]}" in context.text
