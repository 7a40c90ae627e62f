"""Giving revisions their vectors, and finding the memories close to a new one.

Text is stored first, so embedding can fail, stop and resume at any point.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np

from mossbook.core.clock import Progress
from mossbook.core.errors import ModelError, StoreError
from mossbook.core.history import Revision
from mossbook.core.memory import TYPES, UNJOURNALLED_TYPES, Memory, Selection
from mossbook.core.workers import begun
from mossbook.inference.protocols import Unfinished
from mossbook.recall.changes import CLAIMS, Pair, is_statement, replaced_by
from mossbook.recall.index import passage_texts
from mossbook.recall.query import analyse, keyword_weights
from mossbook.store.index import Floats, Probe, quantise, restore
from mossbook.store.protocol import Embedding, Wanted, Writer
from mossbook.store.trips import glance, one_snapshot, together
from mossbook.text.changes import LIKELY, evidence, has_cue, may_replace, said
from mossbook.text.display import counted
from mossbook.workspace.models import CheckedEmbedder
from mossbook.workspace.workspace import Workspace

_BATCH_CHARACTERS = 100_000
_FIRST_BATCH_CHARACTERS = 12_500
_PAGE = 2_000
_SMALL_PAGE = 32
_SMALL_BACKLOG = 2_000
_LONGEST_WAIT = 120  # seconds, for a server that asks
_FRUITLESS_WAITS = 3
_FIRST_REST, _LONGEST_REST = 30, 900  # of background work that keeps failing

_MOST = 3
_DEPTH = 10
_OPENING = 2_000
_CLOSE_IN_MEANING = 0.6
_CLOSE_IN_WORDS = 0.5
_LEEWAY = 0.25  # for the nearest, since a change is seldom told in the words of what it changes
_RIVALS_LEEWAY = 0.15


class NewVectors:
    """Those of one new memory. Our own model makes them on another core, while the text goes to disk.

    Any other embedder is called only when they are first asked for. A server has ours make them before the
    write, and stores both at once: or else each of its searches meanwhile would make them too.
    """

    def __init__(self, workspace: Workspace, memory: Memory) -> None:
        self._workspace, models = workspace, workspace.models
        self._make: Callable[[], tuple[Floats, Floats]] = lambda: _embedded(
            models.embedder().embed_documents, [memory]
        )[0]
        self._made: tuple[Floats, Floats] | ModelError | None = None
        self.is_begun = models.is_at_hand and len(memory.content) <= _OPENING
        self._is_stored = False
        if self.is_begun and workspace.is_server:
            self._result()
        elif self.is_begun:
            self._make = begun(self._make)

    def put_if_made(self, writer: Writer, key: int) -> None:
        if isinstance(self._made, tuple):
            with suppress(ModelError):  # `store` will meet it again
                writer.put_embeddings(self._workspace.models.embedder().name, [Embedding(key, *self._made)])
                self._is_stored = True

    def passages(self) -> Floats | None:
        """As the store will give them back. None without a model that works."""
        made = self._result()
        return restore(quantise(made[0])) if isinstance(made, tuple) else None

    def store(self, key: int) -> None:
        if isinstance(made := self._result(), ModelError):
            raise made
        if made and not self._is_stored:
            embedder = self._workspace.models.embedder()
            _store(self._workspace, embedder, [Embedding(key, *made)], best_effort=True)

    def _result(self) -> tuple[Floats, Floats] | ModelError | None:
        if self._made is None and not self._workspace.models.keywords_only:
            try:
                self._made = self._make()
            except ModelError as error:
                self._made = error
        return self._made


def embed(workspace: Workspace, revisions: Sequence[Revision], progress: Progress | None = None) -> None:
    """Embed those of these revisions that need it."""
    embedder = workspace.models.embedder()
    missing = _lacking(workspace, embedder, revisions)
    done = 0
    for batch in _batches(missing):
        _embed_batch(workspace, embedder, batch, best_effort=len(missing) == 1)
        done += len(batch)
        if progress:
            progress(done, len(missing))
    if done > _SMALL_BACKLOG:
        workspace.store.warm(embedder.name)


def embed_backlog(
    workspace: Workspace,
    progress: Progress | None = None,
    wanted: Wanted = "in use",
    *,
    seconds: float | None = None,
) -> int:
    """Embed what lacks vectors from the current model, the newest first. Returns how many revisions that was.

    With `seconds` it is background work, which also stops on finding that another process is doing it.
    That leaves a busy server for a later round, and rests ever longer while it fails.
    """
    embedder = workspace.models.embedder()
    rest = min(_FIRST_REST * (2 ** min(embedder.failures, 10) // 2 - 1), _LONGEST_REST)
    if seconds is not None and time.monotonic() < embedder.failed_at + rest:
        return 0
    with workspace.store.reading() as reader:
        total = reader.count_unembedded(embedder.name, wanted)
    done, started = 0, time.monotonic()
    refused: dict[int, Revision] = {}
    refusal = None
    for batch in _waiting(workspace, embedder, wanted, refused):
        try:
            is_alone = _embed_waiting(workspace, embedder, batch, is_patient=seconds is None)
        except Unfinished as error:
            if not error.is_refusal:
                if error.made or error.seconds is not None:
                    embedder.failures = 0
                embedder.failures, embedder.failed_at = embedder.failures + 1, time.monotonic()
                raise
            refused |= {each.key: each for each in _lacking(workspace, embedder, batch)}
            refusal, is_alone = error, True
        embedder.failures = 0
        done += len(batch)
        if progress:
            progress(done, max(done, total))
        if seconds is not None and (not is_alone or time.monotonic() - started >= seconds):
            break
    workspace.store.warm(embedder.name)
    if refusal and refused:
        raise _naming(workspace, refusal, list(refused.values()))
    return done


def _embed_waiting(
    workspace: Workspace, embedder: CheckedEmbedder, batch: list[Revision], *, is_patient: bool
) -> bool:
    """Returns whether it was left to us. A search does a few meanwhile, and that is no reason to stop."""
    waits, known = 0, set[str]()
    while missing := _lacking(workspace, embedder, batch):
        embeddings, failure = _embeddings(embedder, missing)
        is_alone = is_patient or 2 * len(_lacking(workspace, embedder, batch)) > len(batch)
        if embeddings:
            _store(workspace, embedder, embeddings, best_effort=False)
        if not failure:
            return is_alone
        waits, known = 1 if failure.made.keys() - known else waits + 1, set(failure.made)
        asked = failure.seconds
        if not is_patient or asked is None or asked > _LONGEST_WAIT or waits > _FRUITLESS_WAITS:
            raise failure
        from mossbook.core.endpoints import tell

        tell(f"The embeddings server is busy. Waiting {asked:.0f} s...")
        time.sleep(asked)
    return False


def try_backlog(workspace: Workspace) -> None:
    """Raises what keeps the newest of it from being embedded. Nothing is stored."""
    embedder = workspace.models.embedder()
    page = _unembedded(workspace, embedder, _SMALL_PAGE, "in use")
    batch = [each for each in page if len(each.memory.content) < _FIRST_BATCH_CHARACTERS]
    embeddings, failure = _embeddings(embedder, batch) if batch else ([], None)
    if failure:
        made = {each.key for each in embeddings}
        raise _naming(workspace, failure, [each for each in batch if each.key not in made])


def _naming(workspace: Workspace, failure: Unfinished, left: Sequence[Revision]) -> ModelError:
    if not failure.is_refusal or workspace.grant:  # they may be of a space that it cannot see
        return failure
    ids = list(dict.fromkeys(each.memory.id for each in left))
    more = " and others" * (len(ids) > _MOST)
    return ModelError(f"{failure} Refused: {counted(len(ids), 'memory')}, {', '.join(ids[:_MOST])}{more}.")


def _waiting(
    workspace: Workspace, embedder: CheckedEmbedder, wanted: Wanted, refused: Mapping[int, Revision]
) -> Iterator[list[Revision]]:
    """The first batches are small, so that the newest are soon found and little is done twice."""
    characters = _FIRST_BATCH_CHARACTERS
    while page := [
        each
        for each in _unembedded(workspace, embedder, _PAGE + len(refused), wanted)
        if each.key not in refused
    ]:
        while page:
            yield (batch := next(_batches(page, characters)))
            page, characters = page[len(batch) :], min(2 * characters, _BATCH_CHARACTERS)


def catch_up(
    workspace: Workspace,
    embedder: CheckedEmbedder,
    spaces: Sequence[str],
    seconds: float,
    wanted: Wanted = "in use",
) -> int:
    """What a search can spare: a small backlog whole, else a little of it. Returns the revisions left."""
    deadline = time.monotonic() + seconds
    with workspace.store.reading() as reader:
        backlog, lessons = together(
            lambda: reader.count_unembedded(embedder.name, wanted),
            lambda: reader.lessons(spaces, lacking=embedder.name),
        )
    # A search succeeds on a busy or read-only store, and with a text that the model refuses.
    with suppress(StoreError, ModelError):
        for lesson in takewhile(lambda _: time.monotonic() < deadline, lessons):
            vector = embedder.embed_query(analyse(lesson.text, workspace.now()).embedding_text)
            with workspace.store.writing(best_effort=True) as writer:
                writer.put_lesson(lesson, embedder.name, vector)
        while backlog > 0 and time.monotonic() < deadline:
            page = _unembedded(workspace, embedder, _SMALL_PAGE, wanted)
            batch = next(
                _batches([each for each in page if len(each.memory.content) < _BATCH_CHARACTERS]), None
            )
            if not batch:
                return backlog if page else 0
            _embed_batch(workspace, embedder, batch, best_effort=True)
            backlog -= len(batch)
            if backlog > _SMALL_BACKLOG:
                break
    return max(backlog, 0)


def _unembedded(
    workspace: Workspace, embedder: CheckedEmbedder, limit: int, wanted: Wanted
) -> list[Revision]:
    with workspace.store.reading() as reader:
        return reader.unembedded(embedder.name, limit, wanted)


def _lacking(
    workspace: Workspace, embedder: CheckedEmbedder, revisions: Sequence[Revision]
) -> list[Revision]:
    def held() -> dict[int, Floats]:
        with workspace.store.reading() as reader:
            return reader.vectors(embedder.name, [each.key for each in revisions])

    vectors = glance(held)
    return [each for each in revisions if each.key not in vectors]


def _batches(revisions: Sequence[Revision], characters: int = _BATCH_CHARACTERS) -> Iterator[list[Revision]]:
    batch: list[Revision] = []
    size = 0
    for revision in revisions:
        batch.append(revision)
        size += len(revision.memory.content)
        if size >= characters:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _embed_batch(
    workspace: Workspace, embedder: CheckedEmbedder, batch: list[Revision], *, best_effort: bool
) -> None:
    embeddings, failure = _embeddings(embedder, batch)
    if embeddings:
        _store(workspace, embedder, embeddings, best_effort=best_effort)
    if failure:
        raise failure


def _embeddings(
    embedder: CheckedEmbedder, batch: list[Revision]
) -> tuple[list[Embedding], Unfinished | None]:
    """Those that are whole, and what kept the others from it."""
    failure = None
    try:
        made = _embedded(embedder.embed_documents, [each.memory for each in batch])
    except Unfinished as error:
        failure, known = error, error.made
        batch = [
            each for each in batch if known.keys() >= {*passage_texts(each.memory), *each.memory.surface_tags}
        ]
        made = _embedded(
            lambda texts: np.array([known[each] for each in texts]), [each.memory for each in batch]
        )
    return [Embedding(each.key, *vectors) for each, vectors in zip(batch, made, strict=True)], failure


def _embedded(
    embed_all: Callable[[list[str]], Floats], memories: Sequence[Memory]
) -> list[tuple[Floats, Floats]]:
    """The vectors of each one's passages and surface tags. A text that comes twice is embedded once."""
    groups = [texts for each in memories for texts in (passage_texts(each), each.surface_tags)]
    rows = {text: row for row, text in enumerate(dict.fromkeys(chain.from_iterable(groups)))}
    vectors = embed_all(list(rows))
    parts = [vectors[[rows[text] for text in texts]] for texts in groups]
    return list(zip(parts[::2], parts[1::2], strict=True))


def _store(
    workspace: Workspace, embedder: CheckedEmbedder, embeddings: list[Embedding], *, best_effort: bool
) -> None:
    with workspace.store.writing(best_effort=best_effort, within=lambda _: ()) as writer:
        writer.put_embeddings(embedder.name, embeddings)


def neighbours(workspace: Workspace, new: Revision, vectors: NewVectors) -> tuple[list[Memory], list[Memory]]:
    """The memories that are close to one just written, and those that it may replace."""

    def unstored() -> dict[int, Floats]:
        return {} if (passages := vectors.passages()) is None else {new.key: passages}

    if not vectors.is_begun:
        vectors.passages()  # it may take long, so before anything is held open
    content = new.memory.content
    pairs: list[Pair] | None = None if is_statement(new.memory) else []
    with one_snapshot():
        if pairs is None and has_cue(content):  # this search is mostly by words, so it leaves the model time
            pairs = replaced_by(workspace, [new], unstored)
        near = _nearest(workspace, new, vectors)
        # Without a cue it can replace only what has most of its words, and that is near in meaning too.
        keys, rivals = _close(near, new.memory), near.rivals() if pairs is None else []
        loaded = _loaded(workspace, keys + (rivals or []))
        if rivals is None or any(_may_yield(loaded[key].content, content) for key in rivals if key in loaded):
            pairs = replaced_by(workspace, [new], unstored)
    return [loaded[key] for key in keys if key in loaded], [each.earlier for each in pairs or ()]


class _Nearest(NamedTuple):
    """The nearest first."""

    keys: list[int]
    margins: list[float]  # by how much each is close
    types: list[str]
    is_by_meaning: bool  # every memory was compared by its vector

    def rivals(self) -> list[int] | None:
        """The statements that may have most of its words. None if there could be others."""
        if not self.is_by_meaning or sum(each >= 0 for each in self.margins) >= _DEPTH:
            return None
        listed = zip(self.keys, self.margins, self.types, strict=True)
        return [key for key, margin, kind in listed if margin >= -_RIVALS_LEEWAY and kind in CLAIMS][:_DEPTH]


def _nearest(workspace: Workspace, new: Revision, vectors: NewVectors) -> _Nearest:
    """By the vector of its first passage, or without one by the words that they share."""
    now = workspace.now()
    with workspace.reading() as (reader, spaces):
        kinds = tuple(kind for kind in TYPES if kind not in UNJOURNALLED_TYPES)
        selection = Selection(
            spaces=tuple(dict.fromkeys((*spaces.in_scope, new.space_id))), now=now, types=kinds
        )
        passages = vectors.passages()
        embedder = None if passages is None else workspace.models.embedder()
        if embedder:
            keywords, weights, frequencies = tuple[str, ...](), np.empty(0, np.float32), np.empty(0, np.int64)
        else:
            query = analyse(new.memory.content[:_OPENING], now)
            statistics = reader.statistics(selection.spaces, query.keywords)
            keywords, weights = query.keywords, keyword_weights(query, statistics)
            frequencies = statistics.frequencies
        is_by_meaning = embedder is not None and not reader.has_unembedded(embedder.name, new.key)
    probe = Probe(
        selection=selection,
        keywords=keywords,
        weights=weights,
        frequencies=frequencies,
        model=embedder.name if embedder else None,
        vector=None if passages is None else passages[0],
        depth=_DEPTH,
        with_usage=False,
    )
    found = workspace.store.candidates(probe)
    shared = np.count_nonzero(found.counts, axis=1) / np.maximum(found.lengths, max(len(keywords), 1))
    unrelated = embedder.profile.unrelated if embedder else 0.0
    closeness = (found.cosines - unrelated) / (1 - unrelated + 1e-6)
    margins = np.where(np.isnan(closeness), shared - _CLOSE_IN_WORDS, closeness - _CLOSE_IN_MEANING)
    rows = [row for row in (-margins).argsort().tolist() if found.ids[row] != new.memory.id]
    types = [found.types[row] for row in rows]
    return _Nearest(found.keys[rows].tolist(), margins[rows].tolist(), types, is_by_meaning)


def _close(near: _Nearest, memory: Memory) -> list[int]:
    count = sum(each >= 0 for each in near.margins[:_MOST])
    if not count and near.keys and is_statement(memory) and said(memory.content).change:
        count = near.margins[0] >= -_LEEWAY
    return near.keys[:count]


def _loaded(workspace: Workspace, keys: list[int]) -> dict[int, Memory]:
    if not keys:
        return {}
    with workspace.store.reading() as reader:
        return {key: each.memory for key, each in reader.revisions(keys).items()}


def _may_yield(earlier: str, later: str) -> bool:
    return may_replace(earlier, later) and evidence(earlier, later, 1.0) >= LIKELY
