"""Setting banks up, and reporting on them."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from mossbook.bank.documents import FileProblem, storable
from mossbook.bank.drafts import TOPICS
from mossbook.bank.folders import (
    USUAL_NAMES,
    as_folder,
    folders_of,
    given_path,
    register,
    root_of,
    unregister,
)
from mossbook.bank.index import delete_indexes_of
from mossbook.bank.open_indexes import Synced, indexes_of, is_damaged, synced
from mossbook.bank.sync import TEMPLATE, FolderScan, Known, known_files, scan_all
from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput, ModelError, NotFound
from mossbook.core.plain import Plain
from mossbook.recall.embeddings import embed_backlog
from mossbook.workspace.workspace import Workspace

_TEMPLATE = """\
---
title: What this document is about
tags: []
last_updated: YYYY-MM-DD
owner: Who keeps it current
---

# What this document is about

Copy this file into a topic folder. The template itself is never searched.

## One question for each heading

Agents are given single sections, so let each one stand on its own.
"""


@dataclass(frozen=True, slots=True)
class FolderStatus(Plain):
    folder: str
    documents: int
    sections: int
    missing: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class BankStatus(Plain):
    folders: list[FolderStatus] = field(default_factory=list)
    read: int = 0  # files that this call found new or changed
    removed: int = 0  # files that it found gone
    problems: list[FileProblem] = field(default_factory=list)  # links aside
    notices: list[str] = field(default_factory=list)


def init(workspace: Workspace, folder: object = None) -> Path:
    """What is there already is left as it is."""
    usual = [root_of(workspace) / name for name in USUAL_NAMES]
    path = given_path(workspace, next(filter(Path.is_dir, usual), usual[0]) if folder is None else folder)
    try:
        for topic in (path / name for name in TOPICS):
            topic.mkdir(parents=True, exist_ok=True)
            if not any(topic.iterdir()):
                (topic / ".gitkeep").touch()  # git keeps no empty folder
        if not (path / TEMPLATE).exists() and not (path / TEMPLATE).is_symlink():
            (path / TEMPLATE).write_text(_TEMPLATE, "utf-8")
    except OSError as error:
        raise InvalidInput(f"Cannot make {error.filename}: {error.strerror}. Give another folder.") from error
    if path not in [each.path for each in folders_of(workspace)[0]]:
        register(workspace, path)
    with workspace.writing() as (writer, spaces):
        spaces.ensure(writer)  # from now on, questions that find nothing are logged
    with indexes_of(workspace) as indexes:
        indexes.find(workspace)
    return path


def add(workspace: Workspace, folder: object, progress: Progress | None = None) -> BankStatus:
    path = given_path(workspace, folder)
    if not path.exists():
        raise NotFound(f"There is no folder {storable(path)}. Check the path, or run `mossbook bank init`.")
    if not path.is_dir():
        raise InvalidInput(f"{storable(path)} is a file. Give the folder that holds it.")
    if not os.access(path, os.R_OK | os.X_OK):
        raise InvalidInput(f"{storable(path)} cannot be read. Check its permissions.")
    (scan,) = scan_all([as_folder(workspace, path)])
    if scan.trouble:
        raise InvalidInput(scan.trouble)
    register(workspace, path)
    return sync(workspace, progress)


def remove(workspace: Workspace, folder: object) -> None:
    path = given_path(workspace, folder)
    unregister(workspace, path)
    with indexes_of(workspace) as indexes:
        index, _ = indexes.find(workspace)
        if index:
            synced(index, workspace)  # first, so that the other banks keep their vectors
        delete_indexes_of(workspace, path, keep=index.home if index else None)


def status(workspace: Workspace) -> BankStatus:
    with indexes_of(workspace) as indexes:
        index, notices = indexes.find(workspace)
        return _status(synced(index, workspace), [*notices]) if index else BankStatus(notices=[*notices])


def sync(workspace: Workspace, progress: Progress | None = None) -> BankStatus:
    with indexes_of(workspace) as indexes:
        index, notices = indexes.find(workspace)
        if not index:
            return BankStatus(notices=[*notices])
        done = synced(index, workspace, progress)
        if is_damaged(done.sections, thoroughly=True):
            index.discard()
            done = synced(index, workspace, progress)
        return _status(done, [*notices, *_embed(done.sections, progress)])


def _embed(sections: Workspace, progress: Progress | None) -> list[str]:
    try:
        if not sections.models.keywords_only:
            embed_backlog(sections, progress)
    except ModelError as error:
        return [f"Until they are embedded, sections are found by keywords only. {error}"]
    return []


def _status(done: Synced, notices: list[str]) -> BankStatus:
    with done.sections.reading() as (reader, spaces):
        known = list(known_files(reader, spaces).values())
    problems = [FileProblem(**problem) for each in known for problem in each["problems"]]
    problems += [problem for scan in done.outcome.scans for problem in scan.problems]
    return BankStatus(
        folders=[_folder_status(scan, known) for scan in done.outcome.scans],
        read=done.outcome.read,
        removed=done.outcome.removed,
        problems=sorted(problems, key=lambda each: (each.file, each.line or 0)),
        notices=[*done.notices, *notices],
    )


def _folder_status(scan: FolderScan, known: list[Known]) -> FolderStatus:
    path = storable(scan.folder.path)
    sections = [len(each["ids"]) for each in known if each["bank"] == path and each["readable"]]
    return FolderStatus(path, len(sections), sum(sections), missing=bool(scan.trouble))
