"""The analyser: the one way in which memories and queries become what the word index holds.

A change in its output needs a new `INDEX_VERSION` in `recall/index.py`.
"""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import Stemmer

_STOP_WORDS = """
a about above after again against all also am an and any are aren't as at be because been before being
below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't done down
during each few for from further had hadn't has hasn't have haven't having he her here hers herself him
himself his how i if in into is isn't it its itself just me might more most must my myself no nor not of
off on once only or other our ours ourselves out over own same shall she should shouldn't so some such than
that the their theirs them themselves then there these they this those through to too under until up us
very was wasn't we were weren't what when where which while who whom whose why will with won't would
wouldn't you your yours yourself yourselves
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# The stemmer strips endings, so it cannot tell that "bought" answers "what did we buy?". Forms that are
# also common words of their own, such as "left", "saw" and "rose", are not listed.
_IRREGULAR = """
become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
child:children choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn drink:drank drive:drove,driven
eat:ate,eaten fall:fell,fallen feed:fed feel:felt fight:fought find:found fly:flew,flown foot:feet
forget:forgot,forgotten freeze:froze,frozen get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown
hang:hung hear:heard hide:hid,hidden hold:held index:indices keep:kept know:knew,known learn:learnt lend:lent
lose:lost make:made man:men mean:meant meet:met mouse:mice pay:paid rebuild:rebuilt rewrite:rewrote,rewritten
ride:rode,ridden run:ran say:said see:seen seek:sought sell:sold send:sent shoot:shot show:shown
sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen
swim:swam,swum take:took,taken teach:taught tell:told think:thought throw:threw,thrown tooth:teeth
understand:understood wake:woke,woken wear:wore,worn win:won woman:women write:wrote,written
"""
BASE_FORMS = {
    form: base
    for base, _, forms in (entry.partition(":") for entry in _IRREGULAR.split())
    for form in forms.split(",")
}


LONGEST_KEYWORD = 120
MOST_DERIVED = 50_000
_LONG_CHUNK = 1_000  # characters without a space
_CHUNKS_KEPT = 1 << 15

# Scripts without spaces between words, and Korean, which glues particles to them: Thai, Lao, Myanmar,
# Khmer, kana, Han and Hangul.
UNSPACED = (
    "\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
_UNSPACED_RUN = f"([{UNSPACED}]+)"  # slow to compile, and plain ASCII never needs it
# `\w` leaves out the vowel signs of Indic scripts, which would cut their words to pieces.
LETTER = r"(?:[^\W_]|[\u0900-\u0963\u0971-\u0df3\u0f71-\u0fbc])"
_WORD = re.compile(rf"{LETTER}++(?>'{LETTER}++)*+")
_COMPOUND = re.compile(rf"{LETTER}++(?>(?>_++|::|[-./\\@']){LETTER}++)*+(?:(?:\+\+|#)(?!\w))?")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_VERSION = re.compile(r"(?<![\d.])\d++(?>\.\d++)++")
_VERSION_PREFIX = re.compile(r"^v(?=\d+\.\d)")
CLITIC = re.compile(r"'(?:s|d|m|ll|re|ve)$")
_ELISION = re.compile(r"^(?:[cdjlmnst]|qu)'")
# Accents, Hebrew and Arabic vowel points, and characters that only steer layout.
_MARKS = "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u00ad\u200c\u200d\ufe00-\ufe0f]"
# Normalising takes quadratic time in a run of combining marks, and so long a run of symbols holds no word.
_SYMBOL_RUN = r"(?>[^\w\s\x00-\x7f]|[\uff9e\uff9f]){32,}+"
_PLAIN_LETTERS = dict(zip("øØłŁđĐı’ʼ‐‑", "oOlLdDi''--", strict=True))
_PLAIN_LETTERS |= {"æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe"}

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def keywords(text: str) -> list[str]:
    """The search keywords of a text, in order and with repeats. No keyword holds white space."""
    return list(chain.from_iterable(map(_keywords_of, unaccented(text).split())))


def counted_keywords(text: str) -> tuple[Counter[str], int]:
    """How often a long text has each keyword, and how many it has in all.

    Each distinct keyword is costly to store, and text without spaces makes one at nearly every character.
    So every character and word is kept, but only `MOST_DERIVED` of the pairs and parts that are made of them.
    """
    plain = unaccented(text)
    pieces = [plain] if plain.isascii() else re.split(_UNSPACED_RUN, plain)
    chunks = " ".join(pieces[::2]).split()
    counts = Counter(chain.from_iterable(_keywords_of(each) for each in chunks if len(each) <= _LONG_CHUNK))
    most = len(counts) + MOST_DERIVED
    for token in chain.from_iterable(_COMPOUND.findall(each) for each in chunks if len(each) > _LONG_CHUNK):
        counts.update(_keywords_of(token) if len(counts) < most else _bare_keywords(token))
    total = counts.total()
    if runs := pieces[1::2]:
        counts.update(_counted_characters(runs))
        total += 2 * sum(map(len, runs)) - len(runs)
    return counts, total


def _counted_characters(runs: list[str]) -> dict[str, int]:
    """Each character, and the commonest pairs: a word comes again, and a chance meeting of two seldom."""
    import numpy as np

    codes = np.frombuffer("\0".join(runs).encode("utf-32-le"), "<u4").astype(np.int64)
    singles = np.bincount(codes)
    found = {chr(code): int(singles[code]) for code in np.flatnonzero(singles).tolist() if code}
    first, second = codes[:-1], codes[1:]
    pairs, times = np.unique((first << 21 | second)[(first > 0) & (second > 0)], return_counts=True)
    kept = (-times).argsort(kind="stable")[:MOST_DERIVED]
    for pair, count in zip(pairs[kept].tolist(), times[kept].tolist(), strict=True):
        found[chr(pair >> 21) + chr(pair & 0x1FFFFF)] = count
    return found


def identifiers(text: str) -> list[str]:
    """Those of a text's keywords that name one exact thing: a ticket, symbol, path, version or hash."""
    spaced = text if text.isascii() else re.sub(_UNSPACED_RUN, " ", unaccented(text))
    tokens = _COMPOUND.findall(spaced)
    if len(tokens) == 1 and len(_token_keywords(tokens[0])) > 1:
        return _names(tokens[0])  # whoever searches for "UserService" or "3.11" alone means just that
    found = [name for token in tokens if _is_identifier(token) for name in _names(token)]
    return list(dict.fromkeys(found))


def is_unspaced(keyword: str) -> bool:
    """Whether a keyword is one or two characters of a script that is indexed by character."""
    return not keyword.isascii() and re.match(_UNSPACED_RUN, keyword) is not None


def unaccented(text: str) -> str:
    if text.isascii():
        return text
    bare = re.sub(_MARKS, "", unicodedata.normalize("NFKD", re.sub(_SYMBOL_RUN, " ", text)))
    bare = unicodedata.normalize("NFC", bare)
    for letter, plain in _PLAIN_LETTERS.items():  # `translate` is far slower on a long text
        bare = bare.replace(letter, plain)
    return bare


def _chunk_keywords(chunk: str) -> tuple[str, ...]:
    word = chunk.rstrip(".,:;!?")
    if word.isascii() and word.isalpha() and (word.islower() or word.istitle()):  # most are one plain word
        return (stem,) if (stem := _stem(word)) else ()
    found: list[str] = []
    for position, run in enumerate([chunk] if chunk.isascii() else re.split(_UNSPACED_RUN, chunk)):
        if position % 2:
            found += run
            found += map(str.__add__, run, run[1:])
        else:
            for token in _COMPOUND.findall(run):
                found += _token_keywords(token)
    return tuple(found)


class _KnownChunks(dict[str, tuple[str, ...]]):
    def __missing__(self, chunk: str) -> tuple[str, ...]:
        found = _chunk_keywords(chunk)
        if len(self) >= _CHUNKS_KEPT:
            self.clear()
        if len(chunk) <= 40:
            self[chunk] = found
        return found


_keywords_of = _KnownChunks().__getitem__


def _token_keywords(token: str) -> list[str]:
    """A word's stem; or a compound as a whole, then what it is made of."""
    words = dict.fromkeys(_WORD.findall(token))
    parts = dict.fromkeys(part for word in words for part in _HUMP.split(word))
    if token in parts:
        return [stem] if (stem := _stem(token)) else []
    found = [_whole(token), *_inner_names(token), *map(_stem, words), *map(_stem, parts)]
    return [keyword for keyword in dict.fromkeys(found) if keyword]


def _bare_keywords(token: str) -> list[str]:
    """As a whole, and its words."""
    found = [_stem(token)] if token.isalnum() else [_whole(token), *map(_stem, _WORD.findall(token))]
    return [keyword for keyword in dict.fromkeys(found) if keyword]


def _inner_names(token: str) -> Iterator[str]:
    """The shorter names by which people mention a path, a qualified symbol or a release."""
    steps = token.replace("\\", "/").split("/")
    for count in range(2, min(len(steps), 7)):
        yield _whole("/".join(steps[-count:]))
    for step in dict.fromkeys(steps):
        yield _whole(step)
        names = step.replace("::", ".").split(".")
        yield from map(_whole, dict.fromkeys(names))
        if len(names) > 2 and not names[-1].isdigit():
            yield _whole(".".join(names[-2:]))
    yield from (version[:LONGEST_KEYWORD] for version in _VERSION.findall(token))


def _whole(token: str) -> str:
    if _WORD.fullmatch(token):
        return _stem(token)  # so that "getusers" finds "getUsers"
    folded = CLITIC.sub("", token.casefold()).replace("\\", "/")
    return _VERSION_PREFIX.sub("", folded)[-LONGEST_KEYWORD:]


def _stem(word: str) -> str:
    """Empty for a stop word."""
    word = word.casefold()
    word = (_ELISION.sub("", CLITIC.sub("", word)) if "'" in word else word)[:LONGEST_KEYWORD]
    if word in STOP_WORDS:
        return ""
    with _stemmer_lock:
        return str(_stemmer.stemWord(BASE_FORMS.get(word, word)))


_IDENTIFIER_SIGNS = re.compile(
    r"""
      _ | :: | @ | \\                        # snake_case, a::b, an address, a Windows path
    | /[^/]*+/ | [^\W\d]{2}\.[^\W\d] | /\w++\.   # a path or a file name, but not "and/or" or "e.g."
    | \d\.\d++\.\d | ^[vV]\d++\.\d           # a version, but not a decimal
    | [^\W\d][-.]?\d                         # DEC-0054, sha256, a hash, but not "3rd" or "5-minute"
    | ^[a-z]{2,}+[A-Z] | [a-z][A-Z][a-z]++[A-Z]  # camelCase, but not "iPhone" or "GitHub"
    """,
    re.VERBOSE,
)


def _names(identifier: str) -> list[str]:
    """A memory may give a relative path where the query gives an absolute one."""
    return list(dict.fromkeys([_whole(identifier), *filter(_is_identifier, _inner_names(identifier))]))


def _is_identifier(token: str) -> bool:
    return len(token) > 2 and _IDENTIFIER_SIGNS.search(token[-LONGEST_KEYWORD:]) is not None
