import io

import apsw
import pytest

from mossbook import NotFound
from tests.support import bytes_beside, contents, fake_key


def exported(book):
    file = io.StringIO()
    book.export_to(file)
    return file.getvalue()


def store_use_and_purge(book):
    """Spreads a word through every field, version and log, among other memories, and purges it."""
    book.remember_many({"content": f"Filler number {n}", "source_key": f"key {n}"} for n in range(300))
    book.recall("is there a quokkaphone anywhere?")
    labels = dict.fromkeys(("author", "session", "source", "source_key", "context_notes"), "quokkaphone")
    memory = book.remember(
        "The quokkaphone is hidden", tags=["quokkaphone"], extra={"a": "quokkaphone"}, **labels
    ).memory
    book.remember_many({"content": f"More filler {n}", "source_key": f"q {n}"} for n in range(2_100))
    book.update(
        memory.id, "The quokkaphone has moved", surface_tags=["quokkaphone"], reason="quokkaphone seen"
    )
    book.recall("where is the quokkaphone?")
    book.mark_relevant([memory.id])
    book.recall("the quokkaphone again")
    return memory, book.purge(memory.id)


def test_pitfall_11_a_purged_text_is_in_no_search_history_or_export(book, open_book):
    other = open_book()
    memory, purged = store_use_and_purge(book)
    assert (purged.ids, purged.pending) == ([memory.id], False)
    for reader in (book, other):
        assert "quokkaphone" not in str(reader.recall("quokkaphone", status="all", as_of=memory.created_at))
    for read in (book.get, book.history):
        with pytest.raises(NotFound, match="was purged"):
            read(memory.id)
    assert "quokkaphone" not in exported(book) + str(book.audit())
    assert (book.audit()[0].operation, book.count()) == ("purge", 2_400)
    assert all(finding.ok for finding in book.doctor())


@pytest.mark.sqlite_only
def test_pitfall_11_a_purged_text_is_in_none_of_the_files(book, store):
    store.with_name(f"{store.name}.backup-format-0").write_text("quokkaphone")
    store_use_and_purge(book)
    assert not list(store.parent.glob("*.vectors-*"))
    book.recall("quokkaphone")
    assert b"quokkaphone" not in bytes_beside(store)


@pytest.mark.sqlite_only
def test_a_purge_is_pending_while_a_reader_holds_the_old_pages(open_book, store):
    book = open_book(settings={"model": "none", "lock_timeout": 0.1})
    memory = book.remember("The quokkaphone is hidden").memory
    reader = apsw.Connection(str(store))
    reader.execute("BEGIN; SELECT count(*) FROM sqlite_schema").fetchall()
    assert book.purge(memory.id).pending
    assert [finding.subject for finding in book.doctor() if not finding.ok] == ["purge"]
    reader.close()
    assert all(finding.ok for finding in book.doctor(repair=True))
    assert b"quokkaphone" not in bytes_beside(store)


def test_an_old_export_does_not_bring_a_purged_memory_back(book):
    memory = book.remember("Forget me").memory
    before = exported(book)
    book.purge(memory.id)
    report = book.import_from(io.BytesIO(before.encode()))
    assert (report.added, report.skipped, book.count(status="all")) == (0, {"purged": 1}, 0)


def test_what_was_derived_is_offered_and_purged_on_request(book):
    def chain(name):
        made = [book.remember(f"{name} source").memory]
        for step in ("summary", "digest"):
            link = {"id": made[-1].id, "relation": "derived_from"}
            made.append(book.remember(f"{name} {step}", related=[link]).memory)
        return [each.id for each in made]

    kept, erased = chain("Kept"), chain("Erased")
    assert book.purge(kept[0]).derived == kept[1:]
    assert book.purge(erased[0], derived=True).ids == erased
    assert sorted(contents(book.recall(""))) == ["Kept digest", "Kept summary"]
    assert book.update(kept[1], tags=["still editable"]).version == 2


def leak_everywhere(book):
    key = fake_key()
    labels = dict.fromkeys(
        ("summary", "author", "session", "source", "source_key", "context_notes"), f"see {key}"
    )
    other = book.remember_many([{"content": f"A token: {key}"}])[0]
    link = {"id": other.id, "reason": key}
    stored = book.remember(
        f"Use {key} here", tags=[key], surface_tags=[key], related=[link], extra={key: [key]}, **labels
    )
    book.update(other.id, f"Rotated from {key}", reason=key)
    book.recall(f"who uses {key}?")
    book.context(f"use {key} here")
    book.mark_relevant([stored.memory.id], session=key)
    book.archive(other.id, f"leaked {key}")
    return stored


def test_pitfall_23_secrets_are_redacted_and_the_reply_says_so(book):
    stored = leak_everywhere(book)
    assert stored.memory.content.startswith("Use [REDACTED:")
    assert "Secrets were redacted" in stored.notices[0]
    assert fake_key() not in exported(book)


@pytest.mark.sqlite_only
def test_pitfall_23_no_write_path_puts_a_secret_on_disk(book, open_book, store, tmp_path):
    leak_everywhere(book)
    source = open_book(tmp_path / "source.db")
    source.remember("Imported PLACEHOLDER")
    report = book.import_from(io.BytesIO(exported(source).replace("PLACEHOLDER", fake_key()).encode()))
    assert (report.added, "redacted" in report.notices[0]) == (1, True)
    assert fake_key().encode() not in bytes_beside(store)


def test_pitfall_11_reasons_that_quote_a_purged_text_lose_it(book, store):
    text = 'The "quokkaphone" is hidden'
    memory = book.remember(text).memory
    other = book.remember("Mind the attic", related={"id": memory.id, "reason": f"See: {text}"}).memory
    book.update(other.id, importance="high", reason=f"Because {text}!")

    book.purge(memory.id)

    assert "quokkaphone" not in exported(book) and b"quokkaphone" not in bytes_beside(store)
    assert (book.get(other.id).related[0].reason, book.history(other.id)[1].reason) == (
        "See: [purged]",
        "Because [purged]!",
    )
    book.undo(book.history(other.id)[1].change_id)
    assert book.get(other.id).importance == 0.5


def test_purging_a_short_text_spares_what_was_learned_of_others(book):
    memory = book.remember("Rooms are booked at the front desk").memory
    book.recall("how do I book a room?")
    book.mark_relevant([memory.id])

    book.purge(book.remember("ok").memory.id)

    assert "how do I book a room?" in exported(book)
