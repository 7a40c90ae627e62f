"""A member's bank. It is searched on their machine, and its text is never sent to the server."""

from dataclasses import replace
from pathlib import Path

from mossbook.text.prompt_tags import CONTEXT_TAG
from mossbook.workspace.settings import Settings

OPENING, CLOSING = f"<{CONTEXT_TAG}>\n", f"</{CONTEXT_TAG}>"


def bank_settings(settings: Settings) -> Settings:
    """On a store that holds no memories: only what the bank needs, such as proposed documents."""
    store = Path(settings.state_folder).expanduser() / "team" / "bank.db"
    return replace(settings, store=str(store), server="", token="", agent_plans="review")


def with_sections(reply: str, sections: str) -> str:
    """One wrapper for both. No stored text can forge its tags."""
    before, closing, after = reply.rpartition(CLOSING)
    if not closing or not sections:
        return "\n".join(filter(None, [reply, sections]))
    return before + sections.removeprefix(OPENING) + after
