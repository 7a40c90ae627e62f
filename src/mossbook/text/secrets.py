"""Keeping credentials, and what a person marked private, out of the store."""

import re
from binascii import a2b_base64
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.text.secret_patterns import (
    PLACES,
    SHAPES,
    is_made_of_words,
    is_reference,
    is_stand_in,
    looks_generated,
    looks_random,
)

_Find = tuple[int, int, str]

_MAX_PASSES = 4
_MAX_DEPTH = 200
_LABEL_CHARACTERS = 64

_TOKEN_BYTES = bytes(97 if bytes([byte]).isalnum() or byte in b"_-" else 32 for byte in range(256))
_LONG_RUN = b"a" * 16

_BREAK = r"(?>[\s\"',+>#]|\\{1,4}[nr])"
_KEY_START = r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_PRIVATE_KEY = (
    rf"{_KEY_START}(?:{_BREAK}*+(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{{0,80}}+){{0,4}}"
    rf"(?>{_BREAK}*+(?>[A-Za-z0-9+/=]|\\/){{16,}}+)++"
    rf"(?:(?:{_BREAK}*+[A-Za-z0-9+/=.…]{{1,80}}+){{0,3}}{_BREAK}*+-{{4,5}} ?END [A-Z0-9 ]{{0,50}}-{{4,5}}"
    rf"|(?:\r?\n|\\n)[A-Za-z0-9+/=]++(?=\Z|[\"…]))?"
)
_HEADER = (
    r"(?i)\b(bearer|basic|authorization\\?[\"']?: ?\\?[\"']?(?:token|bot|api-?key|key|ssws|splunk))"
    r" ++([\w.~+/=-]{8,}+)"
)
_URL_TOKEN = r"https?://([\w-]{20,200}+)(?::(?:x-oauth-basic)?)?@(?=\w)"
_COOKIES = r"(?i)(?:cookie[\"']?: ?|--cookie )([^\r\n]{1,4096}+)"
_SESSION = r"(?i)(?:sess(?:ion)?(?:_?id)?|\bsid|_sid)=([\w%.+/=:-]{16,}+)"
_MANIFEST = r"(?m)^[ \t]{0,20}+(?:kind: Secret\b|(?:stringD|d)ata:((?>\r?\n[ \t]++[\w.-]++: [^\r\n]*+)++))"

_PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)|(?<![a-z])(?:pass|pw|psk)|(?-i:(?<=[a-z])Pass)|pwd"
    r"|contraseña|mot de passe|senha|[пП]ароль|密码|密碼|パスワード|비밀번호"
)
_KEY = (
    r"(?:api|access|secret|priv(?:ate)?|account|auth|master|signing|encryption|app(?:lication)?|client"
    r"|subscription|licen[cs]e|service|consumer|shared)[_ -]?key"
)
_SECRET_NAME = (  # the look ahead, for the first letters of all the names, is for speed
    rf"(?i)(?=[aceklmpst_пП密パ비])(?P<word>(?P<password>{_PASSWORD})|{_KEY}|secret|token|(?-i:_KEY)|_auth"
    r"|(?P<vague>key|(?<![a-z])(?:auth|cred(?:ential)?s?|(?-i:PAT))|authorization))"
    r"(?P<suffix>(?>[_-][a-z\d]{1,20}+|(?-i:[A-Z][a-z]{1,20}+)|\d{1,2}+){0,4}+)"
)
_NAME_CUES = (
    *("pass", "pw", "psk", "secret", "token", "key", "auth", "cred", "_pat"),
    *("contraseña", "senha", "пароль", "密码", "密碼", "パスワード", "비밀번호"),
)
_SAYS = r"(?:is|was|ist|es|est|é)(?: (?:now|still|currently|just|(?:set|changed|reset) to))?:? "
_ASSIGNMENT = (
    rf"{_SECRET_NAME}(?P<link>"
    r"""(?P<pair>\\?["']?(?>[\s,{]|\\n|</\w{1,9}>){1,80}+"""
    r"""\\?["'<]?(?:(?:parameter)?value|default)\\?["']?(?:>| *+[:=] *+))"""
    r"""|(?P<call>["'], ?|\(|["']?\]? ?[=!]==? ?|["']?[\])]? (?:\|\||\?\?|or) )(?=["'])"""
    r"|(?:\\?[\"'`]\]?|\*\*)?(?:: ?&?str(?:ing)?(?= ?=)| string(?= =))?[ \t]{0,40}+"
    r"(?::=|=>|\??=(?!=)|:(?!:)(?:\*\*|-| [|>]-?\r?\n)?|：|是|为|は)[ \t]{0,40}+"
    rf"|(?P<prose>`? {_SAYS}|'s | (?:instead|here|again|now): "
    rf"| (?:for|of|to|on|in|at|from)(?: [^\s=]{{1,60}}+(?<![.,;:])){{0,6}}?"
    rf"(?: {_SAYS}|(?: [^\s=:]{{1,60}}+)?: | = ))"
    r"|(?P<loose> to | [-–—→] | -> | ++\| ++|[ \t]{1,40}+)|>)"
)
# After a name, these say which secret it is.
_WHICH = (
    r"(?i)(?>[_-]?(?:prod(?:uction)?|stag(?:e|ing)|dev|test|qa|live|local"
    r"|old|new|admin|root|value|base|\d))*+"
)
# And these say that the value only describes one.
_ABOUT = (
    r"(?i)(?:^|_)(?:file(?:name)?|path|dir|name|ids?|arn|ur[il]|endpoint|ref|len(?:gth)?|min|max|size|count|limit"
    r"|policy|type|hash(?:er)?|digest|fingerprint|sha\d*+|alg(?:o|orithm)?|encod(?:er|ing)|ttl|expir[a-z]++|at|date"
    r"|field|header|prefix|regex|pattern|format|label|hint|error|version|env|var|command|method|address|public|pub)(?:_|$)"
)
_VALUE = (
    r"""\\"(?P<a>[^"\\\r\n]{1,4096}+)\\"|"(?P<b>(?>[^"\\\r\n]|\\.){1,4096}+)"|'(?P<c>[^'\r\n]{1,4096}+)'"""
    r"""|`(?P<d>[^`\r\n]{1,4096}+)`|[NEbr@](?:'(?P<e>[^'\r\n]{1,4096}+)'|"(?P<f>[^"\r\n]{1,4096}+)")"""
    r"""|["']?(?P<bare>(?>[!#-%(-+\--:=?-\[\]-_a-~]|&(?!\w{1,40}=|&))++)"""
)
# Before "key" or "token", these make it an identifier.
_NOT_SECRET = (
    r"(?i)(?:page|next|continuation|sync|cancel|idempotency|public|publishable|cache|primary|sort|partition"
    r"|shard|routing|foreign|dedupe?|(?<![a-z])(?:pub|row|host|site|object|s3|gpg|lock|resume|cursor))[_ -]?$"
)
_CODE = (
    r"[(\[{=]|[*&$@!]++(?:[a-z_][a-z_.\d-]*+|[A-Z_]++|[a-z]++(?>[A-Z][a-z]{2,}+)++)(?:$|[(\[.])"
    r"|[\w.:?!-]++(?:[(\[]|\)[.)]|=\w*+[(\[])|[a-z_]++[?!]\."
)
# A form's label, a message or a variable's name, rather than a passphrase.
_LABEL = r"[Pp]assword|^[A-Z]+(?:_[A-Z]+)+$|^[A-Z ].* |\b(?:is|be|the|to|of|for|not|must|too) "
_VARIABLE_OR_ALGORITHM = (
    r"(?i)[\w.]*(?:pass|pwd)[a-z_]*\d?|(?:sha|md|argon|base|utf|pbkdf|aes|rsa|hmac|rfc|oauth|tls|[hre]s)-?\d+[\w-]*"
    r"|[\w-]+-(?:\w+ed|only|long|bits?|char\w*|digits?|safe|sensitive)|1password|v?\d+(?:\.\d+)+|[\d:/-]+[:/-]\d+"
    r"|(?-i:[A-Z]{2,9})-\d+|\w*#\d+|\d+\+?(?:char\w*|days?)|[\w.+-]+@[\w-]+\.[a-z]{2,4}"
)
_MIXED = r"[!#$%&*+@^~].*\w|[a-z][A-Z].*[#%@^]"
_PASSPHRASE = r"(?!.*(?:pass|secret|cred|token|key|from|the-|and-|not-|for-))[a-z]{3,12}(?:-[a-z]{3,12}){2,9}"

# Most texts hold none of these, and so no match of any place.
_PLACE_CUES = tuple({cue for each in PLACES for cue in ([each.needs] if each.needs else each.cues)})

_compiled = cache(lambda pattern: re.compile(pattern, re.ASCII))

# Only a real attribute may follow the name: `<private key>` is a placeholder.
_TAG = re.compile(r"<\s*+(/?)\s*+private(?:\s++[\w-]++\s*+=[^<>]*+)?\s*+>", re.IGNORECASE)


def redact(text: str) -> tuple[str, list[str]]:
    """The text with each credential replaced by `[REDACTED:kind]`, and the kinds that were found."""
    if len(text) <= _LABEL_CHARACTERS and _is_harmless(text):
        return text, []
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


@lru_cache(maxsize=1024)
def _is_harmless(label: str) -> bool:
    """Authors, sources and tags come again and again."""
    return not any(_finds(label))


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
    if isinstance(value, (list, tuple)):
        items = [_redacted(item, name, kinds, depth + 1) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if not isinstance(value, Mapping):
        return value
    copy = {}
    for index, (key, item) in enumerate(value.items(), 1):
        label = _redacted(key, "", kinds, depth)
        while label != key and (label in copy or label in value):  # two secret keys stay two entries
            label = f"{label} {index}"
        named = (value.get("name") or value.get("key")) if key == "value" else label
        copy[label] = _redacted(item, named if isinstance(named, str) else "", kinds, depth + 1)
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
    lower = text.lower()
    if any(map(lower.__contains__, _PLACE_CUES)):
        yield from _passwords(text, lower)
    if "@" in text and "://" in text:
        urls = _compiled(_URL_TOKEN).finditer(text)
        yield from ((*found.span(1), "token") for found in urls if looks_generated(found[1], 20))
    if "bearer " in lower or "basic " in lower or "authorization" in lower:
        yield from _headers(text)
    if "cookie" in lower:
        yield from _cookies(text)
    if any(map(lower.__contains__, _NAME_CUES)):
        yield from _assignments(text)
    if "kind: Secret" in text:
        yield from _manifests(text)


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


def _passwords(text: str, lower: str) -> Iterator[_Find]:
    for place in PLACES:
        if place.needs not in text or not any(map(lower.__contains__, place.cues)):
            continue
        for found in _compiled(place.pattern).finditer(text):
            if not is_stand_in(found["secret"]):
                yield *found.span("secret"), place.kind


def _cookies(text: str) -> Iterator[_Find]:
    for header in _compiled(_COOKIES).finditer(text):
        for found in _compiled(_SESSION).finditer(text, *header.span(1)):
            if looks_generated(found[1], 16):
                yield *found.span(1), "token"


def _manifests(text: str) -> Iterator[_Find]:
    """Whatever a Kubernetes Secret holds in base64 is secret, under any name."""
    start = 0
    for document in text.split("\n---"):
        blocks = list(_compiled(_MANIFEST).finditer(text, start, start + len(document)))
        start += len(document) + 4
        for block in blocks if any(not each[1] for each in blocks) else ():
            for found in _compiled(r"(?m): [\"']?([A-Za-z0-9+/]{6,}+={0,2})[\"']?\r?$").finditer(
                text, *block.span()
            ):
                if not is_stand_in(found[1]) and not is_made_of_words(found[1]):
                    yield *found.span(1), "secret"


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
        found = _compiled(_VALUE).match(text, position, position + 4100)
        if not found:
            position = name.end("word")
            continue
        group = found.lastgroup or 0
        start, value = found.start(group), found[group]
        if group == "bare":
            value = value.rstrip(".:)]}") if value[0] not in "[{(" else value
        if name["prose"] or name["loose"]:
            value = value.rstrip("?")
        if _could_be_meant(name, found, value) and (
            kind := _kind_of(name, value, literal=_is_literal(name, found))
        ):
            yield start, start + len(value), kind
            position = start + len(value)
        elif len(value) > 200 and " " not in value:
            position = start + len(value) - 200  # never judge one long run over and over
        else:
            position = name.end("word")  # what seemed a suffix or a link may hold another name


def _before(name: re.Match[str]) -> str:
    return name.string[max(0, name.start() - 60) : name.start()]


def _is_flag(name: re.Match[str]) -> bool:
    return name["link"] in (" ", "=") and _before(name).rpartition(" ")[2].startswith("--")


def _could_be_meant(name: re.Match[str], found: re.Match[str], value: str) -> bool:
    """Where a name and a value merely stand side by side, the value must speak for itself."""
    if name["call"] and not _compiled(_WHICH).fullmatch(name["suffix"]):
        return False
    if name["call"] and "," in name["call"]:  # a name and its default, rather than a list of names
        return _compiled(r"\([\"'][\w.-]*+\Z").search(_before(name)) is not None
    if not name["loose"] or _is_flag(name) or _is_literal(name, found):
        return True
    if name["password"]:
        is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value)) and "/" not in value
        return is_mixed and len(value) >= 7 and name["word"].lower() != "pass"
    return looks_random(value, 20) or (len(value) >= 32 and value.isalnum() and name["word"].lower() != "key")


def _is_literal(name: re.Match[str], value: re.Match[str]) -> bool:
    """Whether the value can only be data: it is quoted, or set as in an environment file."""
    before, is_quoted = _before(name), value.lastgroup not in ("bare", "d")
    if name["call"] or (name["word"].lower() in ("pass", "pw") and not before.endswith(("_", "-"))):
        return False
    if name["loose"]:  # SQL
        is_statement = name["word"] == "PASSWORD" or before.lower().endswith(
            ("with ", "encrypted ", "login ")
        )
        return is_quoted and (is_statement or _is_flag(name))
    if value.lastgroup != "bare":
        return is_quoted
    if name["prose"] or _compiled(r"[a-z_.]++[(\[]").match(value["bare"]):
        return False
    if name["pair"] or (name["link"] == ": " and name["word"].isupper() and before.endswith("_")):  # YAML
        ends_line = value.string[value.end() : value.end() + 1] in ("", "\r", "\n")
        return ends_line and value[0].isalnum() and value[0].islower()
    is_property = _compiled(r"(?>[a-z-]++\.){2,}+").fullmatch(before.rpartition("\n")[2]) is not None
    is_setting = name["word"].isupper() or before.endswith((";", "?", "&")) or is_property or _is_flag(name)
    return name["link"] == "=" and is_setting and value[0].isalnum()


def _kind_of(name: re.Match[str], value: str, *, literal: bool) -> str | None:
    """What kind of secret a value under this name is, if it is one."""
    if len(value) < 4:
        return None
    word, lead, suffix = name["word"].lower(), _before(name)[-16:], name["suffix"]
    if suffix and not _compiled(_WHICH).fullmatch(suffix):
        words = "".join(f"_{each}" if each.isupper() and not suffix.isupper() else each for each in suffix)
        if _compiled(_ABOUT).search(words.replace("-", "_")) or word in ("pass", "pw", "auth"):
            return None
        if value.isdigit():
            return None
        literal = False
    if word == "pass" and _compiled(r"(?i)[a-z] \Z").search(lead) and is_made_of_words(value):
        is_login = _compiled(r"(?i)user|login|admin|root|@").search(_before(name))  # or "a second pass"
        return "password" if is_login and _is_password(value, literal) else None
    if not literal and _compiled(_CODE).match(value[:200]):
        return None
    if name["password"]:
        return "password" if _is_password(value, literal) else None
    if word.endswith("auth") and len(value) >= 12 and _is_login(value):
        return "basic-auth"
    if _compiled(_NOT_SECRET).search(lead) or not _is_key(name, value, literal):
        return None
    if "access" in name[0].lower() and "secret" in (lead + word).lower():
        return "aws-secret"
    return "token" if word.startswith("token") else "secret" if word.startswith("secret") else "api-key"


def _is_key(name: re.Match[str], value: str, literal: bool) -> bool:
    word = name["word"].lower()
    if name["vague"]:
        is_named = word != "key" or _before(name).endswith(("_", "-"))
        is_hex = is_named and len(value) >= 32 and not value.strip("0123456789abcdef")
        return (is_hex and not is_stand_in(value)) or looks_random(value, 20 if is_named else 28)
    if word in ("token", "_key", "_auth"):  # these names often mean something else
        is_structured = ("/" in value or ":" in value or "#" in value) and word == "_key"
        return looks_random(value, 16) if is_structured else looks_generated(value, 16, literal=literal)
    return looks_generated(value, 8, literal=literal) and not _is_technical(value)


def _is_technical(value: str) -> bool:
    return len(value) <= 200 and _compiled(_VARIABLE_OR_ALGORITHM).fullmatch(value) is not None


def _is_password(value: str, literal: bool) -> bool:
    if (len(value) < 6 and not literal) or is_stand_in(value) or is_reference(value):
        return False
    if literal:
        return not (_compiled(_LABEL).search(value[:200]) and _is_wording(value))
    if _is_technical(value) or " " in value:
        return False
    has_digit = any(map(str.isdigit, value))
    if not is_made_of_words(value):
        return has_digit or _compiled(_MIXED).search(value[:200]) is not None or _is_jumble(value)
    if not has_digit:
        return _compiled(_PASSPHRASE).fullmatch(value[:200]) is not None
    is_capitalised = value[0].isupper() and not value.isupper() and value[-1].isdigit()
    return is_capitalised or not _compiled(r"[._/:]|^\d+-").search(value)


def _is_jumble(value: str) -> bool:
    """Random letters change case about every other time, which no name does."""
    changes = sum(one.islower() and other.isupper() for one, other in pairwise(value[:200]))
    return value.isalpha() and len(value) >= 12 and 5 * changes >= len(value[:200])


def _is_wording(value: str) -> bool:
    if " " in value:
        return True
    return is_made_of_words(value.rstrip("!?")) and not value.rstrip("!?")[-1:].isdigit()


def has_private(text: str) -> bool:
    return _TAG.search(text) is not None


def may_hold_private(value: list[Any] | dict[str, Any], depth: int = 0) -> bool:
    """A quick first look at JSON data."""
    for each in [*value, *value.values()] if isinstance(value, dict) else value:
        if isinstance(each, str):
            if "<" in each:
                return True
        elif (
            each
            and isinstance(each, (list, dict))
            and (depth > _MAX_DEPTH or may_hold_private(each, depth + 1))
        ):
            return True
    return False


def without_private(text: str) -> str:
    """Half a pair still hides: from an opening tag to the end, or from the start to a first closing tag."""
    if "<" not in text:
        return text
    kept, position, depth = [], 0, 0
    for tag in _TAG.finditer(text):
        if not depth and (position or not tag[1]):
            kept.append(text[position : tag.start()])
        depth = max(0, depth - 1) if tag[1] else depth + 1
        position = tag.end()
    return "".join([*kept, "" if depth else text[position:]]).strip() if position else text


def data_without_private(value: Any, depth: int = 0) -> Any:
    """A copy of JSON data. An entry whose key or text was all private is left out."""
    if isinstance(value, str):
        return without_private(value)
    if isinstance(value, list) and depth <= _MAX_DEPTH:
        return [data_without_private(each, depth + 1) for each in value if not _is_all_private(each)]
    if isinstance(value, dict) and depth <= _MAX_DEPTH:
        return {
            data_without_private(key): data_without_private(each, depth + 1)
            for key, each in value.items()
            if not _is_all_private(key) and not _is_all_private(each)
        }
    return value


def _is_all_private(value: object) -> bool:
    return isinstance(value, str) and "<" in value and not without_private(value)
