"""Writing this machine's part of the folder, and keeping it small and free of what was purged."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain

from mossbook.core.plain import iso
from mossbook.core.records import Position
from mossbook.exchange.native.export import Line, Lines
from mossbook.store.protocol import Reader
from mossbook.sync import files
from mossbook.sync.files import Incomplete, Unreadable
from mossbook.sync.folder import MANIFEST, Batch, Machine, Manifest, decoded, encoded, listed, random_name
from mossbook.sync.state import Keyring, Standing, save
from mossbook.workspace.workspace import Workspace

_MOST_BATCHES = 16
_HEARTBEAT = timedelta(hours=1)


class Outbox:
    """Files are written, then the store notes them, then the manifest lists them: a kill loses nothing."""

    def __init__(self, workspace: Workspace, own: Machine, standing: Standing, keyring: Keyring) -> None:
        self._workspace, self._own, self._standing = workspace, own, standing
        self._seal = keyring.salt, keyring.keys
        self.sent = 0  # changes

    def publish(self, key: str, place: str, left_out: set[str], *, is_news: bool, asked: bool) -> None:
        """`is_news` if the standing has changed already."""
        workspace, standing, now = self._workspace, self._standing, self._workspace.now()
        earlier = standing.manifest
        is_due = not earlier or abs(now - datetime.fromisoformat(earlier["at"])) >= _HEARTBEAT
        with workspace.store.reading() as reader:
            purges, positions = list(reader.replica().purges), reader.positions()
            everywhere, has_purged = list(positions), purges != standing.purges
            positions = {space: each for space, each in positions.items() if space not in left_out}
            unsent = list(reader.usage(everywhere, unsent=True))
            batches = self._batches(reader, positions, has_purged=has_purged, has_usage=bool(unsent))
            purged = (
                earlier["purged"]
                if earlier and not has_purged
                else [e.id for e in reader.tombstones(everywhere)]
            )
        is_scrubbed = bool(earlier and earlier["is_scrubbed"] and not has_purged)
        if not is_scrubbed and (has_purged or asked or is_due):
            is_scrubbed = workspace.store.scrub()
        content = {"batches": batches, "purged": purged, "is_scrubbed": is_scrubbed}
        if is_due or any(value != dict(earlier or {})[name] for name, value in content.items()):
            standing.manifest = Manifest(
                name=platform.node(),
                place=place,
                serial=earlier["serial"] + 1 if earlier else 1,
                token=random_name(),
                at=iso(now),
                batches=batches,
                purged=purged,
                is_scrubbed=is_scrubbed,
            )
        reached = {space: list(each) for space, each in positions.items()}
        checked = {name: self._time_of(name) for name in listed(batches)}
        has_moved = (earlier, reached, checked) != (standing.manifest, standing.positions, standing.checked)
        if is_news or has_moved or has_purged or unsent:
            standing.purges, standing.positions, standing.checked = purges, reached, checked
            with workspace.store.writing() as writer:
                writer.note_sent(unsent)
                save(writer, key, standing, now)
        if standing.manifest != self._own.manifest:
            self._own.write(MANIFEST, encoded(standing.manifest), *self._seal)
        self._own.sweep(batches)

    def _batches(
        self, reader: Reader, positions: dict[str, Position], *, has_purged: bool, has_usage: bool
    ) -> list[Batch]:
        """Those that were there, made afresh or into fewer if need be, and one for what is new."""
        standing, shared = self._standing, list(positions)
        batches = list(standing.manifest["batches"]) if standing.manifest else []
        if not batches or standing.positions is None:
            return self._batch(reader, shared, self._counted(_everything(reader, shared)))
        start = 0 if has_purged or not self._is_sound(batches) else _first_to_join(batches)
        if start is not None:
            try:
                joined = self._batch(reader, shared, self._lines_of(batches[start:])) if start else []
            except (Incomplete, Unreadable):
                start = 0
            if start == 0:
                joined = self._batch(reader, shared, _everything(reader, shared))
            # A machine that has read up to the last of them has no need of this one.
            batches[start:] = [Batch(id=batches[-1]["id"], files=listed(joined))]
        after = {space: Position(*standing.positions.get(space, ())) for space in shared}
        moved = {space: each for space, each in after.items() if any(map(int.__lt__, each, positions[space]))}
        lines = Lines(reader, shared)
        tombstones = lines.tombstones([each.id for each in reader.spaces()]) if has_purged else ()
        usage = reader.usage(shared, unsent=True, traces=False) if has_usage else ()
        return batches + self._batch(reader, shared, self._counted(lines.since(moved, tombstones, usage)))

    def _batch(self, reader: Reader, shared: Sequence[str], lines: Iterator[Line]) -> list[Batch]:
        if (first := next(lines, None)) is None:
            return []
        opening = list(Lines(reader, shared).opening())
        return [
            Batch(id=random_name(), files=self._own.write_batch(opening, chain([first], lines), *self._seal))
        ]

    def _counted(self, lines: Iterator[Line]) -> Iterator[Line]:
        for line in lines:
            self.sent += line["kind"] == "change"
            yield line

    def _lines_of(self, batches: list[Batch]) -> Iterator[Line]:
        for name in listed(batches):
            lines = decoded(self._own.lines(name, self._seal[1]))
            yield from (each for each in lines if each["kind"] not in ("mossbook", "space"))

    def _is_sound(self, batches: list[Batch]) -> bool:
        """A file is read again only if something has touched it."""
        for name in listed(batches):
            is_untouched = 0 != self._time_of(name) == self._standing.checked.get(name)
            if not is_untouched and f".{name}.icloud" not in self._own.names:
                try:
                    files.read(self._own.path / name).opened(self._seal[1])
                except (Incomplete, Unreadable):
                    return False
        return True

    def _time_of(self, name: str) -> int:
        with suppress(OSError):
            status = (self._own.path / name).stat()
            return max(status.st_mtime_ns, status.st_ctime_ns) + status.st_size
        return 0


def _everything(reader: Reader, shared: Sequence[str]) -> Iterator[Line]:
    lines = Lines(reader, shared)
    tombstones = lines.tombstones([each.id for each in reader.spaces()])
    return lines.since(dict.fromkeys(shared, Position()), tombstones, reader.usage(shared, traces=False))


def _first_to_join(batches: list[Batch]) -> int | None:
    """The first that is no larger than all those after it, so that a line is rewritten only a few times."""
    if len(batches) < _MOST_BATCHES:
        return None
    sizes = [sum(each["files"].values()) for each in batches]
    return next(
        (index for index, size in enumerate(sizes) if size <= sum(sizes[index + 1 :])), len(sizes) - 2
    )
