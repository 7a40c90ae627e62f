"""One event in two processes: a server does a hook's work, and the hook takes it back if no answer comes.

Durable writes are keyed, so that making one again adds nothing. Best-effort writes count things, so the hook
passes over as many of those as the server made.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple, cast

from mossbook.core.errors import StoreError
from mossbook.core.event import Event
from mossbook.core.records import RecordKind
from mossbook.sessions import lifecycle
from mossbook.store.protocol import Store, Writer
from mossbook.workspace.models import Models
from mossbook.workspace.workspace import Workspace


class Handover(NamedTuple):
    name: str = ""  # of the hook's call, the same in both processes

    # In the server.
    lender: Workspace | None = None  # whose store and models are used
    before_commit: Callable[[int], None] = lambda _: None  # raises if the hook has stopped waiting

    # In the hook, when no server has answered.
    committed: int | None = None  # what `before_commit` was last given; None if nothing can be recorded
    began: float = 0.0
    models: Models | None = None  # that it has begun to load

    def guarding(self, workspace: Workspace) -> Workspace:
        if not self.lender and not self.committed:
            return workspace
        return replace(workspace, store=cast(Store, _Guarded(workspace.store, self)))

    def given_already(self, workspace: Workspace, event: Event) -> str | None:
        """What the server recorded as injected, last of all, and the host never got."""
        if self.committed is None:
            return None
        with workspace.reading() as (reader, spaces):
            space = spaces.current
            record = reader.record(spaces.in_scope, RecordKind.INJECTION, space.id) if space else None
        if not record or record.updated_at < datetime.fromtimestamp(self.began, UTC):
            return None
        is_ours = (record.value["session"], record.value["moment"]) == (event["session"], event["moment"])
        return str(record.value["text"]) if is_ours else None

    def rest_of(self, workspace: Workspace, event: Event) -> Event:
        """An item of a to-do list has no key, so it is left out if the checkpoint was saved with it."""
        if self.committed is None or not event.get("todo_changes"):
            return event
        with lifecycle.reading(workspace) as ledger:
            checkpoint = ledger.checkpoint(event["session"], automatic=True)
        is_old_news = event["moment"] == "catch-up"
        at = datetime.fromisoformat(event["at"]) if is_old_news else datetime.fromtimestamp(self.began, UTC)
        return {**event, "todo_changes": []} if checkpoint and checkpoint.saved_at >= at else event


class _Guarded:
    def __init__(self, store: Store, handover: Handover) -> None:
        self._store, self._handover = store, handover
        self._best_efforts = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    @contextmanager
    def writing(self, *, best_effort: bool = False, **options: Any) -> Iterator[Writer]:
        self._best_efforts += best_effort
        if best_effort and self._best_efforts <= (self._handover.committed or 0):
            raise StoreError("A server has recorded this already.")  # passed over, as on a busy store
        with self._store.writing(best_effort=best_effort, **options) as writer:
            yield writer
            self._handover.before_commit(self._best_efforts)
