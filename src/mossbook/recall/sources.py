"""The stores that one search covers: the workspace's own, and its annex of bank sections."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any

import numpy as np

from mossbook.core.errors import MossbookError, StoreError
from mossbook.core.history import Revision
from mossbook.core.selection import Selection
from mossbook.store.search import Candidates, Probe, Statistics
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Source:
    workspace: Workspace
    selection: Selection


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Pool:
    """The candidates of several sources, as one table for one scorer."""

    candidates: Candidates
    sources: list[Source]  # for each row

    def load(self, rows: Sequence[int]) -> dict[int, Revision]:
        """By row. One that was erased a moment ago is missing."""
        loaded = {}
        for store in {id(self.sources[row]): self.sources[row].workspace.store for row in rows}.values():
            keys = {
                int(self.candidates.keys[row]): row
                for row in rows
                if self.sources[row].workspace.store is store
            }
            with store.reading() as reader:
                loaded.update({keys[key]: revision for key, revision in reader.revisions(list(keys)).items()})
        return loaded


def sources_for(
    workspace: Workspace, selection: Selection, spaces: Spaces, notices: list[str]
) -> list[Source]:
    sources = [Source(workspace, selection)] if selection.spaces else []
    is_here = selection.spaces == spaces.in_scope or not set(spaces.own).isdisjoint(selection.spaces)
    admits_sections = "section" in (selection.types or ("section",)) and "bank" in (
        selection.origins or ("bank",)
    )
    if is_here and admits_sections and not selection.as_of:  # files have no recorded past
        annex = workspace.annex()
        notices += annex.notices
        if annex.workspace:
            own = annex.workspace.spaces().own
            sources += [Source(annex.workspace, replace(selection, spaces=own))] if own else []
    return sources


def is_about_annex(error: StoreError, workspace: Workspace, sources: Sequence[Source]) -> bool:
    return any(
        each.workspace is not workspace and each.workspace.store.location in str(error) for each in sources
    )


@contextmanager
def warming(source: Source) -> Iterator[None]:
    """Meanwhile, on another core, the store works out which memories pass the filters."""

    def warm() -> None:
        nothing = Probe(
            selection=source.selection,
            terms=(),
            weights=np.empty(0, np.float32),
            frequencies=np.empty(0, np.int64),
            depth=1,
        )
        with suppress(MossbookError):  # the search itself will meet the same error
            source.workspace.store.candidates(nothing)

    thread = threading.Thread(target=warm, daemon=True)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def statistics_of(sources: Sequence[Source], terms: Sequence[str]) -> list[Statistics]:
    found = []
    for source in sources:
        with source.workspace.store.reading() as reader:
            found.append(reader.statistics(source.selection.spaces, terms))
    return found


def summed(parts: Sequence[Statistics]) -> Statistics:
    frequencies = np.asarray(np.sum([each.frequencies for each in parts], axis=0), np.int64)
    return Statistics(
        sum(each.memories for each in parts), sum(each.total_length for each in parts), frequencies
    )


def pooled(sources: Sequence[Source], statistics: Sequence[Statistics], probe: Probe) -> Pool:
    parts = [
        each.workspace.store.candidates(
            replace(probe, selection=each.selection, frequencies=counted.frequencies)
        )
        for each, counted in zip(sources, statistics, strict=True)
    ]
    owners = [source for source, part in zip(sources, parts, strict=True) for _ in part.ids]
    if len(parts) == 1:
        return Pool(parts[0], owners)
    columns: dict[str, Any] = {"background": _background(parts, [each.memories for each in statistics])}
    for name in (each.name for each in fields(Candidates) if each.name != "background"):
        pieces = [getattr(part, name) for part in parts]
        columns[name] = list(chain(*pieces)) if isinstance(pieces[0], list) else np.concatenate(pieces)
    return Pool(Candidates(**columns), owners)


def _background(parts: Sequence[Candidates], sizes: Sequence[int]) -> tuple[float, float]:
    """The mean and spread of the whole, from those of its parts."""
    means, spreads = np.array([part.background for part in parts]).T
    weights = np.array(
        [max(size, 1) * (part.background != (0, 0)) for part, size in zip(parts, sizes, strict=True)]
    )
    if not weights.any():
        return 0.0, 0.0
    mean = float(np.average(means, weights=weights))
    return mean, float(np.sqrt(np.average(spreads**2 + (means - mean) ** 2, weights=weights)))
