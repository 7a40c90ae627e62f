"""This machine's use of the language model: one request at a time, a daily cap, and rest after a failure.

The state folder holds counts, times, digests and our own error messages, and no text of a conversation.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from mossbook.core.clock import Clock, system_clock
from mossbook.core.errors import ModelError
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest
from mossbook.core.records import Finding
from mossbook.text.display import counted
from mossbook.workspace.settings import Settings

if TYPE_CHECKING:
    from mossbook.inference.llm import Command, Prompt, Server

Answer = TypeVar("Answer")

DAILY_REQUESTS = 50

_DAY = 86_400
_NEWS_SHOWN = 5
_FIRST_REST, _LONGEST_REST = 60, 6 * 3_600


class NotNow(ModelError):
    """Nothing was sent, and nothing is wrong with what was to be sent."""


@dataclass(slots=True)
class _Use:
    model: str = ""  # a digest of the settings, so that mending them ends a rest
    requests: list[float] = field(default_factory=list)  # of the last day
    answered: float = 0.0  # when it last made sense
    failures: int = 0  # since then
    failure: str = ""
    rests_until: float = 0.0


@dataclass(slots=True)
class News:
    """What came of the model's work in one checkout, of which the person has not been told."""

    stored: list[str] = field(default_factory=list)  # ids of memories
    filed: int = 0  # proposals


def add_news(settings: Settings, worktree: str, news: News) -> None:
    if news.stored or news.filed:
        earlier = read_state(path := _news_path(settings, worktree), News)
        write_state(path, News(earlier.stored + news.stored, earlier.filed + news.filed))


def take_news(settings: Settings, worktree: str) -> list[str]:
    """Notices, each given once."""
    news = read_state(path := _news_path(settings, worktree), News)
    with suppress(OSError):
        path.unlink()
    shown = " ".join(map(str, news.stored[-_NEWS_SHOWN:]))
    stored = f"stored {counted(len(news.stored), 'memory')}, lately {shown}. To drop one: mossbook archive ID"
    filed = f"proposed {counted(news.filed, 'memory')}. To decide: mossbook garden review"
    return [
        f"Mossbook's language model {text}"
        for text, some in ((stored, news.stored), (filed, news.filed))
        if some
    ]


def _news_path(settings: Settings, worktree: str) -> Path:
    return folder_of(settings) / "news" / digest(f"{settings.server or settings.store} {worktree}")


def is_configured(settings: Settings) -> bool:
    return bool(settings.llm or settings.llm_url or settings.llm_command)


def is_own_child() -> bool:
    """Whether this process was started by `llm_command`, or by whatever else has turned the hooks off."""
    return os.environ.get("MOSSBOOK_HOOKS", "") == "off"


def rest_after(failures: int) -> int:
    return min(_FIRST_REST << min(failures - 1, 20), _LONGEST_REST)


def folder_of(settings: Settings) -> Path:
    return Path(settings.state_folder).expanduser() / "llm"


def read_state(path: Path, shape: Callable[..., Answer]) -> Answer:
    """A file that is missing or damaged starts afresh."""
    blank: Any = shape()
    with suppress(OSError, ValueError, TypeError, AttributeError, RecursionError):
        saved = json.loads(path.read_bytes())
        if all(type(value) is type(getattr(blank, name)) for name, value in saved.items()):
            return shape(**saved)
    return shape()


def write_state(path: Path, state: Any) -> None:
    try:
        private_folder(path.parent)
        write_atomically(path, json.dumps(asdict(state)).encode())
    except OSError as error:
        raise _unwritable(path.parent, error) from None


def _unwritable(folder: Path, error: OSError) -> ModelError:
    return ModelError(f"Cannot write to {folder}: {error.strerror}. Check its permissions.")


class Allowance:
    """`ask` is for use inside `turn`."""

    def __init__(self, settings: Settings, clock: Clock = system_clock) -> None:
        self._settings, self._clock, self._folder = settings, clock, folder_of(settings)
        self.model = digest(
            repr([settings.llm, settings.llm_url, settings.llm_key_env, settings.llm_command])
        )
        self._path = self._folder / "use.json"

    def now(self) -> float:
        return self._clock().timestamp()

    @property
    def answered(self) -> float:
        return self._use().answered

    @contextmanager
    def turn(self, seconds: float = 0) -> Iterator[None]:
        """The system frees the lock of a process that dies. It also stops a server that our child starts."""
        from filelock import FileLock, Timeout

        try:
            lock = FileLock(private_folder(self._folder) / "lock", mode=0o600)
            lock.acquire(timeout=seconds)
        except Timeout:
            raise NotNow("Another Mossbook process is using the language model. Try again later.") from None
        except OSError as error:
            raise _unwritable(self._folder, error) from None
        try:
            yield
        finally:
            lock.release()

    def require(self) -> None:
        use = self._use()
        if 0 < use.rests_until - self.now() <= _DAY:
            raise NotNow(f"{use.failure} It is not asked again before {self._shown(use.rests_until)}.")
        if len(use.requests) >= DAILY_REQUESTS:
            raise NotNow(
                f"The language model has had its {DAILY_REQUESTS} requests for a day. Try again later."
            )

    def ask(self, prompt: "Prompt", understand: Callable[[str], Answer]) -> Answer:
        """`understand` raises `Nonsense`, which counts as a failure of the model."""
        from mossbook.inference.protocols import Busy

        self.require()
        use = self._use()
        try:
            model = self._model()
        except ModelError as error:  # this process lacks a key or a program, and another may have it
            use.failure = str(error)
            write_state(self._path, use)
            raise NotNow(str(error)) from None
        use.requests.append(self.now())
        write_state(self._path, use)  # first, so that a process that keeps being killed is capped too
        try:
            answer = understand(model.ask(prompt))
        except ModelError as error:
            use.failures, use.failure = use.failures + 1, str(error)
            asked = min(error.seconds, _DAY) if isinstance(error, Busy) else 0
            use.rests_until = self.now() + max(rest_after(use.failures), asked)
            write_state(self._path, use)
            raise
        write_state(self._path, _Use(self.model, use.requests, self.now()))
        return answer

    def finding(self) -> Finding:
        """It sends nothing."""
        use = self._use()
        try:
            name = self._model().name
        except ModelError as error:
            return Finding("llm", False, str(error))
        if use.failure:
            retry = f"It is asked again after {self._shown(max(use.rests_until, self.now()))}"
            return Finding(
                "llm", False, use.failure, f"Nothing is lost. {retry}, or once its settings change."
            )
        state = f"last answered {self._shown(use.answered)}" if use.answered else "not asked yet"
        spent = f"{counted(len(use.requests), 'request')} of {DAILY_REQUESTS} in the last day"
        return Finding("llm", True, f"{name}; {state}; {spent}")

    def _model(self) -> "Server | Command":
        from mossbook.inference.llm import Command, Server

        settings = self._settings
        if settings.llm_command and settings.llm_url:
            raise ModelError("Both `llm_command` and `llm_url` are set. Remove one of them.")
        if settings.llm_command:
            return Command(settings.llm_command, self._folder / "work")
        return Server(settings.llm, settings.llm_url, settings.llm_key_env)

    def _use(self) -> _Use:
        use, now = read_state(self._path, _Use), self.now()
        use.requests = [each for each in use.requests if isinstance(each, float) and abs(now - each) < _DAY]
        return use if use.model == self.model else _Use(self.model, use.requests)

    def _shown(self, moment: float) -> str:
        return f"{datetime.fromtimestamp(moment).astimezone():%Y-%m-%d %H:%M}"
