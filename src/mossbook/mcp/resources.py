"""Memories as MCP resources, and verified skills as prompts."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from mcp import types

from mossbook import operations
from mossbook.book import book_on
from mossbook.core.errors import NotFound, shown
from mossbook.mcp.render import full
from mossbook.text import values
from mossbook.text.display import one_line

if TYPE_CHECKING:
    from mossbook.workspace.workspace import Workspace


_PREFIX = "mossbook://memory/"
_PAGE = 50


def templates() -> types.ListResourceTemplatesResult:
    template = types.ResourceTemplate(
        uri_template=_PREFIX + "{id}",
        name="memory",
        description="One memory, in full",
        mime_type="text/plain",
    )
    return types.ListResourceTemplatesResult(resource_templates=[template])


def listed(workspace: "Workspace", cursor: str | None) -> types.ListResourcesResult:
    offset = values.whole(cursor or 0, "cursor", 0, 2**31)
    hits = book_on(workspace).recall("", _PAGE + 1, offset=offset)
    resources = [
        types.Resource(
            uri=_PREFIX + hit.memory.id,
            name=hit.memory.id,
            title=one_line(hit.memory.summary, 80),
            mime_type="text/plain",
        )
        for hit in hits[:_PAGE]
    ]
    return types.ListResourcesResult(
        resources=resources, next_cursor=str(offset + _PAGE) if len(hits) > _PAGE else None
    )


def read(workspace: "Workspace", uri: str) -> types.ReadResourceResult:
    if not uri.startswith(_PREFIX):
        raise NotFound(f"There is no resource {shown(uri)}. Memories are at {_PREFIX}ID.")
    memory = book_on(workspace).get(uri.removeprefix(_PREFIX))
    links = operations.memories.backlinks(workspace, [memory.id])[memory.id]
    text = full(memory, workspace.now(), links, workspace.settings.base_url)
    return types.ReadResourceResult(
        contents=[types.TextResourceContents(uri=uri, mime_type="text/plain", text=text)]
    )


def listed_skills(workspace: "Workspace") -> list[types.Prompt]:
    """A skill's name has no underscore, so it cannot take the name of one of our own prompts."""
    return [
        types.Prompt(
            name=skill.name,
            description=one_line(skill.description),
            arguments=[types.PromptArgument(name=each, required=True) for each in skill.placeholders],
        )
        for skill in operations.memories.served_skills(workspace)
    ]


def filled_skill(
    workspace: "Workspace", name: str, arguments: Mapping[str, str] | None, ours: Collection[str]
) -> types.GetPromptResult:
    served = {each.name: each for each in operations.memories.served_skills(workspace)}
    if name not in served:
        names = one_line(", ".join([*ours, *served]), 1_000)
        raise NotFound(
            f"There is no prompt {shown(name)}; a skill is one once it is verified. Valid: {names}."
        )
    content = types.TextContent(
        type="text", text=book_on(workspace).knowledge.fill_skill(served[name].memory.id, arguments)
    )
    return types.GetPromptResult(
        description=one_line(served[name].description),
        messages=[types.PromptMessage(role="user", content=content)],
    )
