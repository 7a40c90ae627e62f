"""The section indexes that a process has open."""

from mossbook.workspace.workspace import Annex, Workspace


class SectionIndexes:
    def open(self, workspace: Workspace) -> Annex:
        return Annex()

    def close(self) -> None:
        pass
