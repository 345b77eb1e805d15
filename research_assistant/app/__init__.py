"""The page: a Flask app over the public API. Work belongs to the server, and never to a tab."""
