"""The one validator. A plan passes whole, or is refused whole with each faulty action named."""

from collections.abc import Mapping
from dataclasses import replace

from mossbook.core.errors import Conflict, InvalidInput, NotFound
from mossbook.core.memory import UNJOURNALLED_TYPES, Memory
from mossbook.garden.effects import Effect, Stage, effect_of
from mossbook.garden.parsing import Faults
from mossbook.garden.plan import LINK_KEYS, Action, Plan, named
from mossbook.workspace.lookup import find, full_id
from mossbook.workspace.spaces import Spaces

Numbered = Mapping[int, Action]

# How the `source` of each adapter's memories begins.
_ADAPTED = {"/memories/": "a file of the memory tool", "langgraph:": "an item of a LangGraph store"}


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
        if expected.get(memory_id, version) != version:
            return (
                f"{memory_id} changed since it was planned on: it is at version {version}, "
                f"not {expected[memory_id]}. Plan again."
            )
    return None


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
