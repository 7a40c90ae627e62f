"""What to put before a prompt: the matches for each thing that it asks, without repeats, within a budget."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, zip_longest
from typing import Any

from mossbook.core import limits
from mossbook.core.ids import short_id
from mossbook.core.memory import Memory, is_live, protection
from mossbook.kinds import explanation
from mossbook.recall import profile, timeline
from mossbook.recall.changes import SMALL_STORE
from mossbook.recall.excerpts import best_passage, opening
from mossbook.recall.filters import INJECTABLE
from mossbook.recall.gate import judged
from mossbook.recall.glossary import named_terms, renderings
from mossbook.recall.packer import Packer, is_section
from mossbook.recall.query import analyse
from mossbook.recall.results import Context, Hit, Match
from mossbook.recall.search import Options, Search, search, search_each
from mossbook.text import values
from mossbook.text.analyser import keywords
from mossbook.text.prompt_tags import inert
from mossbook.text.requests import MOST_QUERIES, queries_in
from mossbook.text.secrets import redact
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.workspace import Workspace

_CONSIDERED = 30
_CATCH_UP_SECONDS = 3.0
_RUNNER_UP_SHARE = 3  # the second best comes whole within this part of the room
_CHECKED = 3
_NAMED = 8
_USUAL_TOKENS = 50  # of an entry; a section's length is not held against it
_ALIKE = 1.5  # how fast a match loses its worth as it nears one that is given
_LOGS = {name: INJECTABLE[name] for name in ("epistemic", "origin")}
_GLOSSARY_SHARE = 3  # this part of the budget is kept for named terms that do not fit in full
_FEW_DOCUMENTS, _MOST_DOCUMENTS = 3, 5
_SECTIONS_OF_A_DOCUMENT = 3
_CLOSE_TO_BEST = 0.3  # of its score; a further section, or a document beyond the few, must be that close
_SAME_MEANING = 0.9
_SAME_WORDS = 0.85
_NEGATION = re.compile(r"\b(?:not|no|never|none|without|cannot)\b|n['’]t\b|[不没無无别]", re.IGNORECASE)
_PARTICULAR = re.compile(r"\d+|(?<=[\w,] )[A-Z]\w*")  # numbers, and names inside a sentence


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class _Piece:
    match: Match
    text: str
    keywords: frozenset[str]

    @property
    def memory(self) -> Memory:
        return self.match.hit.memory


def find_context(
    workspace: Workspace,
    prompt: object,
    filters: Mapping[str, Any],
    *,
    unasked: bool = False,
    earlier: str = "",
) -> Search:
    """`unasked` is for a hook, which does not wait for vectors, and gives weaker matches with the strong.

    `earlier` is what the prompt refers to, from the conversation.
    """
    given = {name: value for name, value in filters.items() if value}
    text = redact(values.text("" if prompt is None else prompt, "The query", limits.QUERY_CHARACTERS))[
        0
    ].strip()
    texts = [*queries_in(text), *[f"{text} {earlier}"] * bool(earlier)][-MOST_QUERIES:]
    options = Options(limit=_CONSIDERED, catch_up_seconds=0 if unasked else _CATCH_UP_SECONDS)
    searches = search_each(workspace, texts, {**INJECTABLE, **given}, options)
    found = _merged(searches, unasked)
    if found.query.text != text:
        found.query = analyse(text, workspace.now())
    if logs := timeline.asked_for(workspace, found.query, {**_LOGS, **given}, _CONSIDERED):
        found.matches, found.is_timeline = [Match(Hit(each, 0.0, True)) for each in logs], True
        return found
    named = named_terms(workspace, found.query.text, {**INJECTABLE, **given})
    named = [term for term in named if term.id not in found.ruled_out]
    others = {match.hit.memory.id: match for match in found.matches}
    leading = [others.pop(term.id, Match(Hit(term, 0.0, True))) for term in named]
    found.named = [term.id for term in named]
    found.matches = [
        *(replace(each, hit=replace(each.hit, strong=True)) for each in leading),
        *others.values(),
    ]
    return found


def passed_over(workspace: Workspace, prompt: str) -> str:
    """For an empty context: the strong matches that it may not hold. It gives their ids, never their text."""
    options = Options(limit=_CONSIDERED, catch_up_seconds=None)
    hits = search(workspace, prompt, {"status": "all"}, options).hits()
    groups: dict[str, list[str]] = {}
    for memory in [hit.memory for hit in hits if hit.strong][:_NAMED]:
        groups.setdefault(_why_passed_over(memory, workspace.now()), []).append(short_id(memory.id))
    listed = "; ".join(f"{' '.join(ids)} ({why})" for why, ids in groups.items())
    return listed and f"These match strongly, but are not given as context: {listed}."


def _why_passed_over(memory: Memory, now: datetime) -> str:
    if not is_live(memory, now):
        return "archived" if memory.status == "archived" else "expired"
    barred = (
        getattr(memory, name) for name, allowed in INJECTABLE.items() if getattr(memory, name) not in allowed
    )
    return next(barred, "outside this scope")


def _merged(searches: list[Search], unasked: bool) -> Search:
    """The best of each query in turn, so that none crowds out another."""
    reasons: list[Match] = []
    lists = []
    ruled_out = {memory_id for each in searches for memory_id in each.ruled_out}
    for each in searches:
        each.matches = [match for match in each.matches if match.hit.memory.id not in ruled_out]
        strong = [match for match in each.matches if match.hit.strong]
        own, worthy = judged(each) if unasked else (strong, strong)
        reasons += own
        lists += [worthy] * bool(own)
    matches: dict[str, Match] = {}
    for match in filter(None, chain(*zip_longest(*lists))):
        known = matches.setdefault(match.hit.memory.id, match)
        if match.hit.strong and not known.hit.strong:
            matches[match.hit.memory.id] = match
    return replace(
        searches[0],
        matches=list(matches.values()),
        notices=list(dict.fromkeys(said for each in searches for said in each.notices)),
        reasons=[each.hit.memory.id for each in reasons] if unasked else None,
        ruled_out=ruled_out,
        queries=max(len(lists), 1),
    )


def pack(
    workspace: Workspace,
    found: Search,
    *,
    budget: int,
    most: int,
    seen: Collection[str] = (),
    cites: bool = True,
) -> Context:
    """`seen` names memories that the reader has already; they and their repeats are passed over."""
    if found.is_timeline:
        return timeline.packed(workspace, [hit.memory for hit in found.hits()], budget)
    is_about_person = profile.is_asked_in(workspace, found.query.text, found.selection)
    strong = [hit.memory for hit in found.hits() if hit.strong]
    if is_about_person and (members := profile.about_the_person(workspace, strong)):
        told = profile.packed(workspace, members, budget, is_asked=True)
        return Context(told.text, told.tokens, told.ids, told.omitted, list(map(inert, found.notices)))
    packer = Packer(budget, workspace, found.selection, cites=cites)
    packer.seen = seen
    every = _focused(_distinct(found))
    pieces = [piece for piece in every if piece.memory.id not in seen]
    if found.reasons is not None:
        pieces = _worthiest(pieces, found, packer)
    guarded = [piece for piece in pieces if protection(piece.memory)]
    unguarded = [piece for piece in pieces if not protection(piece.memory)]
    # What the reader has already may have been replaced since.
    known = [piece for piece in every[:most] if piece.memory.id in seen]
    best = (guarded + _terms_first(unguarded, found.named, most))[:most]
    # In a large store, a search for what may replace a memory costs as much as the prompt's own.
    is_hurried = found.reasons is not None and found.memories > SMALL_STORE
    unsearched = [piece.memory.id for piece in best[_CHECKED:] + known[_CHECKED:] if is_hurried]
    ordered = packer.cautions.newer_first((piece.memory for piece in known + best), unsearched)
    chosen = _first([each for each in ordered if each.id not in seen], most)
    texts = {piece.memory.id: piece.text for piece in every + pieces}
    # An opening might leave out the very change that makes it newer.
    newer = {each.id for memory in ordered for each in packer.cautions.ahead_of(memory)}
    texts |= {piece.memory.id: piece.text for piece in every if piece.memory.id in newer}
    found.glimpsed -= newer
    named = [piece.memory for piece in unguarded if piece.memory.id in found.named]
    for_terms = estimate_tokens(renderings(named[1:], budget // _GLOSSARY_SHARE))
    # Room is kept for the summary of each protected memory that is still to come.
    kept = [packer.cost(each, each.summary) if protection(each) else 0 for each in chosen]
    for index, memory in enumerate(chosen):
        text = texts.get(memory.id) or best_passage(found.query, Match(Hit(memory, 0.0, True)))
        spare = sum(kept[index + 1 :]) + for_terms * (not kept[index])
        if (not kept[index] and packer.lacks_newer(memory)) or packer.add(memory, text, spare=spare):
            continue
        if kept[index]:
            if not packer.add(memory, memory.summary):
                packer.add(memory, "")
        elif not packer.ids:
            packer.add_cut(memory, text, spare=spare)
    if glossary := renderings([each for each in named if each.id not in packer.ids], packer.room - 1):
        packer.add_element(glossary)
    listed = [match.hit.memory.id for match in found.matches if match.hit.strong]
    omitted = [each for each in listed if each not in packer.ids and each not in seen]
    notices = list(map(inert, found.notices))  # they go beside the text, and may quote a file's name
    return Context(packer.text, estimate_tokens(packer.text), packer.ids, omitted, notices)


def _worthiest(pieces: list[_Piece], found: Search, packer: Packer) -> list[_Piece]:
    """Those that fill the room best, in their order, and none unless one of them is a reason to speak.

    The chance that a match is wanted falls with its place, and with its likeness to one that is chosen. Past
    the first two, a long one is given by its opening, unless room is left.
    """
    reasons = {*(found.reasons or ()), *found.named}
    if not any(each.memory.id in reasons for each in pieces):
        return []
    texts, costs, worth = {}, {}, {}
    for place, piece in enumerate(pieces):
        memory, turn = piece.memory, place // found.queries
        is_owed = not turn or memory.id in found.named or (protection(memory) and piece.match.hit.strong)
        # One long match must leave room for the best of the other queries, and a runner-up for the rest.
        share = packer.room // found.queries if is_owed else packer.room // _RUNNER_UP_SHARE * (turn == 1)
        is_whole = protection(memory) or is_section(memory) or (is_owed and found.queries == 1)
        is_whole = is_whole or estimate_tokens(piece.text) <= share
        texts[piece] = piece.text if is_whole else opening(piece.text)
        costs[piece] = packer.cost(memory, texts[piece])
        cost = min(costs[piece], _USUAL_TOKENS) if is_section(memory) else costs[piece]
        worth[piece] = math.inf if is_owed else 1 / (turn + 1) / cost
    likeness = dict.fromkeys(pieces, 0.0)
    chosen, room = set[_Piece](), packer.room
    while worth:
        piece = max(worth, key=lambda each: worth[each] * math.exp(-_ALIKE * likeness[each]))
        if worth.pop(piece) == math.inf or costs[piece] <= room:
            chosen.add(piece)
            room -= costs[piece]
            for other in worth:
                if piece.match.vector is not None and other.match.vector is not None:
                    likeness[other] = max(likeness[other], float(piece.match.vector @ other.match.vector))
    given = []
    for piece in (each for each in pieces if each in chosen):
        more = packer.cost(piece.memory, piece.text) - costs[piece]
        if texts[piece] == piece.text or more <= room:
            given.append(piece)
            room -= more
        else:
            given.append(replace(piece, text=texts[piece]))
            found.glimpsed.add(piece.memory.id)
    return given


def _first(memories: list[Memory], most: int) -> list[Memory]:
    """A guess at what is newer takes no protected memory's place."""
    staying = {each.id for each in sorted(memories, key=lambda each: not protection(each))[:most]}
    return [each for each in memories if each.id in staying]


def _terms_first(pieces: list[_Piece], named: Collection[str], most: int) -> list[_Piece]:
    """The terms that a prompt names take up to half of the places, and any that are left over."""
    own = [piece for piece in pieces if piece.match.hit.memory.id in named]
    others = [piece for piece in pieces if piece.match.hit.memory.id not in named]
    half = max(1, most // 2)
    return own[:half] + others + own[half:]


def _distinct(found: Search) -> list[_Piece]:
    pieces: list[_Piece] = []
    for match in found.matches:
        text = best_passage(found.query, match)
        piece = _Piece(match, text, frozenset(keywords(text)))
        memory = match.hit.memory
        says_more = memory.id in found.named or explanation(memory)  # than the text that is compared
        if protection(memory) or says_more or not any(_repeats(piece, earlier) for earlier in pieces):
            pieces.append(piece)
    return pieces


def _focused(pieces: list[_Piece]) -> list[_Piece]:
    """The few best sections of the few best documents, and every other memory."""
    best = next((each.match.hit.score for each in pieces if is_section(each.match.hit.memory)), 0.0)
    taken: Counter[str] = Counter()
    kept = []
    for piece in pieces:
        hit = piece.match.hit
        if is_section(hit.memory):
            file, is_close = hit.memory.extra["file"], best - hit.score <= _CLOSE_TO_BEST * abs(best)
            if file in taken:
                has_room = is_close and taken[file] < _SECTIONS_OF_A_DOCUMENT
            else:
                has_room = len(taken) < (_MOST_DOCUMENTS if is_close else _FEW_DOCUMENTS)
            if not has_room:
                continue
            taken[file] += 1
        kept.append(piece)
    return kept


def _repeats(piece: _Piece, earlier: _Piece) -> bool:
    """Alike is not the same: a new number or name, or a "not", makes it worth its tokens."""
    own, other = piece.match.vector, earlier.match.vector
    same_meaning = own is not None and other is not None and float(own @ other) >= _SAME_MEANING
    if not same_meaning and len(piece.keywords & earlier.keywords) < _SAME_WORDS * max(
        len(piece.keywords), 1
    ):
        return False
    known = set(re.findall(r"\d+|\w+", earlier.text.casefold())) | set(re.findall(r"\d+", earlier.text))
    adds_particulars = any(each.casefold() not in known for each in _PARTICULAR.findall(piece.text))
    return not adds_particulars and bool(_NEGATION.search(piece.text)) == bool(_NEGATION.search(earlier.text))
