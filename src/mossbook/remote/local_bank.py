"""A member's bank. It is searched on their machine, and its text is never sent to the server."""

from dataclasses import replace
from pathlib import Path

from mossbook.workspace.settings import Settings


def bank_settings(settings: Settings) -> Settings:
    """On a store that holds no memories: only what the bank needs, such as proposed documents."""
    store = Path(settings.state_folder).expanduser() / "team" / "bank.db"
    return replace(settings, store=str(store), server="", token="", agent_plans="review")
