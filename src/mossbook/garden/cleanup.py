"""The `cleanup` planner. It only ever recommends."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from mossbook.core.memory import Memory, is_live, protection, tag_key
from mossbook.garden.plan import Action, Coverage
from mossbook.garden.planning import Planning, Survey
from mossbook.garden.priority import age_in_days, explained, priority

_LOW_PRIORITY = 0.2
_UNUSED_DAYS = 90
_KEEPING_TAGS = frozenset({"preference", "critical-decision"})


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
        return f"Superseded by {memory.superseded_by}. It is archived already; only a purge would go further."
    if memory.status == "archived":
        return None
    used = (memory.created_at, memory.last_accessed_at, memory.last_relevant_date)
    idle = age_in_days(max(filter(None, used)), now)
    if priority(memory, now) < _LOW_PRIORITY:
        return f"{explained(memory, now)} That is under {_LOW_PRIORITY}."
    if idle >= _UNUSED_DAYS and not memory.related:
        return (
            f"It has no links, and was not read or marked relevant for {idle:.0f} days "
            f"(retrieved {memory.retrieved_count}, relevant {memory.relevant_count})."
        )
    return None
