"""The rate limit. Each server counts for itself."""

import math
import threading
from datetime import datetime

from mossbook.web.refusals import Refused


class RateLimit:
    """A token may spend a minute's requests at once, and earns them back steadily. Zero is no limit."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._left: dict[str, tuple[float, datetime]] = {}
        self._lock = threading.Lock()

    def spend(self, token_id: str, now: datetime) -> None:
        if not self._per_minute:
            return
        with self._lock:
            left, then = self._left.get(token_id, (self._per_minute, now))
            earned = max(0.0, (now - then).total_seconds()) * self._per_minute / 60
            left = min(self._per_minute, left + earned)
            self._left[token_id] = (left - 1 if left >= 1 else left, now)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._per_minute)
            raise Refused(
                429,
                f"This token is over its limit of {self._per_minute:,} requests a minute. Wait {wait} s.",
                {"Retry-After": str(wait)},
            )
