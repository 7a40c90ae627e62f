"""What an action would make of each memory. Validating, previewing and applying all ask here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput
from mossbook.core.ids import new_id
from mossbook.core.memory import STABILITIES, Link, Memory, differences, protection, tag_key
from mossbook.garden.metadata import Metadata, translate
from mossbook.garden.plan import Action
from mossbook.journal import fields
from mossbook.store.protocol import Reader
from mossbook.workspace.lookup import find
from mossbook.workspace.spaces import Spaces

COUNTS = ("retrieved_count", "relevant_count", "access_count")

_MERGE_REASON = "merged into this"
_TWO_WAY = (None, "contradicts")  # relations that say the same from either end


@dataclass(frozen=True, slots=True)
class Step:
    """One memory before and after an action. A new one has no before."""

    before: Memory | None
    after: Memory

    @property
    def fields(self) -> list[str]:
        """The names of the fields that differ, usage aside."""
        return differences(self.before, self.after) if self.before else []


@dataclass(frozen=True, slots=True)
class Effect:
    action: Action
    steps: list[Step]  # the target, or the new memory, comes first
    usage: dict[str, Any] = field(default_factory=dict)  # to set on that one


@dataclass(frozen=True, slots=True)
class Stage:
    """One snapshot of the store, on which actions are tried."""

    reader: Reader
    spaces: Spaces
    now: datetime
    origin: str  # of the memories that the plan creates

    def memory(self, memory_id: str) -> Memory:
        return find(self.reader, self.spaces, memory_id).memory


def effect_of(stage: Stage, action: Action) -> Effect:
    metadata = translate(action.metadata, action.reason, stage.now, is_new=action.type == "CREATE")
    steps = _STEPS[action.type](stage, action, metadata)
    _keep_protection(steps)
    first = replace(steps[0], after=replace(steps[0].after, **metadata.usage))
    return Effect(action, [first, *steps[1:]], metadata.usage)


def _update(stage: Stage, action: Action, metadata: Metadata) -> list[Step]:
    before = stage.memory(action.ids[0])
    return [Step(before, _finished(stage, fields.revised(before, metadata.fields), metadata, before.related))]


def _create(stage: Stage, action: Action, metadata: Metadata) -> list[Step]:
    given = {**metadata.fields, "content": action.text, "space": stage.spaces.current_name}
    new = fields.new_memory(new_id("mem"), given, stage.origin, stage.now)
    return [Step(None, _finished(stage, new, metadata, []))]


def _delete(stage: Stage, action: Action, _: Metadata) -> list[Step]:
    return [Step(each, replace(each, status="archived")) for each in map(stage.memory, action.ids)]


def _merge(stage: Stage, action: Action, metadata: Metadata) -> list[Step]:
    target, *sources = group = [stage.memory(each) for each in action.ids]
    _check_mergeable(group, metadata)
    pooled = _pooled(stage, group)
    given = metadata.fields | ({"content": action.text} if action.text else {})
    merged = fields.revised(pooled, given)
    merged = replace(
        merged,
        tags=_tags([*pooled.tags, *merged.tags]),
        surface_tags=list(dict.fromkeys([*pooled.surface_tags, *merged.surface_tags])),
        related=[*pooled.related, *merged.related],
    )
    retired = [Step(each, replace(each, status="archived", superseded_by=target.id)) for each in sources]
    return [Step(target, _finished(stage, merged, metadata, pooled.related)), *retired]


_STEPS = {"UPDATE": _update, "MERGE": _merge, "CREATE": _create, "DELETE": _delete}


def _check_mergeable(group: Sequence[Memory], metadata: Metadata) -> None:
    ids = {each.id for each in group}
    if metadata.superseded_by or metadata.fields.get("status") == "archived":
        raise InvalidInput("mergedMetadata archives the memory that the merge keeps. Remove that.")
    for each in group:
        if each.status == "archived":
            successor = (
                f"Use {each.superseded_by}, which replaced it" if each.superseded_by else "Leave it out"
            )
            raise InvalidInput(f"{each.id} is archived. {successor}.")
        if each.space != group[0].space:
            raise InvalidInput(
                f"{each.id} is in the space {each.space!r} and {group[0].id} is in {group[0].space!r}. "
                "Merge within one space, or link them with relatedIds."
            )
        if rivals := ids.intersection(each.disputed_by):
            raise InvalidInput(
                f"{each.id} and {min(rivals)} contradict each other. Leave them for a person to settle."
            )


def _pooled(stage: Stage, group: Sequence[Memory]) -> Memory:
    """The target, with all that the group knew."""
    target = group[0]
    notes = "\n\n".join(dict.fromkeys(each.context_notes for each in group if each.context_notes))
    created = min(each.created_at for each in group)
    endings = [each.expires for each in group if each.expires]
    counts: dict[str, Any] = {name: sum(getattr(each, name) for each in group) for name in COUNTS}
    return replace(
        target,
        tags=_tags(tag for each in group for tag in each.tags),
        surface_tags=list(dict.fromkeys(tag for each in group for tag in each.surface_tags)),
        related=_pooled_links(stage, group),
        context_notes=notes[: limits.NOTE_CHARACTERS] or None,
        extra={key: value for each in reversed(group) for key, value in each.extra.items()},
        importance=max(each.importance for each in group),
        stability=max((each.stability for each in group), key=STABILITIES.index),
        created_at=created,
        occurred_at=created if target.occurred_at == target.created_at else target.occurred_at,
        expires=max(endings) if len(endings) == len(group) else None,
        **counts,
    )


def _pooled_links(stage: Stage, group: Sequence[Memory]) -> list[Link]:
    """A link is followed from both ends, so those that others hold to a source are taken over too."""
    ids, sources = {each.id for each in group}, [each.id for each in group[1:]]
    held = [link for each in group for link in each.related if link.id not in ids]
    incoming = [
        Link(edge.source, f"linked to {edge.target}, which was {_MERGE_REASON}", edge.relation)
        for edge in stage.reader.edges(stage.spaces.in_scope, sources)
        if edge.source not in ids and edge.relation in _TWO_WAY
    ]
    return [*held, *incoming, *(Link(each, _MERGE_REASON, "derived_from") for each in sources)]


def _tags(tags: Iterable[str]) -> list[str]:
    spellings: dict[str, str] = {}
    for tag in tags:
        spellings.setdefault(tag_key(tag), tag)
    return list(spellings.values())


def _finished(stage: Stage, memory: Memory, metadata: Metadata, known: Sequence[Link]) -> Memory:
    """With the links and the successor that the metadata adds."""
    exempt = {link.id for link in known}
    links: dict[tuple[str, str | None], Link] = {}
    for link in (*memory.related, *metadata.links):
        other = link.id if link.id in exempt else stage.memory(link.id).id
        if other == memory.id:
            raise InvalidInput(f"{memory.id} cannot link to itself. Remove it from the list.")
        links.setdefault((other, link.relation), replace(link, id=other))
    memory = replace(memory, related=list(links.values()))
    if not metadata.superseded_by:
        return memory
    if metadata.superseded_by == memory.id or stage.memory(metadata.superseded_by).status == "archived":
        raise InvalidInput("supersededById must name another memory, which is not archived.")
    return replace(memory, status="archived", superseded_by=metadata.superseded_by)


def _keep_protection(steps: Sequence[Step]) -> None:
    """What is protected stays so, in itself or in the memory that it is merged into."""
    heir = steps[0].after
    for step in steps:
        why = step.before and step.before.status != "archived" and protection(step.before)
        kept = heir if step.after.superseded_by == heir.id else step.after
        if why and (kept.status == "archived" or not protection(kept)):
            raise InvalidInput(
                f"{step.after.id} is protected ({why}), and no plan may drop it or its protection. "
                "Leave it out, or change that memory directly."
            )
