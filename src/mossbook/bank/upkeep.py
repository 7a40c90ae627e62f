"""What the bank needs: documents that have gone stale, and those that it lacks."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from mossbook.bank.annex import indexes_of, synced
from mossbook.bank.drafts import Draft, prepare
from mossbook.bank.folders import folders_of
from mossbook.bank.history import commit_dates
from mossbook.bank.problems import storable
from mossbook.bank.syncing import Known, known_files
from mossbook.bank.topics import path_for
from mossbook.core.clock import from_stored, local
from mossbook.core.plain import Plain
from mossbook.core.records import LoggedQuery
from mossbook.recall.question import analyse
from mossbook.recall.search import Options, search
from mossbook.text import values
from mossbook.text.display import one_line
from mossbook.workspace.workspace import Workspace

_ASKED_OFTEN = 3
_QUERIES_READ = 2_000
_RECENT = timedelta(days=90)
_QUESTION_CHARACTERS = 300  # anything longer is a task or a paste
_SAME_QUESTION = 0.6  # shared terms, of all terms of the two
_MOST_SUGGESTIONS, _WORDINGS_SHOWN = 10, 5


@dataclass(frozen=True, slots=True, kw_only=True)
class StaleDocument(Plain):
    path: str  # within the bank
    file: str
    title: str
    owner: str | None
    last_updated: datetime
    dated_by: str  # "last_updated", "git" or "file"
    days: int


class StaleDocuments(list[StaleDocument]):
    """Oldest first. `notices` says what may make the list wrong, such as a missing folder."""

    def __init__(self, documents: Iterable[StaleDocument] = (), notices: Iterable[str] = ()) -> None:
        super().__init__(documents)
        self.notices = list(notices)


def stale(workspace: Workspace, days: int | None = None) -> StaleDocuments:
    """Documents not updated for `days`, by default the setting `stale_days`. It needs no model."""
    limit = workspace.settings.stale_days if days is None else values.whole(days, "days", 0, 1_000_000)
    with indexes_of(workspace) as indexes:
        index, found_notices = indexes.find(workspace)
        if not index:
            return StaleDocuments((), found_notices)
        done = synced(index, workspace)
        with done.annexed.reading() as (reader, spaces):
            known = [each for each in known_files(reader, spaces).values() if each["ids"]]
    documents, notices = [], [*found_notices, *done.notices]
    for folder in (scan.folder.path for scan in done.outcome.scans if not scan.trouble):
        own = [each for each in known if each["bank"] == storable(folder)]
        committed, doubts = ({}, []) if all(each["last_updated"] for each in own) else commit_dates(folder)
        notices += doubts
        documents += [_aged(each, committed.get(each["path"]), workspace.now()) for each in own]
    overdue = [each for each in documents if each.days >= limit]
    return StaleDocuments(sorted(overdue, key=lambda each: (each.last_updated, each.file)), notices)


def _aged(known: Known, committed: datetime | None, now: datetime) -> StaleDocument:
    if known["last_updated"]:
        moment, dated_by = from_stored(datetime.fromisoformat(known["last_updated"])), "last_updated"
    else:
        moment, dated_by = (
            (committed, "git") if committed else (datetime.fromisoformat(known["modified"]), "file")
        )
    return StaleDocument(
        path=known["path"],
        file=str(Path(known["bank"], known["path"])),
        title=known["title"],
        owner=known["owner"],
        last_updated=moment,
        dated_by=dated_by,
        days=(now - local(moment, now.tzinfo)).days,
    )


@dataclass(slots=True)
class _Gap:
    """One question in its several wordings, the first asked first."""

    terms: frozenset[str]
    asked: list[LoggedQuery] = field(default_factory=list)

    @property
    def wordings(self) -> list[str]:
        return list(dict.fromkeys(one_line(each.text, _QUESTION_CHARACTERS) for each in self.asked))


def suggestions(workspace: Workspace) -> list[Draft]:
    """A document for each question that keeps finding nothing, the most asked first. None without a bank."""
    bank = next((each.path for each in folders_of(workspace)[0] if each.path.is_dir()), None)
    if not bank:
        return []
    with workspace.reading() as (reader, spaces):
        queries = reader.queries(spaces.own, limit=_QUERIES_READ)
    now = workspace.now()
    missed = [
        each
        for each in reversed(queries)
        if not each.strong and not each.relevant and now - each.at < _RECENT
    ]
    often = [gap for gap in _gaps(missed, now) if len(gap.asked) >= _ASKED_OFTEN]
    drafts: dict[str, Draft] = {}
    for gap in sorted(often, key=lambda gap: -len(gap.asked))[: 3 * _MOST_SUGGESTIONS]:
        title = _title(gap.wordings[0])
        path = path_for(bank, title)
        if path not in drafts and not os.path.lexists(bank / path) and not _is_answered(workspace, gap):
            drafts[path] = _outline(workspace, gap, title, path)
    return list(drafts.values())[:_MOST_SUGGESTIONS]


def _gaps(queries: Sequence[LoggedQuery], now: datetime) -> list[_Gap]:
    gaps: list[_Gap] = []
    holding: dict[str, list[_Gap]] = defaultdict(list)
    for query in queries:
        if not (subject := _subject(query.text, now)):
            continue
        near = (gap for term in sorted(subject) for gap in holding[term])
        gap = next(
            (
                each
                for each in near
                if len(each.terms & subject) >= _SAME_QUESTION * len(each.terms | subject)
            ),
            None,
        )
        if not gap:
            gaps.append(gap := _Gap(subject))
            for term in subject:
                holding[term].append(gap)
        gap.asked.append(query)
    return gaps


def _subject(text: str, now: datetime) -> frozenset[str]:
    if len(text) > _QUESTION_CHARACTERS or "[REDACTED:" in text:
        return frozenset()
    question = analyse(text, now)
    is_topical = not question.small_talk and any(question.topical)
    return frozenset(question.terms if is_topical else ())


def _is_answered(workspace: Workspace, gap: _Gap) -> bool:
    """By now, or all along but for a filter."""
    found = search(workspace, gap.asked[-1].text, {}, Options(limit=5))
    return any(match.hit.strong for match in found.matches)


def _title(question: str) -> str:
    words = question.rstrip("?？.! ")
    return words[:1].upper() + words[1:]


def _outline(workspace: Workspace, gap: _Gap, title: str, path: str) -> Draft:
    listed = "\n".join(f"- {each}" for each in gap.wordings[:_WORDINGS_SHOWN])
    since = local(gap.asked[0].at, workspace.zone).date()
    return prepare(
        workspace,
        path=path,
        title=title,
        content=f"To be written. This document should answer:\n\n{listed}",
        reason=f"Asked {len(gap.asked)} times since {since} without a strong match.",
    )
