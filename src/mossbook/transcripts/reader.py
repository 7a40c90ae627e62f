"""Reading a transcript, which its host may still be writing, into turns."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mossbook.core.errors import InvalidInput
from mossbook.core.ids import digest
from mossbook.text import values
from mossbook.text.dates import parse_moment
from mossbook.text.prompt_tags import OWN_PROMPT
from mossbook.text.secrets import without_private
from mossbook.transcripts import claude_code, codex, cursor, gemini, turns
from mossbook.transcripts.actions import Result, action
from mossbook.transcripts.boilerplate import own_words
from mossbook.transcripts.turns import KEYED_BY_TEXT, Entry, Ignored, Line, Turn, message_key, part, word

_UUID_CHARACTERS = 36
_OWN_PROMPT_WITHIN = 2_000  # a command may put words of its own first
_ECHO = Ignored("the host's second copy of a message")
_READERS = {each.HOST: each for each in (codex, claude_code, gemini, cursor)}

LINE_BYTES = 64_000_000  # a longer line is passed over


class Conversation:
    """Takes entries in order. An answer is held back until its exchange ends, when its results are known."""

    def __init__(
        self, name: str, host: str | None = None, *, folder: str | None = None, is_subagent: bool = False
    ) -> None:
        """`name` is the file's, which stands in for the conversation's id until a line gives that."""
        stem = name.removesuffix(".zst").removesuffix(".jsonl")
        self._session = stem[-_UUID_CHARACTERS:] if stem.startswith("rollout-") else stem
        self._host = host
        self._cwd, self._is_subagent = folder, is_subagent
        self.time: datetime | None = None  # the last that was given, for the lines that have none
        self._written: dict[str, tuple[int, int]] = {}  # the place and hash of each of Gemini's messages
        self._is_introduced = self._is_busy = self._has_prompt = self._is_chained = False
        self._exchange, self._offset, self._end = "", 0, 0
        self._unechoed: dict[str, Line] = {}
        self._held: list[Turn] = []
        self._answer: list[Turn] = []
        self._ready: list[Turn] = []
        self._branch: str | None = None
        self._cause, self._steps = "", 0
        self._calls: dict[str, Result | None] = {}  # of this exchange, in order
        self._prompts: list[int] = []  # where each exchange starts that has not been rewound
        self._children: dict[str, tuple[str, int]] = {}  # the prompt that follows a line, and where
        self.rewound: set[int] = set()  # the `offset` of each exchange that the person took back
        self._lines: set[str] = set()  # the id of each that was read
        self.went_back = 0  # the end of the last line that may have taken something back

    def introduce(self, entry: Entry) -> None:
        """Learn the host, conversation and folder from an entry."""
        self._host = self._host or next((name for name, each in _READERS.items() if each.wrote(entry)), None)
        self._is_subagent |= self._host == gemini.HOST and entry.get("kind") == "subagent"
        payload = part(entry, "payload")
        if entry.get("type") == "session_meta" and not self._is_introduced:  # later ones are its parents'
            self._is_introduced, self._is_subagent = True, "subagent" in part(payload, "source")
            self._session, self._cwd = word(payload, "id") or self._session, word(payload, "cwd") or None
            self._branch = word(part(payload, "git"), "branch") or None
        self._session = word(entry, "sessionId") or self._session
        self._cwd = word(entry, "cwd") or self._cwd
        if "gitBranch" in entry:
            self._branch = None if entry["gitBranch"] == "HEAD" else word(entry, "gitBranch") or None

    def add(self, entry: Entry, start: int, end: int) -> Ignored | None:
        self.introduce(entry)
        self._end = end
        host = _READERS[self._host or codex.HOST]
        if host is gemini:
            entry = gemini.subject(entry)
        event = host.read(entry)
        if host is gemini:
            event = self._news(event, entry, start)
        if isinstance(event, Ignored):
            stamp = (
                entry.get("timestamp") or entry.get("startTime") or part(entry, "payload").get("timestamp")
            )
            self.time = _moment(stamp) or self.time
        ignored = event if isinstance(event, Ignored) else self.add_line(event, entry, start, end)
        self.settle(host.results(entry))
        self._is_chained |= bool(word(entry, "parentUuid"))
        self._lines.add(word(entry, "uuid"))
        if codex.rolled_back(entry):
            self.went_back = end
        for _ in range(min(codex.rolled_back(entry), len(self._prompts))):
            self.rewound.add(self._prompts.pop())
        return ignored

    def settle(self, results: list[Result]) -> None:
        """A result without an id is the last call's. Of two for one call, the first that is clear counts."""
        for each in results:
            call_id = each.call_id or next(reversed(self._calls), "")
            known = self._calls.get(call_id)
            if call_id in self._calls and (known is None or known.status in ("unknown", "unchecked")):
                self._calls[call_id] = each

    def add_line(self, event: Line, entry: Entry, start: int, end: int) -> Ignored | None:
        self._end = end
        if event.role == "user" and event.text and not self._has_prompt:
            self._has_prompt = True
            self._is_subagent |= OWN_PROMPT in event.text[:_OWN_PROMPT_WITHIN]
        if self._is_subagent:
            return turns.SUBAGENT
        if self._is_echo(event) or (event.is_report and event.tool_calls[0].id in self._calls):
            return _ECHO
        event = replace(event, text=without_private(event.text))
        written = entry.get("timestamp") or entry.get("created_at") or event.at
        at = _moment(written)
        self.time = at or self.time
        if event.role == "assistant":
            self._step(event, at)
            return None
        self._close(is_over=True)
        self._rewind(entry, start)
        self._cause = without_private(event.cause)
        place = f"{written} {event.text.split()}" if self._host in KEYED_BY_TEXT else written or start
        self._exchange, self._offset = self._name_exchange(entry, place), start
        if not event.text:
            return turns.BOILERPLATE
        self._ready.append(self._turn(event, at))
        return None

    def finish(self, last_reply: str | None = None) -> None:
        """The file has ended. `last_reply` is known to end the last exchange, written down or not."""
        text = without_private(own_words(last_reply or ""))
        held = " ".join(self._held[0].text.split()) if self._held else ""
        said = " ".join(text.split())
        # A host may write a reply of several blocks as several lines.
        is_written = bool(held) and (said == held or (not self._is_busy and said.endswith(held)))
        if text and not is_written:
            self.time = None  # it was said just now
            self._step(Line("assistant", text), None)
        self._close(is_over=is_written or not self._is_busy)

    def take(self) -> list[Turn]:
        ready, self._ready = self._ready, []
        return ready

    def _news(self, event: Line | Ignored, entry: Entry, start: int) -> Line | Ignored:
        """What a line of Gemini CLI's adds to those before it, and what it takes back."""
        if target := word(entry, "$rewindTo"):
            self.went_back = self._end
            while target in self._written and self._prompts and self._prompts[-1] >= self._written[target][0]:
                self.rewound.add(self._prompts.pop())
        name = word(entry, "id")
        if not name or isinstance(event, Ignored):
            return event
        place, text = self._written.get(name, (start, None))
        self._written[name] = place, hash(event.text)
        if text is None:
            return event
        calls = tuple(each for each in event.tool_calls if each.id not in self._calls)
        is_same = event.role == "user" or text == hash(event.text)
        event = replace(event, text="" if is_same else event.text, tool_calls=calls)
        return event if event.text or calls else _ECHO

    def _rewind(self, entry: Entry, start: int) -> None:
        """Claude Code keeps a branch that was taken back, and gives the next prompt the same parent."""
        parent, uuid = word(entry, "parentUuid"), word(entry, "uuid")
        # The first prompt may have no parent. Where no line has one, that shows nothing.
        is_root = not parent and "parentUuid" in entry and (self._is_chained or not self._prompts)
        if (parent or is_root) and entry.get("type") == "user":
            if self._prompts and (parent in self._children or parent not in self._lines or is_root):
                self.went_back = self._end
            sibling, place = self._children.get(parent, (uuid, start))
            while sibling != uuid and self._prompts and self._prompts[-1] >= place:
                self.rewound.add(self._prompts.pop())
            self._children[parent] = uuid, start
        self._prompts.append(start)

    def _is_echo(self, event: Line) -> bool:
        if not event.channel or not event.text:
            return False
        first = self._unechoed.pop(event.role, None)
        if first and first.channel != event.channel and first.text.split() == event.text.split():
            return True
        self._unechoed = {event.role: event}
        return False

    def _name_exchange(self, entry: Entry, place: object) -> str:
        uuid = word(entry, "uuid")
        # A fork copies its parent's lines with their ids, and those are the same messages.
        return uuid if len(uuid) == _UUID_CHARACTERS else f"{self._session} {uuid} {place}"

    def _step(self, event: Line, at: datetime | None) -> None:
        if event.text:
            self._release(is_over=False)
        calls = []
        for call in event.tool_calls:
            calls.append(call if call.id else replace(call, id=f"#{len(self._calls)}"))
            self._calls.setdefault(calls[-1].id, None)
        turn = self._turn(replace(event, tool_calls=tuple(calls)), at)
        (self._held if event.text or self._held else self._answer).append(turn)
        if not (event.is_report and self._held):  # a command left running may end after the last reply
            self._is_busy = event.is_interim or bool(event.tool_calls)

    def _release(self, *, is_over: bool) -> None:
        if self._held:
            self._answer += [replace(self._held[0], is_final=is_over), *self._held[1:]]
        self._held = []

    def _close(self, *, is_over: bool) -> None:
        self._release(is_over=is_over)
        for turn in self._answer:
            actions = tuple(action(call.name, call.input, self._calls[call.id]) for call in turn.tool_calls)
            self._ready.append(replace(turn, actions=actions) if actions else turn)
        self._answer, self._calls, self._steps = [], {}, 0

    def _turn(self, event: Line, at: datetime | None) -> Turn:
        self._steps += 1
        exchange = self._exchange or self._session
        scope = f"{self._host} {self._session}" if self._host in KEYED_BY_TEXT else exchange
        return Turn(
            role=event.role,
            text=event.text,
            at=at or self.time,
            session=self._session,
            host=self._host or codex.HOST,
            cwd=self._cwd,
            source_key=message_key(scope, event.role, event.text),
            tool_calls=event.tool_calls,
            offset=self._offset,
            end=self._end,
            step=self._steps - 1,
            exchange=digest(exchange),
            cause=self._cause,
            branch=self._branch,
        )


def _moment(written: object) -> datetime | None:
    try:
        return parse_moment(written, "timestamp") if written else None
    except InvalidInput:
        return None


def read_transcript(
    path: str | os.PathLike[str], *, offset: int = 0, last_reply: str | None = None
) -> Iterator[Turn]:
    """The turns from `offset` on. Lines that are not understood, or half written, are passed over.

    So are exchanges that the person rewound.
    To resume, give the last turn's `offset`: its exchange, which may have grown, comes again under the
    same keys. `last_reply`, from a host's event, becomes the last turn if the file does not have it yet.
    """
    yield from read_branches(path, offset, last_reply).kept


def can_follow(host: str, path: str) -> bool:
    """Some hosts name a file that is absent, or in an earlier format. Their hooks' own fields then serve."""
    if host not in KEYED_BY_TEXT:
        return True
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as stream:
            first = _entry(stream.readline(LINE_BYTES)) or {}
    except (OSError, ValueError):
        return False
    return _READERS[host].wrote(first) and "messages" not in first


class Branches(NamedTuple):
    kept: list[Turn]
    rewound: list[Turn]
    went_back: int  # where it last may have. What that undid, only a reading from the start can tell


def read_branches(path: str | os.PathLike[str], offset: int, last_reply: str | None = None) -> Branches:
    path = Path(path)
    conversation = Conversation(path.name, is_subagent=path.parent.name == "subagents")
    try:
        if not path.is_file():
            raise InvalidInput(f"There is no transcript at {path}. Check the path.")
        with path.open("rb") as stream:
            _feed(stream, conversation, offset)
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    conversation.finish(last_reply)
    read = Branches([], [], conversation.went_back)
    for turn in conversation.take():
        (read.rewound if turn.offset in conversation.rewound else read.kept).append(turn)
    return read


def _feed(stream: BinaryIO, conversation: Conversation, offset: int) -> None:
    if not 0 <= offset < stream.seek(0, os.SEEK_END):  # the file was replaced by a shorter one
        offset = 0
    if offset:
        stream.seek(0)
        conversation.introduce(_entry(stream.readline(LINE_BYTES)) or {})
    stream.seek(offset)
    while line := stream.readline(LINE_BYTES):
        if entry := _entry(line):
            conversation.add(entry, offset, offset + len(line))
        offset += len(line)


def _entry(line: bytes) -> Entry | None:
    text = line.decode("utf-8-sig", "replace")
    try:
        entry = None if values.has_too_many(text) else json.loads(text)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None
