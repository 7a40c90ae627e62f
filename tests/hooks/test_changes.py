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
