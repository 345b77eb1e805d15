"""The built-in styles: the notations in which a model can ask for a tool."""
