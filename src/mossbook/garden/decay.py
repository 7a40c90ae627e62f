"""The `decay` planner. It writes usage only."""

from mossbook.core.memory import Memory
from mossbook.garden.plan import Coverage, Routine
from mossbook.garden.planning import Planning
from mossbook.garden.priority import explained, priority

_NOTICEABLE = 0.05  # a priority that is out by less can wait its turn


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
                reason=explained(memory, now),
                ids=[memory.id],
                metadata={"dynamics": dynamics},
            )
        )
    planning.coverage = Coverage(len(planning.actions), len(due), "memories")


def _is_due(memory: Memory) -> bool:
    """What was superseded goes cold once, and is then left in peace."""
    return memory.status != "archived" or (memory.superseded_by is not None and memory.priority != 0)
