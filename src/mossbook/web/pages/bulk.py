"""Acting on many memories: those ticked in a search, or all that it matches. A count comes first."""

from collections.abc import Sequence

from mossbook import operations
from mossbook.core.errors import Conflict, InvalidInput
from mossbook.core.ids import digest
from mossbook.core.memory import Memory, protection
from mossbook.text import values
from mossbook.text.display import counted
from mossbook.web.pages.edit import items_typed
from mossbook.web.pages.memory import after_purge
from mossbook.web.pages.request import Done, PageRequest, Shown, form, page, paged, show
from mossbook.web.pages.search import filters_of

_LISTED = 50  # to a page
_DONE = {
    "archive": "Archived",
    "unarchive": "Unarchived",
    "tag": "Tagged",
    "untag": "Untagged",
    "move": "Moved",
}


def bulk_page(visit: PageRequest) -> Shown:
    visit.workspace.require("write")
    return _asking(visit, _chosen(visit))


def _asking(visit: PageRequest, memories: Sequence[Memory], problem: str | None = None) -> Shown:
    return show(
        "bulk.html",
        visit,
        400 if problem else 200,
        problem=problem,
        count=len(memories),
        archived=sum(each.status == "archived" for each in memories),
        protected=sum(bool(protection(each)) for each in memories),
        spaces=sorted({each.space for each in memories}),
        listed=paged(memories, visit.page, _LISTED),
        seen=_seen(memories),
        search=_search(visit),
    )


def act(visit: PageRequest) -> Shown | Done:
    workspace, action = visit.workspace, values.choice(visit.form.get("do"), "do", (*_DONE, "purge"))
    workspace.require("admin" if action == "purge" else "write")
    memories = _chosen(visit)
    if visit.form.get("seen") != _seen(memories):
        raise Conflict("These memories changed after you counted them, so nothing was done. Choose again.")
    try:
        if action == "purge":
            if visit.form.get("count", "").replace(",", "").strip() != str(len(memories)):
                raise InvalidInput(f"To purge them, type their number: {len(memories)}.")
            return after_purge(_search(visit), operations.memories.purge_all(workspace, memories))
        done = _revised(visit, action, memories)
    except InvalidInput as error:
        return _asking(visit, memories, str(error))
    if not done.changed:
        return Done(_search(visit), "Nothing changed: they were so already.")
    message = f"{_DONE[action]} {counted(done.changed, 'memory')}."
    return Done(_search(visit), message, done.change.id if done.change else None, done.notices)


def _revised(visit: PageRequest, action: str, memories: Sequence[Memory]) -> operations.memories.Revised:
    workspace = visit.workspace
    if action == "archive":
        reason = visit.form.get("reason", "").strip() or "archived with others"
        return operations.memories.archive_all(workspace, memories, reason)
    if action == "unarchive":
        return operations.memories.unarchive_all(workspace, memories)
    if action == "move":
        if not (space := visit.form.get("to", "").strip()):
            raise InvalidInput("Name the space to move them to.")
        return operations.memories.revise_all(workspace, memories, {"space": space})
    known = {tag for each in memories for tag in each.tags}
    if not (tags := items_typed("tags", visit.form.get("tags", ""), known)):
        raise InvalidInput("Name a tag.")
    if action == "tag":
        return operations.memories.revise_all(workspace, memories, {}, add_tags=tags)
    return operations.memories.revise_all(workspace, memories, {}, remove_tags=tags)


def _chosen(visit: PageRequest) -> list[Memory]:
    if "all" not in visit.query:
        return operations.memories.chosen(visit.workspace, visit.query.getlist("id"), anywhere=True)
    text = visit.query.get("q", "").strip()
    asked = filters_of(visit) | ({"query": text} if text else {})
    return operations.memories.chosen(visit.workspace, asked or {"space": [visit.book.space, "global"]})


def _seen(memories: Sequence[Memory]) -> str:
    return digest(repr(sorted((each.id, each.version) for each in memories)))


def _search(visit: PageRequest) -> str:
    """The search that they were chosen from, at the page that the person was on."""
    asked = {name: each for name, each in visit.query.items() if name not in ("id", "all", "page", "from")}
    return visit.url("search", **asked, page=visit.query.get("from"))


ROUTES = [page("/memories", bulk_page), form("/memories", act)]
