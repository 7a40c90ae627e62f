"""Paragraphs and code blocks, found without the Markdown parser, which a hook has no time to load."""

import re
from typing import NamedTuple

from mossbook.text.tokens import estimate_tokens, fit_tokens

GAP = "…"

_FENCE = re.compile(r"[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++)?(`{3,}+|~{3,}+)(.*)")
_WORTH_SHOWING = 12  # tokens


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
