"""The usual topic folders, and where a new document belongs."""

import re
import unicodedata
from pathlib import Path

from mossbook.bank.scanning import is_hidden
from mossbook.text.terms import terms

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


def path_for(bank: Path, title: str, content: str = "") -> str:
    """In a folder that the bank has, or in any of the usual ones if it follows them; else at its top."""
    present = _subfolders(bank)
    usual = not bank.is_dir() or not TOPICS.keys().isdisjoint(present)
    pointers = {
        name: TOPICS.get(name, name.replace("_", " ")) for name in [*(TOPICS if usual else ()), *present]
    }
    in_title, in_content = set(terms(title)), set(terms(content[:5_000]))

    def fit(name: str) -> int:
        words = set(terms(pointers[name]))
        return 3 * len(words & in_title) + len(words & in_content)

    best = max(pointers, key=fit, default=None)
    return f"{best}/{slug(title)}.md" if best and fit(best) else f"{slug(title)}.md"


def slug(title: str) -> str:
    """A file's name that every system takes, in the title's own script."""
    kept = (each if unicodedata.category(each)[0] in "LMN" else " " for each in title[:1_000].lower())
    whole = "-".join("".join(kept).split())
    name = whole[:_SLUG_CHARACTERS].encode()[:_SLUG_BYTES].decode(errors="ignore")
    name = name if name == whole else name.rpartition("-")[0] or name
    return f"{name}-note" if is_device(name) else name or "note"


def is_device(name: str) -> bool:
    """Windows keeps these names for itself."""
    return bool(_DEVICES.match(name))


def _subfolders(bank: Path) -> list[str]:
    try:
        folders = [each for each in bank.iterdir() if each.is_dir() and not each.is_symlink()]
    except OSError:
        return []
    return sorted(each.name for each in folders if not is_hidden(each.name))
