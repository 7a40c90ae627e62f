"""Sharing a budget between saved state, protected memories and the rest, in that order of need."""

from collections.abc import Sequence
from typing import NamedTuple

from mossbook.core.memory import Memory, protection
from mossbook.recall.packing import Packer
from mossbook.sessions.wording import DETAILS, Account, Worded
from mossbook.text.display import counted
from mossbook.text.tokens import estimate_tokens
from mossbook.text.wrapping import element

_STATE_SHARE = 0.5  # what saved state may keep when protected memories want the room too
_WHOLE_UP_TO = 800  # characters; a longer memory that is not protected shows its summary
_SHORTENED = "Protected memories were shortened to fit. get_chunks has their full text."


class Fitted(NamedTuple):
    text: str
    ids: list[str]  # shown whole or as a summary
    shortened: list[str]  # protected memories that were cut to a summary or an id
    omitted: list[str]
    restored: float
    saved: int
    notices: list[str]


def fit(
    packer: Packer, heading: str, accounts: Sequence[Account], others: str, memories: Sequence[Memory]
) -> Fitted:
    protected = [each for each in memories if protection(each)]
    wanted = sum(packer.cost(each, each.content[:100_000]) for each in protected)
    _add(packer, heading)
    state_restored, saved = _add_state(packer, accounts, min(wanted, int(packer.room * (1 - _STATE_SHARE))))
    texts, note, listed = _shrunk(packer, protected, wanted)
    reserved = sum(packer.cost(each, texts[each.id]) for each in protected if each.id in texts) + _cost(note)
    has_others = _add(packer, others, spare=reserved)
    for memory in memories:
        if memory.id in texts:
            reserved -= packer.cost(memory, texts[memory.id])
            packer.add(memory, texts[memory.id])
        elif not protection(memory):
            forms = [memory.content] * (len(memory.content) <= _WHOLE_UP_TO) + [memory.summary]
            any(packer.add(memory, each, spare=reserved) for each in forms)
    _add(packer, note)
    shortened = [each.id for each in protected if texts.get(each.id) != each.content]
    restored = state_restored + len(protected) - len(shortened) + 0.5 * len(texts.keys() & shortened)
    unnamed = len(protected) - len(texts) - len(listed)
    notices = {
        "The checkpoint was shortened to fit the budget.": 0 < state_restored < saved,
        "The checkpoint did not fit. Raise the budget.": 0 == state_restored < saved,
        "The other open tasks did not fit the budget.": not has_others,
        f"{counted(len(shortened), 'protected memory')} shrank to summaries or ids to fit.": bool(shortened),
        f"For {unnamed} of them not even the id fits. Raise the budget.": unnamed > 0,
    }
    omitted = [each.id for each in memories if each.id not in packer.ids and each.id not in listed]
    told = [notice for notice, holds in notices.items() if holds]
    return Fitted(packer.text, packer.ids, shortened, omitted, restored, saved + len(protected), told)


def _cost(rendered: str) -> int:
    return estimate_tokens(rendered + "\n") if rendered else 0


def _add(packer: Packer, rendered: str, *, spare: int = 0) -> bool:
    return not rendered or packer.add_element(rendered, spare=spare)


def _add_state(packer: Packer, accounts: Sequence[Account], spare: int) -> tuple[float, int]:
    """As much detail as fits. Returns the items restored, and those that there were."""
    worded: list[Worded] = []
    for detail in DETAILS:
        worded = [each.worded(detail) for each in accounts]
        if sum(_cost(each.text) for each in worded) <= packer.room - spare:
            break
    # The first is the task itself, which even protected memories do not push out.
    added = [each for index, each in enumerate(worded) if _add(packer, each.text, spare=spare * bool(index))]
    return sum(each.restored for each in added), sum(each.saved for each in worded)


def _shrunk(packer: Packer, protected: list[Memory], wanted: int) -> tuple[dict[str, str], str, list[str]]:
    """The text to show of each, a note on what shrank, and the ids that only the note gives."""
    texts = {each.id: each.content for each in protected}
    if wanted <= packer.room and all(len(each) <= 100_000 for each in texts.values()):
        return texts, "", []
    costs = {each.id: packer.cost(each, each.content[:100_000]) for each in protected}
    room, total = packer.room - _cost(_note([], len(protected))), wanted
    yielding = sorted(protected, key=lambda each: each.origin != "person")[::-1]
    for to_id in (False, True):
        for memory in yielding:
            cost = estimate_tokens(f" {memory.id}") if to_id else packer.cost(memory, memory.summary)
            if total > room and cost < costs[memory.id]:
                total, costs[memory.id] = total - costs[memory.id] + cost, cost
                texts[memory.id] = "" if to_id else memory.summary
    bare = [each.id for each in reversed(yielding) if not texts[each.id]]
    listed = list(bare)
    while listed and total > room:
        total -= costs[listed.pop()]
    return {key: text for key, text in texts.items() if text}, _note(listed, len(bare) - len(listed)), listed


def _note(listed: list[str], unlisted: int) -> str:
    missing = [*listed, *[f"({unlisted} more)"] * bool(unlisted)]
    return element("session", " ".join([_SHORTENED, *["Not shown:"] * bool(missing), *missing]))
