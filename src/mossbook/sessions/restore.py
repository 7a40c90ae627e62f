"""Building the working context with which a session goes on, within a budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from mossbook.core.errors import StoreError
from mossbook.core.ids import short_id
from mossbook.core.memory import Memory, protection
from mossbook.recall.packer import Packer
from mossbook.sessions import lifecycle, render, state_file
from mossbook.sessions.lifecycle import Caller
from mossbook.sessions.records import Checkpoint, Ledger, Session
from mossbook.sessions.render import DETAILS, Account, Worded
from mossbook.sessions.select import Gathered, gather
from mossbook.sessions.tasks import Choice, choose, named
from mossbook.text.display import counted
from mossbook.text.prompt_tags import element
from mossbook.text.secrets import redact_data
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.workspace import Workspace

_STATE_SHARE = 0.5  # what saved state may keep when protected memories want the room too
_WHOLE_UP_TO = 800  # characters; a longer memory that is not protected shows its summary
_SHORTENED = "Protected memories were shortened to fit. get_chunks has their full text."

_QUERY_CHARACTERS = 400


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
        elif not protection(memory) and not packer.lacks_newer(memory):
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
            cost = (
                estimate_tokens(f" {short_id(memory.id)}") if to_id else packer.cost(memory, memory.summary)
            )
            if total > room and cost < costs[memory.id]:
                total, costs[memory.id] = total - costs[memory.id] + cost, cost
                texts[memory.id] = "" if to_id else memory.summary
    bare = [each.id for each in reversed(yielding) if not texts[each.id]]
    listed = list(bare)
    while listed and total > room:
        total -= costs[listed.pop()]
    return {key: text for key, text in texts.items() if text}, _note(listed, len(bare) - len(listed)), listed


def _note(listed: list[str], unlisted: int) -> str:
    missing = [*map(short_id, listed), *[f"({unlisted} more)"] * bool(unlisted)]
    return element("session", " ".join([_SHORTENED, *["Not shown:"] * bool(missing), *missing]))


class Restored(NamedTuple):
    session: Session
    checkpoints: list[Checkpoint]
    gathered: Gathered
    fitted: Fitted
    notices: list[str]


def restore(
    workspace: Workspace,
    caller: Caller,
    *,
    task: str = "",
    budget: int,
    filed: Mapping[str, Any],
    anew: bool = False,
    blank: bool = False,
) -> Restored:
    """`filed` is what the project's state file says. `blank` means that nothing seen before is left."""
    with lifecycle.reading(workspace) as ledger:
        is_new = anew and not caller.handle
        session = lifecycle.fresh(ledger, caller) if is_new else lifecycle.active(ledger, caller)
        choice = choose(ledger, session, task, asked=caller.host is None)
        accounts = render.accounts(choice.shown, session, ledger.now) + _filed(ledger, filed)
    gathered = gather(workspace, task or _subject(accounts))
    packer = Packer(budget, workspace)
    memories = packer.cautions.newer_first(gathered.memories)
    relevance = dict.fromkeys((each.id for each in memories), 0.0) | gathered.relevance
    gathered = gathered._replace(memories=memories, relevance=relevance)
    fitted = fit(
        packer,
        render.handle_note(session.handle) if caller.host else "",
        accounts,
        render.other_tasks(choice.others, session, workspace.now()),
        gathered.memories,
    )
    notices = gathered.notices + fitted.notices
    try:
        with lifecycle.writing(workspace, best_effort=not anew) as open_ledger:
            current = lifecycle.active(open_ledger, caller._replace(handle=session.handle))
            session = _resumed(
                replace(current, named=session.named, seen=[] if blank else current.seen), choice, fitted
            )
            lifecycle.keep(open_ledger, session)
    except StoreError as error:  # a read succeeds on a busy or read-only store
        session = _resumed(session, choice, fitted)
        notices.append(f"This was not counted towards the session's score. {error}")
    return Restored(session, choice.shown, gathered, fitted, notices)


def recalled(workspace: Workspace, caller: Caller, subject: str, budget: int) -> tuple[str, list[str]]:
    """The open work that a prompt names, unless the session has seen it; and the memories that it quotes."""
    with lifecycle.reading(workspace) as ledger:
        session = lifecycle.active(ledger, caller)
        shown = named(ledger, session, subject)
    if not shown or shown[0].session in (session.handle, session.offered):
        return "", []
    packer = Packer(budget, workspace)
    _add_state(packer, render.accounts(shown, session, workspace.now()), 0)
    return packer.text, [each for checkpoint in shown for each in checkpoint.quotes.values()]


def _filed(ledger: Ledger, filed: Mapping[str, Any]) -> list[render.Account]:
    state = state_file.as_state(dict(filed))
    if not state or any(state_file.is_from(state, each) for each in ledger.checkpoints()):
        return []
    return [render.file_account(redact_data(state)[0])]


def _subject(accounts: list[render.Account]) -> str:
    """What the memories should be about: the task, and the step at hand."""
    for state in (each.state for each in accounts):
        steps = [*state.get("in_progress", ()), *state.get("next", ())]
        parts = [state.get("task"), state.get("request"), *steps[:1]]
        subject = " ".join(each[:_QUERY_CHARACTERS] for each in parts if each) or state.get("quick_resume")
        if subject:
            return str(subject)[: 3 * _QUERY_CHARACTERS]
    return ""


def _resumed(session: Session, choice: Choice, fitted: Fitted) -> Session:
    earlier = [each for each in choice.shown if each.session != session.handle]
    latest = max(earlier, key=lambda each: each.saved_at, default=None)
    return replace(
        lifecycle.having_seen(session, [each for each in fitted.ids if each not in fitted.shortened]),
        offered=latest.session if latest else session.offered,
        compacted=False,
        counts=session.counts | {"restored": fitted.restored, "saved": fitted.saved},
    )
