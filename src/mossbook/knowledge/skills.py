"""The skill library: procedures and prompt templates, and how they have fared."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import InvalidInput, NotFound, shown
from mossbook.core.files import write_atomically
from mossbook.core.ids import SHORT, digest
from mossbook.core.memory import Memory, Selection
from mossbook.core.plain import Plain
from mossbook.core.space import GLOBAL
from mossbook.journal import write
from mossbook.kinds import VERIFYING, detail, folded, is_verified, split_heading
from mossbook.knowledge.episodes import is_on_record
from mossbook.knowledge.terms import checked_name
from mossbook.store.protocol import Reader, walk
from mossbook.text import front_matter, values
from mossbook.text.display import one_line
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, find, full_id

# An outcome is a log entry with a link of one of these relations to the skill, so it makes no version.
SUCCEEDED, FAILED = "succeeded", "failed"

_PLACEHOLDER = re.compile(r"(?<!\$)\{\{ ?([^\W\d]\w{0,63}) ?\}\}")
_NAME_CHARACTERS = 64  # as SKILL.md allows
_DESCRIPTION_CHARACTERS = 1_024
_WORDS_OF_A_NAME = 6


@dataclass(frozen=True, slots=True)
class Skill(Plain):
    name: str  # lower case, with hyphens
    description: str
    placeholders: list[str]
    verified: bool
    successes: int
    failures: int
    memory: Memory  # its `content` is the procedure, and its `version` the skill's


def slug(name: str) -> str:
    return (
        folded(name).replace("_", "-").replace("+", "p").replace("#", "sharp")[:_NAME_CHARACTERS].strip("-")
    )


def name_of(memory: Memory) -> str:
    """From `extra`, front matter, or the heading or first words of its text."""
    stated = detail(memory, "name") or _front(memory, "name")
    opening = split_heading(memory.content)[0] or memory.summary
    return slug(stated or " ".join(opening.split()[:_WORDS_OF_A_NAME])) or slug(memory.id)


def _front(memory: Memory, key: str) -> str | None:
    value = front_matter.split(memory.content).data.get(key) if memory.content.startswith("---") else None
    return value if isinstance(value, str) else None


def all_skills(workspace: Workspace) -> list[Skill]:
    """Verified ones first, and then by how well they have done."""
    with workspace.reading() as (reader, spaces):
        found = _as_skills(reader, spaces, _stored(reader, spaces, workspace.now()), workspace.now())
    return sorted(found, key=lambda each: (not each.verified, -_promise(each), each.name))


def _promise(skill: Skill) -> float:
    return (skill.successes + 1) / (skill.successes + skill.failures + 2)


def _stored(reader: Reader, spaces: Spaces, now: datetime) -> list[Memory]:
    selection = Selection(spaces=spaces.in_scope, now=now, types=("skill",))
    found = [each.memory for each in walk(reader, selection)] if spaces.in_scope else []
    return [each for each in found if each.epistemic != "deprecated"]


def _by_name(memories: Sequence[Memory]) -> dict[str, Memory]:
    """Of namesakes, the project's own, then a verified one, then the latest."""
    ranked = sorted(memories, key=lambda each: (each.space != GLOBAL, is_verified(each), each.created_at))
    return {name_of(each): each for each in ranked}


def _as_skills(reader: Reader, spaces: Spaces, memories: Sequence[Memory], now: datetime) -> list[Skill]:
    edges = reader.edges(spaces.reachable, [each.id for each in memories])
    outcomes = [edge for edge in edges if edge.relation in (SUCCEEDED, FAILED)]
    entries = reader.current(sorted({edge.source for edge in outcomes}))
    counts = Counter(
        (edge.target, edge.relation) for edge in outcomes if is_on_record(entries[edge.source].memory, now)
    )
    return [
        Skill(
            name=name_of(each),
            description=_front(each, "description") or each.summary,
            placeholders=list(dict.fromkeys(_PLACEHOLDER.findall(each.content))),
            verified=is_verified(each),
            successes=counts[each.id, SUCCEEDED],
            failures=counts[each.id, FAILED],
            memory=each,
        )
        for each in memories
    ]


def look_up(workspace: Workspace, name: object) -> Skill:
    """By name or id."""
    given = values.filled(name, "The skill's name")
    with workspace.reading() as (reader, spaces):
        is_id = "mem_" in given
        memory = None if is_id else _by_name(_stored(reader, spaces, workspace.now())).get(slug(given))
        if is_id or (not memory and len(given) >= SHORT and full_id(reader, spaces, given)):
            memory = find(reader, spaces, given).memory
        if memory is None or memory.type != "skill":
            raise NotFound(f"There is no skill {shown(given)}. `mossbook knowledge skill list` lists them.")
        return _as_skills(reader, spaces, [memory], workspace.now())[0]


def served(workspace: Workspace) -> list[Skill]:
    """The verified skills, one for each name."""
    found = all_skills(workspace)
    chosen = {each.id for each in _by_name([each.memory for each in found]).values()}
    return [each for each in found if each.verified and each.memory.id in chosen]


def add(
    workspace: Workspace, name: object, text: object, fields: Mapping[str, Any], *, verified: bool
) -> write.Stored:
    """Under a name that is taken, the text becomes that skill's next version."""
    own = slug(checked_name(name, "The skill's name"))
    extra = (
        values.mapping(fields.get("extra"), "extra")
        | {"name": own}
        | ({"verified": True} if verified else {})
    )
    given = {**fields, "content": text, "type": "skill", "extra": extra}
    with workspace.reading() as (reader, spaces):
        home = spaces.named(str(fields.get("space") or spaces.current_name))
        here = [each for each in _stored(reader, spaces, workspace.now()) if home and each.space == home.name]
    earlier = _by_name(here).get(own)
    if earlier is None or fields.get("supersedes"):
        return write.remember(workspace, given)
    corrected = write.correct(workspace, earlier.id, given, operation=VERIFYING if verified else "update")
    return write.Stored(corrected.after, created=False, notices=corrected.notices)


def verify(workspace: Workspace, name: object, verified: object) -> Skill:
    memory = look_up(workspace, name).memory
    extra = {"verified": values.flag(verified, "verified")}
    write.correct(workspace, memory.id, {"extra": extra}, operation=VERIFYING, version=memory.version)
    return look_up(workspace, memory.id)


def record_outcome(workspace: Workspace, name: object, success: object, note: object) -> Skill:
    skill = look_up(workspace, name)
    outcome = SUCCEEDED if values.flag(success, "success") else FAILED
    remark = values.text(note or "", "note", limits.NOTE_CHARACTERS).strip()
    entry = {
        "content": remark or f"A use of the skill {outcome}.",
        "type": "log",
        "status": "active" if remark else "dormant",
        "related": [
            {"id": skill.memory.id, "relation": outcome, "reason": f"version {skill.memory.version}"}
        ],
    }
    write.remember_many(workspace, [entry], None)
    return look_up(workspace, skill.memory.id)


def filled(skill: Skill, given: object) -> str:
    """A value is put in as it is, and never read for placeholders of its own."""
    supplied = {key: each for key, each in values.mapping(given, "values").items() if each is not None}
    wanted = ", ".join(skill.placeholders) or "none"
    if missing := [each for each in skill.placeholders if each not in supplied]:
        raise InvalidInput(
            f"The skill {skill.name} needs a value for {', '.join(missing)}. It takes: {wanted}."
        )
    if spare := [each for each in supplied if each not in skill.placeholders]:
        raise InvalidInput(
            f"The skill {skill.name} has no placeholder {shown(spare[0])}. It takes: {wanted}."
        )
    texts = {
        key: values.text(str(each) if isinstance(each, int | float) else each, key, limits.CONTENT_CHARACTERS)
        for key, each in supplied.items()
    }
    template = _body(skill)
    if sum(len(texts.get(key, "")) for key in _PLACEHOLDER.findall(template)) > 5 * limits.CONTENT_CHARACTERS:
        raise InvalidInput(
            f"The values come to over {5 * limits.CONTENT_CHARACTERS:,} characters. Shorten them."
        )
    return _PLACEHOLDER.sub(lambda found: texts[found[1]], template)


def _body(skill: Skill) -> str:
    content = skill.memory.content
    return front_matter.split(content).body.lstrip("\n") if _front(skill.memory, "name") else content


def export(workspace: Workspace, folder: str | os.PathLike[str], *, overwrite: bool) -> list[Path]:
    """`NAME/SKILL.md` for each verified skill. A file edited by hand stops it before any is written."""
    root = os.path.expanduser(folder)  # noqa: PTH111 - Path's raises on ~nobody
    files = {Path(root, each.name, "SKILL.md"): _skill_file(each) for each in served(workspace)}
    try:
        for path in files:
            if not overwrite and path.exists() and not _is_as_exported(path.read_bytes()):
                raise InvalidInput(
                    f"{path} is not as Mossbook wrote it. Move it away, or choose to overwrite."
                )
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, text.encode(), private=False)
    except OSError as error:
        raise InvalidInput(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return list(files)


def _skill_file(skill: Skill) -> str:
    description = front_matter.quoted(one_line(skill.description, _DESCRIPTION_CHARACTERS))
    head = f"---\nname: {front_matter.quoted(skill.name)}\ndescription: {description}\nmetadata:\n"
    head += f'  mossbook-id: {skill.memory.id}\n  mossbook-version: "{skill.memory.version}"\n'
    body = f"---\n\n{front_matter.plain_lines(_body(skill)).rstrip()}\n"
    return f'{head}  mossbook-digest: "{digest(head + body)}"\n{body}'


def _is_as_exported(data: bytes) -> bool:
    text = front_matter.plain_lines(data.decode(errors="replace"))
    stamp = re.search(r'^  mossbook-digest: "(\w+)"\n', text, re.MULTILINE)
    return stamp is not None and digest(text[: stamp.start()] + text[stamp.end() :]) == stamp[1]
