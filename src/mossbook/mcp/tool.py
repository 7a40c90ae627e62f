"""How a tool is declared. Schemas keep to the few constructs that every client accepts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

from mcp import types
from pydantic import BaseModel

from mossbook.core.errors import InvalidInput, MossbookError
from mossbook.core.fields import FIELDS, FILTERS, LISTS, Field
from mossbook.text import values

if TYPE_CHECKING:
    from mossbook.workspace.workspace import Workspace

Schema = dict[str, Any]
Handler = Callable[..., "str | Reply | Question"]
Function = TypeVar("Function", bound=Handler)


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


def _of_field(field: Field, *, briefly: bool = False) -> Schema:
    description = "" if briefly else field.for_agents or ""
    if field.form == "links":
        return array(description, record({name: string() for name in ("id", "reason", "relation")}))
    if field.form == "object":  # some clients send no key that is not listed
        named = {name: string() for name in ("rendering", "chapter", "reasoning", "result", "name")}
        return record({**named, "aliases": array()}, description)
    return (
        array(description) if field.form in LISTS else string(description, () if briefly else field.choices)
    )


_UNLISTED = ", ".join(
    name for name, each in FIELDS.items() if each.for_agents is None and each.flag is not None
)
METADATA = record(
    {name: _of_field(each) for name, each in FIELDS.items() if each.for_agents is not None},
    f"Also: {_UNLISTED}",
)
REVISED_METADATA = record(
    {name: _of_field(each, briefly=True) for name, each in FIELDS.items() if each.often_revised},
    "Any field of store_chunk. Lists are replaced; extra is merged",
)
# `store_chunk` has spelled out the choices of `type` and `epistemic` already.
_FILTERS = {name: _of_field(each) for name, each in FILTERS.items() if each.for_agents is not None}
ToolFilters = Annotated[object, record(_FILTERS | {"type": array(), "epistemic": string()})]
SessionHandle = Annotated[object, string("The session handle, if you were given one")]
Ids = Annotated[object, array()]


FACTS_KEY = "mossbook/facts"  # in `_meta`; some hosts show `structuredContent` in place of the text


class Facts(BaseModel):
    """What a team's relay must know of a reply to add its bank's sections. It grows only by addition."""

    matched: bool  # False when the reply says that nothing matches
    memories: int = 0  # in its context
    tokens: int = 0  # of its context
    preface: str = ""  # the lines before its context, which hold even when nothing matched


class PartlyAnswered(MossbookError):
    """A failure that comes with the part of the answer that there is. Its text is inert already."""


class Reply(NamedTuple):
    text: str
    facts: Facts | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """What a tool returns when it wants the person's yes or no. The call may be made again to bring it."""

    message: str
    state: str  # the same for the same question
    unanswered: str  # the reply when the client cannot ask, or the person does not answer
    decide: Callable[[bool], str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    name: str
    description: str
    arguments: Mapping[str, Schema]
    required: tuple[str, ...]
    handle: Handler
    read_only: bool = False
    idempotent: bool = True
    destructive: bool = False  # it can do something that cannot be undone
    always_load: bool = False  # Claude Code otherwise hides a tool until the agent searches for it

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

    def run(self, workspace: "Workspace", arguments: Mapping[str, Any]) -> str | Reply | Question:
        return self.handle(workspace, **self._checked(arguments))

    def _checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Models send null for what they mean to leave out."""
        values.only(arguments, f"argument of {self.name}", list(self.arguments))
        given = present(arguments)
        if missing := [name for name in self.required if name not in given]:
            raise InvalidInput(
                f"{self.name} needs {' and '.join(missing)}. Arguments: {', '.join(self.arguments)}."
            )
        return given


class Tools(list[Tool]):
    """A module's tools. Each is a function of a workspace and of arguments annotated with their schemas.

    The module must be cheap to import, since the handshake waits for it.
    """

    def add(
        self,
        description: str,
        *,
        read_only: bool = False,
        idempotent: bool = True,
        destructive: bool = False,
        always_load: bool = False,
    ) -> Callable[[Function], Function]:
        def declare(handle: Function) -> Function:
            _, *arguments = signature(handle).parameters.values()
            self.append(
                Tool(
                    name=handle.__name__,
                    description=description,
                    arguments={each.name: each.annotation.__metadata__[0] for each in arguments},
                    required=tuple(each.name for each in arguments if each.default is each.empty),
                    handle=handle,
                    read_only=read_only,
                    idempotent=idempotent,
                    destructive=destructive,
                    always_load=always_load,
                )
            )
            return handle

        return declare


def present(given: object, name: str = "arguments") -> dict[str, Any]:
    return {key: value for key, value in values.mapping(given, name).items() if value is not None}
