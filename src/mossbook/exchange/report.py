"""What an import did."""

from dataclasses import dataclass, field

from mossbook.core.plain import Plain

_PROBLEMS_LISTED = 100


@dataclass(slots=True)
class ImportReport(Plain):
    format: str
    added: int = 0  # new memories
    updated: int = 0  # later versions of memories
    skipped: dict[str, int] = field(default_factory=dict)  # why -> how many
    problems: list[str] = field(default_factory=list)  # what could not be read, each with its place
    notices: list[str] = field(default_factory=list)
    group: str | None = None  # give it to `undo` to take the whole import back

    def skip(self, why: str, count: int = 1) -> None:
        self.skipped[why] = self.skipped.get(why, 0) + count

    def problem(self, place: str, what: object) -> None:
        self.skip("unreadable")
        if len(self.problems) < _PROBLEMS_LISTED:
            self.problems.append(f"{place}: {what}")
