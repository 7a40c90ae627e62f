"""Taking in a plan or a document that somebody offers."""

from mossbook.bank import drafts
from mossbook.core.errors import InvalidInput
from mossbook.garden import inbox
from mossbook.garden.inbox import Proposal
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

_DOCUMENT_KEYS = ("path", "title", "content", "tags", "heading", "reason")


def propose(workspace: Workspace, plan: object, document: object) -> Proposal:
    if (plan is None) == (document is None):
        raise InvalidInput("Give either a plan or a document. Propose them one at a time.")
    if plan is not None:
        return inbox.file_plan(workspace, plan)
    return inbox.file_document(workspace, _draft(workspace, document))


def _draft(workspace: Workspace, document: object) -> drafts.Draft:
    """Plain data is always drafted afresh, so that the diff which a person approves is ours."""
    if isinstance(document, drafts.Draft):
        return document
    given = {key: each for key, each in values.mapping(document, "document").items() if each is not None}
    values.only(given, "key of a document", _DOCUMENT_KEYS)
    return drafts.prepare(workspace, **{"content": "", "reason": "", **given})
