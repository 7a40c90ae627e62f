"""One sync: take what the other machines have written, then write what this one has gained."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from mossbook.core.clock import Progress
from mossbook.core.errors import Forbidden, InvalidInput, ModelError, StoreError, shown, suggestion
from mossbook.core.files import private_folder
from mossbook.core.ids import digest
from mossbook.core.memory import REVISED_FIELDS, TYPES
from mossbook.core.plain import Plain, iso
from mossbook.core.space import Space
from mossbook.core.surroundings import variables
from mossbook.exchange.native.export import FORMAT
from mossbook.exchange.native.lines import KINDS
from mossbook.exchange.native.merge import Merge, TooEarly
from mossbook.exchange.tally import Tally
from mossbook.recall.embeddings import embed_backlog
from mossbook.sync import state
from mossbook.sync.files import PLAIN, Incomplete
from mossbook.sync.folder import MANIFEST, Batch, Machine, Manifest, decoded, listed, machine_at, survey
from mossbook.sync.outbox import Outbox
from mossbook.sync.state import CHOICES, Choices, Keyring, NeedsPassphrase, Standing
from mossbook.text.display import counted, one_line
from mossbook.workspace.carriers import carried_store
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

PASSPHRASE = "MOSSBOOK_SYNC_PASSPHRASE"

_NAMED = 10
_UNDERSTOOD = digest(str((FORMAT, REVISED_FIELDS, TYPES)))  # an upgrade that knows more reads all again


class Busy(StoreError):
    """Whoever holds the lock is doing the same work."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SyncReport(Plain):
    folder: str
    encrypted: bool
    added: int  # memories
    updated: int  # edits to them
    purged: int
    clashes: int  # memories that were edited in two places, and are now in the inbox
    sent: int  # changes
    waiting: list[str]  # files that have yet to arrive whole
    problems: list[str]  # files that were refused, and why
    notices: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class MachineStatus(Plain):
    id: str
    name: str
    is_this: bool
    last_heard: datetime | None
    unconfirmed_purges: list[str]  # ids whose text may still be in its store or its files
    problem: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class SyncStatus(Plain):
    folder: str
    encrypted: bool
    excluded: list[str]
    machines: list[MachineStatus] = field(default_factory=list)


def choices(workspace: Workspace) -> Choices:
    if workspace.grant:
        raise Forbidden("A store is synced where it can itself be reached, not with a token.")
    with workspace.store.reading() as reader:
        return state.load(reader, Choices, CHOICES)


def excluded(workspace: Workspace, chosen: Choices) -> list[str]:
    named = (each.strip() for each in workspace.settings.sync_exclude.split(","))
    return sorted({*chosen.exclude, *filter(None, named)})


def folder_of(workspace: Workspace, given: str | None) -> Path:
    """The one that is given, or set, or that this store last used."""
    named = given or workspace.settings.sync_folder or choices(workspace).folder
    if not named:
        raise InvalidInput(
            "No folder is set for sync. Name one that your machines share: `mossbook sync FOLDER`."
        )
    try:
        if "://" in named:
            raise ValueError
        return Path(named).expanduser().resolve()
    except (OSError, RuntimeError, ValueError):
        raise InvalidInput(f"{shown(named)} is not a folder's path. Name a folder on this machine.") from None


def sync(
    workspace: Workspace,
    folder: Path,
    *,
    passphrase: str | None = None,
    exclude: list[str] | None = None,
    progress: Progress | None = None,
    asked: bool = True,
) -> SyncReport:
    """`asked` is false when a server began it by itself."""
    choices(workspace)
    with _reaching(folder), _alone(workspace, waits=asked):
        run = _Run(workspace, folder, passphrase, exclude)
        run.join()
        run.take(progress)
        report = run.give(asked=asked)
    if asked and (report.added or report.updated) and not workspace.models.keywords_only:
        try:
            embed_backlog(workspace, progress)
        except ModelError as error:
            report.notices.append(f"Synced, and found by keywords until it can be embedded. {error}")
    return report


def stop(workspace: Workspace) -> None:
    chosen = choices(workspace)
    chosen.move_to("")
    with workspace.store.writing() as writer:
        state.save(writer, CHOICES, chosen, workspace.now())


def status(workspace: Workspace, folder: Path) -> SyncStatus:
    """It reads only the manifests, and waits for no sync."""
    choices(workspace)
    with _reaching(folder):
        run = _Run(workspace, folder, None, None, may_make=False)
    with workspace.store.reading() as reader:
        purged = [each.id for each in reader.tombstones([space.id for space in reader.spaces()])]
    found = []
    for machine in run.machines.values():
        manifest = machine.manifest
        confirmed = set(manifest["purged"]) if manifest and manifest["is_scrubbed"] else set()
        heard = run.heard(machine)
        found.append(
            MachineStatus(
                id=machine.path.name,
                name=one_line(manifest["name"], 80) if manifest else "",
                is_this=machine.id == run.standing.replica and run.chosen.place == run.place,
                last_heard=datetime.fromisoformat(heard[1]) if heard else None,
                unconfirmed_purges=[each for each in purged if each not in confirmed],
                problem=f"{machine.path / MANIFEST}: {machine.trouble}" if machine.trouble else None,
            )
        )
    return SyncStatus(
        folder=str(folder),
        encrypted=bool(run.keyring.keys),
        excluded=excluded(workspace, run.chosen),
        machines=sorted(found, key=lambda each: not each.is_this),
    )


@contextmanager
def _alone(workspace: Workspace, *, waits: bool) -> Iterator[None]:
    from filelock import FileLock, Timeout

    path = state.own_file(workspace, "lock")
    if not path.parent.is_dir():
        private_folder(path.parent)
    try:
        with FileLock(path, timeout=workspace.settings.lock_timeout * waits):
            yield
    except Timeout:
        raise Busy("Another program is syncing this store. Try again when it has finished.") from None


@contextmanager
def _reaching(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot sync with {folder}: {error.strerror or error} ({error.filename or folder}). "
            "Nothing is lost. Check that it can be written to and has room, and sync again."
        ) from error


class _Run:
    def __init__(
        self,
        workspace: Workspace,
        folder: Path,
        passphrase: str | None,
        exclude: list[str] | None,
        *,
        may_make: bool = True,
    ) -> None:
        self._workspace, self._folder, self._key = workspace, folder, digest(str(folder))
        self._tally, self._waiting = Tally(), list[str]()
        with workspace.store.reading() as reader:
            self.chosen = state.load(reader, Choices, CHOICES)
            self.standing = state.load(reader, Standing, self._key)
            self._replica = reader.replica().id
        self._saved = deepcopy(self.chosen)
        self._is_news = False
        self.place = state.place(workspace)
        self._choose(exclude)
        self._require_folder(may_make=may_make and not self.standing.replica)
        self.machines, self._strays = survey(folder)
        self.keyring = self._keyring(passphrase or variables().get(PASSPHRASE))
        for machine in self.machines.values():
            machine.unlock(self.keyring.keys)

    def _choose(self, exclude: list[str] | None) -> None:
        self.chosen.move_to(str(self._folder))
        spaces = self._spaces() if exclude else None
        for name in set(exclude or ()).difference(self.chosen.exclude):
            if spaces and not spaces.named(name):
                if hint := suggestion(name, [each.name for each in spaces.roots()]):
                    raise InvalidInput(
                        f"There is no space {shown(name)} to leave out, so nothing was synced.{hint}"
                    )
                self._tally.notice(f"There is no space {shown(name)} here. If one comes, it is left out.")
        self.chosen.exclude = self.chosen.exclude if exclude is None else sorted(exclude)
        self._excluded = excluded(self._workspace, self.chosen)

    def _spaces(self) -> Spaces:
        with self._workspace.store.reading() as reader:
            return Spaces(reader.spaces(), None, self._workspace.home)

    def _is_excluded(self, space: Space) -> bool:
        names = {space.id, space.name.casefold(), *(each.removeprefix("name:") for each in space.aliases)}
        return any(each.casefold() in names for each in self._excluded)

    def _left_out(self) -> set[str]:
        """A space is left out with whatever it has been merged with."""
        if not self._excluded:
            return set()
        spaces = self._spaces()
        roots = [spaces.root_of(each.id) for each in spaces.all if self._is_excluded(each)]
        return {each for root in roots for each in spaces.members(root)}

    def _require_folder(self, *, may_make: bool) -> None:
        folder = self._folder
        if folder.is_dir():
            return
        if folder.exists():
            raise InvalidInput(f"{folder} is a file. Name a folder that your machines share.")
        if not (may_make and folder.parent.is_dir()):
            raise InvalidInput(f"There is no folder {folder}. Connect its drive, or make it, and sync again.")
        private_folder(folder)

    def _keyring(self, passphrase: str | None) -> Keyring:
        keyring = Keyring(self._workspace, self._folder)
        manifests = [each.sealed for each in self.machines.values() if each.sealed]
        if passphrase:
            keyring.admit(passphrase, manifests)
        is_locked = not self.standing.replica and any(each.salt != PLAIN for each in manifests)
        if not keyring.keys and (is_locked or self.standing.is_encrypted):
            raise NeedsPassphrase(
                f"{self._folder} is encrypted, so nothing was synced. "
                f"Give its passphrase with `mossbook sync --encrypt`, or in {PASSPHRASE}."
            )
        return keyring

    def join(self) -> None:
        """A store that was copied, moved, restored or repaired goes on as a new machine."""
        standing, chosen, was_here = self.standing, self.chosen, self.chosen.place == self.place
        own = self.machines.get(self._replica)
        ours = standing.manifest if standing.replica == self._replica else None
        is_behind = _is_behind(ours, own.manifest if own else None)
        is_new = not was_here or is_behind or standing.replica != self._replica
        if not is_new and chosen == self._saved:
            return
        with self._workspace.store.writing() as writer:
            if not chosen.place:  # any copy of it has counted the same uses so far
                writer.note_sent(list(writer.usage([each.id for each in writer.spaces()])))
            if not was_here or is_behind:
                writer.become_new_replica()
            if is_new:
                former = {
                    e.id for e in self.machines.values() if e.manifest and e.manifest["place"] == self.place
                }
                former.update([standing.replica, *standing.replaces] if was_here else ())
                self.standing = Standing(replica=writer.replica().id, is_encrypted=bool(self.keyring.keys))
                self.standing.replaces = sorted(former.intersection(self.machines))
                state.save(writer, self._key, self.standing, self._workspace.now())
            chosen.place = self.place
            state.save(writer, CHOICES, chosen, self._workspace.now())
        if is_new and not standing.replica and not self.keyring.keys:
            self._tally.notice(
                "The folder is not encrypted, so whoever carries it can read your memory. "
                "`mossbook sync --encrypt` on each machine is recommended."
            )

    def take(self, progress: Progress | None) -> None:
        standing, left_out = self.standing, self._left_out()
        before = deepcopy((standing.read, standing.heard))
        terms = [_UNDERSTOOD, self._excluded, sorted(left_out), self.keyring.salt]
        if terms != standing.terms:
            standing.terms, standing.read, standing.positions, self._is_news = terms, {}, None, True
            standing.is_encrypted = bool(self.keyring.keys)
        self._merge = merge = Merge(
            self._workspace,
            self._tally,
            purges=True,
            may_copy=standing.manifest is None,
            is_left_out=lambda space: space.id in left_out or self._is_excluded(space),
        )
        others = [each for each in self.machines.values() if each.id != standing.replica]
        standing.heard = {each.id: heard for each in others if (heard := self.heard(each))}
        standing.read = {each.id: self._take_from(each, merge, progress) for each in others}
        self._is_news |= before != (standing.read, standing.heard)

    def heard(self, machine: Machine) -> list[str] | None:
        """Its latest manifest's token, and when that was first seen here. Its own clock may be wrong."""
        known, manifest, now = self.standing.heard.get(machine.id), machine.manifest, self._workspace.now()
        if not manifest or (known and known[0] == manifest["token"]):
            return known
        return [manifest["token"], iso(now if known else min(now, datetime.fromisoformat(manifest["at"])))]

    def _take_from(self, machine: Machine, merge: Merge, progress: Progress | None) -> list[str]:
        """What has now been read of it: its batches up to the first gap, and its files beyond."""
        known, manifest = self.standing.read.get(machine.id, []), machine.manifest
        if not manifest:
            self._note(machine.path / MANIFEST, machine.trouble)
            return known
        self._strays += (f"{machine.path.name}/{name}" for name in machine.strays(manifest["batches"]))
        # What it wrote before it heard of a purge may quote that, and is read again when it has.
        is_settled = all(each["id"] in known for each in manifest["batches"])
        mark = "" if is_settled or self._knows_purges(manifest) else "?"
        read, unread = list[str](), list[Batch]()
        for batch in manifest["batches"]:
            if noted := next((each for each in (batch["id"], mark + batch["id"]) if each in known), None):
                read.append(noted)
            else:
                unread.append(batch)
        names = list(listed(unread))
        has_gap = is_filled = False
        for batch in unread:
            taken = []
            for name in batch["files"]:
                # What came after a gap may speak of what was in it, and so is read again once it is filled.
                if mark + name in known and not is_filled:
                    taken.append(mark + name)
                elif self._take_file(machine, name, merge, is_early=has_gap, has_lessons=not mark):
                    taken.append(mark + name)
                    is_filled = True
                else:
                    has_gap = True
                if progress:
                    progress(names.index(name) + 1, len(names))
            read += taken if has_gap else [mark + batch["id"]]
        return read

    def _take_file(
        self, machine: Machine, name: str, merge: Merge, *, is_early: bool, has_lessons: bool
    ) -> bool:
        """A line of any other kind is a later version's, whose own files keep it."""
        path, kinds = (
            machine.path / name,
            {"mossbook", *(each for each in KINDS if has_lessons or each != "lesson")},
        )
        try:
            lines = enumerate(decoded(machine.lines(name, self.keyring.keys)), 1)
            wanted = (each for each in lines if str(each[1].get("kind")) in kinds)
            merge.take(wanted, str(path), source=machine.id, is_early=is_early)
        except TooEarly:
            return False
        except InvalidInput as error:
            self._note(path, error)
            return False
        return True

    def _knows_purges(self, manifest: Manifest) -> bool:
        with self._workspace.store.reading() as reader:
            if not reader.last_purge():
                return True
            purged = {each.id for each in reader.tombstones([space.id for space in reader.spaces()])}
        return purged.issubset(manifest["purged"])

    def _note(self, path: Path, trouble: InvalidInput | None) -> None:
        if isinstance(trouble, Incomplete):
            self._waiting.append(f"{path}: {trouble}")
        else:
            self._tally.problem(str(path), trouble)

    def give(self, *, asked: bool) -> SyncReport:
        standing, tally, merge = self.standing, self._tally, self._merge
        own = self.machines.get(standing.replica) or machine_at(self._folder, standing.replica)
        outbox = Outbox(self._workspace, own, standing, self.keyring)
        outbox.publish(self._key, self.place, self._left_out(), is_news=self._is_news, asked=asked)
        self._retire()
        assert standing.manifest is not None
        self._strays += (
            f"{own.path.name}/{name}"
            for name in own.strays(standing.manifest["batches"])
            if (own.path / name).exists()
        )
        if self._strays:
            more = f" and {len(self._strays) - _NAMED:,} more" * (len(self._strays) > _NAMED)
            tally.notice(
                f"Passed over {counted(len(self._strays), 'file')} in {self._folder} that no machine lists: "
                f"{', '.join(self._strays[:_NAMED])}{more}."
            )
        if not standing.manifest["is_scrubbed"]:
            tally.notice("Purged text is still in the store's files. Close other programs, and sync again.")
        if warning := carried_store(self._workspace.settings.store, str(self._folder)):
            tally.notice(warning)
        return SyncReport(
            folder=str(self._folder),
            encrypted=standing.is_encrypted,
            added=tally.added,
            updated=tally.updated,
            purged=merge.purged,
            clashes=merge.clashes,
            sent=outbox.sent,
            waiting=self._waiting,
            problems=tally.problems,
            notices=list(dict.fromkeys(tally.notices)),
        )

    def _retire(self) -> None:
        """Delete what this store wrote before it was restored, once all of that is in its new files."""
        for machine in filter(None, map(self.machines.get, self.standing.replaces)):
            read = self.standing.read.get(machine.id, [])
            if machine.manifest:
                is_spent = all(
                    {each["id"], f"?{each['id']}"} & {*read} for each in machine.manifest["batches"]
                )
            else:  # it was killed before it had listed anything, or while it was being deleted
                is_spent = MANIFEST not in machine.names
            if is_spent:
                with suppress(OSError):
                    machine.sweep(None)


def _is_behind(ours: Manifest | None, theirs: Manifest | None) -> bool:
    """Whether the folder has a manifest in our name that this store never wrote."""
    if not ours or not theirs:
        return bool(theirs)
    return theirs["serial"] >= ours["serial"] and theirs["token"] != ours["token"]
