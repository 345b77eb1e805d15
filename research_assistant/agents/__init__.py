"""The agent: its styles, its loop and its memory."""
