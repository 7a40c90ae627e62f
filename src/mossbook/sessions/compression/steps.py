"""The five steps of compression, from the one that loses least."""

from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import dataclass
from itertools import groupby

from mossbook.core.plain import Plain
from mossbook.sessions.compression import messages
from mossbook.sessions.compression.conversation import Entry
from mossbook.sessions.compression.extracts import Stretch, Summarise, extract
from mossbook.sessions.compression.messages import Message
from mossbook.sessions.compression.pieces import Piece
from mossbook.text.token_budget import estimate_tokens

_REPEAT_TOKENS = 40  # a shorter text costs little more than its pointer
_EXTRACT_TOKENS = 200  # the least that shortening leaves of the oldest text; of the newest, twice that
_RECENT_EXCHANGES = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Removal(Plain):
    """What became of some messages. `first` and `last` are their indexes in the list that was given."""

    action: str
    pointer: str
    first: int
    last: int
    tokens_freed: int


class Compression:
    """The conversation while it shrinks. Nothing is stored until the last step is over."""

    def __init__(self, groups: list[list[Entry]], summarise: Summarise | None) -> None:
        self._groups, self._summarise = groups, summarise
        self._entries = [entry for group in groups for entry in group]
        self._stretches: dict[Entry, Stretch] = {}
        self.freed = 0

    def shrink(self, target: int, aim: int) -> None:
        """Free `target` tokens, and up to `aim` while the gentler steps can."""
        self._remove_duplicates(aim)
        self._shorten_verbose(aim)
        self._condense(aim)
        self._archive_finished(target)
        self._move_reference(target)

    def result(self) -> list[Message]:
        return [
            message
            for part in self._parts()
            for message in (part.replacement if isinstance(part, Stretch) else [part.current])
        ]

    def removals(self) -> Iterator[tuple[Removal, Piece, list[Entry]]]:
        for part in self._parts():
            if part.action:
                entries = part.entries if isinstance(part, Stretch) else [part]
                removal = Removal(
                    action=part.action,
                    pointer=part.piece.pointer,
                    first=entries[0].number,
                    last=entries[-1].number,
                    tokens_freed=sum(each.original_tokens for each in entries) - part.tokens,
                )
                yield removal, part.piece, entries

    def _parts(self) -> list[Entry | Stretch]:
        return list(dict.fromkeys(self._stretches.get(entry, entry) for entry in self._entries))

    def _loose(self) -> list[Entry]:
        return [each for each in self._entries if not each.stays and each not in self._stretches]

    def _remove_duplicates(self, goal: int) -> None:
        """The latest copy is the one that stays."""
        last = {holder[key]: each for each in self._entries for holder, key in messages.slots(each.original)}
        for entry in self._loose():
            texts = [holder[key] for holder, key in messages.slots(entry.original)]
            repeated = [last[each] is not entry and estimate_tokens(each) > _REPEAT_TOKENS for each in texts]
            if self.freed < goal and any(repeated) and not entry.quotations:
                note = f"[Repeated later; kept in {entry.piece.pointer}]"
                self._rewrite(entry, "remove_duplicates", [note if each else None for each in repeated])

    def _shorten_verbose(self, goal: int) -> None:
        """The longest texts give first, down to a common size that grows towards the present."""
        sizes = {
            entry: [estimate_tokens(holder[key]) for holder, key in messages.slots(entry.current)]
            for entry in self._loose()
        }
        weights = {entry: 1 + entry.number / len(self._entries) for entry in sizes}
        long = [(size, weights[each]) for each in sizes for size in sizes[each] if size > _EXTRACT_TOKENS]
        level = _level(long, goal - self.freed)
        for entry, own in sizes.items():
            budget = int(level * weights[entry])
            if self.freed < goal and max(own, default=0) > budget:
                self._shorten(entry, "shorten_verbose", [budget if size > budget else None for size in own])

    def _old_groups(self) -> list[list[Entry]]:
        """All but the last few exchanges that may leave. What the caller tagged as done is never recent."""
        free = [index for index, group in enumerate(self._groups) if self._may_leave(group)]
        recent = [index for index in free[-_RECENT_EXCHANGES:] if "done" not in self._groups[index][0].tags]
        return self._groups[: min(recent, default=len(self._groups))]

    def _may_leave(self, group: list[Entry]) -> bool:
        return not any(entry.stays or entry.quotations or entry.is_reference for entry in group)

    def _runs(self, groups: list[list[Entry]]) -> list[list[list[Entry]]]:
        return [list(run) for may_leave, run in groupby(groups, self._may_leave) if may_leave]

    def _condense(self, goal: int) -> None:
        for run in self._runs(self._old_groups()):
            stretch = Stretch()
            for group in run:
                if self.freed + max(0, stretch.saving) < goal:
                    stretch.add(group)
            if stretch.saving > 0:
                stretch.close(self._summarise)
                self._adopt(stretch)

    def _archive_finished(self, goal: int) -> None:
        """Digests shrink to their pointers; then the recent exchanges go the same way."""
        for groups in (self._old_groups(), self._groups):
            for run in self._runs(groups):
                if self.freed < goal:
                    self._archive(run, goal)

    def _archive(self, run: list[list[Entry]], goal: int) -> None:
        stretch = Stretch()
        for group in run:
            stretch.add(group)
        earlier = self._stretches.get(stretch.entries[0])
        if earlier and earlier.entries == stretch.entries:
            stretch = copy(earlier)  # its digest may be the caller's summary
        else:
            stretch.close()
        stretch.archive(goal - self.freed - (self._tokens(stretch.entries) - stretch.tokens))
        self._adopt(stretch)

    def _move_reference(self, goal: int) -> None:
        """Reference material, and whatever could not leave because its call or result must stay."""
        for entry in sorted(self._loose(), key=lambda each: -each.tokens):
            if self.freed >= goal:
                return
            if entry.is_reference and entry.kind == "user" and not entry.quotations:
                note = f"[Reference material; kept in {entry.piece.pointer}]"
                self._put(entry, "move_reference", {**entry.original, "content": note})
            else:
                self._shorten(entry, "move_reference", [0 for _ in messages.slots(entry.original)])

    def _shorten(self, entry: Entry, action: str, budgets: list[int | None]) -> None:
        texts = [holder[key] for holder, key in messages.slots(entry.redaction[0])]
        shortened = [
            None if budget is None else _shortened(entry, text, budget)
            for text, budget in zip(texts, budgets, strict=True)
        ]
        self._rewrite(entry, action, shortened)

    def _rewrite(self, entry: Entry, action: str, texts: list[str | None]) -> None:
        message = deepcopy(entry.current)
        for (holder, key), text in zip(messages.slots(message), texts, strict=True):
            if text and estimate_tokens(text) < estimate_tokens(holder[key]):
                holder[key] = text
        self._put(entry, action, message)

    def _put(self, entry: Entry, action: str, message: Message) -> None:
        saving = entry.tokens - messages.tokens(message)
        if saving > 0 and all(each in messages.text(message) for each in entry.quotations):
            entry.current, entry.action = message, action
            entry.tokens -= saving
            self.freed += saving

    def _tokens(self, entries: list[Entry]) -> int:
        return sum(part.tokens for part in {self._stretches.get(each, each) for each in entries})

    def _adopt(self, stretch: Stretch) -> None:
        if (saving := self._tokens(stretch.entries) - stretch.tokens) > 0:
            self._stretches.update(dict.fromkeys(stretch.entries, stretch))
            self.freed += saving


def _shortened(entry: Entry, text: str, budget: int) -> str:
    held = [each for each in dict.fromkeys(entry.quotations) if each in text]
    for quotation in held:
        text = text.replace(quotation, "")
    head = "\n".join([f"[Shortened; whole in {entry.piece.pointer}]", *held, ""])
    return (head + extract(text, budget - estimate_tokens(head))).rstrip()


def _level(texts: list[tuple[int, float]], needed: int) -> int:
    """The largest size to which cutting these texts, each by its weight, frees enough."""
    low, high = _EXTRACT_TOKENS, max((size for size, _ in texts), default=0)
    while low < high:
        middle = (low + high + 1) // 2
        if sum(max(0, size - int(middle * weight)) for size, weight in texts) >= needed:
            low = middle
        else:
            high = middle - 1
    return low
