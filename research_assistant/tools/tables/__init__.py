"""The one typed reading of a table file, as a pandas call that runs in any Python."""
