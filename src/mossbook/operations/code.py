"""Memories about code in a team: the server keeps the anchors, and each member's machine has the checkout."""

from collections.abc import Mapping
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput
from mossbook.core.records import RecordKind
from mossbook.recall import code
from mossbook.recall.code import Unnoted, announce, checking_seconds, noted_in, work_through
from mossbook.text import values
from mossbook.text.secrets import redact_data
from mossbook.workspace.workspace import Workspace, known_ids

__all__ = ["Unnoted", "announce", "checking_seconds", "for_member", "noted_in", "work_through"]

_ANCHOR_CHARACTERS = 16_000_000  # of all in one request


def for_member(workspace: Workspace, posted: Mapping[str, Any]) -> dict[str, Any]:
    """Keeps `anchors` and what is `stale`. Returns those of `ids`, and what is unnoted there or `after`."""
    from mossbook.exchange.native.lines import fits

    given = values.data(values.mapping(posted.get("anchors"), "anchors"), "anchors", _ANCHOR_CHARACTERS)
    if not all(fits(each, RecordKind.ANCHOR.rules.shape) for each in given.values()):
        raise InvalidInput("An anchor is not as Mossbook writes one. Upgrade Mossbook on this machine.")
    code.keep(workspace, {key: redact_data(each)[0] for key, each in given.items()})
    if stale := values.data(values.mapping(posted.get("stale"), "stale"), "stale", _ANCHOR_CHARACTERS):
        if not all(fits(each, RecordKind.STALE.rules.shape) for each in stale.values()):
            raise InvalidInput("stale must list sentences under each id. Upgrade Mossbook on this machine.")
        code.report(workspace, redact_data(stale)[0])
    if "after" in posted:
        unnoted, after = code.unnoted_after(workspace, values.whole(posted["after"], "after", 0, 2**62))
        return {"unnoted": unnoted, "after": after}
    ids = [values.filled(each, "An id") for each in values.items(posted.get("ids"), "ids", limits.LIST_ITEMS)]
    with workspace.reading() as (reader, spaces):
        found = list(reader.current(known_ids(reader, spaces, ids)).values())
        return {
            "anchors": code.anchors_of(reader, spaces, [each.memory for each in found]),
            "stale": code.reported(reader, spaces, [each.memory for each in found]),
            "unnoted": code.unnoted(reader, spaces, found, workspace.now()) if posted.get("written") else [],
        }
