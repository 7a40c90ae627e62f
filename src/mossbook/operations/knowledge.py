"""Terms and their graph, decisions and skills: `book.knowledge`, and what front ends need to show them."""

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from mossbook.core.memory import Memory
from mossbook.journal.write import Stored, remember
from mossbook.knowledge import graph, owners, skills, terms
from mossbook.knowledge.decisions import (
    Decision,
    Decisions,
    LogReport,
    as_decision,
    as_fields,
    complete,
    decisions,
    latest_decisions,
    read_log,
)
from mossbook.knowledge.graph import MENTIONS, Graph, GraphEdge, GraphNode
from mossbook.knowledge.skills import Skill
from mossbook.knowledge.terms import Term, particulars
from mossbook.workspace.workspace import Workspace

__all__ = [
    "MENTIONS",
    "Graph",
    "GraphEdge",
    "GraphNode",
    "Knowledge",
    "decisions",
    "latest_decisions",
    "particulars",
    "verify_as_seen",
]

log = logging.getLogger("mossbook")


class Knowledge:
    """A term is given by its name, an alias or its id, and a skill by its name or id.

    `fields` are those of `Mossbook.remember`.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def define(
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
        stored = terms.define(
            self._workspace, name, definition, aliases, rendering, fields, replacing=replace
        )
        return terms.as_term(_told(stored))

    def term(self, name: str) -> Term:
        """Whatever its letter case or diacritics. Of rival definitions, the first stands."""
        return terms.look_up(self._workspace, name)

    def terms(self) -> list[Term]:
        return terms.all_terms(self._workspace)

    def glossary(self) -> str:
        """Every term, as Markdown."""
        return terms.glossary(self._workspace)

    def relate(self, source: str, target: str, relation: str, reason: str = "") -> Memory:
        """Add an edge between two terms or memories. Returns the source, which holds it."""
        return graph.relate(self._workspace, source, target, relation, reason)

    def unrelate(self, source: str, target: str, relation: str | None = None) -> Memory:
        return graph.unrelate(self._workspace, source, target, relation)

    def neighbours(self, of: str, depth: int = 1, *, limit: int = 50) -> Graph:
        """A term or any memory, and the nearest `limit` live memories that links or mentions tie to it."""
        return graph.neighbours(self._workspace, of, depth, limit)

    def paths(self, start: str, end: str, *, limit: int = 5) -> list[Graph]:
        """The shortest ways from one term or memory to another; none if nothing joins them."""
        return graph.paths(self._workspace, start, end, limit)

    def decide(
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
        parts = {"chapter": chapter, "reasoning": reasoning, "result": result}
        given = as_fields(decision, parts, fields, critical=bool(critical))
        return as_decision(_told(remember(self._workspace, given)), self._workspace.zone)

    def complete(self, id: str, result: str) -> Decision:
        """Say how a decision turned out."""
        return complete(self._workspace, id, result)

    def decisions(
        self, theme: str | None = None, *, chapter: str | int | None = None, limit: int | None = None
    ) -> Decisions:
        """The last `limit` decisions in time order, among them those that forgetting archived."""
        found = decisions(self._workspace, theme, chapter, limit)
        _tell(found.notices)
        return found

    def read_log(self, source: str | os.PathLike[str] | BinaryIO) -> LogReport:
        """Store a file of log lines, as `Decision.line` writes them. Reading it again adds nothing."""
        report = read_log(self._workspace, source)
        _tell(report.notices)
        return report

    def add_skill(
        self, name: str, text: str, *, description: str | None = None, verified: bool = False, **fields: Any
    ) -> Skill:
        """`{{placeholders}}` make it a template. Under a name in use, it is that skill's next version."""
        given = {"summary": description, **fields} if description else fields
        stored = skills.add(self._workspace, name, text, given, verified=bool(verified))
        return skills.look_up(self._workspace, _told(stored).id)

    def skill(self, name: str) -> Skill:
        return skills.look_up(self._workspace, name)

    def skills(self) -> list[Skill]:
        """Verified ones first, and then by how well they have done."""
        return skills.all_skills(self._workspace)

    def verify_skill(self, name: str, verified: bool = True) -> Skill:
        """The mark lasts until the skill's text changes."""
        return skills.verify(self._workspace, name, verified)

    def fill_skill(self, name: str, values: Mapping[str, object] | None = None) -> str:
        return skills.filled(self.skill(name), values)

    def record_outcome(self, name: str, success: bool, note: str | None = None) -> Skill:
        return skills.record_outcome(self._workspace, name, success, note)

    def export_skills(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write `NAME/SKILL.md` for each verified skill. Returns the files."""
        return skills.export(self._workspace, folder, overwrite=overwrite)

    def owners(self) -> dict[str, str | None]:
        """Of the semantic, episodic and procedural stores."""
        return owners.owners(self._workspace)

    def set_owner(self, store: str, owner: str | None) -> None:
        owners.set_owner(self._workspace, store, owner)


def verify_as_seen(workspace: Workspace, name: str, version: str | None) -> bool:
    """The mark vouches for the text that the person read, so a skill that has changed since gets none."""
    if is_unchanged := str(skills.look_up(workspace, name).memory.version) == version:
        skills.verify(workspace, name, True)
    return is_unchanged


def _told(stored: Stored) -> Memory:
    _tell(stored.notices)
    return stored.memory


def _tell(notices: list[str]) -> None:
    for notice in notices:
        log.warning(notice)
