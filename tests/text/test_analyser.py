import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mossbook.text.analyser import LONGEST_KEYWORD, counted_keywords, identifiers, keywords


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Deploying", "deployed"),
        ("Müller", "MULLER"),
        ("Straße", "strasse"),
        ("Łódź", "lodz"),
        ("Søren’s", "soren"),
        ("l'équipe", "equipe"),
        ("ＡＰＩ", "api"),
        ("bought", "buying"),
        ("Αθήνα", "αθηνα"),
        ("كَتَبَ", "كتب"),
        ("서울", unicodedata.normalize("NFD", "서울")),
        ("ﾃﾞｰﾀ", "データ"),
    ],
)
def test_spellings_of_one_word_give_the_same_terms(one, other):
    assert keywords(one) == keywords(other) != []


@pytest.mark.parametrize("text", ["", "  \n", "?!* -- ()", "what is it that we'd do?", "🙂"])
def test_stop_words_and_punctuation_give_no_terms(text):
    assert keywords(text) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("DEC-0054", {"dec-0054", "dec", "0054"}),
        ("max_retry_count", {"max_retry_count", "max", "count"}),
        ("parseHTTPHeader", {*keywords("parsehttpheader"), "http", "header"}),
        ("src/store/rows.py:12", {"src/store/rows.py", "store/rows.py", "rows.py", "src", "row"}),
        (r"src\store\rows.py", {"src/store/rows.py"}),
        ("v1.2.3.", {"1.2.3"}),
        ("numpy-2.4.6", {"numpy-2.4.6", "2.4.6"}),
        ("C++ and C#", {"c++", "c#"}),
        ("用Python写代码", {"python", "代码", "写"}),
        ("กรุงเทพ", {"กร", "ทพ"}),
    ],
)
def test_a_compound_gives_its_whole_and_its_parts(text, expected):
    assert expected <= set(keywords(text))


def test_vowel_signs_do_not_split_a_word():
    assert keywords("हिन्दी भाषा।") == ["हिन्दी", "भाषा"]


@pytest.mark.parametrize("name", ["DEC-0054", "max_retries", "getUser", "a/b.py", "v1.2", "1.2.3", "3f9a2c1"])
def test_identifiers_are_told_from_the_words_around_them(name):
    assert identifiers(f"what about {name}, then?")[0] == keywords(name)[0]


def test_ordinary_compounds_are_not_identifiers():
    assert identifiers("A well-known 5-minute iPhone and/or GitHub trick, e.g. 2.5 times on the 3rd") == []


@given(st.text())
def test_any_text_gives_terms_without_white_space(text):
    found = keywords(text)
    assert all(term.split() == [term] and len(term) <= LONGEST_KEYWORD for term in found)


@given(st.text("ab Z9_./'’é中文かなไท한\n", max_size=60), st.sampled_from([1, 400]))
def test_counting_agrees_with_listing(text, times):
    listed = keywords(text * times)
    assert counted_keywords(text * times) == (Counter(listed), len(listed))
