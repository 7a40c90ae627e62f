import os
from datetime import timedelta


def aged(file, clock, days):
    moment = (clock.now - timedelta(days=days)).timestamp()
    os.utime(file, (moment, moment))


def test_staleness_goes_by_front_matter_then_git_then_the_file(open_book, save, git, clock):
    save("declared.md", "---\nlast_updated: 2024-01-01\nowner: [ops, web]\n---\nText.")
    save("fresh.md", "---\nlast_updated: 2025-03-01\n---\nText.")
    save("sub/cömmitted file.md", "Text.")
    save("edited.md", "Text.")
    git("init"), git("add", "memory_bank"), git("commit", "-m", "x", "--date", "2024-06-01T12:00Z")
    aged(save("edited.md", "Other text."), clock, 1)
    aged(save("untracked.md", "Text."), clock, 100)

    stale = open_book().bank.stale()

    assert [(each.path, each.dated_by, each.owner, each.days) for each in stale] == [
        ("declared.md", "last_updated", "ops, web", 436),
        ("sub/cömmitted file.md", "git", None, 283),
        ("untracked.md", "file", None, 100),
    ]
    assert stale.notices == []
    assert len(open_book(settings={"stale_days": 300}).bank.stale()) == 1


def test_a_shallow_clone_is_not_taken_for_a_fresh_bank(open_book, save, git, home, monkeypatch):
    save("a.md", "Text.")
    (
        git("init"),
        git("add", "memory_bank"),
        git("commit", "-m", "x"),
        git("commit", "--allow-empty", "-m", "y"),
    )
    git("clone", "--depth", "1", home.as_uri(), "clone")
    monkeypatch.chdir(home / "clone")
    assert "shallow" in open_book().bank.stale().notices[0]


def test_a_question_that_keeps_finding_nothing_gets_a_suggestion(book):
    book.bank.init()
    for query in ("How do I fix the ledger timeout error?", "fix ledger timeout error", "who likes tea"):
        book.recall(query), book.recall("ok, thanks")
    assert book.bank.suggest() == []
    book.context("ledger timeout error")

    (draft,) = book.bank.suggest()

    assert draft.path == "common_errors/how-do-i-fix-the-ledger-timeout-error.md"
    assert draft.reason == "Asked 3 times since 2025-03-12 without a strong match."
    assert "- fix ledger timeout error" in draft.content


def test_a_question_answered_since_gets_none(book, save):
    book.bank.init()
    for _ in range(3):
        book.recall("ledger timeout error")
    assert book.bank.suggest()
    save("ledger.md", "A ledger timeout error means that the pool is full.")
    assert book.bank.suggest() == []


def test_check_names_broken_links_and_those_that_leave(book, save):
    save("api/Auth Guide.md", '---\naliases: [Login]\n---\n## Token life?\n<a id="old"></a> [[index]]')
    save("api/flow.png", b"\x89PNG")
    sound = [
        "[[auth guide]] [[api/Auth Guide#Token life|x]] [[Login]] ![[flow.png]] [[Auth Guide#^block]]",
        "[a](api/Auth%20Guide.md#token-life) [b](/api/flow.png) [c](api/) [e](<api/Auth Guide#old>)",
        "[f](https://example.com/x) [g](mailto:a@example.com) `[[code]]` [[{{date}}]] [d](#top)",
    ]
    faulty = ["[[absent]]", "[a](api/absent.md)", "[[Auth Guide#Absent]]", "[a](../README.md)"]
    save("index.md", "\n".join(sound + faulty))
    assert [(each.line, each.severity) for each in book.bank.check()] == [
        *((line, "error") for line in (4, 5, 6)),
        (7, "warning"),
    ]
