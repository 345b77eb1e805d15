"""The page's screens. Each file is a Flask blueprint, `pages`, with its templates."""
