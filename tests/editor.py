"""A stand-in for an editor, which starts a user-wide server and offers its open folders as roots."""

import json
import os
import re
import sys
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters, types

from tests.support import Agent


class Editor:
    def __init__(self, *folders):
        self._folders = folders

    @asynccontextmanager
    async def serving(self, *arguments, cwd=None, variables=None, **options):
        command = StdioServerParameters(
            command=sys.executable,
            args=["-m", "mossbook", "mcp", *arguments],
            env=os.environ | (variables or {}),
            cwd=cwd or Path.home(),
        )
        async with Client(command, **{"list_roots_callback": self._roots, **options}) as client:
            yield Agent(client)

    async def open(self, agent, *folders):
        self._folders = folders
        if agent.client.protocol_version < "2026":
            await agent.client.send_roots_list_changed()

    async def _roots(self, _):
        return types.ListRootsResult(roots=[types.Root(uri=each.as_uri()) for each in self._folders])


def hooked_session(cli, folder):
    """The handle that Cursor's hook gives a new conversation there."""
    event = {
        "hook_event_name": "sessionStart",
        "conversation_id": str(uuid.uuid4()),
        "workspace_roots": [str(folder)],
    }
    return re.search(r"ses_\w+", cli("hook", "--host", "cursor", input=json.dumps(event)).stdout)[0]
