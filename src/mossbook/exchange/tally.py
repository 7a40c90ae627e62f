"""What an import has done so far."""

from dataclasses import dataclass, field

KNOWN = "already here"
PRIVATE = "Text marked <private> was left out."

_LISTED = 100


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
