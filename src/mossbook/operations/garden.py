"""`book.garden`."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from mossbook.bank.drafts import Draft
from mossbook.core.clock import Progress
from mossbook.core.history import Change
from mossbook.garden import conflicts
from mossbook.garden.conflicts import OpenConflict
from mossbook.garden.health import Health, health, tags_in_use
from mossbook.garden.inbox import proposals, review
from mossbook.garden.inbox.proposals import Proposal
from mossbook.garden.planners.catalogue import make_plan
from mossbook.garden.planners.survey import parse_scope
from mossbook.garden.plans.apply import ApplyReport, apply_plan
from mossbook.garden.plans.model import DEFAULT_BUDGET, Plan
from mossbook.garden.run import RunReport, Tending
from mossbook.text.display import counted
from mossbook.workspace.workspace import Workspace

log = logging.getLogger("mossbook")

AnyPlan = Plan | Mapping[str, Any] | str


class Garden:
    """Tidies the current space. Actions are numbered from 1, and `actions=None` means all of them."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def plan(
        self,
        operation: str = "consolidation",
        budget: int = DEFAULT_BUDGET,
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
        """Pairs of memories that contradict each other, the latest first."""
        return conflicts.open_conflicts(self._workspace)

    def settle(self, one: str, other: str, *, keep: str, reason: str | None = None) -> Change:
        """End a conflict. `keep` is one of the two ids, and the other is archived; or it is `both`."""
        return conflicts.settle(self._workspace, one, other, keep, reason)

    def health(self, *, scope: Mapping[str, Any] | str | None = None) -> Health:
        """What needs attention, each with a plan where one would mend it."""
        return health(self._workspace, parse_scope(scope))

    def tags(self) -> dict[str, int]:
        """The tags in use here and in `global`, the commonest first, with how many memories have each."""
        return tags_in_use(self._workspace)

    def run(self, *, progress: Progress | None = None) -> RunReport:
        """Apply what needs no judgement, and file the most useful of the rest in the inbox."""
        return Tending(self._workspace, progress).run()
