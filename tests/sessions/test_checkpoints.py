import io

import pytest

from mossbook import InvalidInput, NotFound
from mossbook.access import tokens
from mossbook.book import book_on, workspace_of
from tests.support import bytes_beside, fake_key


def on_branch(folder, branch):
    (folder / ".git").mkdir(parents=True, exist_ok=True)
    (folder / ".git" / "HEAD").write_text(f"ref: refs/heads/{branch}\n")


def test_the_whole_state_comes_back_in_another_book(book, open_book):
    book.sessions.checkpoint(
        task="Move billing to Postgres",
        done=["Dumped the schema"],
        in_progress=["Copying invoices"],
        next=["Switch the readers", "Drop the old tables"],
        blockers=["No replica yet"],
        counters={"tables": 12},
        quick_resume="Half of the invoices are across.",
    )
    assert open_book().sessions.resume().text.splitlines()[1:-1] == [
        '<checkpoint of="earlier work" saved="just now">',
        "Task: Move billing to Postgres",
        "Where it stands: Half of the invoices are across.",
        "In progress: Copying invoices",
        "Next:",
        "- Switch the readers",
        "- Drop the old tables",
        "Blocked by: No replica yet",
        "Done: Dumped the schema",
        "Counters: tables 12",
        "</checkpoint>",
    ]


def test_with_a_task_it_is_the_whole_state_and_without_one_an_amendment(book):
    book.sessions.checkpoint("Port the parser", next=["Lexer"], blockers=["No grammar"])
    amended = book.sessions.checkpoint(next=["Tests"])
    assert (amended.task, amended.next, amended.blockers) == ("Port the parser", ["Tests"], ["No grammar"])
    whole = book.sessions.checkpoint("Port the parser", done=["Tests"])
    assert (whole.done, whole.next, whole.blockers) == (["Tests"], [], [])
    assert len(book.sessions.list()) == 1


def test_each_session_gets_its_own_and_a_line_for_the_others(book, clock):
    book.sessions.checkpoint("Port the parser", next=["Port the lexer"], session="a")
    clock.advance(hours=3)
    book.sessions.checkpoint("Write the manual", next=["Outline it"], session="b")
    own, fresh = book.sessions.resume(session="a").text, book.sessions.start().text
    assert 'of="this session"' in own and "Port the lexer" in own and "Outline it" not in own
    assert 'of="earlier work"' in fresh and "Outline it" in fresh and "Port the lexer" not in fresh
    assert "- Port the parser (3 hours ago, a)" in fresh


def test_without_a_handle_another_task_does_not_replace_an_open_one(book):
    book.sessions.checkpoint("Fix bug 1", next=["Reproduce it"])
    book.sessions.checkpoint("Fix bug 2", next=["Bisect"])
    assert "Bisect" in book.sessions.resume().text
    assert "Reproduce it" in book.sessions.resume("Fix bug 1").text


def test_a_fresh_start_gets_its_own_branch_and_worktree(open_book, home, monkeypatch):
    on_branch(home / "app", "main")
    monkeypatch.chdir(home / "app")
    book = open_book(space="app")
    book.sessions.checkpoint("Release 2.0", next=["Tag it"])
    on_branch(home / "app", "fix")
    text = book.sessions.resume().text
    assert "Tag it" not in text and "- Release 2.0 (main, " in text
    on_branch(home / "app", "main")
    assert "Tag it" in book.sessions.resume().text

    on_branch(home / "other", "main")
    monkeypatch.chdir(home / "other")
    elsewhere = open_book(space="app").sessions
    assert "Tag it" not in elsewhere.resume().text
    assert "Tag it" in elsewhere.resume("the 2.0 release").text


def test_outside_a_repository_the_folder_does_not_matter(book, open_book, tmp_path, monkeypatch):
    book.sessions.checkpoint("Plan the trip", next=["Book the train"])
    monkeypatch.chdir(tmp_path)
    assert "Book the train" in open_book().sessions.resume().text


@pytest.mark.parametrize("task", ["Port the parser", "Port the parser to Rust", None])
def test_a_task_that_a_later_session_finishes_is_closed(book, clock, task):
    book.sessions.checkpoint("Port the parser", next=["Lexer"], session="a")
    clock.advance(days=1)
    book.sessions.checkpoint(task, finished=True, session="b")
    assert book.sessions.resume().text == ""


def test_a_blocker_ends_with_its_task_and_no_other(book, clock):
    def blocker(text, **fields):
        return book.remember(text, tags=["#Blocker"], **fields).memory.id

    standing = blocker("Legal has not approved the licence")
    named = blocker("The grammar file is missing")
    clock.advance(hours=1)
    book.sessions.checkpoint("Write the manual", session="b")
    book.sessions.checkpoint("Port the parser", blockers=["Missing grammar file"], session="a")
    own, others = blocker("CI is down", session="a"), blocker("No screenshots", session="b")
    either = blocker("The office is flooded")
    saved = book.sessions.checkpoint(finished=True, session="a")
    assert set(book.sessions.resume().protected) == {standing, others, either}
    assert own in saved.notices[0] and named in saved.notices[0]
    assert book.get(own).tags == ["former-blocker"]
    book.undo(book.audit()[0].id)
    assert own in book.sessions.resume().protected


def test_ending_a_session_leaves_its_task_open_and_a_record_for_forgetting(book):
    handle = book.sessions.start().session
    assert book.sessions.checkpoint("Port the parser", next=["Lexer"]).session == handle
    assert book.sessions.end().ended_at == book.sessions.list()[0].ended_at is not None
    book.export_to(exported := io.StringIO())
    assert any('"ended-session"' in line and handle in line for line in exported.getvalue().splitlines())
    with pytest.raises(NotFound, match="No session is open here"):
        book.sessions.end()
    assert "Lexer" in book.sessions.resume().text


def test_checkpoints_travel_with_an_export(book, open_book, tmp_path):
    book.sessions.checkpoint("Port the parser", next=["Lexer"])
    book.export_to(exported := io.StringIO())
    other = open_book(tmp_path / "other.db")
    other.import_from(io.BytesIO(exported.getvalue().encode()))
    assert "Next: Lexer" in other.sessions.resume().text


def test_pitfall_23_a_checkpoint_holds_no_secret(book, store):
    key = fake_key()
    saved = book.sessions.checkpoint(
        f"Rotate {key}", next=[key], quick_resume=key, counters={key: 1}, session=key
    )
    assert "redacted" in saved.notices[0]
    assert key.encode() not in bytes_beside(store)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "Give the task"),
        ({"task": "  "}, "task is empty"),
        ({"task": "x" * 20_001}, "limit"),
        ({"task": "a", "next": [{"step": 1}]}, "An item of next must be text"),
        ({"task": "a", "counters": {"files": "many"}}, "counter 'files' must be a number"),
        ({"task": "a", "counters": [1]}, "must be an object"),
        ({"task": "a", "finished": "perhaps"}, "finished"),
    ],
)
def test_bad_state_is_refused_and_nothing_is_saved(book, given, message):
    with pytest.raises(InvalidInput, match=message):
        book.sessions.checkpoint(**given)
    assert book.sessions.list() == []


def test_on_a_team_server_each_member_has_their_own_and_no_file_is_touched(book, home):
    def member(name, role="write"):
        _, secret = tokens.create(
            workspace_of(book), f"{name} {role}", spaces=["app"], role=role, principal=name
        )
        return book_on(tokens.authenticate(workspace_of(book), secret)).sessions

    (home / "CURRENT_STATE.json").write_text(served := '{"quickResume": "The server\'s own"}')
    member("one").checkpoint("Port the parser", session="main")
    member("two").checkpoint("Write the manual", session="main")
    text = member("one", "read").resume(session="main").text
    assert "Port the parser" in text and "manual" not in text and "server" not in text
    assert (home / "CURRENT_STATE.json").read_text() == served


def test_pitfall_28_finishing_twice_does_not_finish_another_task(book, clock):
    book.sessions.checkpoint("Port the parser", next=["Lexer"])
    clock.advance(hours=1)
    book.sessions.start()
    book.sessions.checkpoint("Write the manual")
    assert [book.sessions.checkpoint(finished=True).task for _ in range(2)] == ["Write the manual"] * 2
    assert "Next: Lexer" in book.sessions.resume().text
    assert book.sessions.checkpoint(finished=True).task == "Port the parser"


def test_a_task_that_a_later_session_finishes_is_listed_as_finished(book, clock):
    book.sessions.checkpoint("Port the parser", session="a")
    clock.advance(days=1)
    book.sessions.checkpoint("Port the parser", finished=True, session="b")
    assert [each.finished for each in book.sessions.list()] == [True, True]


def test_a_checkpoint_that_does_not_fit_at_all_says_so(book):
    book.sessions.checkpoint("Port the parser")
    assert book.sessions.resume(budget=10).notices == ["The checkpoint did not fit. Raise the budget."]


def test_an_urgent_task_in_the_same_session_leaves_the_first_one_open(book, clock):
    book.sessions.checkpoint("Add dark mode", next=["Pick colours"], session="chat")
    clock.advance(minutes=5)
    (notice,) = book.sessions.checkpoint("Fix login crash", next=["Reproduce it"], session="chat").notices
    assert "Add dark mode" in notice
    book.sessions.checkpoint(finished=True, session="chat")
    book.sessions.checkpoint(finished=True, session="chat")
    assert "Pick colours" in book.sessions.resume(session="chat").text

    clock.advance(minutes=5)
    assert book.sessions.checkpoint("Add dark mode", finished=True, session="chat").notices == []
    assert book.sessions.start().text == ""


def test_going_back_and_forth_between_two_tasks_keeps_each_once(book, clock):
    for step, task in enumerate(["Fix signup crash", "Fix login crash"] * 2):
        book.sessions.checkpoint(task, next=[f"Step {step}"], session="chat")
        clock.advance(minutes=5)
    book.sessions.checkpoint("Fix signup crash", finished=True, session="chat")
    text = book.sessions.start().text
    assert (text.count("Fix login crash"), "Step 3" in text, "signup" in text) == (1, True, False)


def test_a_task_that_is_finished_in_other_words_does_not_linger(book):
    book.sessions.checkpoint("Move billing to Postgres", next=["Copy the invoices"], session="chat")
    saved = book.sessions.checkpoint("Billing is across", finished=True, session="chat")
    assert "the end of 'Move billing to Postgres'" in saved.notices[0]
    assert book.sessions.start().text == ""


def test_a_step_that_is_done_no_longer_waits(book):
    book.sessions.checkpoint("Move billing", in_progress=["Copy invoices"], next=["Switch over"])
    saved = book.sessions.checkpoint(done=["copy invoices"])
    assert (saved.in_progress, saved.next) == ([], ["Switch over"])


def test_a_mistyped_handle_amends_no_other_task(book):
    book.sessions.checkpoint("Rewrite the indexer", next=["Profile it"])
    with pytest.raises(NotFound, match="Check the handle"):
        book.sessions.checkpoint(done=["Something else"], session="ses_wrong")
