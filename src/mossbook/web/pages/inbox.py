"""The inbox: what waits for a person's decision."""

from dataclasses import dataclass, replace

from mossbook.core.errors import Conflict
from mossbook.core.memory import Memory
from mossbook.garden.effects import Stage
from mossbook.garden.inbox import Proposal, find_proposal
from mossbook.garden.reviewing import Preview, tried
from mossbook.text import values
from mossbook.text.display import counted
from mossbook.web.pages.diffs import FieldDiff, field_diffs
from mossbook.web.pages.routing import form, page
from mossbook.web.pages.visit import Done, Paged, Shown, Visit, paged, show

DOCUMENTS = "documents"
PLANNERS = {
    "consolidation": "Duplicates and conflicts",
    "cleanup": "Memories nobody uses",
    "forgetting": "Old logs and traces",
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


def inbox_page(visit: Visit) -> Shown:
    waiting, disputes = visit.book.garden.inbox(), visit.book.garden.conflicts()
    proposals, conflicts = paged(waiting, visit.page, _PROPOSALS), paged(disputes, visit.page, _CONFLICTS)
    return show(
        "inbox.html",
        visit,
        conflicts=conflicts.items,
        plans=[(each, _reviews(visit, each, 1, _GLIMPSED)) for each in proposals.items if not each.document],
        documents=[each for each in proposals.items if each.document],
        pages=replace(proposals, has_more=proposals.has_more or conflicts.has_more),
        planners=PLANNERS,
    )


def proposal_page(visit: Visit) -> Shown:
    with visit.workspace.reading() as (reader, spaces):
        proposal = find_proposal(reader, spaces, visit.path["id"])
    reviews = _reviews(visit, proposal, visit.page, _ACTIONS)
    return show("proposal.html", visit, proposal=proposal, reviews=reviews)


def _reviews(visit: Visit, proposal: Proposal, number: int, size: int) -> Paged[Review]:
    shown = paged(list(proposal.actions.items()), number, size)
    with visit.workspace.reading() as (reader, spaces):
        stage = Stage(reader, spaces, visit.workspace.now(), visit.workspace.origin)
        previews = [tried(stage, each, action, proposal.expected) for each, action in shown.items]
    return Paged(list(map(_review, previews)), number, shown.has_more)


def _review(preview: Preview) -> Review:
    steps = [(each.before, field_diffs(each.before, each.after)) for each in preview.steps[:_STEPS]]
    return Review(preview, steps, len(preview.steps) - len(steps))


def decide(visit: Visit) -> Done:
    garden, proposal = visit.book.garden, visit.path["id"]
    actions = [values.whole(each, "action", 1, 2**31) for each in visit.form.getlist("action")] or None
    decision = values.choice(visit.form.get("decision"), "decision", ("accept", "reject", "dismiss"))
    if decision != "accept":
        garden.reject(proposal, actions, for_good=decision == "reject")
        message = "Rejected. It will not be proposed again." if decision == "reject" else "Dismissed."
        return Done(_onward(visit), message)
    outcome = garden.accept(proposal, actions)
    message = (
        "Written to the bank." if outcome.document else f"Applied {counted(len(outcome.applied), 'action')}."
    )
    return Done(_onward(visit), message, outcome.change.id if outcome.change else None, outcome.notices)


def _onward(visit: Visit) -> str:
    """Someone who is working through a long plan stays on it."""
    stays = "stay" in visit.form and any(each.id == visit.path["id"] for each in visit.book.garden.inbox())
    return visit.url("inbox", visit.path["id"]) if stays else visit.url("inbox")


def settle(visit: Visit) -> Done:
    one, other, keep = (visit.form.get(name, "") for name in ("one", "other", "keep"))
    seen = dict(zip((one, other), visit.form.getlist("version"), strict=False))
    if any(
        seen.get(key, str(each.version)) != str(each.version) for key, each in visit.memories(seen).items()
    ):
        raise Conflict("One of the two changed after you saw it, so nothing was settled. Look at them again.")
    change = visit.book.garden.settle(one, other, keep=keep)
    message = "Settled: both are kept." if keep == "both" else "Settled. The other memory is archived."
    return Done(visit.url("inbox"), message, change.id)


def propose(visit: Visit) -> Done:
    """A remedy from the health page."""
    proposal = visit.book.garden.propose(visit.form.get("plan", ""))
    return Done(
        visit.url("inbox", proposal.id), "Filed. Nothing changes until you accept it.", None, proposal.notices
    )


def look(visit: Visit) -> Done:
    visit.workspace.require("write")
    garden, wanted = visit.book.garden, values.choice(visit.form.get("for"), "for", tuple(PLANNERS))
    if wanted == DOCUMENTS:
        filed = [garden.propose(document=each) for each in visit.book.bank.suggest()]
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
