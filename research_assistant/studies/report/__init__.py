"""A cited report: an outline from what the sources hold, then a saved question for each section."""
