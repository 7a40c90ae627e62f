"""Changing a memory that exists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import Conflict
from mossbook.core.memory import Memory, is_live
from mossbook.core.plain import strings
from mossbook.journal import fields, reading
from mossbook.journal.edit import editing
from mossbook.journal.remembering import as_written, embed_written, redaction_notices, remarks
from mossbook.text import values
from mossbook.text.secrets import redact
from mossbook.text.sentences import summarise
from mossbook.text.terms import terms
from mossbook.workspace.workspace import Workspace

_KEEP = "To set a summary, give it by itself."


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Corrected:
    before: Memory
    after: Memory
    notices: list[str]


def correct(
    workspace: Workspace,
    memory_id: object,
    given: Mapping[str, Any],
    *,
    operation: str = "update",
    reason: object = None,
    version: object = None,
) -> Corrected:
    """Set some fields. Nothing is written when they are set so already, which makes a retry harmless."""
    checked, secrets = fields.check(given, workspace.now())
    why = fields.reason(reason)
    secrets += redact(reason)[1] if isinstance(reason, str) else []
    expected = None if version is None else values.whole(version, "version", 1, 2**31)
    with editing(workspace, operation) as edit:
        before = edit.get(memory_id)
        outdated = None
        if "content" in checked and checked.get("summary"):
            versions = [each.memory for each in reading.revisions(edit.writer, edit.spaces, before.id)]
            outdated = checked.pop("summary") if _is_outdated(checked, versions) else None
        after = fields.revised(before, checked)
        after = replace(after, related=edit.resolved(after, before.related))
        is_retry = expected == before.version - 1 and after == before
        if expected not in (None, before.version) and not is_retry:
            raise Conflict(
                f"{before.id} is at version {before.version}, not {expected}: it changed since you read it. "
                "Read it again, and redo the edit on that version."
            )
        edit.revise(after, why)
    notices = redaction_notices(secrets) + embed_written(workspace, edit)[1]
    after = as_written(edit, after) if before.id in edit.written else before
    notices += stale_notices(before, after)
    if outdated and outdated.split() != before.summary.split() and outdated != after.summary:
        notices.append(
            f"The summary given describes an earlier text of {before.id}, and was not kept. {_KEEP}"
        )
    if not checked.keys() & {"status", "expires"} and not is_live(after, edit.now):
        state = f"superseded by {after.superseded_by}" if after.superseded_by else "archived or expired"
        notices.append(f"{after.id} is {state}, so searches still leave it out.")
    return Corrected(before, after, notices + remarks(workspace, before, after))


def _is_outdated(checked: Mapping[str, Any], versions: Sequence[Memory]) -> bool:
    """Whether the summary was written for another text, as in a retry or an edit of an old reading."""
    described = {each.content for each in versions if each.summary.split() == checked["summary"].split()}
    return bool(described) and checked["content"] not in described


def stale_notices(before: Memory, after: Memory) -> list[str]:
    """What a change of text has outdated, for whoever made it."""
    if before.content == after.content:
        return []
    notices = []
    if summarise(after.content) == after.summary != before.summary != summarise(before.content):
        notices.append(
            f"The summary written for {before.id} described its old text, and is now the opening of the new. "
            + _KEEP
        )
    # These cannot be derived again, and may well be right still.
    dropped = set(terms(before.content)).difference(terms(after.content))
    kept = {
        name: getattr(after, name)
        for name in ("context_notes", "tags", "surface_tags")
        if getattr(after, name) == getattr(before, name)
    }
    kept["extra"] = [value for key, value in after.extra.items() if before.extra.get(key) == value]
    if stale := [name for name, value in kept.items() if dropped & {*terms(" ".join(strings(value)))}]:
        notices.append(
            f"Words that left the text of {before.id} are still in its {', '.join(stale)}. Check that too."
        )
    return notices


def archive(workspace: Workspace, memory_id: object, reason: object) -> Corrected:
    values.filled(reason, "reason", limits.NOTE_CHARACTERS)
    return correct(workspace, memory_id, {"status": "archived"}, operation="archive", reason=reason)


def unarchive(workspace: Workspace, memory_id: object) -> Corrected:
    return correct(workspace, memory_id, {"status": "active"}, operation="unarchive")
