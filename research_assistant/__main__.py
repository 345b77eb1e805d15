"""Runs the command as `python -m research_assistant`."""

from research_assistant.cli import main

main()
