"""Storing, reading, correcting and erasing memories, and the history and spaces that hold them."""

import re
import tempfile
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

from mossbook.core import limits
from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput, NotFound, shown
from mossbook.core.history import Change
from mossbook.core.ids import CITED_ID, MEMORY_ID, SHORT, is_id
from mossbook.core.memory import Link, Memory
from mossbook.exchange.native.export import export
from mossbook.exchange.report import ImportReport, Source, import_from
from mossbook.journal import fields, usage
from mossbook.journal.activity import Entry, activity, entry_named, sources_of
from mossbook.journal.bulk import Many, Revised, archive_all, chosen, is_many, revise_all, unarchive_all
from mossbook.journal.history import (
    Step,
    Ties,
    as_of_version,
    audit,
    backlinks,
    change_that_made,
    get,
    history,
    steps,
    ties,
)
from mossbook.journal.pins import set_pinned
from mossbook.journal.purge import (
    Copy,
    Purged,
    find_text,
    kept_notices,
    purge,
    purge_all,
    purge_copies,
    whereabouts,
)
from mossbook.journal.spaces import SpaceInfo, list_spaces, merge_spaces, rename_space
from mossbook.journal.undo import undo as _undo
from mossbook.journal.usage import mark_relevant
from mossbook.journal.write import Corrected, Stored, archive, correct, remember, remember_many, unarchive
from mossbook.recall.cautions import Caution, cautions
from mossbook.recall.index import retrieval_cues
from mossbook.recall.irrelevance import key_of as verdict_key
from mossbook.recall.irrelevance import mark_irrelevant, take_back, verdicts
from mossbook.store import temp_files
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

if TYPE_CHECKING:
    from mossbook.knowledge.skills import Skill

__all__ = [
    "Caution",
    "Copy",
    "Corrected",
    "Entry",
    "ImportReport",
    "Many",
    "Purged",
    "Read",
    "Revised",
    "Source",
    "SpaceInfo",
    "Step",
    "Stored",
    "Ties",
    "Urgency",
    "access",
    "activity",
    "archive",
    "archive_all",
    "as_of_version",
    "audit",
    "backlinks",
    "cautions",
    "change_that_made",
    "chosen",
    "correct",
    "entry_named",
    "export_to",
    "find_text",
    "get",
    "history",
    "import_from",
    "in_session",
    "is_many",
    "kept_notices",
    "list_spaces",
    "location",
    "mark_irrelevant",
    "mark_relevant",
    "merge_spaces",
    "named_in",
    "piece_text",
    "purge",
    "purge_all",
    "purge_copies",
    "purge_piece",
    "read",
    "remember",
    "remember_many",
    "rename_space",
    "rescue",
    "retrieval_cues",
    "revise_all",
    "scratch_folder",
    "served_skills",
    "set_pinned",
    "sources_of",
    "steps",
    "take_back",
    "ties",
    "unarchive",
    "unarchive_all",
    "undo",
    "urgency",
    "verdict_key",
    "verdicts",
    "whereabouts",
]


_BARE_ID = re.compile(
    r"\W{0,3}(mem_)?([a-z2-7]{6,12})\W{0,3}\Z|\[([a-z2-7]{6,12})[ ,\]]"
)  # or an entry's label
_MOST_NAMED = 20


def named_in(workspace: Workspace, query: str) -> tuple[list[Memory], list[str]]:
    """The memories whose ids or citations were pasted into a query, and why any other is not found."""
    text = query[: limits.NOTE_CHARACTERS].strip().lower()
    sure = [each.removeprefix("mem_") for each in MEMORY_ID.findall(text) + CITED_ID.findall(text)]
    bare = _BARE_ID.match(text)
    found, notices = {}, []
    for each in list(dict.fromkeys(sure or ([bare[2] or bare[3]] if bare else [])))[:_MOST_NAMED]:
        try:
            memory = get(workspace, f"mem_{each}" if len(each) > SHORT else each)
            found[memory.id] = memory
        except (NotFound, InvalidInput) as error:
            if sure or (bare and bare[1]) or isinstance(error, InvalidInput):  # else it may be just a word
                notices.append(str(error))
    return list(found.values()), notices


def in_session(workspace: Workspace, session: object) -> Workspace:
    """Searches and marks made through it belong to this conversation."""
    return replace(workspace, session=fields.check({"session": session}, workspace.now())[0]["session"])


def location(workspace: Workspace) -> str:
    return workspace.store.location


def access(workspace: Workspace, memory_id: object) -> Memory:
    """As `get`, but it counts as a use."""
    memory = get(workspace, memory_id)
    usage.note_access(workspace, [memory.id])
    return memory


class Read(NamedTuple):
    memories: list[Memory]
    backlinks: dict[str, list[Link]]
    pieces: list[tuple[str, str]]  # each pointer, and the text that compression moved out
    failures: list[str]


def read(workspace: Workspace, ids: object) -> Read:
    """Memories and pieces, which counts as a use. It fails only if none can be read."""
    from mossbook.sessions.compression.pieces import is_pointer

    found: dict[str, Memory] = {}
    pieces, failures = [], []
    for each in values.items(ids, "ids", limits.TOOL_RESULTS):
        try:
            if is_pointer(each):
                pieces.append((each, piece_text(workspace, each)))
            else:
                memory = get(workspace, each)
                found[memory.id] = memory
        except (NotFound, InvalidInput) as error:
            failures.append(str(error))
    if not found and not pieces:
        raise NotFound("\n".join(failures) or "ids is empty. Give the ids that a query returned.")
    usage.note_access(workspace, list(found))
    return Read(list(found.values()), backlinks(workspace, list(found)), pieces, failures)


def piece_text(workspace: Workspace, pointer: str) -> str:
    from mossbook.sessions.compression.pieces import fetch_text

    return fetch_text(workspace, pointer)


def purge_piece(workspace: Workspace, pointer: str) -> Purged:
    from mossbook.sessions.compression.pieces import erase

    return Purged([pointer], [], pending=erase(workspace, pointer))


class Urgency(NamedTuple):
    priority: float
    band: str


def urgency(workspace: Workspace, memory: Memory) -> Urgency:
    from mossbook.garden.planners.priority import band, priority

    score = priority(memory, workspace.now())
    return Urgency(score, band(score))


def served_skills(workspace: Workspace) -> list["Skill"]:
    """Those that a host may offer as prompts."""
    from mossbook.knowledge.skills import served

    return served(workspace)


def scratch_folder(store: str) -> AbstractContextManager[Path]:
    """For an editor's files. A purge finds it, should the process be killed."""
    return temp_files.scratch(store)


def rescue(store: str, text: str) -> Path:
    """Keep text that could not be stored, in a file that a purge finds."""
    prefix = temp_files.prefix(store)
    with tempfile.NamedTemporaryFile("wb", prefix=prefix, suffix=".md", delete=False) as file:
        file.write(text.encode(errors="replace"))
    return Path(file.name)


def export_to(workspace: Workspace, file: TextIO, only: Iterable[str], progress: Progress | None) -> int:
    try:
        file.write("")
    except (AttributeError, TypeError, ValueError):
        raise InvalidInput(f"Give a file opened for writing text, not {shown(file)}.") from None
    return export(workspace, file, values.labels(only, "only"), progress)


def undo(workspace: Workspace, change_id: object) -> tuple[Change, list[str]]:
    """A run of `learn` also takes back what it put in the inbox."""
    done = _undo(workspace, change_id)
    if is_id(change_id, "grp"):
        from mossbook.learning.candidates import withdraw

        withdraw(workspace, str(change_id))
    return done
