"""Sessions: what each was doing, what it was given, and its continuity score."""

from mossbook import operations
from mossbook.web.pages.request import Done, PageRequest, Shown, form, page, paged, show
from mossbook.web.pages.search import SIGNALS

_SESSIONS, _PROMPTS, _VERDICTS = 12, 10, 50  # to a page
_QUERIES, _FOUND = 20, 3


def sessions_page(visit: PageRequest) -> Shown:
    latest = operations.sessions.list_sessions(visit.workspace, visit.page * _SESSIONS + 1)
    pages = paged(latest, visit.page, _SESSIONS)
    rows = operations.sessions.summaries(visit.workspace, pages.items)
    return show(
        "sessions.html",
        visit,
        rows=rows,
        pages=pages,
        is_paused=operations.hooks.is_paused(visit.workspace),
        verdicts=len(operations.memories.verdicts(visit.workspace)),
    )


def session_page(visit: PageRequest) -> Shown:
    handle = visit.query.get("handle", "")  # not in the path, since a handle may be any text
    detail = operations.sessions.session_detail(visit.workspace, handle, _QUERIES, visit.page * _PROMPTS + 1)
    injected = paged(detail.injected, visit.page, _PROMPTS)
    # A prompt's own search is in the query log too.
    prompted = {frozenset(one.id for one in each.given) for each in detail.injected}
    queries = [each for each in detail.queries if each.text and frozenset(each.found) not in prompted]
    return show(
        "session.html",
        visit,
        **{**detail._asdict(), "queries": [(each, each.found[:_FOUND]) for each in queries]},
        moments=[(each, operations.sessions.given_at(visit.workspace, each)) for each in injected.items],
        pages=injected,
        memories=visit.memories(
            [
                *detail.session.given * (not detail.injected),
                *(found for each in queries for found in each.found[:_FOUND]),
            ]
        ),
        signals=SIGNALS,
        ruled_out={each.key for each in operations.memories.verdicts(visit.workspace)},
        verdict_key=operations.memories.verdict_key,
    )


def verdicts_page(visit: PageRequest) -> Shown:
    pages = paged(operations.memories.verdicts(visit.workspace), visit.page, _VERDICTS)
    memories = visit.memories(each.memory_id for each in pages.items)
    return show("verdicts.html", visit, pages=pages, memories=memories)


def judge(visit: PageRequest) -> Done:
    back = visit.back or visit.url("sessions", "irrelevant")
    if key := visit.form.get("take_back"):
        operations.memories.take_back(visit.workspace, key)
        return Done(back, "Taken back. It may be given for such prompts again.")
    notices = operations.memories.mark_irrelevant(
        visit.workspace, visit.form.get("id"), visit.form.get("query")
    )
    return Done(back, "It will not be given for prompts like that one.", None, notices)


ROUTES = [
    page("/sessions", sessions_page),
    page("/sessions/one", session_page),
    page("/sessions/irrelevant", verdicts_page),
    form("/sessions/irrelevant", judge),
]
