"""The templates and what they may call. Every value is escaped, unless it was made `Markup` here."""

import json
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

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
from mossbook.web.pages.prose import linked, markdown, verbatim

ASSETS = {
    "base.css": "text/css",
    "pages.css": "text/css",
    "review.css": "text/css",
    "page.js": "text/javascript",
    "search.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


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
        can_pin=operations.garden.can_pin,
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
