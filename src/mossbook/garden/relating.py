"""What consolidation makes of memories that belong together: summaries, links and stability."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from mossbook.core.memory import PROTECTING_TAGS, Memory, tag_key
from mossbook.garden.comparing import Compared
from mossbook.garden.plan import Action
from mossbook.garden.planning import Survey
from mossbook.store.protocol import QUERIES_KEPT
from mossbook.text.display import one_line

_LINKED = 0.7  # closeness
_SUMMARISED = 0.55
_FEWEST_FACTS, _MOST_FACTS = 3, 6
_TOP = 3  # in a small store everything is found together further down
_TOGETHER = 5  # queries
_HELPED = 3  # times marked relevant, before a memory is called canonical


def summaries_and_links(survey: Survey, related: Sequence[Compared]) -> Iterator[Action]:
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
        if pair.closeness >= _LINKED and not {pair.one.id, pair.other.id} <= linked:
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


def stabilisations(survey: Survey, doubted: set[str]) -> Iterator[Action]:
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
