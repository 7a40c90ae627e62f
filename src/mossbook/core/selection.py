"""Which memories a read covers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mossbook.core.memory import LIVE_STATUSES


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """Checked filters. A memory must pass all of them; an empty one passes everything.

    Times are in the person's zone, which says when a date that was stored without a time begins.
    """

    spaces: tuple[str, ...]  # ids
    now: datetime | None = None  # what has expired by then is left out
    as_of: datetime | None = None
    statuses: tuple[str, ...] = LIVE_STATUSES
    types: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    epistemics: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()  # as `tag_key` spells them; a memory needs every one
    since: datetime | None = None  # occurred at or after
    until: datetime | None = None  # occurred before
    min_importance: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # top-level keys and the values they must equal

    @property
    def reaches_back(self) -> bool:
        """Whether earlier versions or the archive can pass."""
        return self.as_of is not None or not self.statuses or "archived" in self.statuses
