"""Which tasks are still open, and which of them a session should be given."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from mossbook.sessions.records import Checkpoint, Ledger, Session
from mossbook.text.analyser import keywords
from mossbook.workspace.project import Place

_AUTOMATIC_LASTS = timedelta(days=14)
_ENOUGH_WORDS = 3
_ENOUGH_KEYWORDS = 6
_WORD = re.compile(r"\w+")
_SECOND_SENTENCE = re.compile(r"[.?!] \S")


class Choice(NamedTuple):
    shown: list[Checkpoint]  # in full
    others: list[Checkpoint]  # a line each


def same_task(one: str, other: str) -> bool:
    """The same words, or all of the one's and more. A differing word may be what tells two tasks apart."""
    fewer, more = sorted((set(_WORD.findall(each.casefold())) for each in (one, other)), key=len)
    return one == other or (bool(fewer) and fewer <= more and len(fewer) >= min(_ENOUGH_WORDS, len(more)))


def overlap(asked: str, text: str) -> float:
    """The share of the first text's keywords that the second holds. A few are enough for a long one."""
    wanted = set(keywords(asked))
    return min(
        len(wanted.intersection(keywords(text[:20_000]))) / min(len(wanted) or 1, _ENOUGH_KEYWORDS), 1.0
    )


def is_passing_question(checkpoint: Checkpoint) -> bool:
    """The conversation began with a question, and no work has come of it."""
    from mossbook.text.language import asks, wants_answer  # most starts need not compile its patterns

    has_work = checkpoint.files or checkpoint.todos or checkpoint.continues
    task = checkpoint.task
    says_more = _SECOND_SENTENCE.search(task) or ("," in task and not asks(task))  # "When it fails, retry"
    return checkpoint.automatic and not has_work and not says_more and wants_answer(task)


def open_checkpoints(ledger: Ledger) -> list[Checkpoint]:
    """Newest first. A task that went from session to session counts once, as the last of them left it."""
    found: list[Checkpoint] = []
    taken_over: set[str] = set()
    holders: dict[tuple[Place, str], str] = {}
    for each in ledger.checkpoints():
        if each.session in taken_over:
            continue
        taken_over.update(each.continues)
        holder = holders.setdefault((each.place, f"{each.automatic} {each.task.casefold()}"), each.session)
        is_stale = each.automatic and ledger.now - each.saved_at > _AUTOMATIC_LASTS
        if holder == each.session and not each.finished and not is_stale:
            found.append(each)
    return found


def is_finished(checkpoint: Checkpoint, every: list[Checkpoint]) -> bool:
    """By its own session, or by a later one that took the task over."""
    heirs = (each for each in every if checkpoint.session in each.continues)
    later = (each for each in heirs if each.finished and each.saved_at >= checkpoint.saved_at)
    return checkpoint.finished or any(same_task(each.task, checkpoint.task) for each in later)


def choose(ledger: Ledger, session: Session, task: str | None = None, *, asked: bool = False) -> Choice:
    """A session's own checkpoints, else the latest of its place. A named task comes before either."""
    every = open_checkpoints(ledger)
    shown = _own(ledger, session, every) if session.named else []
    shown = shown or _latest([each for each in every if each.place == session.place])
    if asked and not shown and session.branch is None:  # outside a repository, a folder means little
        shown = _latest([each for each in every if each.branch is None])
    if task and not any(same_task(task, each.task) for each in shown):
        shown = _about(task, [*shown, *every]) or shown
    return Choice(shown, _others(every, {each.session for each in shown}))


def _own(ledger: Ledger, session: Session, every: list[Checkpoint]) -> list[Checkpoint]:
    own = [each for each in ledger.checkpoints_of(session.handle) if not each.finished]
    if any(not each.automatic for each in own):
        return own
    # Agents forget to pass the handle. What was saved here without one meanwhile is likely theirs.
    for each in every:
        if not each.automatic and each.place == session.place and each.saved_at >= session.started_at:
            author = ledger.session(each.session)
            if session.host and author and not author.named:
                return [each, *own]
    return own


def _latest(candidates: list[Checkpoint]) -> list[Checkpoint]:
    """The latest session's, unless a question hides open work. What was saved on purpose always stays."""
    if not candidates:
        return []
    last = candidates[0]
    work = next((each for each in candidates if each.automatic and (each.in_progress or each.next)), last)
    gives_way = work is not last and last.quick_resume and is_passing_question(last)
    latest = _of((work if gives_way else last).session, candidates)
    explicit = [each for each in candidates if not each.automatic]
    return [*explicit[:1], *latest] if latest[0].automatic else latest


def _about(task: str, candidates: list[Checkpoint]) -> list[Checkpoint]:
    best = max(candidates, key=lambda each: overlap(task, each.task), default=None)
    return _of(best.session, candidates) if best and overlap(task, best.task) > 0.5 else []


def _of(handle: str, candidates: Iterable[Checkpoint]) -> list[Checkpoint]:
    by_kind = {each.automatic: each for each in candidates if each.session == handle}
    return [by_kind[automatic] for automatic in sorted(by_kind)]


def _others(every: list[Checkpoint], shown: set[str]) -> list[Checkpoint]:
    """Every conversation leaves an automatic checkpoint; only one with steps left is an open task."""
    others: dict[str, Checkpoint] = {}
    for each in sorted(every, key=lambda each: each.automatic):
        if each.session not in shown and (not each.automatic or each.in_progress or each.next):
            others.setdefault(each.session, each)
    return list(others.values())
