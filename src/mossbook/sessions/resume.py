"""Resuming on request: the restored context, with a report on it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput
from mossbook.core.memory import protection
from mossbook.core.plain import Plain
from mossbook.sessions import lifecycle, state_file
from mossbook.sessions.restore import Restored, restore
from mossbook.sessions.score import Score, measure
from mossbook.text import values
from mossbook.text.prompt_tags import inert
from mossbook.text.secrets import redact
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True, kw_only=True)
class Resumed(Plain):
    text: str
    tokens: int
    session: str
    score: float  # M(x), now that this is restored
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


def resume(
    workspace: Workspace, task: object, budget: object, *, session: object = None, anew: bool = False
) -> tuple[Resumed, Score]:
    """`anew` begins a session."""
    caller = lifecycle.local_caller(workspace, session)
    wanted = redact(values.text("" if task is None else task, "task", limits.NOTE_CHARACTERS))[0].strip()
    tokens = values.whole(budget, "budget", 0, limits.BUDGET_TOKENS)
    try:
        filed, notices = {} if workspace.grant else state_file.read(caller.place.worktree), []
    except InvalidInput as error:
        filed, notices = {}, [str(error)]
    restored = restore(workspace, caller, task=wanted, budget=tokens, filed=filed, anew=anew)
    with lifecycle.reading(workspace) as ledger:
        score = measure(ledger, restored.session)
    return _report(restored, score, notices), score


def _report(restored: Restored, score: Score, notices: list[str]) -> Resumed:
    gathered, fitted = restored.gathered, restored.fitted
    loaded = fitted.memories
    return Resumed(
        text=fitted.text,
        tokens=estimate_tokens(fitted.text),
        session=restored.session.handle,
        score=score.value,
        ids=fitted.ids,
        categories=dict(Counter(each.category for each in loaded)),
        relevance_scores={each.id: gathered.relevance.get(each.id, 0.0) for each in loaded},
        protected={each.id: why for each, _ in gathered.profile if (why := protection(each))},
        shortened=fitted.shortened,
        omitted=fitted.omitted,
        notices=list(map(inert, notices + restored.notices)),
    )
