"""The tools that tidy memory, and that offer plans and documents to the person."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from mossbook import operations
from mossbook.core import limits
from mossbook.core.ids import digest
from mossbook.mcp.render import inert_json, inert_lines, listing
from mossbook.mcp.tool import Question, Tools, array, integer, record, string
from mossbook.text import values
from mossbook.text.display import counted, one_line, printable
from mossbook.text.prompt_tags import inert

if TYPE_CHECKING:
    from mossbook.operations.garden import Garden, Health, Plan, Proposal, Tended
    from mossbook.workspace.workspace import Workspace

_REPLY_CHARACTERS = 30_000  # hosts cut a longer reply, and half a plan is not JSON
_DIFF_CHARACTERS = 6_000  # a longer change is not for a dialogue box
_CONCERNS_SHOWN = 5
_DEFINITIONS_SHOWN = 10
_TAGS_SHOWN = 200
_REVIEW = "The person decides with `mossbook garden review`."
_WORD_THEM = "These entries seem to define terms. If you can word one better, store it with the type term:"

_OPERATIONS = ("consolidation", "decay", "cleanup", "forgetting", "repair", "health", "tags")
_SCOPE = record({"query": string(), "seedIds": array()}, "Also: filters, as in query")
_DOCUMENT = record(
    {
        **{name: string() for name in ("title", "content", "reason")},
        "path": string("A file to make or add to"),
        "heading": string(),
        "tags": array(),
    }
)
PlanText = Annotated[
    Any,
    string(
        "JSON: {summary, actions: [{type, reason, ...}]}. UPDATE: id, metadataUpdates. MERGE: targetId, "
        "mergeSourceIds, mergedText. CREATE: newMemory {text, metadata}. DELETE: deleteIds"
    ),
]

TOOLS = Tools()


@TOOLS.add(
    "Plan a tidy-up to pass to propose, or report health or tags. "
    "With no operation, do the end-of-session work.",
    idempotent=False,
    destructive=True,  # it erases traces
)
def consolidate_memory(
    workspace: "Workspace",
    operation: Annotated[object, string(choices=_OPERATIONS)] = "",
    scope: Annotated[Any, _SCOPE] = None,
    budget: Annotated[Any, integer("Most actions; default 100")] = limits.PLAN_BUDGET,
) -> str:
    if operation == "":
        return _tended(operations.garden.tend(workspace, scope, _DEFINITIONS_SHOWN))
    garden = operations.garden.Garden(workspace)
    name = values.choice(operation, "operation", (*operations.garden.PLAN_OPERATIONS, "health", "tags"))
    if name == "health":
        return _health(garden.health(scope=scope))
    if name == "tags":
        return _tags(garden.tags())
    return _as_json(garden.plan(name, budget, scope=scope))


def _tended(tended: "Tended") -> str:
    report, definitions = tended
    return inert_lines(
        *report.applied,
        f"Erased {counted(report.erased, 'trace')}." if report.erased else None,
        listing("Changes that the person can undo", (each.id for each in report.changes)),
        f"Filed {counted(len(report.filed), 'proposal')}; {report.waiting} in the inbox. {_REVIEW}"
        if report.waiting
        else "Nothing waits for the person.",
        *report.notices,
        _WORD_THEM if definitions else None,
        *(
            f"{one_line(text)} | from {entry.id}: {one_line(entry.content, 600)}"
            for text, entry in definitions
        ),
    )


def _as_json(plan: "Plan") -> str:
    shown = plan
    while len(text := inert_json(shown)) > _REPLY_CHARACTERS and shown.actions:
        count = len(shown.actions) * 3 // 4
        notice = f"{len(plan.actions) - count} more actions did not fit this reply. Plan again later."
        shown = replace(operations.garden.shortened(plan, count), notices=[*plan.notices, notice])
    return text


def _health(report: "Health") -> str:
    bands = ", ".join(f"{count:,} {name}" for name, count in report.bands.items())
    parts = [
        f"{counted(report.memories, 'memory')} in {report.space} ({bands}); {report.archived:,} archived."
    ]
    for kind, count in report.counts.items():
        parts.append(f"{operations.garden.KINDS[kind]}: {count:,}")
        concerns = [each for each in report.concerns if each.kind == kind][:_CONCERNS_SHOWN]
        parts += (f"  {' '.join([*each.ids[:3], one_line(each.detail)])}" for each in concerns)
    has_remedies = any(each.remedy for each in report.concerns)
    remedies = "The operations repair, consolidation and cleanup plan the remedies." * has_remedies
    return inert_lines(*parts, remedies if report.counts else "Nothing needs attention.", *report.notices)


def _tags(counts: dict[str, int]) -> str:
    shown = [f"{one_line(tag, 80)} ({count:,})" for tag, count in list(counts.items())[:_TAGS_SHOWN]]
    more = [f"and {len(counts) - len(shown):,} rarer ones"] * (len(counts) > len(shown))
    return inert(", ".join(shown + more)) or "No memory has a tag yet."


@TOOLS.add("Ask the person to approve a plan, or a document for the memory bank.")
def propose(
    workspace: "Workspace", plan: PlanText = None, document: Annotated[Any, _DOCUMENT] = None
) -> str | Question:
    garden = operations.garden.Garden(workspace)
    proposal = garden.propose(plan or None, document=document or None)
    if proposal.document:
        return _offer(garden, proposal, proposal.document.diff)
    if workspace.settings.agent_plans == "apply":
        return _apply(garden, proposal)
    return filed(proposal)


def filed(proposal: "Proposal") -> str:
    what = proposal.document.path if proposal.document else counted(len(proposal.actions), "action")
    return inert_lines(
        f"Filed as {proposal.id} ({what}). Nothing has changed yet. {_REVIEW}", *proposal.notices
    )


def _apply(garden: "Garden", proposal: "Proposal") -> str:
    report = garden.accept(proposal, deletions="skip")
    change = f" as {report.change.id}, which the person can undo" if report.change else ""
    return inert_lines(
        f"Applied {counted(len(report.applied), 'action')}{change}.",
        f"Deletions wait in {proposal.id}. {_REVIEW}" if report.skipped else None,
        *proposal.notices,
        *report.notices,
    )


def _offer(garden: "Garden", proposal: "Proposal", diff: str) -> str | Question:
    if len(diff) > _DIFF_CHARACTERS:
        return filed(proposal)
    return Question(
        message=printable(f"{proposal.summary}\n\n{diff}"),
        state=digest(f"{proposal.id} {diff}"),
        unanswered=filed(proposal),
        decide=partial(_decide, garden, proposal),
    )


def _decide(garden: "Garden", proposal: "Proposal", approved: bool) -> str:
    if not approved:
        garden.reject(proposal)
        return "The person declined, and nothing was written. Do not offer it again."
    return inert(f"The person approved. Wrote {garden.accept(proposal).document}.")
