"""The sample workspace, shipped with the package."""
