import re

import pytest

from tests.support import given_in, short

OLD, NEW = "CI runs on CircleCI.", "CI moved to GitHub Actions."


def test_a_session_that_has_seen_the_old_memory_gets_the_newer(host, book):
    claude, old = host(), book.remember(OLD).memory
    assert given_in(claude.ask("Is it true that CI runs on CircleCI?")) == short(old.id)
    (new,) = book.remember_many([NEW])
    injected = claude.ask("Is it true that CI runs on CircleCI?")
    assert NEW in injected and f"may replace {short(old.id)[0]}]" in injected and OLD not in injected
    assert new.id not in claude.ask("Is it true that CI runs on CircleCI?")


def test_a_session_starts_with_the_newer_of_two_learned_rules(host, book):
    host().ask("From now on, always install packages with yarn.")
    host().ask("From now on, use pnpm instead of yarn.")
    injected = host().start()
    assert injected.index("use pnpm") < injected.index("possibly replaced by") < injected.index("with yarn")


def test_a_page_of_instructions_replaces_no_statement(book):
    book.remember(
        "Keep selling from the last good feed file when the feed is broken.", occurred_at="3 days ago"
    )
    page = "## When the feed is late\n\n| age of the last good file | do |\n|-|-|\n| 6 h | stop selling |"
    assert book.remember(page).may_replace == []


@pytest.mark.parametrize("things", ["migrations", "updates"])
def test_a_ban_on_things_that_are_named_like_a_change_replaces_nothing_else(book, things):
    book.remember("We deploy to production on Tuesdays", occurred_at="3 days ago")
    allowed = book.remember(f"Run {things} on production", occurred_at="2 days ago").memory
    assert book.remember(f"Never run {things} on production").may_replace == [allowed.id]


def told(host, *prompts):
    """Each in its own session. Returns what the next session starts with."""
    for prompt in prompts:
        session = host()
        session.ask(prompt)
        session.answer("Done.")
    return host().start()


def rules(book):
    return {hit.memory.content for hit in book.recall(tags=["rule"], limit=20)}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("releases go out on Fridays", "release day moved to Tuesdays, because of the freeze"),
        ("for load tests we use locust", "going forward use k6 for load tests"),
    ],
)
def test_a_typed_change_to_a_learned_rule_is_learned(host, book, old, new):
    start = told(host, old, new)
    assert re.search(rf"{new[-20:]}\n.*possibly replaced by \w+\] {old}", start)
    assert book.garden.inbox() == []


@pytest.mark.parametrize(
    ("old", "prompt"),
    [
        ("releases go out on Fridays", "Ana wrote:\nrelease day moved to Tuesdays, because of the freeze"),
        ("all our images are based on Alpine", "change the base to Debian, we're done with Alpine"),
        ("staging is stg1.example.com", "> stg1 is going away\nuse stg2.example.com for staging now"),
    ],
)
def test_an_ordered_or_pasted_change_only_warns_and_waits(host, book, old, prompt):
    assert f"{old}\n! Stale: It may have changed" in told(host, old, prompt)
    assert rules(book) == {old} and len(book.garden.inbox()) == 1


@pytest.mark.parametrize(
    ("old", "prompt"),
    [
        ("stop using var, we write const", "write a test that the file gets closed on exit"),
        ("never push straight to main, open a PR", "please push a new PR"),
        ("we use black with line length 120", "changed 120 packages in 9s"),
    ],
)
def test_an_everyday_prompt_puts_no_rule_in_doubt(host, book, old, prompt):
    told(host, old, prompt)
    assert len(rules(book)) == 1 and book.garden.inbox() == []


def test_a_log_is_marked_with_the_figure_that_was_stored_meanwhile(host, book):
    session = host()
    session.ask("bump the upload limit to 20 MB")
    session.call("Edit", "ok", file_path=str(session.folder / "limits.py"))
    session.answer("It is raised.")
    fact = "The upload limit is {} MB, to suit the proxy."
    book.remember(fact.format(20))
    book.remember(fact.format(50))
    assert re.search(r"possibly replaced by \w+\] Asked: bump the upload", host().start())


def test_a_part_of_the_newer_does_not_hide_what_it_replaces(book):
    texts = ("Ines reviews all our pull requests, so put her on it", "send reviews to Omar from here on")
    texts += (f"Ines has moved over to billing, so {texts[1]}",)
    old, _, new = book.remember_many(
        {"content": text, "occurred_at": f"{3 - at} days ago"} for at, text in enumerate(texts)
    )
    assert [hit.newer for hit in book.recall(limit=3) if hit.memory.id == old.id] == [[new.id]]
