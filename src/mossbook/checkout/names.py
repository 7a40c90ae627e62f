"""What in a text may be a path or a symbol, and whether a source file defines a symbol, in any language."""

import re
from collections.abc import Iterator
from typing import NamedTuple

CHARACTERS = 20_000  # of a memory, that are read for names
MOST = 50  # paths, and symbols

# Patterns are compiled on first use: a check needs only those for definitions.
_WORD = r"[^\s`'\"“”‘’<>|,;*{}=　-〿＀-／：-＠]{2,300}+"
_PLACE = r"(?:(?::|#L)\d{1,7}(?:[:-]L?\d{1,7})?|(?:::|[:#])([A-Za-z_][\w.:]{0,100}+)(?:\(\))?)$"
_FILE = r"[^/]*\.[A-Za-z]\w{0,11}|[A-Z][a-z]+file"
_NAME = r"(?a)(?<![\w$/\\@-])[A-Za-z_$][\w$]{0,100}+(?>(?:\.|::|#|->)[A-Za-z_$][\w$]{0,100}+){0,6}+(?![/\\@])"
_KINDS = "function|method|class|type|struct|interface|trait|enum|constant|macro|helper|fixture"

_KEYWORDS = (
    "def|defp|defn|defun|defmacro|defmodule|define|class|function|func|fn|fun|sub|proc|procedure|subroutine"
    "|struct|enum|union|interface|trait|protocol|record|object|type|typealias|data|newtype|module|mod"
    "|namespace|macro|macro_rules!|const|let|var|val|static|table|view|exists|message|service|rpc|contract"
)
_DECLARES = rf"(?i)(?:^|[\s(#])(?:{_KEYWORDS})[\s*]+(?:(?:\([^()]*\)|<[^<>]*>|mut|rec)\s*)?(?:\w+[.:])?$"
_TYPED = r"(?:[\w<>\[\],.?*&:@~ \t]*[\s*&:])?"
_STATEMENTS = frozenset(
    [
        "return",
        "new",
        "await",
        "else",
        "throw",
        "yield",
        "if",
        "while",
        "for",
        "switch",
        "match",
        "case",
        "go",
        "defer",
    ]
)
_MODIFIERS = frozenset(
    ["public", "private", "protected", "internal", "static", "void", "int", "bool", "async", "override"]
)
_COMMENTS = ("# ", "//", "/*", "* ", "-- ", ";", '"', "'")
_LINE = 400
# The signs come first, so that the search passes quickly over the rest.
_SIGNS = r"[./\\_(A-Z](?:(?<=\w[./\\_(])[\w)]|(?<=\w[/(])|(?<=[a-z][A-Z])|(?<=\.)(?<!\S\.)\w)"


class Symbol(NamedTuple):
    name: str
    owner: str  # what qualifies it, as `Client` in `Client.send`
    is_code: bool  # by its look alone. If not, it counts only where a named file defines it.


def paths_in(text: str) -> list[str]:
    """As they are spelled. Most are mere words with a dot or a slash, which the checkout sorts out."""
    spaced = re.findall(r"[`\"]([^`\"\n]{1,200} [^`\"\n]{1,200}\.\w{1,12})[`\"]", text[:CHARACTERS])
    found = (path for path, _ in _spellings(text))
    return list(dict.fromkeys([*found, *(each for each in spaced if "/" in each)]))[:MOST]


def may_name_code(text: str) -> bool:
    """A quick first look, which most prose fails."""
    start = text[:CHARACTERS]
    if "file" in start and re.search(r"[a-z]file\b", start):
        return True
    return re.search(_SIGNS, start) is not None


def is_file_name(path: str) -> bool:
    return re.fullmatch(_FILE, path.replace("\\", "/").rpartition("/")[2]) is not None


def _spellings(text: str) -> Iterator[tuple[str, str | None]]:
    """Each with the symbol that is joined to it, as in `app.py::main`."""
    text = text[:CHARACTERS].replace("](", " ")
    for word in re.findall(_WORD, re.sub(r"(?<=[぀-鿿])(?=[!-~])|(?<=\w)(?=[぀-鿿])(?a:\b)", _apart, text)):
        word = word.lstrip("([@").rstrip(".:!?)]")
        place = re.search(_PLACE, word)
        path = word[: place.start()] if place else word
        if "://" not in word and ("/" in path or "\\" in path or is_file_name(path)):
            yield path, place and place[1]


def _apart(gap: re.Match[str]) -> str:
    """Chinese and Japanese put no space round a path, but may also be a part of one."""
    return "" if {*gap.string[gap.start() - 1 : gap.start() + 1]} & {*"/._-"} else " "


def symbols_in(text: str, files: list[str]) -> list[Symbol]:
    """`files` are the spellings that turned out to be paths."""
    found = {name: Symbol(name, "", False) for _, joined in _spellings(text) for name in _parts(joined or "")}
    text = re.sub(r"\w{1,20}://\S+", " ", text[:CHARACTERS])
    for each in sorted(files, key=len, reverse=True):
        text = text.replace(each, "\0")
    for match in re.finditer(_NAME, text):
        before, after = text[max(0, match.start() - 12) : match.start()], text[match.end() : match.end() + 14]
        is_called = after.startswith("(") and not after.startswith("(s)")
        is_quoted = before.endswith("`") and after.startswith(("`", "("))
        is_labelled = re.search(rf"\b(?:{_KINDS}) $", before) or re.match(rf" (?:{_KINDS})\b", after)
        is_placed = re.match(r"(?: is| lives)?(?: in| of| from)? [(`]?\0", after)
        parts = _parts(match[0])
        for owner, name in zip(["", *parts], parts, strict=False):
            has_humps = re.search(r"[a-z\d][A-Z][a-z]", name) is not None
            is_code = (
                "_" in name.strip("_")
                or (has_humps and bool(is_quoted or is_labelled or name[:2].islower()))
                or (is_called and name == parts[-1])
            )
            may_be = is_code or has_humps or is_quoted or is_labelled or is_placed or len(parts) > 1
            if may_be and len(name) > 1 and (is_code or name not in found):
                found[name] = Symbol(name, owner, is_code)
    return list(found.values())[:MOST]


def _parts(name: str) -> list[str]:
    return re.findall(r"[\w$]+", name)


def mentions(source: str, name: str) -> bool:
    return any(_places(source, name))


def defines(source: str, name: str) -> bool:
    return any(_is_definition(name, *place) for place in _places(source, name))


def _places(source: str, name: str) -> Iterator[tuple[str, str, str]]:
    """For each use of a whole word: its line before it, the rest of that, and the next line."""
    at = source.find(name) if name else -1
    while at >= 0:
        end = at + len(name)
        if not any(
            each.isalnum() or each == "_" for each in source[max(0, at - 1) : at] + source[end : end + 1]
        ):
            after, following, *_ = *source[end : end + _LINE].split("\n", 2), ""
            yield source[max(0, at - _LINE) : at].rpartition("\n")[2], after.rstrip(), following.strip()
        at = source.find(name, end)


def _is_definition(name: str, before: str, after: str, following: str) -> bool:
    words, rest = before.split(), after.lstrip()
    if before.lstrip().startswith(_COMMENTS) or (words and words[0] in ("import", "from", "use", "using")):
        return False
    if words and words[-1] in ("def", "class", "function", "func", "fn") and len(words) <= 3:
        return not rest[:1].isalpha() or not words[:-1] or rest.startswith(("extends", "implements"))
    is_prose = re.match(r"[a-z]+ [a-z]+ |[.,]", rest) is not None
    if words and not is_prose and re.search(_DECLARES, before):
        return True
    if rest.startswith(("=", ":", "<-")) and not rest.startswith("=="):
        is_function = "=>" in rest or "function" in rest
        is_constant = name.isupper() and (not words or (after[0] == " " and rest[0] == "="))
        return (
            before in ("", "export ", "exports.", "module.exports.")
            or is_constant
            or (is_function and not words)
        )
    if not rest.startswith(("(", "<")) or _STATEMENTS & {*words} or not re.fullmatch(_TYPED, before):
        return False
    opens_body = following.startswith("{") or re.search(r"\)[^()=;]*\{", rest) is not None
    is_call = rest.count("(") > rest.count(")") and rest.endswith("{")  # with a block or an object in it
    return (opens_body and not is_call) or bool(_MODIFIERS & {*words[:3]} and words[:2] != ["async", "with"])
