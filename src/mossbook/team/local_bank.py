"""A member's bank. It is searched on their machine, and its text is never sent to the server."""

from dataclasses import replace
from pathlib import Path

from mossbook.text.prompt_tags import CONTEXT_TAG
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.settings import Settings

_OPENING, _CLOSING = f"<{CONTEXT_TAG}>\n", f"</{CONTEXT_TAG}>"


def bank_settings(settings: Settings) -> Settings:
    """On a store that holds no memories: only what the bank needs, such as proposed documents."""
    store = Path(settings.state_folder).expanduser() / "team" / "bank.db"
    return replace(settings, store=str(store), server="", token="", agent_plans="review")


def used_by(reply: str) -> tuple[int, int]:
    """The tokens and the memories in the wrapper of a server's reply."""
    if _CLOSING not in reply:
        return 0, 0
    wrapped = reply[reply.find(_OPENING) : reply.rfind(_CLOSING)] + _CLOSING
    return estimate_tokens(wrapped), wrapped.count("\n<memory ")


def with_sections(reply: str, sections: str) -> str:
    """One wrapper for both. No stored text can forge its tags."""
    before, closing, after = reply.rpartition(_CLOSING)
    if not closing or not sections:
        return "\n".join(filter(None, [reply, sections]))
    return before + sections.removeprefix(_OPENING) + after
