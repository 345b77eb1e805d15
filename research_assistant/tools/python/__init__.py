"""The Python tool, and the confined Jupyter kernel that runs the model's code."""
