"""The two sets of tools, in the order in which they are listed. At most 12, in under 10,000 characters."""

from mossbook.mcp import context_tool, garden_tools, memory_tools, refine_tools, session_tools

TOOLS = (*memory_tools.TOOLS, *context_tool.TOOLS, *session_tools.TOOLS, *garden_tools.TOOLS)
REFINE_TOOLS = tuple(refine_tools.TOOLS)
