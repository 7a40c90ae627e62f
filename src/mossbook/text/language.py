"""What a text's wording shows: its subject words, its cues, and whether it is small talk."""

import re

from mossbook.text.analyser import CLITIC, STOP_WORDS, keywords
from mossbook.text.dates import MONTHS, WEEKDAYS

# They frame a request, or date it, and turn up whatever it is about.
_FRAMING = """
please thanks thank hi hey hello ok okay yes yeah sure let tell show give help want need like know think
remember recall remind mention say get go make take use try look find see happen suggest recommend explain
describe good great best better new really thing something anything everything way kind sort one lot many
much well now still ever usually may right today yesterday tomorrow tonight last next ago day week month year
"""
_FRAMING_CHARACTERS = "的了是在我你他她它们这那有和就不也都吗呢吧啊么什怎个请很要会能可以对好一"

# Common in German, French, Spanish, Portuguese, Italian or Dutch, and not words of English.
_FOREIGN = """
der das und ist nicht ich wir ein eine einen wie wann wo mit für auf zu von dem den im sind wird haben welche
le la les des du une et est que qui pour dans nous vous je pas sur avec quel quelle ce où au
el los las una es por para qué cómo cuál cuándo dónde del en de se un y
não uma em você qual il di che della sono gli è het een niet zijn wat voor ik hoe
"""
_FOREIGN_WORDS = frozenset(_FOREIGN.split())
_GENERIC = frozenset(keywords(_FRAMING + _FOREIGN))
_CALENDAR = frozenset(keywords(" ".join([*MONTHS, *WEEKDAYS, "weekend night morning past since 年 月 日"])))
_DATE_NUMBER = re.compile(r"\d{1,2}(?:st|nd|rd|th)?|\d{4}|\d{1,4}(?:[-/.]\d{1,4}){2}")
_LATIN_WORD = re.compile(r"[a-z\u00df-\u024f\u1e00-\u1eff]++")
_OTHER_LETTER = re.compile(r"[^\W\d_a-z\u00df-\u024f\u1e00-\u1eff]")
_LETTERS_IN_A_WORD = 2  # low, since a few Latin names make a sentence no more readable
_RELATED_LANGUAGE = 0.5  # an English model still matches the spelling

_UNITS = "night|week|weekend|month|quarter|year|sprint|summer|winter|spring|autumn|fall|morning"
_NAMES = "|".join(name for name in (*MONTHS, *WEEKDAYS) if len(name) > 4)
_POINTERS = "yesterday|today|tonight|tomorrow|ago|recently|days|weeks|months|years|june|july"
_TIME = re.compile(
    rf"\b(?:{_POINTERS}|(?:{_NAMES})s?"
    rf"|(?:last|next|this|past) (?:{_UNITS})|(?:19|20)\d\d|\d\d?(?::\d\d| ?[ap]m))\b"
)
# That search is slow, and a match has one of these words or a digit.
_TIME_WORDS = frozenset(f"{_POINTERS}|{_NAMES}|{_NAMES.replace('|', 's|')}s|{_UNITS}".encode().split(b"|"))
_LETTERS_AND_ZEROS = b" " * 48 + b"0" * 10 + b" " * 39 + bytes(range(97, 123)) + b" " * 133
_WHEN = re.compile(
    r"^\W{0,8}(?:since )?when\b(?!\s(?:i|we|you|the|a)\b)"
    r"|\bhow long\b|\b(?:what|which) (?:year|month|day|date|time)\b"
)
_FIRST_PERSON = re.compile(r"[imwo](?<!\w.)(?:(?<=i)|(?<=m)[ey]|(?<=w)e|(?<=o)ur)\b")  # I, me, my, we, our
_QUESTION_MARK = re.compile(r"[?？؟](?!(?<=\?)\w)")
_NAME = re.compile(r"(?<![A-Za-z\u00c0-\u024f])(?<![.!?] )(?<![\n\"“])[A-ZÀ-Þ][a-z\u00df-\u024f]++(?![A-Z])")
_TITLE = re.compile(r"\s{0,8}+([^\n]{1,100}+)\n\s*+\S")

# What people say before they come to the point.
PREAMBLE = (
    r"(?i)\W*(?:(?:ok(?:ay)?|great|good|nice|thanks|thank you|perfect|cool|please|hmm|oh|btw|so|now"
    r"|by the way|(?:quick|side) question|out of curiosity|got it|makes sense|anyway)\b\W*)*"
)
_QUESTION = (
    rf"{PREAMBLE}(?:(?:also|and|but|wait)\W+)?(?:(?:what|how|where|who)s?|why|when|which|is|are|does|did"
    r"|was|were|(?:do|had) (?:we|you|i)|should"
    r"|(?:(?:can|could) you )?(?:explain|tell me|show me|remind me))\b"
)
_POLITE_REQUEST = rf"{PREAMBLE}(?:can|could|would|will) you\b"
_CLAUSE_CHARACTERS = 300
# A request that goes on from the one before, or says that it does not.
FOLLOWS = (
    rf"{PREAMBLE}(?:(?:can|could) you (?:please )?)?(?:also|and|but|plus|yes|yeah|yep|sure|no|nope|actually"
    r"|wait|instead|still|same|again|oops|go (?:on|ahead)|continue|proceed|carry on|keep going|try again"
    r"|retry|undo|revert (?:it|that|this)|commit|push|you (?:forgot|missed|broke|didn't)|don't forget"
    r"|one more thing"
    r"|(?:add|write) (?:\w++ ){0,2}tests?(?: for (?:it|that|this|them|the fix))?\W*$"
    r"|while you're|(?:it|that|this)(?:'s| is)? (?:still|not|wrong|didn't|doesn't|fail|broke)\w*"
    r"|(?:re-?)?run (?:the )?tests?\W*$|(?:open|create|make) (?:a|the) (?:pr|pull request|commit)\b)\b"
)
REFERS_BACK = r"(?i)\b(?:it|them|those|too|as well|again|still|instead)\b|\b(?:that|this)\W*$"
NEW_TOPIC = r"(?i)\b(?:unrelated|separately|new task|next task|different (?:thing|topic)|moving on)\b"
_THANKS = r"(?i)\b(?:thanks?|thx|cheers|(?:well|nicely) done|\w++ (?:job|work|stuff)|work(?:s|ed))\b"
_PRAISE = (
    r"(?i)(?:(?:that|this|it|you|everything|all)(?:['’](?:s|re)| is| was| are| looks?)? )?"
    r"(?:(?:so|much|really|very|just|exactly|an?|absolutely) ){0,2}"
    r"(?:(?:beautiful|superb|spot on|impressive|terrific|lifesaver|legend|genius|star|the best|rock)"
    r"(?: \w++)?|what i (?:wanted|needed|meant|was (?:after|looking for)|had in mind)"
    r"|(?:fixed|solved|nailed|did) it"
    r"|did the (?:trick|job)|work(?:s|ed|ing) (?:like a charm|\w++ly|as expected|great|fine)(?: now)?"
    r"|(?:the )?(?:tests?|build|ci) (?:all )?(?:pass(?:es)?|(?:is|are) (?:green|passing))(?: now)?)"
    r"|thank(?:s| you)(?: \w++){0,2} for (?:the|your|all|\w+ing)\b(?:(?! (?:and|but|now|please) ).){0,40}"
)

_LONGEST = 200

_PHRASES = """
good morning|good afternoon|good evening|good night
|(?:good|nice|great|excellent|awesome|amazing|brilliant|fantastic|solid|lovely|perfect) (?:job|work|stuff)
|next step|next one|last one|first one|second one|first option|second option|never mind|no problem|no worries
|hold on|hang on|one moment|one more time|one sec|take your time|your call|good idea|good point|good catch
|my bad|see you later|see you tomorrow|talk later|for today|fix it|fix that|fix this|ship it|it works
|that works|that worked|it worked|works now|works for me|doesn't work|didn't work|not working|still broken
|still failing|start over|undo that|revert that|run it
|have a nice day|all set|you're welcome|how's it going|what's next
"""
_WORDS = """
hi hello hey hiya yo howdy bye goodbye cheers thanks thank thx ty please pls plz sorry oops
yes yeah yep yup y n nope nah ok okay k kk sure alright right fine agreed agree correct exactly indeed
absolutely definitely certainly maybe perhaps good great nice cool awesome perfect excellent brilliant lovely
amazing wonderful fantastic neat sweet better wow lgtm looks look sounds seems makes sense got get understood
understand see know think noted continue proceed go going ahead carry keep resume retry try stop wait finish
finished let lets now next well oh ah hm hmm um uh huh lol haha much lot really appreciate appreciated helpful
help like love anyway anything else still wrong mean interesting ready one
danke bitte ja nein weiter hallo merci oui non bonjour salut d'accord gracias muchas hola sí si vale continúa
obrigado obrigada olá sim grazie ciao спасибо да нет привет хорошо продолжай ок
"""
# No spaces mark where these end, so they are matched anywhere.
_UNSPACED = """
谢谢你|谢谢|多谢|好的|你好|您好|继续|可以|没问题|明白|知道|收到|不错|再见|是的|好|嗯|对|请|吧|了|啊
|ありがとうございます|ありがとう|こんにちは|お願いします|続けて|ください|了解|はい|いいえ|です
|감사합니다|고마워|안녕하세요|계속해|계속|좋아요|네
"""

_FILLERS = STOP_WORDS | frozenset(_WORDS.split())
_FORMULA = re.compile(r"\b(?:{})\b|{}".format(*(part.replace("\n", "") for part in (_PHRASES, _UNSPACED))))
_WORD = re.compile(r"\w++(?:'\w++)?")
_ABOUT_ONESELF = re.compile(
    r"\b(?:who|what|where) (?:am|do) I\b(?! do\b)|\b(?:about|know|remember) me\b|\bwho I am\b", re.IGNORECASE
)  # "what do I like?"


def is_generic(keyword: str) -> bool:
    """Whether two texts can share this keyword without sharing a subject."""
    return keyword in _GENERIC or (len(keyword) < 3 and _is_particle(keyword))


def is_calendar(keyword: str) -> bool:
    """Whether a keyword could be part of a date."""
    return keyword in _CALENDAR or _DATE_NUMBER.fullmatch(keyword) is not None


def english_share(text: str) -> float:
    """From 1 for English to 0 for a text that is all in another script."""
    lowered = text.lower()
    words = _LATIN_WORD.findall(lowered)
    others = 0 if text.isascii() else len(_OTHER_LETTER.findall(lowered)) / _LETTERS_IN_A_WORD
    latin = len(words) / (len(words) + others) if others else 1.0
    foreign = sum(word in _FOREIGN_WORDS for word in words) > sum(word in STOP_WORDS for word in words)
    return latin * (_RELATED_LANGUAGE if foreign else 1.0)


def _is_particle(keyword: str) -> bool:
    """A lone letter or digit, or grammar in Chinese or Japanese."""
    return (len(keyword) == 1 and keyword.isascii()) or any(
        character in _FRAMING_CHARACTERS or "\u3041" <= character <= "\u3096" for character in keyword
    )


def mentions_time(text: str) -> bool:
    lower = text.lower()
    bare = lower.encode("ascii", "replace").translate(_LETTERS_AND_ZEROS)
    may = b"0" in bare or not _TIME_WORDS.isdisjoint(bare.split()) or not text.isascii()
    return may and _TIME.search(lower) is not None


def asks_when(text: str) -> bool:
    return _WHEN.search(text.lower()) is not None


def asks(text: str) -> bool:
    return _QUESTION_MARK.search(text) is not None


def wants_answer(request: str) -> bool:
    """Whether a prompt asks for an answer rather than for work, as "can you fix it?" does."""
    last_clause = re.split(r"[,.;!:]\s", request[-_CLAUSE_CHARACTERS:])[-1]
    is_marked = request.endswith(("?", "？")) and not any(
        re.match(_POLITE_REQUEST, each) and not re.match(_QUESTION, each) for each in (request, last_clause)
    )
    return is_marked or bool(re.match(_QUESTION, request))


def is_first_person(text: str) -> bool:
    return _FIRST_PERSON.search(text.lower()) is not None


def proper_names(text: str) -> list[str]:
    """Words with a capital that the start of a sentence does not explain."""
    return _NAME.findall(text.strip(), 1)


def title(text: str) -> str:
    """A short first line that is no sentence and has more text below it, or nothing."""
    found = _TITLE.match(text)
    line = found[1].strip() if found else ""
    return "" if line.endswith((".", "!", ",", "。")) or len(line.split()) > 12 else line


def is_praise(text: str) -> bool:
    """True for "thanks, that fixed it": it asks for nothing, and says that the work is done."""
    if len(text) > _LONGEST or asks(text):
        return False
    clauses = [each.strip() for each in re.findall(r"[\w'’ ]++", text)]
    rest = [each for each in clauses if not re.fullmatch(_PRAISE, each)]
    is_glad = len(rest) < len(clauses) or re.search(_THANKS, text)
    has_more = re.search(r"(?i)\b(?:but|not|no|still|go|continue|proceed|next|do)\b|n['’]t", text)
    return bool(is_glad) and not has_more and is_small_talk(", ".join(rest))


def is_small_talk(text: str) -> bool:
    """True for "continue", "thanks, looks good" or "👍": no memory can be relevant to them."""
    if len(text) > _LONGEST or _ABOUT_ONESELF.search(text):
        return False
    rest = _FORMULA.sub(" ", text.lower().replace("’", "'"))
    return all(CLITIC.sub("", word) in _FILLERS for word in _WORD.findall(rest))
