"""The parts of `extra` that belong to what a term, a decision or a skill says."""

from mossbook.core.memory import Memory
from mossbook.recall.naming import detail, wording
from mossbook.text.display import one_line

_SHOWN_CHARACTERS = 600
_DECISION_PARTS = ("chapter", "reasoning", "result")


def other_names(memory: Memory) -> list[str]:
    """What else a term or a skill is looked up by."""
    if memory.type == "term":
        said = wording(memory)
        named = detail(memory, "term") or detail(memory, "name")
        return [each for each in (named, *said.aliases, said.rendering) if each]
    return [name] if memory.type == "skill" and (name := detail(memory, "name")) else []


def explanation(memory: Memory) -> str:
    """A decision's reasoning and result."""
    if memory.type != "decision":
        return ""
    return "\n".join(filter(None, (detail(memory, "reasoning"), detail(memory, "result"))))


def is_verified(memory: Memory) -> bool:
    return memory.type == "skill" and memory.extra.get("verified") in (True, "true")


def with_details(memory: Memory, text: str) -> str:
    """A text from a memory, followed by what a reader could not do without."""
    parts: dict[str, str | None] = {}
    if memory.type == "decision":
        parts = {name.capitalize(): detail(memory, name) for name in _DECISION_PARTS}
    elif memory.type == "term":
        said = wording(memory)
        parts = {
            "Term": None if said.name in text else said.name,
            "Also called": ", ".join(each for each in said.aliases if each not in text),
            "Standard rendering": said.rendering,
        }
    elif memory.type == "skill":
        parts = {"Skill": detail(memory, "name"), "Verified": "yes" if is_verified(memory) else "no"}
    return "\n".join(
        [text, *(f"{label}: {one_line(value, _SHOWN_CHARACTERS)}" for label, value in parts.items() if value)]
    )
