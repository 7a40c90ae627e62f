"""Editing a memory. Only fields that the person changed are written, and a refusal keeps what they typed."""

import json
from collections.abc import Mapping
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
    visit: PageRequest, memory: Memory, typed: Mapping[str, str], status: int = 200, **trouble: Any
) -> Shown:
    spaces = dict.fromkeys([memory.space, visit.workspace.spaces().current_name, GLOBAL])
    return show(
        "edit.html",
        visit,
        status,
        memory=memory,
        texts={**_texts(memory), **typed},
        typed=typed,
        fields={**_FIELDS, "space": _FIELDS["space"]._replace(choices=tuple(spaces))},
        links=[(_link_key(each), each) for each in memory.related],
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
    fields |= {name: list(filter(str.strip, typed[name].split("\n"))) for name in _LISTS if name in typed}
    if "content" in typed and 0 < base.content.count("\r\n") == base.content.count("\n"):
        fields["content"] = typed["content"].replace("\n", "\r\n")
    if "extra" in typed:  # an update merges, and removes the keys that are set to None
        fields["extra"] = dict.fromkeys(base.extra) | values.mapping(typed["extra"].strip() or None, "extra")
    if unlinked:
        fields["related"] = [each for each in base.related if _link_key(each) not in unlinked]
    return fields


def _link_key(link: Link) -> str:
    return json.dumps([link.id, link.relation])


ROUTES = [page("/memory/{id}/edit", edit_page), form("/memory/{id}/edit", save)]
