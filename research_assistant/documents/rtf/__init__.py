"""Rich Text Format. Libraries for it drop the formatting, and so read 10 with a raised 3 as 103."""

from research_assistant.documents.rtf.reader import read_rtf
from research_assistant.documents.rtf.syntax import RTF_SIGNATURE

__all__ = ["RTF_SIGNATURE", "read_rtf"]
