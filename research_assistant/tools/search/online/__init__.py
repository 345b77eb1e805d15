"""The online search services, one in each module, and the HTTP client that they share."""
