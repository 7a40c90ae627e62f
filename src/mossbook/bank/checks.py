"""What a bank needs: its faults and broken links, its stale documents, and the documents that it lacks."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mossbook.bank.documents import Document, FileProblem, is_placeholder, read_document, spelled, storable
from mossbook.bank.drafts import Draft, path_for, prepare
from mossbook.bank.folders import Folder, folders_of
from mossbook.bank.links import Targets, bare
from mossbook.bank.open_indexes import indexes_of, synced
from mossbook.bank.sync import FolderScan, Known, known_files, scan_all
from mossbook.core.clock import from_stored, local
from mossbook.core.errors import shown
from mossbook.core.plain import Plain
from mossbook.core.records import LoggedQuery
from mossbook.recall.query import analyse
from mossbook.recall.search import Options, search
from mossbook.text import values
from mossbook.text.display import one_line
from mossbook.text.markdown import MarkdownLink
from mossbook.workspace.project import find_project
from mossbook.workspace.workspace import Workspace

_NUMBERED = re.compile(r"[-_]\d{1,3}$")  # as a repeated heading is told from the first
_OWN_ANCHOR = re.compile(r"""\b(?:id|name)=["']([^"'\n]{1,200})["']|\{#([^{}\n]{1,100})\}""")

_SECONDS = 60
_SAFELY = ("-c", "core.fsmonitor=false", "-c", "log.showSignature=false", "--no-optional-locks")

_ASKED_OFTEN = 3
_QUERIES_READ = 2_000
_RECENT = timedelta(days=90)
_QUESTION_CHARACTERS = 300  # anything longer is a task or a paste
_SAME_QUESTION = 0.6  # shared keywords, of all keywords of the two
_MOST_SUGGESTIONS, _WORDINGS_SHOWN = 10, 5


def check(folders: Sequence[Folder]) -> list[FileProblem]:
    """It reads the files, not the index."""
    problems = []
    for scan in scan_all(folders, others=True):
        if scan.trouble:
            problems.append(FileProblem.at(scan.folder.path, scan.trouble))
        documents = [read_document(scan.folder, path) for path, _ in scan.files()]
        targets = _Links(scan, documents)
        for document in documents:
            for link in (link for section in document.sections for link in section.links):
                targets.examine(document, link)
        problems += [*scan.problems, *(problem for each in documents for problem in each.problems)]
    return sorted(set(problems), key=lambda each: (each.file, each.line or 0, each.message))


class _Links:
    def __init__(self, scan: FolderScan, documents: Sequence[Document]) -> None:
        self._anchors = {each.path: set(_anchors(each)) for each in documents if each.readable}
        names = {each.path: [each.title, *each.properties.aliases] for each in documents}
        self._targets = Targets(
            {each: [] for each in scan.others} | names, lambda path: os.path.lexists(scan.folder.path / path)
        )

    def examine(self, document: Document, link: MarkdownLink) -> None:
        if link.is_external or is_placeholder(link.target):
            return
        name, paths = shown(spelled(link)), self._targets.of(document.path, link)
        if paths is None:
            document.complain(
                f"The link {name} leaves the bank, so it is not checked.", link.line, severity="warning"
            )
        elif not paths:
            document.complain(f"The link {name} leads to no file. Mend it, or write that file.", link.line)
        elif link.anchor and not any(self._has_anchor(path, link.anchor) for path in paths):
            document.complain(f"The link {name} leads to no heading in {paths[0]}. Mend it.", link.line)

    def _has_anchor(self, path: str, anchor: str) -> bool:
        """Blocks, and places in files other than Markdown, are taken on trust."""
        if path not in self._anchors or anchor.startswith("^"):
            return True
        last = anchor.rpartition("#")[2]
        return bare(last) in self._anchors[path] or bare(_NUMBERED.sub("", last)) in self._anchors[path]


def _anchors(document: Document) -> Iterator[str]:
    yield "top"
    for section in document.sections:
        yield from map(bare, section.headings[-1:])
        yield from (bare(html or own) for html, own in _OWN_ANCHOR.findall(section.text))


def _commit_dates(folder: Path) -> tuple[dict[str, datetime], list[str]]:
    """By path within the folder, for files without uncommitted changes; and notices."""
    if not find_project(folder):
        return {}, []
    try:
        if not _git(folder, "ls-files", "-z") or not _git(folder, "rev-list", "-n1", "--all"):
            return {}, []
        log = _git(
            folder, "log", "--format=/%at", "--name-only", "--no-renames", "--relative", "-z", "--", "."
        )
        edited = set(
            _git(folder, "diff", "--name-only", "--no-ext-diff", "--relative", "-z", "HEAD", "--", ".")
        )
        is_shallow = _git(folder, "rev-parse", "--is-shallow-repository") == ["true"]
    except (OSError, subprocess.SubprocessError):
        return {}, [f"Git could not give the history of {folder}, so the files' own times were used."]
    shallow = (
        f"{folder} is in a shallow clone, where files look newer than they are. Run `git fetch --unshallow`."
    )
    return {path: at for path, at in _latest(log).items() if path not in edited}, [shallow] * is_shallow


def _latest(log: list[str]) -> dict[str, datetime]:
    dates: dict[str, datetime] = {}
    moment = None
    for entry in log:
        if entry.startswith("/"):  # as no path does
            moment = datetime.fromtimestamp(min(max(int(entry[1:] or 0), 0), 2**33), UTC)
        elif moment:
            dates.setdefault(entry, moment)
    return dates


def _git(folder: Path, *arguments: str) -> list[str]:
    # Inside a git hook these name another repository's files.
    variables = {name: each for name, each in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
    done = subprocess.run(
        ["git", "-C", str(folder), *_SAFELY, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        timeout=_SECONDS,
        env=variables,
    )
    entries = (storable(os.fsdecode(each)).strip("\n") for each in done.stdout.split(b"\0"))
    return list(filter(None, entries))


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
        with done.sections.reading() as (reader, spaces):
            known = [each for each in known_files(reader, spaces).values() if each["ids"]]
    documents, notices = list[StaleDocument](), [*found_notices, *done.notices]
    for folder in (scan.folder.path for scan in done.outcome.scans if not scan.trouble):
        own = [each for each in known if each["bank"] == storable(folder)]
        dated = aged(folder, own, workspace.now())
        notices += dated.notices
        documents += dated
    overdue = [each for each in documents if each.days >= limit]
    return StaleDocuments(sorted(overdue, key=lambda each: (each.last_updated, each.file)), notices)


def aged(folder: Path, files: Sequence[Known], now: datetime) -> StaleDocuments:
    """Each of these files of one bank with its age, stale or not."""
    committed, doubts = ({}, []) if all(each["last_updated"] for each in files) else _commit_dates(folder)
    return StaleDocuments((_aged(each, committed.get(each["path"]), now) for each in files), doubts)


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

    keywords: frozenset[str]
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
        near = (gap for keyword in sorted(subject) for gap in holding[keyword])
        gap = next(
            (
                each
                for each in near
                if len(each.keywords & subject) >= _SAME_QUESTION * len(each.keywords | subject)
            ),
            None,
        )
        if not gap:
            gaps.append(gap := _Gap(subject))
            for keyword in subject:
                holding[keyword].append(gap)
        gap.asked.append(query)
    return gaps


def _subject(text: str, now: datetime) -> frozenset[str]:
    if len(text) > _QUESTION_CHARACTERS or "[REDACTED:" in text:
        return frozenset()
    question = analyse(text, now)
    is_topical = not question.small_talk and any(question.topical)
    return frozenset(question.keywords if is_topical else ())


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
