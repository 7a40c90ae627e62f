"""What to tell someone whose search found nothing strong."""

from collections.abc import Mapping
from typing import Any

from mossbook.core.memory import is_live
from mossbook.recall.filters import select
from mossbook.recall.results import Hits
from mossbook.recall.search import Options, search
from mossbook.workspace.workspace import Workspace


def verdict(workspace: Workspace, query: str, filters: Mapping[str, Any], hits: Hits) -> str | None:
    if not query.strip() or any(hit.strong for hit in hits):
        return None
    if not filters.get("status"):
        archive = search(
            workspace, query, {**filters, "status": "all"}, Options(limit=3, catch_up_seconds=None)
        )
        strong = [hit.memory for hit in archive.hits() if hit.strong]
        then = select(filters, workspace.spaces(), workspace.now()).now or workspace.now()
        if ids := [memory.id for memory in strong if not is_live(memory, then)]:
            return f"Only archived or expired memories match strongly: {', '.join(ids)}."
    return "Nothing matches strongly; these are the closest." if hits else "Nothing matches."
