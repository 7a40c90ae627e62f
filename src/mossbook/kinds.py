"""The rules that set one kind of memory apart from another. `KINDS`, at the end, has a `Kind` for each.

The kinds share a module because a hook needs all of them, and pays for each file that it imports.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mossbook.core.memory import TYPES, Memory
from mossbook.text.analyser import LETTER, UNSPACED, unaccented

NAME_CHARACTERS = 200
ANY_TERM = "="  # every term is listed under this

_BARE_NAME_WORDS = 6
_WORD = rf"[{UNSPACED}]|(?>(?![{UNSPACED}]){LETTER})++(?:(?:\+\+|#)(?!\w))?"  # slow to compile, so not yet
_SEPARATOR = re.compile(r"[:：](?<!\w:(?=//))(?<!::)(?!:)|\s[—–=→-]\s|—|\n")
_VERB = re.compile(r"\s(?:means|is|are|refers to|stands for)\s")
_ARTICLE = re.compile(r"(?:an?|the(?: term| word)?)\s", re.IGNORECASE)
_ASIDE = re.compile(r"\s\((?:(also|aka|or):?\s)?([^()]*+)\)$")
_DECORATION = " \t\r\n*`\"“”'‘’"

VERIFYING = "verify_skill"  # the one operation that can both change a skill and leave it verified


class Kind(NamedTuple):
    """The defaults are those of a plain memory. Raise `INDEX_VERSION` with any change to what is indexed."""

    # What is indexed, embedded and shown
    embedded: tuple[str, ...] = ()  # keys of `extra` that are searched as if they were in the content
    other_names: Callable[[Memory], Sequence[str | None]] = lambda memory: ()  # searched as tags are
    title: Callable[[str], str] | None = None  # from the content, if not in the usual way
    shown: Callable[[Memory, str], dict[str, str | None]] = lambda memory, text: {}  # labelled, below a text
    in_glossary: bool = False  # its `wording` defines names, which are linked to, disputed and handed over
    from_bank: bool = False  # only a bank's files make one

    is_claim: bool = False  # it says how things are, so a later one can contradict or replace it

    # How it ranks
    is_event: bool = False  # the same words twice are two memories, and its session's others lend it weight
    is_speech: bool = False  # it has no title, and is weighed for its substance
    is_verified: Callable[[Memory], bool] | None = None  # those that are come before the rest of their kind

    # What follows from a write. The functions take the memory before and after.
    makes_links: bool = True  # links in its text become edges
    amended: Callable[[Memory | None, Memory, str], Memory | None] = lambda before, after, operation: None
    notice: Callable[[Memory | None, Memory], str | None] = lambda before, after: None


def detail(memory: Memory, key: str) -> str | None:
    """A value of `extra` as text, if it is text or a number."""
    value = memory.extra.get(key)
    is_plain = isinstance(value, str | int | float) and not isinstance(value, bool)
    return str(value).strip() or None if is_plain else None


# Terms. Their index keys cannot come out of the analyser, so they never affect a search.


@dataclass(frozen=True, slots=True)
class Wording:
    name: str  # empty when none could be read
    definition: str
    aliases: list[str]
    rendering: str | None

    @property
    def names(self) -> list[str]:
        return [each for each in (self.name, *self.aliases) if folded(each)]


def wording(term: Memory) -> Wording:
    """From content such as "Dharma (also Dhamma): the teaching", and whatever `extra` adds."""
    name, aliases, definition = split_heading(term.content)
    if given := detail(term, "term") or detail(term, "name"):
        opening = term.content.removeprefix(f"{given}:")
        name, definition = given, definition if folded(given) == folded(name) else opening.strip()
    listed = term.extra.get("aliases")
    more = listed.split(",") if isinstance(listed, str) else listed if isinstance(listed, list) else []
    aliases += [each.strip() for each in more if isinstance(each, str) and each.strip()]
    return Wording(name, definition, list(dict.fromkeys(aliases)), detail(term, "rendering"))


def split_heading(content: str) -> tuple[str, list[str], str]:
    """The name that a text opens with, its aliases, and the rest."""
    text = re.sub(r"^(?:#{1,6}|[-*])\s+", "", content.strip(), count=1)
    opening = text[: NAME_CHARACTERS + 10]
    separator, verb = _SEPARATOR.search(opening), _VERB.search(opening)
    if separator and not (verb and verb.start() < separator.start()):
        head, rest = text[: separator.start()], text[separator.end() :].removeprefix("**").strip()
    elif verb:
        article = _ARTICLE.match(text)
        head, rest = text[article.end() if article else 0 : verb.start()], text
    else:
        head, rest = (text.rstrip("."), "") if len(text.split()) <= _BARE_NAME_WORDS else ("", text)
    aliases: list[str] = []
    if aside := _ASIDE.search(head[:NAME_CHARACTERS]):
        head, aliases = head[: aside.start()], aside[2].split(",") if aside[1] else []
    name = head.strip(_DECORATION)
    if not name or len(name) > NAME_CHARACTERS:
        return "", [], text
    return name, [alias for each in aliases if (alias := each.strip(_DECORATION))], rest


def words(text: str) -> list[str]:
    """Without letter case, diacritics or punctuation. In an unspaced script, each character is one."""
    return re.findall(_WORD, unaccented(text).casefold())


def folded(name: str) -> str:
    return "_".join(words(name[:NAME_CHARACTERS]))


def is_same_name(one: str, other: str) -> bool:
    """Diacritics may be left off, but "má" is not "mà"."""
    if folded(one) != folded(other):
        return False
    marks = [[each for each in spelling(name) if unicodedata.combining(each)] for name in (one, other)]
    return not all(marks) or marks[0] == marks[1]


def spelling(name: str) -> str:
    return unicodedata.normalize("NFD", name[:NAME_CHARACTERS].strip().casefold())


def name_key(name: str) -> str:
    return f"={folded(name)}"


def opening_key(first_words: Sequence[str]) -> str:
    """For a name that starts with these words and goes on."""
    return f"={'_'.join(first_words)}_"


def wikilink_key(name: str) -> str:
    return f"[{folded(name)}"


def differ(one: Wording, other: Wording) -> bool:
    """Whether they say different things, rather than one of them less."""
    if one.rendering and other.rendering and one.rendering != other.rendering:
        return True
    definitions = [words(each.definition) for each in (one, other)]
    return all(definitions) and definitions[0] != definitions[1]


def _term_names(term: Memory) -> list[str | None]:
    said = wording(term)
    return [detail(term, "term") or detail(term, "name"), *said.aliases, said.rendering]


def _term_shown(term: Memory, text: str) -> dict[str, str | None]:
    said = wording(term)
    return {
        "Term": None if said.name in text else said.name,
        "Also called": ", ".join(each for each in said.aliases if each not in text),
        "Standard rendering": said.rendering,
    }


def _term_notice(before: Memory | None, after: Memory) -> str | None:
    if after.type == "term" and not wording(after).names:
        return f"No name could be read from the term {after.id}. Word it as `Name: definition`."
    return None


# Skills


def is_verified(memory: Memory) -> bool:
    return memory.type == "skill" and memory.extra.get("verified") in (True, "true")


def _skill_shown(skill: Memory, text: str) -> dict[str, str | None]:
    return {"Skill": detail(skill, "name"), "Verified": "yes" if is_verified(skill) else "no"}


def _skill_amended(before: Memory | None, after: Memory, operation: str) -> Memory | None:
    """The mark vouches for one text, and foreign text cannot vouch for itself."""
    if before is None:
        is_unchecked = after.origin not in ("person", "agent")
    else:
        is_unchecked = is_verified(before) and before.content != after.content
    if is_unchecked and is_verified(after) and operation != VERIFYING:
        return replace(after, extra={**after.extra, "verified": False})
    return None


def _skill_notice(before: Memory | None, after: Memory) -> str | None:
    if before and is_verified(before) and not is_verified(after) and before.content != after.content:
        return f"The skill {after.id} has changed, so it is no longer verified."
    return None


# Decisions


def _decision_shown(decision: Memory, text: str) -> dict[str, str | None]:
    return {key.capitalize(): detail(decision, key) for key in ("chapter", "reasoning", "result")}


# Sections


def _section_title(content: str) -> str:
    """A section starts with the trail of its headings, however long, and the last is its own."""
    return content.partition("\n")[0].rpartition(" > ")[2]


KINDS = dict.fromkeys(TYPES, Kind()) | {
    "term": Kind(in_glossary=True, other_names=_term_names, shown=_term_shown, notice=_term_notice),
    "skill": Kind(
        other_names=lambda skill: [detail(skill, "name")],
        shown=_skill_shown,
        is_verified=is_verified,
        amended=_skill_amended,
        notice=_skill_notice,
    ),
    **dict.fromkeys(("fact", "insight", "framework", "goal"), Kind(is_claim=True)),
    "decision": Kind(is_claim=True, embedded=("reasoning", "result"), shown=_decision_shown),
    "log": Kind(is_event=True),
    "message": Kind(is_event=True, is_speech=True, makes_links=False),
    "trace": Kind(makes_links=False),
    "section": Kind(from_bank=True, title=_section_title, makes_links=False),
}


def kind_of(memory: Memory) -> Kind:
    return KINDS.get(memory.type) or Kind()  # a damaged store can hold any type


def types_where(rule: Callable[[Kind], object]) -> tuple[str, ...]:
    return tuple(name for name, kind in KINDS.items() if rule(kind))


def explanation(memory: Memory) -> str:
    """What its `extra` adds to its content."""
    return "\n".join(filter(None, (detail(memory, key) for key in kind_of(memory).embedded)))
