"""Spreadsheets: the values that they store, and their sheets as a person sees them."""
