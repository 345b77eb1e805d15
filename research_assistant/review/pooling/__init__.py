"""Meta-analysis: the rows of a table, pooled into one estimate."""
