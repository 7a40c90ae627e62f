"""Fitting memories into a token budget."""

from collections.abc import Collection

from mossbook.core.clock import local
from mossbook.core.memory import Memory, Selection, citation, held_until, is_live, protection
from mossbook.kinds import kind_of
from mossbook.recall.cautions import NO_CAUTION, Cautions
from mossbook.recall.filters import INJECTABLE, select
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import element, inert, wrapper
from mossbook.text.token_budget import estimate_tokens, fit_blocks, fit_tokens
from mossbook.workspace.workspace import Workspace

_WORTH_SHOWING = 24  # tokens; a shorter stump of a text says nothing
_SHOWN_CHARACTERS = 600  # of each detail


class Packer:
    """Collects elements for the wrapper, and never passes the budget."""

    def __init__(self, budget: int, workspace: Workspace, selection: Selection | None = None) -> None:
        # Those that have been asked for are shown with their memories, and count towards the cost.
        self.cautions = Cautions(
            workspace, selection or select(INJECTABLE, workspace.spaces(), workspace.now())
        )
        self.seen: Collection[str] = ()  # what the reader has already
        self._base_url, self._zone = workspace.settings.base_url, workspace.zone
        self._now = workspace.now()
        self._elements: list[str | list[tuple[Memory, str]]] = []
        self._documents: dict[str, list[tuple[Memory, str]]] = {}  # each file's sections, as in `_elements`
        self.ids: list[str] = []
        self.room = budget - estimate_tokens(wrapper([""]))

    @property
    def text(self) -> str:
        return wrapper([each if isinstance(each, str) else _document(each) for each in self._elements])

    def lacks_newer(self, memory: Memory) -> bool:
        """Whether the reader would get it without anything that may replace it."""
        newer = [each.id for each in self.cautions.ahead_of(memory)]
        return bool(newer) and not any(each in self.ids or each in self.seen for each in newer)

    def cost(self, memory: Memory, text: str) -> int:
        if not is_section(memory):
            return estimate_tokens(self._element(memory, text) + "\n")
        if memory.extra["file"] in self._documents:
            return estimate_tokens(f"\n{inert(_section(memory, text))}\n")
        return estimate_tokens(_document([(memory, text)]) + "\n")

    def add(self, memory: Memory, text: str, *, spare: int = 0) -> bool:
        """Add this text of a memory, if that leaves `spare` tokens."""
        if is_section(memory):
            added = self._add_section(memory, text, spare)
        else:
            added = self.add_element(self._element(memory, text), spare=spare)
        if added:
            self.ids.append(memory.id)
        return added

    def add_cut(self, memory: Memory, text: str, *, spare: int = 0) -> bool:
        """Add as much of the text as fits. A section's code blocks come whole or not at all."""
        room = self.room - spare - self.cost(memory, "")
        if room < _WORTH_SHOWING:
            return False
        cut = (
            fit_blocks(inert(_body(memory, text)), room)
            if is_section(memory)
            else fit_tokens(inert(text), room)
        )
        return bool(cut) and self.add(memory, cut, spare=spare)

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

    def _element(self, memory: Memory, text: str) -> str:
        caution = self.cautions.get(memory.id, NO_CAUTION)
        outdated = [
            key
            for key, each in self.cautions.items()
            if each.newer and key in self.seen and memory.id in each.newer_ids
        ]
        until = None if is_live(memory, self._now) else held_until(memory)
        attributes = {
            "date": local(memory.occurred_at, self._zone).date().isoformat(),
            "until": local(until, self._zone).date().isoformat() if until else None,
            "replaced_by": memory.superseded_by,
            "type": memory.type,
            "origin": memory.origin,
            "author": memory.author,
            "epistemic": memory.epistemic if memory.epistemic in ("speculative", "deprecated") else None,
            "protected": protection(memory),
            "disputed_by": " ".join(memory.disputed_by),
            "possibly_replaced_by": " ".join(caution.newer_ids),
            "may_replace": " ".join(outdated),
            "stale": one_line(" ".join(caution.stale), _SHOWN_CHARACTERS),
            "cite": citation(memory.id, self._base_url),
        }
        shown = kind_of(memory).shown(memory, text).items()
        details = [f"{label}: {one_line(value, _SHOWN_CHARACTERS)}" for label, value in shown if value]
        return element("memory", "\n".join([text, *details]), attributes)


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
    return f"## {trail}{status} [ref:{memory.id}]\n{_body(memory, text)}"


def _body(memory: Memory, text: str) -> str:
    """Without the line of headings that a section's content starts with."""
    return text.removeprefix(memory.content.partition("\n")[0] + "\n\n")
