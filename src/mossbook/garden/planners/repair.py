"""The `repair` planner, and the concerns of the health report that it can mend."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from mossbook.core.clock import local
from mossbook.core.memory import PROTECTING_TAGS, Link, Memory, is_live, protection, tag_key
from mossbook.core.plain import plain
from mossbook.core.records import LoggedQuery
from mossbook.garden.planners.forget import CLOSES
from mossbook.garden.planners.priority import deletion, is_kept
from mossbook.garden.plans.model import Action
from mossbook.garden.survey import Planning, Survey, Symptom
from mossbook.journal.tags import near_copies
from mossbook.recall.changes import HOLDS_WITH
from mossbook.store.protocol import QUERIES_KEPT, Reader
from mossbook.text.analyser import keywords
from mossbook.text.display import counted
from mossbook.text.language import is_generic

_OFTEN = 10  # retrievals
_RARELY = 0.1  # of them relevant
_TOP = 5  # a memory further down a list was hardly in anyone's way
_OWN_WORDS = 5
_NARROWED = "Narrows its surface tags"  # its history is how we know that this was tried

_HISTORY = ("supersedes", "derived_from", "contradicts", HOLDS_WITH)
_LONGEST_SUCCESSION = 100


def noisy(survey: Survey) -> list[Symptom]:
    """The most retrieved first."""
    suspects = [
        each
        for each in survey.live
        if each.retrieved_count >= _OFTEN and each.relevant_count <= _RARELY * each.retrieved_count
    ]
    found_by = defaultdict(list)
    with survey.workspace.store.reading() as reader:
        for query in reader.queries(survey.space_ids, limit=QUERIES_KEPT) if suspects else ():
            # A prompt that was not captured leaves no words to steer the memory away from.
            for memory_id in query.found[:_TOP] if query.text else ():
                found_by[memory_id].append(query)
        return [
            _quieten(each, found_by[each.id], _narrowed_at(reader, each))
            for each in sorted(suspects, key=lambda each: -each.retrieved_count)
            if len(found_by[each.id]) >= _OFTEN
        ]


def _narrowed_at(reader: Reader, memory: Memory) -> datetime | None:
    """None if it never was, or if that was undone."""
    tried = [each.memory for each in reader.history(memory.id) if (each.reason or "").startswith(_NARROWED)]
    return tried[-1].updated_at if tried and tried[-1].surface_tags == memory.surface_tags else None


def _quieten(memory: Memory, queries: Sequence[LoggedQuery], narrowed_at: datetime | None) -> Symptom:
    detail = f"Retrieved {memory.retrieved_count} times, relevant {memory.relevant_count}."
    actions = []
    if narrowed_at:
        since = [each for each in queries if each.at > narrowed_at]
        helped = sum(memory.id in each.relevant for each in since)
        detail += f" Since its surface tags were narrowed: retrieved {len(since)}, relevant {helped}."
        if len(since) >= _OFTEN and not helped and not is_kept(memory):
            actions.append(deletion(memory, detail))
    elif (tags := _narrower(memory, queries)) != memory.surface_tags:
        reason = f"{_NARROWED}, away from the queries for which it was noise. {detail}"
        actions.append(Action(type="UPDATE", reason=reason, ids=[memory.id], metadata={"surfaceTags": tags}))
    return Symptom("noisy", detail, [memory.id], actions)


def _narrower(memory: Memory, queries: Sequence[LoggedQuery]) -> list[str]:
    """Without the tags that drew the noise. If none is left, a phrase of its own words that drew none."""
    noise = [set(keywords(each.text)) for each in queries if memory.id not in each.relevant]
    helped = {term for each in queries if memory.id in each.relevant for term in keywords(each.text)}
    drawn = Counter(term for asked in noise for term in asked - helped if not is_generic(term))
    lures = {term for term, count in drawn.items() if count >= max(2, len(noise) // 5)}
    if kept := [tag for tag in memory.surface_tags if lures.isdisjoint(keywords(tag))]:
        return kept
    words = dict.fromkeys(word.strip(".,;:!?()\"'").lower() for word in memory.summary.split())
    own = [
        word for word in words if any(not is_generic(term) and term not in drawn for term in keywords(word))
    ]
    return [" ".join(own[:_OWN_WORDS])] if own else []


def repairable(survey: Survey) -> Iterator[Symptom]:
    yield from noisy(survey)
    yield from _broken_links(survey)
    yield from _outdated_summaries(survey)
    yield from _similar_tags(survey)
    yield from _expired(survey)


def plan_repair(planning: Planning) -> None:
    for symptom in repairable(planning.survey):
        for action in symptom.actions:
            planning.offer(action)


def _broken_links(survey: Survey) -> Iterator[Symptom]:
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
        action = Action(type="UPDATE", reason=detail, ids=[memory.id], metadata={"related": plain(links)})
        yield Symptom("broken_link", detail, [memory.id], [action])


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


def _outdated_summaries(survey: Survey) -> list[Symptom]:
    """A summary repeats its sources, so it would keep a corrected fact alive. A cycle's only counts them."""
    found = []
    with survey.workspace.store.reading() as reader:
        for memory in (each for each in survey.live if each.type == "summary" and CLOSES not in each.extra):
            sources = (link.id for link in memory.related if link.relation == "derived_from")
            if gone := [each for each in sources if _is_withdrawn(reader, each, memory)]:
                detail = f"It summarises {', '.join(gone[:5])}, since corrected, retired or purged."
                actions = [] if is_kept(memory) else [deletion(memory, detail)]
                found.append(Symptom("outdated_summary", detail, [memory.id], actions))
    return found


def _is_withdrawn(reader: Reader, source_id: str, summary: Memory) -> bool:
    """A merge withdraws nothing, and nor does the archiving of a log that has been summed up."""
    versions = [each.memory for each in reader.history(source_id)]
    if not versions:
        return True
    source = versions[-1]
    if heir := source.superseded_by:
        links = [link for each in reader.current([heir]).values() for link in each.memory.related]
        return (source_id, "derived_from") not in ((link.id, link.relation) for link in links)
    then = next((each for each in reversed(versions) if each.updated_at < summary.updated_at), versions[0])
    is_corrected = source.content != then.content and source.content not in summary.content
    return is_corrected or (source.type == "fact" and source.status == "archived" != then.status)


def _similar_tags(survey: Survey) -> Iterator[Symptom]:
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
                ids=[each.id],
                metadata={"tags": [spelling[twin] if tag_key(tag) == key else tag for tag in each.tags]},
            )
            for each in holders[key]
            if twin not in PROTECTING_TAGS  # protection is given on purpose, or not at all
        ]
        detail = f"{key!r} ({len(holders[key]):,}) looks like {twin!r} ({len(holders[twin]):,})."
        yield Symptom("similar_tags", detail, [each.id for each in holders[key]], actions)


def _expired(survey: Survey) -> Iterator[Symptom]:
    for memory in survey.memories:
        if memory.status != "archived" and memory.expires and not is_live(memory, survey.now):
            detail = f"It expired on {local(memory.expires, survey.now.tzinfo).date()}."
            actions = [] if protection(memory) else [deletion(memory, detail)]
            yield Symptom("expired", detail, [memory.id], actions)
