"""Storing a memory and changing one: drafts, repeats, supersession and corrections."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import Any

from mossbook.core import limits
from mossbook.core.clock import Progress
from mossbook.core.errors import Conflict, InvalidInput, ModelError, MossbookError, StoreError, shown
from mossbook.core.history import Revision
from mossbook.core.ids import digest, new_id
from mossbook.core.memory import Link, Memory, changed, differences, is_live
from mossbook.core.plain import Plain, strings
from mossbook.journal import fields, history
from mossbook.journal.edit import Edit, editing
from mossbook.journal.on_write import LINKS_TO, consequences
from mossbook.journal.tags import tag_notices
from mossbook.kinds import KINDS, kind_of
from mossbook.recall.changes import HOLDS_WITH
from mossbook.recall.embeddings import NewVectors, embed, neighbours
from mossbook.recall.index import index_entry
from mossbook.store.index import IndexEntry
from mossbook.store.protocol import Reader
from mossbook.text import values
from mossbook.text.analyser import keywords
from mossbook.text.passages import summarise
from mossbook.text.secrets import redact
from mossbook.workspace.workspace import Workspace

log = logging.getLogger("mossbook")

_UNEMBEDDED = "Saved, and found by keywords until it can be embedded."
_KEEP = "To set a summary, give it by itself."


@dataclass(frozen=True, slots=True)
class Stored(Plain):
    memory: Memory
    created: bool  # False when it repeated a memory that was there already
    similar: list[Memory] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    may_replace: list[str] = field(default_factory=list)  # ids among `similar`, the likeliest first


@dataclass(slots=True, eq=False, repr=False)
class NewMemory:
    """A checked memory, prepared before the write lock is taken."""

    memory: Memory
    entry: IndexEntry | None
    supersedes: list[Any]
    undated: frozenset[str]  # the times that came from the clock, which a repeat need not match
    secrets: list[str]


def draft(given: Mapping[str, Any], origin: str, now: datetime) -> NewMemory:
    return indexed([bare_draft(given, origin, now)])[0]


def indexed(drafts: list[NewMemory]) -> list[NewMemory]:
    """Give each its entry. A pass of its own over many is quicker than checking and indexing by turns."""
    for each in drafts:
        each.entry = index_entry(each.memory)
    return drafts


def bare_draft(given: Mapping[str, Any], origin: str, now: datetime, **known: Any) -> NewMemory:
    """Not yet `indexed`. `known` are fields of our own making, which need no check."""
    own = dict(given)
    replaced = own.pop("supersedes", None)
    checked, secrets = fields.check(own, now)
    if checked.get("type") in KINDS and KINDS[checked["type"]].from_bank:
        raise InvalidInput("Sections come from the files of a memory bank. Choose another type.")
    memory = fields.new_memory(new_id("mem"), checked | known, origin, now)
    undated = frozenset([name for name in ("created_at", "occurred_at") if not checked.get(name)])
    supersedes = [] if replaced is None else values.items(replaced, "supersedes")
    return NewMemory(memory, None, supersedes, undated, secrets)


class _Place:
    """A space, with what it holds under the keys and texts that have been asked about."""

    def __init__(self, edit: Edit, name: str) -> None:
        space = edit.spaces.ensure(edit.writer, name or None)
        self.name, self._members, self._edit = space.name, edit.spaces.members(space), edit
        self.by_key: dict[str, Memory | None] = {}
        self.by_content: dict[str, list[Memory]] = {}
        self.purged: set[str] = set()  # keys

    def look_up(self, memories: Sequence[Memory]) -> None:
        reader, adopt = self._edit.writer, self._edit.adopt
        if keys := [key for each in memories if (key := each.source_key) and key not in self.by_key]:
            found = reader.with_source_keys(self._members, keys)
            self.by_key |= {key: adopt(found[key]) if key in found else None for key in keys}
            self.purged |= purged_among(reader, self._members, keys)
        unkeyed = [each.content for each in memories if not each.source_key and not kind_of(each).is_event]
        if contents := set(unkeyed).difference(self.by_content):
            self.by_content |= {content: [] for content in contents}
            for each in reader.with_content(self._members, *contents):
                self.by_content[each.memory.content].append(adopt(each))


def purged_among(reader: Reader, spaces: Sequence[str], keys: Sequence[str]) -> set[str]:
    if reader.last_purge() is None:
        return set()
    by_digest = {digest(key): key for key in keys}
    return {by_digest[each] for each in reader.purged_keys(spaces, list(by_digest))}


class MemoryBatch:
    """Stages drafts in an edit, each one seeing those before it. Those `expected` are looked up together."""

    def __init__(self, edit: Edit, expected: Iterable[NewMemory] = ()) -> None:
        self._edit = edit
        self._places: dict[str, _Place] = {}
        self._created: dict[str, list[Memory]] = {}  # by content
        coming: dict[_Place, list[Memory]] = {}
        for each in expected:
            coming.setdefault(self._place(each.memory.space), []).append(each.memory)
        for place, memories in coming.items():
            place.look_up(memories)

    def add(self, new: NewMemory) -> tuple[Memory, bool] | None:
        """The memory and whether it is new; None for captured or imported text that a person purged."""
        edit, wanted = self._edit, new.memory
        place, key = self._place(wanted.space), wanted.source_key
        if wanted.related or wanted.space != place.name:
            wanted = changed(wanted, space=place.name, related=edit.resolved(wanted))
        if key not in place.by_key:
            place.look_up([wanted])
        memory = place.by_key[key] if key else self._equal(place, wanted, new.undated)
        created = memory is None
        if memory is None:
            if key in place.purged and wanted.origin in ("captured", "imported"):
                return None
            memory = edit.create(wanted, entry=new.entry)
            self._created.setdefault(memory.content, []).append(memory)
            if key:
                place.by_key[key] = memory
        if new.supersedes and (created or is_live(memory, edit.now)):
            memory = supersede(edit, memory, new.supersedes)
        return memory, created

    def _place(self, name: str) -> _Place:
        if name not in self._places:
            place = _Place(self._edit, name)
            self._places[name] = self._places.setdefault(place.name, place)  # a space has several names
        return self._places[name]

    def _equal(self, place: _Place, wanted: Memory, undated: frozenset[str]) -> Memory | None:
        if kind_of(wanted).is_event:
            return None
        for earlier in (*place.by_content[wanted.content], *self._created.get(wanted.content, ())):
            memory = self._edit.latest(earlier)
            differing = set(differences(_own_links(memory), _own_links(wanted))) - undated - {"id", "origin"}
            differing -= {name for name in ("expires", "occurred_at") if _as_far_off(name, memory, wanted)}
            if kind_of(memory).in_glossary and {*wanted.related} <= {*memory.related}:  # it gathers edges
                differing.discard("related")
            if not differing and is_live(memory, self._edit.now):
                return memory
        return None


def _as_far_off(name: str, earlier: Memory, wanted: Memory) -> bool:
    """A time such as "in 30 days" has moved a little by the time that a call is retried."""
    first, second = getattr(earlier, name), getattr(wanted, name)
    if first is None or second is None:
        return False
    span = first - earlier.created_at
    return bool(span == second - wanted.created_at and abs(second - first) <= abs(span) / 100)


def _own_links(memory: Memory) -> Memory:
    """Without the links that we added, which a caller repeating itself would not give."""
    ours = ("supersedes", "contradicts", HOLDS_WITH, LINKS_TO)
    return replace(memory, related=[each for each in memory.related if each.relation not in ours])


def supersede(edit: Edit, memory: Memory, replaced: Sequence[object]) -> Memory:
    """Archive these memories in favour of another, and link it to them."""
    olds = {old.id: old for old in map(edit.get, replaced) if old.id != memory.id}
    for old in olds.values():
        if old.superseded_by not in (None, memory.id, *olds):
            raise Conflict(
                f"{old.id} was already superseded by {old.superseded_by}. Supersede that one instead."
            )
        if old.superseded_by is None:
            edit.revise(
                replace(old, status="archived", superseded_by=memory.id), f"superseded by {memory.id}"
            )
    linked = {link.id for link in memory.related if link.relation == "supersedes"}
    links = [Link(old, "replaces it", "supersedes") for old in olds if old not in linked]
    memory = replace(memory, related=memory.related + links)
    edit.revise(memory)
    return memory


def remember(workspace: Workspace, given: Mapping[str, Any]) -> Stored:
    new = draft(given, workspace.origin, workspace.now())
    vectors = NewVectors(workspace, new.memory)
    with editing(workspace, "remember", within=[new.memory.space]) as edit:
        memory, created = _required(MemoryBatch(edit).add(new))
        if created:
            edit.finally_do = lambda: vectors.put_if_made(edit.writer, edit.written[memory.id].key)
    others = dict(edit.written)
    close, outdated, notices = _met(workspace, others.pop(memory.id), vectors) if created else ([], [], [])
    notices = list(dict.fromkeys(notices + _embedded(workspace, list(others.values()))))
    if not created and memory.content != new.memory.content:
        notices.append(
            f"{memory.id} already has this source_key, and was left as it is. Update it to change its text."
        )
    if not created and not is_live(memory, edit.now):
        notices.append(
            f"{memory.id} is archived or expired, so searches leave it out. "
            "Unarchive it, or store this under another source_key."
        )
    memory = as_written(edit, memory)
    notices += remarks(workspace, None, memory) if created else []
    close = list({each.id: each for each in outdated + close}.values())
    notices = redaction_notices(new.secrets) + notices
    return Stored(memory, created, close, notices, [each.id for each in outdated])


def _met(
    workspace: Workspace, new: Revision, vectors: NewVectors
) -> tuple[list[Memory], list[Memory], list[str]]:
    """What a stored memory is close to, what it may replace, and notices in place of any failure."""
    close, outdated, notices = list[Memory](), list[Memory](), list[str]()
    try:
        close, outdated = neighbours(workspace, new, vectors)
    except (ModelError, StoreError) as error:
        notices.append(f"Similar memories were not looked for. {error}")
    try:
        vectors.store(new.key)
    except (ModelError, StoreError) as error:
        notices.insert(0, f"{_UNEMBEDDED} {error}")
    return close, outdated, notices


def remember_many(
    workspace: Workspace, items: Iterable[Mapping[str, Any]], progress: Progress | None
) -> list[Memory]:
    drafts = _drafts(workspace, items)
    with editing(workspace, "remember", within=[each.memory.space for each in drafts]) as edit:
        remembering = MemoryBatch(edit, drafts)
        memories = [_required(remembering.add(each))[0] for each in drafts]
    secrets = list(dict.fromkeys(kind for each in drafts for kind in each.secrets))
    for notice in redaction_notices(secrets) + embed_written(workspace, edit, progress):
        log.warning(notice)
    return [as_written(edit, each) for each in memories]


def as_written(edit: Edit, memory: Memory) -> Memory:
    """A memory as a committed edit left it, with any dispute that the edit began."""
    if memory.id not in edit.written:
        return memory
    written = edit.written[memory.id].memory
    raised = {
        link.id for link in written.related if link.relation == "contradicts" and link not in memory.related
    }
    return replace(written, disputed_by=sorted({*written.disputed_by, *raised})) if raised else written


def remarks(workspace: Workspace, before: Memory | None, after: Memory) -> list[str]:
    """What the author of a committed write should know of it."""
    notices = consequences(before, after)
    if added := [tag for tag in after.tags if not before or tag not in before.tags]:
        with suppress(StoreError), workspace.reading() as (reader, spaces):  # the write has succeeded
            notices += tag_notices(reader, spaces, added)
    return notices


def _drafts(workspace: Workspace, items: Iterable[Mapping[str, Any]]) -> list[NewMemory]:
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise InvalidInput(f"Give a list of objects, each with a content, not {shown(items)}.")
    listed = list(islice(items, limits.BATCH_MEMORIES + 1))
    if len(listed) > limits.BATCH_MEMORIES:
        raise InvalidInput(f"One call stores at most {limits.BATCH_MEMORIES:,} memories. Split the list.")
    now, drafts = workspace.now(), []
    for index, item in enumerate(listed):
        try:
            drafts.append(
                bare_draft(item if isinstance(item, Mapping) else {"content": item}, workspace.origin, now)
            )
        except InvalidInput as error:
            raise InvalidInput(f"Item {index}: {error} Nothing was stored.") from None
    return indexed(drafts)


def _required(added: tuple[Memory, bool] | None) -> tuple[Memory, bool]:
    if added is None:
        raise MossbookError("A memory with this source_key was purged, and is not stored again.")
    return added


def embed_written(workspace: Workspace, edit: Edit, progress: Progress | None = None) -> list[str]:
    """Embed what a committed edit wrote. A failure is a notice: the text is safe, and vectors can wait."""
    return _embedded(workspace, list(edit.written.values()), progress)


def _embedded(workspace: Workspace, revisions: list[Revision], progress: Progress | None = None) -> list[str]:
    try:
        if revisions and not workspace.models.keywords_only:
            embed(workspace, revisions, progress)
    except (ModelError, StoreError) as error:
        return [f"{_UNEMBEDDED} {error}"]
    return []


def redaction_notices(secrets: Sequence[str]) -> list[str]:
    return [f"Secrets were redacted before storing: {', '.join(secrets)}."] if secrets else []


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Corrected:
    before: Memory
    after: Memory
    notices: list[str]


def correct(
    workspace: Workspace,
    memory_id: object,
    given: Mapping[str, Any],
    *,
    operation: str = "update",
    reason: object = None,
    version: object = None,
) -> Corrected:
    """Set some fields. Nothing is written when they are set so already, which makes a retry harmless."""
    checked, secrets = fields.check(given, workspace.now())
    why = fields.reason(reason)
    secrets += redact(reason)[1] if isinstance(reason, str) else []
    expected = None if version is None else values.whole(version, "version", 1, 2**31)
    with editing(workspace, operation, within=[checked.get("space") or ""]) as edit:
        before = edit.get(memory_id)
        outdated = None
        if "content" in checked and checked.get("summary"):
            versions = [each.memory for each in history.revisions(edit.writer, edit.spaces, before.id)]
            outdated = checked.pop("summary") if _is_outdated(checked, versions) else None
        after = fields.revised(before, checked)
        after = replace(after, related=edit.resolved(after, before.related))
        is_retry = expected == before.version - 1 and after == before
        if expected not in (None, before.version) and not is_retry:
            raise Conflict(
                f"{before.id} is at version {before.version}, not {expected}: it changed since you read it. "
                "Read it again, and redo the edit on that version."
            )
        edit.revise(after, why)
    notices = redaction_notices(secrets) + embed_written(workspace, edit)
    after = as_written(edit, after) if before.id in edit.written else before
    notices += stale_notices(before, after)
    if outdated and outdated.split() != before.summary.split() and outdated != after.summary:
        notices.append(
            f"The summary given describes an earlier text of {before.id}, and was not kept. {_KEEP}"
        )
    if not checked.keys() & {"status", "expires"} and not is_live(after, edit.now):
        state = f"superseded by {after.superseded_by}" if after.superseded_by else "archived or expired"
        notices.append(f"{after.id} is {state}, so searches still leave it out.")
    notices += return_notices(before, after)
    return Corrected(before, after, notices + remarks(workspace, before, after))


def return_notices(before: Memory, after: Memory) -> list[str]:
    """For a memory that is back from the archive beside what had replaced it."""
    if not before.superseded_by or after.status == "archived":
        return []
    return [
        f"{after.id} had been replaced by {before.superseded_by}, and agents may now be given both. "
        f"If this one holds again, archive {before.superseded_by}."
    ]


def _is_outdated(checked: Mapping[str, Any], versions: Sequence[Memory]) -> bool:
    """Whether the summary was written for another text, as in a retry or an edit of an old reading."""
    described = {each.content for each in versions if each.summary.split() == checked["summary"].split()}
    return bool(described) and checked["content"] not in described


def stale_notices(before: Memory, after: Memory) -> list[str]:
    """What a change of text has outdated, for whoever made it."""
    if before.content == after.content:
        return []
    notices = []
    if summarise(after.content) == after.summary != before.summary != summarise(before.content):
        notices.append(
            f"The summary written for {before.id} described its old text, and is now the opening of the new. "
            + _KEEP
        )
    # These cannot be derived again, and may well be right still.
    dropped = set(keywords(before.content)).difference(keywords(after.content))
    kept = {
        name: getattr(after, name)
        for name in ("context_notes", "tags", "surface_tags")
        if getattr(after, name) == getattr(before, name)
    }
    kept["extra"] = [value for key, value in after.extra.items() if before.extra.get(key) == value]
    if stale := [name for name, value in kept.items() if dropped & {*keywords(" ".join(strings(value)))}]:
        notices.append(
            f"Words that left the text of {before.id} are still in its {', '.join(stale)}. Check that too."
        )
    return notices


def archive(workspace: Workspace, memory_id: object, reason: object) -> Corrected:
    values.filled(reason, "reason", limits.NOTE_CHARACTERS)
    return correct(workspace, memory_id, {"status": "archived"}, operation="archive", reason=reason)


def unarchive(workspace: Workspace, memory_id: object) -> Corrected:
    return correct(workspace, memory_id, {"status": "active"}, operation="unarchive")
