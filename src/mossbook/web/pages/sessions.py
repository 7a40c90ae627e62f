"""Sessions: what each was doing, what it was given, and its continuity score."""

from mossbook import operations
from mossbook.web.pages.request import PageRequest, Shown, page, paged, show

_SESSIONS = 12  # to a page
_QUERIES, _FOUND = 20, 3


def sessions_page(visit: PageRequest) -> Shown:
    latest = operations.sessions.list_sessions(visit.workspace, visit.page * _SESSIONS + 1)
    pages = paged(latest, visit.page, _SESSIONS)
    rows = operations.sessions.summaries(visit.workspace, pages.items)
    return show(
        "sessions.html", visit, rows=rows, pages=pages, is_paused=operations.hooks.is_paused(visit.workspace)
    )


def session_page(visit: PageRequest) -> Shown:
    handle = visit.query.get("handle", "")  # not in the path, since a handle may be any text
    session, score, checkpoints, queries, injection = operations.sessions.session_detail(
        visit.workspace, handle, _QUERIES
    )
    return show(
        "session.html",
        visit,
        session=session,
        score=score,
        checkpoints=checkpoints,
        queries=[(each, each.found[:_FOUND]) for each in queries],
        memories=visit.memories(
            [*session.given, *(found for each in queries for found in each.found[:_FOUND])]
        ),
        injection=injection,
    )


ROUTES = [page("/sessions", sessions_page), page("/sessions/one", session_page)]
