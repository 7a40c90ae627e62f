"""Learning from conversations that no hook saw: a program's messages, and transcripts on disk."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput
from mossbook.core.event import Event, Message
from mossbook.core.ids import is_id, new_id
from mossbook.core.memory import Memory
from mossbook.core.plain import Plain, iso
from mossbook.events.control import outside, pauses
from mossbook.events.learning import learn
from mossbook.events.received import received
from mossbook.hosts import HOSTS
from mossbook.learning.learner import Learned, Learner
from mossbook.learning.work import notes_after
from mossbook.sessions import lifecycle
from mossbook.text import values
from mossbook.text.display import counted
from mossbook.text.secrets import redact
from mossbook.transcripts import Turn, session_handle
from mossbook.transcripts.messages import read_messages
from mossbook.workspace.allowance import is_configured
from mossbook.workspace.instructions import loaded_by
from mossbook.workspace.project import find_project
from mossbook.workspace.workspace import Workspace

__all__ = [
    "History",
    "Item",
    "Learned",
    "from_event",
    "from_messages",
    "from_posted",
    "from_transcripts",
    "with_model",
]

_FILED = "What the language model found waits for `mossbook garden review`."
_TRANSCRIPTS = 100_000
_MESSAGES = 1_000  # of one conversation, as a server takes them


@dataclass(frozen=True, slots=True)
class Item(Plain):
    id: str
    kind: str  # rule, fix or log
    space: str
    summary: str
    key: str | None


@dataclass(slots=True)
class History(Plain):
    """What was learned from transcripts."""

    conversations: int = 0
    stored: list[Item] = field(default_factory=list)
    group: str | None = None  # undoes it all
    notices: list[str] = field(default_factory=list)
    _read: list[tuple[Path, Path, str]] = field(default_factory=list)  # each file, its folder and its session

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in Plain.to_dict(self).items() if name != "_read"}


# Takes a conversation, the folder of its project, the run's group and whether the run is dry.
Sink = Callable[[Event, Path, str, bool], History]


def from_messages(workspace: Workspace, messages: object, session: object = None) -> Learned:
    name = None if session is None else redact(values.label(session, "session"))[0] or None
    turns = read_messages(messages, session=name)
    if not turns:
        return Learned()
    event = _event(turns, name or session_handle(turns[0].host, turns[0].session), workspace.folder)
    learner = Learner(workspace, event["session"], "messages")
    learn(learner, event, suggest=True)
    if is_configured(workspace.settings):
        learner.learned.stored.extend(_by_model(workspace, turns, event["session"], learner.learned.notices))
    return learner.learned


def with_model(workspace: Workspace, history: History, progress: Progress) -> None:
    """Have the language model read them too, newest first, until it fails or the day's requests are used."""
    from mossbook.exchange.histories import conversations_in

    for done, (file, folder, session) in enumerate(reversed(history._read)):
        progress(done, len(history._read))
        here, notices = workspace.at(folder), list[str]()
        held = conversations_in(file, was_named=True)
        turns = next((each for each in held if _handle(each) == session), [])
        here = replace(here, instructions=loaded_by(turns[0].host, folder, _root(folder)) if turns else [])
        stored = _by_model(here, turns, session, notices)
        history.notices += [*(f"The language model added {each.id}." for each in stored), *notices]
        if any(each != _FILED for each in notices):
            break
    history.notices = list(dict.fromkeys(history.notices))


def _by_model(workspace: Workspace, turns: Sequence[Turn], session: str, notices: list[str]) -> list[Memory]:
    from mossbook.operations.llm import read_conversation

    taken = read_conversation(workspace, turns, session)
    notices += [_FILED] * bool(taken.filed) + taken.notices
    return taken.stored


def from_event(workspace: Workspace, event: Event, group: str, dry_run: bool) -> History:
    """Nothing that was said during a pause is learned."""
    with lifecycle.reading(workspace) as ledger:
        for pause in pauses(ledger):
            event = outside(pause, event)
    workspace = replace(workspace, instructions=event.get("instructions", []))
    learner = Learner(workspace, event["session"], event["host"], group=group, dry_run=dry_run)
    learn(learner, event, suggest=True)
    stored = [
        Item(each.id, each.tags[-1], each.space, each.summary, each.source_key)
        for each in learner.learned.stored
    ]
    return History(1, stored, group, learner.learned.notices)


def from_posted(workspace: Workspace, posted: Mapping[str, Any]) -> History:
    """A member's conversation."""
    workspace.require("write")
    if not is_id(group := posted.get("group"), "grp"):
        raise InvalidInput("group must be an id that starts with grp_. Upgrade Mossbook on that machine.")
    dry_run = values.flag(posted.get("dry_run", False), "dry_run")
    return from_event(workspace, received(posted, workspace.now()), str(group), dry_run)


def from_transcripts(
    sink: Sink, path: Path | None, here: Path, *, only_here: bool, dry_run: bool, progress: Progress
) -> History:
    """Each goes to its own project. If that is gone, it goes to this one when `path` names it."""
    files, group, history = _transcripts(path), new_id("grp"), History()
    stored: dict[object, Item] = {}
    passed_over = {"held no conversation": 0, "are of a folder that is gone": 0, "are of other projects": 0}
    gone: list[Path] = []
    for file, turns in _conversations(files, path, history, progress):
        folder = _folder(turns, here if path else None)
        if not turns or not folder or (only_here and _root(folder) != _root(here)):
            why = "held no conversation" if not turns else "are of other projects"
            passed_over["are of a folder that is gone" if turns and not folder else why] += 1
            gone += [file] * bool(turns and not folder)
            continue
        event = _event(turns, _handle(turns), folder)
        learned = sink(event, folder, group, dry_run)
        history.conversations += 1
        history._read.append((file, folder, event["session"]))
        history.notices += learned.notices
        # A dry run finds again what an earlier conversation would have stored.
        stored |= {(each.space, each.key): each for each in learned.stored}
    history.notices += [
        f"Passed over {counted(n, 'file')}: they {why}." for why, n in passed_over.items() if n
    ]
    if gone:
        history.notices.append(
            f"If a project has moved, run this in its new folder: mossbook learn {gone[-1]}"
        )
    history.stored, history.group = list(stored.values()), group if stored and not dry_run else None
    history.notices = list(dict.fromkeys(history.notices))
    return history


def _conversations(
    files: list[Path], named: Path | None, history: History, progress: Progress
) -> Iterator[tuple[Path, list[Turn]]]:
    """A file that holds none gives an empty one."""
    from mossbook.exchange.histories import conversations_in

    for done, file in enumerate(files):
        progress(done, len(files))
        try:
            yield from ((file, each) for each in conversations_in(file, was_named=file == named) or [[]])
        except InvalidInput as error:
            history.notices.append(str(error) if file.name in str(error) else f"{file}: {error}")


def _handle(turns: Sequence[Turn]) -> str:
    return session_handle(turns[0].host, turns[0].session)


def _transcripts(path: Path | None) -> list[Path]:
    """Oldest first, so that a later rule is the later memory."""
    from mossbook.exchange.histories import files_in

    if path and not path.exists():
        raise InvalidInput(f"There is nothing at {path}. Name a transcript, or a folder of them.")
    if path and path.is_file():
        return [path]
    folders = (
        [path]
        if path
        else [
            each.path(each.hooks.transcripts)
            for each in HOSTS.values()
            if each.hooks and each.hooks.transcripts
        ]
    )
    files = [each for folder in folders for each in files_in(folder)]
    if len(files) > _TRANSCRIPTS:
        raise InvalidInput(f"There are over {_TRANSCRIPTS:,} transcripts. Name one folder at a time.")
    return sorted(files, key=lambda each: (each.stat().st_mtime, each))


def _folder(turns: Sequence[Turn], otherwise: Path | None) -> Path | None:
    """A worktree or subfolder that was deleted belongs to the repository that it was in."""
    named = next((Path(each.cwd) for each in turns if each.cwd and "\0" not in each.cwd), None)
    with suppress(OSError):
        if named and named.is_absolute():
            nearest = next((each for each in (named, *named.parents) if each.is_dir()), None)
            project = find_project(nearest) if nearest and nearest != named else None
            if nearest and (nearest == named or (project and not Path.home().is_relative_to(project.root))):
                return nearest.resolve()
    return otherwise


def _root(folder: Path) -> Path:
    project = find_project(folder)
    return project.root if project else folder


def _event(turns: Sequence[Turn], session: str, folder: Path) -> Event:
    root, host = _root(folder), turns[0].host
    is_there = any(each.cwd and Path(each.cwd).is_relative_to(root) for each in turns[:10])
    return Event(
        moment="catch-up",
        host=host,
        session=session,
        worktree=str(root),
        branch=None,
        capture=False,
        messages=list(_typed(turns))[-_MESSAGES:],
        notes=notes_after([], turns, str(root) if is_there else None)[0][-_MESSAGES:],
        instructions=loaded_by(host, folder, root),
    )


def _typed(turns: Sequence[Turn]) -> Iterator[Message]:
    for turn in turns:
        if turn.role == "user" and turn.text:
            yield Message(
                role="user", text=turn.text[:200_000], at=iso(turn.at) if turn.at else None, key=None
            )
