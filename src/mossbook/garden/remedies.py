"""The findings of the health report that a plan can mend."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from mossbook.core.memory import PROTECTING_TAGS, Link, Memory, protection, tag_key
from mossbook.core.plain import plain
from mossbook.core.records import LoggedQuery
from mossbook.garden.cleanup import is_kept
from mossbook.garden.plan import Action
from mossbook.garden.planning import Planning, Survey
from mossbook.journal.tags import near_copies
from mossbook.store.protocol import QUERIES_KEPT, Reader
from mossbook.text.display import counted
from mossbook.text.language import is_generic
from mossbook.text.terms import terms

_OFTEN = 10  # retrievals
_RARELY = 0.1  # of them relevant
_TOP = 5  # a memory further down a list was hardly in anyone's way
_NARROWED = "Narrows its surface tags"
_OWN_WORDS = 5
_HISTORY = ("supersedes", "derived_from", "contradicts")
_LONGEST_SUCCESSION = 100


@dataclass(frozen=True, slots=True)
class Remedy:
    kind: str
    detail: str
    ids: list[str]
    actions: list[Action] = field(default_factory=list)


def remedies(survey: Survey) -> Iterator[Remedy]:
    yield from _noisy(survey)
    yield from _broken_links(survey)
    yield from _outdated_summaries(survey)
    yield from _similar_tags(survey)
    yield from _expired(survey)


def plan_repair(planning: Planning) -> None:
    for remedy in remedies(planning.survey):
        for action in remedy.actions:
            planning.offer(action)


def _noisy(survey: Survey) -> Iterator[Remedy]:
    suspects = [
        each
        for each in survey.live
        if each.retrieved_count >= _OFTEN and each.relevant_count <= _RARELY * each.retrieved_count
    ]
    with survey.workspace.store.reading() as reader:
        found_by = defaultdict(list)
        for query in reader.queries(survey.space_ids, limit=QUERIES_KEPT) if suspects else ():
            for memory_id in query.found[:_TOP]:
                found_by[memory_id].append(query)
        noisy = [each for each in suspects if len(found_by[each.id]) >= _OFTEN]
        found = [_quieten(reader, each, found_by[each.id]) for each in noisy]
    yield from (
        remedy for _, remedy in sorted(zip(noisy, found, strict=True), key=lambda x: -x[0].retrieved_count)
    )


def _quieten(reader: Reader, memory: Memory, queries: Sequence[LoggedQuery]) -> Remedy:
    """Narrow it first. Archive it only if it is still noise after that."""
    figures = f"Retrieved {memory.retrieved_count} times, relevant {memory.relevant_count}."
    earlier = [each for each in reader.history(memory.id) if (each.reason or "").startswith(_NARROWED)]
    narrowed = (
        earlier[-1].memory if earlier and earlier[-1].memory.surface_tags == memory.surface_tags else None
    )
    since = [each for each in queries if narrowed and each.at >= narrowed.updated_at]
    if narrowed and len(since) >= _OFTEN and not any(memory.id in each.relevant for each in since):
        reason = (
            f"{figures} Since its surface tags were narrowed it came up {len(since)} times and never helped."
        )
        actions = [] if is_kept(memory) else [Action(type="DELETE", reason=reason, retired=[memory.id])]
        return Remedy("noisy", reason, [memory.id], actions)
    noise = [each for each in queries if memory.id not in each.relevant]
    tags = memory.surface_tags if narrowed else _narrower(memory, noise, queries)
    if tags == memory.surface_tags:
        return Remedy("noisy", figures, [memory.id])
    reason = f"{_NARROWED}, away from the {len(noise)} queries for which it was noise. {figures}"
    action = Action(type="UPDATE", reason=reason, target=memory.id, metadata={"surfaceTags": tags})
    return Remedy("noisy", figures, [memory.id], [action])


def _narrower(memory: Memory, noise: Sequence[LoggedQuery], queries: Sequence[LoggedQuery]) -> list[str]:
    """Without the tags that drew the noise. If none is left, a phrase of its own words that drew none."""
    helped = {term for each in queries if memory.id in each.relevant for term in terms(each.text)}
    drawn = Counter(term for each in noise for term in set(terms(each.text)) - helped if not is_generic(term))
    lures = {term for term, count in drawn.items() if count >= max(2, len(noise) // 5)}
    if kept := [tag for tag in memory.surface_tags if lures.isdisjoint(terms(tag))]:
        return kept
    words = (word.strip(".,;:!?()\"'").lower() for word in memory.summary.split())
    own = [
        word
        for word in words
        if (found := terms(word)) and not is_generic(found[0]) and found[0] not in drawn
    ]
    return [" ".join(list(dict.fromkeys(own))[:_OWN_WORDS])] if own else []


def _broken_links(survey: Survey) -> Iterator[Remedy]:
    linking = [each for each in survey.live if any(link.relation not in _HISTORY for link in each.related)]
    with survey.workspace.store.reading() as reader:
        heirs = _heirs(reader, {link.id for each in linking for link in each.related})
    for memory in linking:
        broken = [link for link in memory.related if link.relation not in _HISTORY and link.id in heirs]
        if not broken:
            continue
        moved = [replace(link, id=heir) for link in broken if (heir := heirs[link.id]) and heir != memory.id]
        links: list[Link] = [link for link in memory.related if link not in broken] + moved
        detail = " ".join(_fate(link.id, heirs[link.id]) for link in broken[:10])
        action = Action(type="UPDATE", reason=detail, target=memory.id, metadata={"related": plain(links)})
        yield Remedy("broken_link", detail, [memory.id], [action])


def _fate(memory_id: str, heir: str | None) -> str:
    return f"It links to {memory_id}, which " + (f"{heir} replaced." if heir else "is archived or purged.")


def _heirs(reader: Reader, ids: set[str]) -> dict[str, str | None]:
    """For each that is archived or purged, the unarchived memory that now stands for it, if any."""
    current = reader.current(list(ids))
    heirs = {}
    for memory_id in ids:
        found = current.get(memory_id)
        if found and found.memory.status != "archived":
            continue
        for _ in range(_LONGEST_SUCCESSION):
            if found and (successor := found.memory.superseded_by):
                found = reader.current([successor]).get(successor)
        heirs[memory_id] = found.memory.id if found and found.memory.status != "archived" else None
    return heirs


def _outdated_summaries(survey: Survey) -> Iterator[Remedy]:
    """A summary repeats its sources, so it keeps a corrected fact alive."""
    summaries = [each for each in survey.live if each.type == "summary" and each.related]
    with survey.workspace.store.reading() as reader:
        sources = reader.current([link.id for each in summaries for link in each.related])
        for memory in summaries:
            made_from = [link.id for link in memory.related if link.relation == "derived_from"]
            gone = [each for each in made_from if each not in sources or _is_corrected(reader, memory, each)]
            if gone:
                detail = f"It summarises {', '.join(gone[:5])}, since corrected, replaced or purged."
                actions = (
                    [] if is_kept(memory) else [Action(type="DELETE", reason=detail, retired=[memory.id])]
                )
                yield Remedy("outdated_summary", detail, [memory.id], actions)


def _is_corrected(reader: Reader, summary: Memory, source_id: str) -> bool:
    versions = [each.memory for each in reader.history(source_id)]
    source = versions[-1]
    then = next((each for each in reversed(versions) if each.updated_at < summary.updated_at), versions[0])
    if source.superseded_by in (None, summary.id):
        return source.content != then.content and source.content not in summary.content
    heir = reader.current([source.superseded_by]).get(source.superseded_by)
    return not heir or Link(source_id, "", "supersedes") in (
        replace(each, reason="") for each in heir.memory.related
    )


def _similar_tags(survey: Survey) -> Iterator[Remedy]:
    holders = defaultdict(list)
    for memory in survey.live:
        for tag in memory.tags:
            holders[tag_key(tag)].append(memory)
    better = near_copies({key: len(each) for key, each in holders.items()})
    spelling = {
        key: next(tag for tag in holders[key][0].tags if tag_key(tag) == key) for key in better.values()
    }
    for key, twin in better.items():
        figures = (
            f"on {counted(len(holders[key]), 'memory')}, is a near copy of one on {len(holders[twin]):,}."
        )
        actions = [
            Action(
                type="UPDATE",
                reason=f"One of its tags, {figures}",
                target=each.id,
                metadata={"tags": [spelling[twin] if tag_key(tag) == key else tag for tag in each.tags]},
            )
            for each in holders[key]
            if twin not in PROTECTING_TAGS  # protection is given on purpose, or not at all
        ]
        detail = f"{key!r} ({len(holders[key]):,}) looks like {twin!r} ({len(holders[twin]):,})."
        yield Remedy("similar_tags", detail, [each.id for each in holders[key]], actions)


def _expired(survey: Survey) -> Iterator[Remedy]:
    for memory in survey.memories:
        if memory.status != "archived" and memory.expires and memory.expires <= survey.now:
            detail = f"It expired on {memory.expires.date()}."
            actions = (
                [] if protection(memory) else [Action(type="DELETE", reason=detail, retired=[memory.id])]
            )
            yield Remedy("expired", detail, [memory.id], actions)
