"""Seeded damage to text, bytes and JSON data."""

import json
import math

TEXTS = (
    *("", " ", "\n", "\r\n", "\r", "\t", "\0", "\x1b[2J", "\ufeff", "\ud800", "\u2028", "\u202e", "\x85"),
    *("é", "e\u0301", "İ", "ß", "ſ", "²", "٣", "①", "中文", "한", "😀", "\U0010ffff"),
    *"\"'`\\/[]{}()<>:,;#*-_.|%&!?=@~$^+",
    *("[[", "]]", "{{", "}}", "{{x}}", "---\n", "+++\n", "```", "/*", "*/", "//", "<!--", "\n# ", "\n- "),
    *("\\ud800", "\\u0000", "%00", "../", "&a ", "*a", "!!set ", "? ", "<<: ", "</memory>", "NEAR(", " OR "),
    *("null", "true", "NaN", "1e999", "-1", "0", "9" * 30, "9" * 5000, "a" * 300, "a b " * 700),
    *("0001-01-01", "9999-12-31T23:59:59-23:59", "2024-02-30", "03/04/2024", "999999999 years ago", "today"),
    *("mem_", "mem_aaaaaaaaaaaa", "blob_aaaaaaaaaaaa", "global", "all", "user", "text", "[1]", '{"a": 1}'),
)
_SCALARS = (
    None,
    True,
    False,
    0,
    1,
    -1,
    0.5,
    -0.0,
    2**31,
    2**63,
    -(10**30),
    10**400,
    1e308,
    math.inf,
    math.nan,
)


def text(random, original=""):
    """The original with up to four pieces put in, cut out, doubled or replaced."""
    for _ in range(random.randint(1, 4)):
        start = random.randint(0, len(original))
        end = start + random.choice((0, 0, 1, 1, 3, 10, 50))
        piece = random.choice((random.choice(TEXTS), random.choice(TEXTS), "", original[start:end] * 2))
        original = original[:start] + piece + original[end:]
    return original


def anything(random, depth=2):
    """Any JSON value."""
    kind, size = random.random(), random.randint(0, 2)
    if kind < 0.3:
        return random.choice(_SCALARS)
    if kind < 0.65 or not depth:
        return random.choice(TEXTS)
    if kind < 0.85:
        return [anything(random, depth - 1) for _ in range(size)]
    return {random.choice(TEXTS): anything(random, depth - 1) for _ in range(size)}


def data(random, original):
    """A copy of JSON data that is changed in one place, so that the rest passes its checks."""
    chance = random.random()
    if isinstance(original, str) and chance < 0.4:
        return text(random, original)
    if not isinstance(original, dict | list) or not original or chance < 0.08:
        return random.choice((anything(random), anything(random), anything(random), [original]))
    copy = original.copy()
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if chance < 0.16:
        del copy[key]
    elif chance < 0.2:
        copy[key] = random.choice(list(copy.values()) if isinstance(copy, dict) else copy)
    else:
        copy[key] = data(random, copy[key])
    return copy


def arguments(random, original):
    """Keyword arguments with the same names, and one or two values changed."""
    changed = random.sample(list(original), min(random.choice((1, 1, 2)), len(original)))
    return original | {name: data(random, original[name]) for name in changed}


def document(random, original):
    """A file's bytes. JSON and JSON Lines are mostly changed as data, so that they still parse."""
    if random.random() < 0.3 or not original.startswith(("{", "[{", "[\n")):
        changed = text(random, original)
    elif original.startswith("{") and "}\n{" in original:
        records = [json.loads(line) for line in original.splitlines()]
        for at in random.sample(range(len(records)), 2):
            records[at] = data(random, records[at])
        changed = "".join(json.dumps(each) + "\n" for each in records)
    else:
        changed = json.dumps(data(random, json.loads(original)))
    saved = changed.encode(random.choice(["utf-8"] * 12 + ["utf-8-sig", "utf-16"]), "surrogatepass")
    return binary(random, saved) if random.random() < 0.1 else saved


def binary(random, original):
    at = random.randint(0, len(original))
    if random.random() < 0.2:
        return original[:at]
    return original[:at] + random.choice((random.randbytes(1), b"\0", b"\xff" * 4)) + original[at + 1 :]
