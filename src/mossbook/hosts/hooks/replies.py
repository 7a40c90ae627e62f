"""A hook's standard output, in each host's own form."""

import json

from mossbook.hosts.hooks.parsing import Call


def reply_to(call: Call, context: str) -> str:
    """Saying nothing is valid in every host, and never blocks."""
    if not context:
        return ""
    if call.host == "cursor":
        return json.dumps({"additional_context": context})
    return json.dumps({"hookSpecificOutput": {"hookEventName": call.name, "additionalContext": context}})
