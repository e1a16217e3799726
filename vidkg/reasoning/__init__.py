"""Reasoning over the built-in ontology and the user's own, without Java. See docs/ontology.md."""
