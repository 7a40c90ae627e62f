"""What a language model found, set against the store: each new item is a plan for the inbox."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from mossbook.core.errors import Conflict
from mossbook.core.memory import LEARNED_TAG, Memory, is_live, protection
from mossbook.core.records import Record, RecordKind
from mossbook.garden.inbox import proposals, review
from mossbook.garden.plans import declined
from mossbook.garden.plans.model import Action
from mossbook.garden.plans.validate import off_limits
from mossbook.learning.candidates import source_note
from mossbook.learning.extract import FRAMING, Item, Known
from mossbook.recall.filters import INJECTABLE
from mossbook.recall.search import Options, search
from mossbook.text.analyser import keywords
from mossbook.text.claims import statement
from mossbook.text.display import one_line
from mossbook.text.secrets import redact, without_private
from mossbook.text.sketch import Sketch, is_reworded, is_said, sketch, sketches
from mossbook.workspace.workspace import Workspace

QUERIES = 20

_SHOWN, _SHOWN_CHARACTERS = 8, 300
_EVENTS = ("log", "message", "section")  # these are not replaced, and do not make an item needless
_FILTERS = {**INJECTABLE, "type": [each for each in INJECTABLE["type"] if each not in _EVENTS]}


@dataclass(slots=True)
class Taken:
    stored: list[Memory] = field(default_factory=list)
    filed: list[proposals.Proposal] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def closest(workspace: Workspace, queries: Iterable[str]) -> list[Known]:
    """The best match for each query comes before any second best."""
    found = [search(workspace, each, _FILTERS, Options(limit=_SHOWN)).hits() for each in queries]
    ranked = sorted((not hit.strong, at, hit.memory.id) for hits in found for at, hit in enumerate(hits))
    memories = {hit.memory.id: hit.memory for hits in found for hit in hits}
    best = [memories[key] for key in dict.fromkeys(key for *_, key in ranked)]
    return [
        Known(each.id, each.version, one_line(redact(without_private(each.content))[0], _SHOWN_CHARACTERS))
        for each in best
        if not off_limits(each)
    ][:_SHOWN]


def take(workspace: Workspace, items: Sequence[Item], session: str | None, host: str, taken: Taken) -> None:
    """Taking the same items again changes nothing, so a job that was cut short can be run again."""
    workspace = replace(workspace, origin="agent", session=session)
    workspace.require("write")
    with workspace.reading() as (reader, spaces):
        offers = [each.value for each in reader.records(spaces.in_scope, RecordKind.OFFER)]
        rejected = declined.marks_noted(reader, spaces)
    for item in items:
        mark = min(declined.marks(Action(type="CREATE", reason="", text=item.text)))
        old = _replaced(workspace, item)
        was_offered = any(_repeats(item, each, each["mark"] in rejected, old) for each in offers)
        if mark in rejected or was_offered or _is_known(workspace, item, old):
            continue
        is_contested = old is not None and not _may_retire(workspace, old, item)
        proposal = proposals.file_plan(workspace, _plan(item, old, is_contested, session, host))
        _note_offer(workspace, item, mark)
        if workspace.settings.agent_plans == "apply" and not item.doubt and not is_contested:
            with suppress(Conflict):  # what it replaces has just changed, so it waits
                change = review.accept(workspace, proposal).change
                with workspace.store.reading() as reader:
                    written = reader.current(change.memory_ids if change else []).values()
                taken.stored += [each.memory for each in written if each.memory.status != "archived"]
                continue
        taken.filed.append(proposal)


def is_among(item: Item, lines: Sequence[Sketch]) -> bool:
    return is_said(_core(item.text), lines) or is_said(sketch(item.quote), lines)


def _replaced(workspace: Workspace, item: Item) -> Memory | None:
    with workspace.reading() as (reader, spaces):
        found = reader.current([item.replaces]).get(item.replaces) if item.replaces else None
    if not found or found.space_id not in spaces.in_scope or off_limits(found.memory):
        return None
    return found.memory if is_live(found.memory, workspace.now()) else None


def _may_retire(workspace: Workspace, old: Memory, item: Item) -> bool:
    """One project's conversation does not settle what holds in all of them."""
    is_as_shown = old.version == item.version and len(old.content) <= _SHOWN_CHARACTERS
    return is_as_shown and not protection(old) and old.space == workspace.spaces().current_name


def _plan(
    item: Item, old: Memory | None, is_contested: bool, session: str | None, host: str
) -> dict[str, Any]:
    """The model supplies words alone. Tags, importance and the rest are ours, so it can protect nothing."""
    notes = source_note(item.quote, "person" if item.by_person else "agent")
    metadata: dict[str, Any] = {
        "category": "procedural" if item.is_rule else "factual",
        "tags": [LEARNED_TAG, *["rule"] * item.is_rule],
        "author": "user" if item.by_person else "assistant",
        "session": session,
        "source": host,
        "occurredAt": item.at,
        "contextNotes": notes,
    }
    reason = f"A language model drew it from a conversation. {notes} {item.doubt}".strip()
    actions = [{"type": "CREATE", "reason": reason, "newMemory": {"text": item.text, "metadata": metadata}}]
    if old and is_contested:
        metadata["contradictsIds"] = [old.id]
    elif old:
        metadata["related"] = [{"id": old.id, "reason": "replaces it", "relation": "supersedes"}]
        retired = {"status": "archived"}
        why = f"Replaced by “{item.text}”"
        actions.append({"type": "UPDATE", "reason": why, "id": old.id, "metadataUpdates": retired})
    expected = {old.id: old.version} if old else {}
    return {"summary": f"Keep this? “{one_line(item.text, 100)}”", "actions": actions, "expected": expected}


def _is_known(workspace: Workspace, item: Item, old: Memory | None) -> bool:
    """Whether a memory or a waiting proposal says it, or a person has archived one that did."""
    filters = {"status": "all", "type": [*_FILTERS["type"], "section"]}
    found = [
        hit.memory
        for query in (item.text, item.quote)
        for hit in search(workspace, query, filters, Options(limit=10)).hits()
    ]
    # What was replaced may come back, as when a team returns to an earlier tool.
    outdated = {link.id for each in found for link in each.related if link.relation == "supersedes"}
    outdated |= {link.id for link in old.related if link.relation == "supersedes"} if old else set()
    texts = [each.content for each in found if not each.superseded_by and each.id not in outdated]
    with workspace.reading() as (reader, spaces):
        waiting = proposals.waiting(reader, spaces)
    texts += [action.text for each in waiting for action in each.actions.values() if action.text]
    own = _core(item.text)
    for text in texts:
        if is_among(item, [*sketches(text[:5_000]), *sketches(_without_framing(text[:5_000]))]):
            return True
        is_same = set(own) <= set(_core(text)) and _is_alike(own, _core(text))
        if is_same and not (old and text == old.content):
            return True
    return False


def _without_framing(text: str) -> str:
    """ "The project uses uv instead of pip" says what "use uv, never pip" does."""
    text = text.replace("instead of", "not").replace("rather than", "not")
    return "\n".join(" ".join(filter(_is_own, line.split())) for line in text.splitlines())


def _is_own(word: str) -> bool:
    found = keywords(word)
    return not found or word.lower() in ("never", "avoid") or not FRAMING.issuperset(found)


def _core(text: str) -> list[int]:
    return sketch(_without_framing(text))


def _is_alike(one: Sketch, other: Sketch) -> bool:
    """Reworded, but not turned round as "uv, never pip" and "pip, never uv" are."""
    if not is_reworded(one, other):
        return False
    (wanted, refused), (other_wanted, other_refused) = _sides(one), _sides(other)
    return not (wanted & other_refused and refused & other_wanted)


def _sides(marks: Sketch) -> tuple[set[int], set[int]]:
    (negation,) = sketch("not")
    at = list(marks).index(negation) if negation in marks else len(marks)
    return set(marks[:at]), set(marks[at + 1 :])


def _figures(text: str) -> str:
    return declined.mark(sorted(statement(text).numbers))


def _repeats(item: Item, offer: dict[str, Any], was_rejected: bool, old: Memory | None) -> bool:
    """A model words the same thing differently each time, but its quote stays."""
    own = _core(item.text)
    if own == offer["text"] or declined.mark(_core(item.quote)) == offer["quote"]:
        return was_rejected or old is None
    return was_rejected and _figures(item.text) == offer["figures"] and _is_alike(own, offer["text"])


def _note_offer(workspace: Workspace, item: Item, mark: str) -> None:
    value = {
        "mark": mark,
        "text": _core(item.text),
        "quote": declined.mark(_core(item.quote)),
        "figures": _figures(item.text),
    }
    with workspace.writing() as (writer, spaces):
        space_id, now = spaces.ensure(writer).id, workspace.now()
        writer.put_record(
            Record(space_id=space_id, kind=RecordKind.OFFER, key=mark, value=value, updated_at=now)
        )
