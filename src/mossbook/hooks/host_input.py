"""What a host writes to a hook's standard input."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from mossbook.core import surroundings
from mossbook.core.errors import InvalidInput, shown
from mossbook.core.files import decode, read_text
from mossbook.hooks.arguments import INPUT_BYTES
from mossbook.hooks.edits import files_in
from mossbook.hosts import HOOKS, HOSTS, USUAL_FIELDS, Hooks, Json
from mossbook.text import values

_TEXT_CHARACTERS = 200_000
_SETTINGS_BYTES = 10_000_000
_MOMENT_OF = {
    name.lower(): moment for each in reversed(HOOKS.values()) for name, moment in each.events.items()
}
_TYPED = ("", "user", "sdk")  # the other sources of a prompt are the host's own timers


class HookInput(NamedTuple):
    name: str  # the host's name for the event
    moment: str | None  # None for an event that asks nothing of us
    host: str
    is_host_sure: bool
    conversation: str
    turn: str
    folder: str
    transcript: str
    cause: str
    prompt: str
    reply: str
    files: tuple[str, ...] = ()  # that it is about to edit
    given: Json = {}  # noqa: RUF012 - all of it, which nothing changes


def parse(data: bytes, host: str | None) -> HookInput:
    given = _object(data)
    stated = next((name for name, each in HOOKS.items() if each.is_proved(given, host)), host)
    chosen = stated or _guess(given)
    hooks = HOOKS[chosen]

    def field(name: str) -> str:
        return _text(given, *_names(hooks, name))

    name = field("event") or next((each for key, each in hooks.unnamed.items() if _text(given, key)), "")
    conversation = field("conversation")
    if not name or not conversation:
        lacking = "conversation" if name else "event"
        missing = hooks.fields.get(lacking, USUAL_FIELDS[lacking][-1])
        raise InvalidInput(f"The event has no {missing}. Check that a supported host runs this hook.")
    return HookInput(
        name=name,
        moment=_moment(name, hooks, given),
        host=chosen,
        is_host_sure=stated is not None and not _shares_hooks(stated),
        conversation=conversation,
        turn=field("turn"),
        folder=_folder(given, hooks),
        transcript=field("transcript"),
        cause=field("cause")[:40],
        prompt=field("prompt"),
        reply=field("reply"),
        files=tuple(files_in(given.get("tool_input"))),
        given=given,
    )


def is_set_up(host: str, event: str) -> bool:
    """Whether the host's own settings run a hook of ours for this event, so that a plugin's must not."""
    try:
        text = read_text(HOSTS[host].path(HOOKS[host].file), limit=_SETTINGS_BYTES)
    except InvalidInput:
        return False
    try:
        text = json.dumps(json.loads(text)["hooks"][event])
    except (LookupError, TypeError):
        return False
    except (ValueError, RecursionError):  # it has comments, and is taken as a whole
        text = re.sub(r"(?ms)^[ \t]*+(?://[^\n]*+|/\*.*?(?:\*/|\Z))", "", text)
    return runs_our_hook(text)


def runs_our_hook(text: str) -> bool:
    """Of a command line, or of a command with its `args`, however the person wrote it."""
    return bool(re.search(r"""mossbook(?:\.exe)?(?:\\?["']|[\s,:\[]|args){1,200}hook\b""", text))


def is_check(data: bytes) -> bool:
    """Whether it is `mossbook doctor` asking, to see that the registered command runs."""
    return b"MossbookCheck" in data and _object(data).get("hook_event_name") == "MossbookCheck"


def storable(text: str) -> str:
    """Cut at a space, so that no secret is left too short to be recognised."""
    if len(text) > _TEXT_CHARACTERS:
        head = text[:_TEXT_CHARACTERS]
        text = head[: max(head.rfind(" "), head.rfind("\n"), _TEXT_CHARACTERS // 2)] + " …"
    return text.replace("\0", "").encode(errors="replace").decode()


def _object(data: bytes) -> dict[str, Any]:
    if len(data) > INPUT_BYTES:
        raise InvalidInput(f"The event is over the limit of {INPUT_BYTES:,} bytes, and was passed over.")
    text = decode(data, "The event")
    if values.has_too_many(text):
        raise InvalidInput(f"The event is over the limit of {values.VALUES:,} values, and was passed over.")
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        problem = "not a JSON object" if data.strip() else "empty"
        raise InvalidInput(f"Standard input is {problem}. A host must send its event there.")
    return given


def _text(given: dict[str, Any], *names: str) -> str:
    return next((storable(given[name]) for name in names if given.get(name) and type(given[name]) is str), "")


def _names(hooks: Hooks, field: str) -> tuple[str, ...]:
    return (hooks.fields[field], *USUAL_FIELDS[field]) if field in hooks.fields else USUAL_FIELDS[field]


def _shares_hooks(host: str) -> bool:
    """Two hosts that run one command are told apart by the first event of a conversation."""
    return any(each.shares and host in (name, each.shares) for name, each in HOOKS.items())


def _guess(given: dict[str, Any]) -> str:
    def resembles(hooks: Hooks) -> bool:
        event, transcript = (_text(given, *_names(hooks, each)) for each in ("event", "transcript"))
        return hooks.resembles(event, given, Path(transcript))

    alike = [name for name, each in HOOKS.items() if resembles(each)]
    return min(alike, key=lambda name: HOOKS[name].guess_order)


def _moment(name: str, hooks: Hooks, given: dict[str, Any]) -> str | None:
    """One host may run the hooks that were registered for another, under the other's names."""
    moment = hooks.events.get(name) or _MOMENT_OF.get(name.lower())
    if moment is None:
        raise InvalidInput(f"{shown(name)} is not an event that Mossbook handles. Remove that hook.")
    if moment in ("edit", "subagent") and name not in hooks.events:  # our answer might pass for a decision
        return None
    if moment == "start" and _text(given, "source") in hooks.drops_context_at:
        return "compact"  # it has forgotten everything, and the next prompt restores the context
    is_subagent = bool(given.get("agent_id")) and moment != "subagent"
    is_timer = moment == "prompt" and _text(given, "source") not in _TYPED
    return None if is_subagent or is_timer or hooks.is_idle(name, moment, given) else moment


def _folder(given: dict[str, Any], hooks: Hooks) -> str:
    """A host may run a person's hooks from its own folder, and give no `cwd`."""
    roots = next(filter(None, map(given.get, _names(hooks, "roots"))), None)
    root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else ""
    if os.name == "nt" and root[:1] == "/" and root[2:3] == ":":
        root = root[1:]
    named = surroundings.variables().get(hooks.project_variable, "")
    folder = storable(root) or _text(given, *_names(hooks, "folder")) or named
    return folder if Path(folder).is_absolute() else str(surroundings.absolute(".") / folder)
