"""Saving the state of a task, and getting it back."""

from typing import Any

from mossbook.mcp.memory_tools import in_session
from mossbook.mcp.render import lines, listing
from mossbook.sessions import checkpoints
from mossbook.sessions.lifecycle import local_caller
from mossbook.sessions.resume import resume
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import inert
from mossbook.workspace.workspace import Workspace


def checkpoint(workspace: Workspace, finished: object = False, session: object = None, **state: Any) -> str:
    if state.get("task") == "":  # models send that for what they mean to leave out
        del state["task"]
    caller = local_caller(in_session(workspace, session))
    saved = checkpoints.save(workspace, caller, state, finished=finished)
    outcome = "Finished" if saved.finished else "Checkpoint saved"
    task = inert(one_line(saved.task, 80))
    return lines(f"{outcome}: {task} | session: {saved.session}", *saved.notices)


def resumed(workspace: Workspace, task: object, budget: int) -> str:
    result, score = resume(workspace, task, budget)
    had_saved_state = score.factors["continuity"] is not None
    if not (result.text or result.omitted or had_saved_state):
        return lines(*result.notices, "There is nothing to resume: no open checkpoint, and no memory for it.")
    left_out = listing("Left out (see get_chunks)", result.omitted)
    return lines(*result.notices, result.text, left_out, score.message)
