"""Memories that the code has outgrown, and what would mend each."""

import re
from collections.abc import Iterator

from mossbook.checkout.drift import Drift
from mossbook.core.memory import Memory
from mossbook.core.records import Anchor
from mossbook.garden.plans.model import Action
from mossbook.garden.survey import Survey, Symptom
from mossbook.recall.code import drifts

_GIT_SECONDS = 30.0


def outgrown(survey: Survey) -> Iterator[Symptom]:
    for memory_id, (anchor, found) in drifts(survey.workspace, survey.live, _GIT_SECONDS).items():
        memory, detail = survey.revisions[memory_id].memory, " ".join(each.sentence for each in found)
        # A file that was split is followed by way of its symbols.
        split = {each.path for each in found if each.symbol}
        if found[0].path is None:
            actions = []  # its branch may yet be merged
        elif all(each.moved_to or (not each.symbol and each.path in split) for each in found):
            changes = _followed(memory, anchor, found)
            actions = [Action(type="UPDATE", reason=detail, ids=[memory_id], metadata=changes)]
        else:
            actions = [Action(type="UPDATE", reason=detail, ids=[memory_id], metadata={"status": "archived"})]
        yield Symptom("stale_code", detail, [memory_id], actions)


def _followed(memory: Memory, anchor: Anchor, found: list[Drift]) -> dict[str, object]:
    """A path gives way to where its symbols went. If they went different ways, a sentence says so."""
    text, paths = memory.content, memory.paths
    for path in dict.fromkeys(each.path or "" for each in found):
        moves = {each.symbol: each.moved_to for each in found if each.path == path}
        homes = {name: moves.get(name) or moves.get(None) or path for name in anchor["files"][path]}
        first = next(iter(homes.values()), None)
        new = first if len({*homes.values()}) == 1 else moves.get(None, path) or first
        spelling = anchor["spelled"].get(path, path).rstrip("/")
        old = re.compile(rf"(?<![\w/.-]){re.escape(spelling)}(?![\w-]|\.\w)", re.ASCII)
        replacement = str(new).replace("\\", r"\\")
        text, paths = old.sub(replacement, text), [old.sub(replacement, each) for each in paths]
        text += "".join(f"\n`{name}` is now in {home}." for name, home in homes.items() if home != new)
    changes = {"text": (text, memory.content), "paths": (paths, memory.paths)}
    return {name: after for name, (after, before) in changes.items() if after != before}
