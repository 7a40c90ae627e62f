"""Tags that are near copies of each other: a plural, another spacing, a slip of the keyboard."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from mossbook.core.memory import PROTECTING_TAGS, tag_key
from mossbook.store.protocol import Reader
from mossbook.text.analyser import keywords
from mossbook.text.display import counted
from mossbook.workspace.spaces import Spaces

_SLIPS_FROM = 6  # letters; among shorter tags, one letter makes another word
_SLIPS_UP_TO = 40
_MOST_NOTICES = 5


def tag_notices(reader: Reader, spaces: Spaces, tags: Iterable[str]) -> list[str]:
    """For a memory just stored: each of its tags that is new, and nearly one in use or rather a list."""
    given = {tag_key(tag): tag for tag in tags}
    counts = reader.tag_counts(spaces.in_scope) if given else {}
    new = [key for key in given if counts.get(key, 0) <= 1]
    others = {key: count for key, count in counts.items() if key not in given}
    found = ((given[key], _commonest_twin(key, others)) for key in new if key not in PROTECTING_TAGS)
    lists = [
        f"{given[key]!r} is one tag. If you meant several, give each by itself."
        for key in new
        if "," in given[key]
    ]
    twins = [
        f"The new tag {tag!r} is close to {twin!r}, which is on {counted(others[twin], 'memory')}. "
        "Use that one if they mean the same."
        for tag, twin in found
        if twin
    ]
    return lists[:_MOST_NOTICES] + twins[:_MOST_NOTICES]


def near_copies(counts: Mapping[str, int]) -> dict[str, str]:
    """For each tag that has one, the commoner tag that it should become. All are spelled by `tag_key`."""
    holders: dict[str, str] = {}
    better = {}
    for key in sorted(counts, key=lambda key: (key not in PROTECTING_TAGS, -counts[key], len(key), key)):
        twins = (holders[form] for form in _forms(key) if form in holders)
        if twin := next((each for each in twins if _are_twins(key, each)), None):
            better[key] = twin
        else:
            for form in _forms(key):
                holders.setdefault(form, key)
    return better


def _commonest_twin(key: str, counts: Mapping[str, int]) -> str | None:
    twins = (each for each in counts if each[0] == key[0] and _are_twins(key, each))
    return max(twins, key=counts.__getitem__, default=None)


@lru_cache(maxsize=8_192)
def _root(key: str) -> str:
    """Numbers keep their separators, since 1-12 is not 11-2."""
    words = key.split("-")
    stems = (next(iter(keywords(word)), word) if word.isalpha() else f"{word}-" for word in words)
    return "".join(stems).rstrip("-")


def _forms(key: str) -> Iterator[str]:
    """Twins share one of these, so that not every two tags need be compared."""
    joined = key.replace("-", "")
    yield from (_root(key), joined)
    if _SLIPS_FROM - 1 <= len(joined) <= _SLIPS_UP_TO:
        yield from (joined[:at] + joined[at + 1 :] for at in range(len(joined)))


def _are_twins(one: str, other: str) -> bool:
    first, second = one.replace("-", ""), other.replace("-", "")
    if _root(one) == _root(other):
        return True
    if not (first + second).isalpha():
        return (
            first == second and one.count("-") + other.count("-") == 1 and not _splits_a_number(one + other)
        )
    return first == second or (first.isascii() and _is_slip(*sorted((first, second), key=len)))


def _splits_a_number(text: str) -> bool:
    before, _, after = text.partition("-")
    return before[-1:].isdigit() and after[:1].isdigit()


def _is_slip(shorter: str, longer: str) -> bool:
    """A letter left out, or two swapped. One letter for another is too often another word."""
    if not _SLIPS_FROM <= len(longer) <= min(_SLIPS_UP_TO, len(shorter) + 1):
        return False
    at = next((at for at, pair in enumerate(zip(shorter, longer, strict=False)) if pair[0] != pair[1]), None)
    if not at:
        return False
    swapped = longer[:at] + longer[at : at + 2][::-1] + longer[at + 2 :]
    return shorter in (longer[:at] + longer[at + 1 :], swapped)
