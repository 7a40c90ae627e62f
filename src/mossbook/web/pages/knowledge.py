"""The graph and its glossary, the decision timeline, and the skills."""

from mossbook.core.errors import InvalidInput, NotFound
from mossbook.core.memory import STATUSES
from mossbook.core.selection import Selection
from mossbook.knowledge.decisions import Decision, decisions, in_order
from mossbook.knowledge.episodes import is_on_record
from mossbook.web.pages.drawing import draw, draw_narrow
from mossbook.web.pages.routing import form, page
from mossbook.web.pages.visit import Done, Paged, Shown, Visit, paged, show

_NODES = {1: 18, 2: 30}  # drawn at each depth
_TERMS, _DECISIONS, _SKILLS = 60, 25, 20  # to a page
_ON_A_THEME = 100  # the best matches


def graph_page(visit: Visit) -> Shown:
    knowledge, of = visit.book.knowledge, visit.query.get("of", "").strip()
    depth = 2 if visit.query.get("depth") == "2" else 1
    terms = [] if of else knowledge.terms()
    centre = of or (max(terms, key=lambda each: len(each.memory.related)).memory.id if terms else "")
    graph, problem = None, None
    try:
        graph = knowledge.neighbours(centre, depth, limit=_NODES[depth]) if centre else None
    except (NotFound, InvalidInput) as error:
        problem = str(error)
    return show(
        "graph.html",
        visit,
        404 if problem else 200,
        of=of,
        depth=depth,
        problem=problem,
        graph=graph,
        drawing=draw(graph) if graph else None,
        narrow=draw_narrow(graph) if graph else None,
        labels={each.id: each.label for each in graph.nodes} if graph else {},
        terms=paged(terms, visit.page, _TERMS),
    )


def decisions_page(visit: Visit) -> Shown:
    theme = visit.query.get("q", "").strip()
    if not theme:
        return show("decisions.html", visit, theme=theme, decisions=_latest(visit), notices=[])
    found = decisions(visit.workspace, theme, considered=_ON_A_THEME)
    shown = paged(found[::-1], visit.page, _DECISIONS)
    return show("decisions.html", visit, theme=theme, decisions=shown, notices=found.notices)


def _latest(visit: Visit) -> Paged[Decision]:
    """Newest first, and without reading the whole log."""
    with visit.workspace.reading() as (reader, spaces):
        selection = Selection(spaces=spaces.in_scope, statuses=STATUSES, types=("decision",))
        offset = (visit.page - 1) * _DECISIONS
        found = reader.select(selection, limit=_DECISIONS + 1, offset=offset) if spaces.in_scope else []
        kept = [each for each in found[:_DECISIONS] if is_on_record(each.memory, visit.workspace.now())]
        return Paged(in_order(reader, kept, visit.workspace.zone)[::-1], visit.page, len(found) > _DECISIONS)


def skills_page(visit: Visit) -> Shown:
    return show("skills.html", visit, skills=paged(visit.book.knowledge.skills(), visit.page, _SKILLS))


def verify(visit: Visit) -> Done:
    """The mark vouches for the text that the person read, and no later one."""
    knowledge, is_verified = visit.book.knowledge, visit.form.get("verified") == "yes"
    if is_verified and str(knowledge.skill(visit.path["id"]).memory.version) != visit.form.get("version"):
        return Done(visit.url("skills"), "Not verified: the skill changed after you saw it. Read it again.")
    knowledge.verify_skill(visit.path["id"], is_verified)
    return Done(visit.url("skills"), "Verified." if is_verified else "No longer verified.")


ROUTES = [
    page("/graph", graph_page),
    page("/decisions", decisions_page),
    page("/skills", skills_page),
    form("/skills/{id}/verify", verify),
]
