"""What an import did."""

from dataclasses import dataclass, field

from mossbook.core.plain import Plain

_LISTED = 100


@dataclass(slots=True)
class ImportReport(Plain):
    format: str  # several are joined by commas
    added: int = 0  # new memories
    updated: int = 0  # later versions of memories
    skipped: dict[str, int] = field(default_factory=dict)  # why -> how many
    problems: list[str] = field(default_factory=list)  # what could not be read, each with its place
    notices: list[str] = field(default_factory=list)
    group: str | None = None  # give it to `undo` to take the whole import back
    linked: int = 0  # relations that became links
    dry_run: bool = False  # then the counts are of what would happen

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

    def include(self, other: "ImportReport") -> None:
        self.added += other.added
        self.updated += other.updated
        self.group = self.group or other.group
        self.problems += other.problems[: _LISTED - len(self.problems)]
        self.notices += other.notices
        for why, count in other.skipped.items():
            self.skip(why, count)
