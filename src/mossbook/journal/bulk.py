"""Many memories at once: choosing them, and changing them all in one change or not at all."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from mossbook.core import limits
from mossbook.core.errors import Conflict, InvalidInput
from mossbook.core.history import Change
from mossbook.core.memory import Memory, differences, tag_key
from mossbook.core.space import GLOBAL
from mossbook.journal import fields
from mossbook.journal.edit import editing
from mossbook.journal.write import as_written, embed_written, redaction_notices, return_notices
from mossbook.recall.results import Hit, Match
from mossbook.recall.search import Options, search
from mossbook.text import values
from mossbook.text.secrets import redact
from mossbook.workspace.workspace import Workspace, find, find_readable

Many = Iterable[str | Memory | Hit] | Mapping[str, Any]  # these, or all that pass some filters and a `query`

_PERSONAL = ("content", "summary", "source_key", "related")  # no two memories should be given the same
_NAMED = 5  # memories, in a notice or an error


def is_many(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes)


def chosen(workspace: Workspace, which: object, *, anywhere: bool = False) -> list[Memory]:
    """Each once. A bare id must be of this space, as for a single edit, unless it may be `anywhere`."""
    if isinstance(which, Mapping):
        return _matching(workspace, which)
    found: dict[str, Memory] = {}
    with workspace.reading() as (reader, spaces):
        for item in values.items(which, "ids", limits.RESULTS):
            seen = item.memory if isinstance(item, Hit) else item
            if isinstance(seen, Memory):
                memory = seen
            else:
                memory = find_readable(workspace, reader, spaces, seen)
                if (
                    not anywhere
                    and memory.origin != "bank"
                    and memory.space not in (spaces.current_name, GLOBAL)
                ):
                    raise InvalidInput(
                        f"{memory.id} is in the space {memory.space!r}, not {spaces.current_name!r}. "
                        f"Work in that space to change it (`--space {memory.space}`)."
                    )
            if memory.origin == "bank":
                raise InvalidInput(f"{memory.id} is a section of a file in the bank. Leave it out.")
            found.setdefault(memory.id, memory)
    return list(found.values())


def _matching(workspace: Workspace, given: Mapping[str, Any]) -> list[Memory]:
    """A search ranks everything, so a query takes only its strong matches and what has all of its words."""
    given = {name: list(each) if isinstance(each, Iterator) else each for name, each in given.items()}
    blank = [str(name) for name, each in given.items() if _is_blank(each)]
    if blank or not given:  # an unset variable in a script must not choose the whole store
        raise InvalidInput(
            f"{', '.join(blank) or 'The choice'} is empty, so nothing was changed. "
            "Give a query or a filter; the status `all` chooses every memory."
        )
    filters = dict(given)
    query = values.text(filters.pop("query", ""), "query", limits.QUERY_CHARACTERS)
    found = search(workspace, query, filters, Options(limit=limits.RESULTS + 1, exact=True))
    asked = len(found.query.keywords)

    def passes(match: Match) -> bool:
        has_all = asked > 0 and match.counts is not None and bool(match.counts[:asked].all())
        return not query or match.hit.strong or has_all

    if len(found.matches) > limits.RESULTS and passes(found.matches[-1]):
        raise InvalidInput(f"More than {limits.RESULTS:,} memories match. Narrow it, by date for instance.")
    return [each.hit.memory for each in found.matches if passes(each) and each.hit.memory.origin != "bank"]


def _is_blank(value: object) -> bool:
    """As a filter would read it, which is as no condition at all."""
    items = values.items(value, "A filter")
    return all(each is None or each == {} or str(each).strip() in ("", "{}") for each in items)


class Revised(NamedTuple):
    memories: list[Memory]  # after a dry run, as they still are
    changed: int  # the others were so already
    change: Change | None
    notices: list[str]


def revise_all(
    workspace: Workspace,
    memories: Sequence[Memory],
    given: Mapping[str, Any],
    *,
    add_tags: object = None,
    remove_tags: object = None,
    operation: str = "update",
    reason: object = None,
    dry_run: object = False,
) -> Revised:
    """Each must still be at the version that was chosen."""
    if personal := [name for name in _PERSONAL if name in given]:
        raise InvalidInput(f"Set {', '.join(personal)} in a call of its own, for one memory.")
    now, why = workspace.now(), fields.reason(reason)
    checked, secrets = fields.check(given, now)
    added, in_tags = fields.check({"tags": add_tags}, now)
    secrets += in_tags + (redact(reason)[1] if isinstance(reason, str) else [])
    removed = {tag_key(each) for each in values.labels(remove_tags, "remove_tags")}

    def revised(memory: Memory) -> Memory:
        after = fields.revised(memory, checked)
        kept = [each for each in after.tags if tag_key(each) not in removed]
        known = set(map(tag_key, kept))
        new = [each for each in added["tags"] or [] if tag_key(each) not in known]
        return replace(after, tags=values.items(kept + new, "tags"))

    planned = list(map(revised, memories))
    keys = Counter((each.space, each.source_key) for each in planned)
    if twins := [each.id for each in planned if each.source_key and keys[each.space, each.source_key] > 1]:
        raise Conflict(f"{', '.join(twins[:_NAMED])} would share a source_key in one space. Leave some out.")
    if values.flag(dry_run, "dry_run") or not memories:
        count = sum(bool(differences(*pair)) for pair in zip(memories, planned, strict=True))
        return Revised(list(memories), count, None, [])
    with editing(workspace, operation) as edit:
        current = edit.writer.current([each.id for each in memories])
        for seen in memories:
            revision = current.get(seen.id)
            if not revision or revision.space_id not in edit.spaces.reachable:
                revision = find(edit.writer, edit.spaces, seen.id)  # which says why not
            if revision.memory.version != seen.version:
                raise Conflict(
                    f"{seen.id} changed after it was chosen, so nothing was changed. Choose again."
                )
            edit.revise(revised(edit.adopt(revision)), why)
    returned = [each for pair in zip(memories, planned, strict=True) for each in return_notices(*pair)]
    notices = redaction_notices(list(dict.fromkeys(secrets))) + returned[:_NAMED]
    if len(returned) > _NAMED:
        notices.append(f"{len(returned) - _NAMED:,} more of them had been replaced too.")
    notices += embed_written(workspace, edit) if checked.get("status") != "archived" else []
    return Revised([as_written(edit, each) for each in memories], len(edit.written), edit.change, notices)


def archive_all(
    workspace: Workspace, memories: Sequence[Memory], reason: object, dry_run: object = False
) -> Revised:
    values.filled(reason, "reason", limits.NOTE_CHARACTERS)
    given = {"status": "archived"}
    return revise_all(workspace, memories, given, operation="archive", reason=reason, dry_run=dry_run)


def unarchive_all(workspace: Workspace, memories: Sequence[Memory], dry_run: object = False) -> Revised:
    """What is dormant or under review is not in the archive, and stays as it is."""
    archived = [each for each in memories if each.status == "archived"]
    return revise_all(workspace, archived, {"status": "active"}, operation="unarchive", dry_run=dry_run)
