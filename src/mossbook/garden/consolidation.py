"""The `consolidation` planner: merge duplicates, flag contradictions, then tie together what is related."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mossbook.core.memory import Memory
from mossbook.garden import likeness, relating
from mossbook.garden.comparing import Compared, Comparison, compare
from mossbook.garden.judging import Verdict
from mossbook.garden.plan import Action, Routine
from mossbook.garden.planning import Planning, Survey
from mossbook.text.display import counted

_MOST_SOURCES = 50


@dataclass(slots=True)
class _Group:
    target: Memory
    exact: list[Memory] = field(default_factory=list)
    judged: list[tuple[Memory, str]] = field(default_factory=list)  # each with its figures

    def action(self) -> Action:
        copies = f"The same words, stored {counted(len(self.exact) + 1, 'time')}." if self.exact else ""
        evidence = ", ".join(f"{memory.id} ({figures})" for memory, figures in self.judged)
        judged = evidence and f"Said again, with the same numbers, names, dates and negations, by {evidence}."
        return (Action if self.judged else Routine)(
            type="MERGE",
            reason=f"{copies} {judged}".strip(),
            ids=[each.id for each in (self.target, *self.exact, *(memory for memory, _ in self.judged))],
            text=self.target.content,
        )


def plan_consolidation(planning: Planning) -> None:
    survey = planning.survey
    groups = _exact_groups(survey)
    copies = {each.id for group in groups.values() for each in group.exact}
    comparison = compare(survey, [each for each in survey.live if each.id not in copies])
    planning.notices += comparison.notices
    planning.coverage = comparison.coverage
    _add_paraphrases(survey, groups, comparison.same)
    merges = [group.action() for group in groups.values()]
    for action in merges:
        planning.offer(action)
    retired = {each for action in merges for each in action.ids[1:]}
    _flag(planning, [each for each in comparison.contrary if retired.isdisjoint(_ids(each[0]))])
    _relate(planning, comparison, retired)


def exact_merges(survey: Survey) -> Iterator[Action]:
    return (group.action() for group in _exact_groups(survey).values())


def _exact_groups(survey: Survey) -> dict[str, _Group]:
    groups = {}
    for target, *copies in likeness.exact_groups(survey.live, survey.now.tzinfo):
        if wanted := [each for each in copies[:_MOST_SOURCES] if not survey.kept_apart(target, each)]:
            groups[target.id] = _Group(target, wanted)
    return groups


def _add_paraphrases(
    survey: Survey, groups: dict[str, _Group], same: Sequence[tuple[Compared, Verdict]]
) -> None:
    """Each source was compared with its target, since sameness does not survive a chain of near misses."""
    merged: set[str] = set()
    for pair, verdict in sorted(same, key=lambda each: min(map(likeness.seniority, each[0].pair))):
        target, source = sorted(pair.pair, key=likeness.seniority)
        if source.id in groups or not merged.isdisjoint(_ids(pair)) or survey.kept_apart(target, source):
            continue
        group = groups.setdefault(target.id, _Group(target))
        if len(group.judged) < _MOST_SOURCES and all(
            source.id not in each.disputed_by for each in (*group.exact, *(each for each, _ in group.judged))
        ):
            figures = f"similarity {pair.closeness:.2f}, entailment {verdict.entailment:.2f} both ways"
            group.judged.append((source, figures))
            merged.add(source.id)


def _flag(planning: Planning, contrary: Sequence[tuple[Compared, Verdict]]) -> None:
    postponed = 0
    for pair, verdict in contrary:
        earlier, later = sorted(pair.pair, key=lambda each: each.occurred_at)
        holder, rival = (later, earlier) if planning.is_free(later.id) else (earlier, later)
        postponed += not planning.is_free(holder.id)
        reason = (
            f"{holder.id} and {rival.id} seem to disagree: similarity {pair.closeness:.2f}, "
            f"contradiction {verdict.contradiction:.2f}. Both stay until a person settles it."
        )
        planning.offer(
            Action(type="UPDATE", reason=reason, ids=[holder.id], metadata={"contradictsIds": [rival.id]})
        )
    if postponed:
        planning.notices.append(
            f"Left for the next plan, as this one changes both sides: {counted(postponed, 'contradiction')}."
        )


def _relate(planning: Planning, comparison: Comparison, retired: set[str]) -> None:
    """Nothing is built on a memory that is in doubt."""
    doubted = retired.union(*(_ids(pair) for pair, _ in comparison.contrary))
    sound = [
        each
        for each in comparison.related
        if doubted.isdisjoint(_ids(each)) and not (each.one.disputed_by or each.other.disputed_by)
    ]
    survey = planning.survey
    for action in (*relating.summaries_and_links(survey, sound), *relating.stabilisations(survey, doubted)):
        planning.offer(action)


def _ids(pair: Compared) -> tuple[str, str]:
    return pair.one.id, pair.other.id
