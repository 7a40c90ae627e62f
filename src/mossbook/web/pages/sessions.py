"""Sessions: what each was doing, what it was given, and its continuity score."""

from mossbook.core.errors import NotFound, shown
from mossbook.events.control import is_paused, last_injection
from mossbook.operations.sessions import described
from mossbook.sessions import lifecycle
from mossbook.sessions.score import measure
from mossbook.web.pages.request import PageRequest, Shown, page, paged, show

_SESSIONS = 12  # to a page
_QUERIES, _FOUND = 20, 3


def sessions_page(visit: PageRequest) -> Shown:
    with lifecycle.reading(visit.workspace) as ledger:
        sessions = paged(lifecycle.latest(ledger, visit.page * _SESSIONS + 1), visit.page, _SESSIONS)
        every = ledger.checkpoints()
        rows = [
            (described(ledger, each, every), each.given, measure(ledger, each)) for each in sessions.items
        ]
    return show("sessions.html", visit, rows=rows, pages=sessions, is_paused=is_paused(visit.workspace))


def session_page(visit: PageRequest) -> Shown:
    handle = visit.query.get("handle", "")  # not in the path, since a handle may be any text
    with lifecycle.reading(visit.workspace) as ledger:
        session = ledger.session(handle) if handle.isprintable() else None
        if session is None or session.principal != ledger.principal:
            raise NotFound(f"There is no session {shown(handle)}. The sessions page lists them.")
        score, checkpoints = measure(ledger, session), ledger.checkpoints_of(handle)
        queries = ledger.reader.queries(ledger.spaces.own, session=handle, limit=_QUERIES)
    injection = last_injection(visit.workspace)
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
        injection=injection if injection and injection["session"] == handle else None,
    )


ROUTES = [page("/sessions", sessions_page), page("/sessions/one", session_page)]
