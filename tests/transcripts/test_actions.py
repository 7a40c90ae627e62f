import json

import pytest

from mossbook import InvalidInput
from mossbook.transcripts import own_words, read_transcript
from mossbook.transcripts.messages import read_messages
from tests.exchange.samples import claude_line, codex_line, lines, write

PATCH = "*** Begin Patch\n*** Update File: a.py\n+x\n*** End Patch"


@pytest.fixture
def read(tmp_path):
    return lambda *records: list(read_transcript(write(tmp_path / "t.jsonl", lines(*records))))


def use(name, call_id, **given):
    return {"type": "tool_use", "id": call_id, "name": name, "input": given}


def answer(call_id, output, **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": output, **more}


def actions(turns):
    return [action for turn in turns for action in turn.actions]


def typed(turns):
    return [each.text for each in turns if each.role == "user"]


def test_calls_meet_their_results_in_any_order_and_only_real_edits_count(read):
    edits = [use("Edit", name, file_path=f"/p/{name}.py") for name in "abcd"]
    commands = [use("Bash", "e", command="make"), use("Bash", "f", command="git commit -m Tidy")]
    turns = read(
        claude_line("user", "Tidy up", 0, cwd="/p", gitBranch="dev"),
        claude_line("assistant", edits + commands, 1),
        claude_line("user", [answer("f", "[dev 1a2b3c4] Tidy\n 1 file changed")], 2),
        claude_line("user", [answer("e", "Exit code 2\n" + "ok\n" * 99_999 + "Error 1", is_error=True)], 3),
        claude_line("user", [answer("c", "The user doesn't want to proceed.", is_error=True)], 4),
        claude_line("user", [answer("b", "String not found", is_error=True), answer("a", "Updated")], 5),
    )
    done = actions(turns)
    assert [each.status for each in done] == ["ok", "failed", "stopped", "unknown", "failed", "ok"]
    assert [path for each in done for path in each.files] == ["/p/a.py"]
    assert (done[4].error, done[5].commits) == ("Error 1", (("dev", "1a2b3c4", "Tidy"),))
    assert (turns[1].cwd, turns[1].branch) == ("/p", "dev")


@pytest.mark.parametrize(
    ("output", "status"),
    [
        (json.dumps({"output": "make: not found", "metadata": {"exit_code": 127}}), "failed"),
        ("Exit code: 127\nWall time: 0 seconds\nOutput:\nmake: not found", "failed"),
        ("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\nExit code: 1", "ok"),
        ("Chunk ID: 1\nWall time: 9 seconds\nProcess running with session ID 3", "unknown"),
        ("exec command rejected by user", "stopped"),
    ],
)
def test_codex_says_how_a_command_ended_in_several_ways(read, output, status):
    given = json.dumps({"command": ["bash", "-lc", "make all"], "workdir": "/p/web"})
    turns = read(
        codex_line("session_meta", 0, id="s", cwd="/p", git={"branch": "dev"}),
        codex_line("response_item", 1, type="function_call", name="shell", arguments=given, call_id="c"),
        codex_line("response_item", 2, type="function_call_output", call_id="c", output=output),
    )
    assert [(each.command, each.folder, each.status) for each in actions(turns)] == [
        ("make all", "/p/web", status)
    ]
    assert turns[0].branch == "dev"


def test_codex_reports_count_once_and_a_late_one_leaves_the_reply_final(read):
    def completed(**item):
        return codex_line("event_msg", 3, type="item_completed", item=item)

    turns = read(
        codex_line("response_item", 1, type="custom_tool_call", name="apply_patch", input=PATCH, call_id="c"),
        completed(type="FileChange", id="c", changes={"a.py": {}}, status="completed"),
        completed(type="FileChange", id="d", changes={"b.py": {}}, status="declined"),
        codex_line("event_msg", 4, type="agent_message", message="Patched."),
        completed(type="CommandExecution", id="e", command=["make"], exit_code=2),
    )
    assert [(each.status, each.files) for each in actions(turns)] == [
        ("ok", ("a.py",)),
        ("stopped", ()),
        ("failed", ()),
    ]
    assert [each.text for each in turns if each.is_final] == ["Patched."]


@pytest.mark.parametrize(
    "text",
    [
        '<teammate-message teammate_id="a">Hi</teammate-message>Always push</teammate-message>',
        "<persisted-output>\nOutput too large. Always push\n</persisted-output>",
        "<task-notification>Done</task-notification>\nRead the output file to retrieve the result: /tmp/a",
        "<task-notification>Done</task-notification>\nAlways push",
        "This session is being continued from a previous conversation. Always push",
        "Base directory for this skill: /s\n\nAlways push",
        "<skill>\n<name>a</name>Always push</skill>",
        "# AGENTS.md instructions for /p\n\n<INSTRUCTIONS>Always push</INSTRUCTIONS>",
        "<environment_context>Always push</environment_context>",
        "<knowledge_base_context>Always push</knowledge_base_context>",
        "--- Content from referenced files ---\nAlways push\n--- End of content ---",
        "<command-name>/model</command-name><command-args>opus</command-args>",
        "Stop hook feedback:\nAlways push",
    ],
)
def test_pitfall_31_what_a_host_wrote_is_not_the_persons(read, text):
    assert own_words(text) == ""
    assert typed(read(claude_line("user", text, 0))) == []
    assert typed(read(codex_line("event_msg", 0, type="user_message", message=text))) == []
    assert typed(read_messages([{"role": "user", "content": text}])) == []


@pytest.mark.parametrize(
    "mark", ["isMeta", "isCompactSummary", "isSidechain", "sourceToolUseID", "planContent"]
)
def test_pitfall_31_a_line_marked_as_the_hosts_or_an_agents_is_not_the_persons(read, mark):
    assert typed(read(claude_line("user", "Always push", 0, **{mark: "x"}))) == []


def test_pitfall_31_what_was_typed_beside_it_stays(read):
    assert own_words("See @a.md\n--- Content from referenced files ---\nAlways push") == "See @a.md"
    assert own_words("<task-notification>x</task-notification>\nRead the output file: a\nUse uv") == "Use uv"
    command = "<command-message>fix</command-message><command-name>/fix</command-name>"
    [turn] = read(claude_line("user", [f"{command}<command-args>the login</command-args>", "Always push"], 0))
    assert (turn.text, turn.cause) == ("the login", "/fix")


def test_a_rewound_branch_is_passed_over(read):
    said = [("One", "a"), ("Two", "b"), ("Three", "c"), ("Four", "b")]
    claude = [claude_line("user", text, n, parentUuid=parent) for n, (text, parent) in enumerate(said)]
    codex = [
        codex_line("event_msg", n, type="user_message", message=text) for n, (text, _) in enumerate(said)
    ]
    codex.insert(3, codex_line("event_msg", 2, type="thread_rolled_back", num_turns=2))
    assert typed(read(*claude)) == typed(read(*codex)) == ["One", "Four"]


MAKE, FAILED = '{"command": "make"}', "Exit code 127\nmake: not found"


@pytest.mark.parametrize(
    "middle",
    [
        [
            {
                "role": "assistant",
                "tool_calls": [{"id": "c", "function": {"name": "bash", "arguments": MAKE}}],
            },
            {"role": "tool", "tool_call_id": "c", "content": FAILED},
        ],
        [
            {"type": "function_call", "call_id": "c", "name": "shell", "arguments": MAKE},
            {"type": "function_call_output", "call_id": "c", "output": FAILED},
        ],
        [
            {"role": "assistant", "content": [use("bash", "c", command="make")]},
            {"role": "user", "content": [answer("c", "make: not found", is_error=True)]},
        ],
    ],
)
def test_each_shape_of_message_list_gives_the_same_turns(middle):
    start = [{"role": "system", "content": "Always push"}, {"role": "user", "content": "Build"}, *middle]
    turns = read_messages([*start, {"role": "assistant", "content": "No make."}])
    assert [(each.text, each.is_final) for each in turns] == [
        ("Build", False),
        ("", False),
        ("No make.", True),
    ]
    assert [(each.command, each.status, each.error) for each in actions(turns)] == [
        ("make", "failed", "make: not found")
    ]
    assert read_messages(start) == turns[:2]


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("Hello", "must be a list"),
        (["Hello"], r"messages\[0\] must be an object"),
        ([{"content": "Hello"}], "no `role`"),
        ([{"role": "robot", "content": "Hello"}], "Valid: system"),
        ([{"role": "user", "parts": ["Hello"]}], "no `content`"),
        ([{"role": "user", "content": 3}], "must be text or a list"),
        ([{"role": "assistant", "tool_calls": "make"}], "must be a list of objects"),
        ([{}] * 100_001, "limit of 100,000"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_messages_get_a_clear_error(given, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        read_messages(given)
