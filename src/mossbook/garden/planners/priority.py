"""How much a memory matters now, and the planners that act on it.

`decay` writes usage only, and `cleanup` only ever recommends.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from mossbook.core.memory import Memory, is_live, protection, tag_key
from mossbook.garden.plans.model import ONLY_A_PURGE, Action, Coverage, Routine
from mossbook.garden.survey import Planning, Survey

BANDS = {"hot": 0.8, "warm": 0.5, "cool": 0.3, "cold": 0.0}

_NOTICEABLE = 0.05  # a priority that is out by less can wait its turn
_LOW_PRIORITY = 0.2
_UNUSED_DAYS = 90
_KEEPING_TAGS = frozenset({"preference", "critical-decision"})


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


def band_counts(memories: Iterable[Memory], now: datetime) -> dict[str, int]:
    counts = Counter(band(priority(each, now)) for each in memories)
    return {name: counts[name] for name in BANDS}


def _explained(memory: Memory, now: datetime) -> str:
    """The figures behind a priority, for a reason."""
    value = priority(memory, now)
    evidence = (
        f"superseded by {memory.superseded_by}"
        if memory.superseded_by
        else f"age {age_in_days(memory.created_at, now):.0f} days, importance {_importance_word(memory)}, "
        f"accesses {memory.access_count}"
    )
    return f"Priority {value:.2f} ({band(value)}): {evidence}."


def plan_decay(planning: Planning) -> None:
    """Wrong priorities first, then the fewest cycles, so that successive runs reach every memory."""
    now = planning.survey.now
    due = [each for each in planning.survey.memories if _is_due(each)]

    def turn(memory: Memory) -> tuple[bool, bool, int]:
        is_right = memory.priority is not None and abs(memory.priority - priority(memory, now)) < _NOTICEABLE
        return memory.priority is not None, is_right, memory.sleep_cycles

    for memory in sorted(due, key=turn)[: planning.budget]:
        dynamics = {
            "currentPriority": round(priority(memory, now), 6),
            "sleepCycles": memory.sleep_cycles + 1,
        }
        planning.offer(
            Routine(
                type="UPDATE",
                reason=_explained(memory, now),
                ids=[memory.id],
                metadata={"dynamics": dynamics},
            )
        )
    planning.coverage = Coverage(len(planning.actions), len(due), "memories")


def _is_due(memory: Memory) -> bool:
    """What was superseded goes cold once, and is then left in peace."""
    return memory.status != "archived" or (memory.superseded_by is not None and memory.priority != 0)


def plan_cleanup(planning: Planning) -> None:
    for action in deletions(planning.survey):
        planning.offer(action)
    examined = len(planning.survey.memories)
    planning.coverage = Coverage(examined, examined, "memories")


def deletions(survey: Survey) -> Iterator[Action]:
    """What is still in use comes before what is superseded, and the lowest priority first."""
    now = survey.now
    found = [(each, why) for each in survey.memories if not is_kept(each) and (why := _why(each, now))]
    referred = _referred_to(survey, [each for each, _ in found])
    for memory, why in sorted(found, key=lambda each: (each[0].status == "archived", priority(each[0], now))):
        if memory.id not in referred:
            yield deletion(memory, why)


def deletion(memory: Memory, reason: str) -> Action:
    return Action(type="DELETE", reason=reason, ids=[memory.id])


def is_kept(memory: Memory) -> bool:
    """Whether it stays however little it is used."""
    return (
        protection(memory) is not None
        or memory.stability == "canonical"
        or memory.type == "decision"
        or memory.origin == "imported"
        or bool(memory.disputed_by)
        or not _KEEPING_TAGS.isdisjoint(map(tag_key, memory.tags))
    )


def _referred_to(survey: Survey, memories: Sequence[Memory]) -> set[str]:
    """Those that a live memory in any space links to, supersession and merge links aside."""
    successors = {each.id: each.superseded_by for each in memories}
    with survey.workspace.reading() as (reader, spaces):
        edges = [
            edge
            for edge in reader.edges(spaces.reachable, list(successors))
            if edge.target in successors
            and edge.relation != "supersedes"
            and successors[edge.target] != edge.source
        ]
        holders = reader.current(list({edge.source for edge in edges}))
    return {edge.target for edge in edges if is_live(holders[edge.source].memory, survey.now)}


def _why(memory: Memory, now: datetime) -> str | None:
    if memory.superseded_by:
        return f"Superseded by {memory.superseded_by}." + f" {ONLY_A_PURGE}" * (memory.status == "archived")
    if memory.status == "archived":
        return None
    used = (memory.created_at, memory.last_accessed_at, memory.last_relevant_date)
    idle = age_in_days(max(filter(None, used)), now)
    if priority(memory, now) < _LOW_PRIORITY:
        return f"{_explained(memory, now)} That is under {_LOW_PRIORITY}."
    if idle >= _UNUSED_DAYS and not memory.related:
        return (
            f"It has no links, and was not read or marked relevant for {idle:.0f} days "
            f"(retrieved {memory.retrieved_count}, relevant {memory.relevant_count})."
        )
    return None
