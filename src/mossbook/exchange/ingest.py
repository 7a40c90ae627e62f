"""Where every importer's items go: checked outside the write lock, and stored in short transactions."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from mossbook.core import limits
from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput
from mossbook.core.history import Revision
from mossbook.core.memory import Link
from mossbook.core.plain import iso
from mossbook.exchange.formats.importer import Item, Relation, storable
from mossbook.exchange.tally import KNOWN, PRIVATE, Tally
from mossbook.journal import fields
from mossbook.journal.edit import Edit, editing, uncollected
from mossbook.journal.write import (
    MemoryBatch,
    NewMemory,
    bare_draft,
    indexed,
    purged_among,
    redaction_notices,
)
from mossbook.store.protocol import Reader
from mossbook.text.secrets import data_without_private, may_hold_private, redact, without_private
from mossbook.workspace.project import Project, find_project
from mossbook.workspace.workspace import Workspace

_BATCH_ITEMS = 500
_MOST_BATCH_ITEMS = 2_000  # a long import's batches grow, since each commit rewrites much of every index
_BATCH_CHARACTERS = 500_000
_EDITED_AT = "source_updated_at"  # in `extra`
_UPDATE_REASON = "changed in the imported source"
_UNLINKED = "relations to something that was not imported"


class Intake:
    def __init__(self, workspace: Workspace, tally: Tally, group: str, progress: Progress | None) -> None:
        self._workspace = self._home = replace(workspace, origin="imported")
        self._tally, self._group, self._progress = tally, group, progress
        self._batch: list[Item] = []
        self._characters = self._seen = 0
        self._batch_items = _BATCH_ITEMS
        self._keys: dict[str, str] = {}  # an item's name -> its key
        self._relations: list[Relation] = []
        self._counted: set[int] = set()  # hashes of the keys that a dry run would have stored
        self._secrets: set[str] = set()
        self._project_of = lru_cache(maxsize=1024)(_project_of)

    def add(self, found: Item | Relation) -> None:
        if isinstance(found, Relation):
            kind, reason = without_private(found.kind), without_private(found.reason)
            self._relations.append(replace(found, kind=kind, reason=reason))
            return
        if may_hold_private(found.fields) and (public := data_without_private(found.fields)) != found.fields:
            self._tally.notice(PRIVATE)
            found = replace(found, fields={"content": "", **public})
        if found.folder or self._workspace is not self._home:
            self._move_to(found.folder)
        for name in found.names:
            self._keys.setdefault(name, found.key)
        self._batch.append(found)
        content = found.fields["content"]
        self._characters += len(content) if isinstance(content, str) else 0
        if len(self._batch) >= self._batch_items or self._characters >= _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        batch, self._batch, self._characters = self._batch, [], 0
        if not batch:
            return
        with uncollected():
            self._take(batch)
        self._seen += len(batch)
        self._batch_items = min(max(_BATCH_ITEMS, self._seen // 4), _MOST_BATCH_ITEMS)
        if self._progress:
            self._progress(self._seen, None)

    def _take(self, batch: list[Item]) -> None:
        with self._workspace.reading() as (reader, spaces):
            wanted, name = self._wanted(reader, spaces.own, batch), spaces.current_name
        now = self._workspace.now().astimezone(UTC)
        drafts = [(item, new) for item in wanted if (new := self._draft(item, now))]
        if self._tally.dry_run:
            self._count([item for item, _ in drafts])
        elif drafts:
            self._store(drafts)
        if drafts and self._workspace.home != self._home.home:
            self._tally.notice(f"Conversations held in the repository {name} belong to its space.")

    def finish(self) -> None:
        self.flush()
        self._workspace = self._home
        relations = list(dict.fromkeys(self._relations))
        for start in range(0, len(relations), _BATCH_ITEMS):
            (self._count_links if self._tally.dry_run else self._link)(
                relations[start : start + _BATCH_ITEMS]
            )
        self._tally.notices += redaction_notices(sorted(self._secrets))

    def _move_to(self, folder: str | None) -> None:
        """A conversation goes where its hooks would have put it, unless a space was chosen."""
        is_chosen = self._home.settings.space or self._home.grant  # a user's book has only one
        project = self._project_of(folder) if folder and not is_chosen else None
        own = self._home.home
        is_elsewhere = project and not (isinstance(own, Project) and project.aliases[0] in own.aliases)
        home = project if project and is_elsewhere else own
        if home != self._workspace.home:
            self.flush()
            self._workspace = replace(self._home, home=home)

    def _wanted(self, reader: Reader, spaces: Sequence[str], batch: list[Item]) -> list[Item]:
        """Asked before the costly drafting, which is what makes resuming quick."""
        keys = [item.key for item in batch]
        stored, purged = reader.with_source_keys(spaces, keys), purged_among(reader, spaces, keys)
        wanted = []
        for item in batch:
            if _is_newer(item, stored[item.key]) if item.key in stored else item.key not in purged:
                wanted.append(item)
            else:
                self._tally.skip(KNOWN if item.key in stored else "purged")
        return wanted

    def _draft(self, item: Item, now: datetime) -> NewMemory | None:
        given = dict(item.fields)
        if given.get("extra") == {}:
            del given["extra"]
        if isinstance(given["content"], str):
            given["content"] = storable(given["content"])
            if not given["content"].strip():
                self._tally.skip("records without text")
                return None
        if item.edited_at:
            given["extra"] = {**given.get("extra", {}), _EDITED_AT: iso(item.edited_at)}
        try:
            new = bare_draft(given, "imported", now, source_key=item.key)
        except InvalidInput as error:
            self._tally.problem(item.place, error)
            return None
        self._secrets.update(new.secrets)
        return new

    def _count(self, items: list[Item]) -> None:
        with self._workspace.reading() as (reader, spaces):
            for item in items:
                if hash(item.key) in self._counted:
                    self._tally.skip(KNOWN)
                elif item.edited_at and reader.with_source_key(spaces.own, item.key):
                    self._tally.updated += 1
                else:
                    self._tally.added += 1
                self._counted.add(hash(item.key))

    def _store(self, drafts: list[tuple[Item, NewMemory]]) -> None:
        ids: dict[str, str] = {}
        expected = indexed([new for _, new in drafts])
        with editing(
            self._workspace, "import", group=self._group, within=[new.memory.space for new in expected]
        ) as edit:
            remembering = MemoryBatch(edit, expected)
            for item, new in drafts:
                if item.part_of and (whole := ids.get(item.part_of) or _id_of(edit, item.part_of)):
                    new = replace(new, memory=replace(new.memory, related=[Link(whole, "", "part_of")]))
                memory, created = remembering.add(new) or (None, False)
                if memory and created:
                    self._tally.added += 1
                    ids[item.key] = memory.id
                elif memory and item.edited_at and item.key not in ids:
                    changes = {name: getattr(new.memory, name) for name in ("content", "tags", "extra")}
                    edit.revise(fields.revised(memory, changes), _UPDATE_REASON)
                    self._tally.updated += 1
                else:
                    self._tally.skip(KNOWN if memory else "purged")
        self._note(edit)

    def _link(self, relations: list[Relation]) -> None:
        with editing(self._workspace, "import", group=self._group, within=()) as edit:
            for relation in relations:
                source, target = self._ends(edit.writer, edit.spaces.own, relation)
                if not source or not target or source.memory.id == target.memory.id:
                    self._tally.skip(_UNLINKED)
                    continue
                memory, link = edit.latest(edit.adopt(source)), _link_to(target, relation)
                if _is_linked(memory.related, link):
                    self._tally.skip(KNOWN)
                elif len(memory.related) >= limits.LINKS:
                    self._tally.skip(f"relations past the limit of {limits.LINKS:,} for one memory")
                else:
                    edit.revise(replace(memory, related=[*memory.related, link]))
                    self._tally.linked += 1
        self._note(edit)

    def _count_links(self, relations: list[Relation]) -> None:
        with self._workspace.reading() as (reader, spaces):
            for relation in relations:
                source, target = self._ends(reader, spaces.own, relation)
                keys = (self._keys.get(relation.source), self._keys.get(relation.target))
                is_coming = [hash(each) in self._counted for each in keys]
                if not (source or is_coming[0]) or not (target or is_coming[1]) or keys[0] == keys[1]:
                    self._tally.skip(_UNLINKED)
                elif source and target and _is_linked(source.memory.related, _link_to(target, relation)):
                    self._tally.skip(KNOWN)
                else:
                    self._tally.linked += 1

    def _ends(self, reader: Reader, spaces: Sequence[str], relation: Relation) -> list[Revision | None]:
        keys = (self._keys.get(name) for name in (relation.source, relation.target))
        return [reader.with_source_key(spaces, key) if key else None for key in keys]

    def _note(self, edit: Edit) -> None:
        if edit.change:
            self._tally.group = self._group


def _project_of(folder: str) -> Project | None:
    try:
        is_local = not folder.startswith(("//", "\\\\")) and Path(folder).is_absolute()
        return find_project(Path(folder)) if is_local else None
    except (OSError, ValueError, RuntimeError):
        return None


def _is_newer(item: Item, stored: Revision) -> bool:
    """Whether the source has changed a memory that nobody here has."""
    memory = stored.memory
    if not item.edited_at or (memory.version > 1 and stored.reason != _UPDATE_REASON):
        return False
    is_later = iso(item.edited_at).removesuffix("Z") > str(memory.extra.get(_EDITED_AT, "")).removesuffix("Z")
    return is_later and redact(item.fields["content"])[0] != memory.content


def _id_of(edit: Edit, key: str) -> str | None:
    found = edit.writer.with_source_key(edit.spaces.own, key)
    return found.memory.id if found else None


def _link_to(target: Revision, relation: Relation) -> Link:
    reason, kind = (redact(storable(each))[0] for each in (relation.reason, relation.kind))
    return Link(target.memory.id, reason[: limits.NOTE_CHARACTERS], kind)


def _is_linked(links: list[Link], link: Link) -> bool:
    return any((each.id, each.relation) == (link.id, link.relation) for each in links)
