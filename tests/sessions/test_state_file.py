import codecs
import json
import os

import pytest


@pytest.fixture
def path(home):
    return home / "CURRENT_STATE.json"


def test_it_is_created_only_on_request_and_then_kept_current(book, path):
    book.sessions.checkpoint("Port the parser", next=["Lexer"])
    assert not path.exists()
    book.sessions.checkpoint(state_file=True)
    assert json.loads(path.read_bytes())["quickResume"] == "Port the parser (next: Lexer)"
    book.sessions.checkpoint(quick_resume="Nearly there")
    assert json.loads(path.read_bytes())["quickResume"] == "Nearly there"
    assert book.sessions.resume().text.count("Nearly there") == 1


def test_it_carries_a_task_to_another_store_until_that_is_finished(book, open_book, tmp_path):
    book.sessions.checkpoint("Port the parser", next=["Lexer"], state_file=True)
    other = open_book(tmp_path / "other.db").sessions
    assert "CURRENT_STATE.json" in other.start().text and "Next: Lexer" in other.start().text
    book.sessions.checkpoint(finished=True)
    assert other.start().text == ""


def test_a_persons_edit_is_shown_beside_the_checkpoint(book, path):
    book.sessions.checkpoint("Port the parser", state_file=True)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"quickResume": "Start with the tests"}))
    assert "Start with the tests" in book.sessions.resume().text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("key", ["quickResume", "quick_resume", "QuickResume"])
def test_it_is_read_however_it_was_saved(book, path, encoding, key):
    path.write_bytes(f'\r\n{{"{key}": "Café menu is next"}}\r\n'.encode(encoding))
    assert "Where it stands: Café menu is next" in book.sessions.resume().text


def test_other_programs_keys_and_the_files_style_survive(book, path):
    theirs = {"z": 1, "quickResume": {"lastAction": "Built"}, "blockers": [{"id": 7}], "a": {"b": None}}
    path.write_bytes(codecs.BOM_UTF8 + json.dumps(theirs, indent="\t").replace("\n", "\r\n").encode())
    assert "Built" in book.sessions.resume().text
    book.sessions.checkpoint("Port the parser", blockers=["No grammar"])
    written = json.loads(path.read_bytes())
    theirs["quickResume"]["summary"] = "Port the parser"
    assert list(written.items())[:4] == list(theirs.items())
    assert path.read_bytes().startswith(codecs.BOM_UTF8 + b'{\r\n\t"z"')


def test_counters_that_are_not_numbers_are_shown_too(book, path):
    path.write_text('{"counters": {"tables": "12 of 40", "errors": 0, "ratio": NaN, "rows": null}}')
    assert "Counters: tables 12 of 40, errors 0, ratio NaN\n" in book.sessions.resume().text


def test_it_is_never_made_too_large_to_read(book, path):
    path.write_text(compact := json.dumps({"theirs": [0] * 1_000_000}))
    assert "would pass the limit" in book.sessions.checkpoint("Port the parser").notices[0]
    assert path.read_text() == compact


DEEP = b'{"task": %s}' % (b"[" * 900 + b"]" * 900)


@pytest.mark.parametrize("data", [b'{"quickResume": ', b"[1]", b"\x89PNG\0\0", b"[" * 100_000, DEEP], ids=len)
def test_a_file_that_cannot_be_read_is_left_alone_with_a_notice(book, path, data):
    path.write_bytes(data)
    assert "CURRENT_STATE.json" in book.sessions.checkpoint("Port the parser").notices[0]
    resumed = book.sessions.resume()
    assert "CURRENT_STATE.json" in resumed.notices[0] and "Port the parser" in resumed.text
    assert path.read_bytes() == data


@pytest.mark.skipif(os.name == "nt", reason="making a link needs a privilege")
def test_a_link_is_not_followed(book, path, tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    path.symlink_to(tmp_path / "settings.json")
    assert "not a plain file" in book.sessions.checkpoint("Port the parser").notices[0]
    assert path.read_text() == "{}"
