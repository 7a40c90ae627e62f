"""The one search pipeline: analyse the query, take candidates from the stores, and rank them."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mossbook.core import limits
from mossbook.core.errors import ModelError, MossbookError, StoreError
from mossbook.core.history import Revision
from mossbook.core.memory import TYPES, Selection, is_live
from mossbook.core.records import Record
from mossbook.inference.protocols import Profile
from mossbook.kinds import types_where
from mossbook.recall import irrelevance
from mossbook.recall.cautions import Cautions, cautions
from mossbook.recall.changes import SMALL_STORE, is_statement
from mossbook.recall.embeddings import catch_up
from mossbook.recall.filters import for_query, select
from mossbook.recall.query import Query, analyse, keyword_weights
from mossbook.recall.rank.rescore import RERANKED, VERIFIED_REACH, Classic, rerank, verified_first
from mossbook.recall.rank.score import RULED_OUT, Ranked, rank
from mossbook.recall.results import Hit, Hits, Match
from mossbook.store.index import Candidates, Floats, Probe, Statistics
from mossbook.store.trips import ahead, one_snapshot, together
from mossbook.text import values
from mossbook.text.changes import said
from mossbook.text.display import counted
from mossbook.text.secrets import redact
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

_DEPTH, _DEEPER = 100, 4  # of the first pool, and the factor to each next one
_COUNTED = 20_000  # memories
_QUERIES_READ = 200
_LESSONS = 20
_BY_KEYWORDS = "Searched by keywords only."
_ALWAYS_CHECKED = 3  # below these, what may replace a weak hit is not searched for
_RECENT_FOR_CLASSIC = 100
_FROM_BANK = types_where(lambda kind: kind.from_bank)
_VERIFIABLE = types_where(lambda kind: kind.is_verified)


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
    admits_sections = not selection.types or any(each in _FROM_BANK for each in selection.types)
    admits_sections &= "bank" in (selection.origins or ("bank",))
    if is_here and admits_sections and not selection.as_of:  # files have no recorded past
        bank_index = workspace.bank_index()
        notices += bank_index.notices
        if bank_index.workspace:
            own = bank_index.workspace.spaces().own
            sources += [Source(bank_index.workspace, replace(selection, spaces=own))] if own else []
    return sources


def is_about_bank(error: StoreError, workspace: Workspace, sources: Sequence[Source]) -> bool:
    return any(
        each.workspace is not workspace and each.workspace.store.location in str(error) for each in sources
    )


@contextmanager
def warming(source: Source) -> Iterator[None]:
    """Meanwhile, on another core, the store works out which memories pass the filters."""

    def warm() -> None:
        nothing = Probe(
            selection=source.selection,
            keywords=(),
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


def statistics_of(sources: Sequence[Source], asked: Sequence[str]) -> list[Statistics]:
    found = []
    for source in sources:
        with source.workspace.store.reading() as reader:
            found.append(reader.statistics(source.selection.spaces, asked))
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


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Options:
    limit: int = 10
    offset: int = 0
    exact: bool = False  # rank everything that passes the filters, not a pool of candidates
    classic: Classic | None = None
    cautions: bool = False  # for a reader: mark the hits, and put before each what may replace it
    catch_up_seconds: float | None = 3.0  # None does not even count what lacks vectors
    vector: Floats | None = None  # the query's, if it has been embedded already


@dataclass(slots=True, eq=False, repr=False)
class Search:
    """A search's matches, with what packing and logging need to know of it."""

    query: Query
    selection: Selection
    matches: list[Match] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    named: list[str] = field(default_factory=list)  # for a prompt, the ids of the terms that it names
    is_timeline: bool = False  # the matches are the log of work, oldest first
    reasons: list[str] | None = None  # for a hook, the ids that are reason to speak; the rest only go along
    glimpsed: set[str] = field(default_factory=set)  # once packed, the ids given only by their opening
    ruled_out: set[str] = field(default_factory=set)  # what a person called irrelevant to such a query
    queries: int = 1  # that the matches are of, taken in turn
    profile: Profile | None = None  # of the model, if one was used
    memories: int = 0  # in the spaces searched
    holders: Sequence[int] = ()  # for each of the query's keywords, the memories that hold it

    def hits(self) -> Hits:
        return Hits((match.hit for match in self.matches), self.notices)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class _Meaning:
    model: str | None = None
    vector: Floats | None = None
    profile: Profile | None = None
    lessons: Mapping[str, float] = field(default_factory=dict)


@one_snapshot()
def search(workspace: Workspace, asked: object, filters: Mapping[str, Any], options: Options) -> Search:
    """Find memories, and leave no record of it. An empty query lists by recency."""
    given = values.text("" if asked is None else asked, "The query", limits.QUERY_CHARACTERS)
    text = redact(given)[0].strip()
    now = workspace.now()
    spaces = workspace.spaces()
    query = analyse(text, now)
    selection = for_query(select(filters, spaces, now, workspace), query, now)
    found = Search(query, selection)
    if text:
        sources = sources_for(workspace, selection, spaces, found.notices)
        try:
            _find(workspace, found, sources, options)
        except StoreError as error:
            if not workspace.bank_indexes or not is_about_bank(error, workspace, sources):
                raise
            workspace.bank_indexes.discard(workspace)
            _find(workspace, found, sources_for(workspace, selection, spaces, found.notices), options)
    elif selection.spaces or selection.types == _FROM_BANK:
        # A bank's sections would drown a list of recent memories, so they are listed only when asked for.
        sources = (
            sources_for(workspace, selection, spaces, found.notices) if selection.types == _FROM_BANK else []
        )
        found.matches = _newest(sources[-1] if sources else Source(workspace, selection), options)
        if options.cautions:
            told = cautions(workspace, [each.hit.memory for each in found.matches], selection)
            found.matches = [Match(told[each.hit.memory.id].on(each.hit)) for each in found.matches]
    return found


def search_each(
    workspace: Workspace, texts: Sequence[str], filters: Mapping[str, Any], options: Options
) -> list[Search]:
    """Several queries that are free of secrets, with one call of the model."""
    if len(texts) == 1:
        return [search(workspace, texts[0], filters, options)]
    try:
        embedded = [analyse(each, workspace.now()).embedding_text for each in texts]
        vectors = list(workspace.models.embedder().embed_queries(embedded))
    except ModelError as error:  # each search would wait for the same failure
        found = [search(workspace.by_keywords(), each, filters, options) for each in texts]
        for each in found:
            each.notices[:] = [said for said in each.notices if not said.startswith(_BY_KEYWORDS)]
        found[0].notices.append(f"{_BY_KEYWORDS} {error}")
        return found
    later = replace(options, catch_up_seconds=None)
    return [
        search(workspace, text, filters, replace(later if at else options, vector=vector))
        for at, (text, vector) in enumerate(zip(texts, vectors, strict=True))
    ]


def _newest(source: Source, options: Options) -> list[Match]:
    with source.workspace.store.reading() as reader:
        listed = reader.select(source.selection, limit=options.limit, offset=options.offset)
    return [Match(Hit(each.memory, 0.0, False)) for each in listed]


def _find(workspace: Workspace, found: Search, sources: list[Source], options: Options) -> None:
    if not sources:
        return
    query, wanted = found.query, options.offset + options.limit
    ahead(partial(_verdicts, workspace))
    with warming(sources[0]) if workspace.models.is_cold else nullcontext():
        meaning = _understand(workspace, found, sources, options)
    parts = statistics_of(sources, query.probe_keywords)
    statistics = summed(parts)
    found.ruled_out = irrelevance.ruled_out(
        _verdicts(workspace), query, meaning.model, meaning.vector, meaning.profile
    )
    found.profile, found.memories = meaning.profile, statistics.memories
    found.holders = statistics.frequencies[: len(query.keywords)].tolist()
    recent = _newest(sources[0], Options(limit=_RECENT_FOR_CLASSIC)) if options.classic else []
    probe = Probe(
        selection=sources[0].selection,
        keywords=query.probe_keywords,
        weights=keyword_weights(query, statistics),
        frequencies=parts[0].frequencies,
        model=meaning.model,
        vector=meaning.vector,
        periods=query.periods,
        also=(*meaning.lessons, *(each.hit.memory.id for each in recent)),
        depth=2**40 if options.exact else _DEPTH,
    )
    ranking = _Ranking(workspace, found, statistics, meaning, options)
    # Each depth only adds to the order that the last one settled, so pages agree whatever their size.
    listed = ranking.matches(pooled(sources, parts, probe), min(probe.depth, wanted))
    while probe.depth <= len(listed) < wanted:
        probe = replace(probe, depth=probe.depth * _DEEPER)
        listed += _below(listed, ranking.matches(pooled(sources, parts, probe), probe.depth))
        del listed[probe.depth :]
    if options.cautions:  # from the first page on, as what it adds moves the rest
        listed = _newer_first(Cautions(workspace, found.selection), listed[:wanted], statistics.memories)
    found.matches = listed[options.offset : wanted]


def _verdicts(workspace: Workspace) -> list[Record]:
    with workspace.reading() as (reader, spaces):
        return irrelevance.on_record(reader, spaces)


def _newer_first(told: Cautions, matches: list[Match], memories: int) -> list[Match]:
    """One that moves up takes the score of the hit that it stands before."""
    own = {each.hit.memory.id: each for each in matches}
    unsearched = own.keys() - _worth_searching([each.hit for each in matches], memories)
    ordered = told.newer_first((each.hit.memory for each in matches), unsearched)
    for memory in reversed(ordered):
        match = own.setdefault(memory.id, Match(Hit(memory, 0.0, False)))
        own[memory.id] = replace(match, hit=told[memory.id].on(match.hit))
        for newer in told.ahead_of(memory):
            other = own.get(newer.id)
            own[newer.id] = _lifted(other or Match(Hit(newer, 0.0, False)), match.hit, is_new=not other)
    return [own[each.id] for each in ordered]


def _worth_searching(hits: list[Hit], memories: int) -> set[str]:
    """Those for which a newer memory is searched for. In a large store each costs as much as the query."""
    if memories <= SMALL_STORE:
        return {each.memory.id for at, each in enumerate(hits) if each.strong or at < _ALWAYS_CHECKED}
    if not hits or not hits[0].strong or not is_statement(hits[0].memory):
        return set()
    # A first hit that tells of a change may stand above what it replaced.
    return {each.memory.id for each in hits[: _ALWAYS_CHECKED if said(hits[0].memory.content).change else 1]}


def _lifted(match: Match, older: Hit, *, is_new: bool) -> Match:
    hit = replace(match.hit, strong=match.hit.strong or older.strong)
    if is_new or hit.score < older.score:
        gain = hit.why.get("newer", 0.0) + older.score - hit.score
        hit = replace(hit, score=older.score, why={**hit.why, "newer": gain})
    return replace(match, hit=hit)


class _Ranking:
    """Orders the pools of one search."""

    def __init__(
        self, workspace: Workspace, found: Search, statistics: Statistics, meaning: _Meaning, options: Options
    ) -> None:
        self._workspace, self._found, self._statistics = workspace, found, statistics
        self._meaning, self._classic = meaning, options.classic
        self._given = _on_earlier_pages(workspace, found.query.text, options.offset)

    def matches(self, pool: Pool, count: int) -> list[Match]:
        """The first `count`, which begin any longer list from the same pool."""
        workspace, query, candidates = self._workspace, self._found.query, pool.candidates
        if self._given:  # that this very search retrieved them must not move them to a later page
            counted = np.array([each in self._given for each in candidates.ids], np.float32)
            candidates = replace(candidates, retrieved=np.maximum(candidates.retrieved - counted, 0))
        reach = max(count, RERANKED * bool(workspace.settings.reranker))
        reach += -reach % VERIFIED_REACH * any(each in candidates.types for each in _VERIFIABLE)
        feedback = {**self._meaning.lessons, **dict.fromkeys(self._found.ruled_out, RULED_OUT)}
        ranked = rank(
            query,
            candidates,
            self._statistics,
            now=workspace.now(),
            limit=len(candidates.ids) if self._classic else reach,
            profile=self._meaning.profile,
            feedback=np.array([feedback.get(each, np.nan) for each in candidates.ids], np.float32),
        )
        matches = _load(pool, ranked, query)
        if self._classic:
            return _rank_classically(workspace, query, candidates, matches, self._classic)[:count]
        return verified_first(_reranked(workspace, self._found, matches))[:count]


def _below(listed: list[Match], deeper: list[Match]) -> list[Match]:
    """What a deeper pool adds, scored no higher than the last that was listed."""
    known, ceiling = {each.hit.memory.id for each in listed}, listed[-1].hit.score
    return [
        replace(each, hit=replace(hit, score=ceiling, why={**hit.why, "found_late": ceiling - hit.score}))
        if hit.score > ceiling
        else each
        for each in deeper
        if (hit := each.hit).memory.id not in known
    ]


def _on_earlier_pages(workspace: Workspace, text: str, offset: int) -> set[str]:
    """What the query log says that this search has given so far."""
    given: set[str] = set()
    if offset:
        with workspace.reading() as (reader, spaces):
            for query in reader.queries(spaces.own, limit=_QUERIES_READ):
                if len(given) < offset and query.text == text[: limits.LOGGED_CHARACTERS]:
                    given.update(query.found)
    return given


def _understand(workspace: Workspace, found: Search, sources: list[Source], options: Options) -> _Meaning:
    """The query's vector and the lessons near it, once what is waiting for the model has had its turn."""
    waiting = 0
    lessons: dict[str, float] = {}
    try:
        embedder = workspace.models.embedder()
        given = options.vector
        vector = embedder.embed_query(found.query.embedding_text) if given is None else given
        for source in sources:
            spaces = source.selection.spaces
            learned = partial(source.workspace.store.learned, spaces, embedder.name, vector, _LESSONS)
            if source.workspace is workspace:
                ahead(learned, partial(statistics_of, [source], found.query.probe_keywords))
            if (seconds := options.catch_up_seconds) is not None:
                waiting += catch_up(source.workspace, embedder, spaces, seconds, source.selection)
            lessons |= learned()
        meaning = _Meaning(embedder.name, vector, embedder.profile, lessons)
    except ModelError as error:
        found.notices.append(f"{_BY_KEYWORDS} {error}")
        return _Meaning()
    if waiting:
        found.notices.append(
            f"Not embedded yet, and so found by keywords only: {counted(waiting, 'memory')}. "
            "`mossbook doctor --repair` finishes that now."
        )
    return meaning


def _load(pool: Pool, ranked: list[Ranked], query: Query) -> list[Match]:
    candidates, revisions = pool.candidates, pool.load([each.row for each in ranked])
    return [
        Match(
            Hit(revisions[each.row].memory, each.score, each.strong, each.why),
            query=query.text,
            row=each.row,
            passage=None if np.isnan(candidates.cosines[each.row]) else int(candidates.passages[each.row]),
            vector=candidates.vectors[each.row],
            cosine=None if np.isnan(cosine := float(candidates.cosines[each.row])) else cosine,
            counts=candidates.counts[each.row],
        )
        for each in ranked
        if each.row in revisions
    ]


def _rank_classically(
    workspace: Workspace, query: Query, candidates: Candidates, matches: list[Match], classic: Classic
) -> list[Match]:
    now, rescored = workspace.now(), []
    for match in matches:
        matched, cosine = (
            int(np.count_nonzero(candidates.counts[match.row, : len(query.keywords)])),
            float(candidates.cosines[match.row]),
        )
        shares = classic.shares(query.keywords, matched, cosine, match.hit.memory, now)
        hit = replace(
            match.hit, score=sum(shares.values()), why={name: each for name, each in shares.items() if each}
        )
        if hit.score >= classic.min_score:
            rescored.append(replace(match, hit=hit))
    return sorted(rescored, key=lambda match: -match.hit.score)


def _reranked(workspace: Workspace, found: Search, matches: list[Match]) -> list[Match]:
    try:
        reranker = workspace.models.reranker()
        return rerank(reranker, found.query, matches) if reranker else matches
    except ModelError as error:
        found.notices.append(f"The results were not reranked. {error}")
        return matches


class Verdict(NamedTuple):
    """Why a search has no strong hit."""

    text: str
    retired: Sequence[str] = ()  # the ids of archived or expired memories that would be strong


@one_snapshot()
def verdict(workspace: Workspace, query: str, filters: Mapping[str, Any], hits: Hits) -> Verdict | None:
    if not query.strip() or any(hit.strong for hit in hits):
        return None
    if not filters.get("status") and _may_hold_retired(workspace, filters):
        archive = search(
            workspace, query, {**filters, "status": "all"}, Options(limit=3, catch_up_seconds=None)
        )
        strong = [hit.memory for hit in archive.hits() if hit.strong]
        then = select(filters, workspace.spaces(), workspace.now(), workspace).now or workspace.now()
        if ids := [memory.id for memory in strong if not is_live(memory, then)]:
            return Verdict(f"Only archived or expired memories match strongly: {', '.join(ids)}.", ids)
    # A team's relay of version 0.1 matches the first two words.
    return Verdict("Nothing matches strongly; these are the closest." if hits else "Nothing matches.")


def _may_hold_retired(workspace: Workspace, filters: Mapping[str, Any]) -> bool:
    """Whether any archived or expired memory may pass. In a large store, searching is quicker."""
    with workspace.reading() as (reader, spaces):
        live = select(filters, spaces, workspace.now(), workspace)
        unarchived = reader.statistics(live.spaces, ()).memories
        if live.as_of or not live.spaces or unarchived > _COUNTED:
            return True
        in_use = Selection(spaces=live.spaces, now=live.now)
        archive = Selection(spaces=live.spaces, statuses=("archived",), types=TYPES)
        counts = together(partial(reader.count, in_use), partial(reader.count, archive))
    return counts != [unarchived, 0]
