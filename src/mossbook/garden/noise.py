"""Memories that keep coming up and seldom help: narrow them first, and archive them only if that fails."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

from mossbook.core.memory import Memory
from mossbook.core.records import LoggedQuery
from mossbook.garden.cleanup import deletion, is_kept
from mossbook.garden.plan import Action
from mossbook.garden.planning import Survey, Symptom
from mossbook.store.protocol import QUERIES_KEPT, Reader
from mossbook.text.language import is_generic
from mossbook.text.terms import terms

_OFTEN = 10  # retrievals
_RARELY = 0.1  # of them relevant
_TOP = 5  # a memory further down a list was hardly in anyone's way
_OWN_WORDS = 5
_NARROWED = "Narrows its surface tags"  # its history is how we know that this was tried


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
            for memory_id in query.found[:_TOP]:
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
    noise = [set(terms(each.text)) for each in queries if memory.id not in each.relevant]
    helped = {term for each in queries if memory.id in each.relevant for term in terms(each.text)}
    drawn = Counter(term for asked in noise for term in asked - helped if not is_generic(term))
    lures = {term for term, count in drawn.items() if count >= max(2, len(noise) // 5)}
    if kept := [tag for tag in memory.surface_tags if lures.isdisjoint(terms(tag))]:
        return kept
    words = dict.fromkeys(word.strip(".,;:!?()\"'").lower() for word in memory.summary.split())
    own = [word for word in words if any(not is_generic(term) and term not in drawn for term in terms(word))]
    return [" ".join(own[:_OWN_WORDS])] if own else []
