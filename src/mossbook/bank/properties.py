"""What a document's front matter says, however its keys and values are spelled."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.text.dates import parse_moment

# As `key_of` spells them, the preferred first.
DATE_KEYS = ("lastupdated", "updated", "updatedat", "lastmodified", "lastmodifiedat", "lastmod", "modified")
TAG_KEYS = ("tags", "tag", "keywords")
_OWNER_KEYS = ("owner", "owners", "maintainer")
_FOR_PUBLISHING = ("id", "layout", "slug", "permalink", "weight", "sidebarposition", "navorder", "cssclasses")
_UNSEARCHED = {"title", *DATE_KEYS, *TAG_KEYS, *_OWNER_KEYS, *_FOR_PUBLISHING}

_LABEL_CHARACTERS = 200
_PLACEHOLDER = re.compile(r"\{\{|<%|\$\{|\$[A-Z]+_[A-Z]|\AYYYY.MM.DD|\A<[\w -]{1,40}>\Z")


@dataclass(slots=True)
class Properties:
    title: str = ""
    tags: list[str] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)
    owner: str | None = None
    updated: datetime | None = None
    deprecated: bool = False
    text: str = ""  # the other keys, as lines to search; in a vault they may be all that a note holds
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def key_of(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def read_properties(data: Mapping[str, Any]) -> Properties:
    listed = {name: list(_texts(value)) for name, value in data.items()}
    filled = {name: [each for each in texts if not is_placeholder(each)] for name, texts in listed.items()}
    keyed = {key_of(name): texts for name, texts in filled.items() if texts}
    found = Properties(
        title=label(" ".join(keyed.get("title", []))),
        tags=[tag for name, value in data.items() if key_of(name) in TAG_KEYS for tag in tags_in(value)],
        aliases=keyed.get("aliases") or keyed.get("alias", []),
        owner=next((label(", ".join(keyed[key])) for key in _OWNER_KEYS if key in keyed), None),
        deprecated=any(keyed.get(key, [""])[0].lower() == "deprecated" for key in ("status", "epistemic")),
        text="\n".join(
            f"{name}: {', '.join(texts)}"
            for name, texts in filled.items()
            if texts and key_of(name) not in _UNSEARCHED
        ),
    )
    if unfilled := [label(name) for name in listed if listed[name] != filled[name]]:
        found.warnings.append(f"A template's placeholder stands in {', '.join(unfilled[:10])}. Fill it in.")
    if written := next((", ".join(keyed[key]) for key in DATE_KEYS if key in keyed), None):
        try:
            found.updated = parse_moment(written.removeprefix("[[").removesuffix("]]"), "last_updated")
        except InvalidInput as error:
            found.errors.append(str(error))
    return found


def tags_in(value: object) -> list[str]:
    """A list, or one string with commas, or else spaces, between the tags."""
    if isinstance(value, str):
        bare = "" if is_placeholder(value) else value.strip("[] ")
        value = re.split("[,;，]", bare) if re.search("[,;，]", bare) else bare.split()
    tags = (label(each.strip("\"' ").lstrip("#")) for each in _texts(value) if not is_placeholder(each))
    return list(filter(None, tags))


def label(text: str) -> str:
    return " ".join(text.split())[:_LABEL_CHARACTERS]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str) and value.strip():
        yield value.strip()
