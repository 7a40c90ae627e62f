"""Terms that the log defines in passing. Reading prose is guesswork, so each waits for a person."""

import re
from collections.abc import Iterator
from datetime import timedelta

from mossbook.core.memory import Memory, is_live
from mossbook.garden.plan import Action
from mossbook.garden.planning import Survey
from mossbook.knowledge.decisions import as_decision
from mossbook.knowledge.episodes import is_on_record
from mossbook.recall import naming
from mossbook.recall.lexicon import Lexicon, by_name
from mossbook.text.english import STOP_WORDS
from mossbook.text.sentences import sentences

_RECENT = timedelta(days=30)  # an entry that the cycle archived is still read for this long
_READ_CHARACTERS = 20_000
_SENTENCE_CHARACTERS = 500
_RATIONALE_CHARACTERS = 1_000

_QUOTED = r"[\"“‘'`*]{1,2}[^\"“”‘’'`*\n]{1,60}[\"”’'`*]{1,2}"
_BARE = r"[^\W\d][\w-]{0,40}(?: [\w-]{1,40}){0,3}?"
_NAME = rf"(?:the (?:term|word) )?(?P<name>{_QUOTED}|{_BARE})"
_CUE = re.compile(r"defin|mean|refer|stands for|translat|render|term", re.IGNORECASE)
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"\b(?:new term|term|definition): {_NAME}(?::| [=—–-]| means) (?P<meaning>.+)",
        rf"\b(?:define[ds]?|defining) {_NAME} as (?P<meaning>.+)",
        rf"\bby {_NAME},? (?:we|I) mean (?P<meaning>.+)",
        rf"\b(?:translat(?:e[ds]?|ing)|render(?:s|ed|ing)?) {_NAME} as (?P<rendering>.+)",
        rf"(?:^|[:;,] ){_NAME} (?:is|will be) (?:always )?(?:translated|rendered) as (?P<rendering>.+)",
        rf"(?:^|[:;,] ){_NAME} (?:is defined as|stands for) (?P<meaning>.+)",
        # "A timeout means the disk is full" defines nothing, so here the name must be marked as one.
        rf"(?P<name>{_QUOTED}|(?<=the term ){_BARE}) (?:means|refers to) (?P<meaning>.+)",
    )
]
_BECAUSE = re.compile(r",? (?:because|since|so that) |; ", re.IGNORECASE)
_RENDERING = re.compile(
    rf"{_QUOTED}|{_BARE}(?=$|[,.(]| (?:rather|not|instead|throughout|from|in|everywhere)\b)"
)
_MARKS = "\"“”‘’'`*"


def definitions(survey: Survey, lexicon: Lexicon) -> Iterator[Action]:
    """A known term comes up again only when an entry renders it in another way."""
    entries = [
        each
        for each in survey.memories
        if each.type in ("log", "decision")
        and each.origin != "imported"
        and is_on_record(each, survey.now)
        and (is_live(each, survey.now) or survey.now - each.created_at < _RECENT)
    ]
    found = [(entry, said) for entry in entries for said in _defined_in(entry)]
    own = [each for each in survey.memories if each.type == "term"] if found else []
    known = by_name(own + lexicon.listed(naming.name_key(said.name) for _, said in found))
    offered = set()
    for entry, said in sorted(found, key=lambda each: each[0].occurred_at):
        key = naming.name_key(said.name)
        if key not in offered and _is_news(said, known.get(key, [])):
            offered.add(key)
            yield _proposed(entry, said)


def _is_news(said: naming.Wording, bearers: list[Memory]) -> bool:
    agreed = [naming.folded(rendering) for each in bearers if (rendering := naming.wording(each).rendering)]
    return not bearers or bool(said.rendering and agreed and naming.folded(said.rendering) not in agreed)


def _defined_in(entry: Memory) -> Iterator[naming.Wording]:
    text = as_decision(entry).decision[:_READ_CHARACTERS]
    for start, end in sentences(text) if _CUE.search(text) else ():
        sentence = " ".join(text[start:end].split())
        if len(sentence) <= _SENTENCE_CHARACTERS and not sentence.endswith("?"):
            matches = filter(None, (form.search(sentence) for form in _FORMS))
            if said := next(filter(None, map(_wording, matches)), None):
                yield said


def _wording(found: re.Match[str]) -> naming.Wording | None:
    name, parts = found["name"].strip(_MARKS), found.groupdict()
    is_marked = name != found["name"]
    is_prose = any(word in STOP_WORDS or word.isdigit() for word in naming.words(name))
    if not naming.folded(name) or (is_prose and not is_marked):
        return None
    stated = _BECAUSE.split(parts.get("meaning") or parts["rendering"], maxsplit=1)[0].rstrip(". ")
    if "meaning" in parts:
        return naming.Wording(name, stated, [], None) if stated else None
    phrase = _RENDERING.match(stated)
    rendering = phrase[0].strip(_MARKS) if phrase else None
    return naming.Wording(name, f"rendered as “{rendering}”", [], rendering) if rendering else None


def _proposed(entry: Memory, said: naming.Wording) -> Action:
    metadata = {
        "type": "term",
        "contextNotes": (as_decision(entry).reasoning or entry.content)[:_RATIONALE_CHARACTERS],
        "derivedFromIds": [entry.id],
        "rendering": said.rendering,
    }
    return Action(
        type="CREATE",
        reason=f"{entry.id} seems to define a term.",
        text=f"{said.name}: {said.definition}",
        metadata={key: value for key, value in metadata.items() if value},
    )


def is_definition(action: Action) -> bool:
    return action.type == "CREATE" and action.metadata.get("type") == "term"


def is_answered(lexicon: Lexicon, action: Action) -> bool:
    """Whether it defines a term that someone has since defined in their own words."""
    if not is_definition(action):
        return False
    name = naming.split_heading(action.text or "")[0]
    said = naming.Wording(name, "", [], action.metadata.get("rendering"))
    return not _is_news(said, lexicon.listed([naming.name_key(name)]))
