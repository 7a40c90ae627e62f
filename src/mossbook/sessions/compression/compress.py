"""Compressing a conversation to a target, or back into the green zone of a window."""

from dataclasses import dataclass
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.core.memory import Memory, Selection
from mossbook.core.plain import Plain
from mossbook.recall.profile import protected_memories
from mossbook.sessions.compression import messages as shapes
from mossbook.sessions.compression.conversation import Critical, Entry, exchanges, settle
from mossbook.sessions.compression.extracts import Summarise
from mossbook.sessions.compression.pieces import keep
from mossbook.sessions.compression.steps import Compression, Removal
from mossbook.sessions.score import assess
from mossbook.text import passages, values
from mossbook.text.token_budget import fit_tokens
from mossbook.workspace.workspace import Workspace

_MOST_TOKENS = 1_000_000_000
_GREEN_BELOW = 70  # per cent of the window
_ZONES = (("green", _GREEN_BELOW), ("yellow", 85), ("red", 95))
_AIM = 60  # stopping at the very edge of green would mean compressing again on the next turn
_TASK_TOKENS = 120


@dataclass(frozen=True, slots=True, kw_only=True)
class Compressed(Plain):
    """The shorter conversation, and what was done to it."""

    messages: list[dict[str, Any]]
    original_tokens: int
    compressed_tokens: int
    compression_ratio: float  # compressed over original
    target_reduction: int  # tokens to free
    target_met: bool
    zone: str | None  # how full the window was before; None without a window
    actions: list[Removal]
    persisted_items: list[str]  # pointers
    critical_before: int
    critical_after: int
    quick_resume: str
    M_x_preserved: float
    notices: list[str]


def compress(
    workspace: Workspace,
    messages: object,
    *,
    target_reduction: object = None,
    window: object = None,
    summarise: Summarise | None = None,
) -> Compressed:
    values.function(summarise, "summarise")
    entries = [Entry(number, each) for number, each in enumerate(shapes.checked(messages))]
    before = sum(entry.tokens for entry in entries)
    zone, target, aim = _goal(before, target_reduction, window)
    groups = exchanges(entries)
    critical = settle(entries, groups, _protected(workspace))
    draft = Compression(groups, summarise)
    if target:
        draft.shrink(target, aim)
    removals = list(draft.removals())
    if removals:
        keep(workspace, [piece for _, piece, _ in removals])
    result = draft.result()
    after = sum(map(shapes.tokens, result))
    held, kept = len(critical.messages) + len(critical.quotations), critical.count_in(result)
    removed = [entry for _, _, left in removals for entry in left]
    return Compressed(
        messages=result,
        original_tokens=before,
        compressed_tokens=after,
        compression_ratio=after / before if before else 1.0,
        target_reduction=target,
        target_met=before - after >= target,
        zone=zone,
        actions=[removal for removal, _, _ in removals],
        persisted_items=list(dict.fromkeys(piece.pointer for _, piece, _ in removals)),
        critical_before=held,
        critical_after=kept,
        quick_resume=_quick_resume(entries, critical),
        M_x_preserved=_score(kept / held if held else 1.0, (before - after) / target if target else 1.0),
        notices=_shortfall(entries, before - after, target) + _cautions(removed),
    )


def _goal(tokens: int, target_reduction: object, window: object) -> tuple[str | None, int, int]:
    """The zone, the tokens that must be freed, and those that it would be good to free."""
    if (target_reduction is None) == (window is None):
        raise InvalidInput("Give either target_reduction, the tokens to free, or window, the model's limit.")
    if window is None:
        target = values.whole(target_reduction, "target_reduction", 0, _MOST_TOKENS)
        return None, target, target
    size = values.whole(window, "window", 1, _MOST_TOKENS)
    zone = next((name for name, below in _ZONES if 100 * tokens < below * size), "critical")
    if zone == "green":
        return zone, 0, 0
    return zone, tokens - (_GREEN_BELOW * size - 1) // 100, tokens - _AIM * size // 100


def _protected(workspace: Workspace) -> list[Memory]:
    with workspace.reading() as (reader, spaces):
        return protected_memories(reader, Selection(spaces=spaces.in_scope, now=workspace.now()))


def _score(preserved: float, achieved: float) -> float:
    return assess({"preservation": preserved, "compression": achieved - (1 - preserved)}).value


def _quick_resume(entries: list[Entry], critical: Critical) -> str:
    task = " ".join(shapes.prose(critical.task[-1].redaction[0])[:4000].split()) if critical.task else ""
    answers = (shapes.prose(each.redaction[0]) for each in reversed(entries) if each.kind == "assistant")
    last = passages.summarise(next(filter(str.strip, answers), ""))
    parts = (("Task", fit_tokens(task, _TASK_TOKENS)), ("Last step", last))
    return "\n".join(f"{label}: {text}" for label, text in parts if text)


def _shortfall(entries: list[Entry], freed: int, target: int) -> list[str]:
    if freed >= target:
        return []
    staying = sum(entry.tokens for entry in entries if entry.stays)
    return [
        f"The target was not met: {freed:,} of {target:,} tokens were freed. System messages, the task, "
        f"the latest turn and protected items stay, and take {staying:,}."
    ]


def _cautions(removed: list[Entry]) -> list[str]:
    cautions = [
        f"messages[{entry.number}] was taken for reference material. If it is the task, tag it `task`."
        for entry in removed
        if entry.is_reference and "reference" not in entry.tags
    ]
    if kinds := sorted({kind for entry in removed for kind in entry.redaction[1]}):
        cautions.append(
            f"Secrets were redacted from what was stored, and cannot be fetched: {', '.join(kinds)}."
        )
    return cautions
