"""Noting what a text names in a checkout."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from mossbook.checkout import globs, names
from mossbook.checkout.git import Unanswered, is_commit
from mossbook.checkout.tree import Checkout, Tree
from mossbook.core.records import Anchor

_SHORTEST_ALONE = 5  # a plain word with no file, such as `open()`, is more likely a library's
_OF_THE_PAST = r"(?i)\b(?:removed|deleted|renamed|moved|gone|dropped|replaced|formerly|no longer|used to)\b"


def note(
    checkout: Checkout,
    text: str,
    paths: Sequence[str],
    *,
    folder: Path | None = None,
    written: datetime | None = None,
    earlier: Anchor | None = None,
) -> Anchor | None:
    """None if it names nothing here. Raises `Unanswered` when only git could tell, and did not.

    A text that was `written` some time ago is also looked up in the commits of that time.
    """
    anchor = Anchor(repository=checkout.repository, commit=checkout.commit, branch=None, files={}, spelled={})
    spellings = [*names.paths_in(text), *filter(None, map(_without_wildcards, paths[: names.MOST]))]
    if not spellings and not any(each.is_code for each in names.symbols_in(text, [])):
        return None
    if written is None:
        anchor["branch"] = checkout.branch
    else:
        for then in _commits_around(checkout, written):
            is_first = not anchor["files"]
            _gather(anchor, checkout, checkout.at(then), text, spellings, None)
            if is_first and anchor["files"]:
                anchor["commit"] = then
    try:
        _gather(anchor, checkout, checkout, text, spellings, folder)
    except Unanswered:
        if not anchor["files"]:
            raise
    if earlier and {*earlier["repository"]} & {*checkout.repository}:
        _carry_over(anchor, earlier, text, spellings)
    return anchor if anchor["files"] else None


def _commits_around(checkout: Checkout, written: datetime) -> list[str]:
    """The last before it, and the next within a day, which has the work that was in hand."""
    if not checkout.commit:
        return []
    at, listing = max(2, int(written.timestamp())), ("rev-list", "--first-parent")
    before = checkout.git.text(*listing, "-1", f"--min-age={at - 1}", checkout.commit)
    after = checkout.git.text(*listing, f"--max-age={at}", f"--min-age={at + 86_400}", checkout.commit)
    return list(filter(is_commit, [before, *after.split()[-1:]]))


def _without_wildcards(pattern: str) -> str:
    return globs.fixed_part(pattern.replace("\\", "/"))


def _gather(
    anchor: Anchor, checkout: Checkout, tree: Tree, text: str, spellings: list[str], folder: Path | None
) -> None:
    """What needs no git comes first."""
    files, spelled = anchor["files"], anchor["spelled"]
    partial = {}
    for spelling in spellings:
        if spelling in spelled.values() or not (path := checkout.relative(spelling)):
            continue
        nearby = checkout.relative(str(folder / path)) if folder else None
        if found := next((each for each in (path, nearby) if each and tree.has(each)), None):
            spelled[found] = spelling
        elif names.is_file_name(path):
            partial[path] = spelling
    try:
        for path, spelling in partial.items():
            if len(matches := tree.ending_in(path)) == 1:
                spelled.setdefault(matches[0], spelling)
    finally:
        files |= {path: {} for path in spelled if path not in files}
        loose = [
            each for each in names.symbols_in(text, [*spelled.values()]) if not _place(anchor, tree, each)
        ]
    for name, owner, is_code in loose:
        if is_code and (len(name) >= _SHORTEST_ALONE or owner) and len(matches := tree.definers(name)) == 1:
            path = matches[0]
            if not owner or owner in re.split(r"[/.]", path) or tree.holds(path, owner):
                files.setdefault(path, {})[name] = True


def _place(anchor: Anchor, tree: Tree, symbol: names.Symbol) -> bool:
    """Put it under the named files that define it, or else under those that use it."""
    if any(symbol.name in each for each in anchor["files"].values()):
        return True
    for defined in (True, False)[: 1 + symbol.is_code]:
        if holders := [each for each in anchor["spelled"] if tree.holds(each, symbol.name, defined=defined)]:
            for path in holders:
                anchor["files"][path][symbol.name] = defined
            return True
    return False


def _carry_over(anchor: Anchor, earlier: Anchor, text: str, spellings: list[str]) -> None:
    """Rewording does not make a lost name good, unless the new words say that it is lost."""
    sentences = re.split(r"(?<=[.!?])\s|\n", text[: names.CHARACTERS])
    past = " ".join(each for each in sentences if re.search(_OF_THE_PAST, each))
    found = {name for each in anchor["files"].values() for name in each}
    for path, symbols in earlier["files"].items():
        spelling = earlier["spelled"].get(path)
        is_named = spelling in spellings and spelling not in past
        lost = {
            name: defined
            for name, defined in symbols.items()
            if name not in found and names.mentions(text, name) and not names.mentions(past, name)
        }
        if spelling and is_named and spelling not in anchor["spelled"].values():
            anchor["spelled"][path] = spelling
        if lost or path in anchor["spelled"]:
            anchor["files"].setdefault(path, {}).update(lost)
