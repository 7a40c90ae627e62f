"""Putting a tool's question to the person, in either era of the protocol."""

from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from mossbook.mcp.tool import Question

STATELESS_FROM = "2026-07-28"
_KEY = "approval"
_YES_OR_NO: Any = {"type": "object", "properties": {}}


async def ask(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams, question: Question
) -> str | types.InputRequiredResult:
    """The tool's reply, or a request that the client ask the person and call again."""
    if not _can_ask(context):
        return question.unanswered
    if context.protocol_version < STATELESS_FROM:
        answer = await _ask_now(context, question)
    elif params.request_state == question.state:  # so an answer counts only for what was shown
        answer = (params.input_responses or {}).get(_KEY)
    else:
        form = types.ElicitRequestFormParams(message=question.message, requested_schema=_YES_OR_NO)
        return types.InputRequiredResult(
            input_requests={_KEY: types.ElicitRequest(params=form)}, request_state=question.state
        )
    if not isinstance(answer, types.ElicitResult) or answer.action == "cancel":
        return question.unanswered
    return await anyio.to_thread.run_sync(question.decide, answer.action == "accept")


def _can_ask(context: ServerRequestContext[Any]) -> bool:
    declared = context.session.client_capabilities
    modes = declared.elicitation if declared else None
    return modes is not None and (modes.form is not None or modes.url is None)


async def _ask_now(context: ServerRequestContext[Any], question: Question) -> object:
    if not context.session.can_send_request:
        return None
    try:
        return await context.session.elicit_form(question.message, _YES_OR_NO, context.request_id)
    except MCPError:  # the proposal is in the inbox, so nothing is lost
        return None
