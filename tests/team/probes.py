"""A way to call every tool and route, and the least role that each needs.

`<mem>` and its kin stand for the name of something in a space. The first call of each entry is a valid one.
"""

import json

from tests.garden.actions import create, delete, merge, plan, update

ASKED = "harbour"
HANDLE = "work"  # of a session in each space. These calls would make one that was made up
EVENT = {"host": "codex", "session": HANDLE, "worktree": "<folder>", "branch": "main", "capture": True}
PLANS = [
    json.dumps(plan(each))
    for each in (
        update("<mem>", importance="high"),
        merge("<own>", "<mem>", mergedText="Merged"),
        delete("<mem>"),
        create("New", related=[{"id": "<mem>", "reason": "why"}]),
        create("New", space="<space>"),
    )
] + [json.dumps(plan(update("<own>", importance="low"), index="<space>"))]
LINK = [{"id": "<mem>", "reason": "why"}]
FILTERS = [
    {"status": "all", "space": "*"},
    {"space": "<space>"},
    {"session": "<session>"},
    {"as_of": "2030-01-01"},
]
SCOPES = ("all", "episodic", "semantic", "procedural", "bank", "session")
OPERATIONS = ("consolidation", "decay", "cleanup", "repair", "forgetting", "health", "tags")
DOCUMENT = {"title": "Harbour", "content": "More on the harbour.", "reason": "why", "path": "harbour.md"}

TOOLS = {
    "store_chunk": (
        "write",
        {"content": "The harbour opens at dawn"},
        {"content": "Later", "supersedes": ["<mem>"]},
        {"content": "Linked", "metadata": {"related": LINK}},
        {"content": "Placed", "metadata": {"space": "<space>"}},
    ),
    "update_chunk": (
        "write",
        {"id": "<mem>", "metadata": {"importance": "low"}},
        {"id": "<mem>", "content": "Changed", "version": 99},
        {"id": "<own>", "metadata": {"related": LINK}},
        {"id": "<own>", "metadata": {"space": "<space>"}},
    ),
    "get_chunks": ("read", {"ids": ["<mem>"]}, {"ids": ["<blob>"]}),
    "query": (
        "read",
        {"search_text": ASKED},
        {},
        {"filters": {"type": ["section"]}},
        *({"search_text": text, "filters": each} for each in FILTERS for text in (ASKED, "")),
    ),
    "mark_relevant_chunks": ("write", {"ids": ["<mem>"]}),
    "mark_obsolete": ("write", {"id": "<mem>", "reason": "why"}),
    "get_audit_log": ("read", {}, {"cursor": "<change>"}),
    "retrieve_context": (
        "read",
        *({"query": ASKED, "scope": each} for each in SCOPES),
        {"scope": "session"},
        {"scope": "session", "session": HANDLE},
    ),
    "checkpoint": ("write", {"task": "Dredge the harbour"}, {"next": ["Go on"], "session": HANDLE}),
    "consolidate_memory": (
        "write",
        {},
        *({"operation": each} for each in OPERATIONS),
        {"operation": "consolidation", "scope": {"seedIds": ["<mem>"]}},
        {"operation": "health", "scope": {"filters": {"space": "<space>"}}},
    ),
    "propose": ("write", *({"plan": each} for each in PLANS), {"document": DOCUMENT}),
}
REFINE_TOOLS = {
    "search_memories": ("read", {"query": ASKED}, *({"query": ASKED, "filters": each} for each in FILTERS)),
    "get_memories": ("read", {"ids": ["<mem>"]}),
    "analyze_text": ("read", {"text": "The harbour is closed. The harbour is open."}),
    "propose": ("write", *({"plan": each} for each in PLANS)),
}
METHODS = {
    "prompts/list": ("read", {}),
    "prompts/get": ("read", {"name": "<skill>"}, {"name": "memory_workflow"}),
    "resources/list": ("read", {}),
    "resources/templates/list": ("read", {}),
    "resources/read": ("read", {"uri": "mossbook://memory/<mem>"}),
}


def hook(moment, role="user", text=f"What of the {ASKED} and its fees?"):
    return {**EVENT, "moment": moment, "messages": [{"role": role, "text": text}]}


def seen(memory_id):
    return [{"$": "seen", "is": [memory_id, 1, "active"]}]


RANKED = {"limit": 10, "offset": 0, "ranking": None, "recency_weight": 0.3, "min_score": 0.3, "exact": False}
CALLS = [
    {"call": name, "arguments": arguments}
    for name, arguments in (
        ("remember", {"fields": {"content": "The harbour has a slipway"}}),
        ("remember", {"fields": {"content": "Linked", "related": LINK, "supersedes": ["<mem>"]}}),
        *(("recall", {"query": ASKED, "filters": each, **RANKED}) for each in FILTERS[:2]),
        ("context", {"prompt": ASKED, "filters": {}, "budget": 900, "limit": 9, "with_prompt": False}),
        *((name, {"id": "<mem>"}) for name in ("get", "history", "describe")),
        ("named_in", {"query": "<mem>"}),
        ("choose", {"which": seen("<mem>")}),
        ("archive_all", {"memories": seen("<mem>"), "reason": "why", "dry_run": True}),
        ("audit", {"since": None, "before": "<change>", "limit": 5}),
    )
]

# Keys that the path names fill it in. The others are the query of a GET, or else the body.
OPEN = None
MEM = {"id": "<mem>"}
ROUTES = {
    "GET /healthz": (OPEN, {}),
    "GET /readyz": (OPEN, {}),
    "GET /static/{name}": (OPEN, {"name": "<mem>"}),
    "GET /sign-in": (OPEN, {"token": "<token>"}),
    "POST /sign-in": (OPEN, {"token": "<token>"}),
    "POST /sign-out": ("read", {}),
    "GET /openapi.json": ("read", {}),
    "GET /api/memories": ("read", {"q": ASKED}, {"status": "all"}, {"session": "<session>"}),
    "POST /api/memories": (
        "write",
        {"content": "The harbour shuts at dusk"},
        {"content": "Later", "supersedes": ["<mem>"]},
        {"content": "Linked", "related": LINK},
        {"content": "Placed", "space": "<space>"},
    ),
    "GET /api/memories/{id}": ("read", MEM),
    "PATCH /api/memories/{id}": ("write", {**MEM, "importance": 0.2}, {"id": "<own>", "related": LINK}),
    "POST /api/context": ("read", {"prompt": ASKED}),
    "GET /api/changes": ("read", {"limit": 100}, {"before": "<change>"}),
    "GET /member": ("read", {}),
    "POST /member/call": ("write", *CALLS),
    "POST /member/code": ("read", {"ids": ["<mem>"], "written": True}, {"after": 0}),
    "POST /member/hooks": (
        "read",
        *map(hook, ("start", "subagent", "prompt", "edit", "compact", "catch-up", "end")),
        hook("reply", "assistant", "See [ref:<mem>]."),
    ),
    "POST /member/hooks/pause": ("write", {"paused": False}),
    "POST /member/learn": (
        "write",
        {**hook("catch-up", "user", "Remember this: the harbour closes at six"), "group": "grp_aaaaaaaaaaaa"},
    ),
    "POST /member/llm/briefing": ("write", {"session": HANDLE, "queries": [ASKED]}, {"session": "<session>"}),
    "POST /member/llm/plan": (
        "write",
        *(
            {"session": HANDLE, "host": "codex", "items": [{"text": said, "quote": said, "replaces": old}]}
            for said, old in (("The pier opens at nine", None), ("Pier <mem> is shut", "<mem>"))
        ),
    ),
    "GET /member/hooks/last": ("read", {}),
    "GET /": (
        "read",
        {"q": ASKED},
        {"q": ASKED, "history": 1},
        {"q": ASKED, "everywhere": 1, "status": "all"},
        {"session": "<session>"},
    ),
    "GET /search": ("read", {"q": ASKED}, {"q": "<mem>", "author": "nobody"}),
    "GET /memories": ("write", MEM, {"all": 1, "everywhere": 1, "status": "all"}, {"all": 1, "q": ASKED}),
    "POST /memories": ("write", {"do": "archive"}),
    "GET /memories/new": ("write", {}),
    "POST /memories/new": (
        "write",
        {"content": "The harbour is deep"},
        {"content": "Put", "space": "<space>"},
    ),
    "GET /memory/{id}": ("read", MEM),
    "GET /memory/{id}/edit": ("write", MEM),
    "POST /memory/{id}/edit": ("write", {**MEM, "version": 1, "author": "me"}),
    "POST /memory/{id}/archive": ("write", MEM),
    "POST /memory/{id}/unarchive": ("write", MEM),
    "GET /memory/{id}/purge": ("admin", MEM),
    "GET /inbox": ("read", {}),
    "POST /inbox": ("write", *({"plan": each} for each in PLANS)),
    "POST /inbox/look": ("write", *({"for": each} for each in ("cleanup", "consolidation", "documents"))),
    "GET /inbox/{id}": ("read", {"id": "<proposal>"}),
    "POST /inbox/{id}": (
        "write",
        *({"id": "<proposal>", "decision": each} for each in ("dismiss", "accept")),
    ),
    "POST /conflicts": ("write", {"one": "<mem>", "other": "<rival>", "keep": "both"}),
    "GET /activity": ("read", {}, {"before": "<change>"}, {"everywhere": "on", "by": "person"}),
    "GET /activity/{id}": ("read", {"id": "<change>"}),
    "POST /activity/{id}/undo": ("write", {"id": "<change>"}),
    "GET /sessions": ("read", {}),
    "GET /sessions/one": ("read", {"handle": "<session>"}),
    "GET /sessions/irrelevant": ("read", {}),
    "POST /sessions/irrelevant": ("write", {**MEM, "query": ASKED}, {"take_back": "<mem>"}),
    "GET /sync": ("read", {}),
    "GET /timeline": ("read", {}),
    "POST /memory/{id}/review": (
        "write",
        *({**MEM, "verdict": each} for each in ("keep", "pin", "unpin", "drop")),
        {**MEM, "verdict": "reword", "content": "In other words"},
    ),
    "GET /health": ("read", {}, {"check": "all"}),
    "GET /graph": ("read", {}, {"of": "<mem>", "depth": 2}, {"of": "<term>"}),
    "GET /decisions": ("read", {}, {"q": ASKED}),
    "GET /skills": ("read", {}),
    "POST /skills/{id}/verify": ("write", {"id": "<skill>", "verified": "no"}, {**MEM, "verified": "yes"}),
    "GET /bank": ("read", {}),
    "GET /bank/{key}": ("read", {"key": "<document>"}),
    "POST /memory/{id}/purge": ("admin", MEM),
}
TOOL_ROUTES = {"/mcp", "/mcp/", "/member/refine"}

EVERYTHING = [
    (kind, name, role, calls)
    for kind, table in {"tool": TOOLS, "refine": REFINE_TOOLS, "method": METHODS, "route": ROUTES}.items()
    for name, (role, *calls) in table.items()
]
