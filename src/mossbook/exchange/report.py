"""What an import did."""

from dataclasses import dataclass, field

from mossbook.core.plain import Plain

KNOWN = "already here"
PRIVATE = "Text marked <private> was left out."

_LISTED = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportReport(Plain):
    formats: list[str]
    added: int  # new memories
    updated: int  # later versions of memories
    linked: int  # relations that became links
    skipped: dict[str, int]  # why -> how many
    problems: list[str]  # what could not be read, each with its place
    notices: list[str]
    group: str | None  # give it to `undo` to take the whole import back
    dry_run: bool  # then the counts are of what would happen


@dataclass(slots=True)
class Tally:
    """The report while it is being made."""

    formats: list[str] = field(default_factory=list)
    added: int = 0
    updated: int = 0
    linked: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    group: str | None = None
    dry_run: bool = False

    def skip(self, why: str, count: int = 1) -> None:
        if count:
            self.skipped[why] = self.skipped.get(why, 0) + count

    def notice(self, text: str) -> None:
        if len(self.notices) < _LISTED and text not in self.notices:
            self.notices.append(text)

    def problem(self, place: str, what: object) -> None:
        self.skip("unreadable")
        if len(self.problems) < _LISTED:
            self.problems.append(f"{place}: {what}")

    def stopped(self, place: str, why: object) -> None:
        """That the rest of a file was not read must be listed, however many problems came before."""
        del self.problems[_LISTED - 1 :]
        self.problem(place, why)
