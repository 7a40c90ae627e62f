"""Cutting a text into sentences, passages for an embedder, and a one-line summary.

Stored vectors refer to passages by number, so the cuts depend on the text alone, never on a model.
Prose in any script and code fit 256 tokens; random letters may not, and the model reads their beginning.
"""

import re
from collections.abc import Iterator
from functools import cache

SUMMARY_CHARACTERS = 200
_READ_CHARACTERS = 8_000

_TITLES = "mr mrs ms dr prof st mt e.g i.e vs cf viz approx incl z.b bzw ca mme sra"
_NEVER_LAST = frozenset(_TITLES.split())
_NUMBERED = "no nr fig eq p pp vol ch sec v ver rev jan feb mar apr jun jul aug sep sept oct nov dec"
_BEFORE_NUMBER = frozenset(_NUMBERED.split())

_CLOSERS = r"""["'”’»)\]」』）*_]*+"""
_MARKER = r"(?:[-*+•]|\d{1,3}[.)]|#{1,6})[ \t]"
_STOP = rf"(?<![.!?…])(?P<stop>[.!?…]++){_CLOSERS}(?=\s++(?P<next>.))|[。！？｡؟۔।॥։።။។]++{_CLOSERS}"
_BLOCK = rf"\s*+(?:{_MARKER}|[|>]|```|~~~|[\w-]{{1,30}}: )"
_WRAPPED_FROM = 50  # a shorter line was ended on purpose

_FRONT_MATTER = r"(?s)\A(---|\+\+\+)[ \t]*\r?\n(?=[\w\"-]+ ?[:=]).*?\n\1[ \t]*(?:\r?\n|\Z)"
_DECORATION = (
    (r"^(?:\s*+(?:>(?![=\d])|\[![a-zA-Z]+\][+-]?|\[[ xX]\] |(?:[-*+•]|\d{1,3}[.)]|#{1,6})[ \t]))+", ""),
    (r"!\[[^\[\]]*+\]\([^()]*+\)|!\[\[[^\[\]]*+\]\]|^\[[^\[\]]++\]: \S++(?: \".*)?$", ""),
    (r"\[\[(?:[^\[\]|]*+\|)?([^\[\]]++)\]\]", r"\1"),
    (r"(?<!\w)\[([^\[\]]*+)\]\([^()]*+\)", r"\1"),
    (r"</?(?:p|div|img|br|a|h[1-6]|details|summary|center)(?: [^<>]*+)?/?>", " "),
    (r"(?<![\w*/])(\*{1,3}|~~)(?![\s./])([^*~]++)(?<!\s)\1(?![\w*])", r"\2"),
    (r"`([^`]++)`", r"\1"),
)

_MARKED = re.compile(r"[\[<*~`.!?](?!(?<=[.!?])\Z)")  # what one plain sentence lacks

_compiled = cache(re.compile)

_PIECES = 200

# A piece is about the most that one token covers in a language that the model's vocabulary serves badly.
_PIECE = r"(?>\s{0,8}+(?:[A-Za-z][a-z]{0,3}+|[0-9]{1,2}+|\S)|\s{1,8}+)"
_WINDOW = re.compile(rf"{_PIECE}{{1,{_PIECES}}}+")
# Some vocabularies spell a Korean syllable as three letters.
_HANGUL = re.compile("[\uac00-\ud7a3]")
_HANGUL_WINDOW = re.compile(rf"{_PIECE}{{1,{_PIECES // 3}}}+")
_BOUNDARIES = tuple(
    re.compile(pattern)
    for pattern in (r"\n\r?\n", r"\n|[.!?][\"')”’]?\s|[。！？।؟]", r"[,;:]\s|[，；、]", r"\s")  # best first
)


def sentences(text: str) -> list[tuple[int, int]]:
    """Where each sentence starts and ends. Only white space lies outside the spans."""
    spans = []
    for start, end in _blocks(text):
        for stop in _compiled(_STOP).finditer(text, start, end):
            if _ends_sentence(text, start, stop):
                spans.append(_trimmed(text, start, stop.end()))
                start = stop.end()
        spans.append(_trimmed(text, start, end))
    return [(start, end) for start, end in spans if start < end]


def summarise(text: str) -> str:
    """One line: the first sentence or two of a text's prose, in at most `SUMMARY_CHARACTERS`."""
    head = text.lstrip()[:_READ_CHARACTERS]
    if head[:1].isalpha() and head.isascii() and head.isprintable() and not _MARKED.search(head):
        return _shortened(" ".join(head.split()))
    prose = "\n".join(_prose(head.lstrip("\ufeff"))).strip() or _bare(head)
    spans = sentences(prose)[:2]
    if not spans:
        return ""
    parts = [" ".join(prose[start:end].split()) for start, end in spans]
    gap = prose[spans[0][1] : spans[-1][0]]
    both = ("; " if parts[0][-1].isalnum() else " " if gap else "").join(parts)
    return both if len(both) <= SUMMARY_CHARACTERS else _shortened(parts[0])


def _blocks(text: str) -> Iterator[tuple[int, int]]:
    """Runs of lines that were only wrapped."""
    start = position = 0
    previous = ""
    for line in text.splitlines(keepends=True):
        if previous.strip() and not _continues(previous, line):
            yield start, position
            start = position
        position += len(line)
        previous = line
    yield start, position


def _continues(previous: str, line: str) -> bool:
    before, after = previous.strip(), line.strip()
    if not after or before.startswith(("#", "|", "```")) or _compiled(_BLOCK).match(line):
        return False
    wrapped = len(before) >= _WRAPPED_FROM or before.endswith(",")
    return wrapped or (after[0].islower() and before.count(" ") >= 2 and before[-1].isalpha())


def _ends_sentence(text: str, start: int, stop: re.Match[str]) -> bool:
    if not stop["stop"]:
        return True
    following = stop["next"]
    if stop["stop"] != ".":
        return not (following.islower() and (stop["stop"][-1] in ".…" or stop[0] != stop["stop"]))
    before = text[max(start, stop.start() - 24) : stop.start()]
    if not before or before[-1].isspace():
        return not following.islower()
    words = before.split()
    word = words[-1].lstrip("([\"'“‘*_")
    lower = word.lower()
    if lower == "ms":
        return word != "Ms"
    if lower in _NEVER_LAST or (lower in _BEFORE_NUMBER and following.isdigit()):
        return False
    if word.isdigit():
        return len(words) > 1 and words[-2].strip("#") != ""  # else it numbers an item
    if len(word) == 1 and word.isupper() and word != "I":
        return len(words) > 1 and words[-2].islower() and words[-2] not in ("by", "and", "with", "from", "to")
    abbreviated = lower in ("etc", "inc", "ltd", "co", "jr", "sr", "al") or lower[-2:-1] == "."
    return not (abbreviated and following.islower())


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    piece = text[start:end]
    return end - len(piece.lstrip()), start + len(piece.rstrip())


def _prose(text: str) -> Iterator[str]:
    """The first lines that say something, undecorated. A blank line parts headings and items."""
    if text.startswith(("---", "+++")):
        text = _compiled(_FRONT_MATTER).sub("", text)
    if "<!--" in text:
        text = _compiled(r"(?s)<!--.*?(?:-->|\Z)").sub("", text)
    size = 0
    for line in _outside_fences(text):
        plain = _undecorated(line)
        if not any(map(str.isalnum, plain)):
            yield ""
            continue
        if _compiled(_BLOCK).match(line) and not line.startswith(">"):
            yield ""
        yield plain + "\n" if line.startswith("#") else plain
        size += len(plain)
        if size > 3 * SUMMARY_CHARACTERS:
            return


def _bare(text: str) -> str:
    """For a text without prose: its code or front matter, less the lines that enclose them."""
    lines = [
        line for line in text.splitlines() if not _compiled(r"(?:`{3}|~{3}|-{3}|\+{3})\w*").fullmatch(line)
    ]
    return " ".join(lines).strip() or text


def _outside_fences(text: str) -> Iterator[str]:
    fence = ""
    for line in map(str.strip, text.splitlines()):
        if fence:
            fence = "" if line.startswith(fence) and not line.strip(fence[0]) else fence
        elif line.startswith(("```", "~~~")) and "`" not in line.lstrip("`"):
            fence = line[: len(line) - len(line.lstrip(line[0]))]
            yield ""
        else:
            yield line


def _undecorated(line: str) -> str:
    if line[:1].isalpha() and not any(mark in line for mark in "[<*~`"):
        return line
    for pattern, replacement in _DECORATION:
        line = _compiled(pattern).sub(replacement, line)
    return line.strip()


def _shortened(line: str) -> str:
    if len(line) <= SUMMARY_CHARACTERS:
        return line
    space = line.rfind(" ", SUMMARY_CHARACTERS - 40, SUMMARY_CHARACTERS)
    return line[: space if space > 0 else SUMMARY_CHARACTERS - 1].rstrip(",;: ") + "…"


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
