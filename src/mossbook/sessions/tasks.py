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
_OPENING_CHARACTERS = 200
_WORD = re.compile(r"\w+")
# Within a sentence these are about the program, as in "add a resume button".
_GOING_ON = (
    r"(?i)(?:^|(?<=[.!?] ))(?:(?:ok(?:ay)?|hi|hey|so|now|please|right|anyway|thanks|let['’]?s"
    r"|(?:can|could) (?:we|you)|(?:i|we) (?:want|need) to|i['’]d like to|time to|get|go(?= back))[,!]? ){0,4}"
    r"(?:continue|resume|finish|carry on|keep (?:going|working)|go on|pick (?:\w++ )?up|back to)\b"
    r"|\b(?:where (?:were we|we were|are we)|(?:where (?:we|i|you) )?(?:left|leave) off|from last time)\b"
)
_NO_SUBJECT = """work working task job thing stuff please let lets can could now yesterday earlier last time
today tonight morning afternoon evening night week started began"""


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
    has_work = checkpoint.files or checkpoint.todos or checkpoint.continues
    return not has_work and [each["kind"] for each in checkpoint.prompts] == ["question"]


def subject_to_go_on_with(prompt: str) -> str | None:
    """The keywords of "continue the migration". Empty for "carry on", and None for any other request."""
    found = re.search(_GOING_ON, prompt[:_OPENING_CHARACTERS])
    if not found:
        return None
    clause = re.split(r"[.;!?,] |\n| and | but ", prompt[found.end() :][:_OPENING_CHARACTERS])[0]
    unspecific = keywords(_NO_SUBJECT)
    words = _WORD.findall(re.sub(_GOING_ON, " ", clause))
    return " ".join(each for each in words if set(keywords(each)).difference(unspecific))


def only_goes_on(prompt: str) -> bool:
    """True for "finish what I started this morning", whose words say nothing of the work."""
    if len(prompt) > _OPENING_CHARACTERS or subject_to_go_on_with(prompt) != "":
        return False
    return {*keywords(re.sub(_GOING_ON, " ", prompt))} <= {*keywords(_NO_SUBJECT)}


def named(ledger: Ledger, session: Session, subject: str) -> list[Checkpoint]:
    """The open work that is called this. The session's own comes first, and then that of its place."""

    def fit(each: Checkpoint) -> tuple[bool, bool, bool, float]:
        steps = [*each.in_progress, *each.next, *each.done, *(prompt["text"] for prompt in each.prompts)]
        share = overlap(subject, " ".join([each.task, *steps, *each.files]))
        return (
            share >= 0.5,
            each.session == session.handle,
            each.place == session.place,
            share + overlap(subject, each.task),
        )

    work = [each for each in open_checkpoints(ledger) if not is_passing_question(each)]
    if any(each.session == session.handle for each in work):  # "finish the tests" is then about its own
        work = [each for each in work if each.session == session.handle or _is_open_task(each)]
    best = max(work, key=fit, default=None)
    return _of(best.session, work) if best and fit(best)[0] else []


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
    if last.quick_resume and is_passing_question(last):
        work = [each for each in candidates if each.automatic and not is_passing_question(each)]
        last = next((each for each in work if each.in_progress or each.next), work[0] if work else last)
    latest = _of(last.session, candidates)
    explicit = [each for each in candidates if not each.automatic]
    return [*explicit[:1], *latest] if latest[0].automatic else latest


def _about(task: str, candidates: list[Checkpoint]) -> list[Checkpoint]:
    task = subject_to_go_on_with(task) or task
    best = max(candidates, key=lambda each: overlap(task, each.task), default=None)
    return _of(best.session, candidates) if best and overlap(task, best.task) > 0.5 else []


def _of(handle: str, candidates: Iterable[Checkpoint]) -> list[Checkpoint]:
    by_kind = {each.automatic: each for each in candidates if each.session == handle}
    return [by_kind[automatic] for automatic in sorted(by_kind)]


def _is_open_task(checkpoint: Checkpoint) -> bool:
    """Every conversation leaves an automatic checkpoint; only one with steps left is an open task."""
    return bool(not checkpoint.automatic or checkpoint.in_progress or checkpoint.next)


def _others(every: list[Checkpoint], shown: set[str]) -> list[Checkpoint]:
    others: dict[str, Checkpoint] = {}
    for each in sorted(every, key=lambda each: each.automatic):
        if each.session not in shown and _is_open_task(each):
            others.setdefault(each.session, each)
    return list(others.values())
