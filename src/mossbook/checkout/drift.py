"""How a checkout has moved on from what a memory names. Git is asked only when the files leave a doubt."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from mossbook.checkout import globs
from mossbook.checkout.git import Unanswered, is_commit
from mossbook.checkout.tree import Checkout
from mossbook.core.records import Anchor

_TRUNKS = ("main", "master", "trunk", "develop")
_TRUNK_REFS = ("refs/remotes/origin/HEAD", *(f"refs/heads/{each}" for each in _TRUNKS))
_MOST_MOVES = 10
_FEW_FILES = 200
_SQUASHED = 0.8  # the share of a branch's new lines that are here, if it was merged under another commit
_RENAMES = ("-z", "-M", "-l3000", "--name-status", "--diff-filter=R")
_UNTRACKED = "?"  # in place of a path's new name: git does not expect it in every checkout


class Drift(NamedTuple):
    sentence: str
    path: str | None = None  # None when it is about the branch
    symbol: str | None = None
    moved_to: str | None = None


def drift(checkout: Checkout, anchor: Anchor) -> list[Drift]:
    """An anchor may have come from an import or a teammate, so nothing in it is trusted."""
    commit = anchor["commit"] if is_commit(anchor["commit"]) else None
    files = {
        path: each for path, each in anchor["files"].items() if globs.is_inside(path) and "\\" not in path
    }
    if not _is_of(checkout, anchor, commit):
        return []
    branch, standing = anchor["branch"], "merged"
    if commit and branch and branch != checkout.branch and checkout.commit:
        with suppress(Unanswered):
            standing = checkout.recalled(
                (commit, branch, [*files]), lambda: _standing(checkout, commit, branch, [*files])
            )
    if standing == "unmerged":
        return [Drift(f"It was noted on the branch {branch}, which has not been merged into this one.")]
    found = [
        each
        for path, symbols in files.items()
        for each in _of_file(checkout, commit, path, symbols, anchor["spelled"].get(path))
        if each.moved_to not in anchor["spelled"]  # it tells of the move itself
    ]
    if found and standing != "merged":
        lacking = ", ".join(dict.fromkeys(each.symbol or each.path or "" for each in found))
        return [Drift(f"It was noted on the branch {branch}, and this checkout lacks {lacking}.")]
    return found


def _is_of(checkout: Checkout, anchor: Anchor, commit: str | None) -> bool:
    """A fork, or a repository that was moved, has another name but the same commits."""
    if {*anchor["repository"]} & {*checkout.repository}:
        return True
    with suppress(Unanswered):
        return bool(commit and checkout.recalled(commit, lambda: _knows(checkout, commit)))
    return False


def _knows(checkout: Checkout, commit: str) -> bool:
    return checkout.git.run("cat-file", "-e", commit) is not None


def _of_file(
    checkout: Checkout, commit: str | None, path: str, symbols: dict[str, bool], spelling: str | None
) -> Iterator[Drift]:
    now: str | None = path
    if not checkout.has(path):
        try:
            now = checkout.recalled(path, lambda: _new_path(checkout, path), checkout.has)
        except Unanswered:
            now = None
        if now == _UNTRACKED:
            return
        if spelling and not (now and f"/{now}".endswith(f"/{globs.normal(spelling)}")):
            yield Drift(f"{path} has moved to {now}." if now else f"{path} is gone.", path, None, now)
    if now and checkout.source(now) is None:
        return
    for name, defined in symbols.items():
        if now and checkout.holds(now, name, defined=defined):
            continue
        try:
            homes = _homes(checkout, commit, now or path, name) if defined else []
        except Unanswered:
            if spelling:
                yield Drift(f"{name} is no longer in {path}.", path, name)
            continue
        if spelling and len(homes) == 1:
            yield Drift(f"{name} has moved from {path} to {homes[0]}.", path, name, homes[0])
        elif spelling or not homes:
            yield Drift(f"{name} is gone from {path}.", path, name)


def _new_path(checkout: Checkout, path: str) -> str | None:
    """What reads git's index is asked last, since that takes longer the more files there are."""
    git = checkout.git
    is_committed = checkout.commit and checkout.at(checkout.commit).has(path)
    if is_committed and git.text("ls-files", "-t", "--", path).startswith("S "):  # a sparse checkout
        return _UNTRACKED
    if moved := _followed(checkout, path):
        return moved
    return None if git.run("check-ignore", "-q", "--", f"./{path}") is None else _UNTRACKED


def _followed(checkout: Checkout, path: str) -> str | None:
    git = checkout.git
    for _ in range(_MOST_MOVES if checkout.commit else 0):
        head = str(checkout.commit)
        if checkout.at(head).has(path):
            checkout.is_unsettled = True
            staged = git.listed("diff-index", "--cached", *_RENAMES, head)
            moved = _renamed(staged, path) or _moved_by_hand(checkout, head, path)
        elif is_commit(last := git.text("rev-list", "-1", head, "--", path)):
            moved = _renamed(git.listed("diff-tree", "-r", *_RENAMES, f"{last}^", last), path)
        else:
            moved = None
        if moved is None or checkout.has(moved):
            return moved
        path = moved
    return None


def _renamed(listed: list[str], path: str) -> str | None:
    """A folder has moved to where most of its files went."""
    moves = dict(zip(listed[1::3], listed[2::3], strict=True))
    folders = Counter(
        new.removesuffix(old[len(path) :])
        for old, new in moves.items()
        if old.startswith(f"{path}/") and new.endswith(old[len(path) :])
    )
    return moves.get(path) or next((each for each, _ in folders.most_common(1)), None)


def _moved_by_hand(checkout: Checkout, head: str, path: str) -> str | None:
    """The one file that git has not been told of, and that has most of its lines."""
    lines = {*(checkout.at(head).source(path) or "").splitlines()} - {""}
    new = checkout.git.listed("ls-files", "-z", "--others", "--exclude-standard")
    alike = [
        each
        for each in [each for each in new if each.endswith(os.path.splitext(path)[1])][:_FEW_FILES]  # noqa: PTH122
        if len(lines & {*(checkout.source(each) or "").splitlines()}) > len(lines) / 2
    ]
    return alike[0] if len(alike) == 1 else None


def _homes(checkout: Checkout, commit: str | None, path: str, name: str) -> list[str]:
    """The files that have come to define it. One that always did holds a namesake."""

    def search() -> list[str]:
        head, changed = checkout.commit, None
        then = commit if commit and _knows(checkout, commit) else None
        checkout.is_unsettled = not (head and then) or then == head or checkout.at(head).holds(path, name)
        if head and then and not checkout.is_unsettled:
            changed = checkout.git.listed(
                "diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", then, head
            )
        found = checkout.definers(
            name, changed if changed is not None and len(changed) <= _FEW_FILES else None
        )
        return [each for each in found[:10] if not (then and checkout.at(then).holds(each, name))]

    homes: list[str] = checkout.recalled(
        (commit, path, name), search, lambda known: all(checkout.holds(each, name) for each in known)
    )
    return homes


def _standing(checkout: Checkout, commit: str, branch: str, files: list[str]) -> str:
    """Merged, unmerged, or elsewhere: on a trunk that is ahead of this branch, or not fetched."""
    git, head = checkout.git, str(checkout.commit)

    def reaches(tip: str) -> bool:
        return git.run("merge-base", "--is-ancestor", commit, tip) is not None

    if not _knows(checkout, commit):
        return "elsewhere"
    if branch in _TRUNKS:
        return "merged" if reaches(head) else "elsewhere"
    # A memory is often written before the work that it tells of is committed.
    tip = git.text("show-ref", "--verify", "--hash", "--", f"refs/heads/{branch}")
    later = git.text("rev-list", "--first-parent", f"{commit}..{tip}").split()[-1:] if is_commit(tip) else []
    if later and git.run("diff-tree", "-r", "--name-only", commit, later[0], "--", *files):
        commit = later[0]
    if reaches(head):
        return "merged"
    base = git.text("merge-base", commit, head)
    if is_commit(base) and _was_squashed(checkout, base, commit, files):
        return "merged"
    trunks = git.text("for-each-ref", "--format=%(objectname)", *_TRUNK_REFS).split()
    return "elsewhere" if any(reaches(each) for each in {*trunks} - {head}) else "unmerged"


def _was_squashed(checkout: Checkout, base: str, commit: str, files: list[str]) -> bool:
    """Whether the branch's work came here under other commits: as whole files, or as lines."""
    git, head = checkout.git, str(checkout.commit)
    listing = ("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", base, commit, "--")
    changed = (git.listed(*listing, *files) or git.listed(*listing))[:5]
    added = arrived = 0
    for path in changed:
        before, after = ({*(checkout.at(each).source(path) or "").splitlines()} for each in (base, commit))
        blob = git.text("rev-parse", "--verify", f"{commit}:{path}")
        came = is_commit(blob) and git.run(
            "log", "-1", "--format=%H", "-s", f"--find-object={blob}", f"{base}..{head}"
        )
        added += len(after - before)
        arrived += len(
            (after - before) & (after if came else {*(checkout.at(head).source(path) or "").splitlines()})
        )
    return added > 0 and arrived >= _SQUASHED * added
