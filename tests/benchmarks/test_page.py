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


def test_a_lost_marker_loses_no_text(tmp_path):
    page = tmp_path / "benchmarks.md"
    page.write_text("<!-- begin one -->\nProse\n")
    with pytest.raises(BenchmarkError, match="markers"):
        put(tmp_path, "one", "fresh")
    assert page.read_text() == "<!-- begin one -->\nProse\n"


@pytest.mark.parametrize(
    ("relation", "value", "expected"),
    [
        ("≥", 1, "yes"),
        ("≥", 0.9999, "**no**"),
        (">", 1, "**no**"),
        ("≤", 2, "**no**"),
        ("<", 0, "yes"),
        ("<", None, "not measured"),
    ],
)
def test_a_target_is_judged_on_the_unrounded_value(relation, value, expected):
    assert Target(relation, 1).cells(value) == [f"{relation} 1", expected]
