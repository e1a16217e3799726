"""Scenes, colours and finer classes from stored embeddings and swatches. Nothing is decoded."""
