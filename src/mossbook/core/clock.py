"""Time comes from one injected clock."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], datetime]
Progress = Callable[[int, int | None], None]  # work done, and the total where it is known


def system_clock() -> datetime:
    """The local time, so that "yesterday" in a query is the person's own."""
    return datetime.now(UTC).astimezone()
