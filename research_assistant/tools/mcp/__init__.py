"""The tools of MCP servers, which the `mcp` setting adds to the built-in ones."""
