"""Reading the user's questions: the entry point, the file formats, and finding the columns."""
