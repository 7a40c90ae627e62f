import subprocess

import pytest

from mossbook import Conflict, InvalidInput, NotFound
from tests.support import contents


def git(folder, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    subprocess.run(["git", *identity, "-C", folder, *arguments], check=True, capture_output=True)


@pytest.fixture
def repository(tmp_path):
    def made(place, remote=None):
        folder = tmp_path / place
        folder.mkdir(parents=True)
        git(folder, "init")
        git(folder, "commit", "--allow-empty", "-m", "start")
        if remote:
            git(folder, "remote", "add", "origin", remote)
        return folder

    return made


@pytest.fixture
def book_in(open_book, monkeypatch):
    def opened(folder):
        monkeypatch.chdir(folder)
        return open_book()

    return opened


def test_reads_cover_the_current_space_and_global(open_book):
    one, other = open_book(space="one"), open_book(space="other")
    own = one.remember("Tabs in this project").memory
    one.remember("Spaces everywhere", space="global")
    assert contents(other.recall("tabs spaces")) == ["Spaces everywhere"]
    assert (one.count(), other.count(), other.count(space="one"), other.count(space="*")) == (2, 1, 1, 2)
    assert (len(one.audit()), len(other.audit())) == (2, 1)
    with pytest.raises(InvalidInput, match="--space one"):
        other.update(own.id, "Hijacked")
    with pytest.raises(NotFound, match="Spaces: one, global"):
        other.recall("tabs", space="typo")


def test_another_space_does_not_move_the_scores(open_book):
    one = open_book(space="one")
    one.remember_many([{"content": "The cache is Redis"}, {"content": "The queue is Kafka"}])
    before = one.recall("redis cache")[0].why["words"]
    open_book(space="other").remember_many({"content": f"Redis cache note {n}"} for n in range(50))
    assert one.recall("redis cache")[0].why["words"] == before


def test_pitfall_22_two_folders_of_one_name_are_two_spaces(repository, book_in):
    first, second = book_in(repository("a/app")), book_in(repository("b/app"))
    first.remember("First's")
    second.remember("Second's")
    assert (first.space, second.space) == ("app", "app-2")
    assert (contents(first.recall("")), contents(second.recall(""))) == (["First's"], ["Second's"])


def test_pitfall_22_worktrees_subfolders_and_clones_share_a_space(repository, book_in, tmp_path):
    main = repository("main")
    book_in(main).remember("Before it had a remote")
    git(main, "remote", "add", "origin", "https://user:hunter2@Example.invalid/Team/App.git")
    book_in(main).remember("After")
    git(main, "worktree", "add", tmp_path / "feature")
    (main / "src").mkdir()
    for folder in (tmp_path / "feature", main / "src", repository("clone", "git@example.invalid:team/app")):
        assert book_in(folder).count() == 2
    assert "hunter2" not in str(book_in(main).spaces())
    assert (book_in(tmp_path).space, book_in(tmp_path).count()) == ("default", 0)


def test_a_repository_called_global_is_not_the_global_space(repository, book_in):
    assert book_in(repository("global")).remember("Local").memory.space == "global-2"


def test_a_renamed_space_answers_to_both_names_until_undone(open_book):
    book = open_book(space="old")
    memory = book.remember("Kept").memory
    change = book.rename_space("old", "new")
    assert (book.space, book.get(memory.id).space, open_book(space="NEW").count()) == ("new", "new", 1)
    book.undo(change.id)
    assert [(each.name, each.aliases, each.memories, each.current) for each in book.spaces()] == [
        ("old", [], 1, True)
    ]


def test_merged_spaces_are_one_with_their_history_until_undone(open_book):
    one, other = open_book(space="one"), open_book(space="other")
    memory = one.remember("From one").memory
    other.remember("From the other")
    change = one.merge_spaces("one", "other")
    assert (one.space, other.count(), len(other.audit()), len(other.spaces())) == ("other", 2, 3, 1)
    assert not other.remember("From one").created
    other.update(memory.id, "From one, amended")
    assert "From one, amended" in contents(other.recall("amended"))
    other.undo(change.id)
    assert (contents(one.recall("")), contents(other.recall(""))) == (
        ["From one, amended"],
        ["From the other"],
    )
    with pytest.raises(Conflict):
        other.undo(change.id)


def test_a_memory_can_move_to_global_and_back_by_undo(open_book):
    book, other = open_book(space="one"), open_book(space="other")
    book.update(book.remember("I prefer tabs").memory.id, space="global")
    assert contents(other.recall("tabs")) == ["I prefer tabs"]
    book.undo(book.audit()[0].id)
    assert (other.recall("tabs"), book.count()) == ([], 1)


def test_impossible_renames_and_merges_are_refused(open_book):
    book = open_book(space="one")
    book.remember_many({"content": "x", "space": name} for name in ("one", "other", "global"))
    for act, names in (
        (book.rename_space, ("one", "Other")),
        (book.rename_space, ("one", "global")),
        (book.rename_space, ("global", "mine")),
        (book.merge_spaces, ("one", "one")),
        (book.merge_spaces, ("one", "global")),
    ):
        with pytest.raises(InvalidInput):
            act(*names)
    assert len(book.audit()) == 1
