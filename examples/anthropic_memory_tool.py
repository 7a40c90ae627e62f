"""Claude's memory tool on Mossbook. It plays the commands that a model would send, so it needs no API key.

pip install '.[anthropic]'  # in Mossbook's checkout
"""

import tempfile
from pathlib import Path

from mossbook import Mossbook
from mossbook.adapters.anthropic import MemoryTool

PATH = "/memories/release.md"

with tempfile.TemporaryDirectory() as folder, Mossbook(Path(folder, "memory.db")) as book:
    tool = MemoryTool(book)  # with a model: client.beta.messages.tool_runner(tools=[tool], ...)
    print(tool.call({"command": "create", "path": PATH, "file_text": "We deploy on Fridays.\n"}))
    print(tool.call({"command": "str_replace", "path": PATH, "old_str": "Fridays", "new_str": "Tuesdays"}))
    print(tool.call({"command": "view", "path": "/memories"}))

    print("History:", [version.content for version in tool.history(PATH)])
    print("Found in:", book.recall("when do we deploy?")[0].memory.source)
