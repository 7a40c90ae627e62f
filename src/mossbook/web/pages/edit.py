"""Adding and editing a memory. Only what the person changed is written, and a refusal keeps their text."""

import json
import re
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from mossbook import operations
from mossbook.core.errors import Conflict, InvalidInput
from mossbook.core.fields import FIELDS, LISTS
from mossbook.core.memory import Link, Memory
from mossbook.core.plain import exactly
from mossbook.core.space import GLOBAL
from mossbook.text import values
from mossbook.text.front_matter import plain_lines
from mossbook.web.pages.diffs import field_diffs, has_own_summary, text_diff
from mossbook.web.pages.memory import changed, located
from mossbook.web.pages.request import Done, PageRequest, Shown, form, page, show

_FIELDS = {name: each for name, each in FIELDS.items() if each.label is not None}
_LISTS = [name for name, each in _FIELDS.items() if each.form in LISTS]
_ONE_LINE = [name for name, each in _FIELDS.items() if each.form in ("label", "level", "date", "space")]
# Beside a line break. A situation is a phrase, and a glob may hold `{a,b}`.
_SEPARATORS = {"tags": re.compile("[,，]"), "paths": re.compile(", ")}


def new_page(visit: PageRequest) -> Shown:
    visit.workspace.require("write")
    return _editor(visit, None, {})


def add(visit: PageRequest) -> Shown | Done:
    visit.workspace.require("write")
    typed = {name: each for name in _FIELDS if (each := visit.form.get(name))}
    try:
        lists = {name: items_typed(name, typed[name]) for name in _LISTS if name in typed}
        stored = operations.memories.remember(visit.workspace, {"content": "", **typed, **lists})
    except InvalidInput as error:
        return _editor(visit, None, typed, 400, problem=str(error))
    memory = stored.memory
    url = visit.in_space(memory.space).url("memory", memory.id)
    if not stored.created:
        return Done(url, "That is remembered already.", notices=stored.notices)
    replaced = [f"It may replace {each}. If so, archive that one." for each in stored.may_replace]
    change_id = operations.memories.change_that_made(visit.workspace, memory)
    return Done(url, "Remembered.", change_id, stored.notices + replaced)


def items_typed(name: str, text: str, known: Collection[str] = ()) -> list[str]:
    """The items of a list field. A line that is `known` stays whole, whatever it holds."""
    separator, found = _SEPARATORS.get(name), list[str]()
    for line in text.split("\n"):
        found += map(str.strip, separator.split(line)) if separator and line not in known else [line]
    return list(filter(str.strip, found))


def edit_page(visit: PageRequest) -> Shown:
    visit, memory = located(visit)
    visit.workspace.require("write")
    return _editor(visit, memory, {})


def save(visit: PageRequest) -> Shown | Done:
    visit, current = located(visit)
    version = values.whole(visit.form.get("version"), "version", 1, 2**31)
    base = operations.memories.as_of_version(visit.workspace, current, version)
    shown = _texts(base)
    typed = {name: each for name in _FIELDS if (each := visit.form.get(name, shown[name])) != shown[name]}
    try:
        fields = _fields(base, typed, visit.form.getlist("unlink"))
        reason = visit.form.get("reason") or None
        corrected = operations.memories.correct(
            visit.workspace, current.id, fields, version=version, reason=reason
        )
    except InvalidInput as error:
        return _editor(visit, base, typed, 400, problem=str(error))
    except Conflict:
        current = located(visit)[1]
        mine = text_diff(plain_lines(base.content), typed["content"]) if "content" in typed else None
        return _editor(visit, current, typed, 409, theirs=field_diffs(base, current), mine=mine)
    return changed(visit, corrected, "Saved.")


def _editor(
    visit: PageRequest, memory: Memory | None, typed: Mapping[str, str], status: int = 200, **trouble: Any
) -> Shown:
    known = visit.workspace.spaces()
    texts = (
        _texts(memory)
        if memory
        else dict.fromkeys(_FIELDS, "") | {"type": "fact", "space": known.current_name}
    )
    spaces = dict.fromkeys(
        [texts["space"], known.current_name, GLOBAL, *(each.name for each in known.roots())]
    )
    return show(
        "edit.html",
        visit,
        status,
        memory=memory,
        texts={**texts, **typed},
        typed=typed,
        fields={**_FIELDS, "space": _FIELDS["space"]._replace(choices=tuple(spaces))},
        links=[(_link_key(each), each) for each in memory.related] if memory else [],
        **{"problem": None, "theirs": None, "mine": None, **trouble},
    )


def _texts(memory: Memory) -> dict[str, str]:
    """Each field as a browser would send it back untouched."""
    texts = {name: plain_lines(_text(getattr(memory, name))) for name in _FIELDS}
    texts |= {name: texts[name].replace("\n", "") for name in _ONE_LINE}
    return texts | ({} if has_own_summary(memory) else {"summary": ""})


def _text(value: object) -> str:
    if isinstance(value, dict):
        return json.dumps(value, indent=2, ensure_ascii=False) if value else ""
    if isinstance(value, list):
        return "\n".join(value)
    return exactly(value) if isinstance(value, datetime) else "" if value is None else str(value)


def _fields(base: Memory, typed: Mapping[str, str], unlinked: list[str]) -> dict[str, Any]:
    fields: dict[str, Any] = dict(typed)
    fields |= {name: items_typed(name, typed[name], getattr(base, name)) for name in _LISTS if name in typed}
    if "content" in typed and 0 < base.content.count("\r\n") == base.content.count("\n"):
        fields["content"] = typed["content"].replace("\n", "\r\n")
    if "extra" in typed:  # an update merges, and removes the keys that are set to None
        fields["extra"] = dict.fromkeys(base.extra) | values.mapping(typed["extra"].strip() or None, "extra")
    if unlinked:
        fields["related"] = [each for each in base.related if _link_key(each) not in unlinked]
    return fields


def _link_key(link: Link) -> str:
    return json.dumps([link.id, link.relation])


ROUTES = [
    page("/memories/new", new_page),
    form("/memories/new", add),
    page("/memory/{id}/edit", edit_page),
    form("/memory/{id}/edit", save),
]
