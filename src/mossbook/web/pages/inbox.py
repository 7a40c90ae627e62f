"""The inbox: what waits for a person's decision."""

from dataclasses import dataclass, replace

from mossbook import operations
from mossbook.core.errors import Conflict, NotFound
from mossbook.core.history import Change
from mossbook.core.memory import Memory
from mossbook.operations.garden import Preview, Proposal
from mossbook.text import values
from mossbook.text.display import counted
from mossbook.web.pages.diffs import FieldDiff, field_diffs
from mossbook.web.pages.request import Done, Paged, PageRequest, Shown, form, page, paged, show

DOCUMENTS = "documents"
PLANNERS = {
    "consolidation": "Duplicates and conflicts",
    "cleanup": "Memories nobody uses",
    "forgetting": "Old logs",
    DOCUMENTS: "Documents the bank lacks",
}

_PROPOSALS, _CONFLICTS = 10, 10  # to a page
_GLIMPSED, _ACTIONS = 3, 25  # of a plan: in the inbox, and to a page of its own
_STEPS = 20  # of an action in the inbox; one with more is decided on its plan's page, which shows them all


@dataclass(frozen=True, slots=True)
class Review:
    """An action as a person needs to see it."""

    preview: Preview
    steps: list[tuple[Memory | None, list[FieldDiff]]]  # each memory as it is, and what would change
    unlisted: int


def inbox_page(visit: PageRequest) -> Shown:
    filed, disputed = visit.book.garden.inbox(), visit.book.garden.conflicts()
    number = min(visit.page, max(_pages(len(filed), _PROPOSALS), _pages(len(disputed), _CONFLICTS)))
    proposals, conflicts = paged(filed, number, _PROPOSALS), paged(disputed, number, _CONFLICTS)
    return show(
        "inbox.html",
        visit,
        conflicts=conflicts.items,
        plans=[
            (each, _reviews(visit, each, 1, _GLIMPSED, _STEPS))
            for each in proposals.items
            if not each.document
        ],
        documents=[each for each in proposals.items if each.document],
        pages=replace(proposals, has_more=proposals.has_more or conflicts.has_more),
        planners=PLANNERS,
    )


def _pages(count: int, size: int) -> int:
    """Deciding the last thing on the last page leads to the page before."""
    return max(1, -(-count // size))


def proposal_page(visit: PageRequest) -> Shown:
    proposal = operations.garden.proposal_named(visit.workspace, visit.path["id"])
    reviews = _reviews(visit, proposal, min(visit.page, _pages(len(proposal.actions), _ACTIONS)), _ACTIONS)
    return show("proposal.html", visit, proposal=proposal, reviews=reviews)


def _reviews(
    visit: PageRequest, proposal: Proposal, number: int, size: int, steps: int | None = None
) -> Paged[Review]:
    contradictions_first = sorted(
        proposal.actions, key=lambda each: not operations.garden.is_flag(proposal.actions[each])
    )
    shown = paged(contradictions_first, number, size)
    previews = operations.garden.previews(visit.workspace, proposal, shown.items)
    return Paged([_review(each, steps) for each in previews], number, shown.has_more)


def _review(preview: Preview, most: int | None) -> Review:
    steps = [(each.before, field_diffs(each.before, each.after)) for each in preview.steps[:most]]
    return Review(preview, steps, len(preview.steps) - len(steps))


def decide(visit: PageRequest) -> Done:
    garden, proposal = visit.book.garden, visit.path["id"]
    actions = [values.whole(each, "action", 1, 2**31) for each in visit.form.getlist("action")] or None
    if actions and set(actions) - operations.garden.proposal_named(visit.workspace, proposal).actions.keys():
        raise Conflict("That has been decided already. Activity shows what it changed.")
    if actions and (keep := visit.form.get("keep")):
        change = operations.garden.settle_flag(visit.workspace, proposal, actions[0], keep)
        return _settled(_onward(visit), keep, change)
    decision = values.choice(visit.form.get("decision"), "decision", ("accept", "reject", "dismiss"))
    if decision == "dismiss":
        operations.garden.dismiss(visit.workspace, proposal, actions)
        return Done(_onward(visit), "Dismissed. It may be proposed again.")
    if decision == "reject":
        garden.reject(proposal, actions=actions)
        return Done(_onward(visit), "Rejected. It will not be proposed again.")
    notices = []
    if actions is None and (previews := operations.garden.preview_proposal(visit.workspace, proposal)):
        actions = [each.number for each in previews if not each.problem]
        if not actions:
            return Done(_onward(visit), "What is left is out of date, and can only be dismissed.")
        if left := len(previews) - len(actions):
            notices.append(f"Out of date, and left in the inbox: {counted(left, 'action')}.")
    try:
        done = garden.accept(proposal, actions=actions)
    except operations.garden.Redrafted:
        return Done(_onward(visit), "The file has changed, so nothing was written. Look at it again.")
    message = "Written to the bank." if done.document else f"Applied {counted(len(done.applied), 'action')}."
    return Done(_onward(visit), message, done.change.id if done.change else None, notices + done.notices)


def _onward(visit: PageRequest) -> str:
    """Where the person was, unless that was a proposal of which nothing is left."""
    try:
        if "stay" in visit.form:
            operations.garden.proposal_named(visit.workspace, visit.path["id"])
    except NotFound:
        return visit.url("inbox")
    return visit.back or visit.url("inbox")


def settle(visit: PageRequest) -> Done:
    one, other, keep = (visit.form.get(name, "") for name in ("one", "other", "keep"))
    change = operations.garden.settle(visit.workspace, one, other, keep, seen=visit.form.getlist("version"))
    return _settled(visit.back or visit.url("inbox"), keep, change)


def _settled(url: str, keep: str, change: Change) -> Done:
    message = (
        "Settled: both are kept."
        if keep == operations.garden.BOTH
        else "Settled. The other memory is archived."
    )
    return Done(url, message, change.id)


def propose(visit: PageRequest) -> Done:
    """A remedy from the health page."""
    proposal = operations.garden.file_plan(
        visit.workspace, visit.form.get("plan", ""), operations.garden.GARDEN
    )
    return Done(
        visit.url("inbox", proposal.id), "Filed. Nothing changes until you accept it.", None, proposal.notices
    )


def look(visit: PageRequest) -> Done:
    visit.workspace.require("write")
    garden, wanted = visit.book.garden, values.choice(visit.form.get("for"), "for", tuple(PLANNERS))
    if wanted == DOCUMENTS:
        filed = operations.garden.propose_documents(visit.workspace)
        return Done(visit.url("inbox"), f"Suggested {counted(len(filed), 'document')}.")
    plan = garden.plan(wanted)
    if proposal := operations.garden.file_planned(visit.workspace, plan):
        return Done(visit.url("inbox"), proposal.summary, None, proposal.notices + plan.notices)
    return Done(
        visit.url("inbox"), "Nothing was found." if plan.actions else plan.summary, None, plan.notices
    )


ROUTES = [
    page("/inbox", inbox_page),
    form("/inbox", propose),
    form("/inbox/look", look),
    page("/inbox/{id}", proposal_page),
    form("/inbox/{id}", decide),
    form("/conflicts", settle),
]
