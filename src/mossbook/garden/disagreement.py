"""Whether two statements could conflict. The judge takes almost any difference for a contradiction."""

import re
from difflib import SequenceMatcher

from mossbook.garden.statements import Statement, is_calendar, statement, stem_set, word_set

Swap = tuple[slice, slice]

_SAME_RESPECT = 0.6  # closeness; below it, two plain statements mostly speak of different matters
_HOW_OFTEN = stem_set("always never sometimes usually often rarely")
_CHANGE = word_set("now instead anymore longer switched moved changed replaced stopped quit")
_BEING = word_set("is are was were be been am")
_PREPOSITIONS = word_set("at in on of to with for about from by as via through")
_ARTICLES = word_set("a an the")
_CHOOSING = stem_set(
    "use prefer choose pick favour favor want drive rent run target default mean equal return"
)
# Verbs that hold of many things at once: liking one thing says nothing against liking another.
_MANY_VALUED = stem_set(
    "like love enjoy dislike hate avoid fear admire miss value appreciate struggle suffer worry care "
    "know speak understand learn teach read write watch listen play practise practice collect own grow "
    "visit travel attend join volunteer contribute donate subscribe follow try buy eat drink cook take wear "
    "need require depend rely support accept handle parse provide offer sell expose include contain cover "
    "integrate import export emit produce generate publish show display list track monitor check validate "
    "allow block ban ignore exclude add fix remove implement improve review maintain mention"
)
_OPEN_ENDED = re.compile(
    r"\b(?:ha(?:s|ve) an?|(?:want|plan|hope|need|like)s? to|works? (?:with|on)|can|also)\b"
)
_STATES = stem_set("interested skilled experienced worried excited keen scared concerned involved")


def may_conflict(one: str, other: str, closeness: float) -> bool:
    """Whether they could give one thing two values, rather than speak of two things or add to a list."""
    first, second = statement(one), statement(other)
    swaps = _swaps(first, second)
    is_denial = first.negations % 2 != second.negations % 2
    if swaps and _is_other_subject(first, second, swaps[0]):
        return not is_denial and len(swaps) == 1 and _is_sole_role(first, swaps[0][0])
    if is_denial or not _CHANGE.isdisjoint(set(first.words) ^ set(second.words)):
        return True
    has_particulars = first.numbers or first.names or second.numbers or second.names
    if len(swaps) > 1 or (closeness < _SAME_RESPECT and not has_particulars):
        return False
    return not swaps or not _adds_to_a_list(first, second, swaps[0])


def _swaps(first: Statement, second: Statement) -> list[Swap]:
    """The places where each has words of substance that the other has nowhere."""
    keys = [
        [stem or word for stem, word in zip(each.stems, each.words, strict=True)] for each in (first, second)
    ]
    blocks = SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_opcodes()
    spans: list[Swap] = []
    for kind, start, stop, other_start, other_stop in blocks:
        if kind != "replace":
            continue
        if spans and not any(word.isalnum() for word in first.words[spans[-1][0].stop : start]):
            start, other_start = (each.start for each in spans.pop())  # two parts of one name
        spans.append((slice(start, stop), slice(other_start, other_stop)))
    return [
        (own, others)
        for own, others in spans
        if _is_new(first, own, second) and _is_new(second, others, first)
    ]


def _is_new(statement: Statement, span: slice, other: Statement) -> bool:
    return any(stem and stem not in other.stems and stem not in _HOW_OFTEN for stem in statement.stems[span])


def _is_other_subject(first: Statement, second: Statement, swap: Swap) -> bool:
    """They differ in what they speak of, before any verb, and go on alike."""
    own, others = swap
    opens = not any(first.stems[: own.start]) and not any(second.stems[: others.start])
    ends_subject = _BEING.isdisjoint(first.words[: own.stop]) and _next(first, own) in _BEING
    goes_on_alike = not set(first.stems[own.stop :]).isdisjoint(filter(None, second.stems[others.stop :]))
    return (opens and goes_on_alike) or (ends_subject and _next(second, others) in _BEING)


def _next(said: Statement, span: slice, skipping: int = 0) -> str:
    return "".join(said.words[span.stop + skipping :][:1])


def _is_sole_role(said: Statement, subject: slice) -> bool:
    """As in "Ana leads the team" or "Ben is the owner"."""
    return _next(said, subject, skipping=1) == "the"


def _adds_to_a_list(first: Statement, second: Statement, swap: Swap) -> bool:
    own, others = swap
    differing = first.stems[own] + second.stems[others]
    if any(stem[:1].isdigit() for stem in differing):
        return False
    words, stems = first.words[: own.start], first.stems[: own.start]
    if _OPEN_ENDED.search(" ".join(words)):
        return True
    if any(map(is_calendar, differing)):
        return False
    start = max((at + 1 for at, word in enumerate(words) if word in _BEING), default=0)
    if 0 < start < len(words):
        if words[start].endswith(("ed", "en", "pt", "lt", "sent", "ld")) and stems[start] not in _STATES:
            return False  # "is written in" and "are kept in" give one value
        if len(words) == start + 2 and stems[start] and words[-1] in _PREPOSITIONS:
            return True  # "is good at", "is afraid of"
    if not start and _is_direct_object(first, own) and _is_direct_object(second, others):
        return _CHOOSING.isdisjoint(stems)
    return _has_open_object(words[start:], stems[start:])


def _is_direct_object(said: Statement, span: slice) -> bool:
    """Whether it follows a verb in the present tense. Most verbs take many objects."""
    before = [word for word in said.words[: span.start] if word not in _ARTICLES]
    opening = said.words[span.start]
    if len(before) < 2 or before[-1] in _PREPOSITIONS or opening in _PREPOSITIONS or opening.endswith("ly"):
        return False
    subject, verb = before[-2:]
    return verb.endswith("s") != (subject.endswith("s") or subject in ("i", "we", "they", "you"))


def _has_open_object(words: tuple[str, ...], stems: tuple[str, ...]) -> bool:
    """In "reads config from", the verb has had its object, and what follows is the one way it is done."""
    verb = max((at for at, stem in enumerate(stems) if stem in _MANY_VALUED), default=None)
    return verb is not None and not (any(stems[verb + 1 :]) and words[-1] in _PREPOSITIONS)
