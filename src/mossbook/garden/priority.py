"""How much a memory matters now, from its age, its importance and its use."""

import math
from datetime import datetime

from mossbook.core.memory import Memory

BANDS = {"hot": 0.8, "warm": 0.5, "cool": 0.3, "cold": 0.0}


def age_in_days(since: datetime, now: datetime) -> float:
    return max(0.0, (now - since).total_seconds() / 86_400)


def _importance_word(memory: Memory) -> str:
    return "low" if memory.importance < 0.4 else "high" if memory.importance > 0.8 else "medium"


def priority(memory: Memory, now: datetime) -> float:
    if memory.superseded_by:
        return 0.0
    recency = math.exp(-age_in_days(memory.created_at, now) / 30)
    weight = {"low": 1, "medium": 2, "high": 3}[_importance_word(memory)]
    use = math.log1p(memory.access_count) / math.log(101)
    return min(1.0, 0.4 * recency + 0.4 * weight / 3 + 0.2 * use)


def band(value: float) -> str:
    return next(name for name, least in BANDS.items() if value >= least)


def explained(memory: Memory, now: datetime) -> str:
    """The figures behind a priority, for a reason."""
    value = priority(memory, now)
    evidence = (
        f"superseded by {memory.superseded_by}"
        if memory.superseded_by
        else f"age {age_in_days(memory.created_at, now):.0f} days, importance {_importance_word(memory)}, "
        f"accesses {memory.access_count}"
    )
    return f"Priority {value:.2f} ({band(value)}): {evidence}."
