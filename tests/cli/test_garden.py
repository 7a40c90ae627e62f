import json

import pytest

from tests.garden.actions import copies, create, delete, merge, peek, plan, stored, update
from tests.support import contents, ids_in


def test_a_plan_is_shown_then_piped_applied_and_undone(cli, book):
    target, source = copies(book, "Indent with tabs")
    shown = cli("garden", "plan").stdout
    assert f"to be archived in favour of {target}\n   - Indent with tabs" in shown
    applied = cli("garden", "apply", "-", input=cli("garden", "plan", "--json").stdout).stdout
    assert peek(book, source).superseded_by == target
    cli("undo", ids_in(applied, "chg")[0])
    assert book.count() == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_plan_file_is_read_however_it_was_saved(cli, book, home, encoding):
    text = json.dumps(plan(create("Müller approves")), indent=2, ensure_ascii=False)
    (home / "plan.json").write_bytes(f"\n{text}\n\n".replace("\n", "\r\n").encode(encoding))
    assert "+ Müller approves" in cli("garden", "apply", "plan.json", "--dry-run").stdout
    assert book.count() == 0
    cli("garden", "apply", "plan.json")
    assert contents(book.recall()) == ["Müller approves"]


def test_deleting_needs_approval_and_purging_a_confirmation(cli, book, home):
    (home / "plan.json").write_text(json.dumps(plan(delete(*stored(book, "Old")))))
    assert "Skipped 1 deletion" in cli("garden", "apply", "plan.json").stdout
    cli("garden", "apply", "plan.json", "--deletions", "purge", input="n\n", status=1)
    assert book.count() == 1
    cli("garden", "apply", "plan.json", "--deletions", "purge", input="y\n")
    assert book.count(status="all") == 0


def test_accepting_approves_deletions_with_the_same_option(cli, book):
    filed = book.garden.propose(plan(delete(*stored(book, "Old"))))
    cli("garden", "accept", filed.id, "--deletions", "purge", input="n\n", status=1)
    assert "Skipped 1 deletion" in cli("garden", "accept", filed.id, "--deletions", "skip").stdout
    cli("garden", "accept", filed.id, "--deletions", "purge", "--yes")
    assert (book.count(status="all"), book.garden.inbox()) == (0, [])


def test_a_dry_run_shows_only_the_chosen_actions(cli):
    text = json.dumps(plan(create("First"), create("Second")))
    shown = cli("garden", "apply", "-", "--dry-run", "-a", 2, "--json", input=text).stdout
    assert json.loads(shown) == [create("Second")]


def test_a_review_takes_one_decision_at_a_time(cli, book):
    a, b, c, d = stored(book, "Use tabs", "Indent with tabs", "Keep me", "Later")
    book.garden.propose(plan(merge(a, b, mergedText="Use tabs to indent"), delete(c), update(d, tags=["x"])))
    shown = cli("garden", "review", input="y\nn\ns\n").stdout
    assert "- Use tabs\n   + Use tabs to indent" in shown
    assert sorted(contents(book.recall())) == ["Keep me", "Later", "Use tabs to indent"]
    assert [list(each.actions) for each in book.garden.inbox()] == [[3]]


def test_accepting_the_rest_approves_no_deletion_unseen(cli, book):
    book.garden.propose(plan(create("One"), delete(*stored(book, "Old")), create("Two")))
    cli("garden", "review", input="a\n")
    assert (book.count(), list(book.garden.inbox()[0].actions)) == (3, [2])


def test_a_review_settles_contradictions_and_drops_what_is_out_of_date(cli, book):
    a, b, c, d, e = stored(book, "Port 80", "Port 443", "Use npm", "Use pnpm", "Edited")
    book.garden.apply(plan(update(d, contradictsIds=[c])))
    book.garden.propose(plan(update(b, contradictsIds=[a]), update(e, tags=["x"])))
    book.update(e, "Edited again")
    assert ids_in(cli("garden", "conflicts").stdout) == [c, d]
    shown = cli("garden", "review", input="2\nd\n1\n").stdout
    assert "Out of date" in shown and "0 proposals and 0 conflicts" in shown
    assert sorted(contents(book.recall())) == ["Edited again", "Port 443", "Use npm"]


def test_a_review_writes_a_document_on_a_yes(cli, book, home):
    book.garden.propose(document={"path": "retry.md", "content": "Back off.", "reason": "agreed"})
    assert "+Back off." in cli("garden", "review", input="y\n").stdout
    assert "Back off." in (home / "memory_bank" / "retry.md").read_text()


def test_stored_text_is_neither_markup_nor_an_escape_sequence(cli, book):
    filed = book.garden.propose(plan(create("[bold]x[/bold] \x1b[2J") | {"reason": "\x1b[31m"}))
    shown = cli("garden", "inbox", filed.id).stdout
    assert "[bold]x[/bold] \\x1b[2J" in shown and "\\x1b[31m" in shown


def test_a_script_can_accept_reject_and_settle(cli, book):
    a, b = stored(book, "Port 80", "Port 443")
    filed = book.garden.propose(plan(update(b, contradictsIds=[a]), create("Unwanted")))
    assert [each["id"] for each in json.loads(cli("garden", "inbox", "--json").stdout)] == [filed.id]
    cli("garden", "reject", filed.id, "-a", 2)
    cli("garden", "accept", filed.id)
    cli("garden", "settle", a, b, "--keep", b)
    assert contents(book.recall()) == ["Port 443"]


def test_health_tags_and_run(cli, book):
    copies(book, "Indent with tabs")
    stored(book, "Otters hold hands", tags=["otter"])
    assert "Candidates for merging (1)" in cli("garden", "health").stdout
    assert json.loads(cli("garden", "tags", "--json").stdout) == {"otter": 1}
    assert "Merged away 1 exact duplicate" in cli("garden", "run").stdout
    assert "duplicate" not in json.loads(cli("garden", "health", "--json").stdout)["counts"]


@pytest.mark.parametrize("command", ["plan", "inbox", "review", "conflicts", "health", "tags", "run"])
def test_an_empty_store_says_so(cli, command):
    assert cli("garden", command).output.strip()
