"""The MCP server: the five tools and `ask`, for an editor's agent, over stdio."""
