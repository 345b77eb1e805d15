"""Choosing a model, and living with its server."""
