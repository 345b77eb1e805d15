"""Guidance: help for a model that is too small to lead a question by itself.

A guide leads instead. It has the model say what is asked, finds the sources by looking at them,
and gives the model one short job a request. Every call that it makes is a step of the executor.
"""
