"""`book.bank`."""

from mossbook.workspace.workspace import Workspace


class Bank:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
