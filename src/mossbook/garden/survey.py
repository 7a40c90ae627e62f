"""What every planner is given: the memories in scope, and a plan to fill."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from mossbook.core import limits
from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput
from mossbook.core.fields import FILTERS
from mossbook.core.memory import Memory, is_live
from mossbook.garden.plans import declined
from mossbook.garden.plans.model import Action, Coverage, Plan, named, summary_of
from mossbook.garden.plans.validate import off_limits
from mossbook.recall.filters import select
from mossbook.recall.search import Options, search
from mossbook.store.protocol import walk
from mossbook.text import values
from mossbook.workspace.workspace import Workspace, find

_MATCHES = 200  # for a scope's query
_NEAR_A_SEED = 20
_SEEDS = 100
_SEED_CHARACTERS = 1_000


@dataclass(frozen=True, slots=True)
class Scope:
    query: str = ""
    filters: Mapping[str, Any] = field(default_factory=dict)
    seeds: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Symptom:
    """Something wrong, with the actions that would mend it, if any would."""

    kind: str
    detail: str
    ids: list[str]
    actions: list[Action] = field(default_factory=list)


def parse_scope(given: object) -> Scope:
    """An object of `query`, `filters` and `seedIds`. Bare text is a query."""
    if isinstance(given, str) and not given.lstrip().startswith("{"):
        given = {"query": given}
    scope = {key: each for key, each in values.mapping(given, "scope").items() if each is not None}
    values.only(scope, "key of scope", ("query", "filters", "seedIds"))
    filters = {key: each for key, each in values.mapping(scope.get("filters"), "filters").items() if each}
    if filters.keys() & {"space", "as_of"}:
        raise InvalidInput(
            "A plan is for the current space as it is now. Remove the filters space and as_of."
        )
    values.only(filters, "filter", FILTERS)
    return Scope(
        values.text(scope.get("query", ""), "The scope's query", limits.QUERY_CHARACTERS).strip(),
        filters,
        tuple(values.items(scope.get("seedIds"), "seedIds", _SEEDS)),
    )


class Survey:
    """The current space's memories within a scope, read once for however many planners."""

    def __init__(self, workspace: Workspace, scope: Scope, progress: Progress | None = None) -> None:
        self.workspace, self.progress, self.now = workspace, progress, workspace.now()
        self.notices: list[str] = []
        with workspace.reading() as (reader, spaces):
            self.space, self.space_ids = spaces.current_name, spaces.own
            self.declined = declined.marks_noted(reader, spaces)
            selection = select({"status": "all", **scope.filters}, spaces, workspace.now(), workspace)
            selection = replace(selection, spaces=spaces.own)
            self.seeds = [find(reader, spaces, each).memory for each in scope.seeds]
            found = list(walk(reader, selection)) if spaces.own else []
        if foreign := next((each for each in self.seeds if each.space != self.space), None):
            raise InvalidInput(f"{foreign.id} is in the space {foreign.space!r}. Plan in that space.")
        wanted = self._near(scope) if scope.query or scope.seeds else None
        found = [each for each in found if wanted is None or each.memory.id in wanted]
        self.counted = [each.memory for each in found]  # as a count has them, with those that no plan changes
        self.revisions = {each.memory.id: each for each in found if not off_limits(each.memory)}

    @cached_property
    def memories(self) -> list[Memory]:
        """In any status, in the order in which they were last written."""
        return [each.memory for each in self.revisions.values()]

    @cached_property
    def live(self) -> list[Memory]:
        return [each for each in self.memories if is_live(each, self.now)]

    def kept_apart(self, one: Memory, other: Memory) -> bool:
        """Whether a person has said that these two are not one."""
        return declined.pair_mark("merge", one.id, other.id) in self.declined

    def _near(self, scope: Scope) -> set[str]:
        """The query's matches; the seeds, what they link to and what resembles them."""
        found = {each.id for each in self.seeds} | {link.id for each in self.seeds for link in each.related}
        with self.workspace.reading() as (reader, spaces):
            found |= {edge.source for edge in reader.edges(spaces.own, [each.id for each in self.seeds])}
        asked = [(each.content[:_SEED_CHARACTERS], _NEAR_A_SEED) for each in self.seeds]
        filters = {"status": "all", **scope.filters, "space": self.space}
        for text, limit in asked + [(scope.query, _MATCHES)] * bool(scope.query):
            result = search(self.workspace, text, filters, Options(limit=limit))
            found |= {hit.memory.id for hit in result.hits() if hit.strong}
            self.notices += [each for each in result.notices if each not in self.notices]
        return found


class Planning:
    """A planner offers actions, the most useful first, and this keeps those that make a valid plan."""

    def __init__(self, survey: Survey, budget: int) -> None:
        self.survey, self.budget = survey, budget
        self.actions: list[Action] = []
        self.notices = list(survey.notices)
        self.coverage: Coverage | None = None
        self._changed: set[str] = set()
        self._over_budget = 0

    def is_free(self, memory_id: str) -> bool:
        return memory_id not in self._changed

    def offer(self, action: Action) -> bool:
        """False if a person rejected it before, another action changes its memories, or there is no room."""
        noted = self.survey.declined
        if not self._changed.isdisjoint(action.ids):
            return False
        if noted and not noted.isdisjoint(declined.marks(action)):
            return False
        if len(self.actions) >= self.budget:
            self._over_budget += 1
            return False
        self.actions.append(action)
        self._changed.update(action.ids)
        return True

    def plan(self, title: str) -> Plan:
        more = f"{self._over_budget:,} more did not fit the budget. Apply these, then plan again."
        seen, summary = self.coverage, summary_of(title, self.actions)
        if seen and seen.examined < seen.total and not self.actions:
            summary = (
                f"{title}: nothing so far, with {seen.examined:,} of {seen.total:,} {seen.unit} examined."
            )
        return Plan(
            index=self.survey.space,
            summary=summary,
            actions=self.actions,
            expected=self._versions(),
            budget=self.budget,
            coverage=self.coverage,
            notices=self.notices + [more] * bool(self._over_budget),
        )

    def _versions(self) -> dict[str, int]:
        """As they were surveyed, so that an edit made while we planned makes the plan stale."""
        ids, surveyed = named(self.actions), self.survey.revisions
        with self.survey.workspace.store.reading() as reader:
            others = reader.current([each for each in ids if each not in surveyed])
        found = ((each, surveyed.get(each) or others.get(each)) for each in ids)
        return {memory_id: revision.memory.version for memory_id, revision in found if revision}
