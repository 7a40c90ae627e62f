"""Stored text as HTML: every character of a memory, or a document as the Markdown that it is."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from markupsafe import Markup, escape

from mossbook.text.display import printable
from mossbook.text.markdown import MarkdownLink, wikilink

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token


# Past these the text is shown as it is, since the parser takes more than linear time on some input.
_RENDERED_CHARACTERS = 60_000
_RENDERED_MARKS = 4_000
_MARKS = "[]*_`~|<>\n"
_TABLE_CELLS = 20_000  # short rows are padded to the width of the header
_DEPTH = 18  # the parser drops what is nested much deeper

_ID = re.compile(r"\b(mem|chg|grp)_[a-z2-7]{12}\b")
_PAGES = {"mem": "memory", "chg": "activity", "grp": "activity"}
_FOLLOWED = re.compile(r"https?://|mailto:|/memory/(?:mem_)?[a-z2-7]{6,12}$", re.IGNORECASE)
_DEFINITION = re.compile(r"^ {0,3}\[[^\]\n]{1,200}+\]: .{1,2000}+$", re.MULTILINE)
_IN_A_NAME = re.compile(r"[A-Za-z0-9/\\.]\Z")  # what stands before a mark in a path, a glob or a sum
_STYLED = re.compile(
    r"(```[^`]{1,20000}+```|`[^`\n]{1,300}+`|(?<!\S)\*\*\w[^*\n]{0,300}+(?<!\s)\*\*(?![\w*/])"
    r"|\bhttps?://[^\s<>\"'`()\[\]]{1,2000}(?<![.,;:!?*]))"
)
_TAGS = {
    *("p", "br", "hr", "em", "strong", "s", "code", "pre", "blockquote", "a", "ul", "ol", "li"),
    *("h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
}


class Document:
    """Renders the parts of a bank's document, whose links lead to its neighbours."""

    def __init__(self, parts: Iterable[str], address: Callable[[MarkdownLink], str | None]) -> None:
        self._setting: dict[str, Any] = {"address": address}
        defined = [line for each in parts for line in _DEFINITION.findall(each)][:_RENDERED_MARKS]
        _parser(is_document=True).parse("\n\n".join(defined)[:_RENDERED_CHARACTERS], self._setting)

    def html(self, text: str) -> Markup:
        return markdown(text, self._setting)


def markdown(text: str, setting: dict[str, Any] | None = None) -> Markup:
    """Stored text as HTML. Tags in it are shown as text, nothing is loaded, and the result is sanitised."""
    import nh3

    text = printable(text)
    parser = _parser(is_document=bool(setting))
    tokens = parser.parse(text, setting or {}) if _is_modest(text) else None
    if tokens is None or max((each.level for each in tokens), default=0) >= _DEPTH:
        return Markup('<pre class="plain">{}</pre>').format(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):  # below the page's own
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
        _keep_marks_in_names(token.children or [])
    clean = nh3.clean(
        parser.renderer.render(tokens, parser.options, setting or {}),
        tags=_TAGS,
        attributes={"a": {"href"}, "ol": {"start"}},
        set_tag_attribute_values={"pre": {"tabindex": "0"}, "table": {"tabindex": "0"}},  # they may scroll
        url_schemes={"http", "https", "mailto"},
        link_rel="noopener noreferrer nofollow",
    )
    return Markup(clean)


def _keep_marks_in_names(tokens: Sequence["Token"]) -> None:
    """`src/__init__.py` and `2*3*4` are emphasis to Markdown, but not to whoever wrote them."""
    opened = []
    for index, token in enumerate(tokens):
        if token.type in ("em_open", "strong_open"):
            opened.append(index)
        elif token.type in ("em_close", "strong_close"):
            start = opened.pop()
            is_dunder = (
                token.markup == "__" and index == start + 2 and tokens[start + 1].content.isidentifier()
            )
            if is_dunder or (
                start
                and tokens[start - 1].type == "text"
                and _IN_A_NAME.search(tokens[start - 1].content[-1:])
            ):
                for each in (tokens[start], token):
                    each.type, each.content = "text", each.markup


def _is_modest(text: str) -> bool:
    if len(text) > _RENDERED_CHARACTERS or sum(map(text.count, _MARKS)) > _RENDERED_MARKS:
        return False
    lines = text.split("\n")
    return len(lines) * max(each.count("|") for each in lines) <= _TABLE_CELLS


def verbatim(text: str) -> Markup:
    """Every character of a text, which may or may not be Markdown. Marks that give a style stay in sight."""
    pieces = _STYLED.split(printable(text))
    return Markup().join(_styled(each) if index % 2 else linked(each) for index, each in enumerate(pieces))


def _styled(piece: str) -> Markup:
    if piece.startswith("```"):
        return Markup('<span class="code">{}</span>').format(piece)
    if piece.startswith("`"):
        return Markup("<code>{}</code>").format(linked(piece))
    if piece.startswith("**"):
        return Markup("**<strong>{}</strong>**").format(linked(piece[2:-2]))
    return Markup('<a href="{0}" rel="noopener noreferrer nofollow">{0}</a>').format(piece)


def linked(text: str) -> Markup:
    """Plain text, in which our ids lead to their pages."""
    safe = str(escape(printable(text)))
    return Markup(_ID.sub(lambda found: f'<a href="/{_PAGES[found[1]]}/{found[0]}">{found[0]}</a>', safe))


def _text(_renderer: Any, tokens: Sequence["Token"], index: int, *_: Any) -> str:
    token = tokens[index]
    return str(escape(printable(token.content)) if token.level else linked(token.content))


def _anchor(target: str, setting: dict[str, Any], *, is_wiki: bool = False) -> Markup:
    """A link's opening tag. One that leads to no page has no address."""
    address: str | None = target
    if is_wiki or not _FOLLOWED.match(target):
        path, _, anchor = (target if is_wiki else unquote(target)).partition("#")
        link = MarkdownLink((path if is_wiki else path.partition("?")[0]).strip(), anchor.strip(), is_wiki)
        address = None if link.is_external else setting["address"](link)
    return Markup('<a href="{}">').format(address) if address else Markup("<a>")


def _link(_renderer: Any, tokens: Sequence["Token"], index: int, _: Any, setting: dict[str, Any]) -> str:
    target = str(tokens[index].attrs["href"])
    return str(_anchor(target, setting) + (target if tokens[index + 1].type == "link_close" else ""))


def _named(_renderer: Any, tokens: Sequence["Token"], index: int, _: Any, setting: dict[str, Any]) -> str:
    """An image or a wikilink, as a link unless it stands in one."""
    token = tokens[index]
    is_wiki = token.type == "wikilink"
    label = escape(printable(token.content if is_wiki else f"[image: {token.content or 'untitled'}]"))
    if sum(each.nesting for each in tokens[:index] if each.tag == "a"):
        return str(label)
    opening = _anchor(token.info if is_wiki else str(token.attrs["src"]), setting, is_wiki=is_wiki)
    return f"{opening}{label}</a>"


def _definition(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """A short footnote looks like a link's definition, and would vanish as one."""
    from markdown_it.rules_block import reference

    is_footnote = state.src.startswith("[^", state.bMarks[start] + state.tShift[start])
    return not is_footnote and reference(state, start, end, silent)


@cache
def _parser(*, is_document: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    if is_document:
        parser.inline.ruler.before("link", "wikilink", wikilink)
        parser.block.ruler.at("reference", _definition)
    else:
        parser.disable("reference")  # a definition would vanish from the page, and hide text from its reader
        parser.validateLink = lambda url: bool(_FOLLOWED.match(url))  # type: ignore[method-assign]
    for name, rule in {"text": _text, "link_open": _link, "image": _named, "wikilink": _named}.items():
        parser.add_render_rule(name, rule)
    parser.render("*a*")  # the rules are compiled on first use, which is not safe between threads
    return parser
