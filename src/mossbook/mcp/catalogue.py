"""The tools, in the order in which they are listed. At most 12, in under 10,000 characters."""

from mossbook.core.memory import CATEGORIES, EPISTEMICS, GIVEN_TYPES, STATUSES
from mossbook.mcp.tool import Tool, array, boolean, integer, record, string

_LINKS = array(items=record({"id": string(), "reason": string(), "relation": string()}))
_SESSION = string("The session handle, if you were given one")
_PLAN = string(
    "JSON: {summary, actions: [{type, reason, ...}]}. UPDATE: id, metadataUpdates. MERGE: targetId, "
    "mergeSourceIds, mergedText. CREATE: newMemory {text, metadata}. DELETE: deleteIds"
)

_METADATA = {
    "summary": string("One sentence"),
    "type": string("Default fact", GIVEN_TYPES),
    "epistemic": string("Default working", EPISTEMICS),
    "importance": string("low, medium, high or 0-1"),
    "tags": array(),
    "surface_tags": array("Situations in which this should come up"),
    "context_notes": string("Why and when it arose"),
    "related": _LINKS,
    "occurred_at": string("ISO date"),
    "expires": string("ISO date"),
    "space": string("global for the person's own preferences"),
    "extra": record(
        {
            **{name: string() for name in ("rendering", "chapter", "reasoning", "result", "name")},
            "aliases": array(),
        },
        "Any JSON. A term: rendering, aliases. A decision: chapter, reasoning, result. A skill: name",
    ),
}
_REVISABLE = {
    **{name: string() for name in ("summary", "type", "epistemic", "status", "importance", "context_notes")},
    "tags": array(),
    "surface_tags": array(),
    "related": _LINKS,
}
_FILTERS = {
    "type": array(),
    "category": string(choices=CATEGORIES),
    "status": string(choices=[*STATUSES, "all"]),
    "tags": array(),
    **{name: string() for name in ("epistemic", "author", "session", "space", "since", "until")},
    "as_of": string("What was stored at that time"),
}

TOOLS = (
    Tool(
        name="store_chunk",
        description="Remember one self-contained thing that would change a later answer. Safe to repeat.",
        arguments={
            "content": string(),
            "metadata": record(_METADATA, "Also: category, confidence, stability, author, session, source"),
            "supersedes": array("Ids of the memories that this replaces; they are archived"),
        },
        required=("content",),
        always_load=True,
        module="memory_tools",
    ),
    Tool(
        name="update_chunk",
        description="Correct a memory. Only what you give changes, and its history is kept.",
        arguments={
            "id": string(),
            "metadata": record(_REVISABLE, "Any field of store_chunk. Lists are replaced; extra is merged"),
            "content": string(),
            "version": integer("The version that you read; refused if it has changed since"),
        },
        required=("id",),
        module="memory_tools",
    ),
    Tool(
        name="get_chunks",
        description="Read memories in full, each with the citation to use for it.",
        arguments={"ids": array()},
        required=("ids",),
        read_only=True,
        always_load=True,
        module="memory_tools",
    ),
    Tool(
        name="query",
        description="Search memory by meaning and keywords. Returns summaries; get_chunks has the text.",
        arguments={
            "search_text": string("A question or topic. Empty lists the newest"),
            "filters": record(_FILTERS),
            "limit": integer("Default 10, at most 100"),
            "session": _SESSION,
        },
        read_only=True,
        always_load=True,
        module="memory_tools",
    ),
    Tool(
        name="mark_relevant_chunks",
        description="Mark the memories that shaped your answer, so that they are easier to find.",
        arguments={"ids": array(), "session": _SESSION},
        required=("ids",),
        module="memory_tools",
    ),
    Tool(
        name="mark_obsolete",
        description="Archive an outdated memory. A person can bring it back.",
        arguments={"id": string(), "reason": string("Why, and what replaces it")},
        required=("id", "reason"),
        module="memory_tools",
    ),
    Tool(
        name="get_audit_log",
        description="List changes to memory, newest first.",
        arguments={"since": string("ISO date"), "cursor": string("From the previous page")},
        read_only=True,
        module="memory_tools",
    ),
    Tool(
        name="retrieve_context",
        description="What memory holds on a task, in one call: strong matches, cited, within a budget.",
        arguments={
            "query": string("Without one, your saved task"),
            "scope": string(
                "Default all. episodic: the latest decisions, in order",
                ["all", "episodic", "semantic", "procedural", "bank", "session"],
            ),
            "depth": integer("Most memories; default 10"),
            "budget": integer("Tokens; default 1500"),
            "session": _SESSION,
        },
        read_only=True,
        always_load=True,
        module="context_tool",
    ),
    Tool(
        name="checkpoint",
        description="Save the state of your task, for you or another agent to resume. Give each list whole.",
        arguments={
            "task": string(),
            **{name: array() for name in ("done", "in_progress", "next", "blockers")},
            "quick_resume": string("Where you are, in a sentence or two"),
            "counters": string("A JSON object of numbers"),
            "finished": boolean("The task is complete"),
            "session": _SESSION,
        },
        always_load=True,
        module="session_tools",
    ),
    Tool(
        name="consolidate_memory",
        description="Plan a tidy-up to pass to propose, or report health or tags. "
        "With no operation, do the end-of-session work.",
        arguments={
            "operation": string(
                choices=["consolidation", "decay", "cleanup", "forgetting", "repair", "health", "tags"]
            ),
            "scope": record({"query": string(), "seedIds": array()}, "Also: filters, as in query"),
            "budget": integer("Most actions; default 100"),
        },
        idempotent=False,
        destructive=True,  # it erases traces
        module="garden_tools",
    ),
    Tool(
        name="propose",
        description="Ask the person to approve a plan, or a document for the memory bank.",
        arguments={
            "plan": _PLAN,
            "document": record(
                {
                    **{name: string() for name in ("title", "content", "reason")},
                    "path": string("A file to make or add to"),
                    "heading": string(),
                    "tags": array(),
                }
            ),
        },
        module="garden_tools",
    ),
)

REFINE_TOOLS = (
    Tool(
        name="search_memories",
        description="Search memory. Returns summaries with tags, version, priority and use.",
        arguments={
            "query": string("A question or topic. Empty lists the newest"),
            "filters": record(_FILTERS),
            "limit": integer("Default 20, at most 100"),
            "reranking": boolean("Reorder the best with a cross-encoder: slower, and a little better"),
        },
        read_only=True,
        module="refine_tools",
    ),
    Tool(
        name="get_memories",
        description="Read memories in full, with their links and dynamics.",
        arguments={"ids": array()},
        required=("ids",),
        read_only=True,
        module="refine_tools",
    ),
    Tool(
        name="analyze_text",
        description="Find duplicates, contradictions and clusters in a text, and against the store.",
        arguments={"text": string("At most 100 sentences")},
        required=("text",),
        read_only=True,
        module="refine_tools",
    ),
    Tool(
        name="propose",
        description="File your plan for the person to approve. No memory changes until they do.",
        arguments={"plan": _PLAN},
        required=("plan",),
        module="refine_tools",
    ),
)
