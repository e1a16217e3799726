"""Detecting objects, following them, and stitching their tracks."""
