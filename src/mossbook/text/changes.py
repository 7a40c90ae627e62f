"""How far the wording of a later statement suggests that it replaces an earlier one. It reads English."""

import re
from functools import lru_cache
from typing import NamedTuple

from mossbook.text.analyser import STOP_WORDS, identifiers, keywords

LIKELY = 4  # the points that a pair needs


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# What follows these is over. After a form of "be", it is what came before.
_ENDED = _words(
    "dropped removed retired deprecated banned abandoned cancelled canceled discontinued decommissioned "
    "stopped quit ditched scrapped disabled deleted replaced superseded lifted reverted revoked forbidden "
    "ended left sold closed sunset obsolete gone dead replaces supersedes"
)
_MOVED = _words(
    "moved switched migrated migrating changed renamed relocated rewritten rewrote ported converted upgraded "
    "downgraded bumped raised lowered increased decreased reduced shortened extended doubled halved "
    "tightened relaxed transferred reassigned rescheduled postponed swapped shifted became promoted updated"
)
_MOVED_IF_TO = _words("cut passed went gone handed pushed rose fell grew dropped set")
_NOW = _words("now nowadays currently henceforth instead anymore actually correction")
# Patterns are compiled on first use, as many hooks compare nothing.
_NOW_PHRASE = (
    r"\b(?:these days|as of|going forward|from (?:today|here on)|since (?:the|last|v?\d)|effective"
    r"|starting (?:from|in|on|with|next|this|today)|(?:our|the|a) new|after (?:the )?(?:migration|upgrade))\b"
)
_MOVED_PHRASE = r"\b(?:t(?:akes|ook|aken) over|(?:up|down) from|used to be|previously|formerly)\b"
_TAKES_A_PLACE = r"(?<=\w )(?:(?:replace|supersede)[sd](?! by| with)|t(?:akes|ook|aken) over(?! by))"
_PHRASES = (
    (
        r"\bno (?:longer|more)\b|\b(?:got rid of|gave up|given up|(?:turned|switched|shut) (?:off|down))\b",
        "stopped",
    ),
    (r"\b(?:instead of|rather than|in place of)\b", ", not"),
    (r"\b(?:(mov)(?:e|es|ing)|(switch)ing)(?= (?:over |back |away )?(?:to|from|off)\b)", r"\1\2ed"),
    (r"\b(we(?:'re| are)) (?:(mov)|(switch))ing(?= (?:\S++ ){1,3}?to\b)", r"we \2\3ed"),
    (r"^forget(?: about)?\b|\b(?:dropping|ditching)\b", "dropped"),
    (r"\b(moved|migrated) (?:away from|off)\b", r"\1 from"),
    (r"\bstop(?= \w+ing\b)|\bwe(?:'?re| are) done with(?! (?:the|this|that|it)\b)", "stopped"),
    (r"\b(is|are) out\b(?! of)", r"\1 gone"),
    (r"n't\b|(?<=\bdo)nt\b|(?<=\bdoes)nt\b", " not"),
)
_DENIALS = _words("not never no cannot avoid avoids refuse refuses dislike dislikes hate hates")
_ADDS = r"\b(?:also|too(?=\s*(?:[.,;]|$))|as well|in addition|additionally|alongside|another|still)\b"
_ADDS_A_PART = r"\b(?:ha(?:s|ve) an?|supports?|includes?|accepts?|offers?|shows?|can|added)\b"
_UNREAL = (
    r"^(?:if|when|whenever|once|unless|before)\b|\?\s*$|\b(?:consider(?:ed|ing)|might|maybe|perhaps|could|would"
    r"|propos(?:ed|al)|thinking (?:of|about)|decided (?:against|not)|(?:not|never) (?:yet |been )?"
    r"(?:moved|switched|changed|migrated|replaced|dropped|removed))\b"
)
_BEING = _words("is are was were be been has have had got")
_AUXILIARIES = _BEING | _words("do does did must should will can may")
_OPENERS = _words("the a an our my all every each please always only finished")
_PRESENT = _AUXILIARIES - _words("was were had got did been be")
_PAST = _words("was were had went felt saw took came met ate won lost gave got did")
_SETTLED = _words("decided agreed picked adopted selected settled standardised standardized opted asked")
_ORDERS = _words("use run write install prefer keep put call make add set send store deploy build ask follow")
_LIGHT = frozenset(keywords("use run go get keep make need live want always please every new longer via one"))
_CUE_WORDS = _ENDED | _MOVED | _NOW | _DENIALS
_CUES = frozenset(keywords(" ".join(_CUE_WORDS)))
_PLACES = frozenset(keywords("production prod staging development dev sandbox preview locally"))
_WHEN = _words("after before when once if unless on at every each during")
_RESIZED = _words("raised lowered increased decreased reduced shortened extended doubled halved bumped")
_TOKEN = r"\w[\w./+#@-]*\w[+#]*|\w|[,;:.!()]"
_NUMBER = (
    r"(?<![a-uw-z\d])\d[\d.,:]*(?<![.,:])|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|twice"
    r"|hourly|daily|nightly|weekly|monthly|quarterly|yearly)\b"
)
_LABEL = (
    r"(?:^(?!use|run|keep|retry)[a-z]+ |\b(?:number|ticket|issue|step|item|note|rule|chapter) |#)(\d[\d.]*)"
)
_CODE = r"`[^`\s]+`|[\w.:/\\-]+\(\)"
_NAMING = _words("the in of from at on function method class module file constant property type")
_LAID_OUT = r"(?m)^(?:#{1,6} |\||```)"  # a page, whose words of change are as often its instructions
_HEADING_WORDS = 8
_SHORT, _VALUE_WORDS = 10, 3  # keywords


class Said(NamedTuple):
    """A statement taken apart. Its sets hold keywords."""

    topic: frozenset[str]
    subject: frozenset[str]  # empty for "we" and for an order
    purpose: frozenset[str]  # what follows "for"
    means: frozenset[str]  # what follows "use"
    labels: frozenset[str]  # the numbers in "ticket 12" and the like
    ended: frozenset[str]  # what it says is over
    denied: frozenset[str]  # what follows a plain "not"
    passed_over: frozenset[str]  # what follows "instead of" or ", not"
    numbers: frozenset[str]
    names: frozenset[str]
    describes: bool  # its verb is "is" or "are"
    resizes: bool  # it tells of a quantity that changed
    change: int  # 2 if it tells of a change, 1 if it only stresses the present
    replaces: bool  # its subject took the place of something
    narrates: bool  # it tells of something that happened, which stays true
    is_aside: bool  # it adds to what holds, or only supposes


def _topical(words: list[str]) -> frozenset[str]:
    """A plural, such as "migrations" or "updates", names things though it has the stem of a cue."""
    things = [each for each in words if each.endswith("s") and each not in _CUE_WORDS]
    return (frozenset(keywords(" ".join(words))) - _CUES).union(keywords(" ".join(things))) - _LIGHT


@lru_cache(maxsize=4_096)
def said(text: str) -> Said:
    lowered = plain = text.casefold().replace("’", "'")
    for pattern, word in _PHRASES:
        plain = re.sub(pattern, word, plain)
    words = re.findall(_TOKEN, re.sub(r"'s\b", "", plain))
    moved = re.search(_MOVED_PHRASE, plain) or any(_tells_of(words, at) for at in range(len(words)))
    ended, denied, passed_over = _withdrawn(words, bool(moved))
    change = (
        2
        if moved or ended
        else int(
            bool(_NOW.intersection(words) - {"instead" if denied else ""} or re.search(_NOW_PHRASE, plain))
        )
    )
    capitals = re.findall(r"(?<=[\w,] )[A-Z][\w.+#-]*|\b[A-Za-z][a-z]+[A-Z]\w*", text)
    numbers = frozenset(re.findall(_NUMBER, lowered))
    adds = re.search(_ADDS, lowered) or (
        change < 2 and not (denied or numbers) and re.search(_ADDS_A_PART, lowered)
    )
    return Said(
        topic=_topical(words),
        subject=_topical(_subject(words)) - {"user"},  # who is the subject of all sorts of things
        purpose=_topical(_purpose(words)),
        means=_topical(_clause(words, words.index("use") + 1, "for", "with") if "use" in words else []),
        labels=frozenset(re.findall(_LABEL, lowered)),
        ended=ended,
        denied=denied,
        passed_over=passed_over,
        numbers=numbers,
        names=_topical([each.casefold() for each in capitals]),
        describes=not {"is", "are"}.isdisjoint(words[:5]),
        resizes=not _RESIZED.isdisjoint(words),
        change=change,
        replaces=bool(re.search(_TAKES_A_PLACE, plain)),
        narrates=_narrates(words),
        is_aside=bool((adds and not ended) or re.search(_UNREAL, plain)),
    )


def _tells_of(words: list[str], at: int) -> bool:
    """Whether the word is a verb of change. "Is updated" is a habit, and "the moved file" a thing."""
    word, before = words[at], words[at - 1] if at else ""
    if before in ("is", "are", "be", "the", "a", "an", "of", "for", "what", "that", "which", "if", "when"):
        return False
    if word == "went" and words[at + 1 : at + 2] not in (["up"], ["down"], ["over"], ["back"], ["from"]):
        return False
    return word in _MOVED or (word in _MOVED_IF_TO and "to" in words[at + 1 : at + 6] and word != "set")


def _narrates(words: list[str]) -> bool:
    """Whether its first verb is in the past, and tells of neither a change nor a decision."""
    if not _PRESENT.isdisjoint(words):
        return False
    for at, word in enumerate(words):
        following = "".join(words[at + 1 : at + 2])
        if _tells_of(words, at) or not (_ENDED | _MOVED | _SETTLED).isdisjoint((word, following)):
            return False
        if word in _PAST or (0 < at < 6 and word.endswith("ed") and following in STOP_WORDS):
            return not word.endswith("eed")
    return False


def _clause(words: list[str], start: int, *stops: str) -> list[str]:
    ends = (",", ";", ":", ".", "!", "(", ")", "and", "but", "because", "so", "since", "as", *stops)
    rest = words[start:]
    return rest[: next((at for at, word in enumerate(rest) if word in ends), len(rest))]


def _purpose(words: list[str]) -> list[str]:
    clause = _clause(words, words.index("for") + 1) if "for" in words else []
    return [] if re.search(_NUMBER, " ".join(clause)) else clause  # "for 30 days" is a value


def _withdrawn(words: list[str], has_moved: bool) -> tuple[frozenset[str], ...]:
    """What is said to be over, what is denied, and what something else is chosen over."""
    ended, denied, passed_over = list[str](), list[str](), list[str]()
    for at, word in enumerate(words):
        before = words[at - 1] if at else ""
        if word in _DENIALS:
            found = ended if "anymore" in words else passed_over if (before, word) == (",", "not") else denied
            found += _clause(words, at + 1)
        elif word == "from" and has_moved:
            ended += _clause(words, at + 1, "to")
        elif word in _ENDED and before not in ("the", "a", "an", "be") and words[at + 1 : at + 2] != ["to"]:
            after = _clause(words, at + 1, "with", "by", "for")
            is_habit = before in ("is", "are") and after and after[0] in _WHEN and word != "stopped"
            if is_habit:  # "is deleted after a week"
                continue
            is_passive = not after or (before in _BEING and after[0] in STOP_WORDS - _OPENERS)
            ended += _clause(words[:at][::-1], 0) if is_passive else after
    return _topical(ended), _topical(denied), _topical(passed_over)


def _subject(words: list[str]) -> list[str]:
    """The opening words, up to what looks like a verb. After an opening verb of change, its object."""
    start, is_object = 0, False
    for word in words:
        if word in _MOVED or word in _MOVED_IF_TO or word in _ENDED:
            is_object = True
        elif word not in _OPENERS and word not in _NOW and word not in (",", ":"):
            break
        start += 1
    run: list[str] = []
    verb = next((at for at, word in enumerate(words[:8]) if word in _BEING), 0)
    if (
        words[:1] == ["the"]
        and all(each.isalnum() for each in words[:verb])
        and {"of", "for"} & {*words[:verb]}
    ):
        return words[start:verb]  # "the owner of the service is"
    for at in range(start, min(len(words), start + 5)):
        word, following = words[at], "".join(words[at + 1 : at + 2])
        is_cue = word in _NOW or (run and (word in _MOVED or word in _ENDED or word in _MOVED_IF_TO))
        if word in _AUXILIARIES or is_cue or (word in STOP_WORDS and is_object):
            return run
        if word in STOP_WORDS or word in _DENIALS or not word[0].isalnum():
            break
        if not run and not is_object and word in _ORDERS and following not in _AUXILIARIES:
            return []
        is_noun = (
            following in _AUXILIARIES or following in _NOW or following in _MOVED or following == "stopped"
        )
        if run and not is_object and not is_noun:
            if word.endswith("ed") or run[-1].endswith("s") > run[-1].endswith(("ss", "us", "is", "ics")):
                return run
            if word.endswith("s") and (
                following in STOP_WORDS or not following.isalpha() or word[:-1] in _ORDERS
            ):
                return run
        run.append(word)
    return run if is_object else run[:-1][:2]


def names_other_code(one: str, other: str) -> bool:
    """Whether they are notes on two symbols or files, which hold side by side however alike they read."""
    first, second = _symbol(one), _symbol(other)
    if not first or not second or first <= second or second <= first:
        return False
    return not any(
        said(text).replaces and _topical(list(symbol)) <= said(text).topic
        for text, symbol in ((one, second), (other, first))
    )


@lru_cache(maxsize=4_096)
def _symbol(text: str) -> frozenset[str]:
    """The names in an opening such as "get in api.py:" or "The `load` function"."""
    tokens = text.split(maxsplit=_HEADING_WORDS)[:_HEADING_WORDS]
    names, has_code = set[str](), False
    for at, token in enumerate(tokens):
        is_code = bool(re.match(_CODE, token) or identifiers(f"{token} x"))
        is_named = not {each.casefold() for each in tokens[at + 1 : at + 2]}.isdisjoint(_NAMING - {"the"})
        if is_code or (token.casefold() not in _NAMING and not names and is_named):
            names.add(token.strip("`():,"))
            has_code |= is_code
        elif token.casefold().rstrip(":") not in _NAMING:
            break
        if token.endswith(":"):
            break
    return frozenset(names if has_code else ())


def overlap(one: Said, other: Said) -> float:
    """From 0 to 1: the cosine of their keywords."""
    return len(one.topic & other.topic) / max(1.0, float(len(one.topic) * len(other.topic)) ** 0.5)


def has_cue(later: str) -> bool:
    """Without one, with or without its heading, it can replace only a text that has most of its words."""
    return any(map(_is_cued, map(said, (later, later.partition(": ")[2] or later))))


def _is_cued(told: Said) -> bool:
    return not told.is_aside and bool(
        told.change or told.denied or told.passed_over or (told.means and told.purpose)
    )


def may_replace(earlier: str, later: str) -> bool:
    """A first look, which does not take the earlier apart. What fails it has no `evidence`."""
    old, new = _without_heading(earlier, later)
    if said(new).is_aside or _is_cued(said(new)):
        return _is_cued(said(new))
    if not _DENIALS.isdisjoint(re.findall(r"\w+", re.sub(r"n['’]t\b", " not", old.casefold()))):
        return True
    own = said(later).topic - said(later).numbers
    return len(own.difference(keywords(earlier))) <= _VALUE_WORDS + 1  # "won't" is cut otherwise here


def evidence(earlier: str, later: str, closeness: float | None) -> int:
    """Points for the later replacing the earlier. `closeness` is in meaning, from 0 to 1, if it is known."""
    old, new = map(said, _without_heading(earlier, later))
    if old.narrates or new.is_aside or _holds_elsewhere(old, new) or names_other_code(earlier, later):
        return 0
    if re.search(_LAID_OUT, later) and not re.search(_LAID_OUT, earlier):
        return 0
    if _takes_its_job(old, new):
        return LIKELY + new.change
    if not new.replaces and _lacks(new, old.subject) and _lacks(old, new.subject):
        # They speak of two things, unless it is a role that has passed from one to the other.
        return LIKELY * (
            old.topic - old.subject == new.topic - new.subject and _swaps_a_value(earlier, later, closeness)
        )
    held = old.topic - old.ended - old.denied - old.passed_over
    is_over = _is_most(new.ended & held, new.ended) or _is_most(new.ended & held, held)
    # "Use pnpm, not yarn" tells of a change only to a statement that chose yarn.
    chooses_anew = bool(new.passed_over) and new.passed_over <= held and len(new.topic) <= _SHORT
    reverses = _denies(new, old) or _denies(old, new)
    is_withdrawn = is_over or chooses_anew or reverses
    numbers_differ = bool(old.numbers - new.numbers and new.numbers - old.numbers)
    if not (is_withdrawn or new.ended & held or numbers_differ) and (
        held <= new.topic or new.topic <= old.topic
    ):
        return 0  # one only repeats the other, or says more
    if not (new.change or chooses_anew or (reverses and overlap(old, new) >= 0.5)):
        return LIKELY * _swaps_a_value(earlier, later, closeness)
    shared = old.topic & new.topic
    points = max(new.change, 1) + is_withdrawn + chooses_anew
    points += _is_most(new.subject & shared, new.subject) or _is_most(old.subject & shared, old.subject)
    points += (
        bool(old.subject)
        and old.subject == new.subject
        and (new.change == 2 or old.describes & new.describes)
    )
    points += bool(shared - old.subject - new.subject - {"user"}) + (overlap(old, new) >= 0.5)
    points += numbers_differ or bool(old.names - new.topic and new.names - old.topic)
    points -= shared == {"user"}
    points -= 2 * (new.resizes and bool(new.numbers) and not old.numbers)
    points -= min(len(old.topic), len(new.topic)) > _SHORT  # long texts share words by chance
    if closeness is None:
        return points + (overlap(old, new) >= 0.25) - (overlap(old, new) < 0.15)
    return points + (closeness >= 0.45) + (closeness >= 0.65) - (closeness < 0.35) - (closeness < 0.25)


def _without_heading(*texts: str) -> tuple[str, ...]:
    """Items from under one heading of a list all start with it, which makes them no more alike."""
    headings, _, rests = zip(*(each.partition(": ") for each in texts), strict=True)
    return rests if len({*headings}) == 1 and all(len(each.split()) > 3 for each in rests) else texts


def _takes_its_job(old: Said, new: Said) -> bool:
    """As "use k6 for load tests" does to "for load tests we use wrk", or with a "now" to "X is Y"."""
    if not (new.means and new.purpose) or new.denied or old.denied or new.means & old.topic:
        return False
    if old.means:
        return old.purpose - old.means == new.purpose - new.means and old.means.isdisjoint(new.topic)
    return bool(new.change) and old.describes and old.subject == new.purpose


def _denies(one: Said, other: Said) -> bool:
    withdrawn = other.denied | other.ended | other.passed_over
    return not withdrawn & one.topic and 3 * len(one.denied & other.topic) >= 2 * len(one.denied) > 0


def _is_most(part: frozenset[str], whole: frozenset[str]) -> bool:
    return bool(part) and 2 * len(part) >= len(whole)


def _holds_elsewhere(old: Said, new: Said) -> bool:
    """Each is for its own environment, numbered thing or purpose."""
    scopes = ((old.topic & _PLACES, new.topic & _PLACES), (old.labels, new.labels))
    if any(one and other and one.isdisjoint(other) for one, other in scopes):
        return True
    return bool(old.purpose and new.purpose) and not (old.purpose & new.topic or new.purpose & old.topic)


def _lacks(one: Said, words: frozenset[str]) -> bool:
    """A word is there in any longer or shorter form: "owns" is in "ownership"."""
    return any(
        not any(
            word == each
            or (min(len(word), len(each)) > 2 and (word.startswith(each) or each.startswith(word)))
            for each in one.topic
        )
        for word in words
    )


def _swaps_a_value(earlier: str, later: str, closeness: float | None) -> bool:
    """With no word of change, it takes the same sentence with another value in one place."""
    old, new = said(earlier), said(later)
    own = [len(one.topic - other.topic - one.numbers) for one, other in ((old, new), (new, old))]
    if (
        overlap(old, new) < 0.5
        or max(own) > _VALUE_WORDS
        or len(new.topic) > _SHORT + _VALUE_WORDS
        or (closeness is not None and closeness < 0.45)
    ):
        return False
    if not all(own) and old.numbers == new.numbers:
        return False
    from mossbook.text.claims import may_conflict  # seldom needed, and a hook pays for every import

    return may_conflict(earlier, later, 1.0 if closeness is None else closeness)
