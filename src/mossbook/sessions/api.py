"""`book.sessions`."""

from mossbook.workspace.workspace import Workspace


class Sessions:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
