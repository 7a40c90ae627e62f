"""Building the working context with which a session goes on, within a budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from mossbook.core.errors import StoreError
from mossbook.core.memory import Memory, protection
from mossbook.recall import profile
from mossbook.recall.packer import Packer
from mossbook.sessions import lifecycle, render, state_file
from mossbook.sessions.lifecycle import Caller
from mossbook.sessions.records import Checkpoint, Ledger, Session
from mossbook.sessions.render import DETAILS, Account, Worded
from mossbook.sessions.select import Gathered, gather
from mossbook.sessions.tasks import Choice, choose, named
from mossbook.text.secrets import redact_data
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.workspace import Workspace

_OTHER_MEMORIES = "Other memories:"
_LOOKED_INTO = 150  # more of the profile than a hook has room for
_QUERY_CHARACTERS = 400


class Fitted(NamedTuple):
    text: str
    memories: list[Memory]  # shown whole or as a summary
    shortened: list[str]  # protected memories that were cut to a summary or an id
    omitted: list[str]
    restored: float
    saved: int
    notices: list[str]
    for_person: list[str]  # those of them on which a person can act

    @property
    def ids(self) -> list[str]:
        return [each.id for each in self.memories]


def fit(
    packer: Packer, budget: int, heading: str, accounts: Sequence[Account], others: str, gathered: Gathered
) -> Fitted:
    """The profile has its part of the budget, and the saved state comes next."""
    _add(packer, heading)
    layout = profile.lay_out(packer, gathered.profile, profile.room_in(budget, packer))
    state_restored, saved = _add_state(packer, accounts, layout.cost)
    if layout.cost > packer.room:
        layout = profile.lay_out(packer, gathered.profile, packer.room)
    has_others = _add(packer, others, spare=layout.cost)
    layout.add_to(packer)
    title = _OTHER_MEMORIES * bool(packer.ids)
    for memory in gathered.memories:
        if memory.id in packer.ids or packer.lacks_newer(memory):
            continue
        forms = [memory.content] * (len(memory.content) <= profile.WHOLE_UP_TO) + [memory.summary]
        text = next((each for each in forms if packer.cost(memory, each) + _cost(title) <= packer.room), None)
        if text is not None and memory.id not in layout.shortened and _add(packer, title):
            title = ""
            packer.add(memory, text)
    protected = sum(bool(protection(each.memory)) for each in gathered.profile)
    shortened = layout.shortened
    restored = state_restored + protected - len(shortened) + 0.5 * len({*packer.ids} & {*shortened})
    notices = {
        "The checkpoint was shortened to fit the budget.": 0 < state_restored < saved,
        "The checkpoint did not fit. Raise the budget.": 0 == state_restored < saved,
        "The other open tasks did not fit the budget.": not has_others,
    }
    wanted = dict.fromkeys([*layout.missing, *(each.id for each in gathered.memories)])
    omitted = [each for each in wanted if each not in packer.ids and each not in layout.named]
    known = {each.id: each for each in (*gathered.memories, *(each.memory for each in layout.shown))}
    told = [notice for notice, holds in notices.items() if holds] + layout.notices
    return Fitted(
        packer.text,
        [known[each] for each in packer.ids],
        shortened,
        omitted,
        restored,
        saved + protected,
        told,
        layout.notices,
    )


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
    likely = [each.memory for each in gathered.profile[:_LOOKED_INTO]]
    packer.cautions.newer_first([*likely, *gathered.memories])  # in one look-up, which both lists then use
    memories = packer.cautions.newer_first(gathered.memories)
    gathered = gathered._replace(memories=memories)
    heading = render.handle_note(session.handle) if caller.host else ""
    others = render.other_tasks(choice.others, session, workspace.now())
    fitted = fit(packer, budget, heading, accounts, others, gathered)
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
