"""Tidying memory: `book.garden`, and what front ends need to review plans and to show health."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from mossbook.bank.drafts import Draft
from mossbook.core import limits
from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput, ModelError, NotFound
from mossbook.core.event import START_TOKENS
from mossbook.core.history import Change
from mossbook.core.memory import Link, Memory
from mossbook.garden.compare.analysis import analyse_text
from mossbook.garden.compare.pairs import ready
from mossbook.garden.conflicts import BOTH, OpenConflict, open_conflicts
from mossbook.garden.health import KINDS, Health, health, tags_in_use
from mossbook.garden.inbox import proposals, review
from mossbook.garden.inbox.proposals import GARDEN, Proposal, file_plan, proposal_named
from mossbook.garden.inbox.review import (
    Preview,
    Redrafted,
    dismiss,
    fields_given,
    preview_plan,
    preview_proposal,
    previews,
    replace_memory,
    settle,
    settle_flag,
)
from mossbook.garden.news import keep, learned, stale_among
from mossbook.garden.overview import held, overview
from mossbook.garden.planners.catalogue import PLANNERS, make_plan
from mossbook.garden.planners.priority import band, priority
from mossbook.garden.plans.apply import ApplyReport, apply_plan
from mossbook.garden.plans.model import Action, Plan, cited, is_flag, is_for_purging, shortened
from mossbook.garden.plans.parse import parse_plan
from mossbook.garden.plans.validate import Step
from mossbook.garden.run import RunReport, Tending, new_documents
from mossbook.garden.survey import Scope, parse_scope
from mossbook.journal import history
from mossbook.journal.pins import can_pin
from mossbook.recall import profile
from mossbook.recall.profile import Profile
from mossbook.recall.rank.rescore import RERANKED, rerank
from mossbook.recall.search import Options, Search, search
from mossbook.text.display import counted
from mossbook.workspace.models import Models
from mossbook.workspace.settings import Settings
from mossbook.workspace.workspace import Workspace

__all__ = [
    "BOTH",
    "GARDEN",
    "KINDS",
    "PLAN_OPERATIONS",
    "Action",
    "ApplyReport",
    "Garden",
    "Health",
    "OpenConflict",
    "Plan",
    "Preview",
    "Proposal",
    "Redrafted",
    "Step",
    "Tended",
    "analyse_text",
    "apply_plan",
    "band",
    "beliefs",
    "can_pin",
    "dismiss",
    "fields_given",
    "file_plan",
    "file_planned",
    "held",
    "is_flag",
    "keep",
    "learned",
    "memories_named",
    "open_conflicts",
    "overview",
    "parse_plan",
    "preview_plan",
    "preview_proposal",
    "previews",
    "priority",
    "proposal_named",
    "propose_documents",
    "read_for_planning",
    "replace_memory",
    "search_for_planning",
    "settle",
    "settle_flag",
    "shortened",
    "stale_among",
    "tend",
    "waiting_count",
]

log = logging.getLogger("mossbook")

AnyPlan = Plan | Mapping[str, Any] | str

PLAN_OPERATIONS = tuple(PLANNERS)


class Garden:
    """Tidies the current space. Actions are numbered from 1, and `actions=None` means all of them."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def plan(
        self,
        operation: str = "consolidation",
        budget: int = limits.PLAN_BUDGET,
        *,
        scope: Mapping[str, Any] | str | None = None,
        progress: Progress | None = None,
    ) -> Plan:
        """Work out what to do, and change nothing. `scope` takes `query`, `filters` and `seedIds`."""
        return make_plan(self._workspace, operation, scope, budget, progress)

    def apply(
        self, plan: AnyPlan, *, actions: Iterable[int] | None = None, deletions: str = "skip"
    ) -> Change:
        """All or nothing, as one change. `deletions` is `skip`, or for a person `archive` or `purge`."""
        report = apply_plan(self._workspace, plan, actions=actions, deletions=deletions, always_journal=True)
        for notice in report.notices:
            log.warning(notice)
        if report.skipped:
            skipped = counted(len(report.skipped), "deletion")
            log.warning(f'Skipped {skipped}, which deletions="archive" would approve.')
        assert report.change
        return report.change

    def propose(
        self, plan: AnyPlan | None = None, *, document: Mapping[str, Any] | Draft | None = None
    ) -> Proposal:
        """File a plan, or a document for the bank, for a person to decide on."""
        return proposals.propose(self._workspace, plan, document)

    def inbox(self) -> list[Proposal]:
        """What waits for a decision, oldest first."""
        with self._workspace.reading() as (reader, spaces):
            return proposals.waiting(reader, spaces)

    def accept(
        self, proposal: Proposal | str, *, actions: Iterable[int] | None = None, deletions: str = "archive"
    ) -> ApplyReport:
        """Apply a proposal's actions as one change, or write its document. The others go on waiting."""
        return review.accept(self._workspace, proposal, actions, deletions)

    def reject(self, proposal: Proposal | str, *, actions: Iterable[int] | None = None) -> None:
        """Take them out of the inbox. They are never proposed again."""
        review.reject(self._workspace, proposal, actions)

    def conflicts(self) -> list[OpenConflict]:
        """Pairs of memories that contradict each other or seem to, the latest first."""
        return open_conflicts(self._workspace, filed=False)

    def settle(self, one: str, other: str, *, keep: str, reason: str | None = None) -> Change:
        """End a conflict. `keep` is one of the two ids, and the other is archived; or it is `both`."""
        return settle(self._workspace, one, other, keep, reason)

    def health(self, *, scope: Mapping[str, Any] | str | None = None) -> Health:
        """What needs attention, each with a plan where one would mend it."""
        return health(self._workspace, parse_scope(scope))

    def tags(self) -> dict[str, int]:
        """The tags in use here and in `global`, the commonest first, with how many memories have each."""
        return tags_in_use(self._workspace)

    def run(self, *, progress: Progress | None = None) -> RunReport:
        """Apply what needs no judgement, and file the most useful of the rest in the inbox."""
        return Tending(self._workspace, progress).run()


class Tended(NamedTuple):
    report: RunReport
    definitions: list[tuple[str, Memory]]  # terms that the log seems to define, each with its entry


def tend(workspace: Workspace, scope: object, most_definitions: int) -> Tended:
    """`Garden.run` for an agent, which may word a definition better than the planner did."""
    if parse_scope(scope) != Scope():
        raise InvalidInput("The end-of-session work covers the whole space. Give an operation, or no scope.")
    tending = Tending(workspace)
    report = tending.run()
    drawn = tending.definitions[:most_definitions]
    return Tended(report, [(each.text or "", history.get(workspace, cited(each)[0])) for each in drawn])


def waiting_count(workspace: Workspace) -> int:
    """The proposals and conflicts that are known. It looks for no more, so every page can show it."""
    with workspace.reading() as (reader, spaces):
        filed = proposals.count_waiting(reader, spaces, is_confined=bool(workspace.grant))
    return filed + len(open_conflicts(workspace, look=False, filed=False))


class Beliefs(NamedTuple):
    profile: Profile
    groups: dict[str, list[Memory]]  # all that belong in it, given or not, under their headings


def beliefs(workspace: Workspace) -> Beliefs:
    """The profile as a start gives it."""
    members, groups = profile.members(workspace), dict[str, list[Memory]]()
    for memory, group in members:
        groups.setdefault(profile.HEADINGS[group].rstrip(":"), []).append(memory)
    return Beliefs(profile.packed(workspace.by_keywords(), members, START_TOKENS), groups)


def file_planned(workspace: Workspace, plan: AnyPlan) -> Proposal | None:
    """File what one of our planners made, in its own name. None if that leaves nothing to decide."""
    parsed = parse_plan(plan)
    return None if all(map(is_for_purging, parsed.actions)) else file_plan(workspace, plan, GARDEN)


def propose_documents(workspace: Workspace) -> list[Proposal]:
    """File each document that the bank lacks, unless it waits already or was rejected."""
    return [proposals.file_document(workspace, each, GARDEN) for each in new_documents(workspace)]


def memories_named(workspace: Workspace, ids: Iterable[str]) -> dict[str, Memory]:
    """Those that exist and may be read. It counts no use."""
    with workspace.reading() as (reader, spaces):
        found = reader.current(list(dict.fromkeys(ids)))
    return {key: each.memory for key, each in found.items() if each.space_id in spaces.reachable}


class Searched(NamedTuple):
    memories: list[Memory]
    notices: list[str]


def search_for_planning(
    workspace: Workspace, query: str, filters: Mapping[str, Any], limit: int, *, reranks: bool
) -> Searched:
    """It counts no use. With `reranks`, the default reranker serves where the settings name none."""
    found = search(workspace, query, filters, Options(limit=max(limit, RERANKED * reranks)))
    if reranks and found.query.text and not workspace.settings.reranker:
        _rerank(workspace, found)
    return Searched([hit.memory for hit in found.hits()[:limit]], found.notices)


@lru_cache(maxsize=1)
def _with_reranker(settings: Settings) -> Models:
    return Models(replace(settings, reranker="default"), may_download=False)


def _rerank(workspace: Workspace, found: Search) -> None:
    try:
        if reranker := ready(workspace, _with_reranker(workspace.settings).reranker):
            found.matches = rerank(reranker, found.query, found.matches)
    except ModelError as error:
        found.notices.append(f"The results were not reranked. {error}")


class Read(NamedTuple):
    memories: list[Memory]
    backlinks: dict[str, list[Link]]
    failures: list[str]  # why each of the other ids gave nothing


def read_for_planning(workspace: Workspace, ids: Iterable[object]) -> Read:
    """It counts no use, and one bad id does not spoil the rest."""
    found: dict[str, Memory] = {}
    failures = []
    for each in ids:
        try:
            memory = history.get(workspace, each)
        except (NotFound, InvalidInput) as error:
            failures.append(str(error))
        else:
            found[memory.id] = memory
    return Read(list(found.values()), history.backlinks(workspace, list(found)) if found else {}, failures)
