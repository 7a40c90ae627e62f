"""Plans, conflicts and health as a person reads them on a terminal."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, NamedTuple

import click

from mossbook import operations
from mossbook.cli.output import grid, local, say, styled
from mossbook.core.memory import Link, Memory
from mossbook.core.plain import plain
from mossbook.text.display import counted, one_line, printable
from mossbook.text.passages import summarise

if TYPE_CHECKING:
    from mossbook.operations.garden import Action, ApplyReport, Health, OpenConflict, Preview, Step

_COLOURS = {"MERGE": "magenta", "UPDATE": "blue", "CREATE": "green", "DELETE": "red"}
_MARKS = {"-": "red", "+": "green", "!": "yellow"}
_USAGE = ("priority", "sleep_cycles", "access_count", "last_accessed_at")
_WORDS_COMPARED = 2_000
_CONTEXT_CHARACTERS = 400


class Span(NamedTuple):
    text: str
    colour: str | None = None
    dim: bool = False
    stressed: bool = False


Row = tuple[str, list[Span] | str]


def heading(text: str) -> None:
    styled(click.style(f"\n{printable(text)}", bold=True))


def show_actions(previews: Sequence[Preview]) -> None:
    for preview in previews:
        _show_action(preview)


def _show_action(preview: Preview) -> None:
    action = preview.action
    kind = "CONTRADICTION" if preview.conflict else action.type
    title = f"{preview.number}. {click.style(kind, _COLOURS[action.type], bold=True)}"
    say("")
    grid([(title, printable(action.reason))], [1], " ")
    if preview.problem:
        _print([("!", f"Out of date. {preview.problem}")])
        return
    if preview.conflict:
        _show_sides(preview.conflict)
        return
    rows = [row for step in preview.steps for row in _step(_without_merge_links(step, action))]
    for memory in (each for each in preview.cited if each.content not in (action.text or "")):
        rows += [_label(memory, "unchanged"), ("", one_line(memory.content, _CONTEXT_CHARACTERS))]
    _print(rows)


def described(report: ApplyReport) -> str:
    if report.document:
        return f"Wrote {report.document}."
    parts = [f"Applied {counted(len(report.applied), 'action')}."]
    if report.change:
        parts.append(f"`mossbook undo {report.change.id}` takes it back.")
    if report.purged:
        parts.append(f"Purged for good: {', '.join(report.purged)}.")
    if report.skipped:
        parts.append(
            f"Skipped {counted(len(report.skipped), 'deletion')}, which --deletions archive would approve."
        )
    return " ".join(parts + report.notices)


def show_diff(diff: str) -> None:
    for line in printable(diff).split("\n"):
        styled(click.style(line, "cyan" if line.startswith("@@") else _MARKS.get(line[:1])))


def _show_sides(conflict: OpenConflict) -> None:
    texts = _marked(conflict.earlier.content, conflict.later.content)
    rows: list[Row] = []
    for number, memory, text in zip("12", (conflict.earlier, conflict.later), texts, strict=True):
        rows += [(number, text), _label(memory, memory.author or memory.origin)]
    _print(rows)


def show_conflicts(conflicts: Sequence[OpenConflict]) -> None:
    for each in conflicts:
        heading(f"Conflict: {one_line(each.reason) or 'these contradict each other'}")
        _show_sides(each)


def show_health(report: Health, summaries: dict[str, str], most: int) -> None:
    bands = ", ".join(f"{count:,} {name}" for name, count in report.bands.items())
    say(f"{report.space}: {counted(report.memories, 'memory')} ({bands}), {report.archived:,} archived")
    for kind, count in report.counts.items():
        heading(f"{operations.garden.KINDS[kind]} ({count:,})")
        rows: list[Row] = []
        for concern in [each for each in report.concerns if each.kind == kind][:most]:
            rows.append(("•", one_line(concern.detail)))
            rows += (
                ("", [Span(f"{each}  {one_line(summaries.get(each, ''), 70)}", dim=True)])
                for each in concern.ids[:2]
            )
        _print(rows + [("", f"and {count - most:,} more")] * (count > most))


def _print(rows: Sequence[Row]) -> None:
    """Two columns, so that a long text wraps beside its mark."""
    cells = []
    for mark, text in rows:
        spans = [Span(text)] if isinstance(text, str) else text
        cells.append([_drawn([Span(f"   {mark or ' '}")], _MARKS.get(mark)), _drawn(spans, _MARKS.get(mark))])
    grid(cells, [1], " ")


def _drawn(spans: Sequence[Span], colour: str | None) -> str:
    return "".join(
        click.style(
            printable(text), own or colour, dim=dim or None, bold=stressed or None, underline=stressed or None
        )
        for text, own, dim, stressed in spans
    )


def _label(memory: Memory, fate: str) -> Row:
    facts = f"  {memory.type}, {local(memory.occurred_at)[:10]}, {one_line(fate, 60)}"
    return "", [Span(memory.id, "cyan"), Span(facts, dim=True)]


def _without_merge_links(step: Step, action: Action) -> Step:
    """Each source is shown anyway, as archived in favour of the target."""
    if action.type != "MERGE" or step.after.id != action.ids[0]:
        return step
    links = [link for link in step.after.related if link.id not in action.ids]
    return replace(step, after=replace(step.after, related=links))


def _step(step: Step) -> Iterator[Row]:
    before, after = step.before, step.after
    if before is None:
        yield from _new(after)
        return
    is_retired = after.status == "archived" and before.status != "archived"
    successor = f" in favour of {after.superseded_by}" if after.superseded_by else ""
    yield _label(
        before,
        f"to be archived{successor}" if is_retired else "kept" if after.status != "archived" else "archived",
    )
    if before.content != after.content:
        yield from zip("-+", _marked(before.content, after.content), strict=True)
    else:
        yield ("-", before.content) if is_retired else ("", one_line(before.content, _CONTEXT_CHARACTERS))
    implied = ("content", "status", "superseded_by") if is_retired else ("content",)
    for name in (*(each for each in step.fields if each not in implied), *_USAGE):
        if not _follows(name, after):
            yield from _field(name, getattr(before, name), getattr(after, name))


def _follows(name: str, memory: Memory) -> bool:
    """Whether a field only repeats another that is shown."""
    derived = {"summary": summarise(memory.content), "occurred_at": memory.created_at}
    return name in derived and getattr(memory, name) == derived[name]


def _new(memory: Memory) -> Iterator[Row]:
    yield "+", memory.content
    for name in operations.garden.fields_given(memory):
        yield from _field(name, None, getattr(memory, name))


def _field(name: str, old: object, new: object) -> Iterator[Row]:
    if isinstance(new, list):
        had = old if isinstance(old, list) else []
        sides = [each for each in had if each not in new], [each for each in new if each not in had]
        shown = [", ".join(map(_value, side)) for side in sides]
    else:
        shown = [_value(old), _value(new)]
    if shown[0] != shown[1]:
        yield from ((mark, f"{name}: {text}") for mark, text in zip("-+", shown, strict=True) if text)


def _value(value: object) -> str:
    if isinstance(value, Link):
        return f"{value.relation or 'link to'} {value.id}"
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, datetime):
        return local(value)
    if isinstance(value, str):
        return value
    return "" if value in (None, {}) else json.dumps(plain(value), ensure_ascii=False)


def _marked(old: str, new: str) -> tuple[list[Span], list[Span]]:
    """Both texts, with the words that differ picked out."""
    words = [re.findall(r"\w+\s*|\W", printable(each)) for each in (old, new)]
    if max(map(len, words)) > _WORDS_COMPARED:
        return [Span(old)], [Span(new)]
    texts = list[Span](), list[Span]()
    for kind, start, stop, other_start, other_stop in SequenceMatcher(None, words[0], words[1]).get_opcodes():
        texts[0].append(Span("".join(words[0][start:stop]), stressed=kind != "equal"))
        texts[1].append(Span("".join(words[1][other_start:other_stop]), stressed=kind != "equal"))
    return texts
