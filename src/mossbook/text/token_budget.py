"""Counting a model's tokens without a tokeniser, and cutting text to fit a budget of them.

Each byte of UTF-8 has a class and a cost, and so have the changes of class at which tokenizers tend to
split. The costs are in hundredths of a token, fitted to lie just above small English-centred
vocabularies (GPT-2, SmolLM2) on prose, code, JSON and other scripts.
"""

import re
from typing import NamedTuple

_OTHER = b"."  # punctuation, and whatever is not listed
_CLASSES = (
    (b"e", b"e", 7),
    (b"a", b"aiou", 7),
    (b"t", b"bcdfghlmnprstwy", 9),
    (b"k", b"jkqvxz", 164),  # rare in English, so a sign of hashes and other languages
    (b"A", range(0x41, 0x5B), 53),
    (b"0", range(0x30, 0x3A), 92),
    (b" ", b" ", 7),
    (b"n", b"\t\n\r", 25),
    (b"=", b"-=_*#~./", 15),  # these come in long runs, which are cheap
    (_OTHER, b"", 70),
    (b"^", [*range(9), 11, 12, *range(14, 32), 127], 100),  # controls
    # The rest are the first bytes of longer characters.
    (b"L", range(0xC0, 0xCD), 250),  # accented Latin
    (b"C", b"\xd0\xd1", 100),  # Cyrillic
    (b"G", [*range(0xCD, 0xD0), *range(0xD2, 0xE0)], 125),  # Greek, Hebrew, Arabic
    (b"I", b"\xe0\xe1\xee\xef", 230),  # South and South-East Asian, full-width forms
    (b"S", b"\xe2\xe3", 190),  # symbols, kana
    (b"H", range(0xE4, 0xEA), 215),  # Han
    (b"K", range(0xEA, 0xEE), 280),  # Hangul
    (b"E", range(0xF0, 0x100), 300),  # emoji
    (b"-", range(0x80, 0xC0), 0),
)
# Joining two texts saves one start and makes one new pair. No pair costs more than a start, in the two
# tables together, so the whole never costs more than its parts.
_START = 100
_PAIRS = {b"tA": 81, b"aA": 100, b"a ": 50, b"ae": 100}
# In these, "w" is any letter and "." any punctuation.
_BROADEN = bytes.maketrans(b"eatkA=", b"wwwww.")
_BROAD_PAIRS = (
    *((b" w", 65), (b" 0", 100), (b" .", 65), (b" n", 51), (b".w", 55), (b"w.", 30)),
    *((b"0w", 100), (b"w0", 36), (b"0.", 27), (b"nw", 100), (b"n ", 17)),
)
_RUN = 85
_ONLY_RUNS = bytes(byte if byte == ord("=") else ord(" ") for byte in range(256))
_CLASS_OF = {byte: name[0] for name, members, _ in _CLASSES for byte in members}
_TO_CLASSES = bytes(_CLASS_OF.get(byte, _OTHER[0]) for byte in range(256))
_COSTS = [*((name, cost) for name, _, cost in _CLASSES if cost), *_PAIRS.items()]


GAP = "…"

_FENCE = re.compile(r"[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++)?(`{3,}+|~{3,}+)(.*)")
_WORTH_SHOWING = 12  # tokens


def estimate_tokens(text: str) -> int:
    """About how many tokens a text takes, erring high. Joined texts never cost more than their sum."""
    if not text:
        return 0
    classes = text.encode("utf-8", "surrogatepass").translate(_TO_CLASSES)
    broad = classes.translate(_BROADEN)
    total = _START + sum([cost * classes.count(each) for each, cost in _COSTS])
    total += sum([cost * broad.count(pair) for pair, cost in _BROAD_PAIRS])
    total += _RUN * len(classes.translate(_ONLY_RUNS).split())
    return (total + 99) // 100


def fit_tokens(text: str, budget: int) -> str:
    """The longest start of a text that is within a budget, ending in "…" if it was cut."""
    if budget <= 0:
        return ""
    # No character costs less than a sixteenth of a token, so the rest of a huge text is never read.
    low, high = 0, min(len(text), 16 * budget)
    if high == len(text) and estimate_tokens(text) <= budget:
        return text
    while low < high:
        middle = (low + high + 1) // 2
        if estimate_tokens(text[:middle] + "…") <= budget:
            low = middle
        else:
            high = middle - 1
    for kept in (text[: _word_boundary(text, low)].rstrip(), text[:low]):
        if estimate_tokens(kept + "…") <= budget:
            return kept + "…"
    return ""


def _word_boundary(text: str, cut: int) -> int:
    """The last break between words at or shortly before `cut`; failing that, `cut` itself."""
    for index in range(min(cut, len(text) - 1), max(0, cut - 30), -1):
        if text[index].isspace() or "\u3000" <= text[index] <= "\u9fff":
            return index
    return cut


class Block(NamedTuple):
    start: int
    end: int
    is_code: bool


def blocks(text: str) -> list[Block]:
    """In text with plain line ends. Only blank lines lie outside them."""
    found: list[Block] = []
    fence, position, is_open = "", 0, False
    for line in text.split("\n"):
        start, end, position = position, position + len(line), position + len(line) + 1
        mark = _FENCE.match(line)
        if fence:
            found[-1] = found[-1]._replace(end=end)
            fence = "" if mark and mark[1].startswith(fence) and not mark[2].strip() else fence
        elif mark and "`" not in mark[2]:
            found.append(Block(start, end, True))
            fence, is_open = mark[1], False
        elif line.strip():
            is_indented = line.startswith(("    ", "\t"))
            follows_code = bool(found) and found[-1].is_code
            if (is_open and not follows_code) or (is_indented and follows_code):
                found[-1] = found[-1]._replace(end=end)
            else:
                found.append(Block(start, end, is_indented))
            is_open = True
        else:
            is_open = False
    return found


def fit_blocks(text: str, budget: int) -> str:
    """The start of a text within a budget. A code block that does not fit is left out, never cut."""
    if estimate_tokens(text) <= budget:
        return text
    kept, room = [], budget
    for block in blocks(text):
        whole = text[block.start : block.end]
        part = whole
        if estimate_tokens(f"{whole}\n\n{GAP}") > room:
            part = GAP if block.is_code or room < _WORTH_SHOWING else fit_tokens(whole, room)
        kept.append(part)
        room -= estimate_tokens(f"{part}\n\n")
        if part != whole:
            break
    return "" if set(kept) == {GAP} else "\n\n".join(kept)
