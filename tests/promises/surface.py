"""What Mossbook promises to programs, and the reference page for the command line.

After adding to either, bring both files up to date: python -m tests.promises.surface
The snapshot only gains lines. Where a call gains an argument, its old line stays beside the new one.
"""

import ast
import dataclasses
import inspect
import re
import typing
from functools import cache
from pathlib import Path

import click

import mossbook
from mossbook.adapters.anthropic import AsyncMemoryTool, MemoryTool
from mossbook.adapters.langgraph import MossbookStore
from mossbook.cli.app import app
from mossbook.cli.shared import filter_options
from mossbook.core.fields import FIELDS, FILTERS
from mossbook.mcp.catalogue import REFINE_TOOLS, TOOLS
from mossbook.operations.bank import Bank
from mossbook.operations.garden import Garden
from mossbook.operations.knowledge import Knowledge
from mossbook.operations.sessions import Sessions
from mossbook.web.app import PROMISED
from mossbook.workspace.settings import Settings
from tests import async_stub

SNAPSHOT = Path(__file__).with_name("surface.txt")
CLI_PAGE = Path(__file__).parents[2] / "docs" / "cli.md"

_OWN_SECTION = ("session", "bank", "knowledge", "garden")
_CLI_OPENING = """\
# The command line

```sh
mossbook recall "when do we ship?" --since 30d --json
mossbook recall --help    # every command explains its arguments and options
```

- `--store PATH` and `--space NAME` go before or after the command, and `--json` wherever data is printed.
- Data goes to standard output, and remarks to standard error. Both are UTF-8.
- An id may be shortened to any unique prefix of three characters or more, with or without `mem_`.
- The exit status is 1 for an error and 2 for a mistake in the arguments.
"""


def promises():
    """One line for each name that a program may rely on."""
    lines = [f"python mossbook.{name}" for name in mossbook.__all__]
    lines += [f"python field {name}" for name in FIELDS] + [f"python filter {name}" for name in FILTERS]
    records = set()
    for door in (mossbook.Mossbook, Sessions, Bank, Garden, Knowledge):
        lines += _methods(door, records)
    lines += [
        _signature(door.__name__, door.__init__)
        for door in (mossbook.Mossbook, MemoryTool, AsyncMemoryTool, MossbookStore)
    ]
    lines += [f"python {record.__name__}: {', '.join(_attributes(record))}" for record in records]
    lines += [f"setting {each.name}" for each in dataclasses.fields(Settings)]
    lines += [f"cli {' '.join([name, *_flags(command)])}" for name, command in _commands(app, "mossbook")]
    lines += [
        f"tool {tool.name}({_schema(tool.arguments, tool.required)})" for tool in (*TOOLS, *REFINE_TOOLS)
    ]
    lines += [f"route {method} {route.path}" for route in PROMISED for method in route.methods - {"HEAD"}]
    return "\n".join(sorted(set(lines))) + "\n"


def recorded():
    return SNAPSHOT.read_text(encoding="utf-8").splitlines()


def is_kept(promised, line):
    """Whether a line offers all that another does, and asks for nothing more."""
    (fixed, optional), (now_fixed, now_optional) = _parts(promised), _parts(line)
    return fixed == now_fixed and optional <= now_optional


def unrecorded():
    known = set(map(_parts, recorded()))
    return [line for line in promises().splitlines() if _parts(line) not in known]


@cache
def _parts(line):
    """What may never change, and the set that may grow. The order of named things is no promise."""
    kind, _, rest = line.partition(" ")
    if kind == "cli":
        words = line.split()
        return tuple(each for each in words if each[0] != "-"), frozenset(
            each for each in words if each[0] == "-"
        )
    if kind == "tool":
        paths = frozenset(_paths(rest))
        return (rest.partition("(")[0], frozenset(each for each in paths if each.endswith("!"))), paths
    if kind == "python" and "(" in rest:
        name, _, listed = rest.partition("(")
        given = ast.parse(f"def f({listed}: pass").body[0].args
        named = {
            (each.arg, default and ast.unparse(default))
            for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
        }
        given.kwonlyargs, given.kw_defaults = [], []
        return (name, ast.unparse(given), frozenset(each for each in named if not each[1])), frozenset(named)
    head, _, attributes = line.partition(": ")
    return head, frozenset(attributes.split(", "))


def _paths(tool):
    """Each argument, type and choice of a tool, under the arguments that hold it."""
    trail, name = [], ""
    for word in re.findall(r"[\w!]+:?|[()]", tool):
        if word in "()":
            trail = [*trail, name] if word == "(" else trail[:-1]
        elif word.endswith(":"):
            yield "/".join([*trail, name := word[:-1]])
        else:
            yield "/".join([*trail, name, word])


def _methods(door, records):
    for name, member in vars(door).items():
        if name.startswith("_"):
            continue
        if inspect.isfunction(member):
            _collect(typing.get_type_hints(member).get("return"), records)
        yield (
            _signature(f"{door.__name__}.{name}", member)
            if inspect.isfunction(member)
            else f"python {door.__name__}.{name}"
        )


def _signature(name, function):
    """A field or filter has a line of its own."""
    parameters = list(inspect.signature(function).parameters.values())[1:]
    parameters = [each for each in parameters if each.default is not ...]
    return f"python {name}{inspect.Signature([each.replace(annotation=each.empty) for each in parameters])}"


def _collect(annotation, records):
    """The records that a call returns, and those inside them."""
    if dataclasses.is_dataclass(annotation) and annotation not in records:
        records.add(annotation)
        for each in dataclasses.fields(annotation):
            _collect(each.type, records)
    for inner in (*typing.get_args(annotation), *getattr(annotation, "__orig_bases__", ())):
        _collect(inner, records)


def _attributes(record):
    properties = [name for name, _ in inspect.getmembers(record, lambda each: isinstance(each, property))]
    names = [each.name for each in dataclasses.fields(record)] + properties
    return sorted(name for name in names if not name.startswith("_"))


def _schema(properties, required=()):
    def spelled(name, node):
        node = node.get("items", node) | {"type": node["type"]}
        inner = (
            f"({_schema(node['properties'])})"
            if "properties" in node
            else "".join(f" {each}" for each in node.get("enum", ()))
        )
        return f"{name}{'!' * (name in required)}: {node['type']}{inner}"

    return ", ".join(spelled(name, node) for name, node in properties.items())


def _commands(group, path):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield f"{path} {name}", command
        if isinstance(command, click.Group):
            yield from _commands(command, f"{path} {name}")


def _flags(command):
    for each in command.params:
        yield from (
            [each.name.upper()] if isinstance(each, click.Argument) else each.opts + each.secondary_opts
        )


def cli_page():
    """A line for each command, from its help. The options are left to `--help`, but for the shared ones."""
    commands = dict(_commands(app, "mossbook"))
    filters = [each.opts[0] for each in reversed(filter_options(click.Command("filters")).params)]
    filtered = [name for name, command in commands.items() if set(filters) <= set(_flags(command))]
    sections = {"mossbook": []}
    for name, command in commands.items():
        if isinstance(command, click.Group) and not command.invoke_without_command:
            continue
        words = name.split()
        group = " ".join(words[:2]) if words[1] in _OWN_SECTION else "mossbook"
        arguments = [
            piece
            for each in command.params
            if isinstance(each, click.Argument)
            for piece in each.get_usage_pieces(click.Context(command))
        ]
        usage = " ".join([name.removeprefix(group).strip(), *arguments])
        sentence = " ".join(inspect.cleandoc(command.help).partition("\n\n")[0].split()).partition(". ")[0]
        sections.setdefault(group, []).append(f"- `{usage}`: {sentence.removesuffix('.')}.")
    takers = ", ".join(f"`{name.removeprefix('mossbook ')}`" for name in filtered)
    shared = f"- The commands {takers} share the [filters](library.md#filters) `{'`, `'.join(filters)}`.\n"
    listed = [f"## `{group}`\n\n" + "\n".join(lines) + "\n" for group, lines in sections.items()]
    return "\n".join([_CLI_OPENING + shared, *listed])


if __name__ == "__main__":
    lines = sorted({*recorded(), *unrecorded()})
    SNAPSHOT.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    CLI_PAGE.write_text(cli_page(), encoding="utf-8", newline="\n")
    async_stub.write()
