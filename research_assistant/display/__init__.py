"""How steps and results look in a terminal or a notebook."""
