import re
from xml.etree import ElementTree

import pytest

from benchmarks import chart
from benchmarks.errors import BenchmarkError
from benchmarks.page import publish
from benchmarks.results import Result, Table, Target


def put(docs, name, word):
    result = Result([Table(word, ["a"], [["1"]])], panel=chart.bars(word, ["<x>"], {"Mossbook": [0.5]}))
    publish(docs, name, result, options="none", order=["one", "two"])


def test_a_run_replaces_only_its_own_section(tmp_path):
    page = tmp_path / "benchmarks.md"
    page.write_text("Before\n<!-- begin one -->\n<!-- end one -->\nAfter\n")
    put(tmp_path, "two", "kept")
    put(tmp_path, "one", "stale")
    put(tmp_path, "one", "fresh")
    text = page.read_text(encoding="utf-8")
    assert text.index("Before") < text.index("fresh") < text.index("After") < text.index("kept")
    assert "stale" not in text
    drawn = ElementTree.parse(tmp_path / "benchmarks.svg").iterfind(".//*[@class='title']")
    assert [each.text for each in drawn] == ["fresh", "kept"]


def test_the_page_says_which_run_wrote_each_section(tmp_path):
    for name, options in (("one", "early"), ("two", "early"), ("three", "early"), ("two", "late")):
        publish(tmp_path, name, Result([]), options=options, order=["one", "two", "three"])
    page = (tmp_path / "benchmarks.md").read_text(encoding="utf-8")
    assert re.findall(r"with (\w+) .*: (.*)\.", page) == [("early", "one, three"), ("late", "two")]


def test_a_lost_marker_loses_no_text(tmp_path):
    page = tmp_path / "benchmarks.md"
    page.write_text("<!-- begin one -->\nProse\n")
    with pytest.raises(BenchmarkError, match="markers"):
        put(tmp_path, "one", "fresh")
    assert page.read_text() == "<!-- begin one -->\nProse\n"


@pytest.mark.parametrize(
    ("relation", "value", "expected"),
    [
        ("≥", 1, "met"),
        ("≥", 0.9999, "**missed**"),
        (">", 1, "**missed**"),
        ("≤", 2, "**missed**"),
        ("<", 0, "met"),
        ("<", None, "not measured"),
    ],
)
def test_a_target_is_judged_on_the_unrounded_value(relation, value, expected):
    assert Target(relation, 1).cell(value) == f"{relation}1 {expected}"
