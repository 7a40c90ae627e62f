"""What a plan would make of each memory. Validating, previewing and applying all ask here.

A plan passes whole, or is refused whole with each faulty action named.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import Conflict, InvalidInput, NotFound
from mossbook.core.ids import new_id
from mossbook.core.memory import (
    STABILITIES,
    UNJOURNALLED_TYPES,
    Link,
    Memory,
    differences,
    protection,
    tag_key,
)
from mossbook.garden.plans.model import LINK_KEYS, Action, Metadata, Plan, named, translate
from mossbook.garden.plans.parse import Faults
from mossbook.journal import fields
from mossbook.store.protocol import Reader
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import find, full_id

COUNTS = ("retrieved_count", "relevant_count", "access_count")

_MERGE_REASON = "merged into this"
_TWO_WAY = (None, "contradicts")  # relations that say the same from either end

Numbered = Mapping[int, Action]

# How the `source` of each adapter's memories begins.
_ADAPTED = {"/memories/": "a file of the memory tool", "langgraph:": "an item of a LangGraph store"}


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


def off_limits(memory: Memory) -> str | None:
    """What it is, if no plan may change it. An adapter's memory is the data of another program."""
    if memory.type in UNJOURNALLED_TYPES:
        return f"a {memory.type}"
    source = memory.source if memory.source and memory.origin == "agent" else ""
    return next((what for start, what in _ADAPTED.items() if source.startswith(start)), None)


def numbered(plan: Plan) -> dict[int, Action]:
    return dict(enumerate(plan.actions, 1))


def validate(stage: Stage, plan: Plan) -> Plan:
    """The plan with whole ids, and with the version that it expects of every memory that it names."""
    check_space(stage.spaces, plan.index)
    actions = [effect.action for effect in effects_of(stage, numbered(plan), plan.expected).values()]
    current = stage.reader.current(named(actions))
    versions = {memory_id: revision.memory.version for memory_id, revision in current.items()}
    return replace(plan, index=stage.spaces.current_name, actions=actions, expected=versions)


def effects_of(stage: Stage, actions: Numbered, expected: Mapping[str, int]) -> dict[int, Effect]:
    resolved = _resolve_all(stage, actions)
    versions = {full_id(stage.reader, stage.spaces, key) or key: each for key, each in expected.items()}
    faults = Faults()
    for number, action in resolved.items():
        if stale := staleness(stage, action, versions):
            faults.add(number, action.type, Conflict(stale))
    faults.refuse(Conflict)
    effects = {}
    for number, action in resolved.items():
        try:
            effects[number] = effect_of(stage, action)
        except (InvalidInput, NotFound) as error:
            faults.add(number, action.type, error)
    faults.refuse()
    _check_successors(effects)
    return effects


def staleness(stage: Stage, action: Action, expected: Mapping[str, int]) -> str | None:
    ids = named([action])
    current = stage.reader.current(ids)
    for memory_id in ids:
        if memory_id not in current:
            return f"{memory_id} no longer exists. Plan again."
        version = current[memory_id].memory.version
        planned = expected.get(memory_id, version)
        if planned != version and not _is_only_relinked(stage, action, current[memory_id].memory, planned):
            return (
                f"{memory_id} changed since it was planned on: it is at version {version}, "
                f"not {expected[memory_id]}. Plan again."
            )
    return None


def _is_only_relinked(stage: Stage, action: Action, memory: Memory, planned: int) -> bool:
    """Links to other memories, as settling a conflict leaves them, do not bear on what was planned."""
    if action.type == "DELETE" or "related" in action.metadata:
        return False
    then = next(
        (each.memory for each in stage.reader.history(memory.id) if each.memory.version == planned), None
    )
    if then is None or {*differences(then, memory)} - {"related"}:
        return False
    return {link.id for link in {*then.related} ^ {*memory.related}}.isdisjoint(named([action]))


def check_space(spaces: Spaces, index: str) -> None:
    space = spaces.named(index)
    is_current = index.casefold() == spaces.current_name.casefold() or (space and space.id in spaces.own)
    if index and not is_current:
        raise InvalidInput(
            f"The plan's index is {index!r}, but this is the space {spaces.current_name!r}. "
            "Correct the index, or work in that space (`--space`). Nothing was changed."
        )


def _resolve_all(stage: Stage, actions: Numbered) -> dict[int, Action]:
    resolved, faults = {}, Faults()
    changers: dict[str, int] = {}
    for number, action in actions.items():
        try:
            resolved[number] = _resolved(stage, action)
            _claim(changers, number, resolved[number])
        except (InvalidInput, NotFound) as error:
            faults.add(number, action.type, error)
    faults.refuse()
    return resolved


def _resolved(stage: Stage, action: Action) -> Action:
    metadata = dict(action.metadata)
    for key in LINK_KEYS.keys() & metadata.keys():
        metadata[key] = list(dict.fromkeys(_whole_id(stage, each) for each in metadata[key]))
    if metadata.get("supersededById"):
        metadata["supersededById"] = _whole_id(stage, metadata["supersededById"])
    ids = [_whole_id(stage, each, to_change=True) for each in action.ids]
    return replace(action, ids=ids, metadata=metadata)


def _whole_id(stage: Stage, given: str, *, to_change: bool = False) -> str:
    found = find(stage.reader, stage.spaces, given)
    memory = found.memory
    if found.space_id not in stage.spaces.in_scope:
        raise InvalidInput(
            f"{memory.id} is in the space {memory.space!r}, not {stage.spaces.current_name!r}. "
            "Leave it out, or plan in that space."
        )
    if to_change and (what := off_limits(memory)):
        raise InvalidInput(f"{memory.id} is {what}, which plans do not change. Leave it out.")
    return memory.id


def _claim(changers: dict[str, int], number: int, action: Action) -> None:
    """One action for each memory, so that a person can accept any of them without the others."""
    if action.type == "MERGE" and action.ids[0] in action.ids[1:]:
        raise InvalidInput(f"It merges {action.ids[0]} into itself. Remove that id from mergeSourceIds.")
    for memory_id in action.ids:
        if changers.get(memory_id) == number:
            raise InvalidInput(f"It names {memory_id} twice. Name it once.")
        if memory_id in changers:
            raise InvalidInput(
                f"{memory_id} is also changed by action {changers[memory_id]}. "
                "Give each memory one action, with all its changes."
            )
        changers[memory_id] = number


def _check_successors(effects: Mapping[int, Effect]) -> None:
    """Two memories that replaced each other would both be lost."""
    archived = {
        step.after.id: number
        for number, effect in effects.items()
        for step in effect.steps
        if step.after.status == "archived"
    }
    faults = Faults()
    for number, effect in effects.items():
        successor = effect.action.metadata.get("supersededById")
        if successor in archived:
            remedy = f"{successor} is archived by action {archived[successor]}. Name a memory that stays."
            faults.add(number, effect.action.type, InvalidInput(remedy))
    faults.refuse()
