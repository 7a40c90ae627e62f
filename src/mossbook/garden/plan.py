"""The plan: what every planner and every agent says when it wants memory tidied."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from mossbook.core.plain import Plain, plain
from mossbook.text.display import counted

DEFAULT_BUDGET = 100
MOST_ACTIONS = 10_000
PLAN_CHARACTERS = 10_000_000

# The metadata keys that list memories, and the relation of the link that each makes.
LINK_KEYS = {"relatedIds": None, "derivedFromIds": "derived_from", "contradictsIds": "contradicts"}

_NOUNS = {
    "MERGE": "merge",
    "flag": "contradiction",
    "UPDATE": "update",
    "CREATE": "new memory",
    "DELETE": "deletion",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Action(Plain):
    """An UPDATE, MERGE, CREATE or DELETE. `metadata` is in a plan's own spellings."""

    type: str
    reason: str
    ids: list[str] = field(default_factory=list)  # the memories that it changes; a merge keeps the first
    text: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        first = self.ids[0] if self.ids else None
        text = {} if self.text is None else {"mergedText": self.text}
        parts: dict[str, dict[str, Any]] = {
            "UPDATE": {"id": first, "metadataUpdates": self.metadata},
            "MERGE": {
                "targetId": first,
                "mergeSourceIds": self.ids[1:],
                **text,
                "mergedMetadata": self.metadata,
            },
            "CREATE": {"newMemory": {"text": self.text, "metadata": self.metadata}},
            "DELETE": {"deleteIds": self.ids},
        }
        return {"type": self.type, "reason": self.reason, **plain(parts[self.type])}


class Routine(Action):
    """An action that needs no judgement. Only our planners make one: parsing a plan never does."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Coverage(Plain):
    """How much of its work a planner did: `examined` of `total` memories or pairs."""

    examined: int
    total: int
    unit: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan(Plain):
    """`docs/plan.schema.json` describes what `to_dict` gives."""

    index: str  # the space; empty in a plan that does not say
    summary: str
    actions: list[Action]
    expected: dict[str, int] = field(default_factory=dict)  # the version of each memory when it was planned
    budget: int = DEFAULT_BUDGET
    coverage: Coverage | None = None
    notices: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": "ok",
            **{key: each for key, each in Plain.to_dict(self).items() if each is not None},
        }


def cited(action: Action) -> list[str]:
    """The memories that it refers to and leaves as they are."""
    found = [each for key in LINK_KEYS for each in action.metadata.get(key, ())]
    found += filter(None, [action.metadata.get("supersededById")])
    return [each for each in dict.fromkeys(found) if each not in action.ids]


def named(actions: Iterable[Action]) -> list[str]:
    """Every memory that they change or cite."""
    return list(dict.fromkeys(each for action in actions for each in action.ids + cited(action)))


def is_flag(action: Action) -> bool:
    """Whether all that it does is mark two memories as contradicting each other."""
    return action.type == "UPDATE" and list(action.metadata) == ["contradictsIds"] and len(cited(action)) == 1


def summary_of(title: str, actions: list[Action]) -> str:
    kinds = Counter("flag" if is_flag(each) else each.type for each in actions)
    counts = [counted(kinds[kind], noun) for kind, noun in _NOUNS.items() if kind in kinds]
    return f"{title}: {', '.join(counts) or 'nothing to do'}."
