"""The user's questions, from a list, a DataFrame or a file."""
