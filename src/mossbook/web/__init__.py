"""The pages, the JSON API and MCP over HTTP."""
