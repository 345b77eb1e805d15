"""The code that runs inside a kernel. It is copied there, and imports nothing else of ours."""
