"""Whatever a caller passes, the failure is one of ours."""

import io
from functools import reduce

import pytest

from mossbook import InvalidInput, Mossbook, StoreError


@pytest.mark.parametrize("field", ["summary", "type", "tags", "author", "importance", "expires"])
def test_a_value_too_large_to_print_is_refused_plainly(book, field):
    for value in (10**5_000, reduce(lambda inner, _: [inner], range(5_000), [])):
        with pytest.raises(InvalidInput, match=field):
            book.remember("Text", **{field: value})


@pytest.mark.parametrize("name", ["clock", "embedder", "settings"])
def test_a_wrong_argument_is_refused_before_a_store_is_made(tmp_path, name):
    with pytest.raises(InvalidInput, match=name):
        Mossbook(tmp_path / "new.db", **{name: "multilingual"})
    assert not (tmp_path / "new.db").exists()


def test_an_unknown_home_folder_is_a_store_error(monkeypatch):
    for name in ("USERPROFILE", "HOMEPATH"):  # from which Windows would guess one
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(StoreError, match="~nobody-at-all"):
        Mossbook("~nobody-at-all/memory.db")


def test_an_export_needs_an_open_text_file(book):
    closed = io.StringIO()
    closed.close()
    for file in (io.BytesIO(), closed, "memory.jsonl"):
        with pytest.raises(InvalidInput, match="opened for writing text"):
            book.export_to(file)


def test_a_progress_that_cannot_be_called_stops_a_write_before_it_begins(book):
    with pytest.raises(InvalidInput, match="progress"):
        book.remember_many(["Text"], progress=True)
    assert book.count() == 0


def test_ids_and_tags_may_come_from_any_iterable(book):
    memory = book.remember("We deploy on Fridays", tags={"deploy": 1}.keys()).memory
    assert memory.tags == ["deploy"]
    assert book.mark_relevant(hit.memory.id for hit in book.recall("deploy")) == [memory.id]
    with pytest.raises(InvalidInput, match="limit"):
        book.remember("Endless", tags=iter(lambda: "tag", None))


def test_no_prompt_is_an_empty_one(book):
    assert book.context(None, with_prompt=True) == book.context("", with_prompt=True)


def test_importance_is_filtered_in_the_words_that_set_it(book):
    book.remember_many([{"content": "Vital", "importance": "high"}, {"content": "Passing"}])
    assert book.count(min_importance="high") == 1
