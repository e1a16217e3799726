"""Colours, scenes and finer classes, from stored embeddings."""
