"""Building the working context with which a session goes on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from mossbook.core.errors import StoreError
from mossbook.recall.packing import Packer
from mossbook.sessions import lifecycle, state_file, wording
from mossbook.sessions.fitting import Fitted, fit
from mossbook.sessions.gathering import Gathered, gather
from mossbook.sessions.lifecycle import Caller
from mossbook.sessions.records import Checkpoint, Ledger, Session
from mossbook.sessions.tasks import Choice, choose
from mossbook.text.secrets import redact_data
from mossbook.workspace.workspace import Workspace

_QUERY_CHARACTERS = 400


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
        accounts = wording.accounts(choice.shown, session, ledger.now) + _filed(ledger, filed)
    gathered = gather(workspace, task or _subject(accounts))
    fitted = fit(
        Packer(budget, workspace),
        wording.handle_note(session.handle) if caller.host else "",
        accounts,
        wording.other_tasks(choice.others, session, workspace.now()),
        gathered.memories,
    )
    notices = gathered.notices + fitted.notices
    try:
        with lifecycle.writing(workspace, casual=not anew) as open_ledger:
            current = lifecycle.active(open_ledger, caller._replace(handle=session.handle))
            session = _resumed(
                replace(current, named=session.named, seen=[] if blank else current.seen), choice, fitted
            )
            lifecycle.keep(open_ledger, session)
    except StoreError as error:  # a read succeeds on a busy or read-only store
        session = _resumed(session, choice, fitted)
        notices.append(f"This was not counted towards the session's score. {error}")
    return Restored(session, choice.shown, gathered, fitted, notices)


def _filed(ledger: Ledger, filed: Mapping[str, Any]) -> list[wording.Account]:
    state = state_file.as_state(dict(filed))
    if not state or any(state_file.is_from(state, each) for each in ledger.checkpoints()):
        return []
    return [wording.file_account(redact_data(state)[0])]


def _subject(accounts: list[wording.Account]) -> str:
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
