import json
import re
import sys

import pytest

from tests.support import ids_in, run_mossbook


def remember(cli, *arguments):
    return ids_in(cli("remember", *arguments).stdout)[0]


def data(cli, *arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def test_store_find_correct_and_undo(cli):
    memory_id = remember(
        cli, "We", "deploy on Fridays", "--type", "decision", "--tag", "ops", "--tag", "release"
    )
    assert "strong  We deploy on Fridays" in cli("recall", "deploy Fridays").stdout
    assert "score " in cli("recall", "deploy", "--explain").stdout
    assert "] We deploy on Fridays\n" in cli("context", "deploy Fridays").stdout
    assert (
        "version 2" in cli("edit", memory_id[4:9], "--content", "We deploy on Tuesdays", "--tag", "").stdout
    )
    assert (data(cli, "show", memory_id)["tags"], "Tuesdays" in cli("show", memory_id).stdout) == ([], True)
    assert "content: We deploy on Tuesdays" in cli("show", memory_id, "--history").stdout
    cli("archive", memory_id, "--reason", "moved")
    assert "Only archived" in cli("recall", "deploy Tuesdays").stderr
    assert [change["operation"] for change in data(cli, "log")] == ["archive", "update", "remember"]
    cli("undo", input="y\n")
    cli("undo", ids_in(cli("log").stdout, "chg")[2])
    assert [memory["content"] for memory in data(cli, "list")] == ["We deploy on Fridays"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_comes_from_standard_input(cli, encoding):
    stored = json.loads(cli("remember", "--json", input="Grüße\nzweite Zeile".encode(encoding)).stdout)
    assert stored["memory"]["content"] == "Grüße\nzweite Zeile"


def test_edit_opens_an_editor(cli, monkeypatch, tmp_path):
    (tmp_path / "editor.py").write_text("import sys\nopen(sys.argv[1], 'w').write('Edited\\n')")
    monkeypatch.setenv("VISUAL", f'"{sys.executable}" "{tmp_path / "editor.py"}"')
    assert data(cli, "edit", remember(cli, "Draft"))["content"] == "Edited"


def test_purge_needs_a_yes(cli):
    memory_id = remember(cli, "Regretted")
    for answer in ("", "n\n"):
        assert "--yes" in cli("purge", memory_id, input=answer, status=1).stderr
    cli("purge", memory_id, input="y\n")
    assert "was purged" in cli("show", memory_id, status=1).stderr


def test_export_pipes_into_import(cli, tmp_path):
    remember(cli, "Travels")
    text, other = cli("export").stdout, ("--store", tmp_path / "other.db")
    assert "Added 1 memory" in cli(*other, "import", "-", input=text).stdout
    cli("export", "-o", tmp_path / "again.jsonl", "--only", "nowhere", status=1)  # leaves no file in the way
    cli("export", "-o", tmp_path / "again.jsonl", *other)
    assert (tmp_path / "again.jsonl").read_text() == text
    assert "exists already" in cli("export", "-o", tmp_path / "again.jsonl", status=1).stderr


def test_spaces_are_listed_renamed_and_merged(cli):
    remember(cli, "One", "--space", "one")
    cli("--space", "two", "remember", "Two")
    assert "The space default of" in cli("list").stderr
    assert len(data(cli, "list", "--all-spaces")) == 2
    cli("space", "rename", "one", "first")
    cli("space", "merge", "two", "first")
    assert [(space["name"], space["memories"]) for space in data(cli, "space", "list")] == [("first", 2)]


def test_stored_text_is_never_markup_or_an_escape_sequence(cli):
    memory_id = remember(cli, "[bold]red[/nope] :smile: \x1b]0;title\x07")
    for result in (cli("list"), cli("show", memory_id), cli("recall", "red")):
        assert r"[bold]red[/nope] :smile: \x1b]0;title\x07" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["remember", ""], "content is empty"),
        (["remember", "x", "--type", "note"], "Valid: framework"),
        (["remember", "x", "--extra", "{oops"], "must be an object"),
        (["list", "--since", "13/13/2020"], "since"),
        (["show", "nothing"], "no memory"),
        (["undo", "nothing"], "no change"),
        (["import", "missing.jsonl"], "missing.jsonl"),
        (["list", "--store", "."], "is a folder"),
        (["export", "-o", "no/such/folder.jsonl"], "folder.jsonl"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(cli, arguments, message):
    assert message in cli(*arguments, status=1).stderr


def test_a_slip_in_a_name_gets_a_suggestion_that_works(cli):
    assert "Did you mean 'recall'" in cli("recal", "x", status=2).stderr
    assert "Did you mean 'recall'" in cli("search", "x", status=2).stderr
    assert "section" not in cli("remember", "x", "--type", "note", status=1).stderr
    cli("remember", "x")
    suggested = cli("undo", input="", status=1).stderr.split("`")[1]
    assert "Undid" in cli(*suggested.split()[1:]).stdout


def test_doctor_says_what_is_wrong_and_how_to_mend_it(cli, home, monkeypatch):
    assert all(finding["ok"] for finding in data(cli, "doctor"))
    monkeypatch.setenv("MOSSBOOK_MODEL", "example/not-downloaded")
    assert "mossbook doctor --repair" in cli("doctor", status=1).stdout
    (home / "settings.toml").write_text("modle = 1")
    assert "Did you mean 'model'" in cli("doctor", status=1).stdout


def test_the_shell_completes_commands_and_ids(cli):
    memory_id = remember(cli, "Something")
    assert "_MOSSBOOK_COMPLETE" in cli("completion", "zsh").stdout
    for words, expected in (("mossbook rem", "remember"), ("mossbook show mem_", memory_id)):
        variables = {
            "_MOSSBOOK_COMPLETE": "bash_complete",
            "COMP_WORDS": words,
            "COMP_CWORD": str(words.count(" ")),
        }
        assert run_mossbook(**variables).stdout.decode().split() == [f"plain,{expected}"]


def test_pitfall_18_text_is_utf8_whatever_the_locale():
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1252"}
    run_mossbook("remember", "Müller 你好", MOSSBOOK_MODEL="none", **locale)
    run_mossbook("remember", input="Привет".encode(), MOSSBOOK_MODEL="none", **locale)
    listed = run_mossbook("list", **locale).stdout.decode()
    assert ("Müller 你好" in listed, "Привет" in listed) == (True, True)


@pytest.mark.sqlite_only
def test_the_demo_does_the_main_job_on_a_scratch_store(store):
    done = run_mossbook("demo")
    _, learns, stays_true, follows, asked, connect = re.split(r"\n\d\. ", done.stdout.decode())
    assert "Mossbook learned: “we use uv here, never pip”" in learns
    assert "possibly replaced by" in stays_true and "! Stale: fares.py has moved to pricing.py." in stays_true
    assert "Task: Let passengers move" in follows and "] we use uv here, never pip" in follows
    assert all(answer in asked for answer in ("PostgreSQL", "rollback.sh", "no vessel"))
    assert "strong  We deploy to production on Tuesdays" in asked and "mossbook setup" in connect
    assert '"-P",' in connect  # or a repository's own modules would be imported
    assert (done.returncode, done.stderr, store.exists()) == (0, b"", False)


@pytest.mark.skipif(sys.platform == "win32", reason="TZ is not read there")
def test_a_bare_date_is_shown_as_that_day_in_any_zone(cli):
    remember(cli, "We launched", "--occurred-at", "2025-03-01")
    assert b"2025-03-01" in run_mossbook("list", TZ="EST5").stdout


def test_undo_with_no_change_named_takes_back_a_whole_import(cli, tmp_path):
    source = tmp_path / "source.db"
    for text in ("First", "Second"):
        cli("remember", text, "--store", source)
    remember(cli, "Mine")
    cli("import", "-", input=cli("export", "--store", source).stdout)

    cli("undo", input="y\n")

    assert [each["content"] for each in data(cli, "list")] == ["Mine"]


def test_only_what_is_archived_is_called_archived(cli):
    remember(cli, "We deploy on Fridays")
    assert "archived" not in cli("recall", "deploy Fridays", "--ranking", "classic", "--min-score", 1).stderr


@pytest.mark.sqlite_only
@pytest.mark.parametrize("command", [["recall", "deploys"], ["list"], ["log"], ["export"], ["space", "list"]])
def test_reading_a_mistyped_store_is_an_error_and_makes_nothing(cli, tmp_path, command):
    assert "There is no store" in cli(*command, "--store", tmp_path / "memroy.db", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_mistyped_space_is_questioned(cli):
    cli("remember", "We deploy on Fridays", "--space", "shop")
    assert "Did you mean 'shop'" in cli("recall", "deploy", "--space", "shpo", status=1).stderr
    assert "shpo" not in cli("space", "list").stdout
    assert "Did you mean 'global'" in cli("remember", "I like tea", "--space", "globl").stderr
    assert cli("remember", "Sow in March", "--space", "allotment").stderr == ""
