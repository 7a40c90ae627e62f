"""Every planner, by the name of its operation."""

from collections.abc import Callable

from mossbook.core.clock import Progress
from mossbook.garden.planners.consolidation import plan_consolidation
from mossbook.garden.planners.forget import plan_forgetting
from mossbook.garden.planners.priority import plan_cleanup, plan_decay
from mossbook.garden.planners.repair import plan_repair
from mossbook.garden.plans.model import MOST_ACTIONS, Plan
from mossbook.garden.survey import Planning, Survey, parse_scope
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

# A scheduled run files what they propose in this order.
PLANNERS: dict[str, Callable[[Planning], None]] = {
    "forgetting": plan_forgetting,
    "consolidation": plan_consolidation,
    "repair": plan_repair,
    "cleanup": plan_cleanup,
    "decay": plan_decay,
}


def make_plan(
    workspace: Workspace, operation: object, scope: object, budget: object, progress: Progress | None = None
) -> Plan:
    name = values.choice(operation, "operation", tuple(PLANNERS))
    most = values.whole(budget, "budget", 0, MOST_ACTIONS)
    return planned(Survey(workspace, parse_scope(scope), progress), name, most)


def planned(survey: Survey, operation: str, budget: int) -> Plan:
    planning = Planning(survey, budget)
    PLANNERS[operation](planning)
    return planning.plan(operation.capitalize())
