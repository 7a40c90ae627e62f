"""What a memory names is noted when it is written, and checked when it is given."""

import io
import json
import shutil
import sys
from dataclasses import replace

import pytest

from mossbook import operations
from mossbook.book import workspace_of
from tests.repository import NOTE, UTILS, Repository
from tests.support import bytes_beside

WITHOUT_PEEK = UTILS.replace("def peek_length(stream):\n    return len(stream.getvalue())\n", "")
PEEK = "def peek_length(stream):\n    return len(stream.getvalue())\n"
sqlite_only = pytest.mark.sqlite_only


def test_pitfall_35_a_note_that_the_code_has_outgrown_says_so(book, repo, stale):
    memory = book.remember(NOTE).memory
    assert stale(memory) == []
    repo.move("app/_utils.py", "app/helpers.py")
    repo.commit({"app/helpers.py": WITHOUT_PEEK})
    said = ["app/_utils.py has moved to app/helpers.py.", "peek_length is gone from app/_utils.py."]
    assert stale(memory) == said
    assert f"\n! Stale: {' '.join(said)}\n" in book.context("how is the length of an upload computed").text
    assert book.get(memory.id).version == 1


@sqlite_only
@pytest.mark.parametrize("how", ["committed twice", "staged", "by hand"])
def test_a_move_is_followed_however_it_was_made(how, book, repo, stale):
    memory = book.remember(NOTE).memory
    if how == "committed twice":
        repo.move("app/_utils.py", "lib/between.py")
        repo.move("lib/between.py", "app/helpers.py")
    elif how == "staged":
        repo.git("mv", "app/_utils.py", "app/helpers.py")
    else:
        repo.write({"app/_utils.py": None, "app/helpers.py": UTILS})
    assert stale(memory) == ["app/_utils.py has moved to app/helpers.py."]


@sqlite_only
def test_a_symbol_is_followed_past_its_import_and_its_namesakes(book, repo, stale):
    repo.commit({"other.py": PEEK})
    memory = book.remember(NOTE).memory
    repo.commit({"app/_utils.py": f"from app.io import peek_length\n{WITHOUT_PEEK}", "app/io.py": PEEK})
    assert stale(memory) == ["peek_length has moved from app/_utils.py to app/io.py."]
    repo.write({"app/_utils.py": UTILS})
    assert stale(memory) == []


@sqlite_only
def test_a_move_matters_only_if_it_makes_the_words_wrong(book, repo, stale):
    texts = ("Call peek_length() before sending", "Helpers go in _utils.py", "Helpers go in app/_utils.py")
    alone, by_name, in_full = (book.remember(each).memory for each in texts)
    repo.move("app/_utils.py", "lib/_utils.py")
    assert [bool(stale(each)) for each in (alone, by_name, in_full)] == [False, False, True]
    repo.commit({"lib/_utils.py": None})
    assert stale(alone) == ["peek_length is gone from app/_utils.py."]
    assert stale(by_name) == ["app/_utils.py is gone."]


SOURCES = {
    "a.go": ("func (s *Server) addUp(n int) int {\n}\n", "total := s.addUp(1)\n"),
    "a.rs": ("pub async fn addUp<T>(n: T) {}\n", "let total = addUp(1);\n"),
    "a.ts": ("export const addUp = (n: number) => n;\n", "import { addUp } from 'x';\naddUp(1);\n"),
    "a.js": ("class A {\n  async addUp(n) {\n  }\n}\n", "if (addUp(1)) {\n}\n"),
    "A.java": ("  public static List<Integer> addUp(int n,\n int m) {\n}\n", "  return addUp(1);\n"),
    "a.c": ("static int\naddUp(int n)\n{\n}\n", "/* addUp was here */\n  addUp(1);\n"),
    "a.rb": ("def self.addUp(n)\nend\n", "# def addUp\n"),
    "a.sh": ("addUp() {\n}\n", "addUp 1\n"),
    "a.hs": ("addUp :: Int -> Int\n", "main = addUp 1\n"),
    "a.lisp": ("(defun addUp (n) n)\n", "(addUp 1)\n"),
    "a.sql": ("CREATE FUNCTION addUp(n int)\n", "SELECT addUp(1);\n"),
    "a.cs": ("public int addUp(int n) => n;\r\n".encode("utf-16"), "var n = addUp(1);\r\n".encode("utf-16")),
    "a.unknown": ("to addUp do\n", "to subtract do\n"),
}


@sqlite_only
def test_a_definition_is_told_from_a_use_in_any_language(book, repo, stale):
    repo.commit({f"src/{name}": defined for name, (defined, _) in SOURCES.items()})
    memories = {name: book.remember(f"Totals come from addUp() in src/{name}").memory for name in SOURCES}
    assert [name for name, each in memories.items() if stale(each)] == []
    repo.commit({f"src/{name}": used for name, (_, used) in SOURCES.items()})
    assert [name for name, each in memories.items() if not stale(each)] == []


@sqlite_only
def test_a_path_is_known_however_it_is_written(book, repo, stale):
    repo.commit(
        {"my docs/read me.md": "Hello\n", "app/[id].tsx": "x\n", "文档/说明.md": "y\n", "Makefile": "z\n"}
    )
    texts = [
        *("See `app/_utils.py`.", "(./app/_utils.py:12)", "app\\_utils.py", "[it](app/_utils.py#L3)"),
        *(
            f"In {repo.folder}/app/_utils.py",
            "app/_utils.py::to_text",
            "工具在app/_utils.py里面",
            "All in app/",
        ),
        *("See `my docs/read me.md`", "The page app/[id].tsx", "见 文档/说明.md", "Use the Makefile"),
    ]
    memories = book.remember_many(texts)
    repo.git("rm", "-rq", ".")
    repo.commit()
    assert [each.content for each in memories if not stale(each)] == []


@sqlite_only
def test_what_is_not_this_checkouts_raises_no_alarm(book, repo, stale, home):
    repo.commit({".gitignore": "build/\n", "build/out.js": "x\n"})
    (home / "notes.txt").write_text("x")
    texts = [
        "Use Node.js and/or TCP/IP, e.g. at example.com/app/_utils.py or https://example.com/app/_utils.py",
        "On the server it is /srv/app/_utils.py, C:\\work\\app\\_utils.py",
        "Mine is ~/app/_utils.py, and theirs host:app/_utils.py",
        "We will add app/planned.py with plan_ahead(). See ../notes.txt and .git/HEAD",
        "The bundle is build/out.js",
        "We call requests.to_text() and open()",
    ]
    memories = [*book.remember_many(texts), book.remember(NOTE, type="log").memory]
    (home / "notes.txt").unlink()
    shutil.rmtree(repo.folder / "build")
    repo.commit({"app/_utils.py": None})
    assert [each.content for each in memories if stale(each)] == []


@sqlite_only
def test_another_repository_and_a_folder_without_git_raise_no_alarm(
    open_book, repo, stale, home, monkeypatch
):
    memory = open_book(space="shared").remember(NOTE).memory
    other = Repository(home / "other")
    other.commit({"x": "x"})
    for folder in (other.folder, home):
        monkeypatch.chdir(folder)
        assert stale(memory, open_book(space="shared")) == []
    repo.commit({"app/_utils.py": None})
    monkeypatch.chdir(repo.folder.rename(home / "moved"))
    assert stale(memory, open_book(space="shared"))


@sqlite_only
@pytest.mark.parametrize("merge", ["--no-ff", "--squash"])
@pytest.mark.parametrize("is_committed", [True, False])
def test_a_fact_from_a_branch_says_so_until_it_is_merged(merge, is_committed, book, repo, stale):
    repo.git("checkout", "-qb", "cache")
    (repo.commit if is_committed else repo.write)({"app/_utils.py": f"{UTILS}\nCACHED = True\n"})
    memory = book.remember("Lengths are cached in app/_utils.py").memory
    repo.commit()
    assert stale(memory) == []
    repo.git("checkout", "-q", "main")
    repo.commit({"app/_utils.py": f"# More\n{UTILS}"})
    assert stale(memory) == ["It was noted on the branch cache, which has not been merged into this one."]
    repo.git("merge", "-q", merge, "--no-commit", "cache")
    repo.commit()
    repo.git("branch", "-qD", "cache")
    assert stale(memory) == []


@sqlite_only
def test_a_branch_that_is_behind_is_told_only_what_it_lacks(book, repo, stale):
    repo.git("branch", "old")
    repo.commit({"app/new.py": "x = 1\n"})
    shared, lacking = book.remember_many([NOTE, "Start at app/new.py"])
    repo.git("checkout", "-q", "old")
    assert stale(shared) == []
    assert stale(lacking) == ["It was noted on the branch main, and this checkout lacks app/new.py."]


def test_rewording_keeps_the_alarm_unless_it_tells_of_the_loss(book, repo, stale):
    memory = book.remember("Nothing yet").memory
    book.update(memory.id, content=NOTE)
    repo.commit({"app/_utils.py": WITHOUT_PEEK})
    book.update(memory.id, content=NOTE.replace("an upload", "a body"))
    assert stale(memory) == ["peek_length is gone from app/_utils.py."]
    book.update(memory.id, content="peek_length() was removed from app/_utils.py")
    assert stale(memory) == []


def test_health_follows_a_rename_or_archives_and_both_can_be_undone(book, repo, stale):
    repo.commit({"old/a.py": "a = 1\n", "gone.py": "b = 2\n"})
    moved = book.remember("Text is made by to_text() in app/_utils.py.").memory
    split = book.remember("Use peek_length() and to_bytes() from app/_utils.py").memory
    folder = book.remember("Keep it simple here", paths=["old/**"]).memory
    gone = book.remember("Settings are in gone.py").memory
    repo.move("app/_utils.py", "app/helpers.py")
    repo.move("old", "new")
    repo.commit({"app/helpers.py": WITHOUT_PEEK, "app/io.py": PEEK, "gone.py": None})
    concerns = [each for each in book.garden.health().concerns if each.kind == "stale_code"]
    changes = [book.garden.apply(each.remedy) for each in concerns]
    assert book.get(moved.id).content == "Text is made by to_text() in app/helpers.py."
    assert book.get(split.id).content.endswith("from app/helpers.py\n`peek_length` is now in app/io.py.")
    assert (book.get(folder.id).paths, book.get(gone.id).status) == (["new/**"], "archived")
    assert "stale_code" not in book.garden.health().counts
    repo.commit({"app/io.py": None})
    assert stale(split)
    for change in changes:
        book.undo(change.id)
    assert all(map(stale, (moved, split, folder, gone)))


def test_an_older_memory_is_noted_from_history(open_book, repo, stale, home, monkeypatch, cli):
    monkeypatch.chdir(home)
    old, never = open_book(space="app").remember_many([NOTE, "Start at app/never.py"])
    monkeypatch.chdir(repo.folder)
    repo.move("app/_utils.py", "app/helpers.py")
    book = open_book(space="app")
    assert stale(old, book) == []
    cli("doctor", "--repair", "--space", "app")
    assert (stale(old, book), stale(never, book)) == (["app/_utils.py has moved to app/helpers.py."], [])


def test_the_filter_finds_what_names_a_file_and_what_was_given_it(book, repo, cli):
    named = book.remember(NOTE).memory.id
    symbol = book.remember("Prefer to_bytes() to encoding by hand").memory.id
    glob = book.remember("Annotate every function", paths=["*.py"]).memory.id
    shallow = book.remember("No logic here", paths=["app/*.ts", "docs"]).memory.id
    book.remember("The code is in app/")

    def about(path):
        return {hit.memory.id for hit in book.recall("", path=path)}

    assert about("app/_utils.py") == about(str(repo.folder / "app/_utils.py")) == {named, symbol, glob}
    assert (about("app/x.ts"), about("app/deep/x.ts"), about("docs/a/b.md")) == ({shallow}, set(), {shallow})
    assert [hit.memory.id for hit in book.recall("upload length", path="app/")][:1] == [named]
    assert (book.count(path="README.md"), book.count(path=["x.py", "docs"])) == (0, 2)
    assert glob in cli("list", "--path", "x.py").stdout
    book.update(named, content="Nothing about files")
    assert named not in about("app/_utils.py")


def test_an_anchor_travels_in_an_export_and_goes_with_a_purge(book, open_book, repo, stale, store, tmp_path):
    memory, file = book.remember(NOTE).memory, io.StringIO()
    book.export_to(file)
    (tmp_path / "all.jsonl").write_text(file.getvalue())
    repo.commit({"app/_utils.py": None})
    copy = open_book(tmp_path / "copy.db")
    copy.import_from(tmp_path / "all.jsonl")
    assert stale(memory, copy) == stale(memory) != []
    book.purge(memory.id)
    assert b"peek_length" not in bytes_beside(store)


@sqlite_only
@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in programs are shell scripts")
def test_git_is_left_alone_when_all_is_there_and_its_answer_is_kept(book, repo, stale, home, monkeypatch):
    (home / "bin").mkdir()
    (home / "bin" / "git").write_text(
        f'#!/bin/sh\necho >> "{home}/calls"\nexec "{shutil.which("git")}" "$@"\n'
    )
    (home / "bin" / "git").chmod(0o700)
    monkeypatch.setenv("PATH", str(home / "bin"))
    memory = book.remember(NOTE).memory
    assert (stale(memory), (home / "calls").exists()) == ([], False)
    repo.move("app/_utils.py", "app/helpers.py")
    said = stale(memory)
    (home / "calls").unlink()
    repo.commit()
    assert (stale(memory), (home / "calls").exists()) == (said, False)
    monkeypatch.setenv("PATH", "")
    repo.commit({"app/helpers.py": None})
    assert stale(memory)[0] == "app/_utils.py is gone."


@sqlite_only
@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in programs are shell scripts")
def test_no_setting_text_or_anchor_becomes_a_command(book, open_book, repo, stale, home, tmp_path):
    program = home / "program"
    program.write_text(f'#!/bin/sh\ntouch "{home}/ran"\n')
    program.chmod(0o700)
    repo.commit({".gitattributes": "* filter=x diff=x\n", "--output=ran/a.py": PEEK, "-Oa/b.py": PEEK})
    memories = book.remember_many([NOTE, {"content": "Odd", "paths": ["--output=ran/a.py"]}, "See -Oa/b.py"])
    repo.git("checkout", "-qb", "side")
    repo.commit({"--output=ran/a.py": None, "-Oa/b.py": None})
    repo.write({"app/_utils.py": None, "app/io.py": UTILS})
    for name in ("core.fsmonitor", "core.pager", "filter.x.clean", "diff.x.textconv", "diff.external"):
        repo.git("config", name, str(program))
    assert all(map(stale, memories))
    file = io.StringIO()
    book.export_to(file)
    lines = [json.loads(line) for line in file.getvalue().splitlines()]
    for record in (each["record"] for each in lines if each["kind"] == "record"):
        record["value"] |= {"commit": f"--output={home}/ran", "files": {"../outside": {"a": True}}}
    (tmp_path / "odd.jsonl").write_text("\n".join(map(json.dumps, lines)))
    copy = open_book(tmp_path / "copy.db")
    copy.import_from(tmp_path / "odd.jsonl")
    assert not any(stale(each, copy) for each in memories)
    assert not (home / "ran").exists()


@sqlite_only
def test_a_server_stops_using_its_own_folder_once_it_has_members(book, repo, stale, cli):
    server = replace(workspace_of(book), is_server=True)
    alone = operations.memories.remember(server, {"content": NOTE}).memory
    cli("token", "create", "ann", "--space", "app")
    shared = operations.memories.remember(server, {"content": "Helpers go in app/_utils.py"}).memory
    operations.admin.keep_up(server, tends=False)
    repo.commit({"app/_utils.py": None})
    assert (bool(stale(alone)), stale(shared)) == (True, [])
    operations.admin.keep_up(workspace_of(book), tends=False)
    assert stale(shared) == ["app/_utils.py is gone."]
