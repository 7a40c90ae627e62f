"""Saved state as an agent reads it: short, and as facts, since a host distrusts injected orders."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from mossbook.sessions import state_file
from mossbook.sessions.records import Checkpoint, Session
from mossbook.text.display import counted, one_line
from mossbook.text.prompt_tags import element


class Detail(NamedTuple):
    """How much is shown. What lies ahead matters more than what is done."""

    ahead: int
    behind: int
    width: int


DETAILS = (
    Detail(1_000, 1_000, 100_000),
    Detail(30, 10, 700),
    Detail(12, 5, 300),
    Detail(6, 2, 160),
    Detail(3, 0, 120),
    Detail(1, 0, 80),
)

_OTHER_TASKS = 8
_LABELS = {
    "before": "Asked before the task",
    "task": "Task",
    "since": "Asked since",
    "request": "Latest request",
    "quick_resume": "Where it stands",
    "in_progress": "In progress",
    "next": "Next",
    "blockers": "Blocked by",
    "done": "Done",
    "files": "Files changed",
    "counters": "Counters",
}


class Worded(NamedTuple):
    text: str
    restored: float  # items; one that was cut short counts half
    saved: int


class Account(NamedTuple):
    """A saved state, and where it comes from."""

    state: Mapping[str, Any]
    attributes: Mapping[str, str | None]
    automatic: bool = False

    def worded(self, detail: Detail) -> Worded:
        labels = _LABELS | ({"quick_resume": "Last reply"} if self.automatic else {})
        parts = [_part(name, label, self.state.get(name), detail) for name, label in labels.items()]
        body = "\n".join(each.text for each in parts if each.text)
        return Worded(
            element("checkpoint", f"\n{body}\n", self.attributes) if body else "",
            sum(each.restored for each in parts),
            sum(each.saved for each in parts),
        )


def accounts(shown: Sequence[Checkpoint], reader: Session, now: datetime) -> list[Account]:
    """Nothing is said twice: a later account leaves out what an earlier one has."""
    told: set[str] = set()
    found = []
    for checkpoint in shown:
        state: dict[str, Any] = {"counters": checkpoint.counters, **_other_prompts(checkpoint)}
        for name in [each for each in _LABELS if each not in state]:
            value = getattr(checkpoint, name)
            fresh = [each for each in ([value] if isinstance(value, str) else value) if each not in told]
            state[name] = "".join(fresh) if isinstance(value, str) else fresh
            told.update(fresh if name in ("task", "request") or not checkpoint.automatic else ())
        if checkpoint.awaits_reply and state["quick_resume"]:
            state["quick_resume"] += " (before the latest request)"
        found.append(Account(state, _provenance(checkpoint, reader, now), checkpoint.automatic))
    return found


def _other_prompts(checkpoint: Checkpoint) -> dict[str, list[dict[str, str]]]:
    """In the order said, since a later one may lift an earlier one's constraint."""
    texts = [each["text"] for each in checkpoint.prompts]
    at = texts.index(checkpoint.task) if checkpoint.task in texts else 0
    before, since = (
        [each for each in part if each["text"] != checkpoint.request]
        for part in (checkpoint.prompts[:at], checkpoint.prompts[at + 1 :])
    )
    return {
        "before": [each for each in before if _is_constraint(each) or each in before[-2:]],
        "since": since,
    }


def _is_constraint(prompt: Mapping[str, str]) -> bool:
    return prompt["kind"] == "constraint"


def file_account(state: Mapping[str, Any]) -> Account:
    return Account(state, {"of": "earlier work", "source": f"{state_file.NAME}, a file in the project"})


def other_tasks(others: Sequence[Checkpoint], reader: Session, now: datetime) -> str:
    lines = []
    for each in others[:_OTHER_TASKS]:
        facts = [*_whereabouts(each, reader).values(), _ago(each.saved_at, now), each.session]
        title = each.task or [*each.in_progress, *each.next][0]
        lines.append(f"- {one_line(title, 100)} ({one_line(', '.join(filter(None, facts)))})")
    lines += [f"- and {len(others) - _OTHER_TASKS} more"] * (len(others) > _OTHER_TASKS)
    return element("checkpoint", "\n".join(["", *lines, ""]), {"of": "other open tasks"}) if lines else ""


def handle_note(handle: str) -> str:
    return element("session", "Mossbook's tools take this handle as `session`.", {"handle": handle})


def _provenance(checkpoint: Checkpoint, reader: Session, now: datetime) -> dict[str, str | None]:
    is_own = reader.named and checkpoint.session == reader.handle
    return {
        "of": "this session" if is_own else "earlier work",
        "source": "noted from the conversation" if checkpoint.automatic else None,
        "host": None if is_own else checkpoint.host,
        **_whereabouts(checkpoint, reader),
        "saved": _ago(checkpoint.saved_at, now),
    }


def _whereabouts(checkpoint: Checkpoint, reader: Session) -> dict[str, str | None]:
    return {
        "worktree": checkpoint.worktree if checkpoint.worktree != reader.worktree else None,
        "branch": checkpoint.branch if checkpoint.branch != reader.branch else None,
    }


def _ago(at: datetime, now: datetime) -> str:
    minutes = int((now - at).total_seconds() // 60)
    for unit, length in (("day", 1440), ("hour", 60), ("minute", 1)):
        if minutes >= 2 * length:
            return f"{minutes // length} {unit}s ago"
    return "just now"


def _part(name: str, label: str, value: Any, detail: Detail) -> Worded:
    if not value:
        return Worded("", 0, 0)
    if isinstance(value, str):
        items, kept = [value], [value] * (name == "task" or detail.ahead > 1)
    elif name in ("before", "since"):  # constraints are the last to go, and the newest among equals
        most = detail.ahead if name == "since" else min(detail.ahead, detail.behind + 1)
        chosen = sorted(value, key=_is_constraint)[-most:]
        items, kept = value, [each["text"] for each in value if each in chosen]
    else:
        items = [f"{key} {count}" for key, count in value.items()] if name == "counters" else value
        most = detail.ahead if name in ("in_progress", "next", "blockers") else detail.behind
        kept = items[max(len(items) - most, 0) :] if name == "done" else items[:most]
    width = 2 * detail.width if isinstance(value, str) or name in ("before", "since") else detail.width
    lines = [one_line(each, width) for each in kept]
    restored = sum(1 if len(each) <= width else 0.5 for each in kept)
    if kept and len(kept) < len(items):
        lines.append(f"({counted(len(items) - len(kept), 'other')} not shown)")
    is_inline = len(lines) == 1 or name in ("files", "counters")
    text = f"{label}: {', '.join(lines)}" if is_inline else "\n- ".join([f"{label}:", *lines])
    return Worded(text if kept else "", restored, len(items))
