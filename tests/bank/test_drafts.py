import json

import pytest

from mossbook import Conflict, InvalidInput, NotFound
from mossbook.bank.drafts import from_record, to_record
from tests.support import fake_key


def add(book, content="New.", **parts):
    return book.bank.write(book.bank.draft(content, **parts))


def test_a_new_document_goes_to_its_topic_only_once_it_is_written(book, bank):
    draft = book.bank.draft("POST /refunds takes an order.", title="Refund endpoint: v2", tags=["billing"])
    assert not bank.exists()
    assert "+POST /refunds takes an order." in draft.diff

    file = book.bank.write(from_record(json.loads(json.dumps(to_record(draft)))))

    assert file == bank / "api_specifications" / "refund-endpoint-v2.md"
    assert file.read_text() == (
        '---\ntitle: "Refund endpoint: v2"\ntags: [billing]\nlast_updated: 2025-03-12\n---\n\n'
        "# Refund endpoint: v2\n\nPOST /refunds takes an order.\n"
    )
    assert book.recall("refunds")[0].memory.source == draft.path


def test_content_that_is_a_whole_document_gets_one_front_matter_and_one_title(book):
    file = add(book, "---\nowner: ops\ntags: [a]\n---\n# Pager\n\nRing twice.", path="memory_bank/pager")
    assert file.read_text() == (
        "---\ntitle: Pager\ntags: [a]\nlast_updated: 2025-03-12\nowner: ops\n---\n\n# Pager\n\nRing twice.\n"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_pitfall_21_writing_keeps_mark_line_ends_comments_and_key_order(keyword_book, save, encoding, end):
    old = (
        "---\n# Reviewed yearly\nowner:   'Zoë'\nlast_updated: \"2020-01-01\"  # by hand\n"
        "tags:\n    - api  # main\nzeta: 1.10\n---\n# Auth\n\n## Tokens\n\nOld.\n## Keys\n\nNo final line end"
    )
    new = old.replace("2020-01-01", "2025-03-12").replace("zeta", "    - jwt\nzeta")
    file = save("auth.md", old.replace("\n", end).encode(encoding))
    add(keyword_book, "Néw.", path="auth.md", heading="tokens", tags=["API", "jwt"])
    assert file.read_bytes() == new.replace("Old.\n", "Old.\n\nNéw.\n\n").replace("\n", end).encode(encoding)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "---\ntags: [new]\nlast_updated: 2025-03-12\n---\n\n"),
        ("---\n---\n", "---\nlast_updated: 2025-03-12\ntags: [new]\n---\n"),
        ("---\ntags: [a] # c\nUpdated:\n---\n", "---\ntags: [a, new] # c\nUpdated: 2025-03-12\n---\n"),
        ("---\ntags: a, b\nupdated: {{date}}\n---\n", "---\ntags: [a, b, new]\nupdated: 2025-03-12\n---\n"),
        (
            "---\ntags:\n- a\nb:\n- c\n---\n",
            "---\ntags:\n- a\n- new\nb:\n- c\nlast_updated: 2025-03-12\n---\n",
        ),
        ("---\ntags: [\n  a]\n---\n", "---\ntags: [new,\n  a]\nlast_updated: 2025-03-12\n---\n"),
        ("+++\ntags = []\n[x]\n+++\n", '+++\ntags = ["new"]\nlast_updated = 2025-03-12\n[x]\n+++\n'),
    ],
)
def test_front_matter_is_brought_up_to_date_in_its_own_style(keyword_book, save, before, after):
    file = save("a.md", f"{before}Old.")
    add(keyword_book, path="a.md", title="More", tags=["new"])
    assert file.read_text() == f"{after}Old.\n\n## More\n\nNew.\n"


@pytest.mark.parametrize(
    ("old", "cause"),
    [
        (b"---\ntitle: a: b\n---\n", "not valid YAML"),
        (b"---\ntitle: a\n", "never closed"),
        (b"---\n{title: a,\nb: c}\n---\n", "safely"),
        ("café".encode("cp1252"), "Windows-1252"),
        (b"\x89PNG", "binary"),
    ],
)
def test_a_file_that_cannot_be_updated_safely_is_left_alone(book, save, old, cause):
    file = save("a.md", old)
    with pytest.raises(InvalidInput, match=cause):
        add(book, "新", path="a.md")
    assert file.read_bytes() == old


@pytest.mark.parametrize(("before", "after"), [("Old.", "Edited."), (None, "Made."), ("Old.", None)])
def test_a_write_is_refused_if_the_file_changed(book, save, bank, before, after):
    file = save("a.md" if before else "other.md", before or "").with_name("a.md")
    draft = book.bank.draft("New.", path="a.md")
    save("a.md", after) if after else file.unlink()
    with pytest.raises(Conflict, match="changed"):
        book.bank.write(draft)
    assert (file.read_text() if file.exists() else None) == after


@pytest.mark.parametrize(
    "path",
    ["../a.md", "/etc/a.md", "a/../../a.md", "..\\a.md", "C:/a.md", ".git/a.md", "a.py", "nul.md", "a\nb.md"],
)
def test_paths_stay_inside_the_bank(book, path):
    draft = book.bank.draft("New.", path="fine.md")
    with pytest.raises(InvalidInput):
        book.bank.draft("New.", path=path)
    with pytest.raises(InvalidInput):
        book.bank.write(from_record(to_record(draft) | {"path": path}))


def test_a_link_made_after_drafting_leads_nowhere(book, save, bank, tmp_path, link):
    save("a.md", "Text.")
    draft = book.bank.draft("New.", path="topic/new.md")
    link(bank / "topic", tmp_path)
    with pytest.raises(InvalidInput, match="symbolic link"):
        book.bank.write(draft)
    assert not list(tmp_path.iterdir())


def test_a_draft_cannot_choose_another_folder(book, tmp_path):
    draft = book.bank.draft("New.", path="a.md")
    elsewhere = {"folder": str(tmp_path), "basis": {"label": str(tmp_path)}}
    with pytest.raises(NotFound, match="not a bank"):
        book.bank.write(from_record(to_record(draft) | elsewhere))


def test_a_draft_holds_no_secret_and_the_files_own_stays(book, save):
    file = save("a.md", f"Old {fake_key()}")
    draft = book.bank.draft(f"New {fake_key()}", path="a.md", heading=fake_key(), reason=fake_key())
    assert fake_key() not in json.dumps(to_record(draft))
    assert "Secrets were replaced" in draft.notices[0]
    book.bank.write(draft)
    assert file.read_text().count(fake_key()) == 1


def test_a_draft_needs_content_and_a_place(book):
    with pytest.raises(InvalidInput, match="content is empty"):
        book.bank.draft(" ", title="A")
    with pytest.raises(InvalidInput, match="Give a title"):
        book.bank.draft("Text.")


def test_front_matter_that_an_existing_file_does_not_take_is_named(book, save):
    save("a.md", "Old.")
    draft = book.bank.draft("---\nowner: ops\n---\nNew.", path="a.md")
    assert (draft.is_new, draft.notices[0].endswith("left out: owner.")) == (False, True)


def test_a_draft_shows_the_documented_fields_and_survives_the_inbox(book, bank):
    draft = book.bank.draft("---\nowner: ops\n---\nNew.", path="a.md")
    documented = "folder path is_new title heading content tags reason diff notices"
    assert sorted(draft.to_dict()) == sorted(documented.split())
    book.garden.propose(document=draft)
    (waiting,) = book.garden.inbox()
    assert waiting.to_dict()["document"] == draft.to_dict()
    book.garden.accept(waiting)
    assert "owner: ops" in (bank / "a.md").read_text()
