"""The one validator. A plan passes whole, or is refused whole with each faulty action named."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mossbook.core.errors import Conflict, InvalidInput, NotFound
from mossbook.core.memory import UNJOURNALLED_TYPES
from mossbook.garden.effects import Effect, Stage, effect_of
from mossbook.garden.parsing import Faults
from mossbook.garden.plan import LINK_KEYS, Action, Plan
from mossbook.workspace.lookup import find, full_id
from mossbook.workspace.spaces import Spaces

Numbered = Mapping[int, Action]


def numbered(plan: Plan) -> dict[int, Action]:
    return dict(enumerate(plan.actions, 1))


def validate(stage: Stage, plan: Plan) -> Plan:
    """The plan with whole ids, and with the version that it expects of every memory that it names."""
    _check_space(stage.spaces, plan.index)
    actions = [effect.action for effect in effects_of(stage, numbered(plan), plan.expected).values()]
    current = stage.reader.current([each for action in actions for each in action.ids])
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
    current = stage.reader.current(action.ids)
    for memory_id in action.ids:
        if memory_id not in current:
            return f"{memory_id} no longer exists. Plan again."
        version = current[memory_id].memory.version
        if expected.get(memory_id, version) != version:
            return (
                f"{memory_id} changed since it was planned on: it is at version {version}, "
                f"not {expected[memory_id]}. Plan again."
            )
    return None


def _check_space(spaces: Spaces, index: str) -> None:
    named = spaces.named(index)
    is_current = index.casefold() == spaces.current_name.casefold() or (named and named.id in spaces.own)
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
    return replace(
        action,
        target=action.target and _whole_id(stage, action.target, to_change=True),
        retired=[_whole_id(stage, each, to_change=True) for each in action.retired],
        metadata=metadata,
    )


def _whole_id(stage: Stage, given: str, *, to_change: bool = False) -> str:
    found = find(stage.reader, stage.spaces, given)
    memory = found.memory
    if found.space_id not in stage.spaces.in_scope:
        raise InvalidInput(
            f"{memory.id} is in the space {memory.space!r}, not {stage.spaces.current_name!r}. "
            "Leave it out, or plan in that space."
        )
    if to_change and memory.type in UNJOURNALLED_TYPES:
        raise InvalidInput(f"{memory.id} is a {memory.type}, which plans do not change. Leave it out.")
    return memory.id


def _claim(changers: dict[str, int], number: int, action: Action) -> None:
    """One action for each memory, so that a person can accept any of them without the others."""
    if action.target in action.retired:
        raise InvalidInput(f"It merges {action.target} into itself. Remove that id from mergeSourceIds.")
    for memory_id in action.changed:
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
    archived = {each: number for number, effect in effects.items() for each in _archived(effect)}
    faults = Faults()
    for number, effect in effects.items():
        successor = effect.action.metadata.get("supersededById")
        if successor in archived:
            remedy = f"{successor} is archived by action {archived[successor]}. Name a memory that stays."
            faults.add(number, effect.action.type, InvalidInput(remedy))
    faults.refuse()


def _archived(effect: Effect) -> Sequence[str]:
    return [step.after.id for step in effect.steps if step.after.status == "archived"]
