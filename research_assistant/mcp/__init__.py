"""This library as an MCP server, for an editor's agent."""
