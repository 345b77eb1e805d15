"""Finding the records that stand for one publication, and merging them."""

from research_assistant.review.duplicates.grouping import Duplicates, find_duplicates
from research_assistant.review.duplicates.merging import merge

__all__ = ["Duplicates", "find_duplicates", "merge"]
