"""Markdown as sections, links and hashtags. The parser is loaded on first use."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from mossbook.text.front_matter import plain_lines

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

_INLINE_CHARACTERS = 5_000  # a longer paragraph is read in pieces, which keeps the parser's time linear
_STEPS = "label_steps"  # in the parser's environment: how far it may still look for the end of a bracket
_WIKILINK = re.compile(r"(!?)\[\[([^\[\]\n]{1,500}+)\]\]")
_HASHTAG = re.compile(r"(?<!\S)#([\w/-]{1,100}+)")
_COLOUR = re.compile(r"(?=.*\d)(?:[0-9a-f]{3}){1,2}|f{3}|f{6}", re.IGNORECASE)
_EXTERNAL = re.compile(r"[a-z][a-z0-9+.-]{1,30}:|//", re.IGNORECASE)
_HEADING_ID = re.compile(r"\{#[^{}]{1,100}\}$")


@dataclass(frozen=True, slots=True)
class MarkdownLink:
    target: str  # a note's name, a path or an address; empty for a place in the same file
    anchor: str = ""  # what follows the `#`
    wiki: bool = False
    embed: bool = False  # an image, or `![[a note]]`
    line: int = 1

    @property
    def is_external(self) -> bool:
        return not self.wiki and bool(_EXTERNAL.match(self.target))


@dataclass(slots=True)
class Section:
    """A heading and what stands under it, up to the next heading of any level."""

    headings: tuple[str, ...]  # the trail, its own last; empty before the first heading
    level: int  # 0 before the first heading
    first_line: int  # the heading's; lines count from 1
    last_line: int = 0  # the last that is not blank
    text: str = ""  # as written, without the heading; it may be empty
    links: list[MarkdownLink] = field(default_factory=list)
    hashtags: list[str] = field(default_factory=list)


class _Thicket(Exception):
    pass


def sections(body: str, first_line: int = 1) -> list[Section]:
    """A `#` in code, or a heading in a list or quotation, starts none."""
    body = plain_lines(body)
    found = [Section((), 0, 0)]
    starts = [0]
    trail: list[Section] = []
    references: dict[str, Any] = {}
    tokens = _parser().parse(body, references)
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            level = int(token.tag[1])
            trail = [each for each in trail if each.level < level]
            above = trail[-1].headings if trail else ()
            trail.append(Section((*above, _heading(tokens[index + 1], references)), level, token.map[0]))
            found.append(trail[-1])
            starts.append(token.map[1])
        elif token.type == "inline":
            _read_inline(token, references, found[-1], first_line)
    _fill(found, starts, body.split("\n"), first_line)
    return found if found[0].text else found[1:]


def links(text: str) -> list[MarkdownLink]:
    """Wikilinks, Markdown links and images, outside code."""
    return [link for section in sections(text) for link in section.links]


def _fill(found: list[Section], starts: list[int], lines: list[str], first_line: int) -> None:
    ends = [*(section.first_line for section in found[1:]), len(lines)]
    for section, start, end in zip(found, starts, ends, strict=True):
        filled = [number for number in range(start, end) if lines[number].strip()]
        if filled:
            section.text = "\n".join(lines[filled[0] : filled[-1] + 1]).rstrip()
        section.first_line = (filled[0] if filled and not section.level else section.first_line) + first_line
        section.last_line = (filled[-1] if filled else start - 1) + first_line


def _heading(token: "Token", references: dict[str, Any]) -> str:
    """Its words, without emphasis or link syntax."""
    parts = (
        " " if each.type.endswith("break") else each.content
        for each in _inline(token.content[:_INLINE_CHARACTERS], references)
        if each.type != "html_inline"
    )
    return " ".join(_HEADING_ID.sub("", "".join(parts)).split())


def _read_inline(token: "Token", references: dict[str, Any], section: Section, first_line: int) -> None:
    line = first_line + (token.map[0] if token.map else 0)
    for piece in _pieces(token.content):
        if "[" in piece or "#" in piece:
            children = _inline(piece, references)
            section.links += _links(children, line)
            words = "".join(_as_prose(each) for each in children)
            section.hashtags += filter(_is_tag, _HASHTAG.findall(words))
        line += piece.count("\n")


def _as_prose(token: "Token") -> str:
    return token.content if token.type == "text" else " " if token.type.endswith("break") else "\0"


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + _INLINE_CHARACTERS
        if end < len(text):
            end = text.rfind("\n", start, end) + 1 or text.rfind(" ", start, end) + 1 or end
        yield text[start:end]
        start = end


def _is_tag(name: str) -> bool:
    return any(each.isalpha() for each in name) and not _COLOUR.fullmatch(name)


def _links(tokens: Iterable["Token"], line: int) -> Iterator[MarkdownLink]:
    for token in tokens:
        line += token.type.endswith("break")
        if token.type == "wikilink":
            target, _, anchor = token.info.partition("#")
            yield MarkdownLink(target.strip(), anchor.strip(), wiki=True, embed=bool(token.markup), line=line)
        elif token.type in ("link_open", "image"):
            target, _, anchor = str(token.attrs.get("href") or token.attrs.get("src") or "").partition("#")
            target = target if _EXTERNAL.match(target) else unquote(target.partition("?")[0])
            yield MarkdownLink(target, unquote(anchor), embed=token.type == "image", line=line)


def _inline(text: str, references: dict[str, Any]) -> list["Token"]:
    """Each unclosed bracket makes the parser look far ahead, so a thicket of them is taken as plain text."""
    from markdown_it.token import Token

    parser = _parser()
    try:
        return parser.inline.parse(text, parser, {**references, _STEPS: 16 + len(text) // 2}, [])
    except _Thicket:
        return [Token("text", "", 0, content=text)]


def _counted_step(step: Callable[["StateInline"], None], state: "StateInline") -> None:
    state.env[_STEPS] -= 1
    if state.env[_STEPS] < 0:
        raise _Thicket
    step(state)


def _quotation(rule: Callable[..., bool], state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """The parser's own rule reads on to the next blank line, which takes quadratic time if there is none.

    A paragraph in the quotation still takes in the unmarked lines that continue it.
    """
    is_quotation = rule(state, start, end, True)
    if silent or not is_quotation:
        return is_quotation
    stop = start + 1
    while stop < end and state.src.startswith(">", state.bMarks[stop] + state.tShift[stop]):
        stop += 1
    return rule(state, start, stop, False)


def wikilink(state: "StateInline", silent: bool) -> bool:
    found = _WIKILINK.match(state.src, state.pos, state.posMax)
    if not found or state.src.startswith("(", found.end()):  # `[[1]](address)` is a Markdown link
        return False
    if not silent:
        target, _, label = found[2].replace("\\|", "|").partition("|")
        token = state.push("wikilink", "", 0)
        token.info, token.content, token.markup = target, label or target, found[1]
    state.pos = found.end()
    return True


@cache
def _parser() -> "MarkdownIt":
    """It reads blocks; `_inline` reads only those paragraphs that can hold a link or a tag."""
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import blockquote

    parser = MarkdownIt("commonmark").disable(["text_join"])
    parser.core.ruler.disable("inline")
    parser.inline.ruler.before("link", "wikilink", wikilink)
    parser.inline.skipToken = partial(_counted_step, parser.inline.skipToken)  # type: ignore[method-assign]
    interrupted = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.at("blockquote", partial(_quotation, blockquote), {"alt": interrupted})
    parser.parse("a")  # the rules are compiled on first use, which is not safe between threads
    parser.inline.parse("*a*", parser, {}, [])
    return parser
