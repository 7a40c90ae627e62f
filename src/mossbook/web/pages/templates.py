"""The templates and what they may call. Every value is escaped, unless it was made `Markup` here."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2
from jinja2.runtime import Context
from markupsafe import Markup, escape

from mossbook import operations
from mossbook.core.clock import local
from mossbook.core.ids import digest
from mossbook.core.memory import is_live, protection
from mossbook.core.plain import exactly, plain
from mossbook.text.display import counted, one_line, printable
from mossbook.text.fields import field_label, further_fields, spelled
from mossbook.web.pages.diffs import has_own_summary

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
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
_STYLED = re.compile(
    r"(```[^`]{1,20000}+```|`[^`\n]{1,300}+`|(?<!\S)\*\*\w[^*\n]{0,300}+(?<!\s)\*\*(?![\w*/])"
    r"|\bhttps?://[^\s<>\"'`()\[\]]{1,2000}(?<![.,;:!?*]))"
)
_TAGS = {
    *("p", "br", "hr", "em", "strong", "s", "code", "pre", "blockquote", "a", "ul", "ol", "li"),
    *("h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
}

ASSETS = {
    "base.css": "text/css",
    "pages.css": "text/css",
    "page.js": "text/javascript",
    "search.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


def markdown(text: str) -> Markup:
    """Stored text as HTML. Tags in it are shown as text, nothing is loaded, and the result is sanitised."""
    import nh3

    text = printable(text)
    tokens = _parser().parse(text) if _is_modest(text) else []
    if not tokens or max(each.level for each in tokens) >= _DEPTH:
        return Markup('<pre class="plain">{}</pre>').format(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):  # below the page's own
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
    clean = nh3.clean(
        _parser().renderer.render(tokens, _parser().options, {}),
        tags=_TAGS,
        attributes={"a": {"href"}, "ol": {"start"}},
        url_schemes={"http", "https", "mailto"},
        link_rel="noopener noreferrer nofollow",
    )
    return Markup(clean)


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


def _image(_renderer: Any, tokens: Sequence["Token"], index: int, *_: Any) -> str:
    token = tokens[index]
    return str(Markup('<a href="{}">[image: {}]</a>').format(token.attrs["src"], token.content or "untitled"))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    parser.disable("reference")  # a definition would vanish from the page, and hide text from its reader
    parser.validateLink = lambda url: bool(_FOLLOWED.match(url))  # type: ignore[method-assign]
    parser.add_render_rule("text", _text)
    parser.add_render_rule("image", _image)
    parser.render("*a*")  # the rules are compiled on first use, which is not safe between threads
    return parser


def render(template: str, **given: Any) -> bytes:
    return _environment().get_template(template).render(given).encode(errors="backslashreplace")


@cache
def asset(name: str) -> bytes:
    return (files("mossbook.web") / "static" / name).read_bytes()


@cache
def _asset_url(name: str) -> str:
    return f"/static/{name}?v={digest(asset(name).decode())[:8]}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mossbook.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        asset=_asset_url,
        whereabouts=operations.memories.whereabouts,
        has_own_summary=has_own_summary,
        further_fields=further_fields,
        is_live=is_live,
        protection=protection,
    )
    environment.filters.update(
        markdown=markdown,
        verbatim=verbatim,
        linked=linked,
        counted=counted,
        field_label=field_label,
        spelled=spelled,
        line=one_line,
        exact=escape,  # for a form's fields, which must come back as they were
        day=_day,
        moment=_moment,
        json=lambda value: json.dumps(plain(value), ensure_ascii=False),
    )
    return environment


def _visible(value: object) -> object:
    """Control characters and direction overrides are shown rather than obeyed."""
    return printable(value) if type(value) is str else value


@jinja2.pass_context
def _day(context: Context, at: datetime) -> Markup:
    return _time(context, at, "%b %Y")


@jinja2.pass_context
def _moment(context: Context, at: datetime) -> Markup:
    return _time(context, at, "%b %Y, %H:%M")


def _time(context: Context, at: datetime, after_day: str) -> Markup:
    there = local(at, context["now"].tzinfo)
    return Markup('<time datetime="{0}" title="{0}">{1} {2}</time>').format(
        exactly(at), there.day, there.strftime(after_day)
    )
