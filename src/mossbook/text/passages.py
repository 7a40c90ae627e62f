"""Cuts a text into passages that a small embedding model reads whole.

Stored vectors refer to passages by number, so the cuts depend on the text alone, never on a model.
Prose in any script and code fit 256 tokens; random letters may not, and the model reads their beginning.
"""

import re

_PIECES = 200

# A piece is about the most that one token covers in a language that the model's vocabulary serves badly.
_PIECE = r"(?:\s{0,8}+(?:[A-Za-z][a-z]{0,3}+|[0-9]{1,2}+|\S)|\s{1,8}+)"
_WINDOW = re.compile(rf"{_PIECE}{{1,{_PIECES}}}+")
# Some vocabularies spell a Korean syllable as three letters.
_HANGUL = re.compile("[\uac00-\ud7a3]")
_HANGUL_WINDOW = re.compile(rf"{_PIECE}{{1,{_PIECES // 3}}}+")
_BOUNDARIES = tuple(
    re.compile(pattern)
    for pattern in (r"\n\r?\n", r"\n|[.!?][\"')”’]?\s|[。！？।؟]", r"[,;:]\s|[，；、]", r"\s")  # best first
)


def passages(text: str) -> list[tuple[int, int]]:
    """Character spans that follow one another and cover the text. There is always at least one."""
    spans = []
    start = 0
    while (limit := _furthest_end(text, start)) < len(text):
        end = _boundary(text, (start + limit) // 2, limit)
        spans.append((start, end))
        start = end
    return [*spans, (start, len(text))]


def _furthest_end(text: str, start: int) -> int:
    window = _WINDOW.match(text, start)
    if window and _HANGUL.search(text, start, window.end()):
        window = _HANGUL_WINDOW.match(text, start)
    return window.end() if window else len(text)


def _boundary(text: str, earliest: int, latest: int) -> int:
    for boundary in _BOUNDARIES:
        if ends := [found.end() for found in boundary.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest
