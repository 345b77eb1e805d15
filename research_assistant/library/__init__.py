"""The library: the workspace's documents, parsed once, identified and searched by passage."""
