"""Saving the state of a task, and getting it back."""

from typing import Any

from mossbook.mcp.memory_tools import in_session
from mossbook.mcp.rendering import lines, listing
from mossbook.sessions import checkpoints
from mossbook.sessions.lifecycle import local_caller
from mossbook.sessions.resuming import resume_here
from mossbook.text.display import one_line
from mossbook.workspace.workspace import Workspace


def checkpoint(workspace: Workspace, finished: object = False, session: object = None, **state: Any) -> str:
    if state.get("task") == "":  # models send that for what they mean to leave out
        del state["task"]
    caller = local_caller(in_session(workspace, session))
    saved = checkpoints.save(workspace, caller, state, finished=finished)
    outcome = "Finished" if saved.checkpoint.finished else "Checkpoint saved"
    return lines(
        f"{outcome}: {one_line(saved.checkpoint.task, 80)} | session: {saved.session}", *saved.notices
    )


def resumed(workspace: Workspace, task: object, budget: int) -> str:
    result = resume_here(workspace, local_caller(workspace), task, budget)
    if not result.text and not result.omitted and not result.checkpoints:
        return lines(*result.notices, "There is nothing to resume: no open checkpoint, and no memory for it.")
    left_out = listing("Left out (see get_chunks)", result.omitted)
    return lines(*result.notices, result.text, left_out, result.assessment.message)
