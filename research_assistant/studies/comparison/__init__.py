"""Comparisons: their result, its statistics and verdict, and its stored form."""
