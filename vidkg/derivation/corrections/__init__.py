"""Applying corrections to the tracks and events of whatever analysis a video now has."""
