"""What an event does to the store, and what it injects. Nothing here reads the host's machine."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from mossbook.core.errors import MossbookError, StoreError
from mossbook.core.event import PROMPT_TOKENS, START_TOKENS, Event
from mossbook.events.control import Given, latest_pause, note_injection, outside, pauses
from mossbook.hosts import hooks_of
from mossbook.sessions import lifecycle
from mossbook.sessions.lifecycle import Caller
from mossbook.sessions.records import Session
from mossbook.text.prompt_tags import merged, wrapper
from mossbook.workspace.project import Place
from mossbook.workspace.workspace import Workspace, known_ids

_RECALLED_CHARACTERS, _RECALLED_FILES = 160, 2
_CHARACTERS = 9_000  # Claude Code shows only a preview of more than 10,000


def handle(workspace: Workspace, event: Event, tell: Callable[[str], None]) -> str:
    """The text to inject, which is often none. `tell` takes notices for the person."""
    workspace = replace(workspace, session=event["session"], instructions=event.get("instructions", []))
    caller = Caller(Place(event["worktree"], event["branch"]), event["session"], event["host"])
    with lifecycle.reading(workspace) as ledger:
        pause, session = latest_pause(ledger), lifecycle.find(ledger, caller)
    is_paused = pause is not None and pause.until is None
    is_fork = event["moment"] == "start" and event.get("cause") == "fork"
    if (is_fork or event.get("held")) and not is_paused:
        session = _inherit(workspace, caller, event) or session
    if event["moment"] == "end" and (session or not is_paused):
        _end(workspace, caller, event)
    elif is_paused:
        return ""
    elif is_fork:  # it has the rest already
        from mossbook.sessions.render import handle_note

        return wrapper([handle_note(event["session"])])
    elif event["moment"] == "start":
        return _restore(workspace, caller, event, tell)
    elif event["moment"] == "subagent":
        from mossbook.recall import profile

        return profile.packed(workspace.by_keywords(), profile.members(workspace), START_TOKENS).text
    elif event["moment"] == "prompt":
        return _prompt(workspace, caller, event, session, tell)
    else:
        with lifecycle.reading(workspace) as ledger:
            for span in pauses(ledger) if pause else ():
                event = outside(span, event)
        _record(workspace, caller, event)
        if event.get("learn"):
            from mossbook.events.learning import after_reply

            after_reply(workspace, event, tell)
    return ""


def _end(workspace: Workspace, caller: Caller, event: Event) -> None:
    with lifecycle.writing(workspace) as ledger:
        session = lifecycle.find(ledger, caller) or lifecycle.fresh(ledger, caller)
        lifecycle.end(ledger, session, event.get("cause") or None)


def _inherit(workspace: Workspace, caller: Caller, event: Event) -> Session | None:
    with workspace.reading() as (reader, spaces):
        held = known_ids(reader, spaces, event.get("held", []))
    with suppress(StoreError), lifecycle.writing(workspace, best_effort=True) as ledger:
        return lifecycle.keep(ledger, lifecycle.having_seen(lifecycle.active(ledger, caller), held))
    return None


def _record(workspace: Workspace, caller: Caller, event: Event) -> None:
    # Each moment imports only its own part, since the host waits for it.
    from mossbook.events.capture import record

    record(workspace, caller, event)


def _restore(workspace: Workspace, caller: Caller, event: Event, tell: Callable[[str], None]) -> str:
    from mossbook.sessions.restore import restore

    by_keywords = workspace.by_keywords()
    is_blank = event.get("cause") != "resume"  # a conversation that is reopened still has what it saw
    for budget in (START_TOKENS, START_TOKENS // 3):
        restored = restore(
            by_keywords, caller, budget=budget, filed=event.get("state_file", {}), blank=is_blank
        )
        if len(restored.fitted.text) <= _CHARACTERS:
            break
    if event["moment"] == "start" and event.get("cause") != "compact":
        for notice in restored.fitted.for_person:
            tell(f"Mossbook: {notice}")
    quotes = (each for shown in restored.checkpoints for each in shown.quotes.values())
    with suppress(StoreError), lifecycle.writing(workspace, best_effort=True) as ledger:
        note_injection(
            ledger,
            event,
            restored.fitted.text,
            [*restored.fitted.ids, *quotes],
            [*map(Given, restored.fitted.ids)],
        )
        lifecycle.sweep(ledger)
    return restored.fitted.text


def _prompt(
    workspace: Workspace, caller: Caller, event: Event, session: Session | None, tell: Callable[[str], None]
) -> str:
    from mossbook.sessions.tasks import only_goes_on
    from mossbook.text.language import is_small_talk

    prompt = "\n".join(each["text"] for each in event.get("messages", []))
    restores = session and session.compacted and not hooks_of(event["host"]).starts_after_compaction
    work = "" if restores else _named_work(workspace, caller, event, prompt)
    with suppress(StoreError):  # a busy store can still be searched, and the transcript has the prompt too
        _record(workspace, caller, event)
    is_idle = is_small_talk(prompt) or only_goes_on(prompt)
    earlier = _referred_to(workspace, session, prompt, is_idle) if session and not work else ""
    if is_idle and not earlier:
        return _restore(workspace, caller, event, tell) if restores else work
    from mossbook.events.prompt import context_for, found_for

    found, lines = None, []
    try:
        found = found_for(workspace, earlier) if is_idle else found_for(workspace, prompt, earlier)
    except MossbookError:
        if not restores:  # which needs no model; the next prompt reports the fault
            raise
    finally:  # a search that fails must not cost the person a rule
        if event.get("learn") and not is_idle:
            from mossbook.events.learning import at_prompt

            lines = at_prompt(workspace, caller, event, tell)
    restored = _restore(workspace, caller, event, tell) if restores else ""
    if found is None:
        return restored
    if restores:  # which may have given the work and the memories already
        work = _named_work(workspace, caller, event, prompt)
        with lifecycle.reading(workspace) as ledger:
            session = lifecycle.find(ledger, caller)
    if work:
        from mossbook.text.token_budget import estimate_tokens

        taken = event.get("taken", {})
        event = {**event, "taken": {**taken, "tokens": taken.get("tokens", 0) + estimate_tokens(work)}}
    context = context_for(workspace, caller, event, found, lines, session.seen if session else [])
    return merged(merged(restored, work), context)


def _referred_to(workspace: Workspace, session: Session, prompt: str, is_idle: bool) -> str:
    """What "yes" agrees to, or the work in hand for a prompt such as "now add tests for it"."""
    from mossbook.text.requests import is_assent, leans_on_earlier, proposal_in

    if not (is_assent(prompt) if is_idle else leans_on_earlier(prompt)):
        return ""
    with lifecycle.reading(workspace) as ledger:
        checkpoint = ledger.checkpoint(session.handle, automatic=True)
    if not checkpoint or checkpoint.finished:
        return ""
    if is_idle:
        return "" if checkpoint.awaits_reply else proposal_in(checkpoint.quick_resume)
    said = [each["text"] for each in checkpoint.prompts if each["kind"] != "constraint"]
    before = [each for each in (checkpoint.task, *said) if each != " ".join(prompt.split())]
    requests = [each[:_RECALLED_CHARACTERS] for each in dict.fromkeys(before[-1:] + before[:1])]
    proposal = proposal_in(checkpoint.quick_resume) if is_assent(prompt) else ""
    names = [each.rpartition("/")[2] for each in checkpoint.files[:_RECALLED_FILES]]
    return " ".join(filter(None, [proposal, *requests, *names]))


def _named_work(workspace: Workspace, caller: Caller, event: Event, prompt: str) -> str:
    """The checkpoint that "continue the migration" asks for, when the start gave another."""
    from mossbook.sessions.tasks import subject_to_go_on_with

    if not (subject := subject_to_go_on_with(prompt)):
        return ""
    from mossbook.sessions.restore import recalled

    text, quoted = recalled(
        workspace, caller, subject, PROMPT_TOKENS - event.get("taken", {}).get("tokens", 0)
    )
    if text:
        with suppress(StoreError), lifecycle.writing(workspace, best_effort=True) as ledger:
            note_injection(ledger, event, text, quoted)
    return text
