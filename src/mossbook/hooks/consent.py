"""Telling a person, once, that the hooks learn. Until they have been told, nothing is learned."""

from pathlib import Path

from mossbook.core.files import private_folder
from mossbook.workspace.settings import Settings

WHAT_IS_KEPT = (
    "Mossbook learns as you work. It keeps rules that you state, in your words; commands that worked after "
    "one failed; and a log of each piece of work, with your request, the outcome and the files changed. "
    "Secrets are redacted. `mossbook hook pause` stops it here, and `mossbook setup --no-learn` everywhere."
)


def was_told(settings: Settings) -> bool:
    return _marker(settings).exists()


def note_told(settings: Settings) -> None:
    private_folder(_marker(settings).parent)
    _marker(settings).touch()


def has_history(settings: Settings) -> bool:
    """Whether the store may have been in use before hooks learned. On a team, the member chose to learn."""
    return not settings.server and ("://" in settings.store or Path(settings.store).expanduser().exists())


def _marker(settings: Settings) -> Path:
    return Path(settings.state_folder).expanduser() / "hooks" / "told-of-learning"
