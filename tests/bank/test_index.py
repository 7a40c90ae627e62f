import io
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from mossbook import InvalidInput, NotFound
from mossbook.bank.open_indexes import keep_up
from mossbook.book import book_on
from mossbook.core.errors import Forbidden
from mossbook.core.space import Grant
from mossbook.operations.workspaces import open_full_workspace
from mossbook.workspace.models import Models
from mossbook.workspace.settings import load_settings
from tests.support import WordEmbedder, fake_key, run_mossbook

AUTH = """\
---
title: Authentication
tags: [api, security]
last_updated: 2025-01-20
owner: platform
---

# Authentication

## Tokens

Access tokens expire after fifteen minutes in the café. See [[sessions#Refresh]]. #jwt

```sh
# no heading
curl /token
```

### Rotation

Signing keys rotate every quarter.

## Passwords

Passwords are hashed with argon2.
"""


def sections(book):
    return sorted((hit.memory for hit in book.recall(limit=1000, type="section")), key=place)


def place(section):
    return section.source, section.extra["lines"]


def test_a_projects_bank_is_found_and_searched_beside_other_memories(book, save):
    file = save("api/auth.md", AUTH)
    remembered = book.remember("Access tokens are cached by the gateway").memory

    found = {hit.memory.id: hit.memory for hit in book.recall("access tokens expire", limit=2)}

    assert found.pop(remembered.id)
    (section,) = found.values()
    assert (section.type, section.origin, section.source) == ("section", "bank", "api/auth.md")
    assert section.content.startswith("Authentication > Tokens\n\nAccess tokens")
    assert section.tags == ["api", "jwt", "security"]
    assert section.occurred_at.date().isoformat() == "2025-01-20"
    assert section.extra == {
        "file": str(file),
        "headings": ["Authentication", "Tokens"],
        "lines": [10, 17],
        "links": ["sessions#Refresh"],
    }


@pytest.mark.anyio
async def test_agents_find_and_read_sections_and_are_sent_to_the_file_to_edit(connect, book, save):
    file = save("auth.md", AUTH)
    section = sections(book)[-1]
    async with connect() as agent:
        assert section.id in await agent.call("query", search_text="passwords hashed")
        assert "argon2" in await agent.call("get_chunks", ids=[section.id])
        assert str(file) in await agent.call("update_chunk", id=section.id, content="bcrypt", fails=True)


def test_sections_stay_out_of_the_journal_and_the_export(book, save, home):
    save("auth.md", AUTH, home / "notes")
    book.bank.add("notes")
    book.export_to(exported := io.StringIO())
    assert len(sections(book)) == 3
    assert book.audit() == []
    assert "argon2" not in exported.getvalue() and "notes" not in exported.getvalue()


def test_edits_renames_and_deletions_show_without_a_command(book, save, bank, clock):
    file = save("auth.md", AUTH)
    before = sections(book)

    save("auth.md", AUTH.replace("argon2", "bcrypt"))
    assert [each.id for each in sections(book)] == [each.id for each in before]
    assert "bcrypt" in sections(book)[-1].content

    file.rename(bank / "login.md")
    clock.advance(seconds=5)
    assert [each.source for each in sections(book)] == ["login.md"] * 3

    (bank / "login.md").unlink()
    clock.advance(seconds=5)
    assert sections(book) == []


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(book, save):
    before = save("auth.md", AUTH).stat()
    sections(book)
    os.utime(save("auth.md", AUTH.replace("argon2", "bcrypt")), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "bcrypt" in sections(book)[-1].content


def test_only_changed_sections_are_embedded_again(open_book, save, bank, home):
    book = open_book(embedder=(embedder := WordEmbedder()))
    file = save("auth.md", AUTH)
    book.bank.sync()
    embedder.embedded.clear()

    save("auth.md", AUTH.replace("## Tokens", "\n\n## Tokens").replace("argon2", "bcrypt"))
    book.bank.sync()
    file.rename(bank / "login.md")
    book.bank.sync()
    save("pets.md", "Cats purr.", home / "notes")
    book.bank.add("notes")
    book.bank.remove("notes")
    book.bank.sync()

    assert [text.split("\n")[0] for text in embedder.embedded] == ["Authentication > Passwords", "pets"]


def test_a_check_is_shared_between_processes_and_not_paid_by_every_query(book, open_book, save, bank, clock):
    save("auth.md", AUTH)
    sections(book)
    (bank / "auth.md").unlink()
    assert len(sections(open_book())) == 3
    clock.advance(seconds=5)
    assert sections(open_book()) == []


def test_a_cold_process_loads_no_parser_for_an_unchanged_bank(book, save):
    os.utime(save("auth.md", AUTH), ns=(1, 1))
    script = (
        "import sys, time, mossbook; time.sleep(0.1)\n"
        "text = mossbook.Mossbook(settings={'model': 'none'}).context('passwords hashed').text\n"
        "print('argon2' in text, 'markdown_it' in sys.modules or 'ruamel.yaml' in sys.modules)"
    )
    runs = [subprocess.run([sys.executable, "-c", script], capture_output=True, text=True) for _ in range(2)]
    assert [each.stdout.strip() for each in runs] == ["True True", "True False"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_other_encodings_and_line_ends_give_the_same_sections(keyword_book, save, encoding, end):
    save("auth.md", AUTH)
    clean = sections(keyword_book)
    save("auth.md", AUTH.replace("\n", end).encode(encoding))
    assert keyword_book.bank.sync().read == 1
    assert sections(keyword_book) == clean


@pytest.mark.parametrize(
    "top",
    [
        "---\nTags: api, security\nLast-Updated: 20 January 2025\n---",
        "\n---\ntags: '#api #security'\nlastUpdated: Jan 20, 2025\n...",
        "---\ntags:\n  - api\n  - security\nupdated: 20/01/2025\n---",
        '+++\ntags = ["api", "security"]\nlastmod = 2025-01-20\n+++',
    ],
)
def test_front_matter_may_be_spelled_in_many_ways(book, save, top):
    save("auth.md", f"{top}\nTokens expire.")
    (section,) = sections(book)
    assert (section.tags, section.occurred_at.date().isoformat()) == (["api", "security"], "2025-01-20")
    assert book.bank.check() == []


def test_pitfall_21_indexing_leaves_every_file_as_it_is(book, save, bank):
    files = [save("a.md", AUTH.replace("\n", "\r\n").encode("utf-8-sig")), save("b.md", "No front matter")]
    before = [(each.read_bytes(), each.stat().st_mtime_ns) for each in files]
    book.bank.sync(), book.bank.check(), book.bank.stale(), book.context("tokens")
    assert [(each.read_bytes(), each.stat().st_mtime_ns) for each in sorted(bank.iterdir())] == before


def test_a_note_of_properties_alone_is_found_by_them(book, save):
    save("Blade Runner.md", '---\ndirector: "[[Ridley Scott]]"\nrating:\nseen: {{date}}\n---\n')
    (section,) = sections(book)
    assert section.content == "Blade Runner\n\ndirector: [[Ridley Scott]]"
    assert section.extra["links"] == ["Ridley Scott"]


def test_a_closing_list_of_link_paths_is_not_searched_but_addresses_are(book, save):
    save("a.md", "See [b].\n\n[b]: notes/b.md 'Badgers'")
    save("b.md", "See [c].\n\n[c]: https://example.com/c.md")
    first, second = sections(book)
    assert (first.content, first.extra["links"]) == ("a\n\nSee [b].", ["notes/b.md"])
    assert "example.com" in second.content


def test_repeated_headings_and_paths_get_ids_of_their_own(book, save, home):
    for folder in ("one", "two"):
        save("a.md", "## Example\nfirst\n## Example\nsecond", home / folder)
        book.bank.add(folder)
    assert len({each.id for each in sections(book)}) == 4


def test_bad_files_are_named_and_the_rest_is_indexed(book, save, bank, home, link):
    save("good.md", "Fine.")
    save("yaml.md", "---\ntitle: Auth: a guide\ntags: [a\n---\nStill read.")
    save("date.md", "---\nlast_updated: 01/02/2024\n---\nStill read.")
    save("template.md", "---\nlast_updated: {{date}}\n---\nStill read.")
    save("empty.md", "")
    save("binary.md", b"\x89PNG\r\n\0\0")
    save("huge.md", "word " * 500_000)
    link(bank / "outside.md", save("private.md", "Private.", home))
    link(bank / "loop.md", bank / "loop.md")
    link(bank / "up", bank)

    assert ".md and 1 more" in book.recall("fine").notices[0]
    assert [each.source for each in sections(book)] == ["date.md", "good.md", "template.md", "yaml.md"]
    causes = {
        "binary.md": "binary",
        "date.md": "ambiguous",
        "empty.md": "empty",
        "huge.md": "limit",
        "loop.md": "loops",
        "outside.md": "leaves",
        "template.md": "placeholder",
        "up": "loops",
        "yaml.md": "line 2",
    }
    problems = book.bank.status().problems
    assert problems == book.bank.check()
    assert [each.file for each in problems] == [str(bank / name) for name in causes]
    assert all(cause in each.message for each, cause in zip(problems, causes.values(), strict=True))


def test_hidden_folders_dependencies_and_the_template_are_passed_over(book, save):
    book.bank.init()
    for path in (".obsidian/a.md", "node_modules/x/README.md", ".draft.md", "notes.txt", "architecture/A.MD"):
        save(path, "Text.")
    assert [each.source for each in sections(book)] == ["architecture/A.MD"]


def test_secrets_stay_out_of_the_index(book, save, home):
    key = fake_key()
    save("a.md", f"---\ntitle: {key}\nnote: {key}\n---\n## On {key}\n[x](https://example.com/?t={key}) {key}")
    assert "[REDACTED:" in sections(book)[-1].content
    assert "secret" in book.bank.check()[0].message
    assert not any(
        key.encode() in each.read_bytes() for each in (home / "state").rglob("*") if each.is_file()
    )


@pytest.mark.parametrize("name", ["memory-bank", "vault"])
def test_a_missing_folder_is_reported_and_still_answers(book, open_book, save, home, clock, name):
    save("auth.md", AUTH, home / name)
    book.bank.add(name) if name == "vault" else sections(book)
    (home / name).rename(home / "elsewhere")
    clock.advance(seconds=5)

    hits = open_book().recall("passwords hashed")

    assert "argon2" in hits[0].memory.content
    assert f"{name} is missing" in hits.notices[0]
    assert book.bank.status().folders[0].missing
    book.bank.remove(name)
    assert (list(hits := book.recall("passwords hashed")), hits.notices) == ([], [])
    assert not list((home / "state").rglob("*.db"))


@pytest.mark.parametrize("kept", [0, 8192])
def test_a_damaged_index_is_rebuilt(open_book, save, home, clock, kept):
    save("auth.md", AUTH)
    with open_book() as book:
        sections(book)
    (database,) = (home / "state").rglob("sections.db")
    data = database.read_bytes()
    database.write_bytes(data[:kept] + b"x" * (len(data) - kept))
    clock.advance(seconds=5)
    assert "argon2" in open_book().recall("passwords hashed")[0].memory.content


def test_the_state_folder_may_be_deleted_under_a_running_process(book, save, home):
    save("auth.md", AUTH)
    sections(book)
    shutil.rmtree(home / "state", ignore_errors=True)
    assert len(sections(book)) == 3


def test_an_unusable_state_folder_is_a_notice(open_book, save, home):
    save("auth.md", AUTH)
    book = open_book(settings={"model": "none", "state_folder": str(save("file", "", home))})
    assert "was not searched" in book.recall("passwords").notices[0]


def test_a_caller_in_a_hurry_leaves_large_files_for_later_and_says_so(save, clock):
    save("small.md", "Otters hold hands.")
    save("large.md", "Badgers dig.\n\n" + "filler text " * 20_000)
    settings = load_settings({"model": "none"})
    workspace = open_full_workspace(settings, models=Models(settings, may_download=False), clock=clock)
    with book_on(workspace) as book:
        assert "Not indexed yet: 1 changed file" in book.recall("otters").notices[0]
        assert [each.source for each in sections(book)] == ["small.md"]
        keep_up(workspace)
        assert len(sections(book)) == 2


def test_threads_and_processes_index_at_once(keyword_book, save):
    for number in range(30):
        save(f"{number}.md", f"Note {number}")
    with ThreadPoolExecutor(6) as pool:
        runs = [pool.submit(run_mossbook, "bank", "sync", MOSSBOOK_MODEL="none") for _ in range(2)]
        counts = list(pool.map(lambda _: len(sections(keyword_book)), range(4)))
    assert counts == [30] * 4
    assert [each.result().returncode for each in runs] == [0, 0]


def test_each_worktree_answers_from_its_own_files(open_book, save, git, home, monkeypatch):
    save("docs/port.md", "The port is 80.", home / "main")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "x"], ["worktree", "add", home / "other"]):
        git(*arguments, folder=home / "main")
    save("docs/port.md", "The port is 443.", home / "other")
    monkeypatch.chdir(home / "main")
    (main := open_book()).bank.add("docs")
    monkeypatch.chdir(home / "other" / "docs")

    (here,), (there,) = sections(open_book()), sections(main)

    assert ("443" in here.content, "80" in there.content, here.id) == (True, True, there.id)


def test_a_folder_belongs_to_its_space_and_globals_to_all(open_book, save, home):
    for name in ("work", "global"):
        save(f"{name}.md", "Text.", home / name)
        open_book(space=name).bank.add(name)
    assert [each.source for each in sections(open_book(space="work"))] == ["global.md", "work.md"]
    assert [each.source for each in sections(open_book(space="play"))] == ["global.md"]


def test_a_bank_inside_another_is_indexed_once(book, save, home):
    save("a.md", "Text.")
    save("b.md", "Text.", home)
    book.bank.add(home)
    assert [each.source for each in sections(book)] == ["a.md", "b.md"]


def test_a_linked_bank_outside_the_project_needs_adding(book, save, bank, tmp_path, link):
    save("diary.md", "Private.", tmp_path)
    link(bank, tmp_path)
    assert (list(hits := book.recall("private")), "leaves the project" in hits.notices[0]) == ([], True)
    book.bank.add(bank)
    assert book.recall("private")


def test_a_token_reaches_none_of_the_servers_files(save, home):
    save("auth.md", AUTH)
    workspace = open_full_workspace(load_settings({"model": "none"}))
    with book_on(workspace) as owner:
        draft = owner.bank.draft("Text.", path="new.md")
        guest = book_on(replace(workspace, grant=Grant("tok_a", "guest", "admin", None)))
        assert (len(sections(owner)), sections(guest), guest.bank.stale()) == (3, [], [])
        for call in (guest.bank.add, guest.bank.init, guest.bank.export, guest.bank.draft):
            with pytest.raises(Forbidden):
                call(str(home))
        with pytest.raises(Forbidden):
            guest.bank.write(draft)


def test_add_and_remove_refuse_what_is_no_bank(book, save, bank):
    file = save("a.md", "Text.")
    for call, folder, error, cause in [
        (book.bank.add, "absent", NotFound, "no folder"),
        (book.bank.add, file, InvalidInput, "is a file"),
        (book.bank.add, None, InvalidInput, "path of a folder"),
        (book.bank.remove, "absent", NotFound, "not a bank"),
        (book.bank.remove, bank, InvalidInput, "Rename"),
    ]:
        with pytest.raises(error, match=cause):
            call(folder)


def test_an_added_folder_follows_a_store_that_is_moved(book, open_book, save, home, tmp_path, clock):
    save("auth.md", AUTH, home / "docs")
    book.bank.add("docs")
    book.export_to(exported := io.StringIO())
    moved = open_book(tmp_path / "moved.db")
    assert sections(moved) == []
    moved.import_from(io.BytesIO(exported.getvalue().encode()))
    clock.advance(seconds=5)
    assert [each.id for each in sections(moved)] == [each.id for each in sections(book)] != []
