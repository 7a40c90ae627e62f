"""Finished conversations that wait for the language model.

The transcripts are the queue: a job is only how far one has been read, so no failure loses it.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Protocol

from mossbook.core.errors import MossbookError
from mossbook.core.ids import digest
from mossbook.core.records import Finding
from mossbook.inference.llm import Nonsense
from mossbook.learning.excerpts import CHARACTERS, Said, excerpts
from mossbook.learning.extract import Item, Known, extract
from mossbook.learning.findings import QUERIES, is_among
from mossbook.text.display import counted
from mossbook.text.sketch import Sketch
from mossbook.transcripts import Turn, read_transcript
from mossbook.workspace.allowance import (
    Allowance,
    News,
    NotNow,
    add_news,
    folder_of,
    read_state,
    rest_after,
    write_state,
)
from mossbook.workspace.instructions import loaded_by
from mossbook.workspace.project import find_project, place_at
from mossbook.workspace.settings import Settings

IDLE_SECONDS = 30 * 60

_QUERY_CHARACTERS = 1_000
_ATTEMPTS = 3


class Conversation(NamedTuple):
    session: str
    host: str
    folder: str
    transcript: str
    withheld: int = 0  # bytes at the transcript's start that are not to be learned from


class Standing(NamedTuple):
    """What a store knows of a conversation."""

    is_here: bool  # the hooks reported it to this space
    has_ended: bool
    pauses: list[tuple[datetime, datetime | None]]


class Destination(Protocol):
    """A store on this machine, or a team's server."""

    def standing(self, session: str) -> Standing: ...
    def closest(self, queries: Sequence[str]) -> list[Known]: ...
    def take(self, items: Sequence[Item], session: str | None, host: str) -> News: ...


Opener = Callable[[Path], AbstractContextManager[Destination]]


@dataclass(slots=True)
class _Consent:
    since: float = 0.0  # what was said before is not sent
    is_from_file: bool = True


@dataclass(slots=True)
class _Job:
    size: int = 0  # of the transcript, when it had all been read
    offset: int = 0
    end: int = 0
    model: str = ""  # the one that the rest is about
    failures: int = 0
    failure: str = ""
    first_failed: float = 0.0
    rests_until: float = 0.0
    passed_over: list[float] = field(default_factory=list)


def unpaused(pauses: Sequence[tuple[datetime, datetime | None]], turns: Iterable[Turn]) -> list[Turn]:
    """Without each exchange that a pause touches, since a reply repeats its prompt."""
    turns = list(turns)
    times: dict[str, list[datetime]] = {}
    for each in turns:
        if each.at:
            times.setdefault(each.exchange, []).append(each.at)
    paused = {
        exchange
        for exchange, moments in times.items()
        for since, until in pauses
        if since <= max(moments) and (until is None or min(moments) <= until)
    }
    return [each for each in turns if each.exchange not in paused]


def learn_from(
    allowance: Allowance,
    to: Destination,
    excerpt: Sequence[Said],
    session: str | None,
    loaded: Sequence[Sketch],
) -> News:
    """`loaded` is what the host tells its agent anyway."""
    allowance.require()
    typed = [each.text[:_QUERY_CHARACTERS] for each in excerpt if each.is_person]
    found = extract(allowance, excerpt, to.closest(typed[-QUERIES:])) if typed else []
    items = [each for each in found if not is_among(each, loaded)]
    return to.take(items, session, excerpt[0].turn.host) if items else News()


class Jobs:
    def __init__(self, settings: Settings, allowance: Allowance) -> None:
        self._settings, self._allowance = settings, allowance
        self._folder = folder_of(settings) / "jobs" / digest(settings.server or settings.store)[:12]
        self._consent = self._folder / "consent"

    def begin(self) -> None:
        if not read_state(self._consent, _Consent).since:
            is_from_file = not any(name.startswith("MOSSBOOK_LLM") for name in os.environ)
            write_state(self._consent, _Consent(self._allowance.now(), is_from_file))

    def end(self, *, is_refused: bool) -> None:
        """What is said from now on is never sent. Another host's variables may still name a model."""
        if is_refused or read_state(self._consent, _Consent).is_from_file:
            with suppress(OSError):
                self._consent.unlink()

    def step(self, conversations: Sequence[Conversation], opener: Opener, elsewhere: set[object]) -> bool:
        """Send one excerpt, and say whether that was done. For use in the allowance's turn.

        `elsewhere` gathers those that belong to a space which this process does not serve.
        """
        self._allowance.require()
        now = self._allowance.now()
        for conversation, job, file in self._waiting(conversations):
            seen = (conversation, file.st_size)
            if seen in elsewhere or 0 < job.rests_until - now <= rest_after(job.failures or 1):
                continue
            try:
                with opener(Path(conversation.folder)) as destination:
                    standing = destination.standing(conversation.session)
                    is_over = standing.has_ended or now - file.st_mtime >= IDLE_SECONDS
                    if is_over and not standing.is_here:
                        elsewhere.add(seen)
                    elif is_over and self._advance(conversation, job, file, standing, destination):
                        return True
            except NotNow:
                raise
            except MossbookError as error:
                job.failures, job.failure = job.failures + 1, str(error)
                job.first_failed = job.first_failed or now
                job.rests_until = self._allowance.now() + rest_after(job.failures)
                write_state(self._path(conversation), job)
        return False

    def forget_others(self, conversations: Sequence[Conversation]) -> None:
        for path in set(self._folder.glob("*.json")) - set(map(self._path, conversations)):
            with suppress(OSError):
                path.unlink()

    def findings(self, conversations: Sequence[Conversation], reported: str) -> list[Finding]:
        waiting = [job for _, job, _ in self._waiting(conversations)]
        causes = sorted({job.failure for job in waiting} - {"", reported})
        passed = sum(len(read_state(self._path(each), _Job).passed_over) for each in conversations)
        detail = f"{counted(len(waiting), 'conversation')} to read"
        detail += f"; {counted(passed, 'excerpt')} passed over after repeated nonsense" * bool(passed)
        remedy = "Nothing is lost. It is tried again while a server runs."
        return [
            Finding("llm jobs", True, detail),
            *(Finding("llm jobs", False, each, remedy) for each in causes),
        ]

    def _waiting(
        self, conversations: Sequence[Conversation]
    ) -> list[tuple[Conversation, _Job, os.stat_result]]:
        """Oldest first, so that a later word replaces an earlier one. Those that failed go last."""
        since, found = read_state(self._consent, _Consent).since, []
        for each in conversations if since else ():
            with suppress(OSError):  # the host has deleted it
                file = Path(each.transcript).stat()
                job = read_state(self._path(each), _Job)
                if job.model != self._allowance.model:
                    job = _Job(job.size, job.offset, job.end, self._allowance.model)
                if file.st_mtime >= since and file.st_size != job.size and Path(each.folder).is_dir():
                    found.append((each, job, file))
        return sorted(found, key=lambda each: (each[1].failures, each[2].st_mtime))

    def _advance(
        self, conversation: Conversation, job: _Job, file: os.stat_result, standing: Standing, to: Destination
    ) -> bool:
        since = read_state(self._consent, _Consent).since
        if not since or any(until is None for _, until in standing.pauses):
            return False
        if file.st_size < max(job.size, job.end):  # it was rewritten
            job.offset = job.end = 0
        turns = list(read_transcript(conversation.transcript, offset=job.offset))
        earlier = {each.exchange for each in turns if not each.at or each.at.timestamp() < since}
        new = [
            each
            for each in unpaused(standing.pauses, turns)
            if each.end > job.end and each.offset >= conversation.withheld and each.exchange not in earlier
        ]
        # A model that failed may have a small context, or be too slow for so much.
        parts = excerpts(new, CHARACTERS >> min(job.failures, 2))
        excerpt, passed_over = next(parts, None), job.passed_over
        if excerpt:
            folder = Path(conversation.folder)
            worktree = place_at(folder, find_project(folder)).worktree
            loaded = loaded_by(conversation.host, folder, Path(worktree))
            try:
                news = learn_from(self._allowance, to, excerpt, conversation.session, loaded)
                add_news(self._settings, worktree, news)
            except Nonsense:
                if job.failures + 1 < _ATTEMPTS or self._allowance.answered <= job.first_failed:
                    raise
                passed_over.append(self._allowance.now())  # it makes sense of others, so the fault is here
            job.offset, job.end = excerpt[-1].turn.offset, excerpt[-1].turn.end
        size = job.size if next(parts, None) else file.st_size
        write_state(
            self._path(conversation), _Job(size, job.offset, job.end, job.model, passed_over=passed_over)
        )
        return excerpt is not None

    def _path(self, conversation: Conversation) -> Path:
        return self._folder / f"{digest(f'{conversation.session} {conversation.transcript}')}.json"
