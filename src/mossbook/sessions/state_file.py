"""`CURRENT_STATE.json`, at a project's root. Other programs may keep their own keys in it."""

import codecs
import json
import math
import re
from itertools import islice
from pathlib import Path
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.core.files import read_text, write_atomically
from mossbook.core.plain import iso
from mossbook.sessions.records import LISTS, Checkpoint, is_deeper
from mossbook.text.display import one_line

NAME = "CURRENT_STATE.json"

_BYTES = 5_000_000
_DEPTH = 32
_ITEMS = 100
_TEXT_CHARACTERS = 20_000
_KEYS = {
    "quick_resume": "quickResume",
    "task": "task",
    "done": "done",
    "in_progress": "inProgress",
    "next": "next",
    "blockers": "blockers",
    "counters": "counters",
    "finished": "finished",
}
_INDENT = re.compile(r"\n([ \t]{1,16})\S")


def read(worktree: str) -> dict[str, Any]:
    """The open task that the file describes, under a checkpoint's names. Empty if there is none."""
    document = _load(Path(worktree) / NAME)[0]
    found = {name: document.get(_spelled(document, key)) for name, key in _KEYS.items()}
    return {} if found["finished"] is True else as_state(found)


def as_state(found: dict[str, Any]) -> dict[str, Any]:
    """Whatever shape another program gave the values, only bounded text and numbers come out."""
    state: dict[str, Any] = {name: _words(found.get(name)) for name in ("task", "quick_resume")}
    for name in LISTS:
        listed = found[name] if isinstance(found.get(name), list) else [found.get(name)]
        state[name] = list(filter(None, map(_words, listed[:_ITEMS])))
    counters = found["counters"] if isinstance(found.get("counters"), dict) else {}
    counts = ((_words(key), _count(each)) for key, each in islice(counters.items(), _ITEMS))
    state["counters"] = {name: count for name, count in counts if count != ""}
    return {name: value for name, value in state.items() if value}


def is_from(state: dict[str, Any], checkpoint: Checkpoint) -> bool:
    """Whether the file only repeats this checkpoint."""
    return state.get("task") == _words(checkpoint.task) and state == as_state(_stated(checkpoint))


def keep_current(checkpoint: Checkpoint, *, create: bool = False) -> list[str]:
    """Write a checkpoint into the file, if there is one. Trouble is a notice: the store has it already."""
    path = Path(checkpoint.worktree) / NAME
    try:
        if create or path.exists():
            document, text = _load(path)
            _merge(document, checkpoint)
            write_atomically(path, _styled(document, text, path), private=False)
    except InvalidInput as error:
        return [str(error)]
    except OSError as error:
        return [f"{path} could not be brought up to date: {error.strerror}. Check its permissions."]
    return []


def _load(path: Path) -> tuple[dict[str, Any], str]:
    # A cloned repository could point the name at any file of the person's.
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise InvalidInput(f"{path} is not a plain file, so it was left alone. Replace it with one.")
    text = read_text(path, limit=_BYTES) if path.exists() else ""
    too_deep = InvalidInput(f"{path} is over {_DEPTH} levels deep, so it was left alone. Flatten it.")
    try:
        document = json.loads(text) if text.strip() else {}
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InvalidInput(f"{path} is not valid JSON, so it was left alone: {error}. Mend it.") from None
    if not isinstance(document, dict):
        raise InvalidInput(f"{path} does not hold a JSON object, so it was left alone. Put it in braces.")
    if is_deeper(document, _DEPTH):
        raise too_deep
    return document, text


def _merge(document: dict[str, Any], checkpoint: Checkpoint) -> None:
    stated = _stated(checkpoint)
    if checkpoint.automatic:  # it never overwrites what was said on purpose
        listed = {_KEYS[name]: value for name, value in stated.items() if value}
        document["lastActivity"] = listed | {"files": checkpoint.files, "savedAt": iso(checkpoint.saved_at)}
        return
    for name, value in stated.items():
        key = _spelled(document, _KEYS[name])
        if name == "quick_resume" and isinstance(document.get(key), dict):
            document[key]["summary"] = value
        elif not _is_structured(document.get(key), value):
            document[key] = value
    document["savedAt"] = iso(checkpoint.saved_at)
    document.pop("lastActivity", None)


def _stated(checkpoint: Checkpoint) -> dict[str, Any]:
    step = next(iter([*checkpoint.in_progress, *checkpoint.next]), None)
    derived = checkpoint.task + (" (finished)" if checkpoint.finished else f" (next: {step})" * bool(step))
    stated = {name: getattr(checkpoint, name) for name in _KEYS}
    return stated | {"quick_resume": checkpoint.quick_resume or derived}


def _is_structured(held: object, ours: object) -> bool:
    """Another program's richer value under one of our keys, which writing ours would destroy."""
    if not isinstance(held, dict | list) or not held:
        return False
    inner = held.values() if isinstance(held, dict) else held
    return type(held) is not type(ours) or any(isinstance(each, dict | list) for each in inner)


def _spelled(document: dict[str, Any], key: str) -> str:
    """The key as this file spells it, such as `quick_resume`."""
    alike = (each for each in document if re.sub(r"[-_ ]", "", each).casefold() == key.casefold())
    return key if key in document else next(alike, key)


def _words(value: object) -> str:
    if value is None or value in ([], {}):
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return one_line(text.encode(errors="replace").decode(), _TEXT_CHARACTERS)


def _count(value: Any) -> float | str:
    """One that is not a plain number, such as "12 of 40" or NaN, is given in words."""
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    return value if is_number else _words(value)


def _styled(document: dict[str, Any], earlier: str, path: Path) -> bytes:
    """With the indentation, line ends and byte order mark that the file had."""
    indent = _INDENT.search(earlier)
    text = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    data = text.replace("\n", "\r\n" if "\r\n" in earlier else "\n").encode(errors="backslashreplace")
    if len(data) + len(codecs.BOM_UTF8) > _BYTES:
        raise InvalidInput(f"{path} would pass the limit of {_BYTES:,} bytes, so it was left alone. Trim it.")
    return codecs.BOM_UTF8 * bool(earlier and path.read_bytes().startswith(codecs.BOM_UTF8)) + data
