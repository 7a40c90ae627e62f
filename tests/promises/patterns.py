"""Finds the package's regular expressions in its source, and builds the texts that would make each slow."""

import ast
import re
from functools import cache
from importlib import import_module
from itertools import combinations
from pathlib import Path
from re import _parser
from typing import NamedTuple

import mossbook

_SOURCE = Path(mossbook.__file__).parent
_IMPORTS_RE = re.compile(r"^\s*(?:import re\b|from re import (?!Match$))", re.MULTILINE)

# The functions that take a pattern, and the position of their flags. `_compiled` is a module's own cache.
_FLAGS_AT = {"re.compile": 1, "_compiled": 1, "re.split": 3, "re.sub": 4, "re.subn": 4}
_FLAGS_AT |= dict.fromkeys(("re.match", "re.fullmatch", "re.search", "re.findall", "re.finditer"), 2)
_ANCHORED = {"match", "fullmatch"}

# Where a pattern is a variable: an expression, in its module, for everything that it can be.
_INDIRECT = {
    ("garden.planners.distil", "form"): "_FORMS",
    ("journal.purge", "pattern"): r"[r'aaa\s+aaa\s+aaa(?:\.)?']",  # any text's words, escaped, have this form
    ("learning.fixes", "each.pattern"): "[each.pattern for each in _ERRORS]",
    ("text.changes", "pattern"): "[each for each, _ in _PHRASES]",
    ("text.passages", "pattern"): "[*_BOUNDARIES, *(each for each, _ in _DECORATION)]",
    ("text.periods", "pattern"): "[_PART, _OFFSET, _OPEN, _CUE, _LOOSE_CUE, _RANGE_CUE]",
    ("text.periods", "phrase.pattern"): "[each.pattern for each in PHRASES]",
    ("text.secrets", "place.pattern"): "[each.pattern for each in PLACES]",
    ("text.secrets", "shape.pattern"): "[each.pattern for each in SHAPES]",
}

_ESCAPED = re.compile(r"re\.escape\([a-z_]+\)")  # a variable that can only be literal text

_USUAL = "aA1 \n_-./é中!"
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_CATEGORIES |= {f"NOT_{name}": each.upper() for name, each in _CATEGORIES.items()}


class Use(NamedTuple):
    module: str
    name: str  # the constant that holds it, or else the function that it is in
    pattern: re.Pattern
    method: str  # "match", "fullmatch", or "finditer" for whatever tries every position


class Pump(NamedTuple):
    start: str
    repeated: str

    def text(self, times):
        return self.start + self.repeated * times + "\0\n!"


@cache
def uses():
    found = []
    for path in sorted(_SOURCE.rglob("*.py")):
        if _IMPORTS_RE.search(source := path.read_text(encoding="utf-8")):
            module = ".".join(path.relative_to(_SOURCE).with_suffix("").parts)
            found += uses_in(module, source, vars(import_module(f"mossbook.{module}")))
    return list(dict.fromkeys(found))


def uses_in(module, source, names):
    tree = ast.parse(source)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    read = [each for each in parents if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)]
    for node in parents:
        if isinstance(node, ast.ImportFrom) and node.module == "re":
            assert [each.name for each in node.names] == ["Match"], f"{module} must spell out `re.`"
        if not isinstance(node, ast.Attribute | ast.Name) or _spelled(node) not in _FLAGS_AT:
            continue
        name, call = _holder(node, parents), parents[node]
        if name == "_compiled":
            continue
        assert getattr(call, "func", None) is node, f"{module}.{name} hides what it compiles"
        methods = _methods(call, name, parents, read)
        for pattern in _patterns(module, call, names):
            yield from (Use(module, name, pattern, each) for each in methods)


def _spelled(node):
    return node.id if isinstance(node, ast.Name) else f"{getattr(node.value, 'id', '')}.{node.attr}"


def _holder(node, parents):
    while not isinstance(parents[node], ast.Module | ast.ClassDef):
        node = parents[node]
    return getattr(node, "name", None) or ast.unparse(getattr(node, "target", None) or node.targets[0])


def _patterns(module, call, names):
    written, function = ast.unparse(call.args[0]), _spelled(call.func)
    given = [
        *call.args[_FLAGS_AT[function] :],
        *(each.value for each in call.keywords if each.arg == "flags"),
    ]
    flags = eval(ast.unparse(given[0]), names) if given else 0
    written = _ESCAPED.sub("re.escape(chr(97) * 9)", written)
    try:
        patterns = eval(_INDIRECT.get((module, written), f"[{written}]"), names)
    except NameError:
        raise AssertionError(f"Say in _INDIRECT what {written} can be in {module}.") from None
    compiled = names[function] if function == "_compiled" else lambda each: re.compile(each, flags)
    return [each if isinstance(each, re.Pattern) else compiled(each) for each in patterns]


def _methods(call, name, parents, read):
    """A pattern that is only ever matched at one place is not held to a search's standard."""
    if isinstance(parents[call], ast.Assign) and name.isupper() and name.startswith("_"):
        mentions = [each for each in read if each.id == name]
    else:
        mentions = [call if _spelled(call.func).endswith(("compile", "compiled")) else call.func.value]
    used = {getattr(parents[each], "attr", "") for each in mentions}
    return sorted({each if each in _ANCHORED else "finditer" for each in used}) or ["finditer"]


def pumps(pattern):
    """Each repeat is reached and overfed, and each beginning of a match is repeated. Then the text fails."""
    loops = [each for each in _loops(_parser.parse(pattern.pattern, pattern.flags), "") if each[1]]
    characters = list(dict.fromkeys("".join(repeated for _, repeated in loops)))[:8]
    loops += [("", "".join(pair)) for pair in combinations(characters, 2)]
    return [Pump(*each) for each in dict.fromkeys(loops)]


def _loops(nodes, before):
    for kind, value in nodes:
        for inner in _inner(kind, value):
            yield from _loops(inner, before)
        examples = _examples(kind, value)
        if kind.name.endswith("_REPEAT"):
            for each in _sequences(value[2]) if value[1] > 1 else ():
                yield from ((before, each), ("", before + each))
        before += examples[0]
        if kind.name != "LITERAL":
            yield from (("", before), ("", f"{before} "))
    yield "", before


def _inner(kind, value):
    if kind.name == "BRANCH":
        return _spread(value[1], 12)
    if kind.name == "ATOMIC_GROUP":
        return [value]
    return [value[-1]] if kind.name.startswith(("SUBPATTERN", "ASSERT")) or "REPEAT" in kind.name else []


def _spread(choices, most):
    """Of a long list of plain words, a few stand for the rest."""
    words = [each for each in choices if all(kind.name == "LITERAL" for kind, _ in each)]
    return [each for each in choices if each not in words] + words[:: len(words) // most + 1]


def _sequences(nodes):
    """Texts that the nodes match: a first one, and each that differs from it in one node."""
    choices = [_examples(*node) for node in nodes]
    first = [each[0] for each in choices]
    varied = ([*first[:at], each, *first[at + 1 :]] for at, some in enumerate(choices) for each in some)
    return list(dict.fromkeys(map("".join, varied)))[:12] or [""]


def _examples(kind, value):
    if kind.name == "LITERAL":
        return [chr(value)]
    if kind.name in ("IN", "ANY", "NOT_LITERAL"):
        return _members(tuple(value) if kind.name == "IN" else ())
    if kind.name.endswith("_REPEAT"):
        return [""] * (not value[0]) + [each * max(value[0], 1) for each in _sequences(value[2])]
    if kind.name.startswith("ASSERT"):
        return [""]
    return [each for inner in _inner(kind, value) for each in _sequences(inner)] or [""]


@cache
def _members(parts):
    """A few characters of a class, of as many sorts as it has."""
    named = [chr(value if kind.name == "LITERAL" else value[0]) for kind, value in parts if _is_named(kind)]
    is_negated = not parts or parts[0][0].name == "NEGATE"
    held = [each for each in dict.fromkeys([*_USUAL, *named]) if _holds(parts, each) != is_negated]
    return held[:8] or ["~"]


def _is_named(kind):
    return kind.name in ("LITERAL", "RANGE")


def _holds(parts, character):
    return any(
        (kind.name == "LITERAL" and value == ord(character))
        or (kind.name == "RANGE" and value[0] <= ord(character) <= value[1])
        or (kind.name == "CATEGORY" and re.match(_CATEGORIES[value.name[9:]], character))
        for kind, value in parts
    )


def has_loose_turn(pattern):
    """Whether a possessive repeat has a body that can fail after it has consumed something."""

    def nodes_in(nodes):
        for kind, value in nodes:
            yield kind, value
            for inner in value[1] if kind.name == "BRANCH" else _inner(kind, value):
                yield from nodes_in(inner)

    def is_loose(body):
        looks = any(kind.name.startswith("ASSERT") for kind, _ in nodes_in(body))
        return [kind.name for kind, _ in body] != ["ATOMIC_GROUP"] and (looks or body.getwidth() != (1, 1))

    found = nodes_in(_parser.parse(pattern))
    return any(kind.name == "POSSESSIVE_REPEAT" and is_loose(value[2]) for kind, value in found)
