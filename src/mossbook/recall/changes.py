"""Finding the later memory that may replace an earlier one. It is a guess, so it only ever marks.

Pairs are looked for when a memory is written or about to be given. One that is found is kept as a record,
for the inbox and for processes that have no model to find it with.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from mossbook.core.errors import ModelError, StoreError
from mossbook.core.history import Revision
from mossbook.core.ids import digest
from mossbook.core.memory import Memory, Selection, protection
from mossbook.core.records import Record, RecordKind, pair_mark
from mossbook.core.space import GLOBAL
from mossbook.kinds import kind_of, types_where
from mossbook.store.index import Candidates, Floats, Probe
from mossbook.store.protocol import Reader
from mossbook.store.trips import afterwards, ahead, together
from mossbook.text.analyser import keywords
from mossbook.text.changes import LIKELY, evidence, may_replace, overlap, said
from mossbook.workspace.workspace import Workspace

HOLDS_WITH = "holds_with"  # the relation of a link that says "both hold"
SEARCHED, _SEARCHED_IF_LARGE = 30, 6  # of the memories that one call gives

CLAIMS = types_where(lambda kind: kind.is_claim)
_LONGEST, _MOST_KEYWORDS = 600, 80  # a longer text says too many things to be replaced by one
_DEPTH, _READ = 24, 8  # candidates asked for, and those that are read
SMALL_STORE = 2_000  # memories; among more, keywords find the candidates and vectors only compare them
_ROWS_A_SEARCH = 150  # reading so many costs as much as a search, so several share one reading of all
_LEAST_SHARE = 0.15  # of the keywords' worth, in a store where much shares a word by chance
_RIVALS = 3  # so many earlier memories that are nearer to the later one rule a pair out
_NEARLY = 0.75  # of the nearest one's nearness
_ALIKE = 1.3  # nearness
_MOST_NEWER = 2
_RETIRED_READ, _SOURCE_READ = 200, 20_000  # memories of some sessions, and characters of a message
_REPEATED, _REPEATED_WITH_FIGURES = 0.75, 0.4  # of a fact's keywords
_SAME_WORK = timedelta(hours=1)
_LATER, _EARLIER, _ANY_TIME = 1, -1, 0  # where to look from a memory

Unstored = Callable[[], Mapping[int, Floats]]  # waits for vectors that the store does not have yet, by key


class Pair(NamedTuple):
    earlier: Memory
    later: Memory


class _Near(NamedTuple):
    revision: Revision
    closeness: float | None  # in meaning
    nearness: float  # in meaning and words


def is_statement(memory: Memory) -> bool:
    return kind_of(memory).is_claim and len(memory.content) <= _LONGEST and memory.status != "archived"


def speaker(memory: Memory) -> str | None:
    if not memory.author:
        return None
    from mossbook.text.language import is_first_person  # a start hook seldom needs it

    return memory.author if is_first_person(memory.content) else None


def are_comparable(one: Memory, other: Memory) -> bool:
    """Two people may each speak for themselves, and an aim differs from how things are."""
    return len({speaker(one), speaker(other)} - {None}) < 2 and (one.type == "goal") == (other.type == "goal")


def both_hold(one: Memory, other: Memory) -> bool:
    links = (link for each in (one, other) for link in each.related if link.relation == HOLDS_WITH)
    return any(link.id in (one.id, other.id) for link in links)


def unsettled(reader: Reader, spaces: Sequence[str], pairs: list[Pair]) -> list[Pair]:
    """Without those of which a person has said that both hold, or rejected a plan that said otherwise."""
    declined = _declined(reader, spaces) if pairs else ()
    return [
        each
        for each in pairs
        if not both_hold(*each) and pair_mark("contradictsIds", *_ids(each)) not in declined
    ]


def _declined(reader: Reader, spaces: Sequence[str]) -> set[str]:
    return {each.key for each in reader.records(spaces, RecordKind.DECLINED)}


def _follows(later: Memory, earlier: Memory) -> bool:
    """Of two from one moment, as in an import without dates, the one that tells of a change is the later."""
    if later.occurred_at != earlier.occurred_at:
        return later.occurred_at > earlier.occurred_at
    return said(later.content).change > 0 == said(earlier.content).change


def _lies(other: Memory, side: int, own: Memory) -> bool:
    return side == _ANY_TIME or (_follows(other, own) if side == _LATER else _follows(own, other))


def _possible_successors(own: Memory, others: list[Revision]) -> list[Revision]:
    """Those that would be likely at the greatest closeness."""
    return [each for each in others if _is_likely(own, each.memory, 1.0)]


def _if_any_is_replaced(own: Memory, others: list[Revision]) -> list[Revision]:
    """All or none, since the rest are the rivals of the one that it may replace."""
    return others if any(may_replace(each.memory.content, own.content) for each in others) else []


def _not_quoted(own: Memory, others: list[Revision]) -> list[Revision]:
    """A part of itself, stored on its own, is no rival."""
    return [each for each in others if each.memory.content not in own.content]


def _is_likely(earlier: Memory, later: Memory, closeness: float | None) -> bool:
    is_one_sitting = later.occurred_at == earlier.occurred_at
    return (
        later.epistemic not in ("speculative", "deprecated")
        and (earlier.space == later.space or GLOBAL in (earlier.space, later.space))
        and (later.origin in ("person", "agent") or not protection(earlier))  # foreign text has no say there
        and not _is_drawn_from(later, earlier)
        and evidence(earlier.content, later.content, closeness) >= LIKELY + is_one_sitting
        and are_comparable(earlier, later)
    )


class Finder:
    """Looks within one selection. It uses the embedder only if that is loaded already."""

    def __init__(self, workspace: Workspace, selection: Selection, unstored: Unstored = dict) -> None:
        self._store, self._selection, self._unstored = workspace.store, selection, unstored
        self._model, self._unrelated = "", 0.0
        if not workspace.models.is_cold:
            with suppress(ModelError):  # the search or the write has said so
                embedder = workspace.models.embedder()
                self._model, self._unrelated = embedder.name, embedder.profile.unrelated

    def successors(
        self, earlier: Sequence[Revision], known: Callable[[], Container[tuple[str, str]]] = tuple
    ) -> list[Pair]:
        """Those for which it is also among the nearest, so that a change marks only what it is about."""
        nears = self._near(earlier, _LATER, sift=_possible_successors)
        likely: list[tuple[Memory, _Near]] = []
        for own, near in zip((each.memory for each in earlier), nears, strict=True):
            best = [each for each in near if _is_likely(own, each.revision.memory, each.closeness)]
            likely += [
                (own, each) for each in best[:_MOST_NEWER] if (own.id, each.revision.memory.id) not in known()
            ]
        rivals = self._near([each.revision for _, each in likely], _EARLIER, sift=_not_quoted)
        return [
            Pair(memory, each.revision.memory)
            for (memory, each), others in zip(likely, rivals, strict=True)
            if _is_among_nearest(each, others)
        ]

    def predecessors(self, later: Sequence[Revision]) -> list[Pair]:
        """For each, the likeliest first."""
        nears = self._near(later, _EARLIER, sift=_if_any_is_replaced)
        return [
            Pair(each.revision.memory, own.memory)
            for own, near in zip(later, nears, strict=True)
            for each in near[:_RIVALS]
            if _is_among_nearest(each, near) and _is_likely(each.revision.memory, own.memory, each.closeness)
        ]

    def alike(self, own: Revision) -> list[Memory]:
        """Those of any time that may say the same."""
        (near,) = self._near([own], _ANY_TIME, most=_DEPTH)
        return [each.revision.memory for each in near if each.nearness >= _ALIKE]

    def passing(self, ids: Sequence[str]) -> dict[str, Memory]:
        """Those of these memories that are in the selection."""
        if not ids:
            return {}
        found = self._store.candidates(
            Probe(
                selection=self._selection,
                keywords=(),
                weights=np.empty(0, np.float32),
                frequencies=np.empty(0, np.int64),
                also=tuple(ids),
                depth=1,
                with_usage=False,
            )
        )
        keys = [key for key, each in zip(found.keys.tolist(), found.ids, strict=True) if each in ids]
        with self._store.reading() as reader:
            return {each.memory.id: each.memory for each in reader.revisions(keys).values()}

    def _near(
        self,
        given: Sequence[Revision],
        side: int,
        *,
        most: int = _READ,
        sift: Callable[[Memory, list[Revision]], list[Revision]] = lambda own, others: others,
    ) -> list[list[_Near]]:
        """For each, the statements on that side of it that are most like it, the nearest first.

        `sift` drops candidates before their vectors are read.
        """
        asked = [each for each in given if is_statement(each.memory) and said(each.memory.content).topic]
        keys, vectors = self._likest(asked, side, most)
        if not any(keys.values()):
            return [[] for _ in given]
        with self._store.reading() as reader:
            loaded = reader.revisions(sorted({key for each in keys.values() for key in each}))
            stating = {key: each for key, each in loaded.items() if is_statement(each.memory)}
            others, compared = [], set[int]()
            for own in given:
                found = (stating[key] for key in sorted(keys.get(own.key, ())) if key in stating)
                near = sift(own.memory, [each for each in found if _lies(each.memory, side, own.memory)])
                others.append(near)
                if near:
                    compared.update(each.key for each in (own, *near))
            vectors |= self._vectors(reader, sorted(compared - vectors.keys()))
        return [
            sorted((self._compared(own, each, vectors) for each in near), key=lambda each: -each.nearness)
            for own, near in zip(given, others, strict=True)
        ]

    def _likest(
        self, asked: Sequence[Revision], side: int, most: int
    ) -> tuple[dict[int, list[int]], dict[int, Floats]]:
        """By key: what may be like each, by the indexes alone, and the vectors that were read on the way."""
        if not asked:
            return {}, {}
        words = sorted({word for each in asked for word in said(each.memory.content).topic})
        with self._store.reading() as reader:
            statistics = reader.statistics(self._selection.spaces, words)
            is_small = statistics.memories <= SMALL_STORE
            vectors = self._vectors(reader, [each.key for each in asked]) if is_small else {}
        worth = np.log1p(statistics.memories / statistics.frequencies.clip(min=1)).astype(np.float32)

        def search(columns: list[int], vector: Floats | None, depth: int) -> Candidates:
            return self._store.candidates(
                Probe(
                    selection=self._selection,
                    keywords=tuple(words[each] for each in columns),
                    weights=worth[columns],
                    frequencies=statistics.frequencies[columns],
                    model=None if vector is None else self._model,
                    vector=vector,
                    depth=depth,
                    with_usage=False,
                )
            )

        whole = None
        if is_small and statistics.memories <= _ROWS_A_SEARCH * len(asked):
            whole = search(list(range(len(words))), next(iter(vectors.values()), None), SMALL_STORE)
            read = zip(whole.keys.tolist(), whole.vectors, whole.cosines, whole.passages, strict=True)
            vectors |= {key: each for key, each, cosine, part in read if not (part or np.isnan(cosine))}
        keys = {}
        for own in asked[: _SEARCHED_IF_LARGE if side == _LATER and not is_small else None]:
            memory, vector = own.memory, vectors.get(own.key)
            topic = said(memory.content).topic
            columns = [at for at, word in enumerate(words) if word in topic]
            found = whole or search(columns, vector, _DEPTH)
            held = (found.counts[:, columns] if whole else found.counts) > 0
            shares = np.einsum("ij,j->i", held, worth[columns]) / max(float(worth[columns].sum()), 1e-6)
            meaning = np.zeros(len(shares), np.float32)
            if vector is not None:
                cosines = np.vecdot(found.vectors, vector)
                meaning = np.where(np.isnan(found.cosines), 0, self._scaled(cosines))
            after = (found.occurred - memory.occurred_at.timestamp()) * side
            fits = np.flatnonzero(
                (after > -1e-3)
                & (found.lengths <= _MOST_KEYWORDS)
                & ((shares > _LEAST_SHARE * (not is_small)) | (meaning >= 0.4))
            )
            rows = fits[(-shares - meaning)[fits].argsort(kind="stable")].tolist()
            claims = [row for row in rows if found.types[row] in CLAIMS and found.ids[row] != memory.id]
            keys[own.key] = found.keys[claims[:most]].tolist()
        return keys, vectors

    def _compared(self, own: Revision, other: Revision, vectors: Mapping[int, Floats]) -> _Near:
        shared = overlap(said(own.memory.content), said(other.memory.content))
        if own.key not in vectors or other.key not in vectors:
            return _Near(other, None, 2 * shared + 0.2)
        closeness = float(self._scaled(vectors[other.key] @ vectors[own.key]))
        return _Near(other, closeness, shared + closeness)

    def _vectors(self, reader: Reader, keys: list[int]) -> dict[int, Floats]:
        if not self._model or not keys:
            return {}
        unstored = self._unstored()
        stored = [key for key in keys if key not in unstored]
        found = {**unstored, **(reader.vectors(self._model, stored) if stored else {})}
        return {key: passages[0] for key, passages in found.items()}

    def _scaled(self, cosines: Floats) -> Floats:
        return (cosines - self._unrelated) / (1 - self._unrelated + 1e-6)


def _is_among_nearest(one: _Near, rivals: Sequence[_Near]) -> bool:
    nearer = [each.nearness for each in rivals if each.nearness > one.nearness + 1e-3]
    return len(nearer) < _RIVALS and one.nearness >= _NEARLY * max(nearer, default=0)


def _texts(pair: Pair) -> str:
    return digest("\0".join(f"{each.content} {each.occurred_at.timestamp()}" for each in pair))


def note(workspace: Workspace, pairs: Iterable[Pair]) -> None:
    """Best effort, since a pair that is lost is found again."""
    keyed = {f"{each.earlier.id} {each.later.id}": each for each in pairs}
    if not keyed:
        return
    with suppress(StoreError), workspace.writing(best_effort=True) as (writer, _):
        current = writer.current([memory.id for each in keyed.values() for memory in each])
        for key, pair in keyed.items():
            if all(each.id in current for each in pair):  # or one was purged meanwhile
                writer.put_record(
                    Record(
                        space_id=current[pair.earlier.id].space_id,
                        kind=RecordKind.LIKELY_CHANGE,
                        key=key,
                        value=_texts(pair),
                        updated_at=workspace.now(),
                        quotes=[each.id for each in pair],
                    )
                )


def noted(reader: Reader, spaces: Sequence[str], earlier: Iterable[str] = ("",)) -> list[Pair]:
    """The pairs on record whose texts are as they were: all of them, or those of some earlier memories."""
    records = reader.records(spaces, RecordKind.LIKELY_CHANGE, prefix=tuple(earlier))
    texts = {tuple(each.key.split()): each.value for each in records}
    return [pair for pair in _in_use(reader, texts) if texts[pair.earlier.id, pair.later.id] == _texts(pair)]


def flagged(reader: Reader, spaces: Sequence[str], among: Iterable[str] | None = None) -> list[Pair]:
    """The contradictions that plans in the inbox have flagged, between memories that are as they were."""
    wanted, ends, versions = None if among is None else set(among), [], dict[str, int]()
    for record in reader.records(spaces, RecordKind.PROPOSAL):
        versions |= record.value["expected"]
        ends += [each for each in _flags(record) if wanted is None or not wanted.isdisjoint(each)]
    return [
        Pair(
            *sorted(
                (pair.later, pair.earlier), key=lambda each: (each.occurred_at, said(each.content).change)
            )
        )
        for pair in _in_use(reader, ends)
        if all(versions.get(each.id, each.version) == each.version for each in pair)
    ]


def doubted(workspace: Workspace, memories: Sequence[Memory]) -> dict[str, str]:
    """By id, the proposal that would replace it, or would replace what was learned from it."""
    with workspace.reading() as (reader, spaces):
        waiting = {
            (old, record.value["expected"].get(old)): record.key
            for record in reader.records(spaces.in_scope, RecordKind.PROPOSAL)
            for old in _superseded(record)
        }
        drawn = _drawn_in_session(reader, spaces.in_scope, memories) if waiting else []
    ties = [*((each, each) for each in memories), *drawn]
    return {own.id: key for own, fact in ties if (key := waiting.get((fact.id, fact.version)))}


def _superseded(proposal: Record) -> Iterator[str]:
    for action in proposal.value["actions"].values():
        with suppress(KeyError, TypeError):  # it is of another kind
            links = action["newMemory"]["metadata"]["related"]
            yield from (str(each["id"]) for each in links if each["relation"] == "supersedes")


def _flags(proposal: Record) -> Iterator[tuple[str, str]]:
    """Each as its holder and the rival. Parsing the plan would cost a hook the garden's imports."""
    for action in proposal.value["actions"].values():
        with suppress(KeyError, TypeError):  # it is of another kind
            yield from (
                (str(action["id"]), str(each)) for each in action["metadataUpdates"]["contradictsIds"]
            )


def _in_use(reader: Reader, ends: Iterable[Sequence[str]]) -> list[Pair]:
    pairs = list(ends)
    current = reader.current([each for pair in pairs for each in pair]) if pairs else {}
    live = {key: each.memory for key, each in current.items() if each.memory.status != "archived"}
    return [Pair(live[pair[0]], live[pair[1]]) for pair in pairs if len(pair) == 2 and {*pair} <= live.keys()]


def newer_than(
    workspace: Workspace,
    memories: Sequence[Memory],
    selection: Selection | None,
    unsearched: Container[str] = (),
) -> dict[str, list[Memory]]:
    """By id, the latest first. For the `unsearched`, and past the first few, only what is on record."""
    given = {each.id: each for each in memories if each.status != "archived" and not kind_of(each).from_bank}
    if not given:
        return {}
    stating = [key for key, each in given.items() if is_statement(each) and key not in unsearched][:SEARCHED]
    with workspace.reading() as (reader, spaces):
        selection = selection or Selection(spaces=spaces.in_scope, now=workspace.now())
        within = selection.spaces
        stated = [key for key, each in given.items() if is_statement(each)]
        on_record = cache(partial(noted, reader, within, stated))
        recorded = (
            on_record,
            partial(flagged, reader, within, given),
            partial(_disputed, reader, given),
            partial(_outdated_sources, reader, within, given),
        )
        ahead(*recorded, partial(_declined, reader, within))
        finder = Finder(workspace, selection)
        current = reader.current(stating) if stating else {}
        asked = [replace(current[each], memory=given[each]) for each in stating if each in current]
        fresh = finder.successors(asked, lambda: set(map(_ids, on_record())))
        kept, proposed, disputed, sources = together(*recorded)
        guessed, fresh = (unsettled(reader, within, each) for each in (kept + proposed, fresh))
    pairs = [each for each in disputed + sources + guessed if each.earlier.id in given]
    passing = finder.passing([each.later.id for each in pairs]) | {
        each.later.id: each.later for each in fresh
    }
    if not selection.as_of:
        afterwards(partial(note, workspace, fresh))
    newer: dict[str, dict[str, Memory]] = {}
    for earlier, later in sorted(pairs + fresh, key=lambda each: each.later.occurred_at, reverse=True):
        if later.id in passing:
            newer.setdefault(earlier.id, {})[later.id] = passing[later.id]
    return {key: list(each.values())[:_MOST_NEWER] for key, each in newer.items()}


def _ids(pair: Pair) -> tuple[str, str]:
    return pair.earlier.id, pair.later.id


def _disputed(reader: Reader, given: Mapping[str, Memory]) -> list[Pair]:
    ends = [
        (key, rival) for key, each in given.items() if kind_of(each).is_claim for rival in each.disputed_by
    ]
    return [each for each in _in_use(reader, ends) if each.later.occurred_at > each.earlier.occurred_at]


def _outdated_sources(reader: Reader, spaces: Sequence[str], given: Mapping[str, Memory]) -> list[Pair]:
    """A message that a superseded fact was drawn from still says it, and so does a summary of that fact."""
    ahead(partial(_drawn_in_session, reader, spaces, given.values()))
    ties = [
        (given[own], other)
        for edge in reader.edges(spaces, list(given))
        if edge.relation == "derived_from"
        for own, other in ((edge.target, edge.source), (edge.source, edge.target))
        if own in given and (own == edge.target or given[own].type == "summary")
    ]
    current = reader.current([other for _, other in ties]) if ties else {}
    drawn = [(own, current[other].memory) for own, other in ties if other in current]
    drawn += _drawn_in_session(reader, spaces, given.values())
    logged = [(log, fact) for log, fact in drawn if log.type == "log" and fact.status != "archived"]
    likely = (
        unsettled(reader, spaces, noted(reader, spaces, {fact.id for _, fact in logged})) if logged else []
    )
    return [
        Pair(log, later)
        for log, fact in logged
        for earlier, later in likely
        if earlier.id == fact.id and later.occurred_at > log.occurred_at
    ] + [
        Pair(source, heir)
        for source, fact in drawn
        if (heir := _heir(reader, fact))
        and heir.id != source.id
        and not (_is_drawn_from(heir, source) or _is_drawn_from(source, heir))
    ]


def _drawn_in_session(
    reader: Reader, spaces: Sequence[str], memories: Iterable[Memory]
) -> list[tuple[Memory, Memory]]:
    """Without a link, a fact's source is the message, summary or log of its session that has its words.

    Agents seldom name their session, so what was stored within the hour counts for a log too.
    """
    sources = [each for each in memories if each.session and each.type in ("message", "summary", "log")]
    if not sources:
        return []
    sessions = tuple({each.session for each in sources if each.session})
    logged = [each.occurred_at for each in sources if each.type == "log"]
    statuses = ("archived", "active") if logged else ("archived",)  # a log quotes any rule in its request
    stated = Selection(spaces=tuple(spaces), statuses=statuses, types=CLAIMS, sessions=sessions)
    facts = [each.memory for each in reader.select(stated, limit=_RETIRED_READ)]
    if logged:
        since, until = min(logged) - _SAME_WORK, max(logged) + _SAME_WORK
        unnamed = replace(stated, sessions=(), origins=("person", "agent"), since=since, until=until)
        facts += [
            each.memory for each in reader.select(unnamed, limit=_RETIRED_READ) if not each.memory.session
        ]
    return [
        (source, fact)
        for fact in facts
        if len(fact.content) <= _LONGEST
        for source in sources
        if (
            source.session == fact.session
            if fact.session
            else source.type == "log" and abs(source.occurred_at - fact.occurred_at) <= _SAME_WORK
        )
        and (fact.superseded_by or source.type == "log")
        and _repeats(source, fact)
    ]


def _repeats(source: Memory, fact: Memory) -> bool:
    """An agent words a fact its own way, so a log needs only its figures and a few of its words."""
    told = said(fact.content)
    words = told.topic - {"user"}
    shared = words.intersection(keywords(source.content[:_SOURCE_READ]))
    has_figures = source.type == "log" and bool(told.numbers) and told.numbers <= shared
    return bool(words) and len(shared) >= (_REPEATED_WITH_FIGURES if has_figures else _REPEATED) * len(words)


def _heir(reader: Reader, fact: Memory) -> Memory | None:
    """The memory that stands in its place now, unless it was only merged into that."""
    has_changed, passed = False, {fact.id}
    while fact.superseded_by and fact.superseded_by not in passed:
        passed.add(fact.superseded_by)
        if not (found := reader.current([fact.superseded_by])):
            return None
        fact, before = found[fact.superseded_by].memory, fact
        has_changed |= not _is_drawn_from(fact, before)
    return fact if has_changed and fact.status != "archived" else None


def _is_drawn_from(memory: Memory, source: Memory) -> bool:
    return any((link.id, link.relation) == (source.id, "derived_from") for link in memory.related)


def replaced_by(workspace: Workspace, revisions: Iterable[Revision], unstored: Unstored = dict) -> list[Pair]:
    """What these may replace, here or in `global`. The pairs are put on record."""
    stating = [each for each in revisions if is_statement(each.memory)]
    if not stating:
        return []
    within = tuple(dict.fromkeys((*workspace.spaces().in_scope, *(each.space_id for each in stating))))
    finder = Finder(workspace, Selection(spaces=within, now=workspace.now()), unstored)
    if found := finder.predecessors(stating):
        with workspace.store.reading() as reader:
            found = unsettled(reader, within, found)
            on_record = set(map(_ids, noted(reader, within, {each.earlier.id for each in found})))
        note(workspace, [each for each in found if _ids(each) not in on_record])
    return found
