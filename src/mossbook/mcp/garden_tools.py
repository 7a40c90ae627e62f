"""The tools that tidy memory, and that offer plans and documents to the person."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated

from mossbook.core.errors import InvalidInput
from mossbook.core.ids import digest
from mossbook.garden.health import KINDS, Health, health, tags_in_use
from mossbook.garden.inbox import proposals, review
from mossbook.garden.inbox.proposals import Proposal
from mossbook.garden.planners.catalogue import PLANNERS, make_plan
from mossbook.garden.planners.survey import Scope, parse_scope
from mossbook.garden.plans.model import DEFAULT_BUDGET, Action, Plan, cited, named, summary_of
from mossbook.garden.run import Tending
from mossbook.journal import history
from mossbook.mcp.render import lines, listing
from mossbook.mcp.tool import (
    Question,
    Tools,
    array,
    integer,
    record,
    string,
)
from mossbook.text import values
from mossbook.text.display import counted, one_line, printable
from mossbook.workspace.workspace import Workspace

_REPLY_CHARACTERS = 30_000  # hosts cut a longer reply, and half a plan is not JSON
_DIFF_CHARACTERS = 6_000  # a longer change is not for a dialogue box
_CONCERNS_SHOWN = 5
_DEFINITIONS_SHOWN = 10
_TAGS_SHOWN = 200
_REVIEW = "The person decides with `mossbook garden review`."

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
    object,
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
    workspace: Workspace,
    operation: Annotated[object, string(choices=_OPERATIONS)] = "",
    scope: Annotated[object, _SCOPE] = None,
    budget: Annotated[object, integer("Most actions; default 100")] = DEFAULT_BUDGET,
) -> str:
    if operation == "":
        if parse_scope(scope) != Scope():
            raise InvalidInput(
                "The end-of-session work covers the whole space. Give an operation, or no scope."
            )
        return _tend(workspace)
    name = values.choice(operation, "operation", (*PLANNERS, "health", "tags"))
    if name == "health":
        return _report(health(workspace, parse_scope(scope)))
    if name == "tags":
        return _tags(tags_in_use(workspace))
    return _as_json(make_plan(workspace, name, scope, budget))


def _tend(workspace: Workspace) -> str:
    tending = Tending(workspace)
    report = tending.run()
    return lines(
        *report.applied,
        f"Erased {counted(report.erased, 'trace')}." if report.erased else None,
        listing("Changes that the person can undo", (each.id for each in report.changes)),
        f"Filed {counted(len(report.filed), 'proposal')}; {report.waiting} in the inbox. {_REVIEW}"
        if report.waiting
        else "Nothing waits for the person.",
        *report.notices,
        *_to_word(workspace, tending.definitions[:_DEFINITIONS_SHOWN]),
    )


def _to_word(workspace: Workspace, definitions: list[Action]) -> Iterator[str]:
    if definitions:
        yield "These entries seem to define terms. If you can word one better, store it with the type term:"
    for action in definitions:
        entry = history.get(workspace, cited(action)[0])
        yield f"{one_line(action.text or '')} | from {entry.id}: {one_line(entry.content, 600)}"


def _as_json(plan: Plan) -> str:
    shown = plan
    while len(text := json.dumps(shown.to_dict(), ensure_ascii=False)) > _REPLY_CHARACTERS and shown.actions:
        actions = shown.actions[: len(shown.actions) * 3 // 4]
        ids = set(named(actions))
        notice = f"{len(plan.actions) - len(actions)} more actions did not fit this reply. Plan again later."
        shown = replace(
            plan,
            summary=summary_of(plan.summary.partition(":")[0], actions),
            actions=actions,
            expected={key: version for key, version in plan.expected.items() if key in ids},
            notices=[*plan.notices, notice],
        )
    return text


def _report(report: Health) -> str:
    bands = ", ".join(f"{count:,} {name}" for name, count in report.bands.items())
    parts = [
        f"{counted(report.memories, 'memory')} in {report.space} ({bands}); {report.archived:,} archived."
    ]
    for kind, count in report.counts.items():
        parts.append(f"{KINDS[kind]}: {count:,}")
        concerns = [each for each in report.concerns if each.kind == kind][:_CONCERNS_SHOWN]
        parts += (f"  {' '.join([*each.ids[:3], one_line(each.detail)])}" for each in concerns)
    has_remedies = any(each.remedy for each in report.concerns)
    remedies = "The operations repair, consolidation and cleanup plan the remedies." * has_remedies
    return lines(*parts, remedies if report.counts else "Nothing needs attention.", *report.notices)


def _tags(counts: dict[str, int]) -> str:
    shown = [f"{one_line(tag, 80)} ({count:,})" for tag, count in list(counts.items())[:_TAGS_SHOWN]]
    more = [f"and {len(counts) - len(shown):,} rarer ones"] * (len(counts) > len(shown))
    return ", ".join(shown + more) or "No memory has a tag yet."


@TOOLS.add("Ask the person to approve a plan, or a document for the memory bank.")
def propose(
    workspace: Workspace, plan: PlanText = None, document: Annotated[object, _DOCUMENT] = None
) -> str | Question:
    proposal = proposals.propose(workspace, plan or None, document or None)
    if proposal.document:
        return _offer(workspace, proposal, proposal.document.diff)
    if workspace.settings.agent_plans == "apply":
        return _apply(workspace, proposal)
    return filed(proposal)


def filed(proposal: Proposal) -> str:
    what = proposal.document.path if proposal.document else counted(len(proposal.actions), "action")
    return lines(f"Filed as {proposal.id} ({what}). Nothing has changed yet. {_REVIEW}", *proposal.notices)


def _apply(workspace: Workspace, proposal: Proposal) -> str:
    report = review.accept(workspace, proposal, deletions="skip")
    change = f" as {report.change.id}, which the person can undo" if report.change else ""
    return lines(
        f"Applied {counted(len(report.applied), 'action')}{change}.",
        f"Deletions wait in {proposal.id}. {_REVIEW}" if report.skipped else None,
        *proposal.notices,
        *report.notices,
    )


def _offer(workspace: Workspace, proposal: Proposal, diff: str) -> str | Question:
    if len(diff) > _DIFF_CHARACTERS:
        return filed(proposal)
    return Question(
        message=printable(f"{proposal.summary}\n\n{diff}"),
        state=digest(f"{proposal.id} {diff}"),
        unanswered=filed(proposal),
        decide=partial(_decide, workspace, proposal),
    )


def _decide(workspace: Workspace, proposal: Proposal, approved: bool) -> str:
    if not approved:
        review.reject(workspace, proposal)
        return "The person declined, and nothing was written. Do not offer it again."
    return f"The person approved. Wrote {review.accept(workspace, proposal).document}."
