"""What a token allows."""

from dataclasses import dataclass

ROLES = ("read", "write", "admin")  # each includes those before it


@dataclass(frozen=True, slots=True)
class Grant:
    id: str
    name: str
    role: str
    spaces: tuple[str, ...] | None  # ids, or None for every project. Its holder's `global` is always included

    def allows(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)
