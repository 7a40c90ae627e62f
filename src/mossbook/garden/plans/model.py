"""The plan: what every planner and every agent says when it wants memory tidied."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput
from mossbook.core.fields import FIELDS
from mossbook.core.memory import TYPES, UNJOURNALLED_TYPES, Link
from mossbook.core.plain import Plain, plain
from mossbook.journal import fields
from mossbook.text import values
from mossbook.text.dates import parse_moment
from mossbook.text.display import counted

MOST_ACTIONS = 10_000

# The metadata keys that list memories, and the relation of the link that each makes.
LINK_KEYS = {"relatedIds": None, "derivedFromIds": "derived_from", "contradictsIds": "contradicts"}

_NOUNS = {
    "MERGE": "merge",
    "flag": "contradiction",
    "UPDATE": "update",
    "CREATE": "new memory",
    "DELETE": "memory to archive",
    "purge": "archived memory to purge",
}
_COUNTS = re.compile(
    r": (?>[\d,]+ (?:merge|contradiction|update|new memor|deletion|memor|archived memor)[a-z ]*+(?:, )?)++\.$"
)
_PURPOSES = {
    "contradictsIds": "flag a contradiction",
    "surfaceTags": "narrow surface tags",
    "tags": "unify tags",
    "related": "repair links",
    "relatedIds": "link two memories",
}
ONLY_A_PURGE = "It is archived already; only a purge would go further."

_USAGE = {
    "currentPriority": "priority",
    "lastAccessedAt": "last_accessed_at",
    "accessCount": "access_count",
    "sleepCycles": "sleep_cycles",
}
_FIXED = ("id", "version", "space", "origin", "updatedAt")
_LINK_REASON_CHARACTERS = 300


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
    budget: int = limits.PLAN_BUDGET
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


def is_for_purging(action: Action) -> bool:
    """Whether it is clean-up's advice on what is archived, which accepting would leave as it is."""
    return action.type == "DELETE" and action.reason.endswith(ONLY_A_PURGE)


def summary_of(title: str, actions: Iterable[Action]) -> str:
    kinds = Counter[str]()
    for each in actions:
        kind = "flag" if is_flag(each) else "purge" if is_for_purging(each) else each.type
        kinds[kind] += len(each.ids) if each.type == "DELETE" else 1
    nouns = ((kinds[kind], *words.partition(" to ")) for kind, words in _NOUNS.items() if kind in kinds)
    counts = ["".join([counted(count, noun), *rest]) for count, noun, *rest in nouns]
    return f"{title}: {', '.join(counts) or 'nothing to do'}."


def purposes(actions: Iterable[Action]) -> str:
    """What a few actions are for, to begin a title with."""
    return " and ".join(map(_purpose, actions)).capitalize()


def _purpose(action: Action) -> str:
    if action.type == "UPDATE":
        return next((text for key, text in _PURPOSES.items() if key in action.metadata), "update a memory")
    if action.type == "CREATE":
        return "define a term" if action.metadata.get("type") == "term" else "add a memory"
    return f"{'merge' if action.type == 'MERGE' else 'archive'} {counted(len(action.ids), 'memory')}"


def retitled(summary: str, before: Collection[Action], after: Collection[Action]) -> str:
    """A title of our own making tells of the actions that are left. Anyone else's stays as it was written."""
    if counts := _COUNTS.search(summary):
        return summary_of(summary[: counts.start()], after)
    if summary in ("", counted(len(before), "action")):
        return counted(len(after), "action")
    opening, colon, subject = summary.partition(": ")
    return purposes(after) + colon + subject if opening == purposes(before) else summary


def shortened(plan: Plan, count: int) -> Plan:
    """Its first actions, as a plan of their own."""
    actions = plan.actions[:count]
    ids = set(named(actions))
    return replace(
        plan,
        summary=summary_of(plan.summary.partition(":")[0], actions),
        actions=actions,
        expected={key: version for key, version in plan.expected.items() if key in ids},
    )


def _camel(name: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), name)


_FIELDS = {_camel(name): name for name in FIELDS if name != "space"} | {"text": "content"}
_ID_KEYS = (*LINK_KEYS, "supersededById")
KEYS = (*_FIELDS, *_ID_KEYS, "topic", "kind", "dynamics")


@dataclass(frozen=True, slots=True)
class Metadata:
    fields: dict[str, Any] = field(default_factory=dict)  # checked, as `journal.fields` gives them
    links: list[Link] = field(default_factory=list)  # to add
    usage: dict[str, Any] = field(default_factory=dict)
    superseded_by: str | None = None


def spelled(given: object, name: str) -> dict[str, Any]:
    """Metadata in a plan's own spellings, from camelCase or snake_case. Models send null for nothing."""
    tidy: dict[str, Any] = {}
    for written, value in values.data(values.mapping(given, name), name).items():
        key = _camel(written) if _camel(written) in (*KEYS, *_USAGE, *_FIXED) else written
        if value is None:
            continue
        if key in _FIXED:
            raise InvalidInput(f"A plan cannot set {written}. Remove it from {name}.")
        if key in LINK_KEYS:
            value = values.labels(value, key)
        elif key == "supersededById":
            value = values.label(value, key)
        elif key == "dynamics":
            value = {_camel(inner): each for inner, each in values.mapping(value, key).items()}
        tidy[key] = value
    return tidy


def translate(given: Mapping[str, Any], reason: str, now: datetime, *, is_new: bool = False) -> Metadata:
    flat = {key: each for key, each in {**given, **given.get("dynamics", {})}.items() if each is not None}
    flat.pop("dynamics", None)
    if is_new and flat.get("kind") in TYPES:
        flat.setdefault("type", flat.pop("kind"))
    usage = {name: _usage(key, flat.pop(key), now) for key, name in _USAGE.items() if key in flat}
    known = {_FIELDS[key]: value for key, value in flat.items() if key in _FIELDS}
    if others := {key: value for key, value in flat.items() if key not in (*_FIELDS, *_ID_KEYS)}:
        known["extra"] = values.mapping(known.get("extra"), "extra") | others
    checked = fields.check(known, now)[0]
    if checked.get("type") in UNJOURNALLED_TYPES:
        raise InvalidInput(f"A plan cannot make a {checked['type']}. Choose another type.")
    why = reason[:_LINK_REASON_CHARACTERS]
    links = [Link(each, why, relation) for key, relation in LINK_KEYS.items() for each in given.get(key, ())]
    return Metadata(checked, links, usage, given.get("supersededById") or None)


def _usage(key: str, value: object, now: datetime) -> object:
    if key == "lastAccessedAt":
        return parse_moment(value, key, now=now)
    return values.number(value, key) if key == "currentPriority" else values.whole(value, key, 0, 2**31 - 1)
