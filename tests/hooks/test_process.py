import json
import os
import subprocess
import sys
from dataclasses import make_dataclass
from datetime import UTC, datetime, timedelta

import pytest

from mossbook.core import generated
from mossbook.hooks import log
from mossbook.workspace.settings import load_settings
from tests.support import run_mossbook


def modules_loaded_by(event):
    done = run_mossbook(
        "hook", input=json.dumps(event).encode(), PYTHONPROFILEIMPORTTIME="1", MOSSBOOK_MODEL="default"
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"not json", "not a JSON object"),
        (b"[1]", "not a JSON object"),
        (b"[" * 100_000, "not a JSON object"),
        (bytes(range(256)), "binary"),
        (b'{"hook_event_name": ["Stop"]}', "no hook_event_name"),
        (b'{"hook_event_name": "Stop", "session_id": 7}', "no session_id"),
        (b'{"hook_event_name": "Teatime", "session_id": "a"}', "not an event"),
    ],
    ids=lambda each: str(each[:20]),
)
def test_garbage_injects_nothing_and_is_logged(cli, store, data, cause):
    assert cli("hook", input=data).output == ""
    (finding,) = log.findings(load_settings())
    assert not finding.ok and cause in finding.detail and not store.exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_event_is_read_however_a_shell_encodes_it(host, cli, encoding):
    claude = host()
    assert (
        claude.handle in cli("hook", input=f"{json.dumps(claude.event('start'))}\r\n".encode(encoding)).stdout
    )


def test_text_that_cannot_be_stored_is_mended(host, book, consent, failures):
    claude = host()
    claude.ask("Parse \0 this \ud800 text")
    claude.answer("word " * 100_000)
    assert book.count() == 2 and not failures()


@pytest.mark.parametrize(
    "arguments",
    [["hook", "--nonsense", "stop"], ["hook", "--host"], ["--space", "pause", "hook", "--host=x"]],
)
def test_no_arguments_make_it_fail(arguments, failures):
    done = run_mossbook(*arguments, input=b"{}")
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"") and failures()


def test_the_registered_command_needs_no_environment(host, tmp_path, store):
    (tmp_path / "s.toml").write_text("capture = true")
    options = [
        "--store",
        tmp_path / "m.db",
        "--config",
        tmp_path / "s.toml",
        "--state-folder",
        tmp_path / "state",
    ]
    event = host("gemini").event("prompt", prompt="Deploy the billing service")
    run_mossbook("hook", "--host", "gemini", *options, input=json.dumps(event).encode())
    assert b"Deploy the billing" in run_mossbook("list", "--store", tmp_path / "m.db").stdout
    assert (tmp_path / "state").exists() and not store.exists()


def test_pitfall_26_a_broken_store_blocks_nothing_and_doctor_shows_why(host, store, cli):
    store.parent.mkdir()
    store.write_bytes(b"rubbish" * 1000)
    claude = host(processes=True)
    assert claude.start() == claude.ask("Deploy it to staging") == claude.send("compact") == ""
    assert store.read_bytes() == b"rubbish" * 1000
    store.unlink()
    assert "3 failures, last in claude-code PreCompact" in cli("doctor", status=1).stdout


def test_pitfall_26_a_locked_store_is_still_read_and_its_transcript_waits(host, book, failures):
    book.remember("Never touch production", tags=["safety-critical"])
    claude = host()
    claude.write("user", "Deploy it to staging")
    with book._workspace.writing():
        assert "Never touch production" in claude.compact()
    assert "locked" in failures()
    assert "Task: Deploy it to staging" in claude.compact()


def test_a_missing_transcript_is_logged_unless_the_conversation_is_only_beginning(host, failures):
    claude = host()
    claude.start()
    claude.send("prompt", prompt="Deploy it to staging")
    assert not failures()
    assert claude.send("reply", last_assistant_message="Deployed to staging.") == ""
    assert str(claude.transcript.name) in failures()
    assert "Last reply: Deployed to staging." in host().start()


def test_broken_settings_are_logged(host, home, failures):
    (home / "settings.toml").write_text("capture = = 1")
    assert host().start() == "" and "not valid TOML" in failures()


@pytest.mark.skipif(os.name == "nt", reason="process groups")
def test_pitfall_25_no_process_is_left_behind(host, book, consent):
    claude = host()
    claude.write("user", "Deploy it to staging")
    for moment in ("start", "prompt", "reply", "end"):
        command = [sys.executable, "-m", "mossbook", "hook"]
        with subprocess.Popen(command, stdin=-1, stdout=-1, start_new_session=True) as process:
            process.communicate(json.dumps(claude.event(moment, prompt="Deploy it")).encode(), timeout=60)
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
    assert book.sessions.list()[0].ended_at


def test_pitfall_25_a_hook_whose_input_never_ends_leaves_by_itself(failures):
    with subprocess.Popen([sys.executable, "-m", "mossbook", "hook"], stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0
    assert "gave up" in failures()


def test_only_a_real_prompt_loads_the_model(host, book):
    book.remember("We deploy on Fridays")
    book.sessions.checkpoint("Deploy on Friday")
    claude, heavy = host(), {"onnxruntime", "tokenizers", "click", "mcp", "huggingface_hub"}
    for_prompts = {"mossbook.recall.rank.score", "mossbook.text.language", "numkong"}
    assert not (heavy | for_prompts) & modules_loaded_by(claude.event("start"))
    assert not heavy & modules_loaded_by(claude.event("prompt", prompt="ok, thanks"))
    assert "onnxruntime" in modules_loaded_by(claude.event("prompt", prompt="When do we deploy?"))


def test_a_hook_never_downloads_a_model(host, book, tmp_path, monkeypatch):
    book.remember("We deploy the billing service on Fridays")
    monkeypatch.setenv("MOSSBOOK_MODEL", "default")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")
    assert "Fridays" in host(processes=True).ask("When do we deploy the billing service?")
    assert not (tmp_path / "hub").exists()


def test_old_failures_and_a_few_slow_searches_are_not_held_against_the_hooks():
    settings, now = load_settings(), datetime.now(UTC)
    log.note_failure(settings.state_folder, "codex Stop", "An old fault.", now - timedelta(days=4))
    verdicts = []
    for _ in range(5):
        verdicts += [each.ok for each in log.findings(settings)]
        log.note_failure(settings.state_folder, "codex UserPromptSubmit", log.TOO_SLOW, now)
    assert verdicts == [True] * 5 and not log.findings(settings)[0].ok


def test_the_log_stays_small():
    settings = load_settings()
    for number in range(500):
        log.note_failure(settings.state_folder, "codex Stop", f"{number} {'long ' * 200}", datetime.now(UTC))
    assert log.log_path(settings.state_folder).stat().st_size < 201_000
    assert any(": 499 long" in each.detail for each in log.findings(settings))


def test_doctors_trial_is_answered_and_leaves_nothing(cli, store, failures):
    assert cli("hook", input='{"hook_event_name": "MossbookCheck"}').stdout == "{}\n"
    assert not store.exists() and not failures()


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("moment", "unused"),
    [
        ("start", "book journal.edit inference.loader store.sqlite.backups"),
        ("prompt", "book journal.purge journal.undo journal.write exchange bank.documents"),
        ("reply", "numpy book journal.usage store.sqlite.search"),
        ("end", "numpy book journal recall store.sqlite.checks"),
    ],
)
def test_a_hook_imports_only_what_its_moment_uses(host, book, failures, moment, unused):
    book.remember("We deploy on Fridays")
    agent = host()
    agent.write("user", "When do we deploy?")
    event = agent.event(moment, prompt="When do we deploy?" if moment == "prompt" else "")
    imported = {each.removeprefix("mossbook.") for each in modules_loaded_by(event)}
    assert "events.handler" in imported and not failures()
    assert not imported & set(unused.split())


def test_generated_methods_are_compiled_once_and_a_damaged_copy_is_replaced(tmp_path, monkeypatch):
    def compiles():
        compiled = []
        monkeypatch.setattr(
            generated, "compile", lambda *a, **k: compiled.append(a) or compile(*a, **k), False
        )
        with generated.compiled_once():
            point = make_dataclass("Point", ["x", ("y", int, 2)], frozen=True)
        assert point(1) == point(1, 2) != point(2) and repr(point(1)) == "Point(x=1, y=2)"
        return bool(compiled)

    monkeypatch.setattr(generated, "cache_from_source", lambda _: str(tmp_path / "kept.pyc"))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    assert [compiles(), compiles()] == [True, False]
    (kept,) = tmp_path.iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])
    assert [compiles(), compiles()] == [True, False]
