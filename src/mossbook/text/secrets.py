"""Replacing credentials with a marker, and leaving everything else exactly as it was."""

import re
from binascii import a2b_base64
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.text.secret_shapes import SHAPES, is_made_of_words, is_reference, is_stand_in, looks_generated

_Find = tuple[int, int, str]

_MAX_PASSES = 4
_MAX_DEPTH = 200

_TOKEN_BYTES = bytes(97 if bytes([byte]).isalnum() or byte in b"_-" else 32 for byte in range(256))
_LONG_RUN = b"a" * 16

_BREAK = r"(?:[\s\"',+>#]|\\{1,4}[nr])"
_KEY_START = r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_PRIVATE_KEY = (
    rf"{_KEY_START}(?:{_BREAK}*+(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{{0,80}}+){{0,4}}"
    rf"(?:{_BREAK}*+(?:[A-Za-z0-9+/=]|\\/){{16,}}+)++"
    rf"(?:(?:{_BREAK}*+[A-Za-z0-9+/=.…]{{1,80}}+){{0,3}}{_BREAK}*+-{{4,5}} ?END [A-Z0-9 ]{{0,50}}-{{4,5}}"
    rf"|(?:\r?\n|\\n)[A-Za-z0-9+/=]++(?=\Z|[\"…]))?"
)
_URL_PASSWORD = r":(?:\\?/){2}[^\s:/\"'<>\[]{0,200}+:([^\s/\"'<>`]{1,300})@(?=[\w\[])"
_HEADER = r"(?i)\b(bearer|basic|authorization\\?[\"']?: ?\\?[\"']?(?:token|bot|api-?key)) ++([\w.~+/=-]{8,}+)"
_CURL_USER = r" (?:-u|--user)[ =][\"']?[\w.@-]{1,80}+:([^\s\"']{4,200}+)"

_PASSWORD = r"pass(?:word|wd|phrase)|(?<=[_-])pass|pwd"
_KEY = (
    r"(?:api|access|secret|private|account|auth|master|signing|encryption|app|client|subscription)[_ -]?key"
)
_SECRET_NAME = rf"(?i)(?:(?P<password>{_PASSWORD})|secret(?:_key_base)?|token|{_KEY}|(?-i:_KEY)|_auth)"
_ASSIGNMENT = (
    rf"{_SECRET_NAME}(?P<link>(?:\\?[\"'`]\]?|\*\*)?(?:: ?str(?:ing)?(?= ?=))?[ \t]{{0,40}}+"
    r"(?::=|=>|=(?!=)|:(?!:)(?:\*\*)?|：)[ \t]{0,40}+| (?:is|was):? | |>)"
)
_VALUE = (
    r"""\\"(?P<a>[^"\\\r\n]{1,4096}+)\\"|"(?P<b>(?:[^"\\\r\n]|\\.){1,4096}+)"|'(?P<c>[^'\r\n]{1,4096}+)'"""
    r"""|`(?P<d>[^`\r\n]{1,4096}+)`|["']?(?P<bare>(?:[!#-%(-+\--:=?-\[\]-_a-~]|&(?!\w{1,40}=|&))++)"""
)
_NOT_SECRET = (
    r"(?i)(?:page|next|continuation|sync|cancel|idempotency|public|cache|primary|sort|old(?=pwd))[_-]?$"
)
_CODE = (
    r"[(\[{=]|[*&$@!]++(?:[a-z_][a-z_.\d-]*+|[A-Z_]++|[a-z]++(?:[A-Z][a-z]{2,}+)++)(?:$|[(\[.])"
    r"|[\w.:?!-]++(?:[(\[]|\)[.)]|=\w*+[(\[])|[a-z_]++[?!]\."
)
# A form's label, a message or a variable's name, rather than a passphrase.
_LABEL = r"[Pp]assword|^[A-Z]+(?:_[A-Z]+)+$|^[A-Z ].* |\b(?:is|be|the|to|of|for|not|must|too) "
_VARIABLE_OR_ALGORITHM = r"(?i)[\w.]*(?:pass|pwd)[a-z_]*\d?|(?:sha|md|argon|base|utf|pbkdf)-?\d+\w*"
_MIXED = r"[!#$%&*+@^~].*\w|[a-z][A-Z].*[#%@^]"
_NAME_CUES = ("pass", "pwd", "secret", "token", "key", "_auth")

_compiled = cache(lambda pattern: re.compile(pattern, re.ASCII))


def redact(text: str) -> tuple[str, list[str]]:
    """The text with each credential replaced by `[REDACTED:kind]`, and the kinds that were found."""
    kinds: dict[str, None] = {}
    # A marker can uncover a neighbour that was glued to the secret, so look again after a find.
    for _ in range(_MAX_PASSES):
        finds = sorted(_finds(text), key=lambda find: find[0])
        if not finds:
            break
        pieces, position = [], 0
        for start, end, kind in finds:
            if start >= position:
                pieces += [text[position:start], _marker(kind)]
                kinds[kind] = None
            position = max(position, end)
        text = "".join(pieces) + text[position:]
    return text, list(kinds)


def redact_data(value: Any) -> tuple[Any, list[str]]:
    """A copy of JSON data with credentials replaced in strings, in keys, and under keys like "password"."""
    kinds: list[str] = []
    return _redacted(value, "", kinds, 0), list(dict.fromkeys(kinds))


def _marker(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def _redacted(value: Any, name: str, kinds: list[str], depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise InvalidInput(f"The data is nested more than {_MAX_DEPTH} levels deep. Flatten it.")
    if isinstance(value, str):
        clean, found = redact(value)
        if not found and (kind := _kind_under(name, value)):
            clean, found = _marker(kind), [kind]
        kinds += found
        return clean
    if isinstance(value, list | tuple):
        items = [_redacted(item, name, kinds, depth + 1) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if not isinstance(value, Mapping):
        return value
    copy = {}
    for index, (key, item) in enumerate(value.items(), 1):
        label = _redacted(key, "", kinds, depth)
        while label != key and (label in copy or label in value):  # two secret keys stay two entries
            label = f"{label} {index}"
        copy[label] = _redacted(item, label if isinstance(label, str) else "", kinds, depth + 1)
    return copy


def _kind_under(name: str, value: str) -> str | None:
    name = name[-80:]
    if not any(cue in name.lower() for cue in _NAME_CUES):
        return None
    found = _compiled(_SECRET_NAME + "s?$").search(name)
    return _kind_of(found, value, literal=True) if found else None


def _finds(text: str) -> Iterator[_Find]:
    """Of two finds that start together, the first names the kind."""
    if _LONG_RUN in text.encode("ascii", "replace").translate(_TOKEN_BYTES):
        yield from _provider_tokens(text)
    if "PRIVATE KEY" in text:
        yield from ((*found.span(), "private-key") for found in _compiled(_PRIVATE_KEY).finditer(text))
    if "@" in text and ("://" in text or ":\\/" in text):
        yield from _passwords(_URL_PASSWORD, text)
    lower = text.lower()
    if "curl " in lower:
        yield from _passwords(_CURL_USER, text)
    if "bearer " in lower or "basic " in lower or "authorization" in lower:
        yield from _headers(text)
    for cue in _NAME_CUES:
        if cue in lower:
            yield from _assignments(text)
            break


def _provider_tokens(text: str) -> Iterator[_Find]:
    for shape in SHAPES:
        if not any(map(text.__contains__, shape.cues)):
            continue
        for found in _compiled(shape.pattern).finditer(text):
            start, end = found.span(found.lastgroup or 0)
            if _is_real_token(text[start:end]):
                yield start, end, shape.kind


def _is_real_token(token: str) -> bool:
    """A prefix is strong evidence, so only a plain stand-in or a name is let through."""
    if _compiled(r"(?i)x{8}|example|your[_-]|placeholder").search(token):
        return False
    return not (_compiled(r"[a-z_.-]+").fullmatch(token) and is_made_of_words(token))


def _passwords(pattern: str, text: str) -> Iterator[_Find]:
    for found in _compiled(pattern).finditer(text):
        if not is_stand_in(found[1]) and not (pattern is _CURL_USER and found[1].isdigit()):
            yield *found.span(1), "password"


def _headers(text: str) -> Iterator[_Find]:
    for found in _compiled(_HEADER).finditer(text):
        value, basic = found[2].rstrip("."), found[1].lower() == "basic"
        if _is_login(value) if basic else looks_generated(value, 12):
            yield found.start(2), found.start(2) + len(value), "basic-auth" if basic else "bearer-token"


def _is_login(value: str) -> bool:
    try:
        login = a2b_base64(value + "==").decode()
    except ValueError:
        return False
    return ":" in login and login.isprintable()


def _assignments(text: str) -> Iterator[_Find]:
    position = 0
    while name := _compiled(_ASSIGNMENT).search(text, position):
        position = name.end()
        if name["link"] == " " and not _compiled(r"(?<!\S)--[\w-]*\Z").search(
            text, max(0, name.start() - 30), name.start()
        ):
            continue
        found = _compiled(_VALUE).match(text, position, position + 4100)
        if not found:
            continue
        group = found.lastgroup or 0
        start, value = found.start(group), found[group]
        if group == "bare":
            value = value.rstrip(".:)]}") if value[0] not in "[{(" else value
        if kind := _kind_of(name, value, literal=_is_literal(name, found)):
            yield start, start + len(value), kind
            position = start + len(value)
        elif len(value) > 200 and " " not in value:
            position = start + len(value) - 200  # never judge one long run over and over


def _is_literal(name: re.Match[str], value: re.Match[str]) -> bool:
    """Whether the value can only be data: it is quoted, or set as in an environment file."""
    if value.lastgroup != "bare":
        return value.lastgroup != "d"
    if _compiled(r"[a-z_.]++[(\[]").match(value["bare"]):
        return False
    connection = name.string[max(0, name.start() - 1) : name.start()] == ";"
    return name["link"] == "=" and (name[0].isupper() or connection) and value[0].isalnum()


def _kind_of(name: re.Match[str], value: str, *, literal: bool) -> str | None:
    """What kind of secret a value under this name is, if it is one."""
    if len(value) < 4:
        return None
    lead = name.string[max(0, name.start() - 16) : name.start()]
    if _compiled(_NOT_SECRET).search(lead):
        return None
    if not literal and _compiled(_CODE).match(value[:200]):
        return None
    if name["password"]:
        return "password" if _is_password(value, literal) else None
    word = name[0].lower()
    least = 16 if word.startswith(("token", "_key", "_auth")) else 8  # these names often mean something else
    if not looks_generated(value, least, literal=literal):
        return None
    if word.startswith("access") and lead.lower().rstrip("_- ").endswith("secret"):
        return "aws-secret"
    return "token" if word.startswith("token") else "secret" if word.startswith("secret") else "api-key"


def _is_password(value: str, literal: bool) -> bool:
    if (len(value) < 6 and not literal) or is_stand_in(value) or is_reference(value):
        return False
    if literal:
        return not (_compiled(_LABEL).search(value[:200]) and _is_wording(value))
    if len(value) <= 200 and _compiled(_VARIABLE_OR_ALGORITHM).fullmatch(value):
        return False
    has_digit = any(map(str.isdigit, value))
    if is_made_of_words(value):
        return has_digit and not _compiled(r"[._/:]|^\d+-").search(value)
    return has_digit or _compiled(_MIXED).search(value[:200]) is not None


def _is_wording(value: str) -> bool:
    if " " in value:
        return True
    return is_made_of_words(value.rstrip("!?")) and not value.rstrip("!?")[-1:].isdigit()
