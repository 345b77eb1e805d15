"""The `research-assistant` command. Heavy imports wait inside the commands, for `--help`."""
