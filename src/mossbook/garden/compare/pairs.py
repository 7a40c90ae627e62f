"""Sorting the pairs of close memories into duplicates, contradictions and the merely related."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mossbook.core.errors import ModelError, MossbookError
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.history import Revision
from mossbook.core.ids import digest
from mossbook.core.memory import Memory
from mossbook.garden.compare import rules
from mossbook.garden.plans.model import Coverage
from mossbook.garden.survey import Survey
from mossbook.inference.loader import NotDownloaded, is_half_downloaded
from mossbook.inference.model_files import hub_is_offline
from mossbook.inference.protocols import Judge
from mossbook.store.index import Floats
from mossbook.text.display import counted
from mossbook.workspace.models import CheckedEmbedder
from mossbook.workspace.workspace import Workspace

Rows = NDArray[np.intp]

EXACT_UP_TO = 20_000  # beyond it, only memories that share a cell are compared

_NEAREST = 5
_BLOCK = 512
_PAGE = 5_000
_CELL_SIZE = 300
_CELLS_JOINED = 4
_REFINEMENTS = 3

Model = TypeVar("Model")
Pair = tuple[Memory, Memory]

_KEPT = 100_000
_SAME = 0.7
_CONTRARY = 0.45  # low, since the guards have already set aside what merely differs

JUDGED_IN_A_RUN = 250  # pairs
CANDIDATE = 0.5  # the least closeness of a pair that is looked at
DUPLICATE = 0.7  # and of one that may be merged

_BATCH = 10


@dataclass(frozen=True, slots=True)
class ClosePair:
    one: Revision
    other: Revision
    closeness: float  # the cosine, scaled so that unrelated texts score 0 on any model


def _close_pairs(
    workspace: Workspace, revisions: Sequence[Revision], least: float
) -> tuple[list[ClosePair], int]:
    """The closest first, and how many memories have no vector yet. Raises `ModelError` without a model."""
    embedder = workspace.models.embedder()
    vectors: dict[int, Floats] = {}
    with workspace.store.reading() as reader:
        for start in range(0, len(revisions), _PAGE):
            page = reader.vectors(embedder.name, [each.key for each in revisions[start : start + _PAGE]])
            vectors |= {key: passages[0] for key, passages in page.items()}
    embedded = [each for each in revisions if each.key in vectors]
    if len(embedded) < 2:
        return [], len(revisions) - len(embedded)
    found = close_rows(embedder, np.stack([vectors[each.key] for each in embedded]), least)
    pairs = [ClosePair(embedded[one], embedded[other], each) for (one, other), each in found.items()]
    return pairs, len(revisions) - len(embedded)


def close_rows(embedder: CheckedEmbedder, vectors: Floats, least: float) -> dict[tuple[int, int], float]:
    """Pairs of rows with their closeness, the closest first."""
    floor = embedder.profile.unrelated
    found = nearest_rows(vectors, floor + least * (1 - floor)) if len(vectors) > 1 else {}
    ranked = sorted(found.items(), key=lambda each: -each[1])
    return {pair: min(1.0, (cosine - floor) / (1 - floor + 1e-6)) for pair, cosine in ranked}


def nearest_rows(
    vectors: Floats, least: float, exact_up_to: int = EXACT_UP_TO
) -> dict[tuple[int, int], float]:
    """For each unit vector, the few closest of those before it, with their cosines."""
    everything = np.arange(len(vectors))
    cells = [everything] if len(vectors) <= exact_up_to else _cells(vectors)
    ones, others, cosines = map(
        np.concatenate,
        zip(*(found for cell in cells for found in _within(vectors, cell, least)), strict=True),
    )
    _, distinct = np.unique(others * len(vectors) + ones, return_index=True)
    order = distinct[np.lexsort((-cosines[distinct], others[distinct]))]
    order = order[np.arange(len(order)) - np.searchsorted(others[order], others[order]) < _NEAREST]
    pairs = zip(ones[order].tolist(), others[order].tolist(), strict=True)
    return dict(zip(pairs, cosines[order].tolist(), strict=True))


def _within(vectors: Floats, rows: Rows, least: float) -> Iterator[tuple[Rows, Rows, Floats]]:
    members = vectors if len(rows) == len(vectors) else vectors[rows]
    for start in range(0, len(rows), _BLOCK):
        stop = min(start + _BLOCK, len(rows))
        cosines = members[start:stop] @ members[:stop].T
        cosines[:, start:][~np.tri(stop - start, k=-1, dtype=bool)] = -1
        later = np.arange(stop - start)
        for _ in range(_NEAREST):
            best = cosines.argmax(axis=1)
            is_close = cosines[later, best] >= least
            yield rows[best[is_close]], rows[start + later[is_close]], cosines[later, best][is_close]
            if not is_close.any():
                break
            cosines[later, best] = -1


def _cells(vectors: Floats) -> list[Rows]:
    """Overlapping clusters: each vector joins the few cells whose centres are nearest."""
    count = max(_CELLS_JOINED + 1, len(vectors) // _CELL_SIZE)
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[: 50 * count]]
    centres = sample[:count].copy()
    for _ in range(_REFINEMENTS):
        np.add.at(centres, (sample @ centres.T).argmax(axis=1), sample)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(min=1e-9)
    joined = np.concatenate(
        [
            np.argpartition(-(vectors[start : start + _PAGE] @ centres.T), _CELLS_JOINED)[:, :_CELLS_JOINED]
            for start in range(0, len(vectors), _PAGE)
        ]
    ).ravel()
    order = joined.argsort(kind="stable")
    return np.split(order // _CELLS_JOINED, np.searchsorted(joined[order], np.arange(1, len(centres))))


@dataclass(frozen=True, slots=True)
class Verdict:
    entailment: float  # the weaker direction
    contradiction: float  # the mean of both

    @property
    def is_same(self) -> bool:
        return self.entailment >= _SAME

    @property
    def is_contrary(self) -> bool:
        return self.contradiction >= _CONTRARY


def ready(workspace: Workspace, load: Callable[..., Model]) -> Model:
    """Where a call may not wait for a download, it fails now, and the model is fetched for the next."""

    def fetch() -> None:
        with suppress(ModelError):  # the next call gives the reason
            load(download=True)

    try:
        return load()
    except NotDownloaded:
        if workspace.models.may_download or workspace.settings.offline or hub_is_offline():
            raise
    threading.Thread(target=fetch, name="mossbook-download", daemon=True).start()
    raise ModelError("The model is being downloaded now. Try again in a few minutes.")


def resume_download(workspace: Workspace) -> None:
    """Of the judge, if an earlier process ended midway. Tending would ask for it only once a day."""
    with suppress(ModelError):
        if is_half_downloaded(workspace.settings.judge):
            ready(workspace, workspace.models.judge)


def verdicts_on(judge: Judge, pairs: Sequence[tuple[str, str]]) -> list[Verdict]:
    odds = judge.compare([*pairs, *((other, one) for one, other in pairs)]).tolist()
    return [
        Verdict(round(min(forth[0], back[0]), 3), round((forth[2] + back[2]) / 2, 3))
        for forth, back in zip(odds[: len(pairs)], odds[len(pairs) :], strict=True)
    ]


class Verdicts:
    """The cache is a disposable file of digests and numbers. It holds no text."""

    def __init__(self, judge: Judge, state_folder: str, space_ids: Sequence[str]) -> None:
        self._judge = judge
        self._path = Path(state_folder).expanduser() / "verdicts" / digest(f"{judge.name} {space_ids[0]}")
        self._known = _read(self._path)

    def known(self, pair: Pair) -> Verdict | None:
        return self._known.get(_key(pair))

    def ask(self, pairs: Sequence[Pair]) -> None:
        texts = [(one.content, other.content) for one, other in pairs]
        self._known.update(zip(map(_key, pairs), verdicts_on(self._judge, texts), strict=True))

    def save(self) -> None:
        kept = {
            key: [each.entailment, each.contradiction] for key, each in list(self._known.items())[-_KEPT:]
        }
        with suppress(OSError, MossbookError):  # planning succeeds on a read-only disk
            private_folder(self._path.parent)
            write_atomically(self._path, json.dumps(kept).encode())


def _key(pair: Pair) -> str:
    return digest("\0".join(sorted(f"{each.id} {each.content}" for each in pair)))


def _read(path: Path) -> dict[str, Verdict]:
    try:
        return {key: Verdict(*map(float, odds)) for key, odds in json.loads(path.read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError, RecursionError):
        return {}


@dataclass(frozen=True, slots=True)
class Compared:
    one: Memory
    other: Memory
    closeness: float
    could_merge: bool
    could_conflict: bool

    @property
    def pair(self) -> Pair:
        return self.one, self.other


@dataclass(slots=True)
class Comparison:
    """Each list has the closest pair first."""

    same: list[tuple[Compared, Verdict]] = field(default_factory=list)
    contrary: list[tuple[Compared, Verdict]] = field(default_factory=list)
    related: list[Compared] = field(default_factory=list)
    coverage: Coverage | None = None
    notices: list[str] = field(default_factory=list)


def candidates(
    survey: Survey, memories: Sequence[Memory], least: float = CANDIDATE
) -> tuple[list[ClosePair], int]:
    claims = [survey.revisions[each.id] for each in memories if rules.is_claim(each)]
    return _close_pairs(survey.workspace, claims, least) if len(claims) > 1 else ([], 0)


def compare(survey: Survey, memories: Sequence[Memory]) -> Comparison:
    comparison, workspace = Comparison(), survey.workspace
    try:
        pairs, unembedded = candidates(survey, memories)
        if unembedded:
            comparison.notices.append(
                f"Not embedded yet, and so not compared: {counted(unembedded, 'memory')}. "
                "`mossbook doctor --repair` embeds them."
            )
        comparison.coverage = Coverage(0, len(pairs), "close pairs")
        if pairs:
            judge = ready(workspace, workspace.models.judge)
            verdicts = Verdicts(judge, workspace.settings.state_folder, survey.space_ids)
            _sort(comparison, _judged(survey, pairs, verdicts), verdicts, len(pairs))
    except ModelError as error:
        comparison.notices.append(
            f"Only exact duplicates were merged, and contradictions were not looked for: "
            f"that needs the embedder and the judge model. {error}"
        )
    return comparison


def _judged(survey: Survey, pairs: Sequence[ClosePair], verdicts: Verdicts) -> list[Compared]:
    """As many as one run may ask about. What was judged before costs nothing, so each run gets further."""
    covered, asking = [], list[Pair]()
    for close in pairs:
        each = _guarded(close, survey.now.tzinfo)
        if (each.could_merge or each.could_conflict) and not verdicts.known(each.pair):
            if len(asking) == JUDGED_IN_A_RUN:
                break
            asking.append(each.pair)
        covered.append(each)
    try:
        for start in range(0, len(asking), _BATCH):
            verdicts.ask(asking[start : start + _BATCH])
            if survey.progress:
                survey.progress(min(start + _BATCH, len(asking)), len(asking))
    finally:
        if asking:
            verdicts.save()
    return covered


def _guarded(close: ClosePair, zone: tzinfo | None) -> Compared:
    one, other = close.one.memory, close.other.memory
    is_open = other.id not in one.disputed_by
    return Compared(
        one,
        other,
        close.closeness,
        could_merge=close.closeness >= DUPLICATE and rules.could_merge(one, other, zone),
        could_conflict=is_open and rules.could_conflict(one, other, close.closeness),
    )


def _sort(comparison: Comparison, covered: Sequence[Compared], verdicts: Verdicts, total: int) -> None:
    for each in covered:
        verdict = verdicts.known(each.pair)
        if verdict and each.could_merge and verdict.is_same:
            comparison.same.append((each, verdict))
        elif verdict and each.could_conflict and verdict.is_contrary:
            comparison.contrary.append((each, verdict))
        elif each.other.id not in each.one.disputed_by:
            comparison.related.append(each)
    comparison.coverage = Coverage(len(covered), total, "close pairs")
    if len(covered) < total:
        comparison.notices.append(
            f"Covered the closest {len(covered):,} of {total:,} pairs. The next plan goes on from there."
        )
