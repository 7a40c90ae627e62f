"""Fitting memories into a token budget."""

from mossbook.core.memory import Memory, citation
from mossbook.text.tokens import estimate_tokens, fit_tokens
from mossbook.text.wrapping import element, inert, wrapper

_WORTH_SHOWING = 24  # tokens; a shorter stump of a text says nothing


class Packer:
    """Collects elements for the wrapper, and never passes the budget."""

    def __init__(self, budget: int, base_url: str) -> None:
        self._base_url = base_url
        self._elements: list[str] = []
        self.ids: list[str] = []
        self.room = budget - estimate_tokens(wrapper([""]))

    @property
    def text(self) -> str:
        return wrapper(self._elements)

    def cost(self, memory: Memory, text: str) -> int:
        return estimate_tokens(self._element(memory, text) + "\n")

    def add(self, memory: Memory, text: str, *, spare: int = 0) -> bool:
        """Add this text of a memory, if that leaves `spare` tokens."""
        added = self.add_element(self._element(memory, text), spare=spare)
        if added:
            self.ids.append(memory.id)
        return added

    def add_cut(self, memory: Memory, text: str, *, spare: int = 0) -> bool:
        """Add as much of the text as fits."""
        room = self.room - spare - self.cost(memory, "")
        return room >= _WORTH_SHOWING and self.add(memory, fit_tokens(inert(text), room), spare=spare)

    def add_element(self, rendered: str, *, spare: int = 0) -> bool:
        cost = estimate_tokens(rendered + "\n")
        if cost > self.room - spare:
            return False
        self._elements.append(rendered)
        self.room -= cost
        return True

    def _element(self, memory: Memory, text: str) -> str:
        attributes = {
            "date": memory.occurred_at.date().isoformat(),
            "type": memory.type,
            "origin": memory.origin,
            "author": memory.author,
            "epistemic": memory.epistemic if memory.epistemic in ("speculative", "deprecated") else None,
            "disputed_by": " ".join(memory.disputed_by),
            "cite": citation(memory.id, self._base_url),
        }
        return element("memory", text, attributes)
