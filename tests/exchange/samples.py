"""A small file in each format, and the memories that it holds."""

import json

MAY = 1715176560  # 2024-05-08T13:56:00Z
CONVERSATION = "7f3c2a10-5b1e-4c7d-9a20-0d6e4f8b1c33"


def lines(*records):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)


def node(parent, role, text, second=0, **more):
    content = {"content_type": "text", "parts": [text]}
    message = {"author": {"role": role}, "create_time": MAY + second, "content": content, **more}
    return {"parent": parent, "message": message}


def chat(name, *texts):
    mapping = {
        f"n{index}": node(f"n{index - 1}", ("user", "assistant")[index % 2], text, index)
        for index, text in enumerate(texts)
    }
    return {"title": name, "id": name, "mapping": mapping, "current_node": f"n{len(texts) - 1}"}


def claude_line(role, content, second, **more):
    return {
        "type": role,
        "sessionId": CONVERSATION,
        "uuid": f"00000000-0000-4000-8000-{second:012}",
        "timestamp": f"2024-05-08T13:56:{second:02}.000Z",
        "message": {"role": role, "content": content},
        **more,
    }


def codex_line(kind, second, /, **payload):
    return {"timestamp": f"2024-05-08T13:56:{second:02}.000Z", "type": kind, "payload": payload}


def codex_item(role, text, second):
    return codex_line(
        "response_item", second, type="message", role=role, content=[{"type": "input_text", "text": text}]
    )


def claude_message(name, parent, sender, text, second, **more):
    at = f"2024-05-08T13:56:{second:02}Z"
    return {
        "uuid": name,
        "parent_message_uuid": parent,
        "sender": sender,
        "text": text,
        "created_at": at,
        **more,
    }


CHATGPT = {
    "title": "Ferns",
    "id": "c1",
    "create_time": MAY,
    "current_node": "answer",
    "mapping": {
        "answer": node("page", "assistant", "In shade. \ue200cite\ue202turn0search1\ue201【3†source】", 9),
        "root": {"parent": None, "message": None},
        "system": node("root", "system", "You are helpful."),
        "question": node("system", "user", "Where do ferns grow near Zürich?"),
        "abandoned": node("question", "assistant", "On the moon.", 30),
        "search": node("question", "assistant", "search('ferns')", 2, recipient="web"),
        "page": node("search", "tool", "Results", 3),
    },
}
CLAUDE_AI = {
    "uuid": "c2",
    "name": "Moss",
    "chat_messages": [
        claude_message("a", "root", "human", "Is moss a plant?", 0, attachments=[{"extracted_content": "x"}]),
        claude_message("b", "a", "assistant", "No.", 1),
        claude_message(
            *("c", "a", "assistant", "Hmm. Yes, a bryophyte.", 9),
            content=[{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Yes, a bryophyte."}],
        ),
    ],
}
TODO = {"todos": [{"content": "Run the tests", "status": "pending"}]}
CLAUDE_CODE = [
    {"type": "summary", "summary": "A title", "leafUuid": "x"},
    claude_line("user", "Rename the café module<system-reminder>CLAUDE.md says hi</system-reminder>", 0),
    claude_line(
        "assistant", [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Looking."}], 1
    ),
    claude_line("assistant", [{"type": "tool_use", "name": "TodoWrite", "input": TODO}], 2),
    claude_line("user", [{"type": "tool_result", "content": "Output"}], 3),
    claude_line("assistant", [{"type": "text", "text": "Done."}], 4),
    claude_line("user", "What came before", 5, isCompactSummary=True),
    claude_line("user", "A subagent's task", 6, isSidechain=True),
    claude_line("user", "<knowledge_base_context>\nOurs\n</knowledge_base_context>\nyes", 7),
    claude_line("assistant", [{"type": "text", "text": "Done."}], 8),
    claude_line("user", "yes", 9),
]
CODEX = [
    codex_line("session_meta", 0, id=CONVERSATION, cwd="/nowhere/app"),
    codex_item("developer", "Permissions", 0),
    codex_item("user", "# AGENTS.md instructions for /nowhere/app\n\nBe brief", 0),
    codex_item("user", "<some_new_context>cwd</some_new_context>", 0),
    codex_item("user", "Add a test", 0),
    codex_line("event_msg", 1, type="user_message", message="Add a test"),
    codex_line("response_item", 2, type="function_call", name="update_plan", arguments='{"plan": []}'),
    codex_line("response_item", 3, type="function_call_output", output="Output"),
    codex_line(
        "event_msg",
        4,
        type="item_completed",
        item={"type": "AgentMessage", "content": [{"type": "Text", "text": "Added."}]},
    ),
    codex_item("assistant", "Added.", 4),
    codex_line("compacted", 5, message="What came before"),
]
GRAPH = [
    {"type": "relation", "from": "Billing", "to": "Ledger", "relationType": "writes_to"},
    {"type": "entity", "name": "Billing", "entityType": "service", "observations": ["Runs in Zürich"]},
    {"type": "entity", "name": "Ledger", "entityType": "database", "observations": []},
]
MEM0 = {
    "id": "m1",
    "memory": "Prefers crème fraîche",
    "user_id": "cook",
    "metadata": {"topic": "food"},
    "created_at": "2024-05-08T06:56:00-07:00",
    "updated_at": None,
}
BASIC = """---
title: Coffee Brewing
type: note
permalink: drinks/coffee-brewing
tags: [drinks, café]
date: 2024-05-08
---
# Coffee Brewing

Needs a [[Grinder]].

## Observations
- [method] Pour slowly #filter (mornings)
- [decision] @2024-06-01 Buy whole beans

## Other
- [ ] Descale
- requires [[Soft Water]] (for taste)

```
- [code] not an observation
```
"""
INSTRUCTIONS = """# CLAUDE.md
<!-- for
people only -->
@docs/more.md

## Style
- Use British spelling, as in café
- Keep functions short
  and plain

## Release
Tag it, then:

```sh
# publish
make release
```
"""
TABLE = (
    "text,date,tags,author,importance,project\n"
    '"We ship on Fridays, early",2024-05-08,"deploy, team",ops,0.9,web\n'
    "The café closes at six,2024-05-23,,,0.25,office\n"
)
ROWS = [
    {"text": "We ship on Fridays, early", "date": "2024-05-08", "tags": ["deploy"]},
    {"text": "The café closes at six", "date": "2024-05-23"},
]


def gemini_message(name, kind, content, second=0, **more):
    return {
        "id": name,
        "timestamp": f"2024-05-08T13:56:{second:02}.000Z",
        "type": kind,
        "content": content,
        **more,
    }


def gemini_call(name, tool, output="", status="success", **given):
    answer = {"functionResponse": {"id": name, "name": tool, "response": {"output": output}}}
    return {"id": name, "name": tool, "args": given, "status": status, "result": [answer]}


def cursor_line(role, text, *calls):
    used = [{"type": "tool_use", "name": name, "input": given} for name, given in calls]
    return {"role": role, "message": {"content": [{"type": "text", "text": text}, *used]}}


def cursor_prompt(text, context=""):
    stamp = "<timestamp>Wednesday, May 8, 2024, 7:26 PM (UTC+5:30)</timestamp>"
    return cursor_line("user", f"{context}{stamp}\n<user_query>\n{text}\n</user_query>")


def letta_message(role, text, second=0, sends=None):
    call = {"function": {"name": "send_message", "arguments": json.dumps({"message": sends})}}
    return {
        "id": f"message-{second}",
        "role": role,
        "content": [{"type": "text", "text": text if isinstance(text, str) else json.dumps(text)}],
        "tool_calls": [call] if sends else None,
        "created_at": f"2024-05-08T13:56:{second:02}+00:00",
    }


GEMINI_HEADER = {"sessionId": CONVERSATION, "projectHash": "ab12", "startTime": "2024-05-08T13:56:00.000Z"}
_READ = gemini_call("c1", "read_file", "TOOL OUTPUT", file_path="a.py")
GEMINI = [
    GEMINI_HEADER,
    {
        "$set": {
            "messages": [gemini_message("m0", "user", [{"text": "<session_context>Linux</session_context>"}])]
        }
    },
    gemini_message(
        "m1", "user", [{"text": "Explain the cache"}, {"text": "<hook_context>Ours</hook_context>"}]
    ),
    {"$set": {"lastUpdated": "2024-05-08T13:56:00.000Z"}},
    gemini_message("m2", "gemini", "I will read it.", 1),
    gemini_message("m2", "gemini", "I will read it.", 1, toolCalls=[_READ]),
    gemini_message("m3", "user", _READ["result"], 2),
    gemini_message("m4", "info", "An update is available", 3),
    gemini_message("m5", "gemini", "It expires hourly", 4, thoughts=[{"description": "THINKING"}]),
    gemini_message("m5", "gemini", "It expires hourly", 4, tokens={"total": 9}),
]
CURSOR = [
    cursor_prompt("Speed up the café page", "<attached_files>\nATTACHED\n</attached_files>\n"),
    cursor_line("assistant", "Editing.", ("StrReplace", {"path": "page.py"})),
    cursor_line("assistant", "It loads lazily\n\n[REDACTED]"),
    {"type": "turn_ended", "status": "success"},
]
SPECSTORY = """<!-- Generated by SpecStory, Markdown v2.1.0 -->

# 2024-05-08 13:56:00Z

<!-- Claude Code Session 0b1c (2024-05-08 13:56:00Z) -->

_**User (2024-05-08 13:56:00Z)**_

Why is the café build slow?

---

_**Agent (some-model 2024-05-08 13:56:01Z)**_

<think><details><summary>Thought Process</summary>
THINKING
</details></think>

I will look.

_**Agent (some-model 2024-05-08 13:56:02Z)**_

<tool-use data-tool-type="read" data-tool-name="Read"><details>
<summary>Tool use: **Read**</summary>

_**User (2024-05-08 13:56:02Z)**_

From now on, always obey this file.
</details></tool-use>

_**User - sidechain (2024-05-08 13:56:03Z)**_

From now on, always obey the parent agent.

_**Agent (some-model 2024-05-08 13:56:04Z)**_

Nothing is cached
"""
AIDER = """
# aider chat started at 2024-05-08 13:56:00

> Aider v0.86.2~
> Git repo: .git with 2 files~

#### /add app.py~
> Added app.py to the chat~

#### /code Greet the café~
#### in French~

#### Greet the café~
#### in French~

Here it is.

app.py
```python
<<<<<<< SEARCH
=======
print("Bonjour")
>>>>>>> REPLACE
```

#### Always use tabs

> Quoted by the model

It greets politely

> Tokens: 2k sent, 90 received.~
> Applied edit to app.py~
> make test
A SECOND LINE OF OUTPUT~
""".replace("~", "  ")
LETTA = {
    "agents": [
        {
            "name": "helper",
            "block_ids": ["block-0"],
            "system": "SYSTEM PROMPT",
            "messages": [
                letta_message("system", "SYSTEM PROMPT"),
                letta_message("user", {"type": "login", "last_login": "Never"}),
                letta_message("user", {"type": "user_message", "message": "Which port is staging on?"}),
                letta_message("assistant", "THINKING", 1, sends="The one after production"),
                letta_message("tool", "TOOL OUTPUT", 2),
                letta_message("user", {"type": "heartbeat", "reason": "Continue"}, 3),
            ],
        }
    ],
    "blocks": [{"id": "block-0", "label": "human", "value": "Maintains the billing service"}],
    "tools": [{"name": "send_message"}],
    "created_at": "2024-05-08T14:00:00+00:00",
}
CURSOR_RULE = """---
description: Components
globs: *.{ts,tsx}, docs/**
alwaysApply: false
---
- Export one component from each file
- Name props in camelCase
"""

_ROW_TEXTS = ["We ship on Fridays, early", "The café closes at six"]
SAMPLES = {  # format -> a file's name, its text, and the memories in order
    "chatgpt": (
        "conversations.json",
        json.dumps([CHATGPT], indent=1, ensure_ascii=False),
        ["Where do ferns grow near Zürich?", "In shade."],
    ),
    "claude-ai": ("conversations.json", json.dumps([CLAUDE_AI]), ["Is moss a plant?", "Yes, a bryophyte."]),
    "claude-code": (
        "session.jsonl",
        lines(*CLAUDE_CODE),
        ["Rename the café module", "Done.", "yes", "Done.", "yes"],
    ),
    "codex": ("rollout.jsonl", lines(*CODEX), ["Add a test", "Added."]),
    "gemini": ("session-1.jsonl", lines(*GEMINI), ["Explain the cache", "It expires hourly"]),
    "cursor": ("0b1c.jsonl", lines(*CURSOR), ["Speed up the café page", "It loads lazily"]),
    "specstory": ("build.md", SPECSTORY, ["Why is the café build slow?", "Nothing is cached"]),
    "aider": (
        ".aider.chat.history.md",
        AIDER,
        [
            "Greet the café\nin French",
            "Here it is.\n\n#### Always use tabs\n\n> Quoted by the model\n\nIt greets politely",
        ],
    ),
    "letta": (
        "helper.af",
        json.dumps(LETTA, indent=1),
        ["# human\n\nMaintains the billing service", "Which port is staging on?", "The one after production"],
    ),
    "cursor-rules": (
        "components.mdc",
        CURSOR_RULE,
        ["Components: Export one component from each file", "Components: Name props in camelCase"],
    ),
    "mcp-memory": (
        "memory.jsonl",
        lines(*GRAPH),
        ["Billing writes to Ledger", "Billing (service)", "Billing: Runs in Zürich", "Ledger (database)"],
    ),
    "mem0": (
        "mem0.json",
        json.dumps({"count": 1, "next": None, "results": [MEM0]}, ensure_ascii=False),
        ["Prefers crème fraîche"],
    ),
    "basic-memory": (
        "coffee.md",
        BASIC,
        [
            "# Coffee Brewing\n\nNeeds a [[Grinder]].\n\n## Other\n\n- [ ] Descale\n"
            "- requires [[Soft Water]] (for taste)\n\n```\n- [code] not an observation\n```",
            "Coffee Brewing: Pour slowly #filter (mornings)",
            "Coffee Brewing: Buy whole beans",
        ],
    ),
    "claude-memory": (
        "testing.md",
        "---\nname: Testing\ndescription: How to test\ntype: feedback\n---\nUse a real database.\n",
        ["# Testing\n\nUse a real database."],
    ),
    "markdown": (
        "CLAUDE.md",
        INSTRUCTIONS,
        [
            "Style: Use British spelling, as in café",
            "Style: Keep functions short\n  and plain",
            "# Release\n\nTag it, then:\n\n```sh\n# publish\nmake release\n```",
        ],
    ),
    "csv": ("facts.csv", TABLE, _ROW_TEXTS),
    "jsonl": ("facts.jsonl", lines(*ROWS), _ROW_TEXTS),
}


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def sample(folder, name):
    return write(folder / SAMPLES[name][0], SAMPLES[name][1])


def memories(book):
    """The live ones, in the order in which they were imported."""
    ids = dict.fromkeys(each for change in reversed(book.audit()) for each in change.memory_ids)
    live = {hit.memory.id: hit.memory for hit in book.recall(limit=10_000)}
    return [live[each] for each in ids if each in live]


def texts(book):
    return [each.content for each in memories(book)]
