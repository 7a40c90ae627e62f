"""Routes for Mossbook on a member's machine: `setup`, `doctor`, the hooks and the relay."""

from mossbook.core.errors import unknown
from mossbook.events import control
from mossbook.events.handler import handle
from mossbook.events.received import received
from mossbook.mcp.catalogue import REFINE_TOOLS
from mossbook.text import values
from mossbook.web.json_routes import JsonRequest, json_route
from mossbook.workspace.spaces import EVERY_SPACE

_REFINE_TOOLS = {tool.name: tool for tool in REFINE_TOOLS}


def membership(call: JsonRequest) -> object:
    workspace, spaces = call.workspace, call.workspace.spaces()
    is_confined = bool(workspace.grant and workspace.grant.spaces)
    return {
        "principal": workspace.principal,
        "role": workspace.grant.role if workspace.grant else "admin",
        "spaces": [each.name for each in spaces.roots() if not each.owner] if is_confined else [EVERY_SPACE],
        "space": spaces.current_name,
        "covered": not is_confined or spaces.current is not None,
        "paused": control.is_paused(workspace),
    }


def hook(call: JsonRequest) -> object:
    """A token that may only read is given context, and leaves nothing that another member would see."""
    event = received(call.body, call.workspace.now())
    if not call.workspace.may("write"):
        if event["moment"] not in ("start", "prompt"):
            return {"text": ""}
        event["capture"] = False
    return {"text": handle(call.workspace, event)}


def pause(call: JsonRequest) -> object:
    control.set_paused(call.workspace, values.flag(call.body.get("paused"), "paused"))
    return membership(call)


def last(call: JsonRequest) -> object:
    return {"paused": control.is_paused(call.workspace), "injected": control.last_injection(call.workspace)}


def refine(call: JsonRequest) -> object:
    """The second tool set, which `/mcp` does not list."""
    name = values.text(call.body.get("name"), "name")
    if name not in _REFINE_TOOLS:
        raise unknown("tool", name, _REFINE_TOOLS)
    arguments = values.mapping(call.body.get("arguments"), "arguments")
    return {"text": _REFINE_TOOLS[name].run(call.workspace, arguments)}


ROUTES = [
    json_route("GET", "/member", membership),
    json_route("POST", "/member/hooks", hook),
    json_route("POST", "/member/hooks/pause", pause),
    json_route("GET", "/member/hooks/last", last),
    json_route("POST", "/member/refine", refine),
]
