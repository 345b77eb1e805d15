"""Runs the command as `python -m research_assistant`."""

from research_assistant.cli.main import main

main()
