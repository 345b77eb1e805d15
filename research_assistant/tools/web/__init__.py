"""The tool that fetches web pages, and the guard on which hosts it may reach."""
