"""The tools that store, find and correct memories."""

from typing import TYPE_CHECKING, Annotated

from mossbook import operations
from mossbook.book import book_on
from mossbook.core import limits
from mossbook.core.errors import InvalidInput
from mossbook.core.fields import FILTERS
from mossbook.core.memory import differences
from mossbook.mcp.render import brief, change_line, full, headline, lines, listing, moment, warnings
from mossbook.mcp.tool import (
    METADATA,
    REVISED_METADATA,
    Facts,
    Ids,
    Reply,
    SessionHandle,
    ToolFilters,
    Tools,
    array,
    boolean,
    integer,
    present,
    string,
)
from mossbook.text import values
from mossbook.text.display import counted, fenced, one_line
from mossbook.text.prompt_tags import inert

if TYPE_CHECKING:
    from mossbook.workspace.workspace import Workspace


_AUDIT_PAGE = 25

TOOLS = Tools()


@TOOLS.add(
    "Remember one self-contained thing that would change a later answer. Safe to repeat.", always_load=True
)
def store_chunk(
    workspace: "Workspace",
    content: Annotated[str, string()],
    metadata: Annotated[object, METADATA] = None,
    supersedes: Annotated[object, array("Ids of the memories that this replaces; they are archived")] = None,
) -> str:
    given = present(metadata, "metadata")
    if given.get("content", content) != content:
        raise InvalidInput("content was given twice, in two wordings. Leave it out of metadata.")
    replaced = [*values.items(supersedes, "supersedes"), *values.items(given.get("supersedes"), "supersedes")]
    stored = operations.memories.remember(workspace, {**given, "content": content, "supersedes": replaced})
    memory, now = stored.memory, workspace.now()
    return lines(
        f"{'Stored' if stored.created else 'Already stored'}. memory_id: {memory.id}",
        f"category: {memory.category} | importance: {memory.importance:g}"
        f" | encoded_at: {moment(memory.created_at, workspace.zone)}",
        listing("retrieval_cues", operations.memories.retrieval_cues(memory)),
        listing("Archived", (link.id for link in memory.related if link.relation == "supersedes")),
        f"Close to these. If it replaces one, call mark_obsolete with that id and replaced_by {memory.id}:"
        * bool(stored.similar),
        *(
            f"{headline(each, now)} | {'LIKELY REPLACED | ' * (each.id in stored.may_replace)}"
            + inert(one_line(each.summary))
            for each in stored.similar
        ),
        *map(inert, stored.notices),
    )


@TOOLS.add("Correct a memory. Only what you give changes, and its history is kept.")
def update_chunk(
    workspace: "Workspace",
    id: Annotated[str, string()],
    metadata: Annotated[object, REVISED_METADATA] = None,
    content: Annotated[str | None, string()] = None,
    version: Annotated[object, integer("The version that you read; refused if it has changed since")] = None,
    pinned: Annotated[object, boolean("Give it at every start")] = None,
) -> str:
    given = present(metadata, "metadata") | ({} if content is None else {"content": content})
    if not given and pinned is None:
        raise InvalidInput("Nothing to change. Give content, metadata or pinned.")
    is_pinned = None if pinned is None else values.flag(pinned, "pinned")
    steps = [operations.memories.correct(workspace, id, given, version=version)] if given else []
    if is_pinned is not None:
        steps.append(operations.memories.set_pinned(workspace, id, is_pinned, None if given else version))
    notices = [notice for each in steps for notice in each.notices]
    corrected = operations.memories.Corrected(steps[0].before, steps[-1].after, notices)
    memory, changed = corrected.after, differences(corrected.before, corrected.after)
    outcome = f"Updated {', '.join(changed)} of {memory.id}" if changed else f"{memory.id} was so already"
    return lines(f"{outcome}; it is at version {memory.version}.", *map(inert, corrected.notices))


@TOOLS.add("Read memories in full, each with the citation to use for it.", read_only=True, always_load=True)
def get_chunks(workspace: "Workspace", ids: Ids) -> str:
    read = operations.memories.read(workspace, ids)
    now, base_url = workspace.now(), workspace.settings.base_url
    told = {
        memory_id: warnings(each.newer_ids, each.stale)
        for memory_id, each in operations.memories.cautions(workspace, read.memories).items()
    }
    shown = [full(each, now, read.backlinks[each.id], base_url, told[each.id]) for each in read.memories]
    pieces = [f"{pointer}\n{fenced(text)}" for pointer, text in read.pieces]
    return "\n\n".join([*shown, *pieces, *map(inert, read.failures)])


@TOOLS.add(
    "Search memory by meaning and keywords. Returns summaries; get_chunks has the text.",
    read_only=True,
    always_load=True,
)
def query(
    workspace: "Workspace",
    search_text: Annotated[str, string("A question or topic. Empty lists the newest")] = "",
    filters: ToolFilters = None,
    limit: Annotated[object, integer("Default 10, at most 100")] = 10,
    session: SessionHandle = None,
) -> Reply:
    chosen = present(filters, "filters")
    values.only(chosen, "filter", FILTERS)  # or `exact` would pass for one
    book = book_on(operations.memories.in_session(workspace, session))
    with operations.search.one_snapshot():
        hits = book.recall(search_text, values.whole(limit, "limit", 1, limits.TOOL_RESULTS), **chosen)
        backlinks = operations.memories.backlinks(workspace, [hit.memory.id for hit in hits])
        verdict = operations.search.verdict(workspace, search_text, chosen, hits)
    now = workspace.now()
    some_strong = any(hit.strong for hit in hits)
    found = f"{counted(len(hits), 'memory')}, {'best' if search_text.strip() else 'newest'} first."
    text = lines(
        *map(inert, hits.notices),
        verdict.text if verdict else found if hits else "No memories here pass the filters.",
        *(
            brief(
                hit.memory,
                now,
                backlinks[hit.memory.id],
                weak=some_strong and not hit.strong,
                cautions=warnings(hit.newer, hit.stale),
            )
            for hit in hits
        ),
    )
    return Reply(text, Facts(matched=bool(verdict.retired if verdict else hits)))


@TOOLS.add("Mark the memories that shaped your answer, so that they are easier to find.")
def mark_relevant_chunks(workspace: "Workspace", ids: Ids, session: SessionHandle = None) -> str:
    wanted = values.items(ids, "ids")
    if not wanted:
        raise InvalidInput("ids is empty. Give the ids of the memories that helped.")
    marked = operations.memories.mark_relevant(operations.memories.in_session(workspace, session), wanted)
    repeats = f" The rest were counted already {'in this session' if session else 'today'}." * (
        len(marked) < len(wanted)
    )
    return f"Marked {len(marked)} relevant.{repeats}"


@TOOLS.add("Archive an outdated memory. A person can bring it back.")
def mark_obsolete(
    workspace: "Workspace",
    id: Annotated[str, string()],
    reason: Annotated[str, string("Why")],
    replaced_by: Annotated[object, string("Id of the memory that holds now")] = None,
) -> str:
    if replaced_by:
        archived = operations.garden.replace_memory(workspace, id, replaced_by, reason)
        return f"Archived {', '.join(archived)}, as replaced." if archived else "It was replaced already."
    corrected = operations.memories.archive(workspace, id, reason)
    memory_id = corrected.after.id
    outcome = (
        f"{memory_id} was archived already."
        if corrected.before.status == "archived"
        else f"Archived {memory_id}."
    )
    return lines(outcome, *map(inert, corrected.notices))


@TOOLS.add("List changes to memory, newest first.", read_only=True)
def get_audit_log(
    workspace: "Workspace",
    since: Annotated[object, string("ISO date")] = None,
    cursor: Annotated[object, string("From the previous page")] = None,
) -> str:
    changes = operations.memories.audit(workspace, since, before=cursor, limit=_AUDIT_PAGE + 1)
    page = changes[:_AUDIT_PAGE]
    more = f"More: call again with cursor {page[-1].id}" if len(changes) > len(page) else None
    return lines(*(change_line(each, workspace.zone) for each in page), more) or "No changes."
