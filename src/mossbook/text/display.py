"""Stored text, made safe to show on a terminal or in one line of a result."""

import re

from mossbook.core.memory import Link

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Escape sequences and direction overrides are shown rather than obeyed."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 240) -> str:
    line = printable(" ".join(text[: 4 * width].split()))
    return line if len(line) <= width and len(text) <= 4 * width else line[: width - 1].rstrip() + "…"


def fenced(text: str) -> str:
    """The text exactly, between fences that it cannot close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


def link_text(link: Link) -> str:
    details = ": ".join(filter(None, (link.relation, link.reason)))
    return f"{link.id} ({one_line(details, 120)})" if details else link.id


def counted(count: int, noun: str) -> str:
    plural = re.sub(r"(?<![aeiou])y$", "ie", noun) + ("es" if noun.endswith(("ch", "x")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"
