"""How a tool is declared. Schemas keep to the few constructs that every client accepts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from mcp import types

from mossbook.core.errors import InvalidInput
from mossbook.text import values

Schema = dict[str, Any]


def _node(kind: str, description: str, **more: Any) -> Schema:
    return {"type": kind, **({"description": description} if description else {}), **more}


def string(description: str = "", choices: Sequence[str] = ()) -> Schema:
    return _node("string", description, **({"enum": list(choices)} if choices else {}))


def integer(description: str = "") -> Schema:
    return _node("integer", description)


def boolean(description: str = "") -> Schema:
    return _node("boolean", description)


def array(description: str = "", items: Schema | None = None) -> Schema:
    return _node("array", description, items=items or string())


def record(properties: Mapping[str, Schema], description: str = "", required: Sequence[str] = ()) -> Schema:
    return _node(
        "object",
        description,
        properties=dict(properties),
        **({"required": list(required)} if required else {}),
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """What a tool returns when it wants the person's yes or no. The call may be made again to bring it."""

    message: str
    state: str  # the same for the same question
    unanswered: str  # the reply when the client cannot ask, or the person does not answer
    decide: Callable[[bool], str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    """Its code is the function of its name in `mossbook.mcp.<module>`, which takes a workspace and the
    arguments, and returns text. That is imported at the first call, so the handshake does not wait for NumPy.
    """

    name: str
    description: str
    arguments: Mapping[str, Schema]
    required: tuple[str, ...] = ()
    read_only: bool = False
    idempotent: bool = True
    destructive: bool = False  # it can do something that cannot be undone
    always_load: bool = False  # Claude Code otherwise hides a tool until the agent searches for it
    module: str

    def describe(self) -> types.Tool:
        return types.Tool(
            name=self.name,
            description=self.description,
            input_schema=record(self.arguments, required=self.required),
            annotations=types.ToolAnnotations(
                read_only_hint=self.read_only,
                destructive_hint=self.destructive,
                idempotent_hint=self.idempotent,
                open_world_hint=False,
            ),
            _meta={"anthropic/alwaysLoad": True} if self.always_load else None,
        )

    def run(self, workspace: object, arguments: Mapping[str, Any]) -> str | Question:
        function = getattr(import_module(f"mossbook.mcp.{self.module}"), self.name)
        reply: str | Question = function(workspace, **self._checked(arguments))
        return reply

    def _checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Models send null for what they mean to leave out."""
        values.only(arguments, f"argument of {self.name}", list(self.arguments))
        given = present(arguments)
        if missing := [name for name in self.required if name not in given]:
            raise InvalidInput(
                f"{self.name} needs {' and '.join(missing)}. Arguments: {', '.join(self.arguments)}."
            )
        return given


def present(given: object, name: str = "arguments") -> dict[str, Any]:
    return {key: value for key, value in values.mapping(given, name).items() if value is not None}
