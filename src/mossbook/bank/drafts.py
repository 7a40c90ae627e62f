"""Text offered to the bank, and where it belongs.

Preparing it changes nothing; writing it is for after a person's approval.
"""

import difflib
import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from mossbook.bank.documents import DATE_KEYS, FILE_BYTES, TAG_KEYS, key_of, label, read_properties, tags_in
from mossbook.bank.folders import USUAL_NAMES, Folder, as_folder, folders_of, require_local, root_of
from mossbook.bank.markdown_edit import Text, amend
from mossbook.bank.open_indexes import indexes_of
from mossbook.bank.sync import is_document, is_hidden
from mossbook.core import limits
from mossbook.core.errors import Conflict, InvalidInput, NotFound, shown
from mossbook.core.files import write_atomically
from mossbook.core.memory import tag_key
from mossbook.core.plain import Plain, plain
from mossbook.text import front_matter, markdown, values
from mossbook.text.analyser import keywords
from mossbook.text.display import one_line
from mossbook.text.secrets import redact, redact_data
from mossbook.workspace.project import find_project
from mossbook.workspace.workspace import Workspace

# Each with words that point to it. Of two that fit equally, the earlier is chosen.
TOPICS = {
    "common_errors": "error exception fail failure crash bug broken timeout fix troubleshoot debug flaky",
    "api_specifications": "api endpoint request response rest graphql grpc webhook http route oauth",
    "data_schemas": "schema table column field database migration index record sql entity data",
    "style_guides": "style convention naming format lint standard guideline tone pattern commit review",
    "user_personas": "persona customer audience user segment journey role buyer",
    "architecture": "architecture design service component deploy infrastructure queue cache system module",
}

_SLUG_CHARACTERS, _SLUG_BYTES = 60, 150
_DEVICES = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)

CONTENT_CHARACTERS = 200_000

_PATH_CHARACTERS, _NAME_BYTES = 500, 200
_FORBIDDEN = re.compile(r'[<>:"|?*]|[ .]$|^ ')  # by some system that a team may use


def path_for(bank: Path, title: str, content: str = "") -> str:
    """In a folder that the bank has, or in any of the usual ones if it follows them; else at its top."""
    present = _subfolders(bank)
    usual = not bank.is_dir() or not TOPICS.keys().isdisjoint(present)
    pointers = {
        name: TOPICS.get(name, name.replace("_", " ")) for name in [*(TOPICS if usual else ()), *present]
    }
    in_title, in_content = set(keywords(title)), set(keywords(content[:5_000]))

    def fit(name: str) -> int:
        words = set(keywords(pointers[name]))
        return 3 * len(words & in_title) + len(words & in_content)

    best = max(pointers, key=fit, default=None)
    return f"{best}/{slug(title)}.md" if best and fit(best) else f"{slug(title)}.md"


def slug(title: str) -> str:
    """A file's name that every system takes, in the title's own script."""
    kept = (each if unicodedata.category(each)[0] in "LMN" else " " for each in title[:1_000].lower())
    whole = "-".join("".join(kept).split())
    name = whole[:_SLUG_CHARACTERS].encode()[:_SLUG_BYTES].decode(errors="ignore")
    name = name if name == whole else name.rpartition("-")[0] or name
    return f"{name}-note" if _is_device(name) else name or "note"


def _is_device(name: str) -> bool:
    """Windows keeps these names for itself."""
    return bool(_DEVICES.match(name))


def _subfolders(bank: Path) -> list[str]:
    try:
        folders = [each for each in bank.iterdir() if each.is_dir() and not each.is_symlink()]
    except OSError:
        return []
    return sorted(each.name for each in folders if not is_hidden(each.name))


@dataclass(frozen=True, slots=True)
class _Basis(Plain):
    """What writing a draft needs, and its reader does not."""

    label: str = ""  # the folder as other worktrees know it
    digest: str | None = None  # of the file that it adds to
    front_matter: dict[str, Any] = field(default_factory=dict)  # the content's other keys, for a new file


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft(Plain):
    """It holds what is to be added, and of the file only a digest and the lines around the change."""

    folder: str  # the bank
    path: str  # within it
    title: str
    heading: str | None = None
    content: str
    tags: list[str] = field(default_factory=list)
    reason: str
    diff: str = ""
    notices: list[str] = field(default_factory=list)
    _basis: _Basis = field(default_factory=_Basis, repr=False)

    @property
    def is_new(self) -> bool:
        return self._basis.digest is None

    def to_dict(self) -> dict[str, Any]:
        shown = {name: value for name, value in to_record(self).items() if name != "basis"}
        return {**shown, "is_new": self.is_new}


def to_record(draft: Draft) -> dict[str, Any]:
    """As the inbox keeps it."""
    return {each.name.lstrip("_"): plain(getattr(draft, each.name)) for each in fields(draft)}


def from_record(given: Mapping[str, Any]) -> Draft:
    """Checked, since a record may have come from an export."""
    data = values.mapping(given, "The draft")
    basis = values.mapping(data.get("basis"), "basis")
    required = ("folder", "path", "title", "content", "reason")
    texts: dict[str, Any] = {
        name: values.filled(data.get(name), name, CONTENT_CHARACTERS) for name in required
    }
    return Draft(
        **texts,
        heading=values.text(data.get("heading") or "", "heading") or None,
        tags=values.labels(data.get("tags"), "tags"),
        diff=values.text(data.get("diff", ""), "diff", limits.CONTENT_CHARACTERS),
        notices=values.labels(data.get("notices"), "notices"),
        _basis=_Basis(
            values.filled(basis.get("label"), "label", CONTENT_CHARACTERS),
            values.text(basis.get("digest") or "", "digest") or None,
            values.data(values.mapping(basis.get("front_matter"), "front_matter"), "front_matter"),
        ),
    )


def prepare(
    workspace: Workspace,
    *,
    path: str | None = None,
    title: str | None = None,
    content: str,
    tags: Iterable[str] = (),
    heading: str | None = None,
    reason: str,
) -> Draft:
    """A new document, or an addition to the one at `path`. Without a path, one is chosen from the title."""
    require_local(workspace)
    given = {
        "content": values.filled(content, "content", CONTENT_CHARACTERS),
        "title": values.text(title or "", "title"),
        "heading": values.text(heading or "", "heading"),
        "tags": [tag for each in values.labels(tags, "tags") for tag in each.split(",")],
        "reason": values.filled(reason, "reason", limits.NOTE_CHARACTERS),
    }
    clean, secrets = redact_data(given)
    draft = _from_parts(**clean)
    folder, within = _destination(workspace, path, draft)
    old = _bytes_of(_inside(folder.path, within))
    notices = [f"Secrets were replaced by a marker: {', '.join(secrets)}."] if secrets else []
    if old is not None and (keys := draft._basis.front_matter):
        listed = one_line(", ".join(keys))
        notices.append(f"{within} keeps its own front matter, so these keys are left out: {listed}.")
    draft = replace(
        draft,
        folder=str(folder.path),
        path=within,
        title=draft.title or Path(within).stem.replace("-", " ").replace("_", " "),
        heading=draft.heading or (None if old is None else _heading_for(draft, old, within)),
        notices=notices,
        _basis=replace(draft._basis, label=folder.label, digest=_digest(old)),
    )
    return replace(draft, diff=_diff(within, old, _result(workspace, draft, old)))


def redrafted(workspace: Workspace, draft: Draft) -> Draft:
    """The same text, offered to the file as it is now."""
    require_local(workspace)
    within = _checked_path(draft.path)
    old = _bytes_of(_inside(_bank_of(workspace, draft), within))
    if _digest(old) == draft._basis.digest:
        return draft
    if draft.is_new and old is not None:
        draft = replace(draft, heading=draft.heading or _heading_for(draft, old, within))
    draft = replace(draft, _basis=replace(draft._basis, digest=_digest(old)))
    return replace(draft, diff=_diff(within, old, _result(workspace, draft, old)))


def write(workspace: Workspace, draft: Draft) -> Path:
    """Returns the file. Raises `Conflict`, and writes nothing, if it is not as it was when drafted."""
    require_local(workspace)
    bank = _bank_of(workspace, draft)
    within = _checked_path(draft.path)
    try:
        bank.mkdir(exist_ok=True)
    except OSError as error:
        raise _unwritable(bank, error) from error
    with indexes_of(workspace) as indexes:
        index, _ = indexes.find(workspace)
        assert index
        with index.workspace(workspace).store.writing():  # as a lock, so that of two writers one is refused
            file = _replace(workspace, draft, _inside(bank, within))
        index.make_due()
    return file


def _replace(workspace: Workspace, draft: Draft, file: Path) -> Path:
    old = _bytes_of(file)
    new = _result(workspace, draft, old) if _digest(old) == draft._basis.digest else None
    if new is None or _bytes_of(file) != old:  # an editor takes no lock, so look once more
        raise Conflict(f"{file} has changed since this was drafted, so nothing was written. Draft it again.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, new, private=False)
    except OSError as error:
        raise _unwritable(file, error) from error
    return file


def _from_parts(content: str, title: str, heading: str, tags: list[str], reason: str) -> Draft:
    """The content may be a whole document, with front matter and a top heading of its own."""
    data, body, _, problem = front_matter.split(content)
    if problem:
        raise InvalidInput(f"The content cannot be added. {problem}")
    data = redact_data(data)[0]
    own = read_properties(data)
    body, title = body.strip("\n").rstrip(), label(title) or own.title
    first = next(iter(markdown.sections(body[:2_000])), None)
    if first and first.level == 1 and body.startswith("# ") and title in ("", first.headings[0]):
        title, body = label(first.headings[0]), body.partition("\n")[2].strip("\n")
    others = {key: each for key, each in data.items() if key_of(key) not in ("title", *DATE_KEYS, *TAG_KEYS)}
    return Draft(
        folder="",
        path="",
        title=title,
        heading=label(heading.lstrip("# ")) or None,
        content=values.filled(body, "The content below the title", CONTENT_CHARACTERS),
        tags=list({tag_key(tag): tag for tag in tags_in([*tags, *own.tags])}.values()),
        reason=reason,
        _basis=_Basis(front_matter=others),
    )


def _heading_for(draft: Draft, old: bytes, name: str) -> str | None:
    """Added to an existing document, a title of its own becomes a heading."""
    own = read_properties(front_matter.split(Text.of(old, name).plain).data).title
    return draft.title if draft.title.casefold() not in ("", own.casefold()) else None


def _destination(workspace: Workspace, path: object, draft: Draft) -> tuple[Folder, str]:
    folders = folders_of(workspace)[0]
    present = [each for each in folders if each.path.is_dir()]
    if folders and not present:
        raise NotFound(f"The bank {folders[0].path} is missing. Bring it back, or run `mossbook bank init`.")
    banks = present or [as_folder(workspace, _usual(workspace))]
    if path in (None, ""):
        if not draft.title:
            raise InvalidInput("Give a title for a new document, or the path of one in the bank.")
        return banks[0], _checked_path(path_for(banks[0].path, draft.title, draft.content))
    spelled = values.filled(
        os.fspath(path) if isinstance(path, os.PathLike) else path, "path", _PATH_CHARACTERS
    )
    spelled = spelled.strip().replace("\\", "/").removeprefix("./")
    for bank in banks:
        for start in (f"{bank.path.as_posix()}/", f"{bank.label}/", f"{bank.path.name}/"):
            if spelled.startswith(start) and not (bank.path / bank.path.name).is_dir():
                return bank, _checked_path(spelled.removeprefix(start))
    within = _checked_path(spelled)
    return next((each for each in banks if os.path.lexists(each.path / within)), banks[0]), within


def _usual(workspace: Workspace) -> Path:
    return root_of(workspace) / USUAL_NAMES[0]


def _bank_of(workspace: Workspace, draft: Draft) -> Path:
    """Only ever a bank of this workspace: a draft may have come from anywhere."""
    folders = folders_of(workspace)[0]
    named = [each for each in folders if str(each.path) == draft.folder]
    if not named and _is_same_project(workspace, Path(draft.folder)):
        named = [each for each in folders if each.label == draft._basis.label]
    for folder in named:
        if folder.path.is_dir():
            return folder.path
    if not folders and draft.folder == str(_usual(workspace)) and not os.path.lexists(draft.folder):
        return _usual(workspace)
    raise NotFound(f"{draft.folder} is missing, or is not a bank here. Approve this from its project.")


def _is_same_project(workspace: Workspace, bank: Path) -> bool:
    """Drafted in another worktree or clone, or in one that this machine does not have."""
    there, here = find_project(bank), workspace.project
    return here is not None and (there is None or not set(there.aliases).isdisjoint(here.aliases))


def _checked_path(path: str) -> str:
    parts = (path if "." in path.rpartition("/")[2] else f"{path}.md").split("/")
    if path.startswith(("/", "~")) or ".." in parts:
        raise InvalidInput(
            f"{shown(path)} leaves the bank. Give a path within it, such as architecture/cache.md."
        )
    for part in parts:
        is_odd = not part.isprintable() or "\\" in part or len(part.encode()) > _NAME_BYTES
        if not part or is_odd or is_hidden(part) or _is_device(part) or _FORBIDDEN.search(part):
            raise InvalidInput(f"{shown(part)} cannot be part of a document's path. Choose a plain name.")
    if not is_document(parts[-1]) or redact(path)[1]:
        raise InvalidInput(f"{shown(redact(path)[0])} cannot name a document. Give a name that ends in .md.")
    return "/".join(parts)


def _inside(bank: Path, within: str) -> Path:
    file = Path(os.path.realpath(bank / within))
    if not file.is_relative_to(bank) or file == bank:
        raise InvalidInput(f"{within} leaves the bank through a symbolic link. Choose another path.")
    _checked_path(file.relative_to(bank).as_posix())  # nor may a link lead into `.git`
    return file


def _bytes_of(file: Path) -> bytes | None:
    try:
        if not os.path.lexists(file):
            return None
        if not file.is_file() or file.stat().st_size > FILE_BYTES:
            raise InvalidInput(f"{file} is not a file of at most {FILE_BYTES:,} bytes. Choose another path.")
        return file.read_bytes()
    except OSError as error:
        raise _unwritable(file, error) from error


def _digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def _result(workspace: Workspace, draft: Draft, old: bytes | None) -> bytes:
    date = workspace.now().date().isoformat()
    if old is None:
        top = {"title": draft.title, "tags": draft.tags, "last_updated": date, **draft._basis.front_matter}
        blocks = (f"# {draft.title}", draft.heading and f"## {draft.heading}", draft.content)
        return (front_matter.render(top) + "\n" + "\n\n".join(filter(None, blocks)) + "\n").encode()
    text = Text.of(old, draft.path)
    amend(text, draft.content, heading=draft.heading, tags=draft.tags, date=date)
    if len(saved := text.saved()) > FILE_BYTES:
        raise InvalidInput(f"{draft.path} would pass the limit of {FILE_BYTES:,} bytes. Start a new file.")
    return saved


def _diff(path: str, old: bytes | None, new: bytes) -> str:
    names = ("/dev/null" if old is None else f"a/{path}", f"b/{path}")
    return "\n".join(difflib.unified_diff(_lines(old, path), _lines(new, path), *names, lineterm=""))


def _lines(data: bytes | None, name: str) -> Sequence[str]:
    return redact(Text.of(data, name).plain)[0].removesuffix("\n").split("\n") if data else []


def _unwritable(path: Path, error: OSError) -> InvalidInput:
    return InvalidInput(f"Cannot write {path}: {error.strerror}. Check the path and its permissions.")
