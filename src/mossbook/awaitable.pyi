# Generated from `Mossbook` by `python -m tests.async_stub`. Do not edit it.
# mypy: disable-error-code="overload-overlap"
import builtins
import os
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TextIO, Unpack, overload

import mossbook
from mossbook import operations
from mossbook.async_book import AsyncMossbook
from mossbook.bank import checks
from mossbook.bank.documents import FileProblem
from mossbook.bank.drafts import Draft
from mossbook.bank.manage import BankStatus
from mossbook.core.clock import Clock, Progress
from mossbook.core.fields import Fields, Filters, Labels
from mossbook.core.history import Change, Version
from mossbook.core.memory import Memory
from mossbook.core.records import Finding
from mossbook.garden.conflicts import OpenConflict
from mossbook.garden.health import Health
from mossbook.garden.inbox.proposals import Proposal
from mossbook.garden.plans.apply import ApplyReport
from mossbook.garden.plans.model import Plan
from mossbook.garden.run import RunReport
from mossbook.knowledge.decisions import Decision, Decisions, LogReport
from mossbook.knowledge.graph import Graph
from mossbook.knowledge.skills import Skill
from mossbook.knowledge.terms import Term
from mossbook.operations.bank import Location
from mossbook.operations.garden import AnyPlan
from mossbook.operations.sessions import SessionInfo
from mossbook.sessions.checkpoints import Saved
from mossbook.sessions.compression.compress import Compressed
from mossbook.sessions.compression.extracts import Summarise
from mossbook.sessions.resume import Resumed
from mossbook.sessions.score import Score

class AsyncSessions:
    async def start(
        self, task: str | None = None, budget: int = 1500, *, session: str | None = None
    ) -> Resumed:
        """Begin a session, and resume earlier work in it. The result's `session` is its handle."""

    async def checkpoint(
        self,
        task: str | None = None,
        *,
        done: Sequence[str] | None = None,
        in_progress: Sequence[str] | None = None,
        next: Sequence[str] | None = None,
        blockers: Sequence[str] | None = None,
        counters: Mapping[str, float] | None = None,
        quick_resume: str | None = None,
        finished: bool = False,
        state_file: bool = False,
        session: str | None = None,
    ) -> Saved:
        """Save a task's whole state or, without `task`, change parts of it.

        `state_file` creates `CURRENT_STATE.json`. One that exists is always kept current.
        """

    async def resume(
        self, task: str | None = None, budget: int = 1500, *, session: str | None = None
    ) -> Resumed:
        """The checkpoint, protected memories and what the task needs, within a token budget."""

    async def compress(
        self,
        messages: Sequence[Mapping[str, Any]],
        target_reduction: int | None = None,
        *,
        window: int | None = None,
        summarise: Summarise | None = None,
        session: str | None = None,
    ) -> Compressed:
        """Free so many tokens, or get back under 70% of a window. Whatever leaves can be fetched."""

    async def fetch(self, pointer: str) -> builtins.list[dict[str, Any]]:
        """The messages that a pointer stands for, as they were given."""

    async def score(self, session: str | None = None) -> Score:
        """The continuity score M(x) of this session, or of the one that was last active here."""

    async def end(self, session: str | None = None, *, discard: bool = False) -> SessionInfo:
        """End a session. An unfinished task stays open, unless `discard` erases its checkpoints for good."""

    async def list(self, limit: int = 20) -> builtins.list[SessionInfo]:
        """This space's sessions, the most recently active first."""

class AsyncBank:
    async def init(self, folder: Location | None = None) -> Path:
        """Make the topic folders and a template, by default in the project's `memory_bank`."""

    async def add(self, folder: Location, *, progress: Progress | None = None) -> BankStatus:
        """Register a folder for this space on this machine, and index it."""

    async def remove(self, folder: Location) -> None:
        """Stop searching a folder. Its files stay."""

    async def sync(self, *, progress: Progress | None = None) -> BankStatus:
        """Index and embed now what searches would otherwise catch up with."""

    async def status(self) -> BankStatus:
        """The folders, what they hold and what could not be read."""

    async def check(self) -> list[FileProblem]:
        """Every problem with the files, their front matter and their links."""

    async def stale(self, days: int | None = None) -> checks.StaleDocuments:
        """Documents not updated for `days`, by default the setting `stale_days`; oldest first."""

    async def suggest(self) -> list[Draft]:
        """An outline for each question that keeps finding nothing."""

    async def draft(
        self,
        content: str,
        *,
        path: str | None = None,
        title: str | None = None,
        tags: Iterable[str] = (),
        heading: str | None = None,
        reason: str = "Offered by a person.",
    ) -> Draft:
        """A new document, or an addition to the one at `path`, with its diff. Nothing is written."""

    async def write(self, draft: Draft) -> Path:
        """Write an approved draft, unless its file has changed since."""

    async def export(self, folder: Location, ids: Iterable[str] | None = None, **filters: Any) -> list[Path]:
        """Write the memories with these ids, or that pass the filters, as Markdown files."""

class AsyncGarden:
    async def plan(
        self,
        operation: str = "consolidation",
        budget: int = ...,
        *,
        scope: Mapping[str, Any] | str | None = None,
        progress: Progress | None = None,
    ) -> Plan:
        """Work out what to do, and change nothing. `scope` takes `query`, `filters` and `seedIds`."""

    async def apply(
        self, plan: AnyPlan, *, actions: Iterable[int] | None = None, deletions: str = "skip"
    ) -> Change:
        """All or nothing, as one change. `deletions` is `skip`, or for a person `archive` or `purge`."""

    async def propose(
        self, plan: AnyPlan | None = None, *, document: Mapping[str, Any] | Draft | None = None
    ) -> Proposal:
        """File a plan, or a document for the bank, for a person to decide on."""

    async def inbox(self) -> list[Proposal]:
        """What waits for a decision, oldest first."""

    async def accept(
        self, proposal: Proposal | str, *, actions: Iterable[int] | None = None, deletions: str = "archive"
    ) -> ApplyReport:
        """Apply a proposal's actions as one change, or write its document. The others go on waiting."""

    async def reject(self, proposal: Proposal | str, *, actions: Iterable[int] | None = None) -> None:
        """Take them out of the inbox. They are never proposed again."""

    async def conflicts(self) -> list[OpenConflict]:
        """Pairs of memories that contradict each other or seem to, the latest first."""

    async def settle(self, one: str, other: str, *, keep: str, reason: str | None = None) -> Change:
        """End a conflict. `keep` is one of the two ids, and the other is archived; or it is `both`."""

    async def health(self, *, scope: Mapping[str, Any] | str | None = None) -> Health:
        """What needs attention, each with a plan where one would mend it."""

    async def tags(self) -> dict[str, int]:
        """The tags in use here and in `global`, the commonest first, with how many memories have each."""

    async def run(self, *, progress: Progress | None = None) -> RunReport:
        """Apply what needs no judgement, and file the most useful of the rest in the inbox."""

class AsyncKnowledge:
    async def define(
        self,
        name: str,
        definition: str,
        *,
        aliases: Iterable[str] = (),
        rendering: str | None = None,
        replace: bool = False,
        **fields: Any,
    ) -> Term:
        """A different definition of a known term is stored as its rival, unless it is to `replace` it."""

    async def term(self, name: str) -> Term:
        """Whatever its letter case or diacritics. Of rival definitions, the first stands."""

    async def terms(self) -> list[Term]: ...
    async def glossary(self) -> str:
        """Every term, as Markdown."""

    async def relate(self, source: str, target: str, relation: str, reason: str = "") -> Memory:
        """Add an edge between two terms or memories. Returns the source, which holds it."""

    async def unrelate(self, source: str, target: str, relation: str | None = None) -> Memory: ...
    async def neighbours(self, of: str, depth: int = 1, *, limit: int = 50) -> Graph:
        """A term or any memory, and the nearest `limit` live memories that links or mentions tie to it."""

    async def paths(self, start: str, end: str, *, limit: int = 5) -> list[Graph]:
        """The shortest ways from one term or memory to another; none if nothing joins them."""

    async def decide(
        self,
        decision: str,
        *,
        chapter: str | int | None = None,
        reasoning: str | None = None,
        result: str | None = None,
        critical: bool = False,
        **fields: Any,
    ) -> Decision:
        """A `critical` decision stays active for good."""

    async def complete(self, id: str, result: str) -> Decision:
        """Say how a decision turned out."""

    async def decisions(
        self, theme: str | None = None, *, chapter: str | int | None = None, limit: int | None = None
    ) -> Decisions:
        """The last `limit` decisions in time order, among them those that forgetting archived."""

    async def read_log(self, source: str | os.PathLike[str] | BinaryIO) -> LogReport:
        """Store a file of log lines, as `Decision.line` writes them. Reading it again adds nothing."""

    async def add_skill(
        self, name: str, text: str, *, description: str | None = None, verified: bool = False, **fields: Any
    ) -> Skill:
        """`{{placeholders}}` make it a template. Under a name in use, it is that skill's next version."""

    async def skill(self, name: str) -> Skill: ...
    async def skills(self) -> list[Skill]:
        """Verified ones first, and then by how well they have done."""

    async def verify_skill(self, name: str, verified: bool = True) -> Skill:
        """The mark lasts until the skill's text changes."""

    async def fill_skill(self, name: str, values: Mapping[str, object] | None = None) -> str: ...
    async def record_outcome(self, name: str, success: bool, note: str | None = None) -> Skill: ...
    async def export_skills(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write `NAME/SKILL.md` for each verified skill. Returns the files."""

    async def owners(self) -> dict[str, str | None]:
        """Of the semantic, episodic and procedural stores."""

    async def set_owner(self, store: str, owner: str | None) -> None: ...

class Methods:
    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        space: str | None = None,
        clock: Clock | None = None,
        *,
        embedder: mossbook.Embedder | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None: ...
    async def close(self) -> None: ...
    @property
    def sessions(self) -> AsyncSessions: ...
    @property
    def bank(self) -> AsyncBank: ...
    @property
    def garden(self) -> AsyncGarden: ...
    @property
    def knowledge(self) -> AsyncKnowledge: ...
    @property
    def space(self) -> Coroutine[Any, Any, str]:
        """The name of the current space."""

    async def remember(
        self, content: str, *, supersedes: Iterable[str] | None = None, **fields: Unpack[Fields]
    ) -> mossbook.Stored:
        """Store a memory, durably. An exact repeat returns the memory that is there already."""

    async def learn(
        self, messages: Sequence[Mapping[str, Any]], *, session: str | None = None
    ) -> mossbook.Learned:
        """Keep the rules, fixes and work in a conversation's OpenAI- or Anthropic-style messages.

        Giving the same conversation again, or a longer copy of it, adds only what is new.
        """

    async def remember_many(
        self, items: Iterable[Mapping[str, Any]], *, progress: Progress | None = None
    ) -> list[Memory]:
        """Store memories as one change: all of them, or none."""

    async def recall(
        self,
        query: str = "",
        limit: int = 10,
        *,
        offset: int = 0,
        ranking: str | None = None,
        recency_weight: float = 0.3,
        min_score: float = 0.3,
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> mossbook.Hits:
        """The best matches, or the newest memories for an empty query. Filters apply before the limit.

        `recency_weight` and `min_score` belong to the classic ranking.
        """

    async def context(
        self,
        prompt: str,
        budget: int = 1500,
        with_prompt: bool = False,
        *,
        limit: int = 10,
        **filters: Unpack[Filters],
    ) -> mossbook.Context:
        """Strong matches for a prompt, dated and cited, within a token budget. It may be empty."""

    async def get(self, id: str) -> Memory:
        """A memory in any status, as it was before this call counted an access."""

    async def count(self, **filters: Unpack[Filters]) -> int: ...
    @overload
    async def update(
        self,
        id: str,
        content: str | None = None,
        *,
        version: int | None = None,
        reason: str | None = None,
        add_tags: Labels = None,
        remove_tags: Labels = None,
        dry_run: bool = False,
        **fields: Unpack[Fields],
    ) -> Memory:
        """Change some fields. With `version`, refuse if the memory has changed since that was read."""

    @overload
    async def update(
        self,
        id: operations.memories.Many,
        *,
        reason: str | None = None,
        add_tags: Labels = None,
        remove_tags: Labels = None,
        dry_run: bool = False,
        **fields: Unpack[Fields],
    ) -> list[Memory]:
        """Change some fields. With `version`, refuse if the memory has changed since that was read."""

    @overload
    async def archive(self, id: str, reason: str, *, dry_run: bool = False) -> Memory:
        """Take memories out of default reads. They keep their history, and can be unarchived."""

    @overload
    async def archive(
        self, id: operations.memories.Many, reason: str, *, dry_run: bool = False
    ) -> list[Memory]:
        """Take memories out of default reads. They keep their history, and can be unarchived."""

    @overload
    async def unarchive(self, id: str) -> Memory: ...
    @overload
    async def unarchive(self, id: operations.memories.Many) -> list[Memory]: ...
    async def pin(self, id: str) -> Memory:
        """Put a memory into the profile, and protect it."""

    async def unpin(self, id: str) -> Memory:
        """Take a memory out of the profile, whether a pin or its kind put it there."""

    async def profile(self, budget: int = 1500) -> operations.search.Profile:
        """What an agent is given whatever its task, at a start with this budget."""

    async def purge(
        self,
        id: str | operations.memories.Many,
        *,
        derived: bool = False,
        copies: bool | Iterable[operations.memories.Copy | str] = False,
        dry_run: bool = False,
    ) -> operations.memories.Purged:
        """Erase memories and their history for good, and with `derived`, the memories made from them.

        The result's `copies` are the others that hold their text. Pass some of them as `copies` to erase
        them too, or True for those that now say nothing else. `dry_run` erases nothing.
        """

    async def find(self, text: str) -> list[operations.memories.Copy]:
        """The memories that hold this text in any field of any version, in every space and status."""

    async def mark_relevant(self, ids: Iterable[str], session: str | None = None) -> list[str]:
        """Note that these memories helped, so that like queries find them. Returns those whose count rose."""

    async def history(self, id: str) -> list[Version]:
        """Every version of a memory, oldest first."""

    async def audit(
        self, since: object = None, *, limit: int | None = None, before: str | None = None
    ) -> list[Change]:
        """Changes to this space and `global`, newest first. To page, pass the last id as `before`."""

    async def undo(self, change_id: str) -> Change:
        """Append the opposite of a change or group, unless a later change stands on it."""

    async def spaces(self) -> list[operations.memories.SpaceInfo]: ...
    async def rename_space(self, name: str, new_name: str) -> Change: ...
    async def merge_spaces(self, name: str, into: str) -> Change: ...
    async def for_user(self, user_id: str) -> AsyncMossbook:
        """A book for one end user, on this store and model. It reaches that user's memories and no others.

        Ids are compared exactly. The book costs almost nothing to make, and need not be closed.
        """

    async def erase_user(self, user_id: str) -> operations.memories.Purged:
        """Erase for good all that a user's book holds: memories, history, searches, sessions and files."""

    async def export_to(
        self, file: TextIO, *, only: Iterable[str] = (), progress: Progress | None = None
    ) -> int:
        """Write every space, or those named, as JSON Lines. Returns the number of memories."""

    async def import_from(
        self,
        source: operations.memories.Source,
        *,
        format: str | None = None,
        dry_run: bool = False,
        column: str | None = None,
        date_order: str | None = None,
        embed: bool = True,
        purge: bool = False,
        progress: Progress | None = None,
    ) -> operations.memories.ImportReport:
        """Import a file, folder, zip or binary stream. Importing it again adds only what is new.

        With `purge`, what was purged in an exported store is purged here too.
        """

    async def sync(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        passphrase: str | None = None,
        exclude: Iterable[str] | None = None,
        progress: Progress | None = None,
    ) -> operations.sync.SyncReport:
        """Exchange changes with other machines through a folder that they share.

        The folder, the spaces to `exclude` and a key made from the `passphrase` are kept for later calls.
        """

    async def doctor(self, *, repair: bool = False, progress: Progress | None = None) -> list[Finding]:
        """Check the store, its indexes and the model. `repair` first rebuilds everything derived."""
