"""Reading a plan as a model or a person wrote it. Nothing here looks at the store."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput, MossbookError, shown, unknown
from mossbook.garden.plans.model import MOST_ACTIONS, Action, Plan, spelled
from mossbook.text import values
from mossbook.text.secrets import redact, redact_data

ACTION_KEYS = {
    "UPDATE": ("id", "metadataUpdates"),
    "MERGE": ("targetId", "mergeSourceIds", "mergedText", "mergedMetadata"),
    "CREATE": ("newMemory",),
    "DELETE": ("deleteIds",),
}
PLAN_KEYS = ("status", "index", "summary", "actions", "expected", "budget", "coverage", "notices", "$schema")

_SHAPE = 'A plan is {"summary": "...", "actions": [{"type": "...", "reason": "...", ...}]}.'
_FAULTS_SHOWN = 8


class Faults:
    """Collects what is wrong with each action, so that its author can mend them all at once."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def add(self, number: int, kind: object, error: MossbookError) -> None:
        label = f" ({kind})" if isinstance(kind, str) and kind in ACTION_KEYS else ""
        self._lines.append(f"Action {number}{label}: {error}")

    def refuse(self, error: type[MossbookError] = InvalidInput) -> None:
        if self._lines:
            more = len(self._lines) - _FAULTS_SHOWN
            shown_lines = self._lines[:_FAULTS_SHOWN] + [f"And {more:,} more."] * (more > 0)
            raise error("\n".join([*shown_lines, "The whole plan was refused, and nothing was changed."]))


def parse_plan(given: object) -> Plan:
    """From a `Plan`, its dict, a bare list of actions, or JSON text with or without a code fence."""
    data = _data(given)
    values.only(data, "key of a plan", PLAN_KEYS)
    if str(data.get("status", "ok")).lower() != "ok":
        raise InvalidInput(
            f"The plan's status is {shown(data['status'])}. Only one marked ok is carried out."
        )
    if "actions" not in data:
        raise InvalidInput(f"The plan has no actions. {_SHAPE}")
    budget = values.whole(data.get("budget", limits.PLAN_BUDGET), "budget", 0, MOST_ACTIONS)
    expected = values.mapping(data.get("expected"), "expected")
    return Plan(
        index=values.label(data.get("index", ""), "index"),
        summary=redact(values.text(data.get("summary", ""), "summary", limits.NOTE_CHARACTERS))[0].strip(),
        actions=_actions(values.items(data["actions"], "actions", MOST_ACTIONS), budget),
        expected={key: values.whole(each, "An expected version", 1, 2**31) for key, each in expected.items()},
        budget=budget,
    )


def _data(given: object) -> dict[str, Any]:
    if isinstance(given, Plan):
        given = given.to_dict()
    if isinstance(given, str):
        given = _json(values.filled(given, "The plan", limits.PLAN_CHARACTERS))
    if isinstance(given, list | tuple):
        given = {"actions": given}
    if not isinstance(given, Mapping):
        raise InvalidInput(f"{shown(given)} is not a plan. {_SHAPE}")
    values.items(given.get("actions"), "actions", MOST_ACTIONS)  # counting is quicker than copying
    return _present(values.data(given, "The plan", limits.PLAN_CHARACTERS))


def _json(text: str) -> object:
    text = text.lstrip("\ufeff").strip()
    fenced = not text.startswith(("{", "[")) and "```" in text
    if fenced:
        inside = text.partition("```")[2]
        text = inside[min((at for at in map(inside.find, "{[") if at >= 0), default=0) :]
    try:
        parsed, end = json.JSONDecoder(object_pairs_hook=_unrepeated).raw_decode(text)
    except InvalidInput:
        raise
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The plan is not valid JSON: {error}. {_SHAPE}") from None
    rest = text[end:].strip()
    if rest and not (fenced and rest.startswith("```") and "```" not in rest.lstrip("`")):
        raise InvalidInput(f"The plan is followed by {shown(rest)}. Send one JSON object.")
    return parsed


def _unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InvalidInput(f"An object in the plan has the key {shown(key)} twice. Give it once.")
        found[key] = value
    return found


def _present(given: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in given.items() if value is not None}


def _actions(listed: list[Any], budget: int) -> list[Action]:
    if len(listed) > budget:
        raise InvalidInput(
            f"Action {budget + 1:,} is one too many: the plan has {len(listed):,} actions and its budget is "
            f"{budget:,}. Split it, the most useful first. Nothing was changed."
        )
    actions, faults = [], Faults()
    for number, each in enumerate(listed, 1):
        try:
            actions.append(parse_action(each))
        except InvalidInput as error:
            faults.add(number, each.get("type") if isinstance(each, Mapping) else None, error)
    faults.refuse()
    return actions


def parse_action(written: object) -> Action:
    given = _present(values.mapping(written, "An action"))
    kind = str(given.get("type")).strip().upper()
    if kind not in ACTION_KEYS:
        raise unknown("type of action", given.get("type"), ACTION_KEYS)
    values.only(given, f"key of {kind}", ("type", "reason", *ACTION_KEYS[kind]))
    reason = values.text(given.get("reason", ""), "reason", limits.NOTE_CHARACTERS).strip()
    if not reason:
        raise InvalidInput("It has no reason. Say what the evidence is, for the person who reviews it.")
    action = _PARSERS[kind](Action(type=kind, reason=redact(reason)[0]), given)
    return replace(
        action, text=action.text and redact(action.text)[0], metadata=redact_data(action.metadata)[0]
    )


def _update(action: Action, given: dict[str, Any]) -> Action:
    ids = [_id(given, "id")]
    metadata = spelled(given.get("metadataUpdates"), "metadataUpdates")
    if not metadata:
        raise InvalidInput('metadataUpdates is empty. Say what to change, such as {"tags": ["deploy"]}.')
    return replace(action, ids=ids, metadata=metadata)


def _merge(action: Action, given: dict[str, Any]) -> Action:
    return replace(
        action,
        ids=[_id(given, "targetId"), *_ids(given, "mergeSourceIds")],
        text=_text(given["mergedText"], "mergedText") if "mergedText" in given else None,
        metadata=spelled(given.get("mergedMetadata"), "mergedMetadata"),
    )


def _create(action: Action, given: dict[str, Any]) -> Action:
    new = values.mapping(given.get("newMemory"), "newMemory")
    values.only(new, "key of newMemory", ("text", "metadata"))
    return replace(
        action,
        text=_text(new.get("text"), "newMemory.text"),
        metadata=spelled(new.get("metadata"), "newMemory.metadata"),
    )


def _delete(action: Action, given: dict[str, Any]) -> Action:
    return replace(action, ids=_ids(given, "deleteIds"))


_PARSERS = {"UPDATE": _update, "MERGE": _merge, "CREATE": _create, "DELETE": _delete}


def _text(value: object, name: str) -> str:
    return values.filled(value, name, limits.CONTENT_CHARACTERS)


def _id(given: dict[str, Any], key: str) -> str:
    if not given.get(key):
        raise InvalidInput(f"{key} is missing. Give the id of a memory.")
    return values.text(given[key], key)


def _ids(given: dict[str, Any], key: str) -> list[str]:
    listed = values.items(given.get(key), key)
    if not listed:
        raise InvalidInput(f"{key} is empty. Give the id of at least one memory.")
    return [values.text(each, f"An item of {key}") for each in listed]
