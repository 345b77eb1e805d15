"""The `research-assistant` command. Heavy imports are inside the commands, so `--help` is fast."""
