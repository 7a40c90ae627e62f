"""Exports that come a page at a time, and whether all of their pages were given."""

from collections.abc import Iterator, Mapping
from typing import Any

_TOTALS = ("count", "total", "total_count", "totalCount")
_MORE = ("next", "next_page", "next_cursor", "nextCursor", "next_page_token", "nextPageToken", "has_more")


class Pages:
    """Pages that state the same total are taken for one export's."""

    def __init__(self) -> None:
        self._exports: dict[int | None, dict[str, tuple[str, int, bool]]] = {}

    def add(self, name: str, around: Mapping[str, Any], size: int) -> None:
        """`around` is what the object around a list of `size` records says."""
        total = next((each for each in map(around.get, _TOTALS) if type(each) is int), None)
        following = next(filter(None, map(around.get, _MORE)), None)
        if total is not None or not around.keys().isdisjoint(_MORE):
            pages = self._exports.setdefault(total, {})
            mark = following if isinstance(following, str) else str(len(pages))  # a page may be given twice
            pages[mark] = name, size, bool(following)

    def has(self, name: str) -> bool:
        return any(each[0] == name for pages in self._exports.values() for each in pages.values())

    def notices(self) -> Iterator[str]:
        for total, pages in self._exports.items():
            names, sizes, continues = zip(*pages.values(), strict=True)
            is_short = total is not None and sum(sizes) < total
            if is_short or (all(continues) and (total is None or total in sizes)):
                held = f"{sum(sizes):,} of its {total:,} records" if is_short else "not its last page"
                yield (
                    f"{names[0]} is part of a longer export: this import had {held}. "
                    "Save the other pages too, and import them."
                )
