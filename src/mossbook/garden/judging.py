"""Asking the judge about pairs of statements, and never twice."""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from mossbook.core.errors import ModelError, MossbookError
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest
from mossbook.core.memory import Memory
from mossbook.inference.cache import hub_is_offline
from mossbook.inference.loading import NotDownloaded
from mossbook.inference.protocols import Judge
from mossbook.workspace.workspace import Workspace

Model = TypeVar("Model")
Pair = tuple[Memory, Memory]

_KEPT = 100_000
_SAME = 0.7
_CONTRARY = 0.45  # low, since the guards have already set aside what merely differs


@dataclass(frozen=True, slots=True)
class Verdict:
    entailment: float  # the weaker direction
    contradiction: float  # the mean of both

    @property
    def is_same(self) -> bool:
        return self.entailment >= _SAME

    @property
    def is_contrary(self) -> bool:
        return self.contradiction >= _CONTRARY


def ready(workspace: Workspace, load: Callable[..., Model]) -> Model:
    """Where a call may not wait for a download, it fails now, and the model is fetched for the next."""

    def fetch() -> None:
        with suppress(ModelError):  # the next call gives the reason
            load(download=True)

    try:
        return load()
    except NotDownloaded:
        if workspace.models.patient or workspace.settings.offline or hub_is_offline():
            raise
    threading.Thread(target=fetch, name="mossbook-download", daemon=True).start()
    raise ModelError("The model is being downloaded now. Try again in a few minutes.")


def verdicts_on(judge: Judge, pairs: Sequence[tuple[str, str]]) -> list[Verdict]:
    odds = judge.compare([*pairs, *((other, one) for one, other in pairs)]).tolist()
    return [
        Verdict(round(min(forth[0], back[0]), 3), round((forth[2] + back[2]) / 2, 3))
        for forth, back in zip(odds[: len(pairs)], odds[len(pairs) :], strict=True)
    ]


class Verdicts:
    """The cache is a disposable file of digests and numbers. It holds no text."""

    def __init__(self, judge: Judge, state_folder: str, space_ids: Sequence[str]) -> None:
        self._judge = judge
        self._path = Path(state_folder).expanduser() / "verdicts" / digest(f"{judge.name} {space_ids[0]}")
        self._known = _read(self._path)

    def known(self, pair: Pair) -> Verdict | None:
        return self._known.get(_key(pair))

    def ask(self, pairs: Sequence[Pair]) -> None:
        texts = [(one.content, other.content) for one, other in pairs]
        self._known.update(zip(map(_key, pairs), verdicts_on(self._judge, texts), strict=True))

    def save(self) -> None:
        kept = {
            key: [each.entailment, each.contradiction] for key, each in list(self._known.items())[-_KEPT:]
        }
        with suppress(OSError, MossbookError):  # planning succeeds on a read-only disk
            private_folder(self._path.parent)
            write_atomically(self._path, json.dumps(kept).encode())


def _key(pair: Pair) -> str:
    return digest("\0".join(sorted(f"{each.id} {each.content}" for each in pair)))


def _read(path: Path) -> dict[str, Verdict]:
    try:
        return {key: Verdict(*map(float, odds)) for key, odds in json.loads(path.read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError, RecursionError):
        return {}
