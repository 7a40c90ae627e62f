"""Routes for Mossbook on a member's machine: `setup`, `doctor`, the hooks and the relay."""

from mossbook import operations
from mossbook.core.errors import unknown
from mossbook.mcp.catalogue import REFINE_TOOLS
from mossbook.remote import wire
from mossbook.text import values
from mossbook.web.json_routes import JsonRequest, json_route

_REFINE_TOOLS = {tool.name: tool for tool in REFINE_TOOLS}


def membership(call: JsonRequest) -> object:
    return operations.admin.membership(call.workspace)._asdict()


def library_call(call: JsonRequest) -> object:
    return wire.answer(call.workspace, call.body)


def hook(call: JsonRequest) -> object:
    return operations.hooks.handle_posted(call.workspace, call.body)._asdict()


def learn(call: JsonRequest) -> object:
    return operations.learning.from_posted(call.workspace, call.body)


def code(call: JsonRequest) -> object:
    return operations.code.for_member(call.workspace, call.body)


def pause(call: JsonRequest) -> object:
    operations.hooks.set_paused(call.workspace, values.flag(call.body.get("paused"), "paused"))
    return membership(call)


def last(call: JsonRequest) -> object:
    injected = operations.hooks.last_injection(call.workspace)
    return {"paused": operations.hooks.is_paused(call.workspace), "injected": injected and injected._asdict()}


def refine(call: JsonRequest) -> object:
    """The second tool set, which `/mcp` does not list."""
    name = values.text(call.body.get("name"), "name")
    if name not in _REFINE_TOOLS:
        raise unknown("tool", name, _REFINE_TOOLS)
    arguments = values.mapping(call.body.get("arguments"), "arguments")
    return {"text": _REFINE_TOOLS[name].run(call.workspace, arguments)}


def briefing(call: JsonRequest) -> object:
    return operations.llm.brief_member(call.workspace, call.body)


def plan(call: JsonRequest) -> object:
    return operations.llm.take_from_member(call.workspace, call.body)


ROUTES = [
    json_route("GET", "/member", membership),
    json_route("POST", "/member/call", library_call),
    json_route("POST", "/member/code", code),
    json_route("POST", "/member/hooks", hook),
    json_route("POST", "/member/hooks/pause", pause),
    json_route("GET", "/member/hooks/last", last),
    json_route("POST", "/member/learn", learn),
    json_route("POST", "/member/refine", refine),
    json_route("POST", "/member/llm/briefing", briefing),
    json_route("POST", "/member/llm/plan", plan),
]
