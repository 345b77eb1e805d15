"""Many questions at once: batches, and comparisons of styles and models."""
