"""The profile: what an agent is given whatever its task. It needs no model, so a hook's is the same."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from mossbook.core.ids import short_id
from mossbook.core.memory import PINNED, PROTECTING_TAGS, UNPINNED, Memory, Selection, protection, tag_key
from mossbook.core.plain import Plain
from mossbook.core.space import GLOBAL
from mossbook.recall.filters import INJECTABLE, select
from mossbook.recall.keyword_search import by_keywords
from mossbook.recall.packer import Packer, is_section
from mossbook.store.protocol import Order, Reader
from mossbook.text.display import counted
from mossbook.text.prompt_tags import element
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.workspace import Workspace

SHARE = 0.8  # of a start's budget
TRUSTED = ("person", "agent")
MOST_TAGGED = 2_000
WHOLE_UP_TO = 800  # characters; a longer memory that is not protected shows its summary
CATEGORY_WEIGHTS = {"working": 0.95, "procedural": 0.85, "factual": 0.80, "semantic": 0.75, "episodic": 0.70}

# In the order in which they are shown. Those of the last are given only where there is room.
HEADINGS = {
    "protected": "Pinned and protected:",
    "correction": "Corrections:",
    "preference": "Preferences:",
    "rule": "Standing rules:",
    "personal": "About the person:",
}
_IMPLIED = ("correction", 'by "user"')
_LASTING = ("factual", "procedural", "semantic")
_IMPORTANT = 0.8
_WORDING, _WORDED = "prefer preference always never", 40
_PERSONAL = 12
_SMALLEST_ENTRY = 8  # tokens
_LONGEST = 100_000  # characters
_SHORTENED = "Memories were shortened to fit. get_chunks has their full text."
_ABOUT_ME = (
    r"(?i)\W*+(?:(?:so|ok|hi|hey|and|please|claude|(?:can|could) you|(?:tell|remind|show) me|show|list)"
    r"\W++){0,4}"
    r"(?:(?:what(?: all| else)?|everything|anything|how much)(?: (?:do|did|have|can|that))? "
    r"(?:you(?:['’]ve)? )?(?:already )?"
    r"(?:know|remember(?:ed)?|recall|learn(?:ed|t)?|stored?|saved?|got|have|tell me) (?:about|of|on) "
    r"(?:me|myself|(?:the|this) (?:user|person)|my preferences|how i (?:like to )?work)"
    r"(?: and (?:my \w++|how i (?:like to )?work))?"
    r"|who am i|about (?:me|myself|the user)|do you (?:know|remember) (?:me|who i am|anything about me)"
    r"|(?:what(?: are| is|['’]s)(?: in)? )?(?:all )?(?:my|(?:the )?user(?:['’]s)?) "
    r"(?:preferences|standing rules)"
    r"|(?:what(?: is|['’]s)(?: in)? )?my profile)(?: so far| already| now| please)?\W*+"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile(Plain):
    text: str
    tokens: int
    ids: list[str]  # the memories in the text
    shortened: list[str]  # protected ones that shrank to a summary or an id
    omitted: list[str]
    notices: list[str]


class Member(NamedTuple):
    memory: Memory
    group: str


def asks_for_it(query: object) -> bool:
    """True for "what do you know about me?", in which no word says what to search for."""
    if not isinstance(query, str) or len(query) > 120:
        return False
    has_cue = any(each in query.lower() for each in (" me", " my", "my ", " i", "user", "person"))
    return has_cue and re.fullmatch(_ABOUT_ME, " ".join(query.split())) is not None


def priority(memory: Memory, relevance: float, now: datetime) -> float:
    hours = max((now - memory.occurred_at).total_seconds(), 0) / 3600
    is_critical = protection(memory) is not None and "safety-critical" in map(tag_key, memory.tags)
    return (
        memory.importance
        + 0.15 * math.exp(-hours / 168)
        + min(0.2, 0.02 * memory.access_count)
        + 0.3 * (CATEGORY_WEIGHTS[memory.category] - 0.5)
        + 0.25 * relevance
        + 0.3 * is_critical
    )


def listed(reader: Reader, selection: Selection, most: int, order: Order) -> list[Memory]:
    """In written order a tag is looked up. In any other, every memory is tried for it."""
    return [each.memory for each in reader.select(selection, limit=most, order=order)]


def protected_memories(reader: Reader, injectable: Selection) -> list[Memory]:
    trusted = replace(injectable, origins=TRUSTED)
    found = listed(
        reader, replace(trusted, categories=("working",), min_importance=0.8), MOST_TAGGED, "newest"
    )
    for tag in PROTECTING_TAGS:
        found += listed(reader, replace(trusted, tags=(tag,)), MOST_TAGGED, "written")
    return list({each.id: each for each in found if protection(each)}.values())


def group_of(memory: Memory) -> str | None:
    """Where in the profile it belongs, if it does."""
    tags = set(map(tag_key, memory.tags))
    if UNPINNED in tags and PINNED not in tags:
        return None
    if protection(memory):
        return "correction" if tags.intersection(PROTECTING_TAGS) == {"user-correction"} else "protected"
    if "preference" in tags:
        return "preference"
    if memory.origin not in TRUSTED:
        return None
    opening = [word.strip(".,:;") for word in memory.summary.lower().split()[:4]]
    is_lasting = memory.category in _LASTING and memory.type not in ("term", "summary")
    is_worded = is_lasting and memory.importance >= _IMPORTANT and not {"always", "never"}.isdisjoint(opening)
    if "rule" in tags or is_worded:
        return "rule"
    is_personal = memory.space == GLOBAL or any(word.startswith("prefer") for word in opening)
    return "personal" if is_lasting and is_personal else None


def members(workspace: Workspace) -> list[Member]:
    """In order, without repeats, and without what the agent's host gives it anyway."""
    now = workspace.now()
    with workspace.reading() as (reader, spaces):
        injectable = select(INJECTABLE, spaces, now)
        trusted = replace(injectable, origins=TRUSTED)
        found = protected_memories(reader, injectable)
        found += listed(reader, replace(injectable, tags=("preference",)), MOST_TAGGED, "written")
        found += listed(reader, replace(trusted, tags=("rule",)), MOST_TAGGED, "written")
        own = replace(trusted, categories=_LASTING, spaces=spaces.members(spaces.named(GLOBAL)))
        found += listed(reader, own, _WORDED, "newest") if own.spaces else []
    if trusted.spaces:
        found += by_keywords(workspace, _WORDING, replace(trusted, categories=_LASTING), _WORDED)
    groups: dict[str, list[Memory]] = {name: [] for name in HEADINGS}
    for memory in {each.id: each for each in found}.values():
        if (group := group_of(memory)) and (protection(memory) or not workspace.is_given_anyway(memory)):
            groups[group].append(memory)
    chosen: list[Member] = []
    said: set[str] = set()
    for group, memories in groups.items():
        # A rule about certain files comes up when they are edited, and foreign text yields to the person's.
        memories.sort(
            key=lambda each: (each.origin not in TRUSTED, bool(each.paths), -priority(each, 0, now))
        )
        for memory in memories[: _PERSONAL if group == "personal" else None]:
            if protection(memory) or wording(memory) not in said:
                said.add(wording(memory))
                chosen.append(Member(memory, group))
    return chosen


def wording(memory: Memory) -> str:
    return " ".join(memory.content.casefold().split()).rstrip(".")


class Layout(NamedTuple):
    """What of the profile fits, and in which words."""

    shown: list[Member]
    texts: dict[str, str]
    note: str
    cost: int
    named: list[str]  # ids that only the note gives
    shortened: list[str]
    missing: list[str]  # every member that is not shown
    notices: list[str]

    def add_to(self, packer: Packer) -> None:
        heading = None
        for memory, group in self.shown:
            if group != heading:
                packer.add_element(HEADINGS[heading := group])
            packer.add(memory, self.texts[memory.id])
        if self.note:
            packer.add_element(self.note)


def lay_out(packer: Packer, given: Sequence[Member], room: int, *, is_asked: bool = False) -> Layout:
    """Protected memories come first, but leave a part to preferences: most, if it `is_asked` for."""
    packer.implied = _IMPLIED
    every = _with_newer(packer, given, room)
    protected = [each.memory for each in every if protection(each.memory)]
    order = ("preference", "personal", "rule") if is_asked else ("preference", "rule", "personal")
    others = sorted(
        (each for each in every if not protection(each.memory)), key=lambda each: _place(each, order)
    )
    texts = {each.memory.id: _text(each.memory) for each in every}
    costs = {each.memory.id: packer.cost(each.memory, texts[each.memory.id][:_LONGEST]) for each in every}
    owed = [each.memory.id for each in given if each.group != "personal"]
    left = room - _headings(every)
    wanted = sum(costs[each.memory.id] for each in every if each.group != "personal")
    is_tight = wanted > left or not costs.keys() >= set(owed)
    left -= _cost(_note([], len(given))) * is_tight
    favoured = sum(costs[each.memory.id] for each in others if each.group in order[: 1 + is_asked])
    spare = min(favoured, max(left, 0) * (3 if is_asked else 1) // 4) if is_tight else 0
    named, spent = _shrink(packer, protected, texts, costs, left - spare)
    left -= spent
    for_guesses = room if is_asked else room // 4
    for memory, group in others:
        newer = [each.id for each in packer.cautions.ahead_of(memory)]
        most = min(left, for_guesses) if group == "personal" else left
        if costs[memory.id] <= most and (not newer or any(map(texts.get, newer))):
            left -= costs[memory.id]
            for_guesses -= costs[memory.id] * (group == "personal")
        else:
            texts[memory.id] = ""
    shown = [each for each in every if texts[each.memory.id]]
    shortened = [each.id for each in protected if texts[each.id] != each.content]
    lacking = [key for key in owed if not texts.get(key)]
    note = _note(named, len(lacking) - len(named)) if shortened or (lacking and is_tight) else ""
    return Layout(
        shown,
        texts,
        note,
        _headings(shown) + sum(costs[each.memory.id] for each in shown) + _cost(note),
        named,
        shortened,
        [each.memory.id for each in given if not texts.get(each.memory.id)],
        _notices(len(shortened), len({*lacking} - {*shortened}) * is_tight) if note else [],
    )


def _with_newer(packer: Packer, given: Sequence[Member], room: int) -> list[Member]:
    """Each after what may replace it, under the same heading. What could never fit is not looked into."""
    unprotected = [each.memory.id for each in given if not protection(each.memory)]
    hopeless = set(unprotected[max(room, 0) // _SMALLEST_ENTRY :])
    kept = [each for each in given if each.memory.id not in hopeless]
    packer.cautions.newer_first(each.memory for each in kept)
    found: dict[str, Member] = {}
    for memory, group in kept:
        for each in packer.cautions.newer_first([memory]):
            found.setdefault(each.id, Member(each, group))
    return list(found.values())


def _place(member: Member, order: Sequence[str]) -> int:
    return order.index(member.group) if member.group in order else -1


def _text(memory: Memory) -> str:
    return memory.content if protection(memory) or len(memory.content) <= WHOLE_UP_TO else memory.summary


def _headings(shown: Iterable[Member]) -> int:
    return sum(_cost(HEADINGS[group]) for group in {each.group for each in shown})


def _cost(rendered: str) -> int:
    return estimate_tokens(rendered + "\n") if rendered else 0


def _shrink(
    packer: Packer, protected: list[Memory], texts: dict[str, str], costs: dict[str, int], room: int
) -> tuple[list[str], int]:
    """Cut `texts` to summaries and then to nothing. Returns the ids that can be named, and the cost."""
    total = sum(costs[each.id] for each in protected)
    staying = sorted(
        protected, key=lambda each: (PINNED not in map(tag_key, each.tags), each.origin != "person")
    )
    for to_id in (False, True):
        for memory in reversed(staying):
            cost = (
                estimate_tokens(f" {short_id(memory.id)}") if to_id else packer.cost(memory, memory.summary)
            )
            if (total > room or len(texts[memory.id]) > _LONGEST) and cost < costs[memory.id]:
                total, costs[memory.id] = total - costs[memory.id] + cost, cost
                texts[memory.id] = "" if to_id else memory.summary
    named = [each.id for each in staying if not texts[each.id]]
    while named and total > room:
        total -= costs[named.pop()]
    return named, total


def _note(named: list[str], unnamed: int) -> str:
    missing = [*map(short_id, named), *[f"({unnamed} more)"] * bool(unnamed)]
    return element("session", " ".join([_SHORTENED, *["Not shown:"] * bool(missing), *missing]))


def _notices(shortened: int, left_out: int) -> list[str]:
    losses = [f"{counted(shortened, 'protected memory')} shrank to summaries or ids"] * bool(shortened)
    losses += [f"{left_out} of its preferences and rules did not fit"] * bool(left_out)
    remedy = "`mossbook profile` shows which, and `mossbook unpin ID` makes room."
    return [f"The profile has outgrown its budget: {', and '.join(losses)}. {remedy}"]


def room_in(budget: int, packer: Packer) -> int:
    """The same part of a start's budget whatever else there is to give, unless the budget is tiny."""
    return min(int(budget * SHARE), packer.room)


def packed(workspace: Workspace, given: Sequence[Member], budget: int, *, is_asked: bool = False) -> Profile:
    """As a start with this budget gives it. One that `is_asked` for may take all of the budget."""
    packer = Packer(budget, workspace)
    layout = lay_out(packer, given, packer.room if is_asked else room_in(budget, packer), is_asked=is_asked)
    layout.add_to(packer)
    return Profile(
        text=packer.text,
        tokens=estimate_tokens(packer.text),
        ids=packer.ids,
        shortened=layout.shortened,
        omitted=layout.missing,
        notices=[] if is_asked else layout.notices,
    )


def is_asked_in(workspace: Workspace, query: str, selection: Selection) -> bool:
    """Whether a prompt asks for it. With a filter it asks for something narrower."""
    return asks_for_it(query) and selection == select(
        INJECTABLE, workspace.spaces(), selection.now or workspace.now()
    )


def about_the_person(workspace: Workspace, found: Iterable[Memory] = ()) -> list[Member]:
    """The members, the most personal first, with what a search for the question has `found`."""
    every = members(workspace)
    known = {each.memory.id for each in every}
    every += [Member(each, "personal") for each in found if each.id not in known and not is_section(each)]
    order = ("preference", "personal", "protected", "correction", "rule")
    return sorted(every, key=lambda each: order.index(each.group))
