"""Cited reports: the steps that write one, the workers' tasks, and joining the sections."""
