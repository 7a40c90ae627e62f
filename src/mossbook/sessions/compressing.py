"""Compression as part of a session: it feeds the score, and a filling window saves a checkpoint."""

from dataclasses import replace

from mossbook.core.errors import StoreError
from mossbook.sessions import activity, lifecycle
from mossbook.sessions.compression.compress import Compressed
from mossbook.sessions.lifecycle import Caller
from mossbook.sessions.measuring import counting
from mossbook.workspace.workspace import Workspace

_ROLES = {"Task": "user", "Last step": "assistant"}


def noted(workspace: Workspace, caller: Caller, compressed: Compressed) -> Compressed:
    if not compressed.target_reduction:
        return compressed
    try:
        with lifecycle.writing(workspace) as ledger:
            session = counting(
                lifecycle.active(ledger, caller),
                critical=compressed.critical_before,
                critical_kept=compressed.critical_after,
                tokens_to_free=compressed.target_reduction,
                tokens_freed=compressed.original_tokens - compressed.compressed_tokens,
            )
            lifecycle.keep(ledger, session)
            if compressed.zone:
                activity.note(ledger, session, activity.Activity(_said(compressed)), ledger.now)
    except StoreError as error:  # what left is stored already, so the caller may use the messages
        return replace(compressed, notices=[*compressed.notices, f"The session was not updated. {error}"])
    return compressed


def _said(compressed: Compressed) -> list[activity.Said]:
    lines = (line.partition(": ") for line in compressed.quick_resume.splitlines())
    return [activity.Said(_ROLES[label], text) for label, _, text in lines if label in _ROLES]
