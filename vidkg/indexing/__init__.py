"""Deriving the facts and the graph from what a library stores."""
