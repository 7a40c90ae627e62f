"""Saving the state of a task, and getting it back."""

from typing import TYPE_CHECKING, Annotated

from mossbook import operations
from mossbook.core.ids import short_id
from mossbook.mcp.render import lines, listing
from mossbook.mcp.tool import SessionHandle, Tools, array, boolean, present, string
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import inert

if TYPE_CHECKING:
    from mossbook.workspace.workspace import Workspace

Items = Annotated[object, array()]

TOOLS = Tools()


@TOOLS.add(
    "Save the state of your task, for you or another agent to resume. Give each list whole.", always_load=True
)
def checkpoint(
    workspace: "Workspace",
    task: Annotated[object, string()] = None,
    done: Items = None,
    in_progress: Items = None,
    next: Items = None,
    blockers: Items = None,
    quick_resume: Annotated[object, string("Where you are, in a sentence or two")] = None,
    counters: Annotated[object, string("A JSON object of numbers")] = None,
    finished: Annotated[object, boolean("The task is complete")] = False,
    session: SessionHandle = None,
) -> str:
    lists = {"done": done, "in_progress": in_progress, "next": next, "blockers": blockers}
    named = None if task == "" else task  # models send that for what they mean to leave out
    state = present({"task": named, **lists, "quick_resume": quick_resume, "counters": counters})
    saved = operations.sessions.save_checkpoint(
        operations.memories.in_session(workspace, session), state, finished=finished
    )
    outcome = "Finished" if saved.finished else "Checkpoint saved"
    title = inert(one_line(saved.task, 80))
    return lines(f"{outcome}: {title} | session: {saved.session}", *map(inert, saved.notices))


def resumed(workspace: "Workspace", task: object, budget: int) -> str:
    result, score = operations.sessions.resume(workspace, task, budget)
    had_saved_state = score.factors["continuity"] is not None
    if not (result.text or result.omitted or had_saved_state):
        return lines(
            *map(inert, result.notices),
            "There is nothing to resume: no open checkpoint, and no memory for it.",
        )
    left_out = listing("Left out (see get_chunks)", map(short_id, result.omitted))
    # A factor with nothing to measure counts as 1, which tells an agent nothing.
    is_measured = any(each is not None for each in score.factors.values())
    advice = score.message.partition(" Nothing to measure")[0] * is_measured
    return lines(*map(inert, result.notices), result.text, left_out, advice)
