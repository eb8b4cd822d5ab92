"""Asks the host's user to approve a quote. The model has no way to answer in their place."""

import dataclasses
import json
from typing import Any

from anyio.to_thread import run_sync
from mcp import types
from mcp.server import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ooctx.agents import Quote, ToolResult, Tools
from ooctx.agents.toolset.approval import DECLINED, NOBODY_TO_ASK
from ooctx.agents.toolset.tools import refusal
from ooctx.errors import Error, Refused

_KEY = "approval"
_NO_FIELDS: Any = {"type": "object", "properties": {}}


async def ask(
    ctx: ServerRequestContext[Any, Any], tools: Tools, quote: Quote
) -> ToolResult | types.InputRequiredResult:
    message, abilities = f"Approve these changes?\n{quote.text}", ctx.session.client_capabilities
    if abilities and abilities.elicitation is not None:
        if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:  # the client calls again to answer
            form = types.ElicitRequestFormParams(message=message, requested_schema=_NO_FIELDS)
            return types.InputRequiredResult(
                input_requests={_KEY: types.ElicitRequest(params=form)},
                request_state=json.dumps(dataclasses.asdict(quote)),
            )
        if ctx.session.can_send_request:
            answer = await ctx.session.elicit_form(message, _NO_FIELDS, ctx.request_id)
            return await _settle(tools, quote, answer)
    return refusal(Refused(NOBODY_TO_ASK))


async def resume(tools: Tools, params: types.CallToolRequestParams) -> ToolResult:
    quote = Quote(**json.loads(params.request_state or ""))
    return await _settle(tools, quote, (params.input_responses or {}).get(_KEY))


async def _settle(tools: Tools, quote: Quote, answer: object) -> ToolResult:
    if not (isinstance(answer, types.ElicitResult) and answer.action == "accept"):
        return refusal(Refused(DECLINED))
    try:
        return await run_sync(tools.confirm, quote)
    except Error as error:
        return refusal(error)
