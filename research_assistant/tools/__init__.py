"""The five tools that the agent works with."""
