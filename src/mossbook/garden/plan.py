"""The plan: what every planner and every agent says when it wants memory tidied."""

from dataclasses import dataclass, field
from typing import Any

from mossbook.core.plain import Plain, plain
from mossbook.text.display import counted

DEFAULT_BUDGET = 100
MOST_ACTIONS = 10_000
PLAN_CHARACTERS = 10_000_000

# The metadata keys that list memories, and the relation of the link that each makes.
LINK_KEYS = {"relatedIds": None, "derivedFromIds": "derived_from", "contradictsIds": "contradicts"}

_NOUNS = {"MERGE": "merge", "UPDATE": "update", "CREATE": "new memory", "DELETE": "deletion"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Action(Plain):
    """An UPDATE, MERGE, CREATE or DELETE. `metadata` is in a plan's own spellings."""

    type: str
    reason: str
    target: str | None = None  # what is updated, or merged into
    retired: list[str] = field(default_factory=list)  # what is merged away, or deleted
    text: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    automatic: bool = False  # needs no judgement; only our planners can say so, and it is never written out

    @property
    def changed(self) -> list[str]:
        return [self.target, *self.retired] if self.target else self.retired

    @property
    def cited(self) -> list[str]:
        """The memories that it refers to and leaves as they are."""
        named = [each for key in LINK_KEYS for each in self.metadata.get(key, ())]
        named += filter(None, [self.metadata.get("supersededById")])
        return [each for each in dict.fromkeys(named) if each not in self.changed]

    @property
    def ids(self) -> list[str]:
        return self.changed + self.cited

    def to_dict(self) -> dict[str, Any]:
        text = {} if self.text is None else {"mergedText": self.text}
        parts: dict[str, dict[str, Any]] = {
            "UPDATE": {"id": self.target, "metadataUpdates": self.metadata},
            "MERGE": {
                "targetId": self.target,
                "mergeSourceIds": self.retired,
                **text,
                "mergedMetadata": self.metadata,
            },
            "CREATE": {"newMemory": {"text": self.text, "metadata": self.metadata}},
            "DELETE": {"deleteIds": self.retired},
        }
        return {"type": self.type, "reason": self.reason, **plain(parts[self.type])}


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


def summary_of(title: str, actions: list[Action]) -> str:
    kinds = [each.type for each in actions]
    counts = [counted(kinds.count(kind), noun) for kind, noun in _NOUNS.items() if kind in kinds]
    return f"{title}: {', '.join(counts) or 'nothing to do'}."
