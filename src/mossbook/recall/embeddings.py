"""Giving revisions their vectors, and finding the memories close to a new one.

Text is stored first, so embedding can fail, stop and resume at any point.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np

from mossbook.core.clock import Progress
from mossbook.core.errors import ModelError, StoreError
from mossbook.core.history import Revision
from mossbook.core.memory import TYPES, UNJOURNALLED_TYPES, Memory, Selection
from mossbook.recall.changes import is_statement
from mossbook.recall.index import passage_texts
from mossbook.recall.query import analyse, keyword_weights
from mossbook.store.index import Floats, Probe
from mossbook.store.protocol import Embedding, Wanted
from mossbook.store.trips import glance, together
from mossbook.text.changes import said
from mossbook.workspace.models import CheckedEmbedder
from mossbook.workspace.workspace import Workspace

_BATCH_CHARACTERS = 100_000
_PAGE = 2_000
_SMALL_PAGE = 32
_SMALL_BACKLOG = 2_000

_MOST = 3
_DEPTH = 10
_OPENING = 2_000
_CLOSE_IN_MEANING = 0.6
_CLOSE_IN_WORDS = 0.5
_LEEWAY = 0.25  # for the nearest, since a change is seldom told in the words of what it changes


def embed(
    workspace: Workspace, revisions: Sequence[Revision], progress: Progress | None = None
) -> dict[int, Floats]:
    """Embed those of these revisions that need it. Returns the last batch's passage vectors, by key."""
    embedder = workspace.models.embedder()

    def held() -> dict[int, Floats]:
        with workspace.store.reading() as reader:
            return reader.vectors(embedder.name, [each.key for each in revisions])

    vectors = glance(held)
    missing = [each for each in revisions if each.key not in vectors]
    done = 0
    for batch in _batches(missing):
        vectors = _embed_batch(workspace, embedder, batch, best_effort=len(missing) == 1)
        done += len(batch)
        if progress:
            progress(done, len(missing))
    if done > _SMALL_BACKLOG:
        workspace.store.warm(embedder.name)
    return vectors


def embed_backlog(workspace: Workspace, progress: Progress | None = None, wanted: Wanted = "in use") -> int:
    """Embed what lacks vectors from the current model. Returns how many revisions that was."""
    embedder = workspace.models.embedder()
    with workspace.store.reading() as reader:
        total = reader.count_unembedded(embedder.name, wanted)
    done = 0
    while page := _unembedded(workspace, embedder, _PAGE, wanted):
        for batch in _batches(page):
            _embed_batch(workspace, embedder, batch, best_effort=False)
            done += len(batch)
            if progress:
                progress(done, max(done, total))
    workspace.store.warm(embedder.name)
    return done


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


def _batches(revisions: Sequence[Revision]) -> Iterator[list[Revision]]:
    batch: list[Revision] = []
    size = 0
    for revision in revisions:
        batch.append(revision)
        size += len(revision.memory.content)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _embed_batch(
    workspace: Workspace, embedder: CheckedEmbedder, batch: list[Revision], *, best_effort: bool
) -> dict[int, Floats]:
    groups = [texts for each in batch for texts in (passage_texts(each.memory), each.memory.surface_tags)]
    vectors = embedder.embed_documents([text for texts in groups for text in texts])
    parts = np.split(vectors, np.cumsum([len(texts) for texts in groups]))
    embeddings = [
        Embedding(each.key, parts[2 * index], parts[2 * index + 1]) for index, each in enumerate(batch)
    ]
    with workspace.store.writing(best_effort=best_effort, within=lambda _: ()) as writer:
        writer.put_embeddings(embedder.name, embeddings)
    return {each.key: each.passages for each in embeddings}


def similar(workspace: Workspace, revision: Revision, vector: Floats | None) -> list[Memory]:
    """By the vector of its first passage, or without one by the words that they share."""
    now = workspace.now()
    query = analyse(revision.memory.content[:_OPENING] if vector is None else "", now)
    embedder = None if vector is None else workspace.models.embedder()
    with workspace.reading() as (reader, spaces):
        kinds = tuple(kind for kind in TYPES if kind not in UNJOURNALLED_TYPES)
        selection = Selection(
            spaces=tuple(dict.fromkeys((*spaces.in_scope, revision.space_id))), now=now, types=kinds
        )
        statistics = reader.statistics(selection.spaces, query.keywords)
    probe = Probe(
        selection=selection,
        keywords=query.keywords,
        weights=keyword_weights(query, statistics),
        frequencies=statistics.frequencies,
        model=embedder.name if embedder else None,
        vector=vector,
        depth=_DEPTH,
        with_usage=False,
    )
    found = workspace.store.candidates(probe)
    shared = np.count_nonzero(found.counts, axis=1) / np.maximum(found.lengths, max(len(query.keywords), 1))
    unrelated = embedder.profile.unrelated if embedder else 0.0
    closeness = (found.cosines - unrelated) / (1 - unrelated + 1e-6)
    margins = np.where(np.isnan(closeness), shared - _CLOSE_IN_WORDS, closeness - _CLOSE_IN_MEANING)
    others = [row for row in (-margins).argsort() if found.ids[row] != revision.memory.id]
    rows = [row for row in others if margins[row] >= 0]
    if not rows and is_statement(revision.memory) and said(revision.memory.content).change:
        rows = [row for row in others[:1] if margins[row] >= -_LEEWAY]
    keys = found.keys[rows[:_MOST]].tolist()
    with workspace.store.reading() as reader:
        revisions = reader.revisions(keys)
    return [revisions[key].memory for key in keys if key in revisions]
