"""A literature review: records from database exports, their duplicates, and screening."""
