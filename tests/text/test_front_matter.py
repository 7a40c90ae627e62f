import pytest
from hypothesis import given
from hypothesis import strategies as st

from mossbook.text import front_matter

BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join(['*' + last] * 8)}]\n"
    for last, name in zip("abcdefgh", "bcdefghi", strict=True)
)


def test_scalars_stay_as_they_were_written():
    text = "\ufeff---\r\nv: 1.10\r\nok: no\r\nday: 2024-02-30\r\nnone:\r\nt: {{date}}\r\n---\r\nBody\r\n"
    data = {"v": "1.10", "ok": "no", "day": "2024-02-30", "none": None, "t": "{{date}}"}
    assert front_matter.split(text) == (data, "Body\n", 8, None)


def test_prose_between_rules_is_no_front_matter():
    assert front_matter.split(text := "---\nJust prose.\n---\nMore") == ({}, text, 1, None)


def test_what_can_be_read_of_broken_yaml_is_kept():
    data, body, _, problem = front_matter.split("---\ntitle: a: b\ntags:\n - x\n---\nBody")
    assert (data, body, "line 2" in problem) == ({"title": "a: b", "tags": ["x"]}, "Body", True)


@pytest.mark.parametrize(
    "source",
    [BOMB, "a: &a [*a]\n", "a: " + "[" * 40_000 + "\n", "a: b\n" * 20_000, 'a: "\\UFFFFFFFF"\n', "a: \x01\n"],
    ids=["aliases", "cycle", "nesting", "size", "escape", "control"],
)
def test_hostile_yaml_is_a_problem_and_the_body_survives(source):
    _, body, _, problem = front_matter.split(f"---\n{source}---\nBody")
    assert body == "Body" and problem


@given(
    st.lists(
        st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=12), max_size=4
    )
)
def test_rendered_text_is_read_back(texts):
    data = {"tags": texts, "title": "".join(texts)}
    assert front_matter.split(front_matter.render(data)).data == data
