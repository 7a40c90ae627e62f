"""Writes `awaitable.pyi`, which shows editors and type checkers what `AsyncMossbook` makes as it is imported.

After changing a signature of the library: python -m tests.async_stub
"""

import ast
import builtins
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "mossbook"
STUB = SOURCE / "awaitable.pyi"
OPENING = """\
# Generated from `Mossbook` by `python -m tests.async_stub`. Do not edit it.
# mypy: disable-error-code="overload-overlap"
"""


def stub():
    imports = {"Coroutine": "from collections.abc import Coroutine", "Any": "from typing import Any"}
    imports["AsyncMossbook"] = "from mossbook.async_book import AsyncMossbook"
    classes = "\n".join(map(ast.unparse, _awaitable("book", "Mossbook", "Methods", imports)))
    return OPENING + "\n".join([*sorted(imports.values()), classes, ""])


def signatures(text):
    """Whatever its layout, and without its prose."""
    classes = [each for each in ast.parse(text).body if isinstance(each, ast.ClassDef)]
    methods = [(owner.name, each) for owner in classes for each in owner.body]
    return [f"{name}: {ast.unparse(_with_body(each, []))}" for name, each in methods]


def _awaitable(module, name, new_name, imports):
    """The class, after those of its parts."""
    tree = ast.parse(SOURCE.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8"))
    original = next(each for each in tree.body if isinstance(each, ast.ClassDef) and each.name == name)
    methods = [each for each in original.body if isinstance(each, ast.FunctionDef)]
    overloaded = {each.name for each in methods if "overload" in _decorators(each)}
    kept = []
    for method in methods:
        is_hidden = method.name.startswith("_") and (name, method.name) != ("Mossbook", "__init__")
        if is_hidden or (method.name in overloaded and "overload" not in _decorators(method)):
            continue
        last = [each for each in methods if each.name == method.name][-1]
        method = _with_body(method, last.body[:1] if ast.get_docstring(last) else [])
        if "cached_property" in _decorators(method):
            home, _, part = ast.unparse(method.returns).rpartition(".")
            yield from _awaitable(home, part, f"Async{part}", imports)
            method.decorator_list, method.returns = [ast.Name("property")], ast.Name(f"Async{part}")
        elif "property" in _decorators(method):
            method.returns = ast.parse(f"Coroutine[Any, Any, {ast.unparse(method.returns)}]").body[0].value
        elif method.name != "__init__":
            method.decorator_list = [each for each in method.decorator_list if not isinstance(each, ast.Call)]
            if ast.unparse(method.returns) == "Mossbook":
                method.returns = ast.Name("AsyncMossbook")
            method = ast.AsyncFunctionDef(**vars(method))
        defaults = method.args.defaults, method.args.kw_defaults
        for listed in defaults:
            listed[:] = [
                ast.Constant(...) if isinstance(each, ast.Attribute | ast.Name) else each for each in listed
            ]
        kept.append(method)
        _note_imports(method, module, tree, imports)
    yield ast.ClassDef(**{**vars(original), "name": new_name, "body": kept})


def _decorators(method):
    return list(map(ast.unparse, method.decorator_list))


def _with_body(method, body):
    return type(method)(**{**vars(method), "body": body or [ast.Expr(ast.Constant(...))]})


def _note_imports(method, module, tree, imports):
    known = {
        alias.asname or alias.name: ast.unparse(type(node)(**{**vars(node), "names": [alias]}))
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    for name in {each.id for each in ast.walk(method) if isinstance(each, ast.Name)}:
        if not hasattr(builtins, name) and not name.startswith("Async") and name not in ("Coroutine", "Any"):
            line = known.get(name, f"from mossbook.{module} import {name}")
            assert imports.setdefault(name, line) == line, f"Two things are called {name}."


def write():
    STUB.write_text(stub(), encoding="utf-8", newline="\n")
    for command in (["check", "--fix", "--select", "I"], ["format"]):
        subprocess.run([sys.executable, "-m", "ruff", *command, "--quiet", STUB], check=True)


if __name__ == "__main__":
    write()
