import io
import json

import pytest

from mossbook import InvalidInput
from tests.support import contents


def exported(book, **options):
    file = io.StringIO()
    book.export_to(file, **options)
    return file.getvalue()


def imported(book, text, encoding="utf-8"):
    return book.import_from(io.BytesIO(text.encode(encoding)))


@pytest.fixture
def source(open_book, clock, tmp_path):
    """A store with every kind of change in it."""
    book = open_book(tmp_path / "source.db", "project")
    old = book.remember(
        "We deploy on Fridays \u2028 周五", tags=["deploy"], occurred_at="2020-01-02", extra={"n": 1}
    ).memory
    clock.advance(days=1)
    new = book.remember("We deploy on Tuesdays", supersedes=[old.id], source_key="k").memory
    book.update(new.id, importance="high", reason="it matters")
    book.undo(book.audit()[0].id)
    book.remember("I prefer tabs", space="global")
    book.remember("A passing thought", type="trace")
    book.remember("Elsewhere", space="side")
    book.merge_spaces("side", "project")
    book.rename_space("project", "main")
    book.purge(book.remember("Regretted").memory.id)
    clock.advance(days=1)
    book.recall("when do we deploy")
    book.mark_relevant([new.id])
    return book


def test_an_empty_store_becomes_an_exact_copy(source, open_book, clock):
    text, first_day = exported(source), source.audit()[-1].at
    clock.advance(days=30)
    copy = open_book(space="main")
    report = imported(copy, text)
    assert (report.added, report.updated, report.skipped, report.problems) == (5, 3, {}, [])
    assert exported(copy) == text
    assert copy.audit() == source.audit()
    assert [copy.history(hit.memory.id) for hit in source.recall("", status="all")] == [
        source.history(hit.memory.id) for hit in source.recall("", status="all")
    ]
    assert "Fridays" in contents(copy.recall("deploy", as_of=first_day))[0]
    assert all(finding.ok for finding in copy.doctor())


def test_importing_twice_adds_nothing(source, book):
    imported(book, exported(source))
    before = exported(book)
    report = imported(book, exported(source))
    assert (report.added, report.updated, exported(book)) == (0, 0, before)


def test_an_import_into_a_used_store_joins_its_spaces_and_can_be_undone(source, open_book):
    book = open_book(space="main")
    book.remember_many([{"content": "Mine"}, {"content": "Also mine", "space": "global"}])
    report = imported(book, exported(source))
    assert ([each.name for each in book.spaces()], book.count()) == (["global", "main"], 6)
    book.undo(report.group)
    assert sorted(contents(book.recall("", type="fact"))) == ["Also mine", "Mine"]


def test_one_space_can_be_exported_alone(source, open_book):
    book = open_book(space="main")
    imported(book, exported(source, only="global"))
    assert contents(book.recall("", space="*")) == ["I prefer tabs"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_is_read_however_it_was_saved(source, book, encoding):
    text = exported(source)
    assert imported(book, "\r\n" + text.replace("\n", "\r\n\r\n"), encoding).problems == []
    assert exported(book) == text


def test_an_export_whose_numbers_were_quoted_is_whole(open_book, book, tmp_path):
    source = open_book(tmp_path / "source.db")
    source.remember("A note", importance=0.8)
    quoted = [json.loads(each, parse_int=str, parse_float=str) for each in exported(source).splitlines()]
    report = imported(book, "\n".join(map(json.dumps, quoted)))
    assert (report.added, report.problems) == (1, [])


def test_a_cut_export_is_reported_and_the_whole_one_completes_it(open_book, book, tmp_path):
    source = open_book(tmp_path / "source.db")
    source.remember_many({"content": f"Note {n}"} for n in range(4))
    text = exported(source)
    report = imported(book, text[: text.index("Note 2")])
    assert (report.added, "line 6" in report.problems[0], "cut short" in report.problems[1]) == (
        2,
        True,
        True,
    )
    assert (imported(book, text).added, book.count()) == (2, 4)
    assert all(finding.ok for finding in book.doctor())


@pytest.mark.parametrize("junk", [None, 7, "x\0", [[]], {"a": 1}])
def test_a_wrong_value_anywhere_is_a_reported_problem_and_never_a_crash(source, open_book, tmp_path, junk):
    header, *lines, end = map(json.loads, exported(source).splitlines())
    spoiled = [{**line, name: junk} for line in lines for name in line]
    spoiled += [
        {**line, "memory": {**line["memory"], name: junk}}
        for line in lines
        if "memory" in line
        for name in line["memory"]
    ]
    spoiled += [
        {**line, "lineage": {**line["lineage"], name: junk}}
        for line in lines
        if "lineage" in line
        for name in ("id", "at", "parents", "sets", "merged", "unknown")
    ]
    book = open_book(settings={"model": "none"})
    assert imported(book, "\n".join(map(json.dumps, [header, *spoiled, end]))).problems
    assert all(finding.ok for finding in book.doctor())


def test_an_export_from_a_newer_version_is_refused(book):
    with pytest.raises(InvalidInput, match="newer Mossbook"):
        imported(book, '{"kind": "mossbook", "format": 99}\n')


def test_an_export_is_read_after_a_tool_has_indented_it(source, book):
    text = exported(source)
    indented = "\n".join(json.dumps(json.loads(line), indent=2) for line in text.splitlines())
    assert (imported(book, indented).problems, exported(book)) == ([], text)


def test_an_export_to_a_missing_folder_says_what_to_check(cli):
    assert "Check its folder" in cli("export", "--output", "absent/memory.jsonl", status=1).stderr
