"""The words that the model is given, as text files."""
