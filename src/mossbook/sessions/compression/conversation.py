"""A conversation as compression sees it: what must stay, and what may only leave together."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from mossbook.core.memory import PROTECTING_TAGS, Memory
from mossbook.sessions.compression import messages
from mossbook.sessions.compression.messages import Message
from mossbook.sessions.compression.pieces import POINTER, Piece
from mossbook.text.language import is_small_talk
from mossbook.text.secrets import redact_data

_QUOTABLE = 12  # characters; anything shorter turns up in other text by chance
_CITING_CHARACTERS = 1_000
_BULKY_TOKENS = 2_000
_TASK_TOKENS = 50  # a shorter message adds to the one before it, rather than being the task


class Entry:
    """One message: as it was given, and as it now stands."""

    def __init__(self, number: int, message: Message) -> None:
        self.number = number
        self.original = self.current = message
        self.kind = messages.kind(message)
        self.tags = messages.tags(message)
        self.original_tokens = self.tokens = messages.tokens(message)
        self.stays = False
        self.quotations: list[str] = []  # of protected memories: the rest of the message may be shortened
        self.is_reference = "reference" in self.tags
        self.action: str | None = None

    @cached_property
    def redaction(self) -> tuple[Message, list[str]]:
        return redact_data(self.original)

    @cached_property
    def piece(self) -> Piece:
        return Piece.of([self.redaction[0]])

    @property
    def is_request(self) -> bool:
        """Whether the user wrote it, rather than an earlier compression."""
        said = messages.prose(self.original)
        return self.kind == "user" and not (said.startswith("[") and POINTER.search(said[:100]))


@dataclass(slots=True)
class Critical:
    """What compression promises to keep."""

    task: list[Entry]
    messages: list[Entry]
    quotations: list[str] = field(default_factory=list)  # of protected memories

    def count_in(self, given: list[Message]) -> int:
        present = set(map(repr, given))
        said = "\n".join(map(messages.text, given)) if self.quotations else ""
        whole = sum(repr(each.original) in present for each in self.messages)
        return whole + sum(each in said for each in self.quotations)


def exchanges(entries: list[Entry]) -> list[list[Entry]]:
    """The messages in groups, so that no call is parted from its result or its reasoning."""
    starts: list[int] = []
    callers: dict[str, int] = {}
    for index, entry in enumerate(entries):
        before = entries[index - 1] if index else None
        follows = before and (
            entry.kind == "tool" or (entry.kind == before.kind == "assistant" and _is_item(before, entry))
        )
        if not follows:
            starts.append(index)
        first = min((callers.get(each, index) for each in messages.answered(entry.original)), default=index)
        while starts[-1] > first:
            starts.pop()
        callers.update(dict.fromkeys(messages.called(entry.original), index))
    return [entries[start:end] for start, end in zip(starts, [*starts[1:], len(entries)], strict=False)]


def _is_item(*entries: Entry) -> bool:
    return any("role" not in each.original for each in entries)


def settle(entries: list[Entry], groups: list[list[Entry]], protected: list[Memory]) -> Critical:
    """Mark what stays and what is reference material."""
    task = _task(entries)
    tagged = [each for each in entries if each.kind == "system" or not each.tags.isdisjoint(PROTECTING_TAGS)]
    critical = Critical(task, list(dict.fromkeys([*tagged, *task, *_latest_turn(entries, groups)])))
    for entry in critical.messages:
        entry.stays = True
    critical.quotations = list(_hold_quotations(entries, protected)) if protected else []
    return critical


def _task(entries: list[Entry]) -> list[Entry]:
    """What is tagged so; else what the user said before the first answer, less bulky material before it."""
    if tagged := [each for each in entries if "task" in each.tags]:
        return tagged
    opening: list[Entry] = []
    for entry in entries:
        if entry.is_request and not entry.is_reference:
            opening.append(entry)
        elif entry.kind == "assistant" and not all(
            is_small_talk(messages.prose(each.original)) for each in opening
        ):
            break
    if opening and opening[-1].tokens >= _TASK_TOKENS:
        for entry in opening[:-1]:
            entry.is_reference = entry.tokens > _BULKY_TOKENS
    return [each for each in opening if not each.is_reference]


def _latest_turn(entries: list[Entry], groups: list[list[Entry]]) -> list[Entry]:
    """The user's last request, the last answer, and what that answer replied to or has brought since."""
    request = next(([each] for each in reversed(entries) if each.is_request), [])
    answers = [index for index, group in enumerate(groups) if group[0].kind == "assistant"]
    start = answers[-1] if answers else len(groups) - 1
    if start > 0 and start == len(groups) - 1 and groups[start][-1].kind == "assistant":
        start -= 1
    return request + [entry for group in groups[start:] for entry in group]


def _hold_quotations(entries: list[Entry], protected: list[Memory]) -> Iterator[str]:
    """One quotation of each protected memory is held: in a message that stays, or else in the latest."""
    texts = {entry: messages.text(entry.original) for entry in reversed(entries)}
    for memory in protected:
        content = memory.content.strip()
        for quotation in (content, memory.id) if len(content) >= _QUOTABLE else (memory.id,):
            if holders := [entry for entry, said in texts.items() if quotation in said]:
                holder = max(holders, key=lambda entry: entry.stays)
                # Where only the id is given, what stands for the memory is on the same line.
                line = next((each for each in texts[holder].splitlines() if memory.id in each), "")
                is_cited = quotation == memory.id and len(line) <= _CITING_CHARACTERS
                holder.quotations.append(line if is_cited else quotation)
                yield quotation
                break
