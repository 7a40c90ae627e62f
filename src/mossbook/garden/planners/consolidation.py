"""The `consolidation` planner: merge duplicates, flag contradictions, summarise and link."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from mossbook.core.memory import LEARNED_TAG, PROTECTING_TAGS, Memory, tag_key
from mossbook.garden.compare import rules
from mossbook.garden.compare.pairs import Compared, Comparison, Verdict, compare
from mossbook.garden.plans.model import Action, Routine
from mossbook.garden.survey import Planning, Survey
from mossbook.store.protocol import QUERIES_KEPT
from mossbook.text.display import counted, one_line

_LINKED = 0.7  # closeness
_SUMMARISED = 0.55
_FEWEST_FACTS, _MOST_FACTS = 3, 6
_TOP = 3  # in a small store everything is found together further down
_TOGETHER = 5  # queries
_HELPED = 3  # times marked relevant, before a memory is called canonical

_MOST_SOURCES = 50


def _summaries_and_links(survey: Survey, related: Sequence[Compared]) -> Iterator[Action]:
    summarised = {
        link.id
        for each in survey.live
        if each.type == "summary"
        for link in each.related
        if link.relation == "derived_from"
    }
    for cluster in _clusters(related, summarised):
        yield _summary(cluster)
    linked = {end for each in survey.live for link in each.related for end in (each.id, link.id)} | summarised
    for pair in related:
        # A link is worth a person's time only where it ends a memory's isolation.
        is_routine = all({LEARNED_TAG, "fix"} <= {*each.tags} for each in pair.pair)  # they all read alike
        if pair.closeness >= _LINKED and not is_routine and not {pair.one.id, pair.other.id} <= linked:
            linked |= {pair.one.id, pair.other.id}
            reason = f"On the same subject (similarity {pair.closeness:.2f}), and not shown to say the same."
            yield Action(
                type="UPDATE", reason=reason, ids=[pair.other.id], metadata={"relatedIds": [pair.one.id]}
            )


def _clusters(related: Sequence[Compared], taken: set[str]) -> Iterator[list[Memory]]:
    """Facts that are each close to all the others. Their ids are added to `taken`."""
    pairs = [
        each for each in related if each.closeness >= _SUMMARISED and all(map(_is_plain_fact, each.pair))
    ]
    near: dict[str, dict[str, Memory]] = defaultdict(dict)
    for pair in pairs:
        near[pair.one.id][pair.other.id], near[pair.other.id][pair.one.id] = pair.other, pair.one
    for pair in pairs:
        if pair.one.id in taken or pair.other.id in taken:
            continue
        cluster = list(pair.pair)
        for memory in near[pair.one.id].values():
            if memory.id not in taken and all(memory.id in near[each.id] for each in cluster):
                cluster.append(memory)
        if len(cluster) >= _FEWEST_FACTS:
            taken.update(each.id for each in cluster[:_MOST_FACTS])
            yield sorted(cluster[:_MOST_FACTS], key=lambda each: (each.occurred_at, each.content))


def _is_plain_fact(memory: Memory) -> bool:
    """A summary must not make foreign, dormant, doubtful or passing text look like the person's own facts."""
    return (
        (memory.type, memory.status, memory.expires) == ("fact", "active", None)
        and memory.origin in ("person", "agent")
        and memory.epistemic != "speculative"
    )


def _summary(facts: Sequence[Memory]) -> Action:
    shared = set.intersection(*({tag_key(tag) for tag in each.tags} for each in facts)) - {*PROTECTING_TAGS}
    return Action(
        type="CREATE",
        reason=f"Gathers {len(facts)} facts, each with a similarity of {_SUMMARISED} or more to the others.",
        text="\n".join(f"- {one_line(each.content, len(each.content) + 1)}" for each in facts),
        metadata={
            "kind": "summary",
            "tags": [tag for tag in facts[0].tags if tag_key(tag) in shared],
            "derivedFromIds": [each.id for each in facts],
        },
    )


def _stabilisations(survey: Survey, doubted: set[str]) -> Iterator[Action]:
    with survey.workspace.store.reading() as reader:
        queries = reader.queries(survey.space_ids, limit=QUERIES_KEPT)
    together = Counter(
        pair for query in queries if query.strong for pair in combinations(sorted(query.found[:_TOP]), 2)
    )
    sound = {each.id: each for each in survey.live if each.id not in doubted and not each.disputed_by}
    for pair, count in together.most_common():
        if count < _TOGETHER:
            return
        for own, other in (pair, pair[::-1]):
            if own in sound and (firmer := _firmer(memory := sound.pop(own))):
                reason = (
                    f"Among the best {_TOP} results together with {other} for {count} queries; "
                    f"times marked relevant: {memory.relevant_count}."
                )
                yield Action(
                    type="UPDATE", reason=reason, ids=[own], metadata={"dynamics": {"stability": firmer}}
                )


def _firmer(memory: Memory) -> str | None:
    """Being found is not being useful, and a canonical memory is never cleaned up."""
    if memory.stability == "tentative":
        return "stable"
    return "canonical" if memory.stability == "stable" and memory.relevant_count >= _HELPED else None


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
    for target, *copies in rules.exact_groups(survey.live, survey.now.tzinfo):
        if wanted := [each for each in copies[:_MOST_SOURCES] if not survey.kept_apart(target, each)]:
            groups[target.id] = _Group(target, wanted)
    return groups


def _add_paraphrases(
    survey: Survey, groups: dict[str, _Group], same: Sequence[tuple[Compared, Verdict]]
) -> None:
    """Each source was compared with its target, since sameness does not survive a chain of near misses."""
    merged: set[str] = set()
    for pair, verdict in sorted(same, key=lambda each: min(map(rules.seniority, each[0].pair))):
        target, source = sorted(pair.pair, key=rules.seniority)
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
    for action in (*_summaries_and_links(survey, sound), *_stabilisations(survey, doubted)):
        planning.offer(action)


def _ids(pair: Compared) -> tuple[str, str]:
    return pair.one.id, pair.other.id
