"""Memories as a folder of Markdown, which a vault or a bank can take in."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mossbook.bank.drafts import slug
from mossbook.bank.folders import given_path
from mossbook.core import limits
from mossbook.core.errors import Conflict, InvalidInput
from mossbook.core.fields import DATES
from mossbook.core.files import write_atomically
from mossbook.core.memory import Memory
from mossbook.core.plain import exactly, iso
from mossbook.journal import history
from mossbook.recall.filters import select
from mossbook.store.protocol import walk
from mossbook.text import front_matter, values
from mossbook.text.display import one_line
from mossbook.workspace.workspace import Workspace

_TITLE_CHARACTERS = 100
_FIELDS = (
    *("id", "type", "category", "status", "epistemic", "importance", "confidence", "stability", "tags"),
    *("surface_tags", "author", "session", "source", "context_notes", "space", "origin"),
    *("created_at", "occurred_at", "expires", "extra"),
)


def export_markdown(
    workspace: Workspace, folder: object, filters_or_ids: Mapping[str, Any] | Iterable[str]
) -> list[Path]:
    """A file for each memory. If one of the files exists and differs, none is written."""
    destination = given_path(workspace, folder)
    memories = _chosen(workspace, filters_or_ids)
    names = {each.id: f"{slug(each.summary)}-{each.id.removeprefix('mem_')}" for each in memories}
    pages = {destination / f"{names[each.id]}.md": _page(each, names).encode() for each in memories}
    try:
        new = [file for file, data in pages.items() if not _is_there(file, data)]
        destination.mkdir(parents=True, exist_ok=True)
        for file in new:
            write_atomically(file, pages[file])
    except OSError as error:
        raise InvalidInput(
            f"Cannot write in {destination}: {error.strerror}. Give another folder."
        ) from error
    return list(pages)


def _chosen(workspace: Workspace, wanted: Mapping[str, Any] | Iterable[str]) -> list[Memory]:
    if not isinstance(wanted, Mapping):
        ids = values.items(list(wanted) if isinstance(wanted, Iterator) else wanted, "ids", limits.RESULTS)
        return list({each.id: each for each in (history.get(workspace, given) for given in ids)}.values())
    with workspace.reading() as (reader, spaces):
        return [each.memory for each in walk(reader, select(wanted, spaces, workspace.now(), workspace))]


def _is_there(file: Path, data: bytes) -> bool:
    if not file.is_symlink() and not file.exists():
        return False
    if file.is_file() and file.stat().st_size == len(data) and file.read_bytes() == data:
        return True
    raise Conflict(f"{file} exists and differs, so nothing was written. Delete it, or give another folder.")


def _page(memory: Memory, names: Mapping[str, str]) -> str:
    fields = memory.to_dict() | {name: exactly(at) for name in DATES if (at := getattr(memory, name))}
    top = {
        "title": one_line(memory.summary, _TITLE_CHARACTERS),
        **{name: fields[name] for name in _FIELDS if fields[name] not in (None, [], {})},
        "last_updated": iso(memory.updated_at),
    }
    links = [(link.relation or "related_to", link.id, link.reason) for link in memory.related]
    links += [("superseded_by", memory.superseded_by, "")] if memory.superseded_by else []
    lines = [
        f"- {one_line(relation)} {f'[[{names[id]}]]' if id in names else id}"
        + (f" ({one_line(reason, limits.NOTE_CHARACTERS)})" if reason else "")
        for relation, id, reason in links
    ]
    related = "\n## Related\n\n" + "\n".join(lines) + "\n" if lines else ""
    return f"{front_matter.render(top)}\n{memory.content.removesuffix(chr(10))}\n{related}"
