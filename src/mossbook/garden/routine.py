"""What a run did without asking, in words that make sense to someone who has not seen its plans."""

from collections import Counter
from collections.abc import Iterable

from mossbook.garden.plan import Action
from mossbook.knowledge.episodes import FORGOTTEN
from mossbook.text.display import counted


def described(actions: Iterable[Action]) -> list[str]:
    """A sentence for each kind of work."""
    counts = Counter[tuple[str, str]]()
    for action in actions:
        counts[_wording(action)] += len(action.ids) - 1 if action.type == "MERGE" else 1
    return [sentence.format(counted(count, noun)) for (sentence, noun), count in counts.items()]


def _wording(action: Action) -> tuple[str, str]:
    if action.type == "MERGE":
        return "Merged away {}. The earlier ids still resolve.", "exact duplicate"
    if "dynamics" in action.metadata:
        return "Recomputed the priority of {}, which changes no text.", "memory"
    if FORGOTTEN in action.metadata:
        return "Archived {} of the log: unused, or from a closed chapter.", "entry"
    if action.metadata.get("type") == "skill":
        return "Added {} from flagged traces.", "unverified skill"
    verb = "Added" if action.type == "CREATE" else "Updated"
    return f"{verb} {{}} of the log's decisions, patterns or chapters.", "summary"
