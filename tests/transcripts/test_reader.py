import subprocess
import sys

import pytest

from mossbook import InvalidInput
from mossbook.transcripts import ToolCall, own_words, read_transcript, session_handle
from tests.exchange.samples import (
    CLAUDE_CODE,
    CODEX,
    CONVERSATION,
    TODO,
    claude_line,
    codex_item,
    lines,
    memories,
    write,
)


def kept(turns):
    return {each.source_key: each.text for each in turns if each.role == "user" or each.is_final}


def test_pitfall_09_only_what_was_said_comes_out(tmp_path):
    turns = list(read_transcript(write(tmp_path / "t.jsonl", lines(*CLAUDE_CODE))))
    assert [(each.role, each.text, each.is_final) for each in turns] == [
        ("user", "Rename the café module", False),
        ("assistant", "Looking.", False),
        ("assistant", "", False),
        ("assistant", "Done.", True),
        ("user", "yes", False),
        ("assistant", "Done.", True),
        ("user", "yes", False),
    ]
    assert turns[2].tool_calls == (ToolCall("TodoWrite", TODO),)
    assert len(kept(turns)) == 5


def test_codex_messages_come_once_with_their_conversation_also_on_resuming(tmp_path):
    path = write(tmp_path / "t.jsonl", lines(*CODEX))
    turns = list(read_transcript(path))
    assert [each.text for each in turns] == ["Add a test", "", "Added."]
    assert turns[1].tool_calls == (ToolCall("update_plan", {"plan": []}),)
    assert {(each.host, each.session, each.cwd) for each in turns} == {
        ("codex", CONVERSATION, "/nowhere/app")
    }
    assert turns[-1].offset > 0 and list(read_transcript(path, offset=turns[-1].offset)) == turns


@pytest.mark.parametrize("records", [CLAUDE_CODE, [*CODEX, codex_item("user", "Add a test", 9)]])
def test_a_file_read_as_it_grows_gives_the_keys_of_the_whole(tmp_path, records):
    whole, path = lines(*records).encode(), tmp_path / "t.jsonl"
    seen, offset = {}, 0
    for size in [*range(0, len(whole), 37), len(whole)]:
        path.write_bytes(whole[:size])
        for turn in read_transcript(path, offset=offset):
            seen |= {turn.source_key: turn.text} if turn.text else {}
            offset = turn.offset
    assert seen == {each.source_key: each.text for each in read_transcript(path) if each.text}


@pytest.mark.parametrize("written", [2, 3, 5, 6])
def test_a_reply_taken_from_the_event_has_the_key_that_an_import_gives_it(tmp_path, keyword_book, written):
    path = write(tmp_path / "t.jsonl", lines(*CLAUDE_CODE[:written]))
    hooked = kept(read_transcript(path, last_reply="Done.\n"))
    keyword_book.import_from(write(path, lines(*CLAUDE_CODE[:6])))
    assert hooked == {each.source_key: each.content for each in memories(keyword_book)}
    assert {each.session for each in memories(keyword_book)} == {session_handle("claude-code", CONVERSATION)}


def test_a_remark_before_a_running_tool_is_not_final(tmp_path):
    turns = read_transcript(write(tmp_path / "t.jsonl", lines(*CLAUDE_CODE[:4])))
    assert list(kept(turns).values()) == ["Rename the café module"]


def test_a_prompt_typed_midway_counts_and_a_command_does_not(tmp_path):
    queued = {
        "type": "attachment",
        "sessionId": "s",
        "attachment": {"type": "queued_command", "prompt": "Also lint"},
    }
    command = claude_line("user", "<command-name>/review</command-name>", 20)
    records = [queued, claude_line("assistant", "Done.", 19), command, claude_line("assistant", "Done.", 21)]
    turns = read_transcript(write(tmp_path / "t.jsonl", "junk\n[1]\n" + lines(*records)))
    assert list(kept(turns).values()) == ["Also lint", "Done.", "Done."]


def test_a_tag_that_is_mentioned_stays_and_one_that_is_cut_short_goes():
    assert own_words("What is <system-reminder> for?") == "What is <system-reminder> for?"
    assert own_words("Hello\n<knowledge_base_context>\nOurs, cut sh") == "Hello"
    assert own_words("a <ide_selection>" * 50_000).count("<") == 50_000


def test_a_missing_transcript_is_an_error(tmp_path):
    with pytest.raises(InvalidInput, match="no transcript"):
        list(read_transcript(tmp_path / "gone.jsonl"))


def test_hooks_can_afford_to_import_it():
    code = "import sys, mossbook.transcripts; sys.exit(bool({'numpy', 'apsw'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
