"""What a term, a decision or a skill says in `extra`, and the keys under which terms are found.

The keys cannot come out of the analyser, so they never affect a search.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mossbook.core.memory import Memory
from mossbook.text.analyser import LETTER, UNSPACED, unaccented
from mossbook.text.display import one_line

NAME_CHARACTERS = 200
ANY_TERM = "="  # every term is listed under this
UNLINKED_TYPES = ("message", "trace", "section")  # links in their text make no edges

_BARE_NAME_WORDS = 6
_WORD = rf"[{UNSPACED}]|(?:(?![{UNSPACED}]){LETTER})++(?:(?:\+\+|#)(?!\w))?"  # slow to compile, so not yet
_SEPARATOR = re.compile(r"[:：](?<!\w:(?=//))(?<!::)(?!:)|\s[—–=→-]\s|—|\n")
_VERB = re.compile(r"\s(?:means|is|are|refers to|stands for)\s")
_ARTICLE = re.compile(r"(?:an?|the(?: term| word)?)\s", re.IGNORECASE)
_ASIDE = re.compile(r"\s\((?:(also|aka|or):?\s)?([^()]*+)\)$")
_DECORATION = " \t\r\n*`\"“”'‘’"
_WIKILINK = re.compile(r"\[\[([^\[\]\n|#]{1,200}+)")

_SHOWN_CHARACTERS = 600
_DECISION_PARTS = ("chapter", "reasoning", "result")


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


def detail(memory: Memory, key: str) -> str | None:
    """A value of `extra` as text, if it is text or a number."""
    value = memory.extra.get(key)
    is_plain = isinstance(value, str | int | float) and not isinstance(value, bool)
    return str(value).strip() or None if is_plain else None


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


def index_keys(memory: Memory) -> Iterator[str]:
    if memory.type == "term":
        yield ANY_TERM
        for name in wording(memory).names:
            parts = folded(name).split("_")
            yield name_key(name)
            yield from (opening_key(parts[:count]) for count in range(1, len(parts)))
    if "[[" in memory.content and memory.type not in UNLINKED_TYPES:
        yield from map(wikilink_key, set(_WIKILINK.findall(memory.content)))


def other_names(memory: Memory) -> list[str]:
    """What else a term or a skill is looked up by."""
    if memory.type == "term":
        said = wording(memory)
        named = detail(memory, "term") or detail(memory, "name")
        return [each for each in (named, *said.aliases, said.rendering) if each]
    return [name] if memory.type == "skill" and (name := detail(memory, "name")) else []


def explanation(memory: Memory) -> str:
    """A decision's reasoning and result."""
    if memory.type != "decision":
        return ""
    return "\n".join(filter(None, (detail(memory, "reasoning"), detail(memory, "result"))))


def is_verified(memory: Memory) -> bool:
    return memory.type == "skill" and memory.extra.get("verified") in (True, "true")


def with_details(memory: Memory, text: str) -> str:
    """A text from a memory, followed by what a reader could not do without."""
    parts: dict[str, str | None] = {}
    if memory.type == "decision":
        parts = {name.capitalize(): detail(memory, name) for name in _DECISION_PARTS}
    elif memory.type == "term":
        said = wording(memory)
        parts = {
            "Term": None if said.name in text else said.name,
            "Also called": ", ".join(each for each in said.aliases if each not in text),
            "Standard rendering": said.rendering,
        }
    elif memory.type == "skill":
        parts = {"Skill": detail(memory, "name"), "Verified": "yes" if is_verified(memory) else "no"}
    return "\n".join(
        [text, *(f"{label}: {one_line(value, _SHOWN_CHARACTERS)}" for label, value in parts.items() if value)]
    )
