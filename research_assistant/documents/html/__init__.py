"""HTML, in a web page and in the formats that hold it."""

from research_assistant.documents.html.reader import read_html, whole_html, whole_tree

__all__ = ["read_html", "whole_html", "whole_tree"]
