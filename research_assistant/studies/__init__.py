"""Many questions under one name: batches, comparisons, extractions and reports."""
