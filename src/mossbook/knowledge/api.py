"""`book.knowledge`."""

from mossbook.workspace.workspace import Workspace


class Knowledge:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
