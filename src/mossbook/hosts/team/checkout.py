"""A member's bank. It is searched on their machine, and its text is never sent to the server."""

import re
from dataclasses import replace
from pathlib import Path

from mossbook.text.tokens import estimate_tokens
from mossbook.text.wrapping import CONTEXT_TAG
from mossbook.workspace.settings import Settings

_WRAPPED = re.compile(rf"^<{CONTEXT_TAG}>\n.*\n</{CONTEXT_TAG}>$", re.DOTALL | re.MULTILINE)
_OPENING, _CLOSING = f"<{CONTEXT_TAG}>\n", f"</{CONTEXT_TAG}>"


def bank_settings(settings: Settings) -> Settings:
    """On a store that holds no memories: only what the bank needs, such as proposed documents."""
    store = Path(settings.state_folder).expanduser() / "team" / "bank.db"
    return replace(settings, store=str(store), server="", token="", agent_plans="review")


def used_by(reply: str) -> tuple[int, int]:
    """The tokens and the memories in the wrapper of a server's reply."""
    found = _WRAPPED.search(reply) if _CLOSING in reply else None
    return (estimate_tokens(found[0]), found[0].count("\n<memory ")) if found else (0, 0)


def with_sections(reply: str, sections: str) -> str:
    """One wrapper for both. No stored text can forge its tags."""
    before, closing, after = reply.rpartition(_CLOSING)
    if not closing or not sections:
        return "\n".join(filter(None, [reply, sections]))
    return before + sections.removeprefix(_OPENING) + after
