"""The inbox: what waits for a person's decision."""

from dataclasses import dataclass, replace

from mossbook import operations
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
_STEPS = 6  # of an action


@dataclass(frozen=True, slots=True)
class Review:
    """An action as a person needs to see it."""

    preview: Preview
    steps: list[tuple[Memory | None, list[FieldDiff]]]  # each memory as it is, and what would change
    unlisted: int


def inbox_page(visit: PageRequest) -> Shown:
    proposals = paged(visit.book.garden.inbox(), visit.page, _PROPOSALS)
    conflicts = paged(visit.book.garden.conflicts(), visit.page, _CONFLICTS)
    return show(
        "inbox.html",
        visit,
        conflicts=conflicts.items,
        plans=[(each, _reviews(visit, each, 1, _GLIMPSED)) for each in proposals.items if not each.document],
        documents=[each for each in proposals.items if each.document],
        pages=replace(proposals, has_more=proposals.has_more or conflicts.has_more),
        planners=PLANNERS,
    )


def proposal_page(visit: PageRequest) -> Shown:
    proposal = operations.garden.proposal_named(visit.workspace, visit.path["id"])
    reviews = _reviews(visit, proposal, visit.page, _ACTIONS)
    return show("proposal.html", visit, proposal=proposal, reviews=reviews)


def _reviews(visit: PageRequest, proposal: Proposal, number: int, size: int) -> Paged[Review]:
    contradictions_first = sorted(
        proposal.actions, key=lambda each: not operations.garden.is_flag(proposal.actions[each])
    )
    shown = paged(contradictions_first, number, size)
    previews = operations.garden.previews(visit.workspace, proposal, shown.items)
    return Paged(list(map(_review, previews)), number, shown.has_more)


def _review(preview: Preview) -> Review:
    steps = [(each.before, field_diffs(each.before, each.after)) for each in preview.steps[:_STEPS]]
    return Review(preview, steps, len(preview.steps) - len(steps))


def decide(visit: PageRequest) -> Done:
    garden, proposal = visit.book.garden, visit.path["id"]
    actions = [values.whole(each, "action", 1, 2**31) for each in visit.form.getlist("action")] or None
    if actions and (keep := visit.form.get("keep")):
        change = operations.garden.settle_flag(visit.workspace, proposal, actions[0], keep)
        return _settled(_onward(visit), keep, change)
    decision = values.choice(visit.form.get("decision"), "decision", ("accept", "reject", "dismiss"))
    if decision == "dismiss":
        operations.garden.dismiss(visit.workspace, proposal, actions)
        return Done(_onward(visit), "Dismissed.")
    if decision == "reject":
        garden.reject(proposal, actions=actions)
        return Done(_onward(visit), "Rejected. It will not be proposed again.")
    done = garden.accept(proposal, actions=actions)
    message = "Written to the bank." if done.document else f"Applied {counted(len(done.applied), 'action')}."
    return Done(_onward(visit), message, done.change.id if done.change else None, done.notices)


def _onward(visit: PageRequest) -> str:
    """Someone who is working through a long plan stays on it."""
    stays = "stay" in visit.form and any(each.id == visit.path["id"] for each in visit.book.garden.inbox())
    return visit.url("inbox", visit.path["id"]) if stays else visit.url("inbox")


def settle(visit: PageRequest) -> Done:
    one, other, keep = (visit.form.get(name, "") for name in ("one", "other", "keep"))
    change = operations.garden.settle(visit.workspace, one, other, keep, seen=visit.form.getlist("version"))
    return _settled(visit.url("inbox"), keep, change)


def _settled(url: str, keep: str, change: Change) -> Done:
    message = (
        "Settled: both are kept."
        if keep == operations.garden.BOTH
        else "Settled. The other memory is archived."
    )
    return Done(url, message, change.id)


def propose(visit: PageRequest) -> Done:
    """A remedy from the health page."""
    proposal = visit.book.garden.propose(visit.form.get("plan", ""))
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
    if plan.actions:
        garden.propose(plan)
    return Done(visit.url("inbox"), plan.summary, None, plan.notices)


ROUTES = [
    page("/inbox", inbox_page),
    form("/inbox", propose),
    form("/inbox/look", look),
    page("/inbox/{id}", proposal_page),
    form("/inbox/{id}", decide),
    form("/conflicts", settle),
]
