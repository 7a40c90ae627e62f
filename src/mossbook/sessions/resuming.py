"""Building the working context with which a session goes on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput, StoreError
from mossbook.core.memory import Memory, protection
from mossbook.core.plain import Plain
from mossbook.recall.packing import Packer
from mossbook.sessions import lifecycle, state_file, wording
from mossbook.sessions.fitting import Fitted, fit
from mossbook.sessions.gathering import Gathered, gather
from mossbook.sessions.lifecycle import Caller
from mossbook.sessions.measuring import measure
from mossbook.sessions.records import Checkpoint, Ledger, Session
from mossbook.sessions.score import Score
from mossbook.sessions.tasks import Choice, choose
from mossbook.text import values
from mossbook.text.secrets import redact, redact_data
from mossbook.text.tokens import estimate_tokens
from mossbook.workspace.workspace import Workspace

_QUERY_CHARACTERS = 400


@dataclass(frozen=True, slots=True, kw_only=True)
class Resumed(Plain):
    text: str
    tokens: int
    session: str
    score: float  # M(x), now that this is restored
    assessment: Score
    checkpoints: list[Checkpoint]
    ids: list[str]  # the memories in the text, in resume order
    categories: dict[str, int]
    relevance_scores: dict[str, float]
    protected: dict[str, str]  # id -> why
    shortened: list[str]  # protected memories that shrank to a summary or an id
    omitted: list[str]
    notices: list[str]

    @property
    def memories_loaded(self) -> int:
        return len(self.ids)

    @property
    def context_tokens_used(self) -> int:
        return self.tokens

    @property
    def M_x_initial(self) -> float:
        return self.score

    def to_dict(self) -> dict[str, Any]:
        reported = ("memories_loaded", "context_tokens_used", "M_x_initial")
        return Plain.to_dict(self) | {name: getattr(self, name) for name in reported}


def resume_here(
    workspace: Workspace, caller: Caller, task: object = None, budget: object = 1500, *, anew: bool = False
) -> Resumed:
    """For a caller on this machine, who may have a `CURRENT_STATE.json`. `anew` begins a session."""
    wanted = redact(values.text("" if task is None else task, "task", limits.NOTE_CHARACTERS))[0].strip()
    tokens = values.whole(budget, "budget", 0, limits.BUDGET_TOKENS)
    try:
        filed, notices = {} if workspace.grant else state_file.read(caller.place.worktree), []
    except InvalidInput as error:
        filed, notices = {}, [str(error)]
    resumed = resume(workspace, caller, task=wanted, budget=tokens, filed=filed, anew=anew)
    return replace(resumed, notices=notices + resumed.notices)


def resume(
    workspace: Workspace,
    caller: Caller,
    *,
    task: str = "",
    budget: int,
    filed: Mapping[str, Any],
    anew: bool = False,
    blank: bool = False,
) -> Resumed:
    """`filed` is what the project's state file says. `blank` means that nothing seen before is left."""
    with lifecycle.reading(workspace) as ledger:
        is_new = anew and not caller.handle
        session = lifecycle.fresh(ledger, caller) if is_new else lifecycle.active(ledger, caller)
        choice = choose(ledger, session, task, asked=caller.host is None)
        accounts = wording.accounts(choice.shown, session, ledger.now) + _filed(ledger, filed)
    gathered = gather(workspace, task or _subject(accounts))
    fitted = fit(
        Packer(budget, workspace.settings.base_url),
        wording.handle_note(session.handle) if caller.host else "",
        accounts,
        wording.other_tasks(choice.others, session, workspace.now()),
        gathered.memories,
    )
    notices = gathered.notices + fitted.notices
    try:
        with lifecycle.writing(workspace, casual=not anew) as open_ledger:
            current = lifecycle.active(open_ledger, replace(caller, handle=session.handle))
            session = _resumed(
                replace(current, named=session.named, seen=[] if blank else current.seen), choice, fitted
            )
            lifecycle.keep(open_ledger, session)
    except StoreError as error:  # a read succeeds on a busy or read-only store
        session = _resumed(session, choice, fitted)
        notices.append(f"This was not counted towards the session's score. {error}")
    with lifecycle.reading(workspace) as ledger:
        return _report(session, measure(ledger, session), choice, gathered, replace(fitted, notices=notices))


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
        if subject := " ".join(each[:_QUERY_CHARACTERS] for each in parts if each) or state.get(
            "quick_resume"
        ):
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


def _report(session: Session, score: Score, choice: Choice, gathered: Gathered, fitted: Fitted) -> Resumed:
    loaded: list[Memory] = [each for each in gathered.memories if each.id in fitted.ids]
    return Resumed(
        text=fitted.text,
        tokens=estimate_tokens(fitted.text),
        session=session.handle,
        score=score.value,
        assessment=score,
        checkpoints=choice.shown,
        ids=fitted.ids,
        categories=dict(Counter(each.category for each in loaded)),
        relevance_scores={each.id: gathered.relevance[each.id] for each in loaded},
        protected={each.id: why for each in gathered.memories if (why := protection(each))},
        shortened=fitted.shortened,
        omitted=fitted.omitted,
        notices=fitted.notices,
    )
