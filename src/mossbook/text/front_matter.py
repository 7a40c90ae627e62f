"""The block of YAML or TOML at the top of a Markdown file."""

import re
import tomllib
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

CHARACTERS = 50_000

_VALUES = 10_000  # aliases can make a few lines stand for millions of values
_DEPTH = 20
_TOO_DEEP = f"it is nested more than {_DEPTH} levels deep"
_DOTS = 500  # on one line of TOML
_OPENING = re.compile(r"(?>[ \t]*+\n)*+(---|\+\+\+)[ \t]*+\n")
_CLOSING = {
    "---": re.compile(r"^(?:---|\.\.\.)[ \t]*+(?:\n|\Z)", re.MULTILINE),
    "+++": re.compile(r"^\+\+\+[ \t]*+(?:\n|\Z)", re.MULTILINE),
}
_KEY_LINE = re.compile(r"^[\"']?([\w-][\w -]{0,80}+)[\"']?[ \t]*+[:=](?:[ \t]++(.*)|$)", re.MULTILINE)
_ITEM_LINE = re.compile(r"[ \t]*+- (.*)")
_PLAIN = re.compile(r"[^\W\d_][\w /.-]*(?<! )|\d{4}-\d\d-\d\d")
_NOT_TEXT = ("true", "false", "null", "yes", "no", "on", "off", "y", "n")


class Split(NamedTuple):
    data: dict[str, Any]  # every scalar is the text that was written, or None
    body: str  # with "\n" for each line end
    body_line: int  # the line of the file, from 1, on which the body starts
    problem: str | None  # when there is one, `data` holds what could still be read


class FrontMatter(NamedTuple):
    fence: str
    start: int  # of the text between the fences
    end: int
    body: int


def split(text: str) -> Split:
    text = plain_lines(text)
    block = locate(text)
    if not block:
        opening = _OPENING.match(text)
        unclosed = opening and _KEY_LINE.match(text, opening.end())
        problem = (
            f"The front matter is never closed. End it with {opening[1]}." if opening and unclosed else None
        )
        return Split({}, text, 1, problem)
    data, problem = _read(text[block.start : block.end], block.fence, text.count("\n", 0, block.start) + 1)
    return Split(data, text[block.body :], text.count("\n", 0, block.body) + 1, problem)


def plain_lines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def locate(text: str) -> FrontMatter | None:
    """In text with plain line ends. Prose between two rules is no front matter."""
    opening = _OPENING.match(text)
    closing = _CLOSING[opening[1]].search(text, opening.end()) if opening else None
    if not opening or not closing:
        return None
    inside = text[opening.end() : closing.start()]
    first = next((line for line in map(str.strip, inside.split("\n")) if line and line[0] != "#"), None)
    if first and not _KEY_LINE.match(first) and not _KEY_LINE.search(inside) and "=" not in first[:80]:
        return None
    return FrontMatter(opening[1], opening.end(), closing.start(), closing.end())


def render(data: Mapping[str, object]) -> str:
    """A YAML block, fences included, for values that are JSON data."""
    return "".join(
        ["---\n", *(f"{spelled(key)}: {spelled(value)}\n" for key, value in data.items()), "---\n"]
    )


def spelled(value: object) -> str:
    """JSON data as YAML on one line."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spelled, value))}]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{spelled(key)}: {spelled(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    return value if _PLAIN.fullmatch(value) and value.lower() not in _NOT_TEXT else quoted(value)


def quoted(text: str) -> str:
    """As both YAML and TOML read it."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in escaped) + '"'


def _read(source: str, fence: str, first_line: int) -> tuple[dict[str, Any], str | None]:
    if len(source) > CHARACTERS:
        return {}, f"The front matter is over the limit of {CHARACTERS:,} characters. Shorten it."
    try:
        return (_yaml(source, first_line) if fence == "---" else _toml(source)), None
    except (ValueError, RecursionError) as error:
        cause = _TOO_DEEP if isinstance(error, RecursionError) else error
        language = "YAML" if fence == "---" else "TOML"
        return _salvaged(source), f"The front matter is not valid {language}: {cause}. Mend or quote that."


def _toml(source: str) -> Any:
    if any(line.count(".") > _DOTS for line in source.split("\n")):  # a dotted key takes its square in memory
        raise RecursionError
    return _as_text(tomllib.loads(source))


def _yaml(source: str, first_line: int) -> dict[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    nesting = accumulate(1 if each in "[{" else -1 for each in re.findall(r"[\[\]{}]", source))
    if max(nesting, default=0) > 2 * _DEPTH:  # the scanner's time grows with its square
        raise RecursionError
    yaml = YAML(typ="safe", pure=True)
    yaml.composer.warn_double_anchors = False
    try:
        root = yaml.compose(source)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it holds a control character"
        raise ValueError(f"{cause} on line {first_line + mark.line}" if mark else cause) from None
    except (OverflowError, AssertionError):
        raise ValueError("it holds an impossible escape or directive") from None
    data = _from_nodes(root, source) if root else None
    if not isinstance(data, dict | None):
        raise ValueError("it is not a list of `key: value` lines")
    return data or {}


def _from_nodes(root: Any, source: str) -> Any:
    """Nothing is constructed, so `1.10`, `no` and an impossible date all stay as they were written."""
    room = _VALUES

    def value(node: Any, depth: int) -> Any:
        nonlocal room
        room -= 1
        if room < 0 or depth > _DEPTH:
            raise ValueError(f"it has over {_VALUES:,} values or {_DEPTH} levels")
        if node.id == "scalar":
            return None if str(node.tag).endswith(":null") else _as_text(node.value)
        start = node.start_mark.index
        if depth and source.startswith(("{{", "[["), start):  # a placeholder or wikilink without quotes
            return source[start : node.end_mark.index]
        if node.id == "sequence":
            return [value(each, depth + 1) for each in node.value]
        return {str(value(key, depth + 1)): value(each, depth + 1) for key, each in node.value}

    return value(root, 0)


def _as_text(value: Any, depth: int = 0) -> Any:
    if depth > _DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _as_text(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_text(each, depth + 1) for each in value]
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text.replace("\0", "").encode(errors="replace").decode()  # escapes can spell what no text holds


def _salvaged(source: str) -> dict[str, Any]:
    """What a person would read in a broken block: its `key: value` lines and their lists."""
    data: dict[str, Any] = {}
    key = None
    for line in source.split("\n"):
        if found := _KEY_LINE.match(line):
            key = found[1].strip()
            data[key] = (found[2] or "").strip().strip("\"'") or None
        elif key and (item := _ITEM_LINE.match(line)) and not isinstance(data[key], str):
            data[key] = data[key] or []
            data[key].append(item[1].strip().strip("\"'"))
    return data
