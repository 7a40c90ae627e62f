"""The one form in which an agent is given memories, and fitting them into a token budget."""

from collections.abc import Collection
from datetime import datetime

from mossbook.core.clock import local
from mossbook.core.ids import short_id
from mossbook.core.memory import Memory, Selection, held_until, is_live, protection, tag_key
from mossbook.kinds import kind_of
from mossbook.recall.cautions import NO_CAUTION, Cautions
from mossbook.recall.filters import INJECTABLE, select
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import citing, element, entry, inert, quoted, stale_note, wrapper
from mossbook.text.token_budget import estimate_tokens, fit_blocks, fit_tokens
from mossbook.workspace.workspace import Workspace

_WORTH_SHOWING = 24  # tokens; a shorter stump of a text says nothing
_SHOWN_CHARACTERS = 600  # of each detail
_AUTHOR_CHARACTERS = 60
_STANDING_TAGS = frozenset({"preference", "rule", "pinned"})


class Packer:
    """Collects entries and elements for the wrapper, and never passes the budget."""

    def __init__(
        self, budget: int, workspace: Workspace, selection: Selection | None = None, *, cites: bool = True
    ) -> None:
        """`cites` is false for a reader who has been told how to cite."""
        # Those that have been asked for are shown with their memories, and count towards the cost.
        self.cautions = Cautions(
            workspace, selection or select(INJECTABLE, workspace.spaces(), workspace.now())
        )
        self.seen: Collection[str] = ()  # what the reader has already
        self.implied: Collection[str] = ()  # labels that a heading gives
        self._citing = [citing(workspace.settings.base_url)] * cites
        self._now = workspace.now()
        self._elements: list[str | list[tuple[Memory, str]]] = []
        self._documents: dict[str, list[tuple[Memory, str]]] = {}  # each file's sections, as in `_elements`
        self.ids: list[str] = []
        self.room = budget - estimate_tokens(wrapper([*self._citing, ""]))

    @property
    def text(self) -> str:
        parts = [each if isinstance(each, str) else _document(each) for each in self._elements]
        has_entries = len(self.ids) > sum(map(len, self._documents.values()))
        return wrapper(parts + self._citing * has_entries)

    def lacks_newer(self, memory: Memory) -> bool:
        """Whether the reader would get it without anything that may replace it."""
        newer = [each.id for each in self.cautions.ahead_of(memory)]
        return bool(newer) and not any(each in self.ids or each in self.seen for each in newer)

    def cost(self, memory: Memory, text: str) -> int:
        if not is_section(memory):
            return estimate_tokens(self._entry(memory, text) + "\n")
        if memory.extra["file"] in self._documents:
            return estimate_tokens(f"\n{quoted(_section(memory, text))}\n")
        return estimate_tokens(_document([(memory, text)]) + "\n")

    def add(self, memory: Memory, text: str, *, spare: int = 0) -> bool:
        """Add this text of a memory, if that leaves `spare` tokens."""
        if is_section(memory):
            added = self._add_section(memory, text, spare)
        else:
            added = self.add_element(self._entry(memory, text), spare=spare)
        if added:
            self.ids.append(memory.id)
        return added

    def add_cut(self, memory: Memory, text: str, *, spare: int = 0) -> bool:
        """Add as much of the text as fits. A section's code blocks come whole or not at all."""
        room = self.room - spare - self.cost(memory, "")
        if room < _WORTH_SHOWING:
            return False
        fit, whole = (fit_blocks, _body(memory, text)) if is_section(memory) else (fit_tokens, text)
        while room > 0 and (cut := fit(inert(whole), room)):
            if self.add(memory, cut, spare=spare):
                return True
            room -= max(1, self.cost(memory, cut) + spare - self.room)  # what indenting its lines added
        return False

    def add_element(self, rendered: str, *, spare: int = 0) -> bool:
        cost = estimate_tokens(rendered + "\n")
        if cost > self.room - spare:
            return False
        self._elements.append(rendered)
        self.room -= cost
        return True

    def _add_section(self, memory: Memory, text: str, spare: int) -> bool:
        cost, file = self.cost(memory, text), memory.extra["file"]
        if cost > self.room - spare:
            return False
        if file not in self._documents:
            self._elements.append(self._documents.setdefault(file, []))
        self._documents[file].append((memory, text))
        self.room -= cost
        return True

    def _entry(self, memory: Memory, text: str) -> str:
        """What is usual goes unsaid: a fact, from the person, that holds."""
        caution = self.cautions.get(memory.id, NO_CAUTION)
        outdated = [
            key
            for key, each in self.cautions.items()
            if each.newer and key in self.seen and memory.id in each.newer_ids
        ]
        until = None if is_live(memory, self._now) else held_until(memory)
        rivals = {
            "replaced by": [memory.superseded_by] if memory.superseded_by else [],
            "disputed by": memory.disputed_by,
            "possibly replaced by": caution.newer_ids,
            "may replace": outdated,
        }
        is_dated = until or caution.stale or any(rivals.values()) or self._age_matters(memory)
        labels = [
            self._day(memory.occurred_at) if is_dated else None,
            f"until {self._day(until)}" if until else None,
            memory.type if memory.type != "fact" else None,
            (protection(memory) or "").removeprefix("tagged ").removeprefix("user-"),
            _provenance(memory),
            memory.epistemic if memory.epistemic in ("speculative", "deprecated") else None,
            *(f"{relation} {' '.join(map(short_id, ids))}" for relation, ids in rivals.items() if ids),
        ]
        shown = kind_of(memory).shown(memory, text).items()
        notes = [f"+ {label}: {one_line(value, _SHOWN_CHARACTERS)}" for label, value in shown if value]
        notes += [stale_note(one_line(" ".join(caution.stale), _SHOWN_CHARACTERS))] if caution.stale else []
        return entry(short_id(memory.id), [each for each in labels if each not in self.implied], text, notes)

    def _age_matters(self, memory: Memory) -> bool:
        """Not for a standing rule, nor for what was said to hold today."""
        if memory.category == "episodic":
            return True
        is_standing = protection(memory) or not _STANDING_TAGS.isdisjoint(map(tag_key, memory.tags))
        return not is_standing and self._day(memory.occurred_at) != self._day(self._now)

    def _day(self, at: datetime) -> str:
        return local(at, self._now.tzinfo).date().isoformat()


def _provenance(memory: Memory) -> str:
    """An author is free text, so it is quoted."""
    author = one_line(memory.author or "", _AUTHOR_CHARACTERS).replace('"', "'")
    parts = [memory.origin if memory.origin != "person" else "", author and f'by "{author}"']
    return " ".join(filter(None, parts))


def is_section(memory: Memory) -> bool:
    """From a file of the bank. Its content is a line of headings, a blank line and its text."""
    return kind_of(memory).from_bank and memory.origin == "bank"


def _document(sections: list[tuple[Memory, str]]) -> str:
    in_order = sorted(sections, key=lambda each: each[0].extra["lines"])
    text = "\n\n".join(_section(memory, text) for memory, text in in_order)
    return element("document", f"\n{text}\n", {"source": sections[0][0].source})


def _section(memory: Memory, text: str) -> str:
    trail = memory.content.partition("\n")[0]
    status = " (deprecated)" if memory.epistemic == "deprecated" else ""
    return f"## {trail}{status} [ref:{short_id(memory.id)}]\n{_body(memory, text)}"


def _body(memory: Memory, text: str) -> str:
    """Without the line of headings that a section's content starts with."""
    return text.removeprefix(memory.content.partition("\n")[0] + "\n\n")
