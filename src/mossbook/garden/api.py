"""`book.garden`."""

from mossbook.workspace.workspace import Workspace


class Garden:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
