"""Verified skills, as prompts that a person can call up in their agent."""

from collections.abc import Collection, Mapping

from mcp import types

from mossbook.core.errors import NotFound, shown
from mossbook.knowledge import skills
from mossbook.text.display import one_line
from mossbook.workspace.workspace import Workspace


def listed(workspace: Workspace) -> list[types.Prompt]:
    """A skill's name has no underscore, so it cannot take the name of one of our own prompts."""
    return [
        types.Prompt(
            name=skill.name,
            description=one_line(skill.description),
            arguments=[types.PromptArgument(name=each, required=True) for each in skill.placeholders],
        )
        for skill in skills.served(workspace)
    ]


def filled(
    workspace: Workspace, name: str, arguments: Mapping[str, str] | None, ours: Collection[str]
) -> types.GetPromptResult:
    served = {each.name: each for each in skills.served(workspace)}
    if name not in served:
        names = one_line(", ".join([*ours, *served]), 1_000)
        raise NotFound(
            f"There is no prompt {shown(name)}; a skill is one once it is verified. Valid: {names}."
        )
    content = types.TextContent(type="text", text=skills.filled(served[name], arguments))
    return types.GetPromptResult(
        description=one_line(served[name].description),
        messages=[types.PromptMessage(role="user", content=content)],
    )
