"""The one reader of the model's replies, and the notations that it knows."""
