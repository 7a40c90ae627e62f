"""The bank's part in what goes before a prompt."""

from contextlib import closing
from pathlib import Path

from mossbook.bank.folders import folders_of
from mossbook.book import open_full_workspace
from mossbook.events.prompt import BUDGET, MOST, found_for
from mossbook.recall.context import pack
from mossbook.recall.results import Context
from mossbook.team.local_bank import bank_settings
from mossbook.workspace.models import Models
from mossbook.workspace.settings import Settings


def sections_for(settings: Settings, folder: Path, prompt: str, seen: list[str]) -> Context | None:
    """They may take two thirds of the room. The server fills what they leave."""
    settings = bank_settings(settings)
    models = Models(settings, may_download=False)
    with closing(open_full_workspace(settings, models=models, origin="agent", folder=folder)) as bank:
        if not folders_of(bank)[0]:
            return None
        found = found_for(bank, prompt)
        return pack(bank, found, budget=BUDGET * 2 // 3, most=MOST * 2 // 3, seen=seen)
