"""What is drawn from the log before it is archived: terms, gists and patterns.

Finding a term in prose is guesswork, so each waits for a person.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import pairwise

from mossbook.core.ids import digest
from mossbook.core.memory import LEARNED_TAG, Memory, is_live, tag_key
from mossbook.core.plain import exactly
from mossbook.garden.plans.model import Action, Routine
from mossbook.garden.survey import Survey
from mossbook.kinds import Wording, detail, folded, name_key, split_heading, wording, words
from mossbook.knowledge.decisions import as_decision
from mossbook.knowledge.episodes import CRITICAL_TAG, chapter_key, chapter_of, is_critical, is_on_record
from mossbook.recall.glossary import Lexicon, by_name
from mossbook.text.analyser import STOP_WORDS, keywords
from mossbook.text.display import one_line
from mossbook.text.passages import sentences, summarise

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

_OF = "gist_of"  # keys of a gist's `extra`
_WORDING = "gist_digest"
_MOST_KEYWORDS = 20

# A key of `extra`: a digest of what recurs, so that a later cycle adds to the same memory.
PATTERN = "pattern"

_FEWEST_ENTRIES = 3
_FEWEST_CHAPTERS = 2
_MOST_PATTERNS = 10
_MOST_LINKS = 100  # from one cycle
_PATTERN_CHARACTERS = 2_000
_KINDS = ("term", "tag", "phrase")  # the more deliberate comes first


def definitions(survey: Survey, lexicon: Lexicon) -> Iterator[Action]:
    """A known term comes up again only when an entry renders it in another way."""
    entries = [
        each
        for each in survey.memories
        if each.type in ("log", "decision")
        and each.origin != "imported"
        and LEARNED_TAG not in each.tags
        and is_on_record(each, survey.now)
        and (is_live(each, survey.now) or survey.now - each.created_at < _RECENT)
    ]
    found = [(entry, said) for entry in entries for said in _defined_in(entry)]
    own = [each for each in survey.memories if each.type == "term"] if found else []
    known = by_name(own + lexicon.listed(name_key(said.name) for _, said in found))
    offered = set()
    for entry, said in sorted(found, key=lambda each: each[0].occurred_at):
        key = name_key(said.name)
        if key not in offered and _is_news(said, known.get(key, [])):
            offered.add(key)
            yield _proposed(entry, said)


def _is_news(said: Wording, bearers: list[Memory]) -> bool:
    agreed = [folded(rendering) for each in bearers if (rendering := wording(each).rendering)]
    return not bearers or bool(said.rendering and agreed and folded(said.rendering) not in agreed)


def _defined_in(entry: Memory) -> Iterator[Wording]:
    text = as_decision(entry).decision[:_READ_CHARACTERS]
    for start, end in sentences(text) if _CUE.search(text) else ():
        sentence = " ".join(text[start:end].split())
        if len(sentence) <= _SENTENCE_CHARACTERS and not sentence.endswith("?"):
            matches = filter(None, (form.search(sentence) for form in _FORMS))
            if said := next(filter(None, map(_wording, matches)), None):
                yield said


def _wording(found: re.Match[str]) -> Wording | None:
    name, parts = found["name"].strip(_MARKS), found.groupdict()
    is_marked = name != found["name"]
    is_prose = any(word in STOP_WORDS or word.isdigit() for word in words(name))
    if not folded(name) or (is_prose and not is_marked):
        return None
    stated = _BECAUSE.split(parts.get("meaning") or parts["rendering"], maxsplit=1)[0].rstrip(". ")
    if "meaning" in parts:
        return Wording(name, stated, [], None) if stated else None
    phrase = _RENDERING.match(stated)
    rendering = phrase[0].strip(_MARKS) if phrase else None
    return Wording(name, f"rendered as “{rendering}”", [], rendering) if rendering else None


def _proposed(entry: Memory, said: Wording) -> Action:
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
    name = split_heading(action.text or "")[0]
    said = Wording(name, "", [], action.metadata.get("rendering"))
    return not _is_news(said, lexicon.listed([name_key(name)]))


def gists(survey: Survey, lexicon: Lexicon) -> Iterator[Action]:
    """A gist follows its decision. One that someone archived is not made again."""
    made = {source: each for each in survey.memories if (source := detail(each, _OF))}
    for entry in survey.live:
        if entry.type in ("decision", "log", "message") and entry.id not in made and is_critical(entry):
            yield _created(entry, lexicon)
    live = {source: gist for source, gist in made.items() if gist.status != "archived"}
    for source, revision in lexicon.reader.current(list(live)).items():
        gist, entry = live[source], revision.memory
        if not is_live(entry, survey.now):
            reason, metadata = f"{entry.id}, whose gist it is, no longer holds.", {"status": "archived"}
        elif gist.extra.get(_WORDING) != digest(text := _text(entry)):
            reason, metadata = f"{entry.id} was reworded.", {"text": text, _WORDING: digest(text)}
        else:
            continue
        yield Routine(type="UPDATE", reason=reason, ids=[gist.id], metadata=metadata)


def _created(entry: Memory, lexicon: Lexicon) -> Action:
    terms = lexicon.agreed(f"{entry.content}\n{as_decision(entry).reasoning or ''}")
    text = _text(entry)
    # A gist can be injected into prompts, which captured or imported text may not bring about by itself.
    return (Routine if entry.origin in ("person", "agent") else Action)(
        type="CREATE",
        reason=f"The gist of the critical decision {entry.id}.",
        text=text,
        metadata={
            "type": "summary",
            "stability": "canonical",
            "occurredAt": exactly(entry.occurred_at),
            "sourceKey": f"gist:{entry.id}",
            "derivedFromIds": [entry.id],
            "relatedIds": [each.id for each in terms[:_MOST_KEYWORDS]],
            _OF: entry.id,
            _WORDING: digest(text),
        },
    )


def _text(entry: Memory) -> str:
    return f"Standing decision: {summarise(as_decision(entry).decision)}"


@dataclass(slots=True)
class _Theme:
    kind: str
    label: str
    term_id: str | None = None
    entries: dict[str, Memory] = field(default_factory=dict)


def patterns(entries: Sequence[Memory], lexicon: Lexicon, known: Mapping[str, Memory]) -> Iterator[Action]:
    """`entries` are in time order. One that a pattern has accounted for does not start another."""
    themes: dict[str, _Theme] = {}
    for entry in entries:
        for key, theme in _themes_of(entry, lexicon):
            themes.setdefault(digest(f"{theme.kind} {key}"), theme).entries[entry.id] = entry

    def rank(key: str) -> tuple[int, int, bool]:
        return _KINDS.index(themes[key].kind), -len(themes[key].entries), key not in known

    covered, room = set[str](), _MOST_PATTERNS
    for key in sorted(themes, key=rank):
        fresh = [each for each in themes[key].entries.values() if each.id not in covered]
        if room and _recurs(fresh):
            covered.update(themes[key].entries)
            if key not in known or known[key].status != "archived":
                room -= 1
                yield _noted(key, themes[key], known.get(key))


def _recurs(entries: Sequence[Memory]) -> bool:
    if len(entries) < _FEWEST_ENTRIES:
        return False
    return len({chapter_key(chapter_of(each)) for each in entries}) >= _FEWEST_CHAPTERS


def _themes_of(entry: Memory, lexicon: Lexicon) -> Iterator[tuple[str, _Theme]]:
    text = as_decision(entry).decision[:_PATTERN_CHARACTERS]
    for term in lexicon.agreed(text):
        yield term.id, _Theme("term", wording(term).name, term.id)
    for tag in entry.tags:
        if tag_key(tag) != tag_key(CRITICAL_TAG) and not re.fullmatch(r"ch(?:apter)?-?\d+", tag_key(tag)):
            yield tag_key(tag), _Theme("tag", tag)
    for clause in re.split(r"[.,;:!?()\n]", text):
        for pair in pairwise(clause.split()):
            stems = [keywords(word)[:1] for word in pair if word.isalpha()]
            if len(stems) == 2 and all(stems) and ["chapter"] not in stems:
                yield str(stems), _Theme("phrase", " ".join(pair).lower())


def _noted(key: str, theme: _Theme, earlier: Memory | None) -> Action:
    entries = list(theme.entries.values())
    chapters = {chapter_key(name): name for each in entries if (name := chapter_of(each))}
    example = next((each for each in reversed(entries) if each.type == "decision"), entries[-1])
    text = (
        f"The {theme.kind} “{theme.label}” recurs in the log, lately in chapters "
        f"{one_line(', '.join(chapters.values()))}. For example: {summarise(as_decision(example).decision)}"
    )
    reason = f"It recurs in {len(entries):,} entries of {len(chapters)} chapters."
    links = {
        "derivedFromIds": list(dict.fromkeys([example.id, *reversed(theme.entries)]))[:_MOST_LINKS],
        "relatedIds": [theme.term_id] if theme.term_id else [],
    }
    if earlier:
        metadata = {"text": text, **links}
        return Routine(type="UPDATE", reason=reason, ids=[earlier.id], metadata=metadata)
    metadata = {"type": "summary", "sourceKey": f"pattern:{key}", PATTERN: key, **links}
    return Routine(type="CREATE", reason=reason, text=text, metadata=metadata)
